"""Whether held-out rows show a model to be better than always answering the commonest class."""

from collections.abc import Sequence

import numpy as np

from hingeline.tuning.calibration import HeldOut

# More than the usual two: the folds share training rows, and the best of several values of C is judged.
_STANDARD_ERRORS = 3


def beats_baseline(folds: Sequence[HeldOut], groups: np.ndarray | None = None) -> bool:
    """By its predictions, or by its scores: those of a rare class can be telling and yet never win.

    `groups` has a code for each of the folds' rows in turn. A group's rows are lucky or unlucky together.
    """
    weights = np.concatenate([fold.weights for fold in folds])

    def is_beyond_chance(gains: np.ndarray, variance: float) -> bool:
        total = weights @ gains
        if groups is not None:
            by_group = np.bincount(groups, weights * (gains - total / weights.sum()))
            variance = max(variance, float(by_group @ by_group))
        return bool(total > _STANDARD_ERRORS * np.sqrt(variance))

    if is_beyond_chance(*_accuracy_gains(folds, weights)):
        return True
    lifts, variances = zip(*map(_own_class_lifts, folds), strict=True)
    return is_beyond_chance(np.concatenate(lifts), sum(variances))


def _accuracy_gains(folds: Sequence[HeldOut], weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Whether each row is predicted rightly, less whether it is of the commonest class; and the variance."""
    right = np.concatenate([fold.right for fold in folds]).astype(float)
    labels = np.concatenate([fold.labels for fold in folds])
    deviations = weights * (right - weights @ right / weights.sum())
    return right - (labels == np.bincount(labels, weights).argmax()), deviations @ deviations


def _own_class_lifts(fold: HeldOut) -> tuple[np.ndarray, float]:
    """How much higher each row scores for its own class than any row does; and the variance.

    Their weighted sum is 0 on average, with that variance, if the labels are dealt to the rows at random.
    """
    n_classes, n_rows = fold.deficits.shape
    lifts = fold.deficits - fold.deficits.mean(axis=1, dtype=np.float64, keepdims=True)
    lifts -= np.bincount(fold.labels, fold.weights, n_classes) / fold.weights.sum() @ lifts
    squared_weights = np.bincount(fold.labels, fold.weights**2, n_classes)
    variances = np.einsum("ki,ki->k", lifts, lifts) / n_rows
    return lifts[fold.labels, np.arange(n_rows)], squared_weights @ variances
