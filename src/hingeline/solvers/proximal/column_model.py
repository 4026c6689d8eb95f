"""The exact quadratic model of a loss on sparse columns, minimised with the L1 term by coordinate descent.

It forms no matrix: a visit to a weight walks that feature's column (Yuan, Ho and Lin 2012).
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hingeline.objective.certificate import Witness, certify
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

_SPELL = 3  # sweeps; a move of the fields after it costs about two
_PLAIN_SPELLS = 4  # momentum would only delay a descent that is done so soon
_MOST_SPELLS = 40  # by then a new model is worth more
_WORTHWHILE, _BACK_OFF = 0.05, 3  # a move that gains less, over the sweeps before it, delays the next
_FORCING = 0.1  # of the violations, left by a step; the model is true no further
_SPARE, _GROWTH = 0.1, 3  # the set is chosen afresh at each step, and its later columns are short
# Shares of the goal: for the mean violation, which pushes add to, and for the worst after that.
_MEAN_SHARE, _WORST_SHARE = 0.45, 0.1
_STRICTER = 0.5  # after each repair, in case it falls short


class ColumnModel:
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal, self.ledger = problem, goal, Ledger(False, problem.rows.shape[0])
        self._columns, self._mean_share = ScaledColumns(problem), _MEAN_SHARE
        self.walked = np.zeros(problem.shape[1])  # values read, since a step last did as it was asked
        self._succeeded = np.ones(problem.shape[1], bool)
        # Where the last step began, and its change of the rows' slopes, if it left small enough violations.
        self._settled: tuple[Evaluation, np.ndarray] | None = None
        self._bound = 0.0
        self._witness: Witness | None = None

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
        """With the best repaired dual point so far, if that proves more than its own."""
        goal, problem = self._goal.gap, self._problem
        if self._settled and min(iterate.gap, 1 - self._bound / here.objective) > goal:
            slack = _WORST_SHARE * goal * here.objective / (np.abs(here.theta[:-1]).sum() + 1e-300)
            repaired = repaired_witness(self._columns, *self._settled, here, slack)
            if (bound := certify(problem, here.point, repaired)[0].dual) > self._bound:
                self._bound, self._witness = bound, repaired
            self._mean_share *= _STRICTER
        gap, witness = max(0.0, 1 - self._bound / here.objective), self._witness
        if witness is None or gap >= iterate.gap:
            return iterate
        return iterate._replace(gap=gap, state=lambda: replace(iterate.state(), witness=witness))

    def _minimise(
        self, lasso: Lasso, coupling: Any, features: np.ndarray, output: int, enough: float, settled: float
    ) -> bool:
        """Says whether the violations, times the weights' sizes, came down to `settled`."""
        tally, moves, wait, due = Tally.of(len(features)), self._field_moves, 1, 0
        momentum = None if coupling else _Momentum(lasso)
        self.walked[output] *= not self._succeeded[output]
        for spell in range(_MOST_SPELLS):
            if spell >= _PLAIN_SPELLS and momentum:
                momentum.carry_on(tally)
            is_enough, is_settled, walked, gained = descend(lasso, coupling, tally, enough, settled, _SPELL)
            self.walked[output] += walked
            if is_enough or is_settled:
                break
            if moves and due <= spell < _MOST_SPELLS - 1:
                is_poor = moves.improve(lasso, features) < _WORTHWHILE * gained * wait
                wait *= _BACK_OFF if is_poor else 1  # the slow directions are others
                due = spell + wait
        self._succeeded[output] = is_enough or is_settled
        return is_settled


class _Momentum:
    """Nesterov's, for one class, from each spell of sweeps to the next. It starts anew if the value rises."""

    def __init__(self, lasso: Lasso) -> None:
        self._lasso, self._count, self._value = lasso, 0, np.inf
        self._last = lasso.x, lasso.moved

    def carry_on(self, tally: Tally) -> None:
        lasso, x, moved = self._lasso, self._lasso.x.copy(), self._lasso.moved.copy()
        value = (
            (lasso.slope + lasso.added * x / 2) @ x + np.vdot(moved, moved) / 2 + lasso.thresholds @ abs(x)
        )
        count = self._count if value < self._value else 0
        for values, last in zip((lasso.x, lasso.moved), self._last, strict=True):
            values += count / (count + 3) * (values - last)
        tally.rests[np.sign(lasso.x) != np.sign(x)] = 0  # these have overshot 0
        self._last, self._value, self._count = (x, moved), value, count + 1
