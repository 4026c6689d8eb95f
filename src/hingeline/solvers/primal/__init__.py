"""`newton` under a smooth penalty, and the descent loop that the proximal solvers share."""

from collections.abc import Iterator
from functools import partial

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import SMOOTH_PENALTY, Goal, Iterate, Solver
from hingeline.solvers.span import in_row_span
from hingeline.solvers.state import State


def _run(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.primal.lbfgs import lbfgs
    from hingeline.solvers.primal.sample_start import from_a_sample
    from hingeline.solvers.subset import without_empty_columns

    return without_empty_columns(partial(from_a_sample, lbfgs), problem, start, goal)


LBFGS = Solver("newton", partial(in_row_span, _run), needs=(SMOOTH_PENALTY,))
