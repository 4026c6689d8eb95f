"""From features to scores, and from scores to classes and probabilities."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from hingeline.arrays import is_sparse, like, namespace, to_host
from hingeline.data.shards import Held, Shards
from hingeline.errors import InputError
from hingeline.fitted import Fitted

_BLOCK_VALUES = 2**16  # a block's float64 copy stays in the cache
_THREADED_VALUES = 2**21
_BATCH_SCORES = 2**22
_DEVICE_BLOCK_VALUES = 2**25


def decision_scores(
    X: Any, coef: np.ndarray, intercept: np.ndarray, n_jobs: int | None = None, first_row: int = 0
) -> np.ndarray:
    """X·coefᵀ + intercept in float64, shaped (rows, outputs). X may be of any kind, and is not copied."""
    if isinstance(X, Shards):
        return np.concatenate(list(score_batches(X, coef, intercept, n_jobs)))
    product = (
        _dense_product if isinstance(X, np.ndarray) else _sparse_product if is_sparse(X) else _device_product
    )
    with np.errstate(invalid="ignore", over="ignore"):
        scores = product(X, coef, n_jobs)
        scores += intercept
    # A value that is not finite spoils its row's scores, and they are far fewer to check than X.
    if not np.isfinite(scores).all():
        row = first_row + int(np.argmin(np.isfinite(scores).all(axis=1)))
        raise InputError(f"X[{row}] holds NaN, infinity or a value too large to score")
    return scores


def score_batches(
    X: Any, coef: np.ndarray, intercept: np.ndarray, n_jobs: int | None = None
) -> Iterator[np.ndarray]:
    """The scores of consecutive runs of rows, so that rows × classes never has to fit in memory."""
    step = max(1, _BATCH_SCORES // len(coef))
    done: Counter[object] = Counter()  # rows of each file
    for piece in X.pieces if isinstance(X, Shards) else [Held(X)]:
        for matrix in piece.read():
            n_rows = matrix.shape[0]
            for start in range(0, n_rows, step):
                run = matrix if n_rows <= step else _run(matrix, start, min(start + step, n_rows))
                try:
                    scores = decision_scores(run, coef, intercept, n_jobs, done[piece.path])
                except InputError as error:
                    raise InputError(f"{piece.path}: {error}") if piece.path else error from None
                done[piece.path] += len(scores)
                yield scores


def predicted_rows(X: Any, coef: np.ndarray, intercept: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
    """`predicted_indices` of X's scores, in bounded memory, and on the workers if they read X's files."""
    if not isinstance(X, Shards) and X.shape[0] * len(coef) <= _BATCH_SCORES:
        return predicted_indices(decision_scores(X, coef, intercept, n_jobs))
    if isinstance(X, Shards) and X.client and X.pieces[0].path:
        from hingeline.data.cluster import on_workers

        return on_workers(partial(predicted_rows, coef=coef, intercept=intercept, n_jobs=1), X)
    return np.concatenate([predicted_indices(scores) for scores in score_batches(X, coef, intercept, n_jobs)])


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
    if X.size <= 2 * _BLOCK_VALUES:
        return np.asarray(X, dtype=np.float64) @ coef.T
    weights = np.ascontiguousarray(coef.T)

    def product(start: int, stop: int) -> np.ndarray:
        return np.asarray(X[start:stop], dtype=np.float64) @ weights

    step = max(64, len(coef), _BLOCK_VALUES // X.shape[1])
    return _by_blocks(product, (len(X), len(coef)), step, n_jobs if X.size >= _THREADED_VALUES else 1)


def _run(X: Any, start: int, stop: int) -> Any:
    return X.tocsr()[start:stop] if is_sparse(X) else X[start:stop, :]


def _device_product(X: Any, coef: np.ndarray, n_jobs: int | None) -> np.ndarray:
    X = X.detach() if hasattr(X, "detach") else X
    xp, n_rows = namespace(X), X.shape[0]
    weights, step = like(np.array(coef.T), X, xp.float64), max(1, _DEVICE_BLOCK_VALUES // sum(coef.shape))
    runs = (_run(X, start, min(start + step, n_rows)) for start in range(0, n_rows, step))
    return np.concatenate([to_host(xp.astype(run, xp.float64) @ weights) for run in runs])


def _sparse_product(X: Any, coef: np.ndarray, n_jobs: int | None) -> np.ndarray:
    X = X.tocsr()
    if X.shape[0] == 1:
        return (coef[:, X.indices] @ X.data)[None]
    if X.nnz < X.shape[1] // 8:  # few rows: gather their weights instead of transposing all of them
        X, coef = type(X)((X.data, np.arange(X.nnz), X.indptr), (X.shape[0], X.nnz)), coef[:, X.indices]
    weights = np.ascontiguousarray(coef.T)
    if X.nnz * len(coef) < 2 * _THREADED_VALUES:
        return np.asarray(X @ weights)

    def product(start: int, stop: int) -> np.ndarray:
        indptr = X.indptr[start : stop + 1]
        stored = slice(indptr[0], indptr[-1])
        return (
            type(X)((X.data[stored], X.indices[stored], indptr - indptr[0]), (stop - start, X.shape[1]))
            @ weights
        )

    step = max(1, X.shape[0] * 2 * _BLOCK_VALUES // X.nnz)
    return _by_blocks(product, (X.shape[0], len(coef)), step, n_jobs)


def _by_blocks(
    product: Callable[[int, int], np.ndarray], shape: tuple[int, int], step: int, n_jobs: int | None
) -> np.ndarray:
    from hingeline.threads import team

    scores = np.empty(shape)

    def score_blocks(starts: range) -> None:
        with np.errstate(invalid="ignore", over="ignore"):  # each thread has its own state
            for start in starts:
                scores[start : start + step] = product(start, min(start + step, len(scores)))

    starts = range(0, len(scores), step)
    with team(n_jobs) as threads:
        share = min(32, -(-len(starts) // threads.size))  # short tasks, so that Ctrl-C is prompt
        threads.map(score_blocks, [starts[first : first + share] for first in range(0, len(starts), share)])
    return scores
