"""From scores to classes and probabilities."""

import math

import numpy as np

from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.fitted import Fitted

_FEW_SCORES = 100  # of one row; Python's loop over more is slower than NumPy
_SORTED_WHOLE = 10  # scores for each one wanted, up to which sorting them all is quickest


def shares_a_score(fitted: Fitted) -> bool:
    """Two classes do, but not two tags."""
    return len(fitted.intercept) < len(fitted.classes)


def by_class(values: np.ndarray, fitted: Fitted) -> np.ndarray:
    """From a column for each score to one for each class. A shared score speaks against the first."""
    return np.hstack([-values, values]) if shares_a_score(fitted) else values


def output_of(place: int, fitted: Fitted) -> tuple[int, int]:
    """The same for the class at one `place`: its score's position, and its sign."""
    return (0, 2 * place - 1) if shares_a_score(fitted) else (place, 1)


def predicted_indices(scores: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
    """Each row's class, as a position in `classes`."""
    if scores.shape[1] > 1:
        return scores.argmax(axis=1)
    return (scores[:, 0] > (0 if thresholds is None else thresholds[0])).astype(np.intp)


def predicted_tags(scores: np.ndarray, fitted: Fitted) -> Tags:
    """Each row's labels: those whose score passes their threshold."""
    passes = scores > (0 if fitted.thresholds is None else fitted.thresholds)
    rows, places = np.divmod(np.flatnonzero(passes), scores.shape[1])
    return Tags.of_pairs(rows, places, len(scores), fitted.classes, fitted.tag_form or "lists")


def top_indices(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of each row's `count` highest scores, best first. The first is the `argmax`."""
    if scores.shape[1] <= _SORTED_WHOLE * count:
        return np.argsort(-scores, axis=1, kind="stable")[:, :count]
    # The best scores of `count` runs are a floor for the `count` best, and few of the others reach it.
    starts = np.arange(count) * (scores.shape[1] // count)
    floors = np.maximum.reduceat(scores, starts, axis=1).min(axis=1, keepdims=True)
    rows, places = np.divmod(np.flatnonzero(scores >= floors), scores.shape[1])
    order = np.lexsort((-scores[rows, places], rows))
    return places[order[np.searchsorted(rows, np.arange(len(scores)))[:, None] + np.arange(count)]]


def probabilities(scores: np.ndarray, fitted: Fitted) -> np.ndarray:
    """Shaped (rows, classes): softmax(sharpness · scores), or for tags each label's own."""
    sharpness = require_probabilities(fitted)
    if fitted.is_multilabel:
        return _sigmoid(scores if fitted.calibration is None else np.interp(scores, *fitted.calibration))
    if len(scores) == 1 and scores.shape[1] <= _FEW_SCORES and (row := _one_row(scores, sharpness)):
        return np.array([row])
    predicted = predicted_indices(scores)
    if scores.shape[1] == 1:
        result = np.stack([_sigmoid(sign * sharpness * scores[:, 0]) for sign in (-1, 1)], axis=1)
        likeliest = result[:, 1] > result[:, 0]
    else:  # NumPy's own maxima and sums are slow along short rows
        result = scores - scores[np.arange(len(scores)), predicted, None]
        result *= sharpness
        result = np.exp(result, out=result).astype(np.float64, copy=False)
        result /= np.einsum("ik->i", result)[:, None]
        likeliest = result.argmax(axis=1)
    # Rounding can tie scores that differ by a hair; the tie must go to the predicted class.
    if len(tied := np.flatnonzero(likeliest != predicted)):
        result[tied, predicted[tied]] = np.nextafter(result[tied].max(axis=1), 1)
    return result


def _one_row(scores: np.ndarray, sharpness: float) -> list[float] | None:
    """A tenth of the time of NumPy's dozen calls, which is most of a record's. None if there is a tie."""
    each = scores[0].tolist() if scores.shape[1] > 1 else [0.0, scores.item()]
    best = max(each)
    odds = [math.exp(sharpness * (score - best)) for score in each]
    total = sum(odds)
    chances = [own / total for own in odds]
    return chances if chances.count(1 / total) == 1 else None


def require_probabilities(fitted: Fitted) -> float:
    """The model's sharpness, or an error that says how to get a model with probabilities."""
    if fitted.sharpness is None and fitted.is_given:
        raise InputError(f"weights that were given for the {fitted.settings.loss} loss have no probabilities")
    if fitted.sharpness is None:
        raise InputError(
            f"this {fitted.settings.loss} model has no probabilities, because they are calibrated while "
            "tuning: train it without a fixed C, or with the softmax loss"
        )
    return fitted.sharpness


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))
