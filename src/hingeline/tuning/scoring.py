"""The rules that tuning maximises. Every rule weighs a row as the fit does."""

from collections.abc import Callable, Sequence

import numpy as np

from hingeline.objective.metrics import is_in_top
from hingeline.tuning.calibration import HeldOut

# From a fold's scores, the sharpness of its probabilities and the position of the positive class.
Rule = Callable[[HeldOut, float, int], float]

# A class with less than this share of the largest one's weight can be ignored at little cost in accuracy.
_RARE = 0.2


def _of_ranking(measure: str) -> Rule:
    """NaN for a fold of one class."""
    return lambda fold, _, positive: getattr(fold.ranking(positive), measure, np.nan)


def _top_5_accuracy(fold: HeldOut, *_: float) -> float:
    return float(np.average(is_in_top(fold.deficits.T, fold.labels, 5), weights=fold.weights))


RULES: dict[str, Rule] = {
    "accuracy": lambda fold, *_: float(fold.weights @ fold.right / fold.weights.sum()),
    "balanced_accuracy": lambda fold, *_: fold.tally.balanced_accuracy,
    "neg_log_loss": lambda fold, sharpness, _: -fold.log_loss(sharpness),
    "roc_auc": _of_ranking("roc_auc"),
    "average_precision": _of_ranking("average_precision"),
    "f1": lambda fold, _, positive: float(np.nan_to_num(fold.tally.f1[positive])),
    "macro_f1": lambda fold, *_: fold.tally.macro_f1,
    "f1_macro": lambda fold, *_: fold.tally.macro_f1,  # scikit-learn's spelling
    "top_5_accuracy": _top_5_accuracy,
}
TWO_CLASS_RULES = ("roc_auc", "average_precision", "f1")


def default_rule(class_totals: np.ndarray, class_weight: object, has_threshold: bool = False) -> str:
    if has_threshold:  # the likelier class is not what will be predicted, and noise can raise its recall
        return "neg_log_loss"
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
