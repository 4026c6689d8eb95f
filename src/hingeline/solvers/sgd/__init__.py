"""Minibatch stochastic gradient descent, for `solver="sgd"`, `partial_fit` and the lab."""

import math
from collections.abc import Iterator

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import IN_MEMORY, Goal, Iterate, Solver
from hingeline.solvers.state import State

# A batch is to repay a step's overhead, and leave many steps in a pass.
_BATCH_SIZES, _STEPS_A_PASS = (16, 128), 256
_FEWEST_EPOCHS, _FEWEST_STEPS = 5, 1_000  # the average needs about so many to forget the first ones


def default_batch_size(n_rows: int) -> int:
    return min(max(n_rows // _STEPS_A_PASS, _BATCH_SIZES[0]), _BATCH_SIZES[1])


def default_epochs(n_rows: int) -> int:
    return max(_FEWEST_EPOCHS, math.ceil(_FEWEST_STEPS / math.ceil(n_rows / default_batch_size(n_rows))))


def _run(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.sgd.epochs import sgd_epochs

    return sgd_epochs(problem, start)


SGD = Solver("sgd", _run, needs=(IN_MEMORY,))
