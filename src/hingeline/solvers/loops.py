"""Small pieces that the solvers' kernels share."""

from typing import Any

import numpy as np

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.shrinking import shrunk


@bare_inline
def dot(x: Any, w: Any, threshold: Any) -> float:
    """In the precision of `w`, which is moved towards 0 by a `threshold` that is not None."""
    total = w.dtype.type(0)
    for place in range(len(x)):
        total += x[place] * (w[place] if threshold is None else shrunk(w[place], w.dtype.type(threshold)))
    return total


@bare_inline
def add(x: Any, w: Any, factor: float) -> None:
    """w += factor·x"""
    rounded = w.dtype.type(factor)
    for place in range(len(x)):
        w[place] += rounded * x[place]


@bare_kernel
def substitute(factors: Any, sides: Any) -> None:
    """For each lower triangle L, overwrite each row x of its `sides` with (L·Lᵀ)⁻¹·x."""
    for place in range(len(factors)):
        factor = factors[place]
        for row in range(len(factor)):
            for side in range(sides.shape[1]):
                x = sides[place, side]
                x[row] = (x[row] - dot(factor[row, :row], x, None)) / factor[row, row]
        for row in range(len(factor) - 1, -1, -1):
            for side in range(sides.shape[1]):
                x = sides[place, side]
                x[row] /= factor[row, row]
                add(factor[row, :row], x, -x[row])


@bare_inline
def random_below(state: Any, limit: int) -> Any:
    """The next state of a linear congruential generator, and a whole number from it."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64((state >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))


@bare_inline
def shuffled_next(state: Any, order: Any, turn: int, stop: int) -> Any:
    """Swap a random one of order[turn:stop] into place `turn`. Gives the next state, and that one."""
    state, pick = random_below(state, stop - turn)
    chosen = order[turn + pick]
    order[turn + pick], order[turn] = order[turn], chosen
    return state, chosen
