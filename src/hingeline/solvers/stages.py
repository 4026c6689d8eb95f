"""A weak L1 penalty is approached through stronger ones, each solved roughly.

Started cold, nearly every weight would come into use, and the models would be singular and costly.
"""

import math
from collections.abc import Iterator
from functools import partial

from hingeline.problem import Problem
from hingeline.solvers.iterate import Goal, Iterate, Proposal, Solver, first_within

_FIRST_L1 = 0.1  # of the largest column's norm, which is about the gradient that noise would give it
_FACTOR = 10
_ROWS_A_WEIGHT = 30  # with more, the model is far from singular
_ROUGH_GAP = 0.1
_MOST_STEPS = 40  # in a stage


def weakness(problem: Problem) -> float:
    """How many times weaker the L1 penalty is than one that keeps most weights at 0."""
    return _FIRST_L1 * math.sqrt(problem.spread.max() * problem.columns.total_weight) / problem.penalty.l1


def in_stages(solver: Solver, problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    tall = problem.rows.shape[0] > _ROWS_A_WEIGHT * math.prod(problem.shape)
    n_stages = 0 if start or tall else int(math.log(max(weakness(problem), 1), _FACTOR))
    for stage in range(n_stages, 0, -1):
        easier = problem.at(problem.C / _FACTOR**stage)
        iterate = first_within(solver(easier, start, Goal(_ROUGH_GAP)), _ROUGH_GAP, _MOST_STEPS, doubt=10)
        start = iterate.propose()
        W = start.point.W
        objective = iterate.objective - easier.penalty.value(W) + problem.penalty.value(W)
        yield Iterate(objective, 1.0, partial(Proposal, start.point))
    yield from solver(problem, start, goal)
