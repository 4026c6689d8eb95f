"""How well a model of tags does on labelled data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.data.labels import class_indices, label_names
from hingeline.data.tags import Tags, joined_tags
from hingeline.model.answers import with_surer_tags
from hingeline.objective.decisions import predicted_tags, top_indices
from hingeline.objective.metrics import Tally
from hingeline.results.by_class import ByClass
from hingeline.results.scored import Coverage, Scored

RANKS = (1, 3, 5)
_WORST_LISTED = 20


@dataclass(frozen=True)
class TagEvaluation(ByClass):
    """Predicted tags against true ones. A label that the model never saw is missed wherever it occurs."""

    classes: list[str]  # the model's
    support: np.ndarray  # rows that have each
    tally: Tally  # of `classes` and then the new ones, by weight
    precision_at: dict[int, float]  # the share of each row's k best labels that it has
    new_classes: dict[str, int]  # with their numbers of rows
    n_rows: int
    n_left_out: int = 0
    is_weighted: bool = False
    coverage: Coverage | None = None

    @property
    def micro_f1(self) -> float:
        return self.tally.micro_f1

    @property
    def macro_f1(self) -> float:
        """As in scikit-learn, a label that no row has or is given counts as 0."""
        return float(np.nan_to_num(self.tally.f1).mean())

    def worst(self, count: int) -> np.ndarray:
        """The positions of the labels with the most misses and false alarms, most first.

        The lowest F1 would only list the rarest labels.
        """
        tally = self.tally
        errors = (tally.actual + tally.predicted - 2 * tally.right)[: len(self.classes)]
        worst = np.argsort(-errors, kind="stable")[:count]
        return worst[errors[worst] > 0]

    def to_json(self) -> dict[str, Any]:
        return {
            **{f"precision_at_{rank}": share for rank, share in self.precision_at.items()},
            "micro_f1": self.micro_f1,
            "macro_f1": self.macro_f1,
            **self._shared_json(),
            "support": self.support.tolist(),
            "worst_labels": [self.classes[place] for place in self.worst(_WORST_LISTED)],
            "new_classes": self.new_classes,
        }


def evaluate_tags(scored: Scored, min_probability: float | None = None) -> TagEvaluation:
    fitted, given, weights = scored.model.fitted, scored.tags(), scored.weights
    true = given.among(fitted.classes)
    surer = None if min_probability is None else with_surer_tags(fitted, min_probability)

    def answers(_: slice, scores: np.ndarray) -> tuple[Tags, Any, np.ndarray]:
        best = top_indices(scores, min(max(RANKS), scores.shape[1])).copy()
        return predicted_tags(scores, fitted), surer and predicted_tags(scores, surer), best

    runs, surer_runs, best = zip(*scored.reduced(answers), strict=True)
    predicted = joined_tags(runs)
    is_right = _are_among(true, predicted.rows, predicted.indices)
    hits_by_rank = weights @ _are_among(true, np.arange(len(true))[:, None], np.concatenate(best))

    counts = given.counts()
    new = np.flatnonzero((class_indices(fitted.classes, given.classes) < 0) & (counts > 0))
    new = new[np.argsort(-counts[new], kind="stable")]
    size = len(fitted.classes) + len(new)
    return TagEvaluation(
        classes=label_names(fitted.classes),
        support=true.counts(),
        tally=Tally(
            np.append(true.counts(weights), given.counts(weights)[new]),
            np.bincount(predicted.indices, weights[predicted.rows], size),
            np.bincount(predicted.indices, weights[predicted.rows] * is_right, size),
        ),
        precision_at={rank: float(hits_by_rank[:rank].sum() / rank / weights.sum()) for rank in RANKS},
        new_classes=dict(zip(label_names(given.classes[new]), counts[new].tolist(), strict=True)),
        n_rows=len(true),
        n_left_out=scored.n_left_out,
        is_weighted=scored.examples.weights is not None,
        coverage=None
        if min_probability is None
        else _coverage(true, joined_tags(surer_runs), weights, min_probability),
    )


def _coverage(true: Tags, answers: Tags, weights: np.ndarray, min_probability: float) -> Coverage:
    each = weights[answers.rows]
    right = float(each @ _are_among(true, answers.rows, answers.indices) / each.sum()) if each.any() else None
    return Coverage(min_probability, float(weights @ (answers.lengths > 0) / weights.sum()), right)


def _are_among(tags: Tags, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Whether each of these rows has the label at the matching place."""
    n_labels = len(tags.classes)
    return np.isin(rows * n_labels + places, tags.rows * n_labels + tags.indices)
