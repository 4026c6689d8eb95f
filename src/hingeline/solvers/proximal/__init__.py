"""Proximal Newton, for a penalty with kinks: on all the columns, or on a growing set of them."""

from collections.abc import Iterator
from functools import partial

from hingeline.problem import Problem
from hingeline.solvers.contract import IN_MEMORY, KINKED_PENALTY, Goal, Iterate, Solver
from hingeline.solvers.primal.sample_start import from_a_sample
from hingeline.solvers.proximal.growing import on_growing_columns
from hingeline.solvers.proximal.stages import in_stages
from hingeline.solvers.state import State


def _run(problem: Problem, start: State | None, goal: Goal, by_columns: bool = False) -> Iterator[Iterate]:
    from hingeline.solvers.proximal.newton import proximal_newton

    return proximal_newton(problem, start, goal, by_columns)


PROXIMAL_NEWTON = Solver("newton", partial(from_a_sample, partial(in_stages, _run)), needs=(KINKED_PENALTY,))
COORDINATE = Solver(
    "coordinate",
    partial(in_stages, partial(on_growing_columns, partial(_run, by_columns=True))),
    needs=(IN_MEMORY, KINKED_PENALTY),
)
