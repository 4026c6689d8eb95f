"""For two classes: the threshold that meets a goal on held-out rows, and how those rows then fare."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.objective.goals import Goal
from hingeline.objective.metrics import Ranking, Tally
from hingeline.tuning.calibration import HeldOut

TIED_LOSSES = ("hinge", "crammer_singer")  # their optimum can give a great many rows the same score


def decided(
    folds: Sequence[HeldOut], class_factors: np.ndarray, positive: int, goal: Goal | None, sharpness: float
) -> tuple[np.ndarray | None, dict[str, Any]]:
    """`Fitted.thresholds`, and held-out measures as JSON values.

    Class weights are taken off, since a precision is wanted among the rows as they really come.
    """
    folds = [replace(fold, weights=fold.weights / class_factors[fold.labels]) for fold in folds]
    scores = np.concatenate([fold.scores_for(positive) for fold in folds])
    is_positive = np.concatenate([fold.labels == positive for fold in folds])
    weights = np.concatenate([fold.weights for fold in folds])
    threshold = 0.0
    if goal is not None and not goal.needs_held_out_rows:
        threshold = float(np.log(goal.value / (1 - goal.value)) / sharpness)
    elif goal is not None:
        if (ranking := Ranking.of(scores, is_positive, weights)) is None:
            raise InputError(f"the threshold {goal} cannot be chosen: the held-out rows are all of one class")
        threshold = goal.threshold(ranking, weights[is_positive].mean())
    tally = Tally.of(
        is_positive.astype(np.intp), (scores > np.float64(threshold)).astype(np.intp), weights, 2
    )
    # Each fold's scores have their own offset, so rankings are judged fold by fold.
    rankings = [ranking for fold in folds if (ranking := fold.ranking(positive))]
    measures = {
        "accuracy": tally.accuracy,
        **{name: float(getattr(tally, name)[1]) for name in ("precision", "recall", "f1")},
        **{
            name: float(np.mean([getattr(ranking, name) for ranking in rankings] or np.nan))
            for name in ("roc_auc", "average_precision")
        },
    }
    counts = {"rows": len(scores), "positive_rows": int(is_positive.sum())}
    thresholds = None if goal is None else np.array([threshold if positive else -threshold])
    return thresholds, counts | {name: None if np.isnan(value) else value for name, value in measures.items()}


def carried_over(threshold: float, folds: Sequence[HeldOut], final: np.ndarray, n_weights: int) -> float:
    """The folds' threshold, for a fit of the hinge that gives their held-out rows the `final` scores.

    Its optimum can put a great many rows on the margin, where the folds' rough fits leave them spread about
    it. Learning from the rows could carry about one over the threshold for each weight. If more have crossed,
    the threshold moves to flag as many as it did.
    """
    n_above = sum(np.count_nonzero(fold.scores_for(1) > np.float64(threshold)) for fold in folds)
    n_crossed = abs(np.count_nonzero(final > threshold) - n_above)
    if n_crossed <= n_weights or n_above in (0, len(final)):
        return threshold
    return float(np.sort(final)[::-1][n_above - 1 : n_above + 1].mean())
