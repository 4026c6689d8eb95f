"""On wide data few columns come into use, so a solver runs on a growing set of them, cut out of X."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from hingeline.data import matrix
from hingeline.data.rows import anchor_of, anchored, for_products
from hingeline.objective.certificate import Point, Witness
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run, first_within
from hingeline.solvers.primal.descent import StallWatch
from hingeline.solvers.proximal.working_set import working_set
from hingeline.solvers.smoothed import Evaluation, Smoothed
from hingeline.solvers.state import State

_SPARE = 2  # a new cut costs several passes, so it leaves much room
# Idle rounds, and steps in a round before all the columns are looked at again.
_PATIENCE, _MOST_STEPS = 3, 100
_GOAL_SHARE = 0.5  # the columns that are left out may add to the gap
_LOOSEST = 0.1  # a round cuts the gap at least this much, and more as the share of missed columns falls
_GROWING, _DOUBT = 0.02, 33  # while a larger share is missed, the objective need only settle, and not the gap


def on_growing_columns(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    here, watch, cut = Smoothed.of(problem, start, bits=64).begin(start), StallWatch(), None
    while True:
        yield Iterate(here.objective, here.gap, here.state)
        if watch.stalled(here, _PATIENCE):
            return
        violators = np.flatnonzero(problem.penalty.pressure(here.gradient[:-1]).max(axis=1) > 1)
        missed = len(np.setdiff1d(violators, cut.features, assume_unique=True) if cut else violators)
        if cut is None or missed:
            cut = _Cut(run, here, goal, passes=cut.passes if cut else 0.0)
        share = missed / len(cut.features)
        enough = max(_GOAL_SHARE * goal.gap, min(_LOOSEST, share) * here.gap)
        state = cut.improved(enough, doubt=_DOUBT if share > _GROWING else np.inf)
        here = Smoothed.of(problem, state, bits=64).begin(state)


class _Cut:
    """A solver at work on the columns of the working set."""

    def __init__(self, run: Run, here: Evaluation, goal: Goal, passes: float) -> None:
        self._full, self.passes, (W, b) = here.smooth, passes, here.point
        problem, wanted = here.smooth.problem, working_set(here, _SPARE)[:-1].any(axis=1)
        # With no column wanted, the intercept still needs a problem to be fitted in.
        self.features = np.flatnonzero(wanted) if wanted.any() else np.zeros(1, np.intp)
        X = for_products(matrix.sparse_columns(problem.in_memory.X, self.features))
        cut = problem.on(problem.in_memory._replace(X=X), problem.columns.only(self.features))
        witness = Witness(anchored(cut.rows, anchor_of(here.smooth.rows)), None, here.smooth.sigma)
        self._steps = run(cut, State(problem.C, Point(W[self.features], b), witness, passes=passes), goal)
        self._last = next(self._steps)

    def improved(self, enough: float, doubt: float) -> State:
        """A start for the whole problem, at least one step further if the solver has one."""
        steps = chain([next(self._steps, self._last)], self._steps)
        self._last = first_within(steps, enough, _MOST_STEPS, doubt)
        inner, W = self._last.state(), np.zeros(self._full.problem.shape)
        assert inner.witness is not None
        W[self.features], self.passes = inner.point.W, inner.passes
        rows = anchored(self._full.rows, anchor_of(inner.witness.rows))
        return State(inner.C, Point(W, inner.point.b), Witness(rows, None, inner.witness.sigma))
