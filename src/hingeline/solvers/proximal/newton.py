"""Each step minimises a quadratic model of the loss plus the exact penalty, so zeros are exact.

Blocks of the Hessian need only sums over the rows, so they serve wherever the rows live.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.curvature.costs import blocks_price, entries_cost, walking_cost
from hingeline.solvers.precision import working_bits
from hingeline.solvers.primal.descent import descent
from hingeline.solvers.proximal.block_model import FACTOR_ENTRIES, FIRST_EFFORT, BlockModel
from hingeline.solvers.proximal.column_model import ColumnModel
from hingeline.solvers.smoothed import Evaluation, Smoothed
from hingeline.solvers.state import State

_VALUE_COST = 3  # in entries of a block, of a column's value: a joint loss keeps three terms for each row
_KINKED_RENEWALS = 10  # a hinge needs new blocks at every move of its anchors, however easy the step
_USUAL_SWEEPS = 20  # of the columns in use, that a step costs with its share of their copies and repairs
_OUTGROWN = 1.5  # blocks that are in use are given up only when clearly dearer


def proximal_newton(problem: Problem, start: State | None, goal: Goal, by_columns: bool) -> Iterator[Iterate]:
    """With `by_columns`, X is sparse, and its columns replace the blocks where they are cheaper."""
    here = Smoothed.of(problem, start, working_bits(problem, goal.gap)).begin(start)
    if not by_columns:
        yield from (iterate for iterate, _ in descent(here, BlockModel(problem, start), goal))
        return
    columns, lengths = cache(partial(ColumnModel, problem, goal)), cache(problem.in_memory.X.column_lengths)

    def suits_blocks(here: Evaluation, walked: float, slack: float) -> bool:
        in_use = here.theta != 0 if here.theta.any() else problem.penalty.pressure(here.gradient) > 1
        if problem.loss.joint:
            return _sweep_ratio(lengths(), in_use) <= slack
        usual = _USUAL_SWEEPS * (lengths() @ in_use[:-1]).sum()
        return _block_step_cost(problem, in_use) <= slack * walking_cost(problem, max(usual, walked))

    by_blocks = suits_blocks(here, walked := 0.0, 1)
    while True:
        steps = descent(here, BlockModel(problem, start) if by_blocks else columns(), goal)
        for iterate, here in steps:
            yield iterate if by_blocks else columns().proving(iterate, here)
            walked = walked if by_blocks else columns().walked.sum()
            # Blocks give a joint loss its first steps, and others the steps that the columns find slow.
            may_change, slack = by_blocks or not problem.loss.joint, _OUTGROWN if by_blocks else 1
            if may_change and by_blocks != suits_blocks(here, walked, slack):
                by_blocks = not by_blocks
                break
        else:
            return


def _block_step_cost(problem: Problem, in_use: np.ndarray) -> float:
    """In passes, to make and factor a block for each class, of twice its weights in use."""
    forming = blocks_price(problem, problem.rows.shape[0], in_use, exact=True, effort=FIRST_EFFORT).cost
    renewals = _KINKED_RENEWALS if problem.loss.shape.kinked else 1
    sizes = np.minimum(2.0 * in_use.sum(axis=0), len(in_use))
    return renewals * (2 * forming + entries_cost(problem, FACTOR_ENTRIES * (sizes**3).sum()))


def _sweep_ratio(column_lengths: np.ndarray, in_use: np.ndarray) -> float:
    """The cost of a joint loss's sweep on a block for each class, over that of one on the columns."""
    walk = _VALUE_COST * (column_lengths @ in_use[:-1]).sum()
    return float((in_use[:-1].sum(axis=0) ** 2).sum() / (walk or 1))
