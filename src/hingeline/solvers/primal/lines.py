"""The problem along a line, for a search: by whole passes, or from the rows' scores and their changes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from hingeline.base.arrays import Array
from hingeline.data.block import Block
from hingeline.data.rows import MemoryRows, Sums
from hingeline.objective.losses import Loss
from hingeline.solvers.probe import Probe, smoothed_loss
from hingeline.solvers.smoothed import Evaluation


class Trial(NamedTuple):
    """Of each independent problem. The slope is that just behind the point."""

    value: np.ndarray
    slope: np.ndarray


class ByPasses:
    """Each trial also gives the gradient, which suits a search that nearly always takes its first."""

    def __init__(self, here: Evaluation, direction: np.ndarray) -> None:
        self._here, self._direction, self.passes = here, direction, 0

    def at(self, step: np.ndarray) -> Trial:
        self._step, self._last = step, self._here.smooth.evaluate(self._here.theta + step * self._direction)
        self.passes += 1
        return Trial(self._last.value, self._last.slope(self._direction, behind=True))

    def end(self, step: np.ndarray) -> Evaluation:
        if step is not self._step:
            self.at(step)
        return self._last


class ByScores:
    """For one output. Any number of trials cost one pass: a product before them, and one after."""

    passes = 1

    def __init__(self, here: Evaluation, direction: np.ndarray) -> None:
        assert isinstance(here.scored, MemoryRows)
        self._here, self._direction, self._probe = here, direction, here.probe
        self._rows, self._whole_step = here.scored.update(
            partial(_noting_changes, self._probe, here.smooth.probe(direction))
        )
        self._penalty = here.smooth.problem.penalty.along(here.theta[:-1], direction[:-1])

    def at(self, step: np.ndarray) -> Trial:
        length = float(step[0])
        costs, slopes = (
            self._whole_step
            if length == 1
            else self._rows.briefly().sum(partial(_trial, self._probe, length))
        )
        penalty, penalty_slope = self._penalty(length)
        return Trial(costs + penalty, slopes + penalty_slope)

    def end(self, step: np.ndarray) -> Evaluation:
        theta = self._here.theta + step * self._direction
        return self._here.smooth.evaluate(theta, self._rows, partial(_moved_scores, float(step[0])))


def _noting_changes(probe: Probe, direction: Probe, block: Block) -> tuple[Block, Sums]:
    """Every search tries the whole step first, which is done while the threads are awake."""
    block = block._replace(notes=direction.all_scores(block))
    return block, _trial(probe, 1.0, block)


def _moved_scores(step: float, block: Block) -> Array:
    return block.scores + (block.notes if step == 1 else step * block.notes)


def _trial(probe: Probe, step: float, block: Block) -> Sums:
    return probe.by_rows(_cost_and_slope, block, block.scores, block.notes, step)


def _cost_and_slope(
    scores: Array,
    loss: Loss,
    labels: Array,
    weights: Array,
    anchor: Array,
    sigma: float,
    changes: Array,
    step: float,
) -> tuple[Array, Array]:
    targets, _, costs, a = smoothed_loss(scores + step * changes, loss, labels, anchor, sigma)
    return weights @ costs, weights @ (loss.form.gradient(a, targets) * changes)
