"""For a penalty with kinks: proximal Newton on all the columns; or that and dual ascent on a growing set."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import ASTRAY, IN_MEMORY, KINKED_PENALTY, Goal, Iterate, Solver
from hingeline.solvers.curvature.costs import has_costly_grams
from hingeline.solvers.dual import A_STEP, under_a_pull
from hingeline.solvers.projection import huge_columns
from hingeline.solvers.proximal.stages import in_stages
from hingeline.solvers.state import State

# Sweeps are many and Newton's steps few, so under a `max_iter` each cut's sweeps leave room for those.
_FEWEST_STEPS, _CUTS = 100, 4


def _by_blocks(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.primal.sample_start import from_a_sample
    from hingeline.solvers.proximal.newton import proximal_newton

    return from_a_sample(partial(in_stages, partial(proximal_newton, by_columns=False)), problem, start, goal)


def _by_coordinates(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.proximal.growing import on_growing_columns

    return on_growing_columns(_by_rows_then_columns, problem, start, goal, partial(_suits_rows, goal=goal))


def _by_rows_then_columns(
    problem: Problem, start: State | None, goal: Goal, n_columns: int
) -> Iterator[Iterate]:
    from hingeline.solvers.proximal.newton import proximal_newton

    if _suits_rows(problem, goal, n_columns):
        for iterate in islice(under_a_pull(problem, start, goal), goal.most_steps // _CUTS):
            yield iterate
        start = iterate.state() if iterate.error < ASTRAY else start
    yield from in_stages(partial(proximal_newton, by_columns=True), problem, start, goal, rows_a_weight=1)


def _suits_rows(problem: Problem, goal: Goal, n_columns: int | None = None) -> bool:
    """A sweep of the rows then gains as much as several of the columns, and threads can share it."""
    is_one_problem = problem.shape[1] == 1 or problem.loss.joint  # classes would have to share a pull
    may_run = is_one_problem and goal.most_steps >= _FEWEST_STEPS and A_STEP.is_met(problem)
    may_prove = problem.loss.shape.kinked or not len(huge_columns(problem))  # the columns settle those sooner
    return may_run and problem.is_sparse and may_prove and has_costly_grams(problem, n_columns)


PROXIMAL_NEWTON = Solver("newton", _by_blocks, needs=(KINKED_PENALTY,))
COORDINATE = Solver("coordinate", _by_coordinates, needs=(IN_MEMORY, KINKED_PENALTY))
