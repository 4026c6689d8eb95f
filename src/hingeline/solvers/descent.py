"""The loop that the primal solvers share: take a direction, search along it, and tighten a kink."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from hingeline.solvers.costs import Ledger
from hingeline.solvers.line_search import line_search
from hingeline.solvers.smoothed import Evaluation, Smoothed

_TIGHTENING_PASSES = 5  # moving the anchors changes the Hessian as much as several steps do


class Model(Protocol):
    ledger: Ledger

    def direction(self, here: Evaluation) -> np.ndarray:
        """The step to where a quadratic model, plus any L1 term, is least or nearly so."""

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        """Learn from a step and the change of gradient that it made."""

    def forget(self) -> None:
        """Drop what was learnt, as the function has changed."""


def descent(smooth: Smoothed, here: Evaluation, model: Model) -> Iterator[tuple[Evaluation, float, int]]:
    """`here` and each later point, until rounding allows no better.

    With each comes a guess at its relative error, and the steps taken since the anchors moved.
    """
    watch, decrease, steps, ledger = StallWatch(), np.inf, 0, model.ledger
    while True:
        yield here, (3 * decrease + here.slack) / here.objective, steps
        direction = model.direction(here)
        decrease = -smooth.slope(here, direction).sum() / 2
        if smooth.wants_tightening(here, decrease):
            smooth.tighten(here, _growth(ledger.is_newton, steps, smooth.sigma))
            here, decrease, steps = smooth.evaluate(here.theta), np.inf, 0
            ledger.spend(_TIGHTENING_PASSES)
            model.forget()
            watch.new_function()
            continue
        there, passes = line_search(smooth, here, direction, flatness=0.5 if ledger.is_newton else 0.9)
        ledger.spend(passes)
        decrease = max(0.0, (here.value - there.value).sum()) if passes == 1 else np.inf
        model.remember(there.theta - here.theta, there.gradient - here.gradient)
        blurred = smooth.is_lost_in_float32(here, there)
        here, steps = there, steps + 1
        if blurred or watch.stalled(here, smooth.bits, patience=2 if ledger.is_newton else 10):
            if smooth.bits == 64:
                return
            smooth.use_precision(64)
            here, watch = smooth.evaluate(here.theta), StallWatch()


def _growth(is_newton: bool, steps: int, sigma: float) -> float:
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
