"""L-BFGS on the smoothed problem, over a preconditioner that at its strongest makes it Newton's method.

It needs only sums over blocks, so it runs wherever the rows live. See Nocedal and Wright, chapters 3 and 7.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.problem import Problem
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.line_search import line_search
from hingeline.solvers.preconditioners import Preconditioner
from hingeline.solvers.smoothed import Evaluation, Smoothed

_MOST_PAIRS = 20
_MOST_PAIR_VALUES = 1 << 23


def newton(problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    smooth = Smoothed(problem, start, goal)
    best = here = smooth.begin(start)
    preconditioner = Preconditioner(problem, start and start.memory)
    memory = _Memory(smooth, preconditioner)
    watch, decrease, steps, ledger = StallWatch(), np.inf, 0, preconditioner.ledger
    while True:
        near = not ledger.is_newton and here.gap < 100 * goal.gap
        best = smooth.blend(best, here) if near else here
        error = (3 * decrease + here.slack) / here.objective
        yield Iterate(best.objective, best.gap, partial(smooth.propose, best.theta, preconditioner), error)
        if preconditioner.renew_if_due(smooth, here):
            memory.forget(keep=10 if problem.loss.joint and not ledger.is_newton else 0)
        direction = memory.direction(here.gradient)
        decrease = -smooth.dot(here.gradient, direction).sum() / 2
        if smooth.wants_tightening(here, decrease):
            smooth.tighten(here, growth(ledger.is_newton, steps, smooth.sigma))
            steps = 0
            best = here = smooth.evaluate(here.theta)
            ledger.spend(5)  # the Hessian has changed as much as in several steps
            memory.forget()
            watch.new_function()
            decrease = np.inf
            continue
        there, passes = line_search(smooth, here, direction, flatness=0.5 if ledger.is_newton else 0.9)
        ledger.spend(passes)
        decrease = max(0.0, (here.value - there.value).sum()) if passes == 1 else np.inf
        memory.remember(there.theta - here.theta, there.gradient - here.gradient)
        here, steps = there, steps + 1
        if watch.stalled(here, smooth.bits, patience=2 if ledger.is_newton else 10):
            if smooth.bits == 64:
                return
            smooth.use_precision(64)
            here, watch = smooth.evaluate(here.theta), StallWatch()


def growth(is_newton: bool, steps: int, sigma: float) -> float:
    """A sharper kink makes the anchors converge faster, and L-BFGS, between their moves, slower."""
    if is_newton:
        return 4
    return 2 if steps <= (12 if sigma < 3 else 3) else 1


class StallWatch:
    """Notices when neither the value nor the gap has fallen by more than rounding for some steps."""

    def __init__(self) -> None:
        self._value = self._gap = np.inf
        self._idle = 0

    def new_function(self) -> None:
        self._value = np.inf

    def stalled(self, here: Evaluation, bits: int, patience: int) -> bool:
        value = here.value.sum()
        fell = value < self._value - (1e-6 if bits == 32 else 1e-13) * abs(value)
        closed = here.gap < 0.9 * self._gap
        self._value, self._gap = value if fell else self._value, here.gap if closed else self._gap
        self._idle = 0 if fell or closed else self._idle + 1
        return self._idle >= patience


class _Memory:
    """Recent steps and changes of gradient. Each independent problem has its own inner products."""

    def __init__(self, smooth: Smoothed, preconditioner: Preconditioner) -> None:
        self._dot, self._preconditioner = smooth.dot, preconditioner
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
        product = self._dot(step, change)
        self._pairs.append(
            (step, change, np.divide(1, product, out=np.zeros_like(product), where=product > 1e-290))
        )

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        direction, amounts = -gradient, []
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
