"""Running statistics of the columns, from which SGD takes its default step."""

from typing import Any

import numpy as np

from hingeline.base.jit import kernel
from hingeline.data.csr import Csr

_BLOCK_VALUES = 1 << 16  # a float64 copy of these stays in the cache


class ColumnStatistics:
    """Count, mean and scatter of each column's non-zero values, over all the rows added so far."""

    def __init__(self, n_features: int) -> None:
        self.n_rows = 0
        self.counts = np.zeros(n_features)
        self._means = np.zeros(n_features)
        self._scatters = np.zeros(n_features)

    def add(self, X: Any, rows: np.ndarray) -> None:
        self.n_rows += len(rows)
        if isinstance(X, Csr):
            _add_sparse(X.arrays, rows, self.counts, self._means, self._scatters)
            return
        height = max(1, _BLOCK_VALUES // X.shape[1])
        for start in range(0, len(rows), height):
            block = np.ascontiguousarray(X[rows[start : start + height]], dtype=np.float64)
            _add_dense(block, self.counts, self._means, self._scatters)

    def density(self) -> np.ndarray:
        return self.counts / self.n_rows

    def mean(self) -> np.ndarray:
        return self._means * self.density()

    def spread(self, centre: np.ndarray) -> np.ndarray:
        """A value's distance from `centre`, averaged over non-zeros so that rarity is not smallness."""
        squares = self._scatters + self.counts * (self._means - centre) ** 2
        squares += (self.n_rows - self.counts) * centre**2
        return np.sqrt(squares / np.maximum(self.counts, 1))


# Welford's update, since a plain sum of squares loses the variance of a column such as a timestamp.


@kernel
def _add_dense(block: np.ndarray, counts: np.ndarray, means: np.ndarray, scatters: np.ndarray) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            present = 1.0 if block[i, j] != 0 else 0.0  # a factor, not a branch: the loop stays vectorised
            counts[j] += present
            surprise = present * (block[i, j] - means[j])
            means[j] += surprise / max(counts[j], 1.0)
            scatters[j] += surprise * (block[i, j] - means[j])


@kernel
def _add_sparse(
    X: Any, rows: np.ndarray, counts: np.ndarray, means: np.ndarray, scatters: np.ndarray
) -> None:
    data, indices, indptr = X
    for row in rows:
        for entry in range(indptr[row], indptr[row + 1]):
            j = indices[entry]
            counts[j] += 1.0
            surprise = data[entry] - means[j]
            means[j] += surprise / counts[j]
            scatters[j] += surprise * (data[entry] - means[j])
