"""A problem with a kinked loss as sums of maxima, at a point inside them: the losses, and any L1 term."""

from functools import partial

import numpy as np

from hingeline.certificate import SCALES, Point, Witness, dual_bound
from hingeline.data import matrix
from hingeline.problem import Problem
from hingeline.solvers import dense_systems
from hingeline.solvers.barrier import Maxima, Move
from hingeline.solvers.iterate import Iterate, Proposal

_FIRST_SCORES = 1e4  # from much larger ones, rounding would leave the slacks adrift of the weights
_BOTH_SIGNS = np.array([1.0, -1.0])[:, None, None]


class Piecewise:
    """θ is (outputs, columns), over the centred columns that vary and then any intercept."""

    def __init__(self, problem: Problem) -> None:
        whole = problem.whole
        assert whole is not None
        self._problem, self._loss, self._penalty = problem, problem.loss, problem.penalty
        rows = np.flatnonzero(whole.weights)
        self._rows = rows[np.argsort(whole.labels[rows], kind="stable")]
        self._labels, self._weights = whole.labels[self._rows], whole.weights[self._rows]
        # With no column that varies, the first stands in: it is all 0, and so is its weight.
        self._features = np.flatnonzero(problem.spread > 0) if problem.spread.any() else np.zeros(1, np.intp)
        n_features, n_outputs = len(self._features), self._loss.n_outputs
        self._X = np.ones((len(rows), n_features + problem.fit_intercept), order="F")
        columns = matrix.dense_rows(whole.X, self._rows, 64, self._features)
        np.subtract(columns, problem.centre[self._features], out=self._X[:, :n_features])
        self.n_linked = self._X.shape[1] * (n_outputs if self._loss.joint else 1)

        self._theta = np.zeros((n_outputs, self._X.shape[1]))
        self._penalised, self._l2 = np.s_[:, :n_features], np.zeros_like(self._theta)
        self._l2[self._penalised] = self._penalty.l2
        self._targets = self._loss.form.targets(self._labels, np.zeros((n_outputs, len(rows))).T)
        self.terms = [Maxima(self._options(self._theta, margin=1), self._weights)]
        if self._penalty.l1:  # each |w| weighs as much as a typical row, unless it would then start far out
            slopes = np.sqrt(problem.spread[self._features]) / _FIRST_SCORES
            self._unit = np.maximum(self._penalty.l1 / self._weights.mean(), slopes)
            self.terms.append(Maxima(np.zeros((2, n_outputs, n_features)), self._penalty.l1 / self._unit))
            self._firmness = self._vanishing = np.zeros((n_outputs, n_features), bool)

    def gradient(self, shares: list[np.ndarray], direction: np.ndarray | float = 0.0) -> np.ndarray:
        """Of the Lagrangian with these shares, at θ + direction."""
        gradient = self._pull(self._multipliers(shares[0])) + self._l2 * (self._theta + direction)
        if self._penalty.l1:
            gradient[self._penalised] += self._penalty.l1 * (shares[1][0] - shares[1][1])
        return gradient

    def changes(self, direction: np.ndarray) -> list[np.ndarray]:
        """What a step does to the options."""
        sizes = [_BOTH_SIGNS * (self._unit * direction[self._penalised])] if self._penalty.l1 else []
        return [self._options(direction, margin=0), *sizes]

    def advance(self, direction: np.ndarray, moves: list[Move], length: float) -> None:
        self._theta = self._theta + length * direction
        for term, move in zip(self.terms, moves, strict=True):
            term.advance(move, length)
        if self._penalty.l1:
            before, self._firmness = self._firmness, self.terms[1].stiffness.min(axis=0)
            self._vanishing = self._firmness > before

    def factored(self) -> dense_systems.Solve:
        losses, extra, team = self.terms[0], self._l2.copy(), self._problem.team
        if self._penalty.l1:
            sizes, factor = self.terms[1], 4 * self._unit * self._penalty.l1
            extra[self._penalised] += factor * sizes.stiffness[0] * sizes.balance[1]
        if self._loss.shape.coupled:
            return dense_systems.coupled(self._X, losses.stiffness * self._weights, extra, team)
        curvature = losses.stiffness[0] * losses.balance[1] * self._weights
        if self._loss.joint:
            return dense_systems.against_own_class(self._X, self._labels, curvature, extra)
        if self._X.shape[1] > 1.5 * len(self._X):
            return dense_systems.by_rows(self._X, curvature, extra, team)
        return dense_systems.by_class(self._X, curvature, extra, team)

    def iterate(self) -> tuple[Iterate, float]:
        """With it comes Σ p·t over the objective, which is the gap once the linear equations hold."""
        theta, multipliers = self._theta, self._multipliers(self.terms[0].shares)
        pull, duals = self._pull(multipliers), (self._weights @ multipliers).sum() * SCALES
        imbalance = float(np.abs(pull[:, -1]).sum()) * self._problem.fit_intercept
        bound = max(0.0, dual_bound(self._penalty, duals, pull[self._penalised]) - imbalance)
        objective = inside = self._objective(theta)
        if self._penalty.l1 and bound > inside / 2:  # any sooner, the zeros are guesswork
            objective = self._objective(theta := self._with_zeros())
        iterate = Iterate(
            objective, max(0.0, 1 - bound / objective), partial(self._propose, theta, multipliers)
        )
        return iterate, sum(term.gap for term in self.terms) / inside

    def _objective(self, theta: np.ndarray) -> float:
        costs = self._options(theta, margin=1).max(axis=0)
        return self.terms[0].total(costs) + self._penalty.value(theta[self._penalised])

    def _options(self, theta: np.ndarray, margin: float) -> np.ndarray:
        """Each rival's violation, and 0: in the true class's place if the loss is coupled, else beside it."""
        violations = self._loss.form.excess((theta @ self._X.T).T, self._targets)
        violations += margin
        if self._loss.joint:  # for an uncoupled loss, the true class's term is then a constant 0
            violations[self._targets] = 0 if self._loss.shape.coupled else -margin
        if self._loss.shape.coupled:
            return violations.T
        options = np.zeros((2, *violations.T.shape))
        options[0] = violations.T
        return options

    def _multipliers(self, shares: np.ndarray) -> np.ndarray:
        multipliers = (shares if self._loss.shape.coupled else shares[0]).T
        if self._loss.joint:
            multipliers = multipliers.copy(order="K")
            multipliers[self._targets] = 0
        return multipliers

    def _pull(self, multipliers: np.ndarray) -> np.ndarray:
        return self._loss.form.gradient(multipliers, self._targets, self._weights).T @ self._X

    def _with_zeros(self) -> np.ndarray:
        """A weight is bound for 0 if it falls faster than the share of its other sign does."""
        theta = self._theta.copy()
        W = theta[self._penalised]
        W[self._vanishing] = 0
        if self._loss.joint and not self._penalty.l2:  # any median over the classes will do as their 0
            W -= np.sort(W, axis=0)[len(W) // 2]
        return theta

    def _propose(self, theta: np.ndarray, multipliers: np.ndarray) -> Proposal:
        problem = self._problem
        W, anchor = np.zeros(problem.shape), np.zeros((problem.rows.shape[0], len(theta)))
        W[self._features], anchor[self._rows] = theta[self._penalised].T, multipliers
        b = theta[:, -1] - problem.centre @ W if problem.fit_intercept else np.zeros(len(theta))
        return Proposal(Point(W, b), Witness(problem.rows.anchored(anchor), None))  # type: ignore[attr-defined]
