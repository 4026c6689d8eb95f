"""Boil many scores down on the thread that made them, while they are still in the cache."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.data.shards import Shards
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model.predicting import _scores, score_batches
from hingeline.model.predicting.products import _LEAST_RUN, operands, rows_of
from hingeline.model.predicting.screen import Screen

_RUN_SCORES = 2**19  # enough to repay a few dozen calls of NumPy
_MOST_RUN_SCORES = 2**22
_FEW_SCORES = 2**21  # they take about as long as starting threads

Result = TypeVar("Result")


def reduced_scores(
    reduce: Callable[[int, np.ndarray], Result], X: Any, fitted: Fitted, n_jobs: int | None
) -> list[Result]:
    """`reduce(first row, scores)` for consecutive runs of X's rows.

    With many classes, a row's scores may be float32 and less their highest, which keeps its class.
    """
    on_host = isinstance(X, np.ndarray | Shards) or is_sparse(X)
    if on_host and X.shape[0] * len(fitted.intercept) > _FEW_SCORES:
        with suppress(InputError):  # raised again below, with the file and the row's place in it
            return list(_on_threads(reduce, X, fitted, n_jobs))
    results, first = [], 0
    for scores in score_batches(X, fitted.coef, fitted.intercept, n_jobs):
        results.append(reduce(first, scores))
        first += len(scores)
    return results


def _on_threads(
    reduce: Callable[[int, np.ndarray], Result], X: Any, fitted: Fitted, n_jobs: int | None
) -> Iterator[Result]:
    from hingeline.base.threads import team

    def of_run(matrix: Any, score: Callable[[Any], np.ndarray], first: int, step: int, start: int) -> Result:
        return reduce(first + start, score(rows_of(matrix, start, step)))

    first, n_outputs = 0, len(fitted.intercept)
    with team(n_jobs) as threads:
        for given in X.read() if isinstance(X, Shards) else [X]:
            matrix, W = operands(given, fitted.coef)
            least = 1 if is_sparse(matrix) else min(_LEAST_RUN, _MOST_RUN_SCORES // n_outputs)
            step = max(1, least, _RUN_SCORES // n_outputs)
            work = partial(of_run, matrix, _scorer(matrix, W, fitted), first, step)
            yield from threads.map(work, range(0, matrix.shape[0], step))
            first += matrix.shape[0]


def _scorer(X: Any, W: Any, fitted: Fitted) -> Callable[[Any], np.ndarray]:
    exact = partial(_scores, W=W, intercept=fitted.intercept, first_row=0)
    if (screen := Screen.for_probabilities(X, W, fitted)) is None:
        return exact

    def screened(run: np.ndarray) -> np.ndarray:
        scores, doubtful = screen.scores(run, fitted.sharpness or 0.0)
        precise = exact(run[doubtful])
        scores[doubtful] = precise - precise.max(axis=1, keepdims=True)
        return scores

    return screened
