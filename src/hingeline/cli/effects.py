"""A table model's effects, for `inspect`."""

from typing import Any

import numpy as np

from hingeline.cli.terminal import print_table, say
from hingeline.model import Model
from hingeline.model.folded import fold
from hingeline.model.folded.effects import Effect, effects_of, scored_classes

_MOST_EFFECTS, _MOST_OUTPUTS = 30, 8


def effects_json(model: Model) -> dict[str, Any]:
    return {
        "effects_for": scored_classes(model.fitted),
        "effects": [each.to_json() for each in effects_of(fold(model.fitted, model.recipe))],
    }


def print_effects(model: Model, top: int) -> bool:
    """Whether they are the whole model. Each shows at most twice `top` values."""
    recipe: Any = model.recipe
    if not (effects := effects_of(fold(model.fitted, model.recipe))):
        return False
    shown, classes = effects[:_MOST_EFFECTS], scored_classes(model.fitted)
    spans = sum(np.ptp(effect.scores, axis=0) for effect in shown)
    outputs = np.sort(np.argsort(-spans, kind="stable")[:_MOST_OUTPUTS])
    # With two classes, the scores are shown for the one of interest.
    sign = -1 if model.fitted.positive == 0 and len(classes) == 1 else 1
    classes = [str(model.classes[0])] if sign < 0 else classes
    rows, is_cut = [], len(shown) < len(effects) or len(outputs) < len(classes)
    for effect in shown:
        places = _telling(effect, sign, 2 * top)
        is_cut |= len(places) < len(effect.values)
        lines = [(effect.values[at], _share(effect, at), effect.scores[at]) for at in places]
        lines += [("(missing)", "", effect.missing)] if effect.missing is not None else []
        for rank, (value, share, scores) in enumerate(lines):
            head = ("", "") if rank else (effect.name, f"{effect.size:.3f}")
            rows.append([*head, value, share, *(f"{sign * score:+.3f}" for score in scores[outputs])])
    say("Effects      what each value adds to a score, from the average row; size is the typical amount")
    print_table(["column", "size", "value", "rows", *(classes[at] for at in outputs)], rows, left=3)
    if is_cut:
        say("Not all is shown: --top N shows 2N values a column, and --json everything")
    say()
    return all(column.role != "text" for _, column in recipe.placed)


def _share(effect: Effect, place: int) -> str:
    return "" if effect.shares is None or effect.points is not None else f"{effect.shares[place]:.1%}"


def _telling(effect: Effect, sign: int, count: int) -> list[int]:
    """A curve's ends and its sharpest bends; a cycle at even steps; a category's weightiest values."""
    size = len(effect.values)
    if effect.cycle:
        return list(range(0, size, -(-size // count)))
    if effect.points is None:
        weight = np.square(effect.scores).sum(axis=1) * (1 if effect.shares is None else effect.shares)
        places = np.argsort(-weight, kind="stable")[:count].tolist()
        return sorted(places, key=lambda place: -sign * effect.scores[place, 0])
    places = sorted({0, size - 1})
    shares = np.ones(size) if effect.shares is None else effect.shares
    while len(places) < min(count, size):
        drawn = [np.interp(effect.points, effect.points[places], each[places]) for each in effect.scores.T]
        errors = np.square(effect.scores.T - drawn).sum(axis=0) * shares
        errors[places] = -1
        places = sorted([*places, int(errors.argmax())])
    return places
