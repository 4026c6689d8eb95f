"""L-BFGS on the smoothed problem, over a preconditioner that at its strongest makes it Newton's method.

It needs only sums over blocks, so it runs wherever the rows live. See Nocedal and Wright, chapters 3 and 7.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.curvature.preconditioners import Preconditioner
from hingeline.solvers.precision import working_bits
from hingeline.solvers.primal.descent import MOST_PAIRS, descent
from hingeline.solvers.smoothed import Evaluation, Smoothed
from hingeline.solvers.state import State

_FEWEST_PAIRS, _MOST_PAIR_VALUES = 4, 1 << 23  # with a large model, the pairs would cost more than a pass
_STEPS_A_SCALE = 4  # the scale drifts slowly, and measuring it doubles the preconditioner's cost


def lbfgs(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    if start is not None and problem.loss.joint:  # no step changes the weights' sum over the classes
        W, b = start.point
        start = replace(start, point=Point(W - W.mean(axis=1, keepdims=True), b))
    here = Smoothed.of(problem, start, working_bits(problem, goal.gap)).begin(start)
    model = _Memory(problem, Preconditioner(problem, start.preconditioner if start else None))
    return (iterate for iterate, _ in descent(here, model, goal))


class _Memory:
    """Recent steps and changes of gradient. Each independent problem has its own inner products."""

    def __init__(self, problem: Problem, preconditioner: Preconditioner) -> None:
        self._dot, self._joint = problem.dot, problem.loss.joint
        self.preconditioner, self.ledger = preconditioner, preconditioner.ledger
        room = min(MOST_PAIRS, max(_FEWEST_PAIRS, _MOST_PAIR_VALUES // problem.n_weights))
        self._pairs: deque[tuple[np.ndarray, np.ndarray, np.ndarray]] = deque(maxlen=room)
        self._age, self._scale = 0, np.ones(1)

    def state(self, here: Evaluation) -> State:
        return here.state(preconditioner=self.preconditioner)

    def forget(self, keep: int = 0) -> None:
        self._age = 0
        while len(self._pairs) > keep:
            self._pairs.popleft()

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        product = self._dot(step, change)
        inverse = np.divide(1, product, out=np.zeros_like(product), where=product > 1e-290)  # or it overflows
        self._pairs.append((step, change, inverse))

    def direction(self, here: Evaluation) -> np.ndarray:
        if self.preconditioner.renew_if_due(here):
            # The pairs know how classes offset each other, and columns too, which a diagonal does not.
            useful = self.preconditioner.is_diagonal or (self._joint and not self.ledger.is_newton)
            self.forget(keep=MOST_PAIRS // 2 if useful and self.ledger.passes > 1 else 0)
        direction, amounts = -here.gradient, []
        for step, change, inverse in reversed(self._pairs):
            amounts.append(inverse * self._dot(step, direction))
            direction -= amounts[-1] * change
        direction = self._precondition(direction)
        if self._pairs:
            if self._age % _STEPS_A_SCALE == 0:
                _, change, inverse = self._pairs[-1]
                curvature = inverse * self._dot(change, self._precondition(change))
                self._scale = np.where(curvature > 0, curvature, 1)
                self.preconditioner.note_curvature(curvature.mean())
            direction /= self._scale
            self._age += 1
        for (step, change, inverse), amount in zip(self._pairs, reversed(amounts), strict=True):
            direction += (amount - inverse * self._dot(change, direction)) * step
        return direction

    def _precondition(self, gradient: np.ndarray) -> np.ndarray:
        """A joint loss ignores a shift of all classes, so under L2 the best weights sum to 0 over them."""
        result = np.ascontiguousarray(self.preconditioner(gradient))
        if self._joint:
            result -= result.mean(axis=1, keepdims=True)
        return result
