"""A minibatch's two products, on centred rows, at a cost in proportion to its stored values.

`scores` also gives each row's *influence*: how far a unit slope on that row would move its own scores.
`add` adds Xᵀ·slopes to `sums`, and counts the batch's share of each column's penalty `times` times.
"""

from typing import Any

import numpy as np

from hingeline.base.jit import kernel
from hingeline.data.csr import Csr
from hingeline.solvers.sgd.weights import CENTRE, PASSES, SHARE, LazyWeights


class DenseBatches:
    def __init__(self, X: np.ndarray, weights: LazyWeights) -> None:
        self._X, self._weights = X, weights
        self._centre = weights.columns[:, CENTRE].copy()

    def scores(self, rows: np.ndarray, ahead: float) -> tuple[np.ndarray, np.ndarray]:
        self._batch = np.subtract(self._X[rows], self._centre, dtype=np.float64)
        W, steps = self._weights.read()
        return self._batch @ W, np.square(self._batch) @ steps

    def add(self, rows: np.ndarray, slopes: np.ndarray, times: float, sums: np.ndarray) -> None:
        """For the rows that were scored last."""
        sums += self._batch.T @ slopes
        self._weights.columns[:, PASSES] += times * len(rows) * self._weights.columns[:, SHARE]

    def columns(self, rows: np.ndarray) -> Any:
        return slice(None)


class SparseBatches:
    """A column's penalty is shared among the rows that hold it, so a batch that lacks it owes it nothing."""

    def __init__(self, X: Csr, weights: LazyWeights) -> None:
        self._X, self._weights = X, weights
        self._centred = np.flatnonzero(weights.columns[:, CENTRE])
        self._centre = weights.columns[self._centred, CENTRE]

    def scores(self, rows: np.ndarray, ahead: float) -> tuple[np.ndarray, np.ndarray]:
        scores, influence = self._weights.sparse_scores(self._X, rows, ahead)
        return scores - self._centre @ self._weights.read(self._centred)[0], influence

    def add(self, rows: np.ndarray, slopes: np.ndarray, times: float, sums: np.ndarray) -> None:
        _add(self._X.arrays, rows, np.ascontiguousarray(slopes), times, sums, self._weights.columns)
        sums[self._centred] -= self._centre[:, None] * slopes.sum(axis=0)

    def columns(self, rows: np.ndarray) -> Any:
        held = [self._X.indices[self._X.indptr[row] : self._X.indptr[row + 1]] for row in rows]
        return np.unique(np.concatenate([self._centred, *held], dtype=np.intp, casting="unsafe"))


@kernel
def _add(X: Any, rows: Any, slopes: Any, times: float, sums: Any, columns: Any) -> None:
    data, indices, indptr = X
    for i in range(len(rows)):
        start, stop = np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1])
        sloping = 0
        for k in range(slopes.shape[1]):
            sloping += slopes[i, k] != 0
        if sloping > 1 + slopes.shape[1] // 4:
            for entry in range(start, stop):
                j, x = indices[entry], data[entry]
                for k in range(slopes.shape[1]):
                    sums[j, k] += x * slopes[i, k]
        else:  # under a hinge, few of a row's classes have any slope
            for k in range(slopes.shape[1]):
                slope = slopes[i, k]
                if slope != 0:
                    for entry in range(start, stop):
                        sums[indices[entry], k] += data[entry] * slope
        for entry in range(start, stop):
            columns[indices[entry], PASSES] += times * columns[indices[entry], SHARE]
