"""The elastic-net penalty on the weights. The intercept never meets it.

Solvers see it as a ridge, whose curvature is `l2`, plus a part that may have kinks, which they ask about.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.base.arrays import soft_threshold


@dataclass(frozen=True)
class Penalty:
    """l2/2 · ‖W‖² + l1 · ‖W‖₁"""

    l2: float = 1.0
    l1: float = 0.0

    @property
    def kinked(self) -> bool:
        """Whether it can hold a weight at exactly 0."""
        return self.l1 > 0

    def value(self, W: np.ndarray) -> float:
        return float(self.values(W, _inner))

    def values(self, W: np.ndarray, dot: Callable[[np.ndarray, np.ndarray], Any]) -> Any:
        """For each of the groups of columns that `dot` keeps apart."""
        ridge = self.l2 / 2 * dot(W, W) if self.l2 or not self.l1 else 0.0
        return ridge + self.l1 * dot(np.sign(W), W) if self.l1 else ridge

    def gradient(self, W: np.ndarray) -> np.ndarray:
        """The subgradient that is 0 at a zero weight."""
        return self.l2 * W + self.l1 * np.sign(W) if self.l1 else self.l2 * W

    def along(self, W: np.ndarray, change: np.ndarray) -> Callable[[float], tuple[float, float]]:
        """A function of t: the value at W + t·change, and the slope just before it."""
        square, cross, bend = _inner(W, W), _inner(W, change), _inner(change, change)
        if self.kinked:  # few weights move
            moving = change != 0
            still, W, change = self.l1 * float(np.abs(W).sum(where=~moving)), W[moving], change[moving]

        def at(t: float) -> tuple[float, float]:
            value, slope = self.l2 * (square / 2 + t * cross + t * t * bend / 2), self.l2 * (cross + t * bend)
            if not self.kinked:
                return value, slope
            kinks = self.kink_gradient(moved := W + t * change, -change)
            return value + still + _inner(kinks, moved), slope + _inner(kinks, change)

        return at

    def prox(self, W: np.ndarray, step: float | np.ndarray) -> np.ndarray:
        """The minimiser of step · penalty(U) + ‖U − W‖²/2."""
        return soft_threshold(W, step * self.l1) / (1 + step * self.l2)

    def conjugate(self, V: np.ndarray) -> float:
        """max over W of ⟨V, W⟩ − penalty(W)."""
        if not self.l2:
            return 0.0 if np.abs(V).max() <= self.l1 else np.inf
        beyond = soft_threshold(V, self.l1) if self.l1 else V
        return _inner(beyond, beyond) / (2 * self.l2)

    # The rest is about the kinked part alone. A `gradient` is that of everything else.

    def kink_gradient(self, W: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Just after W has begun to move along `change`."""
        return self.l1 * np.sign(np.where(W != 0, W, change))

    def least_subgradient(self, W: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Of the whole objective. It is 0 at the optimum."""
        return np.where(W == 0, soft_threshold(gradient, self.l1), gradient + self.l1 * np.sign(W))

    def pressure(self, gradient: np.ndarray) -> np.ndarray:
        """On each weight. One at 0 stays there while this is at most 1."""
        return np.abs(gradient) / self.l1

    def greatest_pressure(self, gradient: np.ndarray) -> float:
        return max(float(gradient.max()), -float(gradient.min())) / self.l1

    def thresholds(self, penalised: np.ndarray) -> np.ndarray:
        """What a coordinate step's `soft_threshold` takes from each weight, at a curvature of 1."""
        return self.l1 * penalised

    def stopped_at_kinks(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """`new`, but for the weights that a move from `old` would take off a kink or over one."""
        return np.where(old * new > 0, new, 0) if self.l1 else new


def _inner(left: np.ndarray, right: np.ndarray) -> float:
    return float(left.ravel("K").dot(right.ravel("K")))
