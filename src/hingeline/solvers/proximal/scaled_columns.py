"""X's columns, scaled by the rows' curvatures, as coordinate descent walks them."""

from functools import partial
from typing import Any

import numpy as np

from hingeline.base.jit import bare_kernel
from hingeline.data.block import Block, stacked
from hingeline.data.csr_kernels import entries_of, value_at
from hingeline.objective.losses import Curvature
from hingeline.objective.problem import Problem
from hingeline.solvers.probe import Probe
from hingeline.solvers.proximal.column_descent import Lasso
from hingeline.solvers.smoothed import Evaluation

_SCALED_BY_A_THREAD = 1 << 17  # values; fewer take about as long as waking it

Places = tuple[np.ndarray, np.ndarray]  # in θ


class ScaledColumns:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._by_column = problem, problem.in_memory.X.transposed(problem.team)
        # A column far from 0 is nearly the intercept's, so it is centred. It is mostly full already.
        offsets = np.where(problem.centre**2 > problem.columns.variance, problem.centre, 0)
        self.rest_of_centre = problem.centre - offsets
        self._offsets = np.append(offsets, -1.0)  # the intercept's column is empty, less −1
        n_outputs = problem.shape[1]
        self.groups = (
            [slice(0, n_outputs)] if problem.loss.joint else [slice(k, k + 1) for k in range(n_outputs)]
        )

    def bend(self, here: Evaluation) -> None:
        """Take the rows' curvatures at this point."""
        by_output = here.rows.each(partial(_curvatures, here.probe)).T.astype(float, order="C")
        self._curvature = Curvature(*by_output.reshape(-1, self._problem.shape[1], by_output.shape[1]))
        self.roots = np.sqrt(self._curvature.diagonal())

    def uncentred(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient in θ, as that for these columns."""
        return gradient + np.outer(np.append(self.rest_of_centre, 0), gradient[-1])

    def lasso(
        self, group: slice, wanted: np.ndarray, here: Evaluation, extra: np.ndarray
    ) -> tuple[Lasso, Any, Places]:
        """The model of one independent problem's `wanted` weights, its coupling, and where they are."""
        (outputs, features), n_rows = np.nonzero(wanted[:, group].T), self.roots.shape[1]
        places = features, outputs + group.start
        x, added, coupling = here.theta[places], extra[places], None
        columns, squares = self._scaled(features, places[1], self.roots)
        if self._problem.loss.joint:  # a row's other terms do not scale with its diagonal
            columns = self._scaled(features, 0 * outputs, np.ones((1, n_rows)))[0]
            coupling = (*self._curvature, *np.zeros((2, n_rows)))
        thresholds = self._problem.penalty.thresholds(features < self._problem.shape[0])
        terms = here.gradient[places] - added * x, added, added + squares + 1e-300, thresholds
        return (
            Lasso(*columns, outputs, *terms, x, np.zeros((group.stop - group.start, n_rows))),
            coupling,
            places,
        )

    def change_of_slopes(self, group: slice, lasso: Lasso, coupling: Any) -> np.ndarray:
        """Of each row's weighted cost in its scores, as far as a model has moved them. (rows, outputs)"""
        if coupling is None:
            return (self.roots[group] * lasso.moved).T
        _, m, c, along_c, along_m = coupling
        return (lasso.moved - m * along_c - c * along_m).T

    def _scaled(
        self, features: np.ndarray, outputs: np.ndarray, roots: np.ndarray
    ) -> tuple[tuple[Any, Any, Any, Any], np.ndarray]:
        """These weights' columns, each row times its root and without the zeros, and their squared norms."""
        X, team, offsets = self._by_column, self._problem.team, self._offsets[features]
        lengths = np.where(offsets != 0, X.n_columns, np.diff(X.indptr, append=X.indptr[-1])[features]) + 1
        bounds, squares = np.append(0, lengths.cumsum()).astype(np.uint64), np.empty(len(features))
        data, rows, starts = np.empty(bounds[-1]), np.empty(bounds[-1], np.uint32), bounds[:-1]
        stops, count = (
            starts.copy(),
            min(team.size, 1 + len(data) // _SCALED_BY_A_THREAD) if len(self.groups) == 1 else 1,
        )
        cuts = np.searchsorted(starts, np.arange(count + 1) * len(data) / count)

        def scale(share: int) -> None:
            run = slice(cuts[share], cuts[share + 1])
            _scale_columns(
                *X.lean_arrays,
                features[run],
                offsets[run],
                outputs[run],
                roots,
                data,
                rows,
                stops[run],
                squares[run],
            )

        team.map(scale, range(count))
        return (data, rows, starts, stops), squares


def _curvatures(probe: Probe, block: Block) -> np.ndarray:
    """The parts of each row's `Curvature`, side by side."""
    parts = ([part for part in curvature if part is not None] for _, curvature in probe.curvatures(block))
    return stacked([np.hstack(each) for each in parts])


@bare_kernel
def _scale_columns(
    data: Any,
    rows: Any,
    starts: Any,
    features: Any,
    offsets: Any,
    outputs: Any,
    roots: Any,
    new_data: Any,
    new_rows: Any,
    cursors: Any,
    squares: Any,
) -> None:
    """Copy each column to its cursor, less its offset and times the roots. Each needs a spare entry."""
    for place in range(len(features)):
        count, square, factors, one = cursors[place], 0.0, roots[outputs[place]], np.uint64(1)
        entries = (
            entries_of(starts, features[place]) if features[place] < len(starts) - 1 else range(one, one)
        )
        if offsets[place] == 0:
            for entry in entries:
                value = value_at(data, entry) * factors[rows[entry]]
                new_data[count], new_rows[count] = value, rows[entry]
                count += np.uint64(value != 0)
                square += value * value
        else:
            full = new_data[count:]
            for row in range(len(factors)):
                full[row] = -offsets[place]
            for entry in entries:
                full[rows[entry]] += value_at(data, entry)
            for row in range(len(factors)):
                value = full[row] * factors[row]
                new_data[count], new_rows[count] = value, row
                count += np.uint64(value != 0)
                square += value * value
        cursors[place], squares[place] = count, square
