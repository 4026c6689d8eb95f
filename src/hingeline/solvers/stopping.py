"""When to stop: at a certificate within `tol`, at rounding error, or at a rough estimate."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.projection import huge_columns, projected
from hingeline.solvers.state import State

_HEADROOM = 0.9  # a solver aims this far below `tol`, as a certificate that just fails is wasted
_LEAST_CUT, _DEEPEST_CUT = 0.7, 0.01  # of the goal after a failed certificate, so that the next differs
_ROUNDING_GAP = 1e-13  # what float64 usually allows
_NO_GAP = 1e-15  # an estimate below this can guide no further step
_WORTH_KEEPING = 0.1  # a point with a larger gap is not worth a copy
# The error at which a repaired certificate is tried: twice over `tol`, and then over that at the last try.
_FIRST_SETTLED, _SETTLED = 0.4, 1e-3
_PATIENCE = 100  # iterations of chasing digits beyond `tol` with no gain


class Verdict(NamedTuple):
    objective: float
    gap: float
    state: State | None = None  # only if a certificate was worked out


class Rough:
    """Stop when the solver estimates that its relative error is this small, and prove nothing."""

    def __init__(self, error: float) -> None:
        self.goal, self.is_met = Goal(error, is_rough=True), False

    def judge(self, iterate: Iterate) -> Verdict:
        self.is_met = min(iterate.gap, iterate.error) <= self.goal.gap
        return Verdict(iterate.objective, iterate.gap)

    def conclude(self, last: Iterate) -> Verdict:
        return Verdict(last.objective, last.gap, last.state())


class Certified:
    """Stop at the first certificate within `tol`. One is worked out only when the solver expects it."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.goal, self.is_met = Goal(_HEADROOM * tol), False
        self._problem, self._tol, self._latest = problem, tol, Verdict(0.0, 1.0)
        self._settled = _FIRST_SETTLED * tol

    def judge(self, iterate: Iterate) -> Verdict:
        self._latest = Verdict(iterate.objective, iterate.gap)
        if iterate.gap <= self.goal.gap:
            self._latest = self._proved(iterate.state())
            self.is_met = self._latest.gap <= self._tol
            if not self.is_met:  # the estimate was too hopeful, so ask that much more of it
                cut = min(_LEAST_CUT, max(_DEEPEST_CUT, self._tol / self._latest.gap))
                self.goal.gap = max(iterate.gap, _NO_GAP / 10) * cut
        elif iterate.error <= self._settled and len(self._huge_columns):  # they may be all that holds the gap
            is_first = iterate.error > _SETTLED * self._tol
            self._settled = _SETTLED * (self._tol if is_first else iterate.error) or -1.0
            repaired = self._judged(projected(self._problem, iterate.state(), self._huge_columns))
            if repaired.gap <= self._tol:
                self._latest, self.is_met = repaired, True
        return self._latest

    @cached_property
    def _huge_columns(self) -> np.ndarray:
        return huge_columns(self._problem)

    def conclude(self, last: Iterate) -> Verdict:
        return self._latest if self._latest.state else self._proved(last.state())

    def _proved(self, state: State) -> Verdict:
        verdict = self._judged(state)
        if verdict.gap <= self._tol or not len(self._huge_columns):
            return verdict
        repaired = self._judged(projected(self._problem, state, self._huge_columns))
        return min(verdict, repaired, key=lambda each: each.gap)

    def _judged(self, state: State) -> Verdict:
        certificate = state.certificate(self._problem)
        return Verdict(certificate.primal, certificate.gap, state)


class ToRounding(Certified):
    """Go on past `tol` to rounding error. The last digits can lose ground, so the best point is kept."""

    def __init__(self, problem: Problem, tol: float) -> None:
        super().__init__(problem, min(tol, _ROUNDING_GAP))
        self._enough, self._idle = tol, 0
        self._best = Verdict(0.0, _WORTH_KEEPING)

    def judge(self, iterate: Iterate) -> Verdict:
        self._idle += 1
        if iterate.gap < self._best.gap:
            self._best, self._idle = Verdict(iterate.objective, iterate.gap, iterate.state()), 0
        verdict = super().judge(iterate)
        exhausted = verdict.gap <= self._enough and iterate.gap < _NO_GAP
        self.is_met |= exhausted or (self._best.gap <= self._enough / 10 and self._idle >= _PATIENCE)
        return verdict

    def conclude(self, last: Iterate) -> Verdict:
        verdict = super().conclude(last)
        if self._best.state and verdict.gap > max(self._tol, self._best.gap):
            return min(verdict, self._proved(self._best.state), key=lambda each: each.gap)
        return verdict
