"""Minibatches as small matrices that hold only the columns their rows use.

Values are centred, and the intercept is one more column, after X's last. Each column comes with its share
of the penalty. Over one pass a column's shares sum to 1, so a column that a batch lacks can be left alone.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.data.csr import Csr
from hingeline.jit import kernel
from hingeline.solvers.sgd_columns import ColumnStatistics


class DenseBatch(NamedTuple):
    X: np.ndarray
    columns: np.ndarray
    shares: np.ndarray

    def times(self, W: np.ndarray) -> np.ndarray:
        return self.X @ W

    def transposed_times(self, slopes: np.ndarray) -> np.ndarray:
        return self.X.T @ slopes

    def squares_times(self, steps: np.ndarray) -> np.ndarray:
        return np.square(self.X) @ steps


class SparseBatch(NamedTuple):
    X: Csr
    columns: np.ndarray
    shares: np.ndarray

    def times(self, W: np.ndarray) -> np.ndarray:
        return self.X.times(W)

    def transposed_times(self, slopes: np.ndarray) -> np.ndarray:
        product = np.zeros((len(self.columns), slopes.shape[1]))
        self.X.add_transposed_times(slopes, product)
        return product

    def squares_times(self, steps: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.square(self.X.data) * steps.take(self.X.indices), self.X.indptr[:-1])


class DenseBatches:
    def __init__(self, X: np.ndarray, centre: np.ndarray, statistics: ColumnStatistics) -> None:
        self._X, self._centre = X, centre
        self._columns = np.arange(len(centre))
        self._row_shares = np.append(np.full(X.shape[1], 1 / statistics.n_rows), 0.0)

    def take(self, rows: np.ndarray) -> DenseBatch:
        batch = np.zeros((len(rows), len(self._centre)))
        batch[:, :-1] = self._X[rows]
        batch -= self._centre
        return DenseBatch(batch, self._columns, len(rows) * self._row_shares)


class SparseBatches:
    def __init__(self, X: Csr, centre: np.ndarray, statistics: ColumnStatistics) -> None:
        self._X, self._counts = X, statistics.counts
        # Centring puts a column in every row, as the intercept is. These keep the first places for good.
        self._full = np.append(np.flatnonzero(centre[:-1]), X.shape[1])
        self._blank_row = -centre[self._full]
        self._row_shares = (self._full < X.shape[1]) / statistics.n_rows
        self._places = np.full(len(centre), -1, dtype=np.int32)
        self._places[self._full] = np.arange(len(self._full))

    def take(self, rows: np.ndarray) -> SparseBatch:
        n_full = len(self._full)
        most = int((self._X.indptr[rows + 1] - self._X.indptr[rows]).sum()) + n_full * len(rows)
        data, indices, indptr = np.empty(most), np.empty(most, np.uint32), np.zeros(len(rows) + 1, np.int64)
        columns, shares = np.empty(most, np.int64), np.zeros(most)
        used = _gather(
            self._X.arrays, rows, self._blank_row, self._places, (data, indices, indptr), columns, shares
        )

        columns[:n_full], shares[:n_full] = self._full, len(rows) * self._row_shares
        shares[n_full:used] /= np.maximum(self._counts.take(columns[n_full:used]), 1)
        for array in (data, indices, indptr):
            array.flags.writeable = False  # the signature that Csr's kernels are compiled for
        return SparseBatch(
            Csr(data[: indptr[-1]], indices[: indptr[-1]], indptr, used), columns[:used], shares[:used]
        )


@kernel
def _gather(
    source: Any, rows: Any, blank_row: Any, places: Any, batch: Any, columns: Any, counts: Any
) -> int:
    """Copy the rows, giving their columns places in order of appearance. Returns the number of places."""
    data, indices, indptr = source
    batch_data, batch_indices, batch_indptr = batch
    n_full = used = len(blank_row)
    for i in range(len(rows)):
        start = batch_indptr[i]
        for place in range(n_full):
            batch_data[start + place], batch_indices[start + place] = blank_row[place], place
        end = start + n_full
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            column = np.int64(indices[entry])
            place = np.int64(places[column])
            if 0 <= place < n_full:
                batch_data[start + place] += data[entry]
                continue
            new = place < 0  # too erratic to branch on
            place = used if new else place
            used += new
            places[column], columns[place] = place, column
            counts[place] += 1
            batch_data[end], batch_indices[end] = data[entry], place
            end += 1
        batch_indptr[i + 1] = end
    for place in range(n_full, used):
        places[columns[place]] = -1
    return used
