"""The one loop over a solver's iterates. It owns limits, history and progress."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from hingeline.fitted import Progress
from hingeline.objective.problem import Problem
from hingeline.settings import Settings
from hingeline.solvers.choice import better_solver, iteration_limit, solvers_for
from hingeline.solvers.contract import ASTRAY, Goal, Iterate, Solver
from hingeline.solvers.state import State
from hingeline.solvers.stopping import Certified, Rough, ToRounding, Verdict

_NEAR_ROUNDING_GAP = 1e-9  # a solver that ends here has met its own rounding, and needs no successor

Callback = Callable[[Progress], object] | None


@dataclass(frozen=True)
class Solution:
    state: State
    objective: float  # the user's: C times the problem's
    gap: float
    history: list[Progress]
    solver: str
    out_of_iterations: bool


def solve(
    problem: Problem,
    settings: Settings,
    start: State | None = None,
    callback: Callback = None,
    rough: float | None = None,
    watch: Callable[[Iterate], None] | None = None,
    finished: Callable[[Iterate], State] | None = None,
) -> Solution:
    """Run solvers until the certified gap is at most `settings.tol`, or they can do no more.

    With `rough`, stop when the solver estimates that its relative error is that small, and prove nothing.
    `finished` gives the state to certify and return, in place of an iterate's own.
    """
    proving = ToRounding if problem.is_small and settings.solver != "sgd" else Certified
    policy = Rough(rough) if rough else proving(problem, settings.tol)
    max_iter, began = iteration_limit(problem, settings), time.perf_counter()
    history: list[Progress] = []
    policy.goal.most_steps = max_iter

    def record(verdict: Verdict) -> None:
        seconds = time.perf_counter() - began
        history.append(Progress(len(history) + 1, seconds, problem.C * verdict.objective, verdict.gap))
        if callback is not None:
            callback(history[-1])

    for name, iterate in islice(_relay(problem, settings, start, policy.goal), max_iter):
        if watch is not None:
            watch(iterate)
        if finished is not None:
            iterate = iterate._replace(state=partial(finished, iterate))
        record(policy.judge(iterate))
        solver, last = name, iterate
        if policy.is_met:
            break
    final = policy.conclude(last)
    objective = problem.C * final.objective
    if (objective, final.gap) != (history[-1].objective, history[-1].gap):
        history.pop()
        record(final)
    assert final.state is not None
    state = replace(final.state, objective=final.objective)
    return Solution(state, objective, final.gap, history, solver, len(history) >= max_iter)


def shortfall(n_iter: int, gap: float, out_of_iterations: bool, settings: Settings) -> str:
    """What to tell the user of a fit that ended above `tol`."""
    if settings.solver != "auto":
        advice = "Use solver='auto'"
    elif out_of_iterations:
        advice = "Raise max_iter or lower C"
    else:
        advice = "Rounding error allows no better here: lower C, rescale the largest columns or raise tol"
    reached = f"a gap of {gap:.2g}, above tol={settings.tol:g}"
    return f"the fit stopped after {n_iter} iterations at {reached}. {advice}."


def _relay(
    problem: Problem, settings: Settings, start: State | None, goal: Goal
) -> Iterator[tuple[str, Iterate]]:
    """When a solver gives up, the next carries on from its last point, unless that has gone astray."""
    solvers = solvers_for(problem, settings, goal.is_rough, start.objective if start else None)
    if settings.solver == "auto" and len(solvers) == 1:
        if not (better := (yield from _until_outdone(solvers[0], problem, start, goal))):
            return
        solvers = [better, *solvers]
    for solver in solvers:
        goal.last_resort = solver is solvers[-1]
        for iterate in solver.run(problem, start, goal):
            yield solver.name, iterate
        if not goal.last_resort and iterate.gap < ASTRAY:
            start = iterate.state()
            if iterate.gap <= _NEAR_ROUNDING_GAP and start.certificate(problem).gap <= settings.tol:
                return


def _until_outdone(
    solver: Solver, problem: Problem, start: State | None, goal: Goal
) -> Generator[tuple[str, Iterate], None, Solver | None]:
    """Returns a solver that should be quicker, if one turns up while this one is still far off."""
    goal.last_resort = True
    for iterate in solver.run(problem, start, goal):
        yield solver.name, iterate
        if iterate.gap >= ASTRAY and (better := better_solver(problem, iterate.objective)):
            return better
    return None
