"""The loop that the primal solvers share: take a direction, and search along it or move the anchors."""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

import numpy as np

from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.curvature.ledger import Ledger
from hingeline.solvers.primal.anchors import Anchors
from hingeline.solvers.primal.line_search import line_search
from hingeline.solvers.smoothed import Evaluation
from hingeline.solvers.state import State

MOST_PAIRS = 20  # of a step and its change of gradient, in a model; older ones describe another Hessian
_STEPS_LEFT = 3  # the error is about this many times the last decrease, if each step gains a quarter
_ANCHOR_PASSES = 5  # moving the anchors changes the Hessian as much as several steps do
_NEWTON_PATIENCE, _PATIENCE = 2, 10  # idle steps; an inexact model needs some to learn a new direction
_CLOSING = 0.9  # a smaller fall of the gap may be noise
_VALUE_NOISE = {32: 1e-6, 64: 1e-13}  # by working precision
_FLOAT32_STEP = 1e-5  # of the weights' size: a shorter step keeps only two digits


class Model(Protocol):
    ledger: Ledger

    def direction(self, here: Evaluation) -> np.ndarray:
        """The step to where a quadratic model, plus any kinked penalty, is least or nearly so."""

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        """Learn from a step and the change of gradient that it made."""

    def forget(self) -> None:
        """Drop what was learnt, as the function has changed."""

    def state(self, here: Evaluation) -> State:
        """With what a later fit can use of this model."""


def descent(here: Evaluation, model: Model, goal: Goal) -> Iterator[tuple[Iterate, Evaluation]]:
    """`here` and each later point, until rounding allows no better."""
    watch, anchors, decrease, ledger = StallWatch(), Anchors(), np.inf, model.ledger
    while True:
        error = (_STEPS_LEFT * decrease + here.slack) / here.objective
        yield Iterate(here.objective, here.gap, partial(model.state, here), error), here
        direction = model.direction(here)
        if anchors.are_due(here, direction, goal):
            here, decrease = anchors.moved(here, ledger.is_newton), np.inf
            ledger.spend(_ANCHOR_PASSES)
            model.forget()
            watch.value = np.inf  # it is another function's
            continue
        there, passes = line_search(here, direction, ledger.is_newton)
        ledger.spend(passes)
        decrease = max(0.0, (here.value - there.value).sum()) if passes == 1 else np.inf
        model.remember(there.theta - here.theta, there.gradient - here.gradient)
        blurred, here = _is_lost_in_float32(here, there, goal), there
        if blurred or watch.stalled(here, _NEWTON_PATIENCE if ledger.is_newton else _PATIENCE):
            if here.smooth.bits == 64:
                return
            here, watch = here.smooth.in_precision(64).evaluate(here.theta), StallWatch()


def _is_lost_in_float32(here: Evaluation, there: Evaluation, goal: Goal) -> bool:
    """Whether a step was too small for float32, and did not bring the goal near."""
    if here.smooth.bits == 64 or there.gap < max(goal.gap, here.gap / 2):
        return False
    moved, size = (np.abs(each * here.smooth.scale).max() for each in (there.theta - here.theta, here.theta))
    return bool(moved < _FLOAT32_STEP * size)


class StallWatch:
    """Notices when neither the value nor the gap has fallen by more than rounding for some steps."""

    value, _gap, _idle = np.inf, np.inf, 0

    def stalled(self, here: Evaluation, patience: int) -> bool:
        value = here.value.sum()
        fell = value < self.value - _VALUE_NOISE[here.smooth.bits] * abs(value)
        closed = here.gap < _CLOSING * self._gap
        self.value, self._gap = value if fell else self.value, here.gap if closed else self._gap
        self._idle = 0 if fell or closed else self._idle + 1
        return self._idle >= patience
