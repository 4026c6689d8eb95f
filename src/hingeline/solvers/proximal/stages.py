"""A weak L1 penalty is approached through stronger ones, each solved roughly.

Started cold, nearly every weight would come into use, and the models would be singular and costly.
"""

import math
from collections.abc import Iterator

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run, first_within
from hingeline.solvers.state import State

_NOISE = 0.1  # of the largest column's norm: about the gradient that noise would give it
_FACTOR = 10  # between stages; the weights in use then grow a few times over
_ROWS_A_WEIGHT = 30  # with more, the model is far from singular
_ROUGH_GAP, _DOUBT, _MOST_STEPS = 0.1, 10, 40  # a stage has only to find roughly which weights are in use


def weakness(problem: Problem) -> float:
    """How many times weaker the penalty is than one that keeps most weights at 0. It is 0 with no kink."""
    if not problem.penalty.kinked:
        return 0
    noise = _NOISE * np.sqrt(problem.spread.max() * problem.columns.total_weight)
    return problem.penalty.greatest_pressure(noise)


def in_stages(
    run: Run, problem: Problem, start: State | None, goal: Goal, rows_a_weight: float = _ROWS_A_WEIGHT
) -> Iterator[Iterate]:
    """Data with more `rows_a_weight` needs none."""
    tall = problem.rows.shape[0] > rows_a_weight * problem.n_weights
    n_stages = 0 if start or tall else int(math.log(max(weakness(problem), 1), _FACTOR))
    for stage in range(n_stages, 0, -1):
        easier = problem.at(problem.C / _FACTOR**stage)
        iterate = first_within(run(easier, start, Goal(_ROUGH_GAP)), _ROUGH_GAP, _MOST_STEPS, _DOUBT)
        start = iterate.state().moved(problem)
        W = start.point.W
        yield Iterate(iterate.objective - easier.penalty.value(W) + problem.penalty.value(W), 1.0, start.bare)
    yield from run(problem, start, goal)
