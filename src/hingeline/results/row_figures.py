"""The few numbers of each row that the measures need, so that rows × classes is never held."""

from typing import Any, NamedTuple

import numpy as np

from hingeline.fitted import Fitted
from hingeline.model.answers import is_confident
from hingeline.model.predicting.screen import MANY_CLASSES
from hingeline.objective.decisions import predicted_indices, probabilities
from hingeline.objective.metrics import is_in_top
from hingeline.results.scored import Scored

_TOP = 5
_SHORT_ROW = 32  # NumPy starts a loop for each row, so with fewer scores it had better go down the columns
_LEAST_EXPONENT = -60  # such a term is lost beside the 1 of the predicted class, and tinier ones are slow


class RowFigures(NamedTuple):
    """What does not apply is None."""

    predicted: np.ndarray
    score: Any = None  # of the second of two classes
    in_top: Any = None
    own: Any = None  # the probability of the true class
    highest: Any = None  # with more than two classes, that of the predicted one
    answered: Any = None


def row_figures(scored: Scored, true: np.ndarray, min_probability: float | None) -> RowFigures:
    fitted = scored.model.fitted

    def of_run(part: slice, scores: np.ndarray) -> RowFigures:
        figures = (_of_two if scores.shape[1] == 1 else _of_many)(scores, true[part], fitted)
        if min_probability is None:
            return figures
        chances = probabilities(scores, fitted)
        return figures._replace(answered=is_confident(chances, figures.predicted, min_probability))

    columns = zip(*scored.reduced(of_run), strict=True)
    return RowFigures._make(None if parts[0] is None else np.concatenate(parts) for parts in columns)


def _of_two(scores: np.ndarray, true: np.ndarray, fitted: Fitted) -> RowFigures:
    figures = RowFigures(predicted_indices(scores, fitted.thresholds), scores[:, 0])
    if fitted.sharpness is None:
        return figures
    against = np.array([fitted.sharpness, -fitted.sharpness])[true]
    with np.errstate(over="ignore"):
        return figures._replace(own=1 / (1 + np.exp(against * figures.score)))


def _of_many(scores: np.ndarray, true: np.ndarray, fitted: Fitted) -> RowFigures:
    predicted, each = predicted_indices(scores), np.arange(len(scores))
    if scores.shape[1] <= _SHORT_ROW:
        scores = np.asfortranarray(scores)
    figures = RowFigures(predicted, in_top=is_in_top(scores, true, _TOP) if scores.shape[1] > _TOP else None)
    if (sharpness := fitted.sharpness) is None:
        return figures
    # Only their sum is needed, to which float32 gives seven digits at several times the speed.
    terms: Any = np.empty_like(scores, np.float32 if scores.shape[1] >= MANY_CLASSES else np.float64)
    best = scores[each, predicted]
    with np.errstate(over="ignore"):
        np.subtract(scores, best[:, None], out=terms)
        terms *= sharpness
    if terms.min() < _LEAST_EXPONENT:
        np.clip(terms, _LEAST_EXPONENT, 0, out=terms)
    highest = 1 / np.einsum("ik->i", np.exp(terms, out=terms)).astype(np.float64)
    deficits = np.subtract(scores[each, true], best, dtype=np.float64)
    return figures._replace(own=highest * np.exp(sharpness * deficits), highest=highest)
