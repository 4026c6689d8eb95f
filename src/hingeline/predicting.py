"""From features to scores, and from scores to classes and probabilities."""

from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.fitted import Fitted

_BLOCK_VALUES = 2**16  # a block's float64 copy stays in the cache
_THREADED_VALUES = 2**21


def decision_scores(X: Any, coef: np.ndarray, intercept: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
    """X·coefᵀ + intercept in float64, shaped (rows, outputs). X is dense or sparse, and is not copied."""
    with np.errstate(invalid="ignore", over="ignore"):
        scores = _dense_product(X, coef, n_jobs) if isinstance(X, np.ndarray) else _sparse_product(X, coef)
        scores += intercept
    # A value that is not finite spoils its row's scores, and they are far fewer to check than X.
    if not np.isfinite(scores).all():
        row = int(np.argmin(np.isfinite(scores).all(axis=1)))
        raise InputError(f"X[{row}] holds NaN, infinity or a value too large to score")
    return scores


def predicted_indices(scores: np.ndarray) -> np.ndarray:
    """Each row's class, as a position in `classes`."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def probabilities(scores: np.ndarray, fitted: Fitted) -> np.ndarray:
    """softmax(sharpness · scores), shaped (rows, classes). The largest entry is the predicted class."""
    sharpness = require_probabilities(fitted)
    logits = np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
    result = np.exp(sharpness * (logits - logits.max(axis=1, keepdims=True)))
    result /= result.sum(axis=1, keepdims=True)
    # Rounding can tie scores that differ by a hair; the tie must go to the predicted class.
    predicted = predicted_indices(scores)
    tied = np.flatnonzero(result.argmax(axis=1) != predicted)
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


def _dense_product(X: np.ndarray, coef: np.ndarray, n_jobs: int | None) -> np.ndarray:
    if X.size <= _BLOCK_VALUES:
        return np.asarray(X, dtype=np.float64) @ coef.T
    from hingeline.threads import team

    scores = np.empty((len(X), len(coef)))
    weights = np.ascontiguousarray(coef.T)
    step = max(64, len(coef), _BLOCK_VALUES // X.shape[1])

    def score_rows(starts: range) -> None:
        with np.errstate(invalid="ignore", over="ignore"):  # each thread has its own state
            for start in starts:
                block = np.asarray(X[start : start + step], dtype=np.float64)
                np.matmul(block, weights, out=scores[start : start + step])

    starts = range(0, len(X), step)
    with team(n_jobs if X.size >= _THREADED_VALUES else 1) as threads:
        threads.map(score_rows, [starts[first : first + 32] for first in range(0, len(starts), 32)])
    return scores


def _sparse_product(X: Any, coef: np.ndarray) -> np.ndarray:
    X = X.tocsr()
    if X.shape[0] == 1:
        return (coef[:, X.indices] @ X.data)[None]
    if X.nnz < X.shape[1] // 8:  # few rows: gather their weights instead of transposing all of them
        X, coef = type(X)((X.data, np.arange(X.nnz), X.indptr), (X.shape[0], X.nnz)), coef[:, X.indices]
    return np.asarray(X @ coef.T)
