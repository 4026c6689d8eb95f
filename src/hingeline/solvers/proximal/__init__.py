"""Proximal Newton, for a penalty with kinks: on all the columns, or on a growing set of them."""

from collections.abc import Iterator
from functools import partial

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import IN_MEMORY, KINKED_PENALTY, Goal, Iterate, Solver
from hingeline.solvers.curvature.costs import has_a_costly_gram
from hingeline.solvers.dual import A_STEP, has_unlike_rows
from hingeline.solvers.proximal.stages import in_stages
from hingeline.solvers.state import State

_ASTRAY = 0.5  # an error at which the rows' last point is no better than a fresh start


def _by_blocks(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.primal.sample_start import from_a_sample
    from hingeline.solvers.proximal.newton import proximal_newton

    return from_a_sample(partial(in_stages, partial(proximal_newton, by_columns=False)), problem, start, goal)


def _by_coordinates(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.proximal.growing import on_growing_columns

    return on_growing_columns(_on_cut_columns, problem, start, goal, has_cheap_steps=_suits_rows(problem))


def _on_cut_columns(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.dual.ascent import dual_ascent
    from hingeline.solvers.proximal.newton import proximal_newton

    if _suits_rows(problem):
        for iterate in dual_ascent(problem, start, goal, pulled=True, is_last=False):
            yield iterate
        start = iterate.state() if iterate.error < _ASTRAY else start
    yield from in_stages(partial(proximal_newton, by_columns=True), problem, start, goal, rows_a_weight=1)


def _suits_rows(problem: Problem) -> bool:
    """A sweep of the rows then gains as much as several of the columns, and threads can share it."""
    is_one_problem = problem.shape[1] == 1 or problem.loss.joint  # classes would have to share a pull
    return (
        is_one_problem and A_STEP.is_met(problem) and has_a_costly_gram(problem) and has_unlike_rows(problem)
    )


PROXIMAL_NEWTON = Solver("newton", _by_blocks, needs=(KINKED_PENALTY,))
COORDINATE = Solver("coordinate", _by_coordinates, needs=(IN_MEMORY, KINKED_PENALTY))
