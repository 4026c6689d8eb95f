"""The exact minimum of one block of a quadratic plus L1, while no weight changes its sign."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hingeline.solvers.curvature.factors import Inverse

_FIRST_COLUMNS = 8  # a step along a flat direction crosses hundreds of zeros, and stops at the first few
_MOST_FLOAT64_WEIGHTS = 1_200  # a larger block is factored in its own precision, in half the time and memory


class Slice(NamedTuple):
    """A block's share of the quadratic's other terms, diag(extra) + low·diag(signs)·lowᵀ."""

    extra: np.ndarray
    low: np.ndarray
    signs: np.ndarray


class Face(NamedTuple):
    run: slice  # of the quadratic's weights
    block: np.ndarray

    def step(self, terms: Slice, x: np.ndarray, gradient: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """The change of x. Rounding can spoil it where the block is nearly singular, so check its worth."""
        used, change = np.flatnonzero((x != 0) | (thresholds == 0)), np.zeros(len(x))
        if not len(used):
            return change
        matrix = self.block.take(used, axis=0).take(used, axis=1)
        matrix = matrix if len(used) > _MOST_FLOAT64_WEIGHTS else matrix.astype(np.float64, copy=False)
        inverse = Inverse(matrix, terms.extra[used], compiled=not len(terms.signs))
        residual, low = (gradient + thresholds * np.sign(x))[used], terms.low[used]
        # The term of low rank enters by Woodbury's identity.
        solved = inverse.times(np.column_stack([residual, low]))
        step, bent = -solved[:, 0], solved[:, 1:]
        mixed = np.linalg.solve(np.diag(terms.signs) + low.T @ bent, bent.T)
        step += bent @ (mixed @ residual)
        end = _walk(
            x[used], step, thresholds[used] > 0, lambda picks: inverse.columns(picks) - bent[picks] @ mixed
        )
        change[used] = end - x[used]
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
            soonest = crossing[np.argsort(lengths, kind="stable")[: _FIRST_COLUMNS + count]]
            wanted = [place for place in soonest.tolist() if place not in columns]
            columns.update(zip(wanted, columns_of(wanted), strict=True))
        column = columns.pop(stopper) - held[:count, stopper] @ held[:count]
        x = x + length * step
        x[stopper], loose[stopper] = 0, False
        if not column[stopper] > 0:
            return x
        step = (1 - length) * (step - column * (step[stopper] / column[stopper])) * (loose | ~signed)
        held[count] = column / np.sqrt(column[stopper])
    return x + step
