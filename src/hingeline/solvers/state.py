"""Where a fit stands: all that is needed to certify it, to carry on, or to start at another C."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from hingeline.objective.certificate import Certificate, Point, Witness, certify
from hingeline.objective.problem import Problem

if TYPE_CHECKING:
    from hingeline.solvers.curvature.preconditioners import Preconditioner

# A preconditioner from a much smaller C barely moves the small columns, and the fit then looks finished.
_LONGEST_REUSE = 15


@dataclass(frozen=True)
class State:
    """Any solver starts from any state, and uses the fields that it knows."""

    C: float
    point: Point
    witness: Witness | None = None  # by default, the loss's slopes at the point
    multipliers: np.ndarray | None = None  # the dual solver's, (rows, outputs)
    preconditioner: "Preconditioner | None" = None
    passes: float = 0.0  # spent under L1: the next fit may be as hard, and repay costly curvature at once
    steepest: np.ndarray | None = None  # the largest gradient of the loss in each column's weights
    objective: float | None = None  # where a fit ended, which tells how hard the next will be
    # `replace` drops it, so it is never taken for the proof of another point.
    _proof: tuple[Problem, Certificate] | None = field(default=None, init=False, repr=False)

    def witness_for(self, problem: Problem) -> Witness:
        return self.witness or Witness(problem.rows, self.point)

    def certificate(self, problem: Problem) -> Certificate:
        if self._proof and self._proof[0] is problem:
            return self._proof[1]
        return self._certified(problem)[0]

    def proved(self, problem: Problem) -> "State":
        """With its certificate worked out, and the `steepest` gradients that came of that."""
        certificate, gradient = self._certified(problem)
        sizes = np.abs(gradient, out=gradient)
        state = replace(self, steepest=sizes[:, 0] if sizes.shape[1] == 1 else sizes.max(axis=1))
        object.__setattr__(state, "_proof", (problem, certificate))
        return state

    def _certified(self, problem: Problem) -> tuple[Certificate, np.ndarray]:
        return certify(problem, self.point, self.witness_for(problem))

    def bare(self) -> "State":
        """Without its large parts, for keeping as the `earlier` of `moved`."""
        return State(self.C, self.point, multipliers=self.multipliers, objective=self.objective)

    def moved(self, problem: Problem, earlier: "State | None" = None) -> "State":
        """A start for the same rows at `problem`'s C, extrapolated from an `earlier` fit if there is one.

        Weights grow about linearly in log C, and so do C times the multipliers.
        """
        C, point, multipliers = problem.C, self.point, self.multipliers
        growth: np.ndarray | float = 0.0
        if earlier is not None and earlier.C < self.C < C:
            share = min(1, math.log(C / self.C) / math.log(self.C / earlier.C))
            W, b = (new + share * (new - old) for new, old in zip(point, earlier.point, strict=True))
            point = Point(problem.penalty.stopped_at_kinks(point.W, W), b)
            if multipliers is not None and earlier.multipliers is not None:
                growth = share * (multipliers - earlier.multipliers * (earlier.C / self.C))
        if multipliers is not None:  # lowering them keeps them feasible
            multipliers = np.clip((multipliers + growth) * (self.C / C), 0, multipliers)
        witness = self.witness and replace(self.witness, sigma=0.0)  # the kink starts soft again
        preconditioner = None if _LONGEST_REUSE * self.C < C else self.preconditioner
        return State(
            C, point, witness, multipliers, preconditioner, self.passes, self.steepest, self.objective
        )


class Path:
    """What is kept of one problem's fits at other values of C, to start the next from."""

    def __init__(self) -> None:
        self._last: State | None = None
        self._earlier: State | None = None
        self._lowest: State | None = None

    def start_for(self, problem: Problem) -> State | None:
        """C is to be above the last, or below all so far."""
        nearest = self._lowest if self._last and self._last.C > problem.C else self._last
        return nearest and nearest.moved(problem, self._earlier)

    def add(self, state: State) -> None:
        self._earlier, self._last = self._last and self._last.bare(), state
        if self._lowest is None or self._lowest.C > state.C:
            self._lowest = state.bare()


def mean_state(states: list[State], trained: list[np.ndarray]) -> State:
    """Of fits at one C, each on its own `trained` rows. It is nearer than any to the fit on all rows."""
    W, b = (np.asarray(sum(parts) / len(states)) for parts in zip(*(s.point for s in states), strict=True))
    pairs = zip(states, trained, strict=True)
    known = [
        state.multipliers * (rows > 0)[:, None] for state, rows in pairs if state.multipliers is not None
    ]
    multipliers = np.mean(known, axis=0) if len(known) == len(states) else None
    return replace(states[-1], point=Point(W, b), witness=None, multipliers=multipliers)
