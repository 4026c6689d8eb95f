"""The elastic-net penalty on the weights. The intercept never meets it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Penalty:
    """l2/2 · ‖W‖² + l1 · ‖W‖₁"""

    l2: float = 1.0
    l1: float = 0.0

    def value(self, W: np.ndarray) -> float:
        ridge = self.l2 / 2 * _squared_norm(W) if self.l2 else 0.0
        return ridge + (self.l1 * float(np.abs(W).sum()) if self.l1 else 0.0)

    def gradient(self, W: np.ndarray) -> np.ndarray:
        """The subgradient that is 0 at a zero weight."""
        return self.l2 * W + self.l1 * np.sign(W) if self.l1 else self.l2 * W

    def prox(self, W: np.ndarray, step: float | np.ndarray) -> np.ndarray:
        """The minimiser of step · penalty(U) + ‖U − W‖²/2."""
        return shrink(W, step * self.l1) / (1 + step * self.l2)

    def conjugate(self, V: np.ndarray) -> float:
        """max over W of ⟨V, W⟩ − penalty(W)."""
        if not self.l2:
            return 0.0 if np.abs(V).max() <= self.l1 else np.inf
        return _squared_norm(shrink(V, self.l1) if self.l1 else V) / (2 * self.l2)


def shrink(values: np.ndarray, amount: float | np.ndarray) -> np.ndarray:
    """Move every value towards 0 by `amount`, stopping there."""
    return values - np.clip(values, -amount, amount)


def _squared_norm(values: np.ndarray) -> float:
    flat = np.ravel(values, order="K")
    return float(flat @ flat)
