"""From scores to classes and probabilities."""

import numpy as np

from hingeline.errors import InputError
from hingeline.fitted import Fitted


def predicted_indices(scores: np.ndarray) -> np.ndarray:
    """Each row's class, as a position in `classes`."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def probabilities(scores: np.ndarray, fitted: Fitted) -> np.ndarray:
    """softmax(sharpness · scores), shaped (rows, classes). The largest entry is the predicted class."""
    sharpness, predicted = require_probabilities(fitted), predicted_indices(scores)
    if scores.shape[1] == 1:
        with np.errstate(over="ignore"):
            result = np.stack([1 / (1 + np.exp(sign * sharpness * scores[:, 0])) for sign in (1, -1)], axis=1)
        likeliest = result[:, 1] > result[:, 0]
    else:  # NumPy's own maxima and sums are slow along short rows
        result = scores - scores[np.arange(len(scores)), predicted, None]
        result *= sharpness
        np.exp(result, out=result)
        result /= np.einsum("ik->i", result)[:, None]
        likeliest = result.argmax(axis=1)
    # Rounding can tie scores that differ by a hair; the tie must go to the predicted class.
    if len(tied := np.flatnonzero(likeliest != predicted)):
        result[tied, predicted[tied]] = np.nextafter(result[tied].max(axis=1), 1)
    return result


def require_probabilities(fitted: Fitted) -> float:
    """The model's sharpness, or an error that says how to get a model with probabilities."""
    if fitted.sharpness is None:
        raise InputError(
            f"this {fitted.settings.loss} model has no probabilities, because they are calibrated while "
            "tuning: train it without a fixed C, or with the softmax loss"
        )
    return fitted.sharpness
