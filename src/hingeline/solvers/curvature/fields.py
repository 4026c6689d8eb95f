"""One-hot fields: runs of columns of which every row holds exactly one.

Raising all of a field's weights together only shifts every score, which the intercept or another field can
undo. Only the penalty curves along such a direction, so it is flatter than a diagonal expects by a factor of
the rows for each level. Solving along these directions apart takes a fit from a hundred steps to ten.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.base.jit import bare_kernel
from hingeline.data.csr import Csr
from hingeline.data.csr_kernels import entries_of
from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.factors import Apply, reciprocal

_COMPARED_ROWS = 400  # enough that many share a level, even in a field of thousands
_FREE_COMPARISONS = 1 << 20  # of two rows' levels; with very many fields, fewer rows are compared
_DECIDED = 0.25  # rows that share a level then differ in the other field this much less often than by chance
_FEW_DIRECTIONS = 10  # L-BFGS learns them in about a step each
_ROUNDING = 1e-10  # in a field's summed shares; one row without a level takes far more from them


def look_independent(X: Csr) -> bool:
    """Whether some of the rows show fields, and few levels that another field decides.

    Each such level, like a country beside its towns, is a flat direction that `Fields` does not know.
    """
    levels = _levels(X.take(np.linspace(0, X.shape[0] - 1, min(X.shape[0], _COMPARED_ROWS)).astype(np.intp)))
    if not (n_fields := len(levels)):
        return False
    levels = levels[:, :: 1 + levels.size * n_fields // max(X.nnz, _FREE_COMPARISONS)]
    differ_by_chance = (levels != np.roll(levels, levels.shape[1] // 2, axis=1)).mean(axis=1)
    is_decided = np.zeros(n_fields, bool)
    for field, own in enumerate(levels):
        order = np.argsort(own)
        alike = np.flatnonzero((np.diff(own[order]) == 0) & (own[order[1:]] >= 0))
        differ = np.count_nonzero(levels[:, order[alike]] != levels[:, order[alike + 1]], axis=1)
        is_decided |= (differ + 1 < _DECIDED * len(alike) * differ_by_chance) & (np.arange(n_fields) != field)
    return len(np.unique(levels[is_decided])) <= _FEW_DIRECTIONS


def _levels(X: Csr) -> np.ndarray:
    """Each row's column, or −1, in each run of several columns that most rows hold. (runs, rows)"""
    ends = np.full(X.n_columns + 1, X.n_columns)
    if not _note_ends(X.indices, X.indptr, ends):
        return np.zeros((0, 0))
    starts = ends[: _write_starts(ends)]
    runs = np.searchsorted(starts, X.indices, "right") - 1
    is_kept = (2 * np.bincount(runs, minlength=len(starts)) > X.shape[0]) & (
        np.diff(starts, append=X.n_columns) > 1
    )
    kept, rows = is_kept[runs], np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    levels = np.full((is_kept.sum(), X.shape[0]), -1)
    levels[(is_kept.cumsum() - 1)[runs[kept]], rows[kept]] = X.indices[kept]
    return levels


class Runs(NamedTuple):
    """The longest runs of columns in which no row has two, of sparse rows in memory."""

    starts: np.ndarray
    coverage: np.ndarray  # the share of rows that have one; less, if a column's stored values differ
    units: np.ndarray  # 1 over each column's stored value

    @classmethod
    def of(cls, problem: Problem) -> "Runs":
        mean = problem.columns.mean
        units = mean * reciprocal(problem.columns.variance + mean**2) * (problem.spread > 0)
        parts = problem.in_memory.X.parts(problem.team)
        each_ends = np.full((len(parts), len(mean) + 1), len(mean))

        def note(place: int) -> bool:
            return _note_ends(parts[place].indices, parts[place].indptr, each_ends[place])

        in_order, ends = all(problem.team.map(note, range(len(parts)))), each_ends.min(axis=0)
        starts = ends[: _write_starts(ends)].copy()
        return cls(starts, np.add.reduceat(mean * units, starts) * in_order, units)


class Fields:
    """False if no direction is flat."""

    def __init__(self, problem: Problem) -> None:
        self._has_intercept, (self._starts, coverage, units) = problem.fit_intercept, Runs.of(problem)
        self._sizes = np.diff(self._starts, append=len(units) + 1)
        # The weights that add 1 to every score, for each field; and for the rest of θ, zeros.
        is_field = np.abs(coverage - 1) < _ROUNDING
        self._shifts = (np.append(units, 0) * np.repeat(is_field, self._sizes))[:, None]
        self._ease = reciprocal(np.add.reduceat(self._shifts**2, self._starts))

    def __bool__(self) -> bool:
        return bool(np.count_nonzero(self._ease) > (not self._has_intercept))

    def apart(self, apply: Apply, l2: float) -> Apply:
        """`apply` in all other directions, and the penalty's own inverse along these."""

        def solve(gradient: np.ndarray) -> np.ndarray:
            flat = self._amounts(gradient)
            step = apply(gradient - self._spread(flat))
            step += self._spread(flat / l2 - self._amounts(step))
            return step

        return solve

    def _amounts(self, vectors: np.ndarray) -> np.ndarray:
        """Of each field's shift, in the projection. With no intercept, they must add up to 0."""
        amounts = np.add.reduceat(self._shifts * vectors, self._starts) * self._ease
        return (
            amounts
            if self._has_intercept
            else amounts - self._ease * (amounts.sum(axis=0) / self._ease.sum())
        )

    def _spread(self, amounts: np.ndarray) -> np.ndarray:
        return self._shifts * np.repeat(amounts, self._sizes, axis=0)


@bare_kernel
def _note_ends(indices: Any, indptr: Any, ends: Any) -> bool:
    """Lower each column's end to the nearest that follows it in a row. Says whether the rows are sorted."""
    for row in range(len(indptr) - 1):
        last = len(ends) - 1
        for entry in entries_of(indptr, row):
            column = int(indices[entry])
            if column < last < len(ends) - 1:
                return False
            ends[np.uint64(last)] = min(ends[np.uint64(last)], column)
            last = column
    return True


@bare_kernel
def _write_starts(ends: Any) -> int:
    """Overwrite `ends` with the starts of the runs, and give their count."""
    count, end = 0, 0
    for column in range(len(ends) - 1):
        own = ends[column]
        if column == end:
            ends[count], end = column, own
            count += 1
        end = min(end, own)
    return count
