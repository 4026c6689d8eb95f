"""The exact minimum of one block of a quadratic plus L1, while no weight changes its sign."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hingeline.solvers.curvature.factors import Inverse

_MOST_FLOAT64_WEIGHTS = 1_200  # a larger block is factored in its own precision, and the factor is kept
_NEARLY_IN_USE = 0.8  # of the gradient that would bring a weight into use


class Slice(NamedTuple):
    """A block's share of the quadratic's other terms, diag(extra) + low·diag(signs)·lowᵀ."""

    extra: np.ndarray
    low: np.ndarray
    signs: np.ndarray


class Face:
    def __init__(self, run: slice, block: np.ndarray) -> None:
        self.run, self.block = run, block
        self._covered = np.zeros(len(block), bool)
        self._inverse: Inverse | None = None

    @property
    def is_factored(self) -> bool:
        return self._inverse is not None

    def step(self, terms: Slice, x: np.ndarray, gradient: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """The change of x. Rounding can spoil it where the block is nearly singular, so check its worth."""
        used, change = (x != 0) | (thresholds == 0), np.zeros(len(x))
        if not used.any():
            return change
        inverse, large = self._inverse, used.sum() > _MOST_FLOAT64_WEIGHTS
        if inverse is None or (used & ~self._covered).any():
            self._inverse = inverse = None  # free the old factor first
            self._covered = used | (large & (np.abs(gradient) > _NEARLY_IN_USE * thresholds))
            places = np.flatnonzero(self._covered)
            matrix = self.block.take(places, axis=0).take(places, axis=1)
            matrix = matrix if large else matrix.astype(np.float64, copy=False)
            inverse = Inverse(matrix, terms.extra[places])
            self._inverse = inverse if large else None
        places = np.flatnonzero(self._covered)
        residual, low = (gradient + thresholds * np.sign(x))[places] * used[places], terms.low[places]
        # The term of low rank enters by Woodbury's identity.
        solved = inverse.times(np.column_stack([residual, low]))
        step, bent = -solved[:, 0], solved[:, 1:]
        mixed = np.linalg.solve(np.diag(terms.signs) + low.T @ bent, bent.T)
        step += bent @ (mixed @ residual)
        end = _walk(
            x[places],
            step,
            thresholds[places] > 0,
            lambda picks: inverse.columns(picks) - bent[picks] @ mixed,
        )
        change[places] = end - x[places]
        return change


def _walk(
    x: np.ndarray, step: np.ndarray, signed: np.ndarray, columns_of: Callable[[Any], Any]
) -> np.ndarray:
    """Take the step, but hold each weight that meets 0 there, and aim the rest of the step anew.

    Holding a weight takes a matrix of rank one from the inverse. `held` has those matrices' factors.
    """
    columns: dict[int, np.ndarray] = {}
    held = np.empty((len(x), len(x)))  # pages that are never written cost nothing
    loose = signed.copy()
    for count in range(len(x)):
        crossing = np.flatnonzero(loose & (x * (x + step) <= 0))
        if not len(crossing):
            break
        lengths = -x[crossing] / np.where(step[crossing], step[crossing], 1)
        stopper, length = int(crossing[lengths.argmin()]), lengths.min()
        if stopper not in columns:  # those that may follow cost little more at the same time
            wanted = [place for place in crossing.tolist() if place not in columns]
            columns.update(zip(wanted, columns_of(wanted), strict=True))
        column = columns.pop(stopper) - held[:count, stopper] @ held[:count]
        x = x + length * step
        x[stopper], loose[stopper] = 0, False
        if not column[stopper] > 0:
            return x
        step = (1 - length) * (step - column * (step[stopper] / column[stopper])) * (loose | ~signed)
        held[count] = column / np.sqrt(column[stopper])
    return x + step
