"""Which curves a table gets: variants for tuning to choose among or, for a long table, one set at once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np

from hingeline.features.tables.curves import MOST_CURVES, Curve, hat_count, learn_curves, with_hats
from hingeline.fitted import output_count
from hingeline.recipes.base import Refinement, Variant

# Heights of the hats. Under one C, bends then come freely, or must earn their place beside the lines.
_FREE, _GENTLE = 5.0, 0.7
# A needless weight costs half a nat in all. With so many rows to each, outside the largest class, that is
# under 1% of the usual log loss, and how bends are penalised no longer matters.
_AMPLE_ROWS = 50
_LONG_ROWS, _LONG_CELLS = 1 << 16, 1 << 22  # past both, a matrix for each fold would take most of the memory


def curves_at_once(recipe: Any, n_rows: int, y: Any, needed: bool) -> dict[int, Curve] | None:
    """Knots at quantiles, no more than the rows can support. None leaves the curves to tuning."""
    lines = recipe.lines
    is_long = n_rows > _LONG_ROWS and n_rows * len(recipe.placed) > _LONG_CELLS and len(lines) <= MOST_CURVES
    if not lines:
        return {}
    return learn_curves(lines, 1.0, supported=_supported_hats(y, n_rows)) if is_long or needed else None


def with_curved_variants(recipe: Any, of_texts: Sequence[Variant | None], y: Any) -> list[Variant | None]:
    """Gentle bends, free ones and straight lines; then the first with each other weighting of the texts."""
    first, *others = of_texts or [None]
    curved = partial(_curved, recipe, {})
    is_ample = y is not None and hat_count(recipe.lines) <= _supported_hats(y, 0)
    heights = [_FREE] if is_ample else [_GENTLE, _FREE]
    return [
        *(partial(curved, height, first) for height in heights),
        first,
        *(partial(curved, heights[0], other) for other in others),
    ]


def _supported_hats(y: Any, n_rows: int) -> int:
    if y is None:
        return n_rows // _AMPLE_ROWS
    if not isinstance(y, np.ndarray):  # tags, each of which is a problem of its own
        return int(np.median(y.counts())) // _AMPLE_ROWS
    sizes = np.unique(y, return_counts=True)[1]
    return int(sizes.sum() - sizes.max()) // (_AMPLE_ROWS * output_count(len(sizes)))


def _curved(
    recipe: Any,
    placed: dict[bytes, dict[int, Curve]],
    height: float,
    of_texts: Variant | None,
    X: Any,
    labels: Any,
) -> Refinement:
    """Hats follow the other columns of X, which keep their places here as they do in a variant `of_texts`.

    The knots are `placed` once for each fold, which is known by the labels that it shows.
    """
    before: Any = of_texts(X, labels) if of_texts else Refinement(recipe, [])
    shown = labels if isinstance(labels, np.ndarray) else None
    if (fold := b"" if shown is None else sha256(shown.tobytes()).digest()) not in placed:
        placed[fold] = learn_curves(recipe.lines, height, X, shown)
    curves = {place: replace(curve, height=height) for place, curve in placed[fold].items()}
    return Refinement(
        before.recipe.with_curves(curves), [*before.steps, partial(with_hats, recipe.lines, curves)]
    )
