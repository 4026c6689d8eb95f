"""The problem as a smooth function of one array, evaluated in one pass over the rows.

A kink in the loss is replaced by its augmented Lagrangian about *anchors*: the current guess at the
multipliers. Minimising that, moving the anchors there and sharpening it converges to the true optimum
(Rockafellar's method of multipliers), without the sharpness having to go to infinity. The L1 term is not
smoothed: it is in the value and not in the gradient, for the solvers to treat exactly.

The array θ is W with the intercepts of the *centred* columns as a last row.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.arrays import is_sparse
from hingeline.certificate import SCALES, Point, Witness, dual_bound
from hingeline.data.rows import Rows
from hingeline.penalty import shrink
from hingeline.problem import Problem
from hingeline.solvers.costs import prefers_sparse_grams
from hingeline.solvers.iterate import Goal, Proposal
from hingeline.solvers.precision import with_working_copy, working_bits
from hingeline.solvers.probe import Probe

_FEWEST_SCREENED_VALUES = 1 << 22
_FLOAT32_STEP = 1e-5  # of the weights' size
_DAMPING = 0.01
# By working precision. Beyond these, sharpening magnifies rounding more than it helps.
_SHARPEST = {32: 1e3, 64: 1e7}


class Evaluation(NamedTuple):
    theta: np.ndarray
    value: np.ndarray  # smoothed, for each independent problem: one if joint, else one for each column
    gradient: np.ndarray
    loss_gradient: np.ndarray
    objective: float  # not smoothed
    dual: float  # the Lagrangian's part that does not involve W, with the intercept held where it is
    gap: float  # reckoned without the repair that a free intercept needs
    slack: float  # the part of the gap that only moving the anchors removes
    moved: float  # ‖multipliers − anchors‖²/(2σ)


class Smoothed:
    def __init__(self, problem: Problem, start: Proposal | None, goal: Goal, bits: int | None = None) -> None:
        self.problem, self.loss, self.penalty, self.goal = problem, problem.loss, problem.penalty, goal
        self.centre, spread = problem.centre, problem.spread
        self.scale = np.sqrt(np.append(spread, 1.0))[:, None]  # how far a unit of each weight moves a score
        self.free = np.append(spread > 0, problem.fit_intercept)[:, None]
        witness = start.witness if start else None
        self.rows = witness.rows if witness else problem.rows
        self.use_precision(bits or working_bits(problem, goal.gap))
        self.sigma = _first_sigma(problem) if self.loss.shape.kinked else 0.0
        self._last_slack = 0.0
        self.sparse_grams = prefers_sparse_grams(problem)
        self.curved_rows = problem.rows.shape[0]  # how many had any curvature when last looked at

    def use_precision(self, bits: int) -> None:
        self.bits = bits
        self._near_rows: Rows | None = None
        self.rows, self.copied = with_working_copy(self.problem, self.rows, bits)
        self.shift = None if self.copied or not self.problem.fit_intercept else self.centre

    def begin(self, start: Proposal | None) -> Evaluation:
        return self.evaluate(self.theta_of(start.point if start else None))

    def theta_of(self, point: Point | None) -> np.ndarray:
        n_features, n_outputs = self.problem.shape
        if point is None:
            return np.zeros((n_features + 1, n_outputs))
        return np.vstack([point.W, point.b + self.centre @ point.W]) * self.free

    def point_of(self, theta: np.ndarray) -> Point:
        return Point(theta[:-1], theta[-1] - self.centre @ theta[:-1])

    def probe(self, theta: np.ndarray) -> Probe:
        W, b = theta[:-1], theta[-1]
        if self.shift is not None:
            b = b - self.shift @ W
        dtype = np.float32 if self.bits == 32 else np.float64
        return Probe(self.loss, W.astype(dtype, copy=False), b.astype(dtype, copy=False), self.sigma)

    def dot(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The inner product within each independent problem."""
        if self.loss.joint or left.shape[1] == 1:
            return (left.ravel() @ right.ravel())[None]
        return np.einsum("jk,jk->k", left, right)

    def gradient_of(self, pull: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """In θ, from Xᵀ·G and G's column sums."""
        gradient = np.empty((len(pull) + 1, len(residual)))
        gradient[:-1] = pull if self.shift is None else pull - self.shift[:, None] * residual
        gradient[-1] = residual
        gradient *= self.free
        return gradient

    def evaluate(self, theta: np.ndarray) -> Evaluation:
        pull, residual, costs, *kinked = (self._near_rows or self.rows).sum(self.probe(theta).sums)
        loss_gradient = self.gradient_of(pull, residual)
        W, pull, l1, l2 = theta[:-1], loss_gradient[:-1], self.penalty.l1, self.penalty.l2
        value = (costs.sum(keepdims=True) if self.loss.joint else costs) + l2 / 2 * self.dot(W, W)
        gradient = loss_gradient.copy()
        gradient[:-1] += l2 * W

        cost = float(costs.sum())
        tangent = float(pull.ravel() @ W.ravel())
        dual, slack, moved = cost - tangent, 0.0, 0.0
        if kinked:
            cost, dual, distance = (float(part.sum()) for part in kinked)
            dual += float(loss_gradient[-1] @ theta[-1])
            slack, moved = cost - dual - tangent, distance / (2 * self.sigma)
        if l1:
            value += l1 * self.dot(np.sign(W), W)
        objective = cost + self.penalty.value(W)
        gap = self._gap(objective, dual, loss_gradient, theta)
        return Evaluation(theta, value, gradient, loss_gradient, objective, dual, gap, slack, moved)

    def slope(self, at: Evaluation, direction: np.ndarray, behind: bool = False) -> np.ndarray:
        """Of each independent problem's value, just ahead of the point or just behind it."""
        slope = self.dot(at.gradient, direction)
        if self.penalty.l1:
            W, change = at.theta[:-1], direction[:-1]
            signs = np.sign(np.where(W != 0, W, -change if behind else change))
            slope += self.penalty.l1 * self.dot(signs, change)
        return slope

    def violation(self, at: Evaluation) -> np.ndarray:
        """The size of the smallest subgradient, weight by weight."""
        l1 = self.penalty.l1
        least = np.where(at.theta == 0, shrink(at.gradient, l1), at.gradient + l1 * np.sign(at.theta))
        least[-1] = at.gradient[-1]
        return np.abs(least)

    def blend(self, old: Evaluation, new: Evaluation) -> Evaluation:
        """The point between two whose gradient is least, reckoned as if the gradient were linear.

        The gap follows the gradient's norm, which L-BFGS does not minimise, so a running blend of its
        iterates is certified sooner (minimal residual smoothing: Zhou and Walker 1994).
        """
        change = (new.gradient - old.gradient).ravel()
        share = min(1.0, max(0.0, -float(old.gradient.ravel() @ change) / (float(change @ change) or 1.0)))
        pairs: Any = zip(old, new, strict=True)
        mix = Evaluation(*(before + share * (after - before) for before, after in pairs))
        mix = mix._replace(gap=self._gap(mix.objective, mix.dual, mix.loss_gradient, mix.theta))
        return mix if mix.gap < new.gap else new

    def _gap(self, objective: float, dual: float, loss_gradient: np.ndarray, theta: np.ndarray) -> float:
        imbalance = float(loss_gradient[-1] @ loss_gradient[-1]) / objective**2
        duals = [dual]
        if self.penalty.l1:  # a smooth loss's dual falls by −⟨gradient, θ⟩ at first, and then faster
            rate = dual if self.sigma else min(dual, max(0.0, -float(loss_gradient.ravel() @ theta.ravel())))
            duals = list(dual - (1 - SCALES) * rate - 10 * (1 - SCALES) ** 2 * (dual - rate))
        bound = dual_bound(self.penalty, duals, loss_gradient[:-1])
        return min(1.0, max(0.0, 1 - bound / objective) + imbalance)

    def is_lost_in_float32(self, here: Evaluation, there: Evaluation) -> bool:
        """Whether a step was too small for float32, and did not bring the goal near."""
        if self.bits == 64 or there.gap < max(self.goal.gap, here.gap / 2):
            return False
        moved, size = (np.abs(each * self.scale).max() for each in (there.theta - here.theta, here.theta))
        return bool(moved < _FLOAT32_STEP * size)

    def penalty_curvature(self, theta: np.ndarray) -> np.ndarray:
        curvature = np.zeros_like(theta)
        curvature[:-1] = self.penalty.l2
        return curvature

    def damping(self, gradient: np.ndarray) -> np.ndarray:
        """Extra curvature that bounds a step where nothing else curves, and fades at the optimum."""
        steepest = np.abs(gradient * self.free / np.where(self.free, self.scale, 1)).max(axis=0)
        return _DAMPING * (steepest.max(keepdims=True) if self.loss.joint else steepest) * self.scale**2

    def wants_tightening(self, here: Evaluation, decrease: float) -> bool:
        """Whether the step on offer, promising `decrease`, is worth less than moving the anchors."""
        needed = self.sigma > 0 and here.slack > 0.3 * self.goal.gap * here.objective
        return needed and decrease < 0.03 * here.moved

    def tighten(self, here: Evaluation, growth: float) -> None:
        """Move the anchors, and sharpen the kink if the slack is not falling fast without."""
        self.rows, _ = self.rows.update(self.probe(here.theta).moved_anchors)
        self._near_rows = self._screened(here.theta) if here.slack < 0.03 * here.objective else None
        # Sharpening magnifies rounding, so it stops once the rest of the gap dwarfs a tiny slack.
        settled = here.slack < min(1e-3 * here.gap, 1e-6) * here.objective
        if here.slack > 0.1 * self._last_slack and not settled:
            self.sigma = min(self.sigma * growth, _SHARPEST[self.bits])
        self._last_slack = here.slack

    def _screened(self, theta: np.ndarray) -> Rows | None:
        """Until the anchors next move, passes skip rows safely past the margin, if there are many."""
        whole = self.problem.whole
        if whole is None or is_sparse(whole.X) or whole.X.size < _FEWEST_SCREENED_VALUES:
            return None
        rows, (kept,) = self.rows.update(self.probe(theta).noting_near_rows)
        return rows if 0 < kept < 0.65 * len(whole.X) else None

    def propose(self, theta: np.ndarray, memory: object = None) -> Proposal:
        point = self.point_of(theta)
        witness = Witness(self.rows, point, self.sigma)
        if self.bits == 64 and self.copied and (self.sigma or self.penalty.l1):
            # Worked out again from columns that are not centred, the multipliers would lose digits.
            witness = Witness(self.rows.update(self.probe(theta).moved_anchors)[0], None, self.sigma)
        return Proposal(point, witness, memory)


def _first_sigma(problem: Problem) -> float:
    """Soft enough that the penalty still counts: at a large C the multipliers are far below 1."""
    squared_norm, penalty = float(problem.spread.sum()) or 1.0, problem.penalty
    typical = (penalty.l2 / squared_norm + penalty.l1 / squared_norm**0.5) / problem.columns.total_weight
    return min(0.3, max(1e-3, 1e6 * typical))
