"""L-BFGS on the smoothed problem, over a preconditioner that at its strongest makes it Newton's method.

It needs only sums over blocks, so it runs wherever the rows live. See Nocedal and Wright, chapters 3 and 7.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.problem import Problem
from hingeline.solvers.descent import descent
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.preconditioners import Preconditioner
from hingeline.solvers.smoothed import Evaluation, Smoothed

_MOST_PAIRS = 20
_MOST_PAIR_VALUES = 1 << 23


def newton(problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    smooth = Smoothed(problem, start, goal)
    best = smooth.begin(start)
    preconditioner = Preconditioner(problem, start and start.memory)
    for here, error, steps in descent(smooth, best, _Memory(smooth, preconditioner)):
        near = steps and not preconditioner.ledger.is_newton and here.gap < 100 * goal.gap
        best = smooth.blend(best, here) if near else here
        yield Iterate(best.objective, best.gap, partial(smooth.propose, best.theta, preconditioner), error)


class _Memory:
    """Recent steps and changes of gradient. Each independent problem has its own inner products."""

    def __init__(self, smooth: Smoothed, preconditioner: Preconditioner) -> None:
        self._smooth, self._dot, self._preconditioner = smooth, smooth.dot, preconditioner
        self.ledger = preconditioner.ledger
        n_weights = smooth.problem.shape[0] * smooth.problem.shape[1]
        self._pairs: deque[tuple[np.ndarray, np.ndarray, np.ndarray]]
        self._pairs = deque(maxlen=min(_MOST_PAIRS, max(4, _MOST_PAIR_VALUES // n_weights)))
        self._age, self._scale = 0, np.ones(1)
        self._joint = smooth.loss.joint

    def forget(self, keep: int = 0) -> None:
        self._age = 0
        while len(self._pairs) > keep:
            self._pairs.popleft()

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        self._preconditioner.note_step(step, change)
        product = self._dot(step, change)
        self._pairs.append(
            (step, change, np.divide(1, product, out=np.zeros_like(product), where=product > 1e-290))
        )

    def direction(self, here: Evaluation) -> np.ndarray:
        if self._preconditioner.renew_if_due(self._smooth, here):
            self.forget(keep=_MOST_PAIRS // 2 if self._joint and not self.ledger.is_newton else 0)
        direction, amounts = -here.gradient, []
        for step, change, inverse in reversed(self._pairs):
            amounts.append(inverse * self._dot(step, direction))
            direction -= amounts[-1] * change
        direction = self._precondition(direction)
        if self._pairs:
            # The scale drifts slowly, and measuring it doubles the preconditioner's cost.
            if self._age % 4 == 0:
                _, change, inverse = self._pairs[-1]
                curvature = inverse * self._dot(change, self._precondition(change))
                self._scale = np.where(curvature > 0, curvature, 1)
            direction /= self._scale
            self._age += 1
        for (step, change, inverse), amount in zip(self._pairs, reversed(amounts), strict=True):
            direction += (amount - inverse * self._dot(change, direction)) * step
        return direction

    def _precondition(self, gradient: np.ndarray) -> np.ndarray:
        """A joint loss ignores a shift of all classes, so under L2 the best weights sum to 0 over them."""
        result = np.ascontiguousarray(self._preconditioner(gradient))
        if self._joint:
            result -= result.mean(axis=1, keepdims=True)
        return result
