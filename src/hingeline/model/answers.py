"""Answers beyond one label a row: the best few, and none where the model is in doubt."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hingeline.base.arguments import require
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.objective.decisions import by_class, probabilities, require_probabilities, top_indices


class Top(NamedTuple):
    """Each row's best labels, best first. Every array is shaped (rows, count)."""

    labels: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray | None  # if the model has any


def best_of(scores: np.ndarray, fitted: Fitted, count: int) -> Top:
    """With positions in `classes` for labels. Of two classes, the first has the negated score."""
    each = by_class(scores, fitted)
    places = top_indices(each, min(count, each.shape[1]))
    best = np.take_along_axis(each, places, axis=1)
    if fitted.sharpness is None:
        return Top(places, best, None)
    if fitted.is_multilabel:  # a tag's probability depends on its own score alone
        return Top(places, best, probabilities(best, fitted))
    return Top(places, best, np.take_along_axis(probabilities(scores, fitted), places, axis=1))


def check_min_probability(least: float, fitted: Fitted) -> None:
    require(
        "min_probability",
        least,
        isinstance(least, int | float | np.floating) and 0 <= least <= 1,
        "from 0 to 1",
    )
    require_probabilities(fitted)


def is_confident(chances: np.ndarray, predicted: np.ndarray, least: float) -> np.ndarray:
    """Whether each row's predicted class has at least this probability."""
    return chances[np.arange(len(chances)), predicted] >= least


def with_surer_tags(fitted: Fitted, least: float) -> Fitted:
    """It predicts only those of its tags that have at least this probability."""
    thresholds = np.zeros(len(fitted.classes)) if fitted.thresholds is None else fitted.thresholds
    return replace(fitted, thresholds=np.maximum(thresholds, score_at(least, fitted)))


def score_at(probability: float, fitted: Fitted) -> float:
    """The score above which a tag, or the second of two classes, has this probability."""
    sharpness = require_probabilities(fitted)
    if not sharpness:
        raise InputError("the model gives every row the same probability")
    with np.errstate(divide="ignore"):
        log_odds = np.log(probability) - np.log1p(-probability)
    if fitted.calibration is None:
        return float(log_odds / sharpness)
    scores, levels = fitted.calibration
    above = int(np.searchsorted(levels, log_odds))
    if above in (0, len(levels)):
        return np.inf if above else -np.inf
    return float(np.interp(log_odds, levels[above - 1 : above + 1], scores[above - 1 : above + 1]))
