"""The exact quadratic model of a loss on sparse columns, minimised with the L1 term by coordinate descent.

It forms no matrix: a visit to a weight walks that feature's column (Yuan, Ho and Lin 2012).
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.curvature.hessians import regulariser
from hingeline.solvers.curvature.ledger import Ledger
from hingeline.solvers.proximal.column_descent import Lasso, Tally, descend
from hingeline.solvers.proximal.dual_repair import repaired_witness
from hingeline.solvers.proximal.field_moves import FieldMoves
from hingeline.solvers.proximal.scaled_columns import ScaledColumns
from hingeline.solvers.proximal.working_set import working_set
from hingeline.solvers.smoothed import Evaluation
from hingeline.solvers.state import State

_MOST_SWEEPS = 60  # by then a new model is worth more; and Ctrl-C waits for them
_SWEEPS_A_MOVE = 3  # of the fields, which costs about two
_WORTHWHILE, _BACK_OFF = 0.05, 3  # a move that gains less, over the sweeps before it, delays the next
_SLOW = 0.2  # of the last gain: a descent that still makes this much is slow enough for momentum
_FORCING = 0.1  # of the violations, left by a step; the model is true no further
_SPARE, _GROWTH = 0.1, 3  # the set is chosen afresh at each step, and its later columns are short
# Shares of the goal: for the mean violation, which pushes add to, and for the worst after that.
_MEAN_SHARE, _WORST_SHARE = 0.5, 0.3
_STRICTER = 0.3  # after a repair that fell short


class ColumnModel:
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal, self.ledger = problem, goal, Ledger(False, problem.rows.shape[0])
        self._columns, self._mean_share = ScaledColumns(problem), _MEAN_SHARE
        self.walked = np.zeros(problem.shape[1])  # values read, since a step last did as it was asked
        self._succeeded = np.ones(problem.shape[1], bool)
        # Where the last step began, and its change of the rows' slopes, if it left small enough violations.
        self._settled: tuple[Evaluation, np.ndarray] | None = None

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
        problem, columns, theta = self._problem, self._columns, here.theta.copy()
        columns.bend(here)
        before, here = here, here._replace(gradient=columns.uncentred(here.gradient))
        violation, wanted = here.violation(), working_set(here, _SPARE, padded=False, growth=_GROWTH)
        extra = regulariser(here, violation)
        # A ridge lets the gradients pass the thresholds at little cost, so only pure L1 needs a repair.
        repairs = not (problem.penalty.l2 or self._goal.is_rough)
        settled = (
            self._mean_share * self._goal.gap * here.objective / len(columns.groups) if repairs else -1.0
        )

        def improve(group: slice) -> np.ndarray | None:
            lasso, coupling, places = columns.lasso(group, wanted, here, extra)
            enough = _FORCING * violation[:, group].sum()
            is_settled = self._minimise(lasso, coupling, places[0], group.start, enough, settled)
            theta[places] = lasso.x
            return columns.change_of_slopes(group, lasso, coupling) if is_settled else None

        changes = [change for change in problem.team.map(improve, columns.groups) if change is not None]
        self._settled = (before, np.hstack(changes)) if len(changes) == len(columns.groups) else None
        theta[-1] += columns.rest_of_centre @ (theta[:-1] - here.theta[:-1])
        return theta - here.theta

    def proving(self, iterate: Iterate, here: Evaluation) -> Iterate:
        """With a repaired dual point, if the last step has made that worth trying."""
        if self._settled is None or iterate.gap <= self._goal.gap:
            return iterate
        slack = _WORST_SHARE * self._goal.gap * here.objective / (np.abs(here.theta[:-1]).sum() + 1e-300)
        state = replace(iterate.state(), witness=repaired_witness(self._columns, *self._settled, here, slack))
        gap, self._settled = state.certificate(self._problem).gap, None
        if gap > self._goal.gap:
            self._mean_share *= _STRICTER
        return iterate._replace(gap=gap, state=lambda: state) if gap < iterate.gap else iterate

    def _minimise(
        self, lasso: Lasso, coupling: Any, features: np.ndarray, output: int, enough: float, settled: float
    ) -> bool:
        """Says whether the violations, times the weights' sizes, came down to `settled`."""
        tally, moves, left = Tally.of(len(features)), self._field_moves, _MOST_SWEEPS
        n_sweeps = _SWEEPS_A_MOVE if moves else left
        momentum = _Momentum(lasso) if moves else None
        self.walked[output] *= not self._succeeded[output]
        while True:
            is_enough, is_settled, walked, gained = descend(lasso, coupling, tally, enough, settled, n_sweeps)
            self.walked[output], left = self.walked[output] + walked, left - n_sweeps
            if is_enough or is_settled or not (moves and momentum) or left <= 0:
                break
            if moves.improve(lasso, features) < _WORTHWHILE * gained:  # the slow directions are others
                n_sweeps = min(_BACK_OFF * n_sweeps, left)
            momentum.carry_on()
        self._succeeded[output] = is_enough or is_settled
        return is_settled


class _Momentum:
    """Nesterov's, for one class, from each spell of sweeps to the next."""

    def __init__(self, lasso: Lasso) -> None:
        self._lasso, self._count, self._gain = lasso, 0, 0.0
        self._last, self._value = (lasso.x.copy(), lasso.moved.copy()), self._present_value()

    def carry_on(self) -> None:
        now, value = (self._lasso.x, self._lasso.moved), self._present_value()
        gain, copies = self._value - value, (now[0].copy(), now[1].copy())
        share = self._count / (self._count + 3) if gain > _SLOW * self._gain else 0.0
        for values, last in zip(now, self._last, strict=True):
            values += share * (values - last)
        self._count = self._count + 1 if share else 1
        self._last, self._value, self._gain = copies, value, max(gain, 0.0)

    def _present_value(self) -> float:
        lasso, x, moved = self._lasso, self._lasso.x, self._lasso.moved[0]
        return float(
            (lasso.slope + lasso.added * x / 2) @ x + moved @ moved / 2 + lasso.thresholds @ np.abs(x)
        )
