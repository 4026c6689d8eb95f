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


def certify(problem: Problem, point: Point, witness: Witness) -> tuple[Certificate, np.ndarray]:
    """Also gives Xᵀ·(s·G) at the repaired multipliers."""
    scales = tuple(SCALES.tolist()) if problem.penalty.kinked else (1.0,)
    sweep = _Sweep(problem.loss, point, witness.point, witness.sigma, scales, problem.repays_kernels)
    if problem.fit_intercept:
        keep = problem.rows.shape[0] * problem.loss.n_outputs <= _MOST_KEPT
        rows, (cost, flow) = witness.rows.update(partial(sweep.cost_and_flows, keep))
        factors, far = balance.balancing_factors(problem.loss.form, flow), problem.columns.far
        centres = problem.centre[far] if len(far) else np.zeros(0)
        product, about_centres, *duals = rows.sum(partial(sweep.repaired_dual, factors, far, centres))
        product[far] = about_centres
    else:
        cost, product, *duals = witness.rows.sum(sweep.cost_and_dual)
    primal = float(cost) + problem.penalty.value(point.W)
    dual = dual_bound(problem.penalty, duals, product) - _cancellation(problem, point)
    return Certificate(primal, dual), product


def with_multipliers(problem: Problem, point: Point, witness: Witness) -> Rows:
    """The rows, with the witness's multipliers in float64 as their anchors."""
    return witness.rows.update(_Sweep(problem.loss, point, witness.point, witness.sigma, (), False).anchored)[
        0
    ]


def _cancellation(problem: Problem, point: Point) -> float:
    """How far the cost may be off because the intercept cancels columns that are far from 0."""
    if not len(problem.columns.far):
        return 0.0
    far = problem.columns.beyond(_FAR)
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
    compiled: bool

    def cost_and_dual(self, block: Block) -> Sums:
        product, sweep = matrix.TransposedProduct(self.compiled), self._beside(block)
        sums = []
        for chunk in self._chunks(block):
            a, cost = sweep._multipliers_and_cost(chunk)
            gradient, *duals = self._gradient_and_duals(chunk, a)
            product.add(chunk.X, gradient)
            sums.append((cost, *duals))
        cost, *rest = add_up(sums)
        return cost, product.total, *rest

    def cost_and_flows(self, keep: bool, block: Block) -> tuple[Block, Sums]:
        kept, sweep, form = [], self._beside(block), self.loss.form

        def sums(chunk: Block) -> Sums:
            a, cost = sweep._multipliers_and_cost(chunk)
            if keep:
                kept.append(a)
            return cost, balance.flows(form, a, form.targets(chunk.labels, a), chunk.weights)

        total = add_up(map(sums, self._chunks(block)))
        return block._replace(notes=stacked(kept) if keep else None), total

    def anchored(self, block: Block) -> tuple[Block, Sums]:
        multipliers = (self._beside(block)._multipliers_and_cost(chunk)[0] for chunk in self._chunks(block))
        return block._replace(anchor=stacked(list(multipliers))), ()

    def repaired_dual(self, factors: np.ndarray, far: np.ndarray, centres: np.ndarray, block: Block) -> Sums:
        """Balanced gradients add up to 0, so the `far` columns may be centred, which keeps their digits."""
        product, sweep, form = matrix.TransposedProduct(self.compiled), self._beside(block), self.loss.form
        factors, sums = like(factors, block.weights), []
        for chunk in self._chunks(block):
            a = sweep._multipliers_and_cost(chunk)[0] if chunk.notes is None else chunk.notes
            a = balance.balanced(form, a, form.targets(chunk.labels, a), factors)
            gradient, *duals = self._gradient_and_duals(chunk, a)
            product.add(chunk.X, gradient)
            about_centres = np.zeros((0, a.shape[1]))
            if len(far):
                about_centres = (matrix.some_columns(chunk.X, far) - like(centres, a)).T @ gradient
            sums.append((about_centres, *duals))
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
            yield chunk._replace(X=matrix.ready(chunk.X, 64, self.loss.n_outputs, self.compiled))

    def _multipliers_and_cost(self, chunk: Block) -> tuple[Array, ...]:
        z = at_witness = matrix.scores(chunk.X, *self.point, self.compiled)
        if self.witness is not self.point:
            at_witness = self.witness and matrix.scores(chunk.X, *self.witness, self.compiled)
        elif not self.sigma:
            at_witness = None
        anchor = chunk.anchors_like(z) if self.sigma or self.witness is None else None
        others = chunk.labels, chunk.weights, at_witness, anchor, self.sigma
        return self.loss.by_rows(self.compiled, _multipliers_and_cost, z, *others)

    def _gradient_and_duals(self, chunk: Block, a: Array) -> tuple[Array, ...]:
        others = chunk.labels, chunk.weights, self.scales
        return self.loss.by_rows(self.compiled, _gradient_and_duals, a, *others)


def _multipliers_and_cost(
    scores: Array, loss: Loss, labels: Array, weights: Array, at_witness: Array, anchor: Array, sigma: float
) -> tuple[Array, Array]:
    """With neither the witness's scores nor anchors, the multipliers are the slopes at `scores`."""
    targets = loss.form.targets(labels, scores)
    costs, a = loss.shape.at(loss.form.excess(scores, targets))
    if at_witness is not None:
        a = loss.feasible(
            loss.shape.smoothed(loss.form.excess(at_witness, targets), anchor, sigma)[1], targets
        )
    elif anchor is not None:
        a = loss.feasible(anchor, targets)
    return a, namespace(scores).sum(weights @ costs)


def _gradient_and_duals(
    a: Array, loss: Loss, labels: Array, weights: Array, scales: tuple[float, ...]
) -> tuple[Array, ...]:
    xp, gradient = namespace(a), loss.form.gradient(a, loss.form.targets(labels, a), weights)
    duals = (loss.shape.dual(a if scale == 1 else scale * a) for scale in scales)
    return gradient, *(xp.sum(weights @ dual) for dual in duals)
