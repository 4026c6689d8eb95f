"""What speaks for each class: words, features by name, or pictures."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hingeline.model import Model
from hingeline.report.evidence import Evidence
from hingeline.results.evaluation import strongest_features

MOST_CLASSES = 120
_MOST_PICTURED = 12  # each takes a dozen photos' features again


class Features(NamedTuple):
    kind: str  # words, features or pictures
    cards: dict[str, Any]  # by class: names with their weights, or `ClassPictures`


def class_features(evidence: Evidence) -> Features | None:
    """For the commonest classes. A table's other columns are shown as effects."""
    model, scores = evidence.model, evidence.scores
    recipe: Any = model.recipe
    commonest = np.argsort(-scores.support, kind="stable")
    if recipe.kind == "image":
        from hingeline.report.pictures import class_pictures

        places = commonest[:_MOST_PICTURED].tolist()
        drawn = zip(places, class_pictures(evidence, places), strict=True)
        cards = {scores.classes[place]: card for place, card in drawn if any(card)}
        return Features("pictures", cards) if cards else None
    shown = recipe.readable() if hasattr(recipe, "readable") else np.ones(recipe.n_features, bool)
    texts = [recipe.sole_text] if recipe.kind == "text" else []
    if recipe.kind == "table":
        is_text = np.zeros(recipe.n_features, bool)
        for first, column in recipe.placed:
            if column.role == "text":
                is_text[first : first + column.width] = True
                texts.append(column.encoder.features)
        shown = shown & is_text
    # An encoder's numbers mean nothing one by one.
    if not shown.any() or (texts and not any(each.n_words for text in texts for each in text.extractors)):
        return None
    fitted = model.fitted
    if len(fitted.intercept) == len(fitted.classes):
        chosen = {
            name: getattr(fitted, name)[commonest[:MOST_CLASSES]] for name in ("classes", "coef", "intercept")
        }
        fitted = replace(fitted, **chosen)
    in_view = Model(replace(fitted, coef=fitted.coef * shown), recipe)
    strongest = strongest_features(in_view, 12 if len(fitted.classes) <= 4 else 6)
    return Features(
        "words" if texts else "features",
        {name: [(evidence.short(each), weight) for each, weight in card] for name, card in strongest.items()},
    )
