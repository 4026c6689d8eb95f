"""Blocks of features, and the matrix that they make side by side."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.threads import Team, team

_FEW_OUTPUTS = 16  # with more, a kernel that takes all of a weight's outputs at once repays its loading
# The matrix is filled a run of rows at a time, so that the run stays in the cache for every column.
_RUN, _RUN_VALUES = 10_000, 1 << 20


class SparseBlock(NamedTuple):
    """The three arrays of a CSR matrix. SciPy is slow to import, and a dense result does not need it."""

    values: np.ndarray
    indices: np.ndarray
    row_starts: np.ndarray

    @classmethod
    def of(cls, X: Any) -> "SparseBlock":
        """From a CSR matrix or, several times faster than SciPy, from a dense one."""
        if not isinstance(X, np.ndarray):
            return cls(X.data, X.indices, X.indptr)
        stored = np.flatnonzero(X != 0)
        row_starts = np.searchsorted(stored, np.arange(len(X) + 1) * X.shape[1])
        return cls(X.reshape(-1)[stored], (stored % X.shape[1]).astype(np.int32), row_starts)

    def matrix(self, width: int) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(self, (len(self.row_starts) - 1, width), np.float32)


class Slots(NamedTuple):
    """Rows that each have `size` values, which are made a run at a time and so take no memory."""

    size: int
    # Writes these rows' values and their rising columns into two arrays shaped (size, rows).
    fill: Callable[[slice, np.ndarray, np.ndarray], None]


Block = np.ndarray | SparseBlock


class Unjoined(NamedTuple):
    """A matrix that is still in its blocks. Scoring them where they are saves making it."""

    blocks: Sequence[Block | Slots]
    widths: Sequence[int]
    n_rows: int
    dense: bool
    n_jobs: int | None

    def joined(self) -> Any:
        with nullcontext() if self.dense else team(self.n_jobs) as threads:
            return side_by_side(self.blocks, self.widths, self.n_rows, self.dense, threads)

    def scores(self, coef: Any, intercept: np.ndarray) -> np.ndarray | None:
        """X·coefᵀ + intercept in float64; or None, where the matrix is the quicker way."""
        slots = list(map(_as_slots, self.blocks))
        if len(intercept) > _FEW_OUTPUTS or not isinstance(coef, np.ndarray):
            return None
        if not all(isinstance(block, Slots) for block in slots):
            return None
        scores = np.repeat(intercept[:, None], self.n_rows, axis=1)
        for block, start in zip(slots, np.cumsum([0, *self.widths]).tolist(), strict=False):
            values, places = _filled([block], [start], slice(0, self.n_rows))  # type: ignore[list-item]
            for own_values, own_places in zip(values, places, strict=True):
                terms = coef.take(own_places, axis=1, mode="clip")
                scores += np.multiply(terms, own_values, out=terms)
        return np.ascontiguousarray(scores.T)


def stacked(blocks: Sequence[SparseBlock], threads: Team) -> SparseBlock:
    """One above the other. Each thread copies its share, as touching new memory is most of the work."""
    firsts = np.cumsum([0, *(len(block.values) for block in blocks)])
    values, indices = np.empty(firsts[-1], np.float32), np.empty(firsts[-1], np.int32)

    def copy(share: slice) -> None:
        span = slice(firsts[share.start], firsts[share.stop])
        np.concatenate([block.values for block in blocks[share]], out=values[span])
        np.concatenate([block.indices for block in blocks[share]], out=indices[span])

    threads.map(copy, threads.shares(len(blocks)))
    starts = [block.row_starts[:-1] + first for block, first in zip(blocks, firsts, strict=False)]
    return SparseBlock(values, indices, np.concatenate([*starts, firsts[-1:]]))


def side_by_side(
    blocks: Sequence[Block | Slots],
    widths: Sequence[int],
    n_rows: int,
    dense: bool,
    threads: Team | None = None,
) -> Any:
    if dense:
        return _dense(blocks, widths, n_rows)
    from scipy.sparse import hstack

    parts = []
    pairs = zip(map(_as_slots, blocks), widths, strict=True)
    for are_slots, neighbours in groupby(pairs, lambda pair: isinstance(pair[0], Slots)):
        group: list[Any] = list(neighbours)
        if are_slots:
            parts.append(_sparse(group, n_rows, threads or Team()))
        else:
            parts += [block.matrix(width) for block, width in group]
    return parts[0] if len(parts) == 1 else hstack(parts, format="csr")


def _dense(blocks: Sequence[Block | Slots], widths: Sequence[int], n_rows: int) -> np.ndarray:
    X = np.zeros((n_rows, sum(widths)), dtype=np.float32)
    starts = np.cumsum([0, *widths]).tolist()
    for first in range(0, n_rows, _RUN):
        run = X[first : first + _RUN]
        for block, start, width in zip(blocks, starts, widths, strict=False):
            if isinstance(block, SparseBlock):
                bounds = block.row_starts[first : first + _RUN + 1]
                rows, values = np.repeat(np.arange(len(run)), np.diff(bounds)), slice(bounds[0], bounds[-1])
                run.reshape(-1)[rows * X.shape[1] + start + block.indices[values]] = block.values[values]
            elif isinstance(block, Slots):
                filled, places = _filled([block], [start], slice(first, first + len(run)))
                run.reshape(-1)[places + np.arange(len(run)) * X.shape[1]] = filled
            else:
                run[:, start : start + width] = block[first : first + _RUN]
    return X


def _as_slots(block: Block | Slots) -> Slots | SparseBlock:
    if not isinstance(block, np.ndarray):
        return block

    def fill(rows: slice, values: np.ndarray, places: np.ndarray) -> None:
        values[:], places[:] = block[rows].T, np.arange(len(places))[:, None]

    return Slots(block.shape[1], fill)


def _filled(blocks: Sequence[Slots], starts: Sequence[int], rows: slice) -> tuple[np.ndarray, np.ndarray]:
    shape, slot = (sum(block.size for block in blocks), rows.stop - rows.start), 0
    values, places = np.empty(shape, np.float32), np.empty(shape, np.int32)
    for block, start in zip(blocks, starts, strict=False):
        own = slice(slot, slot := slot + block.size)
        block.fill(rows, values[own], places[own])
        places[own] += start
    return values, places


def _sparse(group: Sequence[tuple[Slots, int]], n_rows: int, threads: Team) -> Any:
    """Written in place, as stacking the blocks would hold each value three times."""
    blocks, widths = zip(*group, strict=True)
    size, starts = sum(block.size for block in blocks), np.cumsum([0, *widths]).tolist()
    values, places = np.empty((n_rows, size), np.float32), np.empty((n_rows, size), np.int32)
    step = max(1, min(_RUN, _RUN_VALUES // max(1, size)))

    def write(first: int) -> None:
        rows = slice(first, min(first + step, n_rows))
        values[rows], places[rows] = (part.T for part in _filled(blocks, starts, rows))

    threads.map(write, range(0, n_rows, step))
    X = SparseBlock(values.reshape(-1), places.reshape(-1), np.arange(n_rows + 1) * size).matrix(starts[-1])
    X.eliminate_zeros()
    return X
