"""The rows that cost a model of tags most, and which of their labels are to blame."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.data.labels import label_names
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
    data_loss: float  # without class weights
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

    losses, worst, scores = scored.costliest(lambda part, scores: costs(part, scores).sum(axis=1), count)
    blamed = costs(worst, scores).argmax(axis=1)
    return TagExplanation(
        rows=scored.rows[worst],
        labels=list(map(label_names, given[worst].to_lists())),
        predicted=list(map(label_names, predicted_tags(scores, fitted).to_lists())),
        blamed=label_names(fitted.classes[blamed]),
        blamed_scores=scores[np.arange(len(worst)), blamed],
        losses=losses[worst],
        data_loss=fitted.settings.C * float(scored.weights @ losses),
        penalty=penalty_of(fitted),
        left_out=scored.n_left_out,
    )
