"""Each step minimises a quadratic model of the loss plus the exact penalty, so zeros are exact.

Blocks of the Hessian need only sums over the rows, so they serve wherever the rows live.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.curvature.costs import blocks_price, entries_cost, walking_cost
from hingeline.solvers.precision import working_bits
from hingeline.solvers.primal.descent import Model, descent
from hingeline.solvers.proximal.block_model import FACTOR_ENTRIES, FIRST_EFFORT, BlockModel
from hingeline.solvers.proximal.column_model import ColumnModel
from hingeline.solvers.smoothed import Evaluation, Smoothed
from hingeline.solvers.state import State

# A column's value costs as much as this many entries of a block; a joint loss keeps three terms for each row.
_VALUE_COST, _JOINT_VALUE_COST = 1, 3
_OUTGROWN = 1.5  # blocks that are in use are given up only when clearly dearer


def proximal_newton(problem: Problem, start: State | None, goal: Goal, by_columns: bool) -> Iterator[Iterate]:
    """With `by_columns`, X is sparse, and its columns replace the blocks where they are cheaper."""
    here = Smoothed.of(problem, start, working_bits(problem, goal.gap)).begin(start)
    if not by_columns:
        yield from (iterate for iterate, _ in descent(here, BlockModel(problem, start), goal))
        return
    columns, lengths = cache(partial(ColumnModel, problem, goal)), cache(problem.in_memory.X.column_lengths)

    def blocks_are_dearer(here: Evaluation) -> bool:
        return _sweep_ratio(problem, lengths(), here.theta != 0) > _OUTGROWN

    def columns_are_slow(here: Evaluation) -> bool:
        return walking_cost(problem, columns().walked) > _block_step_cost(problem, here.theta != 0)

    # Each model is left when its test holds. Blocks for each class, or each move of the anchors, never pay.
    phases: list[tuple[Callable[[], Model], Callable[[Evaluation], bool]]] = [(columns, lambda _: False)]
    blocks = partial(BlockModel, problem, start), blocks_are_dearer
    if problem.loss.joint:
        in_use = here.theta != 0 if here.theta.any() else problem.penalty.pressure(here.gradient) > 1
        phases[:0] = [blocks] if _sweep_ratio(problem, lengths(), in_use) <= 1 else []
    elif problem.shape[1] == 1 and not problem.loss.shape.kinked:
        phases[:0] = [(columns, columns_are_slow), blocks]
    for model, is_left in phases:
        for iterate, here in descent(here, model(), goal):  # noqa: B020
            yield iterate
            if is_left(here):
                break
        else:
            return


def _block_step_cost(problem: Problem, in_use: np.ndarray) -> float:
    """In passes, to make a block of twice as many weights, and factor it."""
    forming = blocks_price(problem, problem.rows.shape[0], in_use, exact=True, effort=FIRST_EFFORT).cost
    return 2 * forming + entries_cost(problem, FACTOR_ENTRIES * (2.0 * in_use.sum()) ** 3)


def _sweep_ratio(problem: Problem, column_lengths: np.ndarray, in_use: np.ndarray) -> float:
    """The cost of a sweep on a block for each class, over that of one on the columns."""
    walk = (_JOINT_VALUE_COST if problem.loss.joint else _VALUE_COST) * (column_lengths @ in_use[:-1]).sum()
    return float((in_use[:-1].sum(axis=0) ** 2).sum() / (walk or 1))
