"""The loss on dense rows, as the interior-point method holds it: as it is, or if kinked as a sum of maxima.

θ is (outputs, columns), and multipliers are (rows, outputs).
"""

import numpy as np

from hingeline.base.threads import Team
from hingeline.objective.losses import Loss
from hingeline.solvers.curvature.factors import Apply
from hingeline.solvers.interior import systems
from hingeline.solvers.interior.barrier import Maxima
from hingeline.solvers.span import WIDE


class DenseLoss:
    cost: float
    dual: float  # the Lagrangian's part that does not involve θ
    multipliers: np.ndarray
    gradient: np.ndarray  # that they stand for

    def __init__(self, loss: Loss, X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        """The labels are in rising order."""
        self._loss, self._X, self._labels, self._weights = loss, X, labels, weights
        self._targets = loss.form.targets(labels, np.zeros((loss.n_outputs, len(X))).T)

    def cost_at(self, theta: np.ndarray) -> float:
        return self._total(self._loss.shape.at(self._excess(theta))[0])

    def move_to(self, theta: np.ndarray) -> None:
        costs, self.multipliers = self._loss.shape.at(self._excess(theta))
        self.cost, self.gradient = self._total(costs), self._gradient(self.multipliers)
        self.dual = self.cost - float(np.vdot(self.gradient, theta))

    def factored(self, extra: np.ndarray, team: Team, once: bool) -> Apply:
        """The Hessian, with `extra` on its diagonal. `once` is as for `Inverse`."""
        X, curvature = self._X, self._curvature() * self._weights
        if self._loss.joint:
            labels = None if self._loss.shape.coupled else self._labels
            return systems.joint(X, labels, curvature, extra, team, once)
        system = systems.by_rows if X.shape[1] > WIDE * len(X) else systems.by_class
        return system(X, curvature, extra, team, once)

    def _curvature(self) -> np.ndarray:
        return self._loss.score_curvatures(self.multipliers, self._targets).T

    def _excess(self, theta: np.ndarray) -> np.ndarray:
        return self._loss.form.excess((theta @ self._X.T).T, self._targets)

    def _gradient(self, multipliers: np.ndarray) -> np.ndarray:
        return self._loss.form.gradient(multipliers, self._targets, self._weights).T @ self._X

    def _total(self, values: np.ndarray) -> float:
        return float((self._weights @ values).sum())


class KinkedLoss(DenseLoss):
    """Its multipliers are unknowns of their own: the shares of the rivals."""

    def __init__(self, loss: Loss, X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(loss, X, labels, weights)
        self.maxima = Maxima(self.options(np.zeros((loss.n_outputs, X.shape[1])), margin=1), weights)

    def cost_at(self, theta: np.ndarray) -> float:
        return self.maxima.total(self.options(theta, margin=1).max(axis=0))

    def move_to(self, theta: np.ndarray) -> None:
        self.multipliers = self._multipliers(self.maxima.shares)
        self.cost, self.gradient = self.cost_at(theta), self._gradient(self.multipliers)
        self.dual = self._total(self.multipliers)

    def gradient_of(self, shares: np.ndarray) -> np.ndarray:
        return self._gradient(self._multipliers(shares))

    def options(self, theta: np.ndarray, margin: float) -> np.ndarray:
        """Each rival's violation, and 0: in the true class's place if the loss is coupled, else beside it."""
        violations = self._excess(theta)
        violations += margin
        if self._loss.joint:  # for an uncoupled loss, the true class's term is then a constant 0
            violations[self._targets] = 0 if self._loss.shape.coupled else -margin
        if self._loss.shape.coupled:
            return violations.T
        options = np.zeros((2, *violations.T.shape))
        options[0] = violations.T
        return options

    def _curvature(self) -> np.ndarray:
        return self.maxima.stiffness if self._loss.shape.coupled else self.maxima.between_two

    def _multipliers(self, shares: np.ndarray) -> np.ndarray:
        multipliers = (shares if self._loss.shape.coupled else shares[0]).T
        if self._loss.joint:
            multipliers = multipliers.copy(order="K")
            multipliers[self._targets] = 0
        return multipliers
