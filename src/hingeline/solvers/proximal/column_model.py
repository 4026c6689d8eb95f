"""The exact quadratic model of a loss on sparse columns, minimised with the L1 term by coordinate descent.

It forms no matrix: a visit to a weight walks that feature's column (Yuan, Ho and Lin 2012).
"""

from functools import cached_property, partial
from typing import Any

import numpy as np

from hingeline.base.jit import bare_kernel
from hingeline.data.block import Block, stacked
from hingeline.data.csr_kernels import entries_of, value_at
from hingeline.objective.losses import Curvature
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal
from hingeline.solvers.curvature.hessians import regulariser
from hingeline.solvers.curvature.ledger import Ledger
from hingeline.solvers.probe import Probe
from hingeline.solvers.proximal.column_descent import Lasso, Tally, descend, push_into_bounds
from hingeline.solvers.proximal.field_moves import FieldMoves
from hingeline.solvers.proximal.working_set import working_set
from hingeline.solvers.smoothed import Evaluation
from hingeline.solvers.state import State

_MOST_SWEEPS, _PUSHING_SWEEPS = 60, 20  # by then a new model is worth more; and Ctrl-C waits for them
_SWEEPS_A_MOVE = 3  # of the fields, which costs about two
_WORTHWHILE, _BACK_OFF = 0.05, 3  # a move that gains less, over the sweeps before it, delays the next
_FORCING = 0.1  # of the violations, left by a step; the model is true no further
_SPARE, _GROWTH = 0.1, 3  # the set is chosen afresh at each step, and its later columns are short
# Shares of the goal: for the mean violation, which pushing about doubles, and for the worst after that.
_MEAN_SHARE, _WORST_SHARE = 0.3, 0.3
_STRICTER = 0.3  # after each push, in case it falls short
_SCALED_BY_A_THREAD = 1 << 17  # values; fewer take about as long as waking it


class ColumnModel:
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal, self.ledger = problem, goal, Ledger(False, problem.rows.shape[0])
        # A column far from 0 is nearly the intercept's, so it is centred. It is mostly full already.
        offsets = np.where(problem.centre**2 > problem.columns.variance, problem.centre, 0)
        self._rest_of_centre = problem.centre - offsets
        self._offsets = np.append(offsets, -1.0)  # the intercept's column is empty, less −1
        self._mean_shares = np.full(problem.shape[1], _MEAN_SHARE)
        self.walked = np.zeros(problem.shape[1])  # values read, since a step last did as it was asked
        self._succeeded = np.ones(problem.shape[1], bool)
        self._by_column = problem.in_memory.X.transposed(problem.team)

    @cached_property
    def _field_moves(self) -> FieldMoves | None:
        return None if self._problem.loss.joint else FieldMoves(self._problem) or None

    def state(self, here: Evaluation) -> State:
        return here.state()

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        pass

    def forget(self) -> None:
        pass

    def direction(self, here: Evaluation) -> np.ndarray:
        problem, gradient, theta = self._problem, here.gradient.copy(), here.theta.copy()
        gradient[:-1] += np.outer(self._rest_of_centre, gradient[-1])
        here = here._replace(gradient=gradient)
        violation, wanted = here.violation(), working_set(here, _SPARE, padded=False, growth=_GROWTH)
        extra, (n_rows, n_outputs) = regulariser(here, violation), (problem.rows.shape[0], problem.shape[1])
        thresholds = problem.penalty.thresholds(np.arange(len(gradient)) < len(gradient) - 1)
        by_output = here.rows.each(partial(_curvatures, here.probe)).T.astype(float, order="C")
        curvature = Curvature(*by_output.reshape(-1, n_outputs, n_rows))
        roots = np.sqrt(curvature.diagonal())
        groups = [slice(0, n_outputs)] if problem.loss.joint else [slice(k, k + 1) for k in range(n_outputs)]
        allowed, size = self._goal.gap * here.objective, np.abs(theta[:-1]).sum()

        def improve(group: slice) -> None:
            outputs, features = np.nonzero(wanted[:, group].T)
            places = features, outputs + group.start
            x, added, coupling = theta[places], extra[places], None
            columns, squares = self._scaled(features, places[1], roots, alone=len(groups) == 1)
            if problem.loss.joint:  # a row's other terms do not scale with its diagonal
                columns = self._scaled(features, 0 * outputs, np.ones((1, n_rows)), alone=True)[0]
                coupling = (*curvature, *np.zeros((2, n_rows)))
            terms = gradient[places] - added * x, added, added + squares + 1e-300, thresholds[features]
            lasso = Lasso(*columns, outputs, *terms, x, np.zeros((group.stop - group.start, n_rows)))
            # A ridge lets the gradients pass the thresholds at little cost, so only pure L1 needs the pushes.
            settled = -1.0 if problem.penalty.l2 else self._mean_shares[group.start] * allowed / len(groups)
            if self._minimise(
                lasso, coupling, features, group.start, _FORCING * violation[:, group].sum(), settled
            ):
                slack = _WORST_SHARE * allowed / max(size, np.abs(x).sum(), 1e-300)
                push_into_bounds(lasso, coupling, slack, _PUSHING_SWEEPS)
                self._mean_shares[group.start] *= _STRICTER
            theta[places] = x

        problem.team.map(improve, groups)
        theta[-1] += self._rest_of_centre @ (theta[:-1] - here.theta[:-1])
        return theta - here.theta

    def _minimise(
        self, lasso: Lasso, coupling: Any, features: np.ndarray, output: int, enough: float, settled: float
    ) -> bool:
        """Says whether the violations, times the weights' sizes, came down to `settled`."""
        tally, moves, left = Tally.of(len(features)), self._field_moves, _MOST_SWEEPS
        n_sweeps = _SWEEPS_A_MOVE if moves else left
        self.walked[output] *= not self._succeeded[output]
        while True:
            is_enough, is_settled, walked, gained = descend(lasso, coupling, tally, enough, settled, n_sweeps)
            self.walked[output], left = self.walked[output] + walked, left - n_sweeps
            if is_enough or is_settled or not moves or left <= 0:
                break
            if moves.improve(lasso, features) < _WORTHWHILE * gained:  # the slow directions are others
                n_sweeps = min(_BACK_OFF * n_sweeps, left)
        self._succeeded[output] = is_enough or is_settled
        return is_settled

    def _scaled(
        self, features: np.ndarray, outputs: np.ndarray, roots: np.ndarray, alone: bool
    ) -> tuple[tuple[Any, Any, Any, Any], np.ndarray]:
        """These weights' columns, each row times its root and without the zeros, and their squared norms.

        With no other work `alone`, the threads share it.
        """
        X, team, offsets = self._by_column, self._problem.team, self._offsets[features]
        lengths = np.where(offsets != 0, X.n_columns, np.diff(X.indptr, append=X.indptr[-1])[features]) + 1
        bounds, squares = np.append(0, lengths.cumsum()).astype(np.uint64), np.empty(len(features))
        data, rows, starts = np.empty(bounds[-1]), np.empty(bounds[-1], np.uint32), bounds[:-1]
        stops, count = starts.copy(), min(team.size, 1 + len(data) // _SCALED_BY_A_THREAD) if alone else 1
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
