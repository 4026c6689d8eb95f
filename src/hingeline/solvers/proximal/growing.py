"""On wide data few columns come into use, so a solver runs on those that may, cut out of X.

Nothing here works on more than one number for each of the other columns, which can be millions.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run
from hingeline.solvers.probe import Probe
from hingeline.solvers.state import State
from hingeline.solvers.subset import Subset

_VALUES_A_WEIGHT = 25  # with fewer of X's values, a step's work on the weights would outweigh its pass
_GROWTH, _FEWEST = 3, 1_000  # but a cut costs several passes, so it always has this much room
_NEARLY_IN_USE = 0.5  # a column under less pressure seldom comes into use
_FIRST_LOOK = 0.01  # the error by which the pressures are near their last values


def on_growing_columns(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    pressures, look_at = _pressures(problem, start), max(_FIRST_LOOK, goal.gap)
    features = np.flatnonzero(start.point.W.any(axis=1)) if start else np.zeros(0, np.intp)
    while True:
        subset = Subset(problem, features := _grown(problem, features, pressures))
        for inner in run(subset.problem, start and subset.inward(start), goal):
            iterate = inner._replace(state=partial(_outward, subset, inner))
            if inner.gap <= goal.gap or inner.error <= look_at:
                pressures, look_at = _pressures(problem, start := iterate.state()), -1.0
                if (worst := _worst_outside(pressures, subset)) > 1:
                    yield Iterate(inner.objective, max(inner.gap, 1 - 1 / worst), iterate.state)
                    break
            yield iterate
        else:
            pressures = _pressures(problem, start := iterate.state())
            if _worst_outside(pressures, subset) <= 1:
                return


def _outward(subset: Subset, inner: Iterate) -> State:
    return subset.outward(inner.state())


def _worst_outside(pressures: np.ndarray, subset: Subset) -> float:
    outside = pressures.copy()
    outside[subset.features] = 0
    return float(outside.max())


def _pressures(problem: Problem, state: State | None) -> np.ndarray:
    """The greatest on each column's weights."""
    W, b = state.point if state else Point(np.zeros(problem.shape), np.zeros(problem.shape[1]))
    witness = state and state.witness
    sigma = (witness and witness.sigma) or float(problem.loss.shape.kinked)
    probe = Probe(problem.loss, W, b, sigma, problem.repays_kernels)
    gradient = (witness.rows if witness else problem.rows).sum(probe.sums)[0]
    return problem.penalty.pressure(gradient).max(axis=1)


def _grown(problem: Problem, features: np.ndarray, pressures: np.ndarray) -> np.ndarray:
    """With the columns under the most pressure. None leaves, as a common one's swings at each step."""
    pressures[features] = np.inf
    near = np.flatnonzero(pressures > _NEARLY_IN_USE)
    room = max(
        _FEWEST + _GROWTH * len(features), problem.rows.n_values // (_VALUES_A_WEIGHT * problem.shape[1])
    )
    if len(near) > room:
        near = np.sort(near[np.argpartition(-pressures[near], room)[:room]])
    return near if len(near) else np.zeros(1, np.intp)  # the intercept needs a problem to be fitted in
