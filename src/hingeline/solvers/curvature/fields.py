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

_COMPARED_ROWS, _CHANCE = 48, 1.5  # so many seldom overstate the variance by this factor
_ROUNDING = 1e-10  # in a field's summed shares; one row without a level takes far more from them


def look_independent(X: Csr) -> bool:
    """How many columns two rows share varies less than its mean, unless fields are nested or crossed."""
    few = X.take(np.linspace(0, X.shape[0] - 1, _COMPARED_ROWS).astype(np.intp)).without_empty_columns()
    held = few.tocsr().astype(bool).astype(np.int32)
    shared = (held @ held.T).toarray()[np.triu_indices(_COMPARED_ROWS, 1)]
    return bool(shared.var() <= _CHANCE * shared.mean())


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
