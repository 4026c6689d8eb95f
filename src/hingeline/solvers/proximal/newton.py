"""Each step minimises a quadratic model of the loss plus the exact penalty, so zeros are exact.

Blocks of the Hessian need only sums over the rows, so they serve wherever the rows live.
"""

from collections.abc import Iterator

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.precision import working_bits
from hingeline.solvers.primal.descent import descent
from hingeline.solvers.proximal.block_model import BlockModel
from hingeline.solvers.proximal.column_model import ColumnModel
from hingeline.solvers.smoothed import Smoothed
from hingeline.solvers.state import State

# A column's value costs as much as this many entries of a block; a joint loss keeps three terms for each row.
_VALUE_COST, _JOINT_VALUE_COST = 1, 3
_OUTGROWN = 1.5  # blocks that are in use are given up only when clearly dearer


def proximal_newton(problem: Problem, start: State | None, goal: Goal, by_columns: bool) -> Iterator[Iterate]:
    """With `by_columns`, X is sparse, and its columns replace the blocks where they are cheaper."""
    here = Smoothed.of(problem, start, working_bits(problem, goal.gap)).begin(start)
    lengths = problem.in_memory.X.column_lengths() if by_columns else None
    in_use = here.theta != 0 if here.theta.any() else problem.penalty.pressure(here.gradient) > 1
    if lengths is None or _block_cost(problem, lengths, in_use) <= 1:
        steps = descent(here, BlockModel(problem, start), goal)
        for iterate, here in steps:
            yield iterate
            if lengths is not None and _block_cost(problem, lengths, here.theta != 0) > _OUTGROWN:
                break
        else:
            return
    yield from (iterate for iterate, _ in descent(here, ColumnModel(problem), goal))


def _block_cost(problem: Problem, column_lengths: np.ndarray, in_use: np.ndarray) -> float:
    """Of a sweep on a block for each class, over that of one on the columns."""
    if not problem.loss.joint and (problem.shape[1] > 1 or problem.loss.shape.kinked):
        return np.inf  # making the blocks would be the cost: for each class, or at each move of the anchors
    walk = (_JOINT_VALUE_COST if problem.loss.joint else _VALUE_COST) * (column_lengths @ in_use[:-1]).sum()
    return float((in_use[:-1].sum(axis=0) ** 2).sum() / (walk or 1))
