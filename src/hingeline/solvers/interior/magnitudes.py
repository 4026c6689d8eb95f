"""The L1 penalty, as the interior-point method holds it: each |w| is the larger of w and −w."""

import numpy as np

from hingeline.objective.penalty import Penalty
from hingeline.solvers.interior.barrier import Maxima, Move

_FIRST_SCORES = 1e4  # from much larger ones, rounding would leave the slacks adrift of the weights
_BOTH_SIGNS = np.array([1.0, -1.0])[:, None, None]


class Magnitudes(Maxima):
    """W is (outputs, features) here."""

    def __init__(self, penalty: Penalty, spread: np.ndarray, n_outputs: int, row_weight: float) -> None:
        """Each |w| weighs as much as a typical row, unless it would then start far out."""
        self._penalty, self._unit = (
            penalty,
            np.maximum(penalty.l1 / row_weight, np.sqrt(spread) / _FIRST_SCORES),
        )
        super().__init__(np.zeros((2, n_outputs, len(spread))), penalty.l1 / self._unit)
        self._firmness = self._vanishing = np.zeros((n_outputs, len(spread)), bool)

    @property
    def curvature(self) -> np.ndarray:
        return 4 * self._unit * self._penalty.l1 * self.between_two

    def options(self, W: np.ndarray) -> np.ndarray:
        return _BOTH_SIGNS * (self._unit * W)

    def gradient_of(self, shares: np.ndarray) -> np.ndarray:
        return self._penalty.l1 * (shares[0] - shares[1])

    def advance(self, move: Move, length: float) -> None:
        """A weight is bound for 0 if it falls faster than its other sign's share does."""
        super().advance(move, length)
        before, self._firmness = self._firmness, self.stiffness.min(axis=0)
        self._vanishing = self._firmness > before

    def round_to_zeros(self, W: np.ndarray, joint: bool) -> None:
        W[self._vanishing] = 0
        if joint and not self._penalty.l2:  # any median of the classes will do as their 0
            W -= np.sort(W, axis=0)[len(W) // 2]
