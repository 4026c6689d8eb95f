"""Where the interior-point method stands: the weights, and a `Maxima` for each part that has kinks."""

from functools import partial

import numpy as np

from hingeline.data import matrix
from hingeline.data.rows import anchored
from hingeline.objective.certificate import Point, Witness
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Iterate
from hingeline.solvers.curvature.factors import Apply
from hingeline.solvers.gap import estimated_gap
from hingeline.solvers.interior.barrier import Move
from hingeline.solvers.interior.losses import DenseLoss, KinkedLoss
from hingeline.solvers.interior.magnitudes import Magnitudes
from hingeline.solvers.state import State

_MOST_CUTS, _DEEPEST_CUT = 30, 0.1  # of a step along which a smooth loss bends more than its model
_MOST_BEND = 0.9  # of the decrease that the slope promises; with no other term, this is Armijo's rule
_WORTH_LENGTHENING = 0.1  # of the first slope; with less left, convergence is already quadratic
_BEYOND_SECANT, _LONGEST = 2, 4  # a tail's slope flattens, so its root is past the secant's
_ROUNDING = 1e-14  # of the cost


class InteriorPoint:
    """θ is (outputs, columns), over the centred columns that vary and then any intercept."""

    def __init__(self, problem: Problem, start: Point | None) -> None:
        """A `start` serves only where nothing has a kink. Otherwise it lies on the boundary."""
        whole, spread = problem.in_memory, problem.spread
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
        self._magnitudes = None
        if self._penalty.kinked:
            self._magnitudes = Magnitudes(self._penalty, spread[self._features], n_outputs, weights.mean())
            self.terms.append(self._magnitudes)
        if start is not None and not self.terms:
            self._theta[self._penalised] = start.W[self._features].T
            self._theta[:, n_features:] = (start.b + problem.centre @ start.W)[:, None]
        self._loss.move_to(self._theta)
        self.objective = self._value(self._theta)

    def gradient(self, shares: list[np.ndarray], direction: np.ndarray | float = 0.0) -> np.ndarray:
        """Of the Lagrangian with these shares, at θ + direction. Only a kinked loss takes a direction."""
        own = self._loss.gradient_of(shares[0]) if isinstance(self._loss, KinkedLoss) else self._loss.gradient
        gradient = own + self._l2 * (self._theta + direction)
        if self._magnitudes:
            gradient[self._penalised] += self._magnitudes.gradient_of(shares[-1])
        return gradient

    def changes(self, direction: np.ndarray) -> list[np.ndarray]:
        """What a step does to each term's options."""
        changes = [self._loss.options(direction, margin=0)] if isinstance(self._loss, KinkedLoss) else []
        return (
            [*changes, self._magnitudes.options(direction[self._penalised])] if self._magnitudes else changes
        )

    def factored(self) -> Apply:
        extra = self._l2.copy()
        if self._magnitudes:
            extra[self._penalised] += self._magnitudes.curvature
        return self._loss.factored(extra, self._problem.team, once=not self.terms)

    def advance(self, direction: np.ndarray, moves: list[Move], length: float, curvature: float) -> float:
        """Go that far, or less if a smooth loss bends far more than the model. Gives how far."""
        loss = self._loss
        if not self.is_kinked:
            cost, slope = loss.cost, float(np.vdot(loss.gradient, direction))
            ridge = float(np.vdot(self._l2 * direction, direction)) / 2
            for _ in range(_MOST_CUTS):
                loss.move_to(self._theta + length * direction)
                bend = loss.cost - cost * (1 + _ROUNDING) - length * slope + length**2 * ridge
                if bend <= _MOST_BEND * length * curvature:
                    break
                length *= max(_DEEPEST_CUT, length * curvature / (2 * bend))
            if length == 1 and not self.terms:
                length = self._lengthened(direction, curvature)
        self._theta = self._theta + length * direction
        for term, move in zip(self.terms, moves, strict=True):
            term.advance(move, length)
        if self.is_kinked:
            loss.move_to(self._theta)
        self.objective = self._value(self._theta)
        return length

    def _lengthened(self, direction: np.ndarray, curvature: float) -> float:
        """Down an exponential tail a whole step falls well short, so go on while that is lower."""
        loss, end = self._loss, self._theta + direction
        left = -float(np.vdot(loss.gradient + self._l2 * end, direction)) / curvature  # of the first slope
        if not _WORTH_LENGTHENING < left < 1:
            return 1.0
        length, value = min(_LONGEST, 1 + _BEYOND_SECANT * left / (1 - left)), self._value(end)
        loss.move_to(further := self._theta + length * direction)
        if self._value(further) < value:
            return length
        loss.move_to(end)
        return 1.0

    def _value(self, theta: np.ndarray) -> float:
        """Where the loss stands."""
        return self._loss.cost + self._penalty.value(theta[self._penalised])

    @property
    def gap(self) -> float:
        """Σ p·t over all the terms."""
        return sum(term.gap for term in self.terms)

    def iterate(self) -> Iterate:
        theta, loss, objective = self._theta, self._loss, self.objective
        dual, imbalance = loss.dual, 0.0
        if self._problem.fit_intercept:
            dual += float(loss.gradient[:, -1] @ theta[:, -1])
            imbalance = float(np.abs(loss.gradient[:, -1]).sum()) / objective
        if self._magnitudes and self.gap < objective / 2:  # any sooner, the zeros are guesswork
            theta = theta.copy()
            self._magnitudes.round_to_zeros(theta[self._penalised], self._problem.loss.joint)
            objective = loss.cost_at(theta) + self._penalty.value(theta[self._penalised])
        gap = estimated_gap(self._penalty, objective, dual, loss.gradient[self._penalised])
        gap += imbalance if self.terms else imbalance**2
        return Iterate(objective, min(1.0, gap), partial(self._state, theta, loss.multipliers))

    def _state(self, theta: np.ndarray, multipliers: np.ndarray) -> State:
        problem, W = self._problem, np.zeros(self._problem.shape)
        W[self._features] = theta[self._penalised].T
        point = Point(W, theta[:, -1] - problem.centre @ W if problem.fit_intercept else np.zeros(len(theta)))
        if not self.terms:
            return State(problem.C, point, Witness(problem.rows, point))
        anchor = np.zeros((problem.rows.shape[0], len(theta)))
        anchor[self._rows] = multipliers
        return State(problem.C, point, Witness(anchored(problem.rows, anchor), None))
