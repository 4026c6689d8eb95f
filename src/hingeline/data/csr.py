"""Rows of a CSR matrix as bare arrays, and the kernels that multiply them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.lanes import load, store, width_for, zeros


@dataclass(frozen=True)
class Csr:
    """Unlike SciPy's, a run of its rows is a free view. The indices must have been checked."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    n_columns: int

    @classmethod
    def of(cls, matrix: Any) -> "Csr":
        data = matrix.data if matrix.dtype in (np.float32, np.float64) else matrix.data.astype(np.float64)
        indices = matrix.indices.view(f"u{matrix.indices.itemsize}")  # unsigned: no test for a negative index
        return cls(*_read_only(data, indices, matrix.indptr.astype(np.int64)), matrix.shape[1])  # type: ignore[call-arg, arg-type]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.n_columns

    @property
    def dtype(self) -> Any:
        return self.data.dtype

    @property
    def nnz(self) -> int:
        return int(self.indptr[-1] - self.indptr[0])

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.data, self.indices, self.indptr

    def __getitem__(self, rows: slice) -> "Csr":
        start, stop, _ = rows.indices(self.shape[0])
        return Csr(self.data, self.indices, self.indptr[start : stop + 1], self.n_columns)

    def tocsr(self) -> Any:
        from scipy.sparse import csr_array

        span = slice(self.indptr[0], self.indptr[-1])
        indices = self.indices[span].view(f"i{self.indices.itemsize}")
        indptr = (self.indptr - self.indptr[0]).astype(indices.dtype if self.nnz < 2**31 else np.int64)
        return csr_array((self.data[span], indices, indptr), shape=self.shape)

    def __matmul__(self, W: np.ndarray) -> np.ndarray:
        """X·W, in the dtype of W."""
        out = np.empty((self.shape[0], W.shape[1]), W.dtype)
        _times(*self.arrays, np.require(W, requirements=("C", "W")), out, width_for(W.shape[1]))
        return out

    def add_transposed_times(self, G: np.ndarray, out: np.ndarray) -> None:
        """out += Xᵀ·G"""
        _add_transposed_times(*self.arrays, np.ascontiguousarray(G), out, width_for(G.shape[1]))

    def dense_rows(self, rows: np.ndarray, dtype: Any, columns: np.ndarray | None) -> np.ndarray:
        places = np.arange(self.n_columns, dtype=np.int32) if columns is None else self.places_of(columns)
        out = np.zeros((len(rows), self.n_columns if columns is None else len(columns)), dtype)
        _scatter(*self.arrays, rows, places, out)
        return out

    def places_of(self, columns: np.ndarray) -> np.ndarray:
        """Each column's position among `columns`, or −1."""
        places = np.full(self.n_columns, -1, np.int32)
        places[columns] = np.arange(len(columns))
        return places

    def columns(self, columns: np.ndarray) -> Any:
        """These columns, as SciPy's CSR in float64."""
        from scipy.sparse import csr_array

        index_type = np.int32 if self.nnz < 2**31 else np.int64
        # Pages that are never written cost nothing.
        data, indices = np.empty(self.nnz + 1), np.empty(self.nnz + 1, index_type)
        indptr = np.zeros(len(self.indptr), index_type)
        _keep_columns(self.arrays, self.places_of(columns), (data, indices, indptr))
        return csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), (self.shape[0], len(columns)))

    def column_lengths(self) -> np.ndarray:
        return np.bincount(self.tocsr().indices, minlength=self.n_columns)

    def squared(self) -> "Csr":
        span, indptr = slice(self.indptr[0], self.indptr[-1]), self.indptr - self.indptr[0]
        return Csr(*_read_only(self.data[span] ** 2, self.indices[span], indptr), self.n_columns)  # type: ignore[call-arg, arg-type]

    def gram(self, rows: np.ndarray, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Σ w·x·xᵀ in float64, over these rows and columns with a 1 appended."""
        half, longest = np.zeros((len(columns) + 1,) * 2), np.diff(self.indptr).max() + 1
        row = np.empty(longest), np.empty(longest, np.uint32)
        _add_half_gram(*self.arrays, rows, weights, self.places_of(columns), row, half)
        return half + half.T

    def moments(self, weights: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ w·(x − origin) and Σ w·(x − origin)² for each column."""
        sums = np.zeros((self.n_columns, 4))
        sums[:, 3] = origin
        total = _add_moments(*self.arrays, weights, sums)
        absent = (total - sums[:, 2]) * origin  # exactly 0 for a column that every row holds
        return sums[:, 0] - absent, sums[:, 1] + absent * origin


def _read_only(*arrays: np.ndarray) -> list[np.ndarray]:
    """One signature for the kernels, whatever the user's arrays allow."""
    views = [np.ascontiguousarray(array).view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return views


@bare_inline
def row_times(data: Any, indices: Any, start: int, stop: int, W: Any, column: int, width: Any) -> Any:
    """One row times a register's worth of W's columns. `indices` is None for a dense row."""
    even, odd = zeros(W, width), zeros(W, width)  # two sums, so that one need not wait for the other
    for entry in range(start, stop - 1, 2):
        at, after = np.uint64(entry), np.uint64(entry + 1)
        even += data[at] * load(W, entry - start if indices is None else indices[at], column, width)
        odd += data[after] * load(W, entry + 1 - start if indices is None else indices[after], column, width)
    if (stop - start) % 2:
        even += data[stop - 1] * load(
            W, stop - 1 - start if indices is None else indices[stop - 1], column, width
        )
    return even + odd


@bare_inline
def add_row(
    data: Any, indices: Any, start: int, stop: int, W: Any, column: int, factors: Any, width: Any
) -> None:
    """Add one row, times each of `factors`, to a register's worth of W's columns."""
    for entry in range(start, stop):
        at = np.uint64(entry)
        feature = entry - start if indices is None else np.int64(indices[at])
        store(W, feature, column, load(W, feature, column, width) + data[at] * factors)


@bare_kernel
def _times(data: Any, indices: Any, indptr: Any, W: Any, out: Any, width: Any) -> None:
    for row in range(len(out)):
        for column in range(0, W.shape[1], len(width)):
            store(out, row, column, row_times(data, indices, indptr[row], indptr[row + 1], W, column, width))


@bare_kernel
def _add_transposed_times(data: Any, indices: Any, indptr: Any, G: Any, out: Any, width: Any) -> None:
    for row in range(len(G)):
        for column in range(0, G.shape[1], len(width)):
            add_row(
                data, indices, indptr[row], indptr[row + 1], out, column, load(G, row, column, width), width
            )


@bare_kernel
def _scatter(data: Any, indices: Any, indptr: Any, rows: Any, places: Any, out: Any) -> None:
    for turn in range(len(rows)):
        for entry in range(indptr[rows[turn]], indptr[rows[turn] + 1]):
            place = places[indices[np.uint64(entry)]]
            if place >= 0:
                out[turn, np.uint64(place)] += data[np.uint64(entry)]


@bare_kernel
def _keep_columns(matrix: Any, places: Any, out: Any) -> None:
    """Copy to `out` the entries whose column has a place (not −1), renumbered. It needs a spare entry."""
    data, indices, indptr = matrix
    new_data, new_indices, new_indptr = out
    count = np.uint64(0)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            place = places[indices[np.uint64(entry)]]
            new_data[count], new_indices[count] = data[np.uint64(entry)], place  # no branch to mispredict
            count += np.uint64(place >= 0)
        new_indptr[row + 1] = count


@bare_kernel
def _add_half_gram(
    data: Any, indices: Any, indptr: Any, rows: Any, weights: Any, places: Any, row: Any, out: Any
) -> None:
    """Add a matrix which, with its transpose, makes the Gram matrix. `row` is room for the longest row."""
    values, columns = row
    for turn in range(len(rows)):
        count = np.uint64(0)
        for entry in range(indptr[rows[turn]], indptr[rows[turn] + 1]):
            place = places[indices[np.uint64(entry)]]
            values[count], columns[count] = data[np.uint64(entry)], place
            count += np.uint64(place >= 0)
        values[count], columns[count] = 1, len(out) - 1
        for first in range(count + np.uint64(1)):
            line, factor = out[columns[first]], weights[turn] * values[first]
            line[columns[first]] += factor * values[first] / 2
            for second in range(first):
                line[columns[second]] += factor * values[second]


@bare_kernel
def _add_moments(data: Any, indices: Any, indptr: Any, weights: Any, sums: Any) -> float:
    total = 0.0
    for row in range(len(weights)):
        weight = weights[row]
        total += weight
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[np.uint64(entry)]
            offset = data[np.uint64(entry)] - sums[column, 3]
            sums[column, 0] += weight * offset
            sums[column, 1] += weight * offset * offset
            sums[column, 2] += weight
    return total
