"""From any kind of matrix to its scores, classes and probabilities, in bounded memory."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse, to_host
from hingeline.data.matrix import product
from hingeline.data.shards import Held, Shards
from hingeline.data.tags import Tags, joined_tags
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model.predicting.products import by_runs, operands, rows_of
from hingeline.model.predicting.screen import Screen
from hingeline.objective.decisions import (
    predicted_indices,
    predicted_tags,
    probabilities,
    require_probabilities,
)

_BATCH_SCORES = 2**22


def decision_scores(
    X: Any, coef: Any, intercept: np.ndarray, n_jobs: int | None = None, first_row: int = 0
) -> np.ndarray:
    """X·coefᵀ + intercept in float64, shaped (rows, outputs). X may be of any kind, and is not copied."""
    if isinstance(X, Shards):
        return np.concatenate(list(score_batches(X, coef, intercept, n_jobs)))
    X, W = operands(X, coef)
    return by_runs(
        lambda run, start: _scores(run, W, intercept, first_row + start), X, len(intercept), n_jobs
    )


def score_batches(
    X: Any, coef: Any, intercept: np.ndarray, n_jobs: int | None = None
) -> Iterator[np.ndarray]:
    """The scores of consecutive runs of rows, so that rows × classes never has to fit in memory."""
    return _batches(decision_scores, X, coef, intercept, n_jobs)


def predicted_rows(
    X: Any, coef: Any, intercept: np.ndarray, n_jobs: int | None = None, first_row: int = 0
) -> np.ndarray:
    """`predicted_indices` of X's scores, in bounded memory, and on the workers if they read X's files."""
    if isinstance(X, Shards) and X.client and X.pieces[0].path:
        from hingeline.data.cluster import on_workers

        return on_workers(partial(predicted_rows, coef=coef, intercept=intercept, n_jobs=1), X)
    if isinstance(X, Shards):
        return np.concatenate(list(_batches(predicted_rows, X, coef, intercept, n_jobs)))
    X, W = operands(X, coef)
    screen = Screen.of(X, W, intercept)

    def classes(run: Any, start: int) -> np.ndarray:
        if screen:
            found, doubtful = screen.guess(run)
            with suppress(InputError):  # raised again below, with the row's place in all of X
                found[doubtful] = predicted_indices(_scores(run[doubtful], W, intercept, 0))
                return found
        return predicted_indices(_scores(run, W, intercept, first_row + start))

    return by_runs(classes, X, len(intercept), n_jobs)


def predicted_probabilities(X: Any, fitted: Fitted, n_jobs: int | None = None) -> np.ndarray:
    """`probabilities` of X's scores, each run's while they are in the cache."""
    coef, intercept = fitted.coef, fitted.intercept
    if isinstance(X, Shards):
        return np.concatenate([probabilities(z, fitted) for z in score_batches(X, coef, intercept, n_jobs)])
    X, W = operands(X, coef)
    screen = Screen.for_probabilities(X, W, fitted)

    def of_run(run: Any, start: int) -> np.ndarray:
        if screen:
            scores, doubtful = screen.scores(run, require_probabilities(fitted))
            with suppress(InputError):  # raised again below, with the row's place in all of X
                exact = probabilities(_scores(run[doubtful], W, intercept, 0), fitted)
                scores[doubtful] = 0
                result = probabilities(scores, fitted)
                result[doubtful] = exact
                return result
        return probabilities(_scores(run, W, intercept, start), fitted)

    return by_runs(of_run, X, len(intercept), n_jobs)


def predicted_tag_rows(X: Any, fitted: Fitted, n_jobs: int | None = None) -> Tags:
    """`predicted_tags` of X's scores, in bounded memory."""
    batches = score_batches(X, fitted.coef, fitted.intercept, n_jobs)
    no_rows = np.zeros((0, len(fitted.intercept)))
    return joined_tags([predicted_tags(scores, fitted) for scores in chain([no_rows], batches)])


def _scores(X: Any, W: Any, intercept: np.ndarray, first_row: int) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        if is_sparse(W):
            from hingeline.model.predicting.sparse_weights import sparse_product

            scores = sparse_product(X, W)
        else:
            scores = to_host(product(X, W))
        scores += intercept
    # A value that is not finite spoils its row's scores, and they are far fewer to check than X.
    if not np.isfinite(scores).all():
        row = first_row + int(np.argmin(np.isfinite(scores).all(axis=1)))
        raise InputError(f"X[{row}] holds NaN, infinity or a value too large to score")
    return scores


def _batches(
    score: Callable[..., np.ndarray], X: Any, coef: Any, intercept: np.ndarray, n_jobs: int | None
) -> Iterator[np.ndarray]:
    if is_sparse(coef):
        coef = coef.tocsc()  # once, not for each batch
    step = max(1, _BATCH_SCORES // len(intercept))
    done: Counter[object] = Counter()  # rows of each file
    for piece in X.pieces if isinstance(X, Shards) else [Held(X)]:
        for matrix in piece.read():
            matrix = matrix.tocsr() if is_sparse(matrix) else matrix
            for start in range(0, matrix.shape[0], step):
                try:
                    result = score(rows_of(matrix, start, step), coef, intercept, n_jobs, done[piece.path])
                except InputError as error:
                    raise InputError(f"{piece.path}: {error}") if piece.path else error from None
                done[piece.path] += len(result)
                yield result
