"""Where the interior-point method stands: the weights, and a `Maxima` for each part that has kinks."""

from functools import partial

import numpy as np

from hingeline.certificate import SCALES, Point, Witness, dual_bound
from hingeline.data import matrix
from hingeline.problem import Problem
from hingeline.solvers.barrier import Maxima, Move
from hingeline.solvers.dense_systems import Solve
from hingeline.solvers.interior_losses import DenseLoss, KinkedLoss
from hingeline.solvers.iterate import Iterate, Proposal

_FIRST_SCORES = 1e4  # from much larger ones, rounding would leave the slacks adrift of the weights
_BOTH_SIGNS = np.array([1.0, -1.0])[:, None, None]
_MOST_CUTS = 30


class InteriorPoint:
    """θ is (outputs, columns), over the centred columns that vary and then any intercept."""

    def __init__(self, problem: Problem, start: Point | None) -> None:
        """A `start` serves only where nothing has a kink. Otherwise it lies on the boundary."""
        whole, spread = problem.whole, problem.spread
        assert whole is not None
        self._problem, self._penalty, self.is_kinked = problem, problem.penalty, problem.loss.shape.kinked
        rows = np.flatnonzero(whole.weights)
        self._rows = rows[np.argsort(whole.labels[rows], kind="stable")] if problem.loss.joint else rows
        # With no column that varies, the first stands in: it is all 0, and so is its weight.
        self._features = np.flatnonzero(spread > 0) if spread.any() else np.zeros(1, np.intp)
        n_features, n_outputs, weights = len(self._features), problem.shape[1], whole.weights[self._rows]
        X = np.ones((len(rows), n_features + problem.fit_intercept), order="F")
        columns = matrix.dense_rows(whole.X, self._rows, 64, self._features)
        np.subtract(columns, problem.centre[self._features], out=X[:, :n_features])
        kind = KinkedLoss if self.is_kinked else DenseLoss
        self._loss = kind(problem.loss, X, whole.labels[self._rows], weights)
        self.n_linked = X.shape[1] * (n_outputs if problem.loss.joint else 1)

        self._theta, self._l2 = np.zeros((2, n_outputs, X.shape[1]))
        self._penalised = np.s_[:, :n_features]
        self._l2[self._penalised] = self._penalty.l2
        self.terms = [self._loss.maxima] if isinstance(self._loss, KinkedLoss) else []
        if self._penalty.l1:  # each |w| weighs as much as a typical row, unless it would then start far out
            slopes = np.sqrt(spread[self._features]) / _FIRST_SCORES
            self._unit = np.maximum(self._penalty.l1 / weights.mean(), slopes)
            self.terms.append(Maxima(np.zeros((2, n_outputs, n_features)), self._penalty.l1 / self._unit))
            self._firmness = self._vanishing = np.zeros((n_outputs, n_features), bool)
        if start is not None and not self.terms:
            self._theta[self._penalised] = start.W[self._features].T
            self._theta[:, n_features:] = (start.b + problem.centre @ start.W)[:, None]
        self._loss.move_to(self._theta)

    def gradient(self, shares: list[np.ndarray], direction: np.ndarray | float = 0.0) -> np.ndarray:
        """Of the Lagrangian with these shares, at θ + direction. Only a kinked loss takes a direction."""
        pull = self._loss.pull_of(shares[0]) if isinstance(self._loss, KinkedLoss) else self._loss.pull
        gradient = pull + self._l2 * (self._theta + direction)
        if self._penalty.l1:
            gradient[self._penalised] += self._penalty.l1 * (shares[-1][0] - shares[-1][1])
        return gradient

    def changes(self, direction: np.ndarray) -> list[np.ndarray]:
        """What a step does to each term's options."""
        changes = [self._loss.options(direction, margin=0)] if isinstance(self._loss, KinkedLoss) else []
        if self._penalty.l1:
            changes.append(_BOTH_SIGNS * (self._unit * direction[self._penalised]))
        return changes

    def factored(self) -> Solve:
        extra = self._l2.copy()
        if self._penalty.l1:
            extra[self._penalised] += 4 * self._unit * self._penalty.l1 * self.terms[-1].between_two
        return self._loss.factored(extra, self._problem.team)

    def advance(self, direction: np.ndarray, moves: list[Move], length: float, curvature: float) -> float:
        """Go that far, or less if a smooth loss bends far more than the model. Gives how far."""
        loss = self._loss
        if not self.is_kinked:
            cost, slope = loss.cost, float(np.vdot(loss.pull, direction))
            ridge = float(np.vdot(self._l2 * direction, direction)) / 2
            for _ in range(_MOST_CUTS):
                loss.move_to(self._theta + length * direction)
                bend = loss.cost - cost * (1 + 1e-14) - length * slope + length**2 * ridge
                if bend <= 0.9 * length * curvature:  # with no other term, this is Armijo's rule
                    break
                length *= max(0.1, 0.5 * length * curvature / bend)
        self._theta = self._theta + length * direction
        for term, move in zip(self.terms, moves, strict=True):
            term.advance(move, length)
        if self.is_kinked:
            loss.move_to(self._theta)
        if self._penalty.l1:  # a weight is bound for 0 if it falls faster than its other sign's share does
            before, self._firmness = self._firmness, self.terms[-1].stiffness.min(axis=0)
            self._vanishing = self._firmness > before
        return length

    @property
    def gap(self) -> float:
        """Σ p·t over all the terms."""
        return sum(term.gap for term in self.terms)

    @property
    def objective(self) -> float:
        return self._loss.cost + self._penalty.value(self._theta[self._penalised])

    def iterate(self) -> Iterate:
        theta, loss, objective = self._theta, self._loss, self.objective
        dual, imbalance = loss.dual, 0.0
        if self._problem.fit_intercept:
            dual += float(loss.pull[:, -1] @ theta[:, -1])
            imbalance = float(np.abs(loss.pull[:, -1]).sum()) / objective
        bound = float(dual_bound(self._penalty, dual * SCALES, loss.pull[self._penalised]))
        if self._penalty.l1 and bound > objective / 2:  # any sooner, the zeros are guesswork
            theta = self._with_zeros()
            objective = loss.cost_at(theta) + self._penalty.value(theta[self._penalised])
        gap = max(0.0, 1 - bound / objective) + (imbalance if self.terms else imbalance**2)
        return Iterate(objective, min(1.0, gap), partial(self._propose, theta, loss.multipliers))

    def _with_zeros(self) -> np.ndarray:
        theta = self._theta.copy()
        W = theta[self._penalised]
        W[self._vanishing] = 0
        if self._problem.loss.joint and not self._penalty.l2:  # any median of the classes will do as their 0
            W -= np.sort(W, axis=0)[len(W) // 2]
        return theta

    def _propose(self, theta: np.ndarray, multipliers: np.ndarray) -> Proposal:
        problem, rows = self._problem, self._problem.rows
        W = np.zeros(problem.shape)
        W[self._features] = theta[self._penalised].T
        point = Point(W, theta[:, -1] - problem.centre @ W if problem.fit_intercept else np.zeros(len(theta)))
        if not self.terms:
            return Proposal(point, Witness(rows, point))
        anchor = np.zeros((rows.shape[0], len(theta)))
        anchor[self._rows] = multipliers
        return Proposal(point, Witness(rows.anchored(anchor), None))  # type: ignore[attr-defined]
