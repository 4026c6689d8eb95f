"""The rules that tuning maximises. Every rule weighs a row as the fit does."""

from collections.abc import Callable

import numpy as np

from hingeline.tuning.calibration import HeldOut

Rule = Callable[[HeldOut, float], float]  # from a fold's scores and the sharpness of its probabilities


def _hits(fold: HeldOut) -> np.ndarray:
    return fold.weights * (fold.deficits.argmax(axis=0) == fold.labels)


def _accuracy(fold: HeldOut, _: float) -> float:
    return float(_hits(fold).sum() / fold.weights.sum())


def _balanced_accuracy(fold: HeldOut, _: float) -> float:
    hits, totals = np.bincount(fold.labels, _hits(fold)), np.bincount(fold.labels, fold.weights)
    return float(np.mean(hits[totals > 0] / totals[totals > 0]))


RULES: dict[str, Rule] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "neg_log_loss": lambda fold, sharpness: -fold.log_loss(sharpness),
}


def default_rule(class_totals: np.ndarray) -> str:
    """Accuracy, unless a model could score well on it while ignoring a class."""
    return "balanced_accuracy" if class_totals.min() < 0.2 * class_totals.max() else "accuracy"
