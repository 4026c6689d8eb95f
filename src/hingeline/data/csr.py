"""Rows of a CSR matrix as bare arrays, and the kernels that multiply them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.jit import bare_inline, bare_kernel
from hingeline.lanes import load, store, width_for, zeros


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
        arrays = [np.ascontiguousarray(a).view() for a in (data, indices, matrix.indptr.astype(np.int64))]
        for array in arrays:
            array.flags.writeable = False  # one signature for the kernels, whatever the user's arrays allow
        return cls(*arrays, matrix.shape[1])  # type: ignore[call-arg, arg-type]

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

    def times(self, W: np.ndarray) -> np.ndarray:
        """X·W, in the dtype of W."""
        out = np.empty((self.shape[0], W.shape[1]), W.dtype)
        _times(*self.arrays, np.require(W, requirements=("C", "W")), out, width_for(W.shape[1]))
        return out

    def add_transposed_times(self, G: np.ndarray, out: np.ndarray) -> None:
        """out += Xᵀ·G"""
        _add_transposed_times(*self.arrays, np.ascontiguousarray(G), out, width_for(G.shape[1]))

    def dense_rows(self, rows: np.ndarray, dtype: Any) -> np.ndarray:
        out = np.zeros((len(rows), self.n_columns), dtype)
        _scatter(*self.arrays, rows, out)
        return out

    def moments(self, weights: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ w·(x − origin) and Σ w·(x − origin)² for each column."""
        sums = np.zeros((self.n_columns, 4))
        sums[:, 3] = origin
        total = _add_moments(*self.arrays, weights, sums)
        absent = (total - sums[:, 2]) * origin  # exactly 0 for a column that every row holds
        return sums[:, 0] - absent, sums[:, 1] + absent * origin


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
def _scatter(data: Any, indices: Any, indptr: Any, rows: Any, out: Any) -> None:
    for place in range(len(rows)):
        for entry in range(indptr[rows[place]], indptr[rows[place] + 1]):
            out[place, indices[entry]] += data[entry]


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
