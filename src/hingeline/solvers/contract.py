"""What a solver declares, and what passes between it and the driver."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from hingeline.objective.problem import Problem
from hingeline.solvers.state import State

ASTRAY = 0.5  # a relative error at which a solver's last point is no better than a fresh start


class Iterate(NamedTuple):
    """The solver's own estimates, which tell the driver when a certificate is worth its cost."""

    objective: float
    gap: float
    state: Callable[[], State]  # valid until the solver's next step
    error: float = math.inf  # a guess at the true relative error, where that is well below the gap


@dataclass
class Goal:
    """The estimated gap at which the driver will next look. The driver may lower it."""

    gap: float
    is_rough: bool = False  # a guessed error this small will do as well
    last_resort: bool = False  # no other solver follows, so carry on while there is any progress
    most_steps: int = sys.maxsize  # of all the solvers together


Run = Callable[[Problem, State | None, Goal], Iterator[Iterate]]


class Need(NamedTuple):
    words: str  # they follow "it needs"
    is_met: Callable[[Problem], bool]


IN_MEMORY = Need("the data in this computer's memory", lambda problem: problem.whole is not None)
SMOOTH_PENALTY = Need("l1_ratio=0", lambda problem: not problem.penalty.kinked)
KINKED_PENALTY = Need("l1_ratio above 0", lambda problem: problem.penalty.kinked)


class Solver(NamedTuple):
    """`run` imports what it needs itself, so that start-up pays only for the solver that is chosen."""

    name: str
    run: Run
    needs: tuple[Need, ...]

    def unmet(self, problem: Problem) -> Need | None:
        return next((need for need in self.needs if not need.is_met(problem)), None)


def first_within(iterates: Iterator[Iterate], error: float, most_steps: int, doubt: float = 1) -> Iterate:
    """The first whose gap, or `doubt` times its guessed error, is that small; or else the last allowed."""
    for iterate in islice(iterates, most_steps):
        if min(iterate.gap, doubt * iterate.error) <= error:
            break
    return iterate
