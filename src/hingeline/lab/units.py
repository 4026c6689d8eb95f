"""The units in which a default step is taken, so that it suits columns of any size and offset."""

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.lab.objective import Objective


class Units:
    """Moves as they would be if every column were centred and scaled. The objective is not changed."""

    def __init__(self, cost: Objective) -> None:
        X, n_rows = cost.X, cost.X.shape[0]
        self.first_step = 1 / (cost.row_weight * n_rows)
        self.safe_step = self.first_step / (X.shape[1] + 1)  # even if all the columns are alike
        mean = np.asarray(X.sum(axis=0)).ravel() / n_rows
        squares = np.asarray(X.power(2).sum(axis=0)).ravel() if is_sparse(X) else np.einsum("ij,ij->j", X, X)
        self.size = np.sqrt(squares / n_rows)
        self.centre = mean if cost.fit_intercept else np.zeros_like(mean)
        variance = self.size**2 - self.centre**2
        varies = variance > 1e-12 * self.size**2  # anything less is the rounding of a constant column

        # One over the root of each weight's curvature for a quadratic loss, where the intercept's is 1.
        curvature = variance + cost.penalty.l2 / (cost.row_weight * n_rows)
        self.scale = np.append(varies / np.sqrt(np.where(varies, curvature, 1.0)), float(cost.fit_intercept))

    def move(self, standard: np.ndarray) -> np.ndarray:
        """A move in standard units, as a change to the point."""
        change = standard * self.scale
        change[..., -1] -= change[..., :-1] @ self.centre
        return change

    def slopes(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient in standard units: the transpose of `move`."""
        return (gradient - gradient[:, -1:] * np.append(self.centre, 0.0)) * self.scale


class OwnUnits:
    """Nothing is known of a plain function's scale, so it keeps its own, and its step may shrink far."""

    first_step, safe_step = 1.0, 1e-20

    def move(self, standard: np.ndarray) -> np.ndarray:
        return standard

    slopes = move
