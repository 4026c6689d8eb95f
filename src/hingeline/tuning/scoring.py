"""The rules that tuning maximises. Every rule weighs a row as the fit does."""

from collections.abc import Callable, Sequence

import numpy as np

from hingeline.tuning.calibration import HeldOut

Rule = Callable[[HeldOut, float], float]  # from a fold's scores and the sharpness of its probabilities

# A class with less than this share of the largest one's weight can be ignored at little cost in accuracy.
_RARE = 0.2


def _accuracy(fold: HeldOut, _: float) -> float:
    return float(fold.weights @ fold.right / fold.weights.sum())


def _balanced_accuracy(fold: HeldOut, _: float) -> float:
    hits, totals = np.bincount(fold.labels, fold.weights * fold.right), np.bincount(fold.labels, fold.weights)
    return float(np.mean(hits[totals > 0] / totals[totals > 0]))


RULES: dict[str, Rule] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "neg_log_loss": lambda fold, sharpness: -fold.log_loss(sharpness),
}


def default_rule(class_totals: np.ndarray, class_weight: object) -> str:
    if class_weight == "balanced" or class_totals.min() < _RARE * class_totals.max():
        return "balanced_accuracy"
    return "accuracy"


def score_name(rule: str, class_weighted: bool) -> str:
    """Class weights change every score but the mean of the classes' recalls."""
    return f"class_weighted_{rule}" if class_weighted and rule != "balanced_accuracy" else rule


def tie_margin(rule: str, folds: Sequence[HeldOut], unit_weight: float) -> float:
    """The binomial standard error of accuracy, or half that of balanced accuracy.

    A rare class has so few rows that a whole standard error could hide the loss of most of its recall.
    """
    groups = np.concatenate([fold.labels * (rule == "balanced_accuracy") for fold in folds])
    weights = np.concatenate([fold.weights for fold in folds])
    totals = np.bincount(groups, weights)
    hits = np.bincount(groups, weights * np.concatenate([fold.right for fold in folds]))
    rates, totals = hits[totals > 0] / totals[totals > 0], totals[totals > 0]
    return float(
        np.sqrt(np.sum(rates * (1 - rates) * unit_weight / totals))
        / len(totals)
        / (1 if rule == "accuracy" else 2)
    )
