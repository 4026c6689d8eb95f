"""The problem as a smooth function of one array θ, evaluated in one pass over the rows.

θ is W with the intercepts of the *centred* columns as a last row. A kink in the loss is replaced by its
augmented Lagrangian about the rows' anchors, with the parameter σ (see `primal/anchors.py`). A kink in the
penalty is not smoothed: it is in the value and not in the gradient, for the solvers to treat exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.arrays import Array
from hingeline.data.block import Block
from hingeline.data.rows import Rows
from hingeline.objective import balance
from hingeline.objective.certificate import Point, Witness
from hingeline.objective.problem import Problem
from hingeline.solvers.gap import estimated_gap
from hingeline.solvers.precision import with_working_copy
from hingeline.solvers.probe import Probe
from hingeline.solvers.state import State

_SOFTEST, _USUAL_SIGMA = 1e-3, 0.3  # the usual one rounds the kink over about the margin's own width
_SIGMA_A_MULTIPLIER = 1e6  # a first σ far above the multipliers' size would swamp the penalty


@dataclass(frozen=True)
class Smoothed:
    problem: Problem
    rows: Rows
    sigma: float  # 0 for a loss with no kink
    scale: np.ndarray  # how far a unit in each row of θ moves a score
    free: np.ndarray  # the rows of θ that may differ from 0
    bits: int = 64
    copied: bool = False  # the rows have a centred copy
    near_rows: Rows | None = None  # if set, the only rows that an evaluation reads

    @classmethod
    def of(cls, problem: Problem, start: State | None, bits: int) -> "Smoothed":
        witness = start.witness if start and start.witness else Witness(problem.rows, None)
        sigma = (witness.sigma or _first_sigma(problem)) if problem.loss.shape.kinked else 0.0
        scale = np.sqrt(np.append(problem.spread, 1.0))[:, None]
        free = np.append(problem.spread > 0, problem.fit_intercept)[:, None]
        return cls(problem, witness.rows, sigma, scale, free).in_precision(bits)

    def in_precision(self, bits: int) -> "Smoothed":
        rows, copied = with_working_copy(self.problem, self.rows, bits)
        return replace(self, rows=rows, bits=bits, copied=copied, near_rows=None)

    @property
    def shift(self) -> np.ndarray | None:
        """What has still to be taken from the rows to centre them."""
        return None if self.copied or not self.problem.fit_intercept else self.problem.centre

    def begin(self, start: State | None) -> "Evaluation":
        if start is None:
            return self.evaluate(np.zeros((len(self.free), self.problem.shape[1])))
        W, b = start.point
        return self.evaluate(np.vstack([W, b + self.problem.centre @ W]) * self.free)

    def probe(self, theta: np.ndarray) -> Probe:
        W, b = theta[:-1], theta[-1] if self.shift is None else theta[-1] - self.shift @ theta[:-1]
        dtype = np.float32 if self.bits == 32 else np.float64
        W, b = W.astype(dtype, copy=False), b.astype(dtype, copy=False)
        return Probe(self.problem.loss, W, b, self.sigma, self.problem.repays_kernels)

    def gradient_of(self, product: np.ndarray, column_sums: np.ndarray) -> np.ndarray:
        """In θ, from Xᵀ·G and G's column sums."""
        gradient = np.empty((len(product) + 1, len(column_sums)))
        gradient[:-1] = product if self.shift is None else product - self.shift[:, None] * column_sums
        gradient[-1] = column_sums
        gradient *= self.free
        return gradient

    def evaluate(
        self, theta: np.ndarray, rows: Rows | None = None, scores_of: Callable[[Block], Array] | None = None
    ) -> "Evaluation":
        """Where scores are kept, `scores_of` may give them at θ from what the blocks of `rows` hold."""
        probe, scored, rows = self.probe(theta), None, rows or self.near_rows or self.rows
        if self.problem.is_sparse_with_one_output:
            scored, sums = rows.update(partial(probe.scored_sums, scores_of or probe.all_scores))
        else:
            sums = rows.sum(probe.sums)
        product, column_sums, costs, *kinked = sums
        penalty, gradient, W = self.problem.penalty, self.gradient_of(product, column_sums), theta[:-1]
        cost, penalties = float(costs.sum()), penalty.values(W, self.problem.dot)
        tangent, along_b = float(gradient[:-1].ravel() @ W.ravel()), float(gradient[-1] @ theta[-1])
        dual, slack, moved, rate = cost - tangent, 0.0, 0.0, -tangent - along_b
        if kinked:
            cost, dual, distance = (float(part.sum()) for part in kinked)
            rate = dual = dual + along_b  # with the intercept held where it is
            slack, moved = cost - dual - tangent, distance / (2 * self.sigma)
        objective = cost + float(penalties.sum())
        gap = estimated_gap(penalty, objective, dual, gradient[:-1], rate)
        gap += balance.likely_cost(
            self.problem.loss.form, gradient[-1], objective, self.problem.columns.total_weight
        )
        gradient[:-1] += penalty.l2 * W
        value = (costs.sum(keepdims=True) if self.problem.loss.joint else costs) + penalties
        return Evaluation(self, theta, value, gradient, objective, min(1.0, gap), slack, moved, scored)


class Evaluation(NamedTuple):
    smooth: Smoothed
    theta: np.ndarray
    value: np.ndarray  # smoothed, for each independent problem: one if joint, else one for each column
    gradient: np.ndarray
    objective: float  # not smoothed
    gap: float
    slack: float  # the part of the gap that only moving the anchors removes
    moved: float  # ‖multipliers − anchors‖²/(2σ)
    scored: Rows | None  # the rows with their scores, where those are kept

    @property
    def rows(self) -> Rows:
        """All of them, for `probe`."""
        return self.scored or self.smooth.rows

    @property
    def probe(self) -> Probe:
        return replace(self.smooth.probe(self.theta), is_scored=self.scored is not None)

    @property
    def point(self) -> Point:
        return Point(self.theta[:-1], self.theta[-1] - self.smooth.problem.centre @ self.theta[:-1])

    def state(self, **memory: Any) -> State:
        """`memory` is the solver's own fields."""
        smooth, problem, point = self.smooth, self.smooth.problem, self.point
        witness = Witness(smooth.rows, point, smooth.sigma)
        if smooth.bits == 64 and smooth.copied and (smooth.sigma or problem.penalty.kinked):
            # Worked out again from columns that are not centred, the multipliers would lose digits.
            rows, _ = self.rows.update(self.probe.moved_anchors)
            witness = Witness(rows, None, smooth.sigma)
        return State(problem.C, point, witness, **memory)

    def slope(self, direction: np.ndarray, behind: bool = False) -> np.ndarray:
        """Of each independent problem's value, just ahead of the point or just behind it."""
        penalty, dot, change = self.smooth.problem.penalty, self.smooth.problem.dot, direction[:-1]
        slope = dot(self.gradient, direction)
        if penalty.kinked:
            slope += dot(penalty.kink_gradient(self.theta[:-1], -change if behind else change), change)
        return slope

    def violation(self) -> np.ndarray:
        """The size of the smallest subgradient, weight by weight."""
        least = self.smooth.problem.penalty.least_subgradient(self.theta, self.gradient)
        least[-1] = self.gradient[-1]
        return np.abs(least) * self.smooth.free


def _first_sigma(problem: Problem) -> float:
    """Soft enough that the penalty still counts: at a large C the multipliers are far below 1."""
    row_length = float(problem.spread.sum()) ** 0.5 or 1.0
    typical = problem.penalty.gradient(np.array(1 / row_length)) / row_length / problem.columns.total_weight
    return min(_USUAL_SIGMA, max(_SOFTEST, _SIGMA_A_MULTIPLIER * float(typical)))
