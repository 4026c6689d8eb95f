"""Moves of whole one-hot fields under L1.

Raising one field's weights and lowering another's changes few scores, but coordinate descent must do it a
weight at a time, in steps as short as the commonest level is stiff. Here those in use move as one.
"""

from typing import Any

import numpy as np

from hingeline.base.jit import bare_kernel
from hingeline.base.threads import Team
from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.fields import Runs
from hingeline.solvers.proximal.column_descent import Lasso

_LEAST_COVERAGE = 0.8  # of the rows; shifting a thinner field is not much like shifting the intercept
_REWEIGHTINGS = 30  # each multiplies a tiny weight that should grow by a few
_ROWS_FOR_A_THREAD = 1 << 15  # fewer take about as long as waking it
_NEAREST_KINK = 1e-9  # in scores; a weight that is nearer to 0 is treated as this far


class FieldMoves:
    """False if there are not two to move against each other, counting the intercept."""

    def __init__(self, problem: Problem) -> None:
        starts, coverage, units = Runs.of(problem)
        sizes = np.diff(starts, append=len(units))
        kept = np.append((coverage > _LEAST_COVERAGE) & (sizes > 1), problem.fit_intercept)
        self._count, self._units = int(kept.sum()), np.append(units, 1.0)
        self._team = problem.team
        self._fields = np.repeat(np.where(kept, kept.cumsum() - 1, -1), np.append(sizes, 1))

    def __bool__(self) -> bool:
        return self._count > 1

    def improve(self, lasso: Lasso, features: np.ndarray) -> float:
        """Minimise one class's model over the fields' shifts, by reweighted least squares. Gives the gain."""
        moving = np.flatnonzero((self._fields[features] >= 0) & ((lasso.x != 0) | (lasso.thresholds == 0)))
        if not len(moving):
            return 0.0
        fields, units, moved = self._fields[features[moving]], self._units[features[moving]], lasso.moved[0]
        x, added, thresholds = lasso.x[moving], lasso.added[moving], lasso.thresholds[moving]
        firsts = np.flatnonzero(np.diff(fields, prepend=-1))  # the features are in rising order

        def by_field(values: np.ndarray) -> np.ndarray:
            sums = np.zeros(self._count)
            sums[fields[firsts]] = np.add.reduceat(units * values, firsts)
            return sums

        columns = np.zeros((self._count, len(moved)))
        runs = self._team.shares(len(moved), _ROWS_FOR_A_THREAD)
        team = self._team if len(runs) > 1 else Team()
        team.map(
            lambda run: _add_columns(lasso, moving[run], units[run], columns[fields[run.start]]),
            map(slice, firsts, [*firsts[1:], None]),
        )
        grams = team.map(lambda run: columns[:, run] @ columns[:, run].T, runs)
        hessian = sum(grams, np.diag(by_field(added * units)))
        gradient = columns @ moved + by_field(lasso.slope[moving] + added * x)
        shifts, floor = np.zeros(self._count), 1e-13 * hessian.diagonal() + 1e-300
        for _ in range(_REWEIGHTINGS):  # each minimises a quadratic that lies above the L1 term
            stiffness = thresholds / (
                np.abs(x + units * shifts[fields]) + _NEAREST_KINK * np.abs(units) + 1e-300
            )
            shifts = -np.linalg.solve(
                hessian + np.diag(by_field(stiffness * units) + floor), gradient + by_field(stiffness * x)
            )
        lasso.x[moving] += units * shifts[fields]
        moved += shifts @ columns
        return float(
            thresholds @ (np.abs(x) - np.abs(lasso.x[moving])) - shifts @ (gradient + hessian @ shifts / 2)
        )


@bare_kernel
def _add_columns(lasso: Any, moving: Any, units: Any, total: Any) -> None:
    for place in range(len(moving)):
        unit = units[place]
        for entry in range(lasso.starts[moving[place]], lasso.stops[moving[place]]):
            total[lasso.rows[entry]] += unit * lasso.data[entry]
