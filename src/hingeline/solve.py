"""The driver. It owns tolerance, limits, history and progress, and believes only the certificate."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hingeline.certificate import Certificate, Witness, certify
from hingeline.fitted import Progress
from hingeline.problem import Problem
from hingeline.settings import Settings
from hingeline.solvers.choice import default_max_iter, solvers_for
from hingeline.solvers.iterate import Goal, Iterate, Proposal

_ROUNDING_GAP = 1e-13
_ASTRAY = 0.5  # a gap at which a solver's last point is no better than a fresh start
_PATIENCE = 100  # iterations of chasing digits beyond `tol` with no gain
_NEAR_ROUNDING_GAP = 1e-9  # a solver that ends here has met its own rounding, and needs no successor


@dataclass(frozen=True)
class Solution:
    proposal: Proposal
    objective: float  # the user's: C times the problem's
    gap: float
    history: list[Progress]
    solver: str
    out_of_iterations: bool


def solve(
    problem: Problem,
    settings: Settings,
    start: Proposal | None = None,
    callback: Callable[[Progress], object] | None = None,
    rough: float | None = None,
    watch: Callable[[Iterate], None] | None = None,
) -> Solution:
    """Run solvers until the certified gap is at most `settings.tol`, or they can do no more.

    With `rough`, stop when the solver reckons its relative error is that small, and prove nothing.
    """
    exact = problem.is_small and settings.solver != "sgd"
    wanted = min(settings.tol, _ROUNDING_GAP) if exact else settings.tol
    goal = Goal(rough or wanted * 0.9)
    max_iter = settings.max_iter or default_max_iter(problem, settings)
    history: list[Progress] = []
    began = time.perf_counter()
    best: tuple[float, Proposal] | None = None  # chasing a small problem's last digits can lose ground
    best_turn = 0

    def record(objective: float, gap: float, *, amend: bool = False) -> None:
        if amend:
            history.pop()
        history.append(Progress(len(history) + 1, time.perf_counter() - began, problem.C * objective, gap))
        if callback is not None:
            callback(history[-1])

    for name, iterate in _iterates(problem, settings, start, goal):  # noqa: B007 (the last is reported)
        proof = None
        if watch is not None:
            watch(iterate)
        if exact and not rough and iterate.gap < (best[0] if best else 0.1):
            best, best_turn = (iterate.gap, iterate.propose()), len(history)
        if rough and (min(iterate.gap, iterate.error) <= rough or len(history) + 1 >= max_iter):
            break
        if iterate.gap <= goal.gap:
            proof = _prove(problem, iterate.propose())
            record(proof[1].primal, proof[1].gap)
            if proof[1].gap <= wanted or (proof[1].gap <= settings.tol and iterate.gap < _ROUNDING_GAP / 100):
                break
            # The solver's reckoning was too hopeful, so ask that much more of it.
            goal.gap = max(iterate.gap, 1e-16) * min(0.7, max(0.01, wanted / proof[1].gap))
        else:
            record(iterate.objective, iterate.gap)
        adrift = best is not None and best[0] <= settings.tol / 10 and len(history) > best_turn + _PATIENCE
        if adrift or len(history) >= max_iter:
            break
    if rough:
        record(iterate.objective, iterate.gap)
        return Solution(iterate.propose(), history[-1].objective, iterate.gap, history, name, False)
    proofs = [proof or _prove(problem, iterate.propose())]
    if best and proofs[0][1].gap > max(wanted, best[0]):
        proofs.append(_prove(problem, best[1]))
    proposal, certificate = min(proofs, key=lambda each: each[1].gap)
    if proof is None or certificate is not proof[1]:
        record(certificate.primal, certificate.gap, amend=True)
    return Solution(
        proposal, problem.C * certificate.primal, certificate.gap, history, name, len(history) >= max_iter
    )


def _iterates(
    problem: Problem, settings: Settings, start: Proposal | None, goal: Goal
) -> Iterator[tuple[str, Iterate]]:
    """When a solver gives up, the next carries on from its last point, unless that has gone astray."""
    plan = solvers_for(problem, settings)
    for place, (name, solver) in enumerate(plan, 1):
        goal.last_resort = place == len(plan)
        for iterate in solver(problem, start, goal):
            yield name, iterate
        if not goal.last_resort and iterate.gap < _ASTRAY:
            start = iterate.propose()
            if iterate.gap <= _NEAR_ROUNDING_GAP and _prove(problem, start)[1].gap <= settings.tol:
                return


def _prove(problem: Problem, proposal: Proposal) -> tuple[Proposal, Certificate]:
    return proposal, certify(
        problem, proposal.point, proposal.witness or Witness(problem.rows, proposal.point)
    )
