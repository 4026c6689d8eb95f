"""Proximal Newton, for a penalty with kinks: on all the columns, or on a growing set of them."""

from collections.abc import Iterator
from functools import partial

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import IN_MEMORY, KINKED_PENALTY, Goal, Iterate, Solver
from hingeline.solvers.proximal.stages import in_stages
from hingeline.solvers.state import State


def _run(by_columns: bool, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.primal.sample_start import from_a_sample
    from hingeline.solvers.proximal.growing import on_growing_columns
    from hingeline.solvers.proximal.newton import proximal_newton

    run = partial(proximal_newton, by_columns=by_columns)
    if by_columns:
        return on_growing_columns(partial(in_stages, run, rows_a_weight=1), problem, start, goal)
    return from_a_sample(partial(in_stages, run), problem, start, goal)


PROXIMAL_NEWTON = Solver("newton", partial(_run, False), needs=(KINKED_PENALTY,))
COORDINATE = Solver("coordinate", partial(_run, True), needs=(IN_MEMORY, KINKED_PENALTY))
