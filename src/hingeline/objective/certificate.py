"""The duality gap: a proof, in float64 on the user's own X, of how near a fit is to the optimum.

For any feasible multipliers a, with G the gradient that they stand for,

    D = Σ s·dual(a) − penalty*(−Xᵀ·(s·G))   ≤   the optimum   ≤   P(W, b).

A solver only suggests a; nothing that it computed is trusted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hingeline.base.arrays import Array, like, namespace
from hingeline.data import matrix
from hingeline.data.block import Block, add_up, stacked
from hingeline.data.rows import Rows, Sums
from hingeline.objective import balance
from hingeline.objective.losses import Loss
from hingeline.objective.penalty import Penalty
from hingeline.objective.problem import Problem

# Up to this many multipliers are kept from the first sweep for the second; more are worked out again.
_MOST_KEPT = 1 << 22
_FAR = 1e6  # a squared mean over the variance; a nearer column loses the intercept under three digits
# L1 needs the multipliers scaled down a little, so their dual is summed at these scales too.
SCALES = np.array([0.99, 0.999, 1.0])


class Point(NamedTuple):
    W: np.ndarray
    b: np.ndarray


@dataclass(frozen=True)
class Witness:
    """Suggested multipliers: the loss's slopes at `point`, smoothed about the rows' anchors by `sigma`.

    With no point, they are the anchors themselves.
    """

    rows: Rows
    point: Point | None
    sigma: float = 0.0


class Certificate(NamedTuple):
    primal: float
    dual: float

    @property
    def gap(self) -> float:
        if not (math.isfinite(self.primal - self.dual) and self.primal > 0):
            return 1.0  # something overflowed, and 0 is always a lower bound
        return min(1.0, max(0.0, 1 - self.dual / self.primal))


def certify(problem: Problem, point: Point, witness: Witness) -> Certificate:
    scales = tuple(SCALES.tolist()) if problem.penalty.kinked else (1.0,)
    sweep = _Sweep(problem.loss, point, witness.point, witness.sigma, scales)
    if problem.fit_intercept:
        keep = problem.rows.shape[0] * problem.loss.n_outputs <= _MOST_KEPT
        rows, (cost, flow) = witness.rows.update(partial(sweep.cost_and_flows, keep))
        factors = balance.balancing_factors(problem.loss.form, flow)
        product, residual, *duals = rows.sum(partial(sweep.repaired_dual, factors))
        # The residual is rounding error, which a column far from 0 would magnify.
        large = np.flatnonzero(problem.centre**2 > problem.spread)
        product[large] -= np.outer(problem.centre[large], residual)
    else:
        cost, product, _, *duals = witness.rows.sum(sweep.cost_and_dual)
    primal = float(cost) + problem.penalty.value(point.W)
    return Certificate(primal, dual_bound(problem.penalty, duals, product) - _cancellation(problem, point))


def _cancellation(problem: Problem, point: Point) -> float:
    """How far the cost may be off because the intercept cancels columns that are far from 0."""
    far = np.flatnonzero(problem.columns.mean**2 > _FAR * problem.columns.variance)
    offsets = np.abs(problem.columns.mean[far]) @ np.abs(point.W[far])
    return float(np.finfo(float).eps * offsets.sum() * problem.columns.total_weight)


def dual_bound(penalty: Penalty, duals: Sequence[float], product: np.ndarray) -> float:
    """The best D over the multipliers scaled by t ≤ 1, which pure L1 needs to be feasible at all.

    `duals` is Σ s·dual(t·a) at t = 1, or under L1 at each of `SCALES`. It is concave in t and 0 at 0, so it
    lies above the lines that join those values. The penalty is even.
    """
    dual = float(duals[-1])
    if not penalty.kinked:
        conjugate = penalty.conjugate(product)
        scale = min(1.0, max(dual, 0.0) / (2 * conjugate)) if conjugate > 0 else 1.0
        return scale * dual - scale * scale * conjugate
    scale = 1 / max(1.0, penalty.greatest_pressure(product))
    inside_ball = float(np.interp(scale, [0, *SCALES], [0, *duals]))
    return max(0.0, inside_ball, dual - penalty.conjugate(product) if penalty.l2 else 0.0)


@dataclass(frozen=True)
class _Sweep:
    """The certificate's sums over one block."""

    loss: Loss
    point: Point
    witness: Point | None
    sigma: float
    scales: tuple[float, ...]

    def cost_and_dual(self, block: Block) -> Sums:
        product, sweep = matrix.TransposedProduct(), self._beside(block)
        sums = []
        for chunk in self._chunks(block):
            cost, a, targets = sweep._cost_and_multipliers(chunk)
            sums.append((cost, *self._dual(chunk, a, targets, product)))
        cost, *rest = add_up(sums)
        return cost, product.total, *rest

    def cost_and_flows(self, keep: bool, block: Block) -> tuple[Block, Sums]:
        kept, sweep = [], self._beside(block)

        def sums(chunk: Block) -> Sums:
            cost, a, targets = sweep._cost_and_multipliers(chunk)
            if keep:
                kept.append(a)
            return cost, balance.flows(self.loss.form, a * chunk.weights[:, None], targets)

        total = add_up(map(sums, self._chunks(block)))
        return block._replace(notes=stacked(kept) if keep else None), total

    def repaired_dual(self, factors: np.ndarray, block: Block) -> Sums:
        product, sweep = matrix.TransposedProduct(), self._beside(block)
        factors, sums = like(factors, block.weights), []
        for chunk in self._chunks(block):
            if chunk.notes is None:
                _, a, targets = sweep._cost_and_multipliers(chunk)
            else:
                a, targets = chunk.notes, self.loss.form.targets(chunk.labels, chunk.notes)
            a = balance.balanced(self.loss.form, a, targets, factors)
            sums.append(self._dual(chunk, a, targets, product))
        return product.total, *add_up(sums)

    def _beside(self, block: Block) -> "_Sweep":
        """With the points on the block's device, so that they are not sent again for each chunk."""

        def sent(point: Point) -> Point:
            return Point(*(like(part, block.weights) for part in point))

        point = sent(self.point)
        witness = point if self.witness is self.point else self.witness and sent(self.witness)
        return replace(self, point=point, witness=witness)

    def _chunks(self, block: Block) -> Array:
        for chunk in block.chunks(self.loss.n_outputs):
            yield chunk._replace(X=matrix.in_precision(chunk.X, 64))

    def _cost_and_multipliers(self, chunk: Block) -> tuple[Array, Array, Array]:
        form, shape, xp = self.loss.form, self.loss.shape, namespace(chunk.weights)
        z = matrix.scores(chunk.X, *self.point)
        targets = form.targets(chunk.labels, z)
        excess = form.excess(z, targets)
        costs, a = shape.at(excess)
        cost = xp.sum(chunk.weights @ costs)
        if self.witness is self.point and not self.sigma:
            return cost, a, targets
        anchor = chunk.anchors_like(z)
        if self.witness is None:
            return cost, self.loss.feasible(anchor, targets), targets
        if self.witness is not self.point:
            excess = form.excess(matrix.scores(chunk.X, *self.witness), targets)
        return cost, self.loss.feasible(shape.smoothed(excess, anchor, self.sigma)[1], targets), targets

    def _dual(self, chunk: Block, a: Array, targets: Array, product: matrix.TransposedProduct) -> Sums:
        xp = namespace(a)
        gradient = self.loss.form.gradient(a, targets, chunk.weights)
        product.add(chunk.X, gradient)
        duals = (self.loss.shape.dual(a if scale == 1 else scale * a) for scale in self.scales)
        return xp.sum(gradient, axis=0), *(xp.sum(chunk.weights @ dual) for dual in duals)
