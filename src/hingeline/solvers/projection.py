"""Repairs a dual point on huge columns, such as timestamps.

Their weights are too small for the penalty to matter, so their gradients should be nearly 0. But the last
digit of a score, times such a column, is a gradient far above the penalty: no point's slopes are good enough.
So the multipliers themselves are moved, as a Newton step on those weights would move them, and by as little.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hingeline.base.arrays import like, to_host
from hingeline.data import matrix
from hingeline.data.block import Block, add_up, stacked
from hingeline.data.rows import Sums
from hingeline.objective.certificate import Witness, with_multipliers
from hingeline.objective.losses import Curvature, Loss
from hingeline.objective.losses.shapes import SHAPES
from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.factors import Inverse
from hingeline.solvers.state import State

_HUGE = 1e8  # a mean square, times C; a solver's own steps can settle the gradient of a smaller column
_MOST_COLUMNS, _MOST_JOINT_WEIGHTS = 32, 2_000  # so that the Hessian costs about as much as a few steps
_ROUNDS = 2  # each gains the digits that the Hessian's rounding allows
_RIDGE = 1e-13  # of the diagonal, for the directions in which the loss is flat


def huge_columns(problem: Problem) -> np.ndarray:
    if problem.C * (problem.columns.roughly.variance + problem.columns.roughly.mean**2).max() < _HUGE:
        return np.zeros(0, np.intp)
    room = min(
        _MOST_COLUMNS, _MOST_JOINT_WEIGHTS // problem.shape[1] if problem.loss.joint else _MOST_COLUMNS
    )
    huge = np.flatnonzero(problem.C * problem.spread >= _HUGE)
    return np.sort(huge[np.argsort(-problem.spread[huge])[:room]])


def projected(problem: Problem, state: State, columns: np.ndarray) -> State:
    """With multipliers that give these columns, and the intercept, no gradient."""
    witness, loss = state.witness_for(problem), problem.loss
    # A kink has no curvature to go by. That of its smooth cousin keeps multipliers near a bound inside it.
    metric = replace(loss, shape=SHAPES["softmax"][loss.shape.coupled]) if loss.shape.kinked else loss
    projection, rows = _Projection(loss, metric), with_multipliers(problem, state.point, witness)
    rows, _ = rows.update(partial(_noting_columns, columns, problem.centre[columns], problem.fit_intercept))
    (hessian,) = rows.sum(projection.hessian)
    inverse = Inverse(hessian, _RIDGE * np.einsum("...ii->...i", hessian))
    for _ in range(_ROUNDS):
        gradient = rows.sum(projection.gradient)[0].T
        step = inverse.times(gradient.reshape(*hessian.shape[:-1], 1)).reshape(gradient.shape).T
        rows, _ = rows.update(partial(projection.moved, step))
    return replace(state, witness=Witness(rows, None, witness.sigma))


def _noting_columns(
    columns: np.ndarray, centre: np.ndarray, has_intercept: bool, block: Block
) -> tuple[Block, Sums]:
    X = stacked([to_host(matrix.some_columns(chunk.X, columns)) - centre for chunk in block.chunks(1)])
    return block._replace(notes=np.c_[X, np.ones(len(X))] if has_intercept else X), ()


@dataclass(frozen=True)
class _Projection:
    """Sums over a block whose anchors are the multipliers, and whose notes are the few columns, in NumPy."""

    loss: Loss
    metric: Loss

    def gradient(self, block: Block) -> Sums:
        form = self.loss.form
        return add_up(
            (X.T @ form.gradient(a, form.targets(labels, a), weights),)
            for X, labels, weights, _, a, *_ in self._chunks(block)
        )

    def hessian(self, block: Block) -> Sums:
        """One for each class, or for a joint loss the whole, class by class."""
        return add_up(
            (self._hessian(chunk.X, self._curvature(chunk, chunk.weights)),) for chunk in self._chunks(block)
        )

    def moved(self, step: np.ndarray, block: Block) -> tuple[Block, Sums]:
        moved = []
        for chunk in self._chunks(block):
            (h, m, c), fall = self._curvature(chunk, np.ones(len(chunk.X))), (step.T @ chunk.X.T).T
            targets, change = self.loss.form.targets(chunk.labels, fall), h * fall
            if m is None:
                change *= targets
            else:  # a rival's multiplier is its gradient
                change -= m * (c * fall).sum(axis=1, keepdims=True) + c * (m * fall).sum(
                    axis=1, keepdims=True
                )
            moved.append(self.loss.feasible(chunk.anchor - change, targets))
        return block._replace(anchor=like(stacked(moved), block.weights)), ()

    def _curvature(self, chunk: Block, weights: np.ndarray) -> Curvature:
        return self.metric.curvature(
            chunk.anchor, self.loss.form.targets(chunk.labels, chunk.anchor), weights
        )

    @staticmethod
    def _hessian(X: np.ndarray, curvature: Curvature) -> np.ndarray:
        blocks = (curvature.h.T[:, None, :] * X.T) @ X
        if curvature.m is None or curvature.c is None:
            return blocks
        m, c = ((part[:, :, None] * X[:, None, :]).reshape(len(X), -1) for part in (curvature.m, curvature.c))
        whole = -(m.T @ c)
        whole += whole.T.copy()
        classes = np.arange(len(blocks))
        whole.reshape(len(blocks), X.shape[1], len(blocks), -1)[classes, :, classes] += blocks
        return whole

    def _chunks(self, block: Block) -> Iterator[Block]:
        for chunk in block.chunks(self.loss.n_outputs):
            anchor = np.asfortranarray(to_host(chunk.anchor))  # sums along a short row are then quick
            yield Block(chunk.notes, to_host(chunk.labels), to_host(chunk.weights), None, anchor)
