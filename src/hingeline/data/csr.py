"""Rows of a CSR matrix as bare arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.base.lanes import aligned_zeros, width_for
from hingeline.base.threads import Team
from hingeline.data import csr_kernels as kernels

_VALUES_FOR_A_THREAD = 1 << 17  # fewer take about as long as waking it
_PADDING_REPAID = 16  # values for each column, to repay zeroing a padded total and adding it
_CHECKED = 1 << 15  # values at a time, so that most matrices are dismissed at once


@dataclass(frozen=True)
class Csr:
    """Unlike SciPy's, a run of its rows is a free view. The indices must have been checked."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    n_columns: int
    is_binary: bool = False  # every stored value is 1, so a kernel need not read them

    @classmethod
    def of(cls, matrix: Any, team: Team | None = None) -> "Csr":
        """A row's columns may come in any order, as sorting them can take longer than a fit."""
        rows = cls._of_distinct(matrix)
        if not matrix.has_canonical_format:
            team = team or Team()
            if any(team.map(Csr._has_repeats, rows.parts(team))):
                matrix = matrix.copy()
                matrix.sum_duplicates()
                return cls._of_distinct(matrix)
        return rows

    @classmethod
    def _of_distinct(cls, matrix: Any) -> "Csr":
        data = matrix.data if matrix.dtype in (np.float32, np.float64) else matrix.data.astype(np.float64)
        indices = matrix.indices.view(f"u{matrix.indices.itemsize}")  # unsigned: no test for a negative index
        arrays = _read_only(data, indices, matrix.indptr.astype(np.int64))
        return cls(*arrays, matrix.shape[1], _are_ones(arrays[0]))

    def _has_repeats(self) -> bool:
        return kernels.has_repeats(self.indices, self.indptr, np.zeros(self.n_columns // 64 + 1, np.uint64))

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

    @property
    def lean_arrays(self) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
        """With None for values that are all 1. Kernels read them with `value_at`."""
        return None if self.is_binary else self.data, self.indices, self.indptr

    def __getitem__(self, rows: slice) -> "Csr":
        start, stop, _ = rows.indices(self.shape[0])
        return Csr(self.data, self.indices, self.indptr[start : stop + 1], self.n_columns, self.is_binary)

    def take(self, rows: np.ndarray) -> "Csr":
        """A copy of these rows."""
        indptr = np.append(0, np.cumsum(self.indptr[rows + 1] - self.indptr[rows]))
        data, indices = np.empty(indptr[-1], self.dtype), np.empty(indptr[-1], self.indices.dtype)
        kernels.copy_rows(self.arrays, rows, data, indices)
        return Csr(*_read_only(data, indices, indptr), self.n_columns, self.is_binary)

    def without_empty_columns(self) -> "Csr":
        held = np.zeros(self.n_columns, bool)
        held[self.indices[self.indptr[0] : self.indptr[-1]]] = True
        return self.columns(np.flatnonzero(held) if self.nnz else np.zeros(1, np.intp))

    def sum_of_squares(self) -> float:
        values = self.data[self.indptr[0] : self.indptr[-1]]
        return len(values) if self.is_binary else float(values @ values)

    def tocsr(self) -> Any:
        from scipy.sparse import csr_array

        span = slice(self.indptr[0], self.indptr[-1])
        indices = self.indices[span].view(f"i{self.indices.itemsize}")
        indptr = (self.indptr - self.indptr[0]).astype(indices.dtype if self.nnz < 2**31 else np.int64)
        return csr_array((self.data[span], indices, indptr), shape=self.shape)

    def __matmul__(self, W: np.ndarray) -> np.ndarray:
        """X·W, in the dtype of W."""
        out = np.empty((self.shape[0], W.shape[1]), W.dtype)
        W = np.require(W, requirements=("C", "W"))
        if W.shape[1] == 1:
            kernels.times_vector(*self.lean_arrays, W.reshape(-1), out.reshape(-1))
        else:
            kernels.times(*self.arrays, W, out, width_for(W.shape[1]))
        return out

    def add_transposed_times(self, G: np.ndarray, out: np.ndarray) -> None:
        """out += Xᵀ·G"""
        if G.shape[1] == 1:
            kernels.add_transposed_times_vector(
                *self.lean_arrays, np.ascontiguousarray(G[:, 0]), out.reshape(-1)
            )
            return
        # Unpadded, the stores to neighbouring columns overlap, and each waits for the one before.
        is_padded = G.shape[1] < len(width_for(G.shape[1])) and self.nnz > _PADDING_REPAID * self.n_columns
        sums = aligned_zeros(len(out), out.shape[1], out.dtype) if is_padded else out
        kernels.add_transposed_times(*self.arrays, np.ascontiguousarray(G), sums, width_for(G.shape[1]))
        if is_padded:
            out += sums[:, : out.shape[1]]

    def dense_rows(self, rows: np.ndarray, dtype: Any, columns: np.ndarray | None) -> np.ndarray:
        places = np.arange(self.n_columns, dtype=np.int32) if columns is None else self.places_of(columns)
        out = np.zeros((len(rows), self.n_columns if columns is None else len(columns)), dtype)
        kernels.scatter(*self.arrays, rows, places, out)
        return out

    def places_of(self, columns: np.ndarray) -> np.ndarray:
        """Each column's position among `columns`, or −1."""
        places = np.full(self.n_columns, -1, np.int32)
        places[columns] = np.arange(len(columns))
        return places

    def columns(self, columns: np.ndarray, team: Team | None = None) -> "Csr":
        """A copy of these columns, which are in rising order."""
        team, places = team or Team(), self.places_of(columns)

        def kept(part: Csr) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            # Pages that are never written cost nothing.
            data, indices = np.empty(part.nnz + 1, self.dtype), np.empty(part.nnz + 1, np.uint32)
            lengths = np.empty(part.shape[0], np.int64)
            count = kernels.keep_columns(
                *part.lean_arrays, places, None if self.is_binary else data, indices, lengths
            )
            return data[: 0 if self.is_binary else count], indices[:count], lengths

        data, indices, lengths = map(np.concatenate, zip(*team.map(kept, self.parts(team)), strict=True))
        arrays = self.data if self.is_binary else data, indices, np.append(0, lengths.cumsum())
        return Csr(*_read_only(*arrays), len(columns), self.is_binary)

    def transposed(self, team: Team) -> "Csr":
        """Each thread files its own rows, after those of the threads before it."""
        parts = self.parts(team)
        lengths = np.array(team.map(Csr.column_lengths, parts))
        ends = lengths.T.cumsum().reshape(lengths.T.shape).T
        data = None if self.is_binary else np.empty(self.nnz, self.dtype)
        indices, first_rows = (
            np.empty(self.nnz, np.uint32),
            np.cumsum([0] + [part.shape[0] for part in parts]),
        )

        def file(place: int) -> None:
            cursors = (ends[place] - lengths[place]).astype(np.uint64)
            kernels.file_by_column(*parts[place].lean_arrays, first_rows[place], cursors, data, indices)

        team.map(file, range(len(parts)))
        arrays = self.data if data is None else data, indices, np.append(0, ends[-1])
        return Csr(*_read_only(*arrays), self.shape[0], self.is_binary)

    def column_lengths(self) -> np.ndarray:
        lengths = np.zeros(self.n_columns, np.int64)
        kernels.count_columns(self.indices[self.indptr[0] : self.indptr[-1]], lengths)
        return lengths

    def parts(self, team: Team) -> list["Csr"]:
        least = _VALUES_FOR_A_THREAD * self.shape[0] // max(1, self.nnz)
        return [self[run] for run in team.shares(self.shape[0], least)]

    def squared(self) -> "Csr":
        return self._with_values(lambda values, _: values**2)

    def less(self, centre: np.ndarray) -> "Csr":
        """With each column's `centre` taken from its stored values, in float64."""
        return self._with_values(lambda values, columns: values - centre[columns])

    def _with_values(self, function: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> "Csr":
        span, indptr = slice(self.indptr[0], self.indptr[-1]), self.indptr - self.indptr[0]
        indices = self.indices[span]
        return Csr(*_read_only(function(self.data[span], indices), indices, indptr), self.n_columns)

    def gram(self, rows: np.ndarray, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Σ w·x·xᵀ in float64, over these rows and columns with a 1 appended."""
        half, places, kept = np.zeros((len(columns) + 1,) * 2), None, None
        if len(columns) < self.n_columns:
            places, room = self.places_of(columns), len(columns) + 1
            kept = None if self.is_binary else np.empty(room), np.empty(room, np.uint32)
        kernels.add_half_gram(*self.lean_arrays, rows, weights, places, kept, half)
        half[-1, -1], whole = weights.sum(), half.T.copy()
        np.fill_diagonal(whole, 0)
        whole += half
        return whole

    def moments(self, weights: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ w·(x − origin) and Σ w·(x − origin)² for each column."""
        if self.is_binary:
            held = np.zeros((self.n_columns, 1))
            self.add_transposed_times(weights[:, None], held)
            offsets = held[:, 0] - np.cumsum(weights)[-1] * origin  # summed in the kernel's order
            return offsets, np.abs(offsets)
        sums = np.zeros((self.n_columns, 4))
        sums[:, 3] = origin
        total = kernels.add_moments(*self.arrays, weights, sums)
        absent = (total - sums[:, 2]) * origin  # exactly 0 for a column that every row holds
        return sums[:, 0] - absent, sums[:, 1] + absent * origin


def _read_only(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One signature for the kernels, whatever the user's arrays allow."""
    views = [np.ascontiguousarray(array).view() for array in (data, indices, indptr)]
    for view in views:
        view.flags.writeable = False
    return views[0], views[1], views[2]


def _are_ones(values: np.ndarray) -> bool:
    return all((values[start : start + _CHECKED] == 1).all() for start in range(0, len(values), _CHECKED))
