"""Proximal Newton steps for L1: each minimises a quadratic model plus the L1 term, so zeros are exact.

With `BlockModel` it needs only sums over blocks, so it runs wherever the rows live.
"""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

import numpy as np

from hingeline.problem import Problem
from hingeline.solvers.block_model import BlockModel
from hingeline.solvers.costs import Ledger
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.line_search import line_search
from hingeline.solvers.newton import StallWatch, growth
from hingeline.solvers.smoothed import Evaluation, Smoothed


class Model(Protocol):
    ledger: Ledger

    def minimum(self, here: Evaluation) -> np.ndarray:
        """The θ at which the model plus the L1 term is least, or nearly."""

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        """Learn from a step and the change of gradient that it made."""

    def forget(self) -> None:
        """Drop what was learnt, as the function has changed."""


def proximal_newton(problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    smooth = Smoothed(problem, start, goal)
    model = BlockModel(smooth, start and start.memory)
    for here, error in proximal_steps(smooth, smooth.begin(start), model):
        yield Iterate(here.objective, here.gap, partial(smooth.propose, here.theta, model.ledger), error)


def proximal_steps(smooth: Smoothed, here: Evaluation, model: Model) -> Iterator[tuple[Evaluation, float]]:
    """`here` and each later point, with a guess at its relative error, until rounding allows no better."""
    watch, decrease, steps, ledger = StallWatch(), np.inf, 0, model.ledger
    while True:
        yield here, (3 * decrease + here.slack) / here.objective
        direction = model.minimum(here) - here.theta
        decrease = -smooth.slope(here, direction).sum() / 2
        if smooth.wants_tightening(here, decrease):
            smooth.tighten(here, growth(ledger.is_newton, steps, smooth.sigma))
            here, decrease, steps = smooth.evaluate(here.theta), np.inf, 0
            ledger.spend(5)
            model.forget()
            watch.new_function()
            continue
        there, passes = line_search(smooth, here, direction, flatness=0.5 if ledger.is_newton else 0.9)
        ledger.spend(passes)
        decrease = max(0.0, (here.value - there.value).sum()) if passes == 1 else np.inf
        model.remember(there.theta - here.theta, there.gradient - here.gradient)
        here, steps = there, steps + 1
        if watch.stalled(here, smooth.bits, patience=2 if ledger.is_newton else 10):
            if smooth.bits == 64:
                return
            smooth.use_precision(64)
            here, watch = smooth.evaluate(here.theta), StallWatch()
