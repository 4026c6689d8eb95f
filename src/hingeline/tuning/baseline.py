"""Whether held-out rows show a model to be better than always answering the commonest class."""

from collections.abc import Sequence

import numpy as np

from hingeline.tuning.calibration import HeldOut

# More than the usual two: the folds share training rows, and the best of several values of C is judged.
_STANDARD_ERRORS = 3


def beats_baseline(folds: Sequence[HeldOut]) -> bool:
    """By its predictions, or by its scores: those of a rare class can be telling and yet never win."""
    if _is_beyond_chance(*_accuracy_gain(folds)):
        return True
    return _is_beyond_chance(*np.sum([_own_class_lift(fold) for fold in folds], axis=0))


def _is_beyond_chance(gain: float, variance: float) -> bool:
    return bool(gain > _STANDARD_ERRORS * np.sqrt(variance))


def _accuracy_gain(folds: Sequence[HeldOut]) -> tuple[float, float]:
    """The weight of the rows predicted rightly less that of the commonest class, and its variance."""
    weights = np.concatenate([fold.weights for fold in folds])
    right = np.concatenate([fold.right for fold in folds])
    totals = np.bincount(np.concatenate([fold.labels for fold in folds]), weights)
    deviations = weights * (right - weights @ right / totals.sum())
    return weights @ right - totals.max(), deviations @ deviations


def _own_class_lift(fold: HeldOut) -> np.ndarray:
    """How much higher the rows score for their own class than any row does, and its variance.

    It is 0 on average, with that variance, if the labels are dealt to the rows at random.
    """
    n_classes, n_rows = fold.deficits.shape
    lifts = fold.deficits - fold.deficits.mean(axis=1, dtype=np.float64, keepdims=True)
    lifts -= np.bincount(fold.labels, fold.weights, n_classes) / fold.weights.sum() @ lifts
    squared_weights = np.bincount(fold.labels, fold.weights**2, n_classes)
    variances = np.einsum("ki,ki->k", lifts, lifts) / n_rows
    return np.array([fold.weights @ lifts[fold.labels, np.arange(n_rows)], squared_weights @ variances])
