"""On wide data few columns come into use, so a solver runs on those that may, cut out of X.

Nothing here works on more than one number for each of the other columns, which can be millions.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.state import State
from hingeline.solvers.subset import Subset

_VALUES_A_WEIGHT = 25  # with fewer of X's values, a step's work on the weights would outweigh its pass
_GROWTH, _FEWEST = 3, 1_000  # but a cut costs several passes, so it always has this much room
# A column under less pressure seldom comes into use: from afar, and from the last fit of a path.
_NEARLY_IN_USE, _FORECAST_IN_USE = 0.5, 0.7
# A cut that keeps a larger share saves less than its looks and fresh starts cost. At the origin, nearly every
# common column seems wanted.
_MOST_VALUES, _MOST_FIRST_VALUES = 0.9, 0.97
_HEAVY = 3  # times the median spread in use: such a column's pressure swings at each step, so it stays
_FIRST_LOOK = 0.1  # the error by which the pressures are near their last values
_LAST_LOOK, _MANY_STEPS = 30, 12  # times the goal; and sweeps, of which a look costs about three

# The last argument is how many of the problem's columns may come into use.
SizedRun = Callable[[Problem, State | None, Goal, int], Iterator[Iterate]]


def on_growing_columns(
    run: SizedRun,
    problem: Problem,
    start: State | None,
    goal: Goal,
    has_cheap_steps: Callable[[Problem], bool],
) -> Iterator[Iterate]:
    """The other columns are looked at by a certificate, so the last look is also the fit's proof.

    There is one more before the last digits, if a step costs as much as a look or there have been many. A
    brisk descent is given time to end without it.
    """
    known = start is not None and start.steepest is not None  # from the last fit of a path
    look_at = -1.0 if known else _FIRST_LOOK
    origin = State(problem.C, Point(np.zeros(problem.shape), np.zeros(problem.shape[1])))
    looked = start if start and known else (start or origin).proved(problem)
    kept = np.flatnonzero(start.point.W.any(axis=1)) if start else np.zeros(0, np.intp)
    features = _grown(problem, kept, looked, _FORECAST_IN_USE if known else _NEARLY_IN_USE)
    while not _spares_little(problem, features, _MOST_VALUES if start else _MOST_FIRST_VALUES):
        subset, is_brisk = Subset(problem, features), False
        for step, inner in enumerate(
            run(subset.problem, start and subset.inward(start), goal, len(features))
        ):
            is_due = inner.error <= look_at
            if is_due and look_at < _FIRST_LOOK and has_cheap_steps(subset.problem):
                is_brisk |= step < _MANY_STEPS
                is_due = not is_brisk or step >= 2 * _MANY_STEPS
            if is_due or inner.gap <= goal.gap or (goal.is_rough and inner.error <= goal.gap):
                start = looked = _outward(subset, inner).proved(problem)
                look_at = _LAST_LOOK * goal.gap if inner.error > _LAST_LOOK * goal.gap else -1.0
                if (worst := _worst_outside(problem, looked, subset.features)) > 1:
                    yield Iterate(inner.objective, max(inner.gap, 1 - 1 / worst), partial(_itself, looked))
                    break
                yield inner._replace(state=partial(_itself, looked))
            else:
                yield inner._replace(state=partial(_outward, subset, inner))
        else:
            start = looked = _outward(subset, inner).proved(problem)
            if _worst_outside(problem, looked, subset.features) <= 1:
                return
        # Columns leave only after the first cut, which was made blind, so that none can come and go for ever.
        is_blind, known = not (known or len(kept)), False
        kept = _still_wanted(subset, looked) if is_blind else subset.features
        features = _grown(problem, kept, looked, _NEARLY_IN_USE)
    yield from run(problem, start, goal, len(features))


def _spares_little(problem: Problem, features: np.ndarray, share: float) -> bool:
    """Whether these columns hold over that share of the values, and all the weights are cheap to carry."""
    n_values = problem.rows.n_values
    if not problem.is_sparse or problem.n_weights * _VALUES_A_WEIGHT > n_values:
        return False
    return bool(problem.in_memory.X.column_lengths()[features].sum() > share * n_values)


def _itself(state: State) -> State:
    return state


def _outward(subset: Subset, inner: Iterate) -> State:
    return subset.outward(inner.state())


def _worst_outside(problem: Problem, looked: State, features: np.ndarray) -> float:
    assert looked.steepest is not None
    outside = np.ones(len(looked.steepest), bool)
    outside[features] = False
    return float(problem.penalty.pressure(looked.steepest.max(where=outside, initial=0)))


def _still_wanted(subset: Subset, looked: State) -> np.ndarray:
    assert looked.steepest is not None
    features, spread = subset.features, subset.problem.spread
    is_used = looked.point.W[features].any(axis=1)
    if not is_used.any():
        return features
    is_near = subset.problem.penalty.pressure(looked.steepest[features]) > _NEARLY_IN_USE
    return features[is_used | is_near | (spread >= _HEAVY * np.median(spread[is_used]))]


def _grown(problem: Problem, kept: np.ndarray, looked: State, least: float) -> np.ndarray:
    """With the columns under the most pressure."""
    assert looked.steepest is not None
    pressures = problem.penalty.pressure(looked.steepest)
    pressures[kept] = np.inf
    near = np.flatnonzero(pressures > least)
    room = max(_FEWEST + _GROWTH * len(kept), problem.rows.n_values // (_VALUES_A_WEIGHT * problem.shape[1]))
    if len(near) > room:
        near = np.sort(near[np.argpartition(-pressures[near], room)[:room]])
    return near if len(near) else np.zeros(1, np.intp)  # the intercept needs a problem to be fitted in
