"""What passes between the driver and a solver."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from hingeline.certificate import Point, Witness
from hingeline.problem import Problem


class Proposal(NamedTuple):
    """A point with the evidence for it. It is also all that a later solve needs to carry on from here."""

    point: Point
    witness: Witness | None = None
    memory: Any = None  # the solver's own: a preconditioner, a ledger or multipliers


class Iterate(NamedTuple):
    """The solver's own reckoning, which tells the driver when a certificate is worth its cost."""

    objective: float
    gap: float
    propose: Callable[[], Proposal]  # valid until the solver's next step
    error: float = math.inf  # a guess at the true relative error, where that is well below the gap


@dataclass
class Goal:
    """The gap, as the solver reckons it, at which the driver will next look. The driver may lower it."""

    gap: float
    last_resort: bool = False  # no other solver follows, so carry on while there is any progress


Solver = Callable[[Problem, Proposal | None, Goal], Iterator[Iterate]]


def first_within(iterates: Iterator[Iterate], error: float, most_steps: int, doubt: float = 1) -> Iterate:
    """The first whose gap, or `doubt` times its guessed error, is that small; or else the last allowed."""
    for iterate in islice(iterates, most_steps):
        if min(iterate.gap, doubt * iterate.error) <= error:
            break
    return iterate
