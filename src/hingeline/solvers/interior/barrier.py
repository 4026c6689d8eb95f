"""A weighted sum of maxima, as an interior-point method holds it.

Each term is the largest of some *options*, which are linear in the weights and lie along axis 0. A hinge has
two, and so has |w|; Crammer-Singer has one for each class. An option has a slack t > 0 below its term's
ceiling and a share p > 0, and a term's shares sum to 1. At the optimum every p·t is 0.
"""

from typing import NamedTuple

import numpy as np


class Aim(NamedTuple):
    """Newton's step if no option moved: the new shares, and the rise of each ceiling."""

    shares: np.ndarray
    rise: np.ndarray


class Move(NamedTuple):
    slacks: np.ndarray
    shares: np.ndarray


class Maxima:
    """A term's Hessian in its options is diag(stiffness) − stiffness·balanceᵀ."""

    def __init__(self, options: np.ndarray, weights: np.ndarray) -> None:
        """It starts well inside, with every p·t near 1. `weights` goes with the last axis."""
        self._weights = weights
        self.count = self.total(np.ones_like(options))
        slacks = options.max(axis=0) + len(options) - options
        self._settle(slacks, 1 / slacks)

    @property
    def between_two(self) -> np.ndarray:
        """For terms of two options, the curvature along their difference."""
        return self.stiffness[0] * self.balance[1]

    def total(self, values: np.ndarray) -> float:
        return float((values @ self._weights).sum())

    def aim(self, products: np.ndarray | None) -> Aim:
        """At these values of p·t, or else at 0."""
        if products is None:
            return Aim(self.balance, -self._give)
        wanted = products / self.slacks
        rise = (wanted.sum(axis=0) - 1) * self._give
        return Aim(wanted - self.stiffness * rise, rise)

    def follow(self, aim: Aim, changes: np.ndarray) -> Move:
        """The step that goes with these changes of the options."""
        behind = (self.balance * changes).sum(axis=0) - changes
        behind -= (self.balance * behind).sum(axis=0)  # rounding error, which a stiff option magnifies
        return Move(behind + aim.rise, aim.shares - self.stiffness * behind - self.shares)

    def room(self, move: Move) -> float:
        """How much of the move stays inside, up to twice it."""
        return -1 / min((move.slacks / self.slacks).min(), (move.shares / self.shares).min(), -0.5)

    def after(self, move: Move, length: float) -> tuple[np.ndarray, np.ndarray]:
        """The slacks and the shares."""
        return self.slacks + length * move.slacks, self.shares + length * move.shares

    def advance(self, move: Move, length: float) -> None:
        self._settle(*self.after(move, length))

    def _settle(self, slacks: np.ndarray, shares: np.ndarray) -> None:
        self.slacks, self.shares = slacks, shares / shares.sum(axis=0)
        self.stiffness = self.shares / slacks
        self._give = 1 / self.stiffness.sum(axis=0)
        self.balance = self.stiffness * self._give
        self.gap = self.total(self.shares * slacks)
