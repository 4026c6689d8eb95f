"""The rows that cost a model of tags most, and which of their labels are to blame."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.data.checks import class_factors
from hingeline.data.labels import label_names
from hingeline.data.tags import Tags
from hingeline.model import Model
from hingeline.objective.decisions import predicted_tags
from hingeline.objective.losses import make_loss
from hingeline.recipes.base import Examples
from hingeline.results.explanation import Totals, cost_text, penalty_of
from hingeline.results.scored import Scored


@dataclass(frozen=True, eq=False)
class TagExplanation(Totals):
    """The totals cover every row, listed or not. Labels that the model never saw have no cost."""

    rows: np.ndarray  # positions in the data, from 0
    labels: list[list[str]]
    predicted: list[list[str]]
    blamed: list[str]  # the label, present or absent, that costs each row most
    blamed_scores: np.ndarray
    losses: np.ndarray  # summed over the labels
    data_loss: float
    penalty: float
    left_out: int

    def json_columns(self) -> dict[str, list[Any]]:
        return {
            "labels": self.labels,
            "predicted": self.predicted,
            "costliest_label": self.blamed,
            "score": self.blamed_scores.tolist(),
            "cost": self.losses.tolist(),
        }

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and a line for each row, as text that is not yet escaped."""
        lines = zip(self.rows, *self.json_columns().values(), strict=True)
        return ["row", "labels", "predicted", "costliest label", "its score", "cost"], [
            [str(row), ", ".join(labels), ", ".join(predicted), blamed, *map(cost_text, numbers)]
            for row, labels, predicted, blamed, *numbers in lines
        ]


def costliest_tagged(
    model: Model, examples: Examples, count: int, n_jobs: int | None = None
) -> TagExplanation:
    fitted, scored = model.fitted, Scored.of(model, examples, n_jobs)
    given, shape = scored.tags(), make_loss(fitted.settings.loss, "ovr", 2).shape
    true = given.among(fitted.classes)

    def costs(part: slice | np.ndarray, scores: np.ndarray) -> np.ndarray:
        tags, excess = true[part], scores.copy()
        excess[tags.rows, tags.indices] *= -1
        return shape.at(excess)[0]

    factors = _side_factors(true, scored.weights, fitted.settings.class_weight)
    weighted = np.zeros(len(true))

    def row_costs(part: slice, scores: np.ndarray) -> np.ndarray:
        tags, each = true[part], costs(part, scores)
        extras = each[tags.rows, tags.indices] * (factors[tags.indices, 1] - factors[tags.indices, 0])
        weighted[part] = each @ factors[:, 0] + np.bincount(tags.rows, extras, len(each))
        return each.sum(axis=1)

    losses, worst, scores = scored.costliest(row_costs, count)
    blamed = costs(worst, scores).argmax(axis=1)
    return TagExplanation(
        rows=scored.rows[worst],
        labels=list(map(label_names, given[worst].to_lists())),
        predicted=list(map(label_names, predicted_tags(scores, fitted).to_lists())),
        blamed=label_names(fitted.classes[blamed]),
        blamed_scores=scores[np.arange(len(worst)), blamed],
        losses=losses[worst],
        data_loss=fitted.settings.C * float(scored.weights @ weighted),
        penalty=penalty_of(fitted),
        left_out=scored.n_left_out,
    )


def _side_factors(tags: Tags, weights: np.ndarray, class_weight: Any) -> np.ndarray:
    """For each label, the class weights of the rows where it is off, and on."""
    if class_weight is None:
        return np.ones((len(tags.classes), 2))
    on, is_ever_off = tags.counts(weights), tags.counts(weights > 0) < np.count_nonzero(weights)
    totals = np.c_[(weights.sum() - on) * is_ever_off, on]
    return np.array([class_factors(class_weight, np.arange(2), sides) for sides in totals])
