"""On wide data few columns come into use, so a solver runs on those that may, cut out of X.

Nothing here works on more than one number for each of the other columns, which can be millions.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run
from hingeline.solvers.state import State
from hingeline.solvers.subset import Subset

_VALUES_A_WEIGHT = 25  # with fewer of X's values, a step's work on the weights would outweigh its pass
_GROWTH, _FEWEST = 3, 1_000  # but a cut costs several passes, so it always has this much room
# A column under less pressure seldom comes into use: from afar, and from the last fit of a path.
_NEARLY_IN_USE, _FORECAST_IN_USE = 0.5, 0.7
_FIRST_LOOK = 0.1  # the error by which the pressures are near their last values
_LAST_LOOK = 30  # times the goal: once more, before the costly last digits


def on_growing_columns(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    """The other columns are looked at by a certificate, so the last look is also the fit's proof."""
    known = start is not None and start.steepest is not None  # from the last fit of a path
    look_at = -1.0 if known else _FIRST_LOOK
    origin = State(problem.C, Point(np.zeros(problem.shape), np.zeros(problem.shape[1])))
    looked = start if start and known else (start or origin).proved(problem)
    features = np.flatnonzero(looked.point.W.any(axis=1))
    while True:
        features = _grown(problem, features, looked, _FORECAST_IN_USE if known else _NEARLY_IN_USE)
        subset = Subset(problem, features)
        for inner in run(subset.problem, start and subset.inward(start), goal):
            if inner.gap <= goal.gap or inner.error <= max(look_at, goal.gap if goal.is_rough else -1.0):
                start = looked = _outward(subset, inner).proved(problem)
                look_at = _LAST_LOOK * goal.gap if inner.error > _LAST_LOOK * goal.gap else -1.0
                if (worst := _worst_outside(problem, looked, features)) > 1:
                    yield Iterate(inner.objective, max(inner.gap, 1 - 1 / worst), partial(_itself, looked))
                    break
                yield inner._replace(state=partial(_itself, looked))
            else:
                yield inner._replace(state=partial(_outward, subset, inner))
        else:
            start = looked = _outward(subset, inner).proved(problem)
            if _worst_outside(problem, looked, features) <= 1:
                return
        known = False


def _itself(state: State) -> State:
    return state


def _outward(subset: Subset, inner: Iterate) -> State:
    return subset.outward(inner.state())


def _worst_outside(problem: Problem, looked: State, features: np.ndarray) -> float:
    assert looked.steepest is not None
    pressures = problem.penalty.pressure(looked.steepest)
    pressures[features] = 0
    return float(pressures.max())


def _grown(problem: Problem, features: np.ndarray, looked: State, least: float) -> np.ndarray:
    """With the columns under the most pressure. None leaves, as a common one's swings at each step."""
    assert looked.steepest is not None
    pressures = problem.penalty.pressure(looked.steepest)
    pressures[features] = np.inf
    near = np.flatnonzero(pressures > least)
    room = max(
        _FEWEST + _GROWTH * len(features), problem.rows.n_values // (_VALUES_A_WEIGHT * problem.shape[1])
    )
    if len(near) > room:
        near = np.sort(near[np.argpartition(-pressures[near], room)[:room]])
    return near if len(near) else np.zeros(1, np.intp)  # the intercept needs a problem to be fitted in
