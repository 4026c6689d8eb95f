"""On wide data few columns come into use, so a solver runs on a growing set of them, cut out of X."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from hingeline.certificate import Point
from hingeline.data import matrix
from hingeline.data.rows import anchor_of, anchored, for_products
from hingeline.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run, first_within
from hingeline.solvers.primal.descent import StallWatch
from hingeline.solvers.proximal.working_set import working_set
from hingeline.solvers.smoothed import Smoothed
from hingeline.solvers.state import State

_SPARE = 2  # a new cut costs several passes, so it leaves much room
# Idle rounds, and steps in a round before all the columns are looked at again.
_PATIENCE, _MOST_STEPS = 3, 100
_GOAL_SHARE = 0.5  # the columns that are left out may add to the gap
_LOOSEST = 0.1  # a round cuts the gap at least this much, and more as the share of missed columns falls
_GROWING, _DOUBT = 0.02, 33  # while a larger share is missed, the objective need only settle, and not the gap


def on_growing_columns(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    here = Smoothed.of(problem, start, bits=64).begin(start)
    watch, present, passes = StallWatch(), np.zeros(problem.shape[0], bool), 0.0
    while True:
        yield Iterate(here.objective, here.gap, here.state)
        if watch.stalled(here, _PATIENCE):
            return
        violators = problem.penalty.pressure(here.gradient[:-1]).max(axis=1) > 1
        missed = np.count_nonzero(violators & ~present)
        if missed or not present.any():
            present = working_set(here, _SPARE)[:-1].max(axis=1)
            present[0] |= not present.any()  # the intercept still needs a problem to be fitted in
            features, whole = np.flatnonzero(present), problem.in_memory
            X = for_products(matrix.sparse_columns(whole.X, features))
            cut, state = (
                problem.on(whole._replace(X=X), problem.columns.only(features)),
                here.state(passes=passes),
            )
            steps = run(cut, _carried(state, state.point.W[features], cut), goal)
            iterate = next(steps)
        share = missed / len(features)
        enough = max(_GOAL_SHARE * goal.gap, min(_LOOSEST, share) * here.gap)
        later = chain([next(steps, iterate)], steps)  # at least one more step, if the solver has one
        iterate = first_within(later, enough, _MOST_STEPS, _DOUBT if share > _GROWING else np.inf)
        W, state = np.zeros(problem.shape), iterate.state()
        W[features], passes = state.point.W, state.passes
        state = _carried(state, W, replace(problem, rows=here.smooth.rows))
        here = Smoothed.of(problem, state, bits=64).begin(state)


def _carried(state: State, W: np.ndarray, problem: Problem) -> State:
    """To a problem with other columns, where the same scores come from this W."""
    assert state.witness is not None
    rows = anchored(problem.rows, anchor_of(state.witness.rows))
    return replace(
        state, point=Point(W, state.point.b), witness=replace(state.witness, rows=rows, point=None)
    )
