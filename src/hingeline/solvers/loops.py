"""Small pieces that the solvers' kernels share."""

from typing import Any

import numpy as np
from numba.extending import overload

from hingeline.base.arrays import at_least, at_most
from hingeline.base.jit import bare_inline
from hingeline.base.lanes import Lanes, higher, lower
from hingeline.objective.penalty import soft_threshold


def _compile_as(function: Any, on_lanes: Any, on_numbers: Any) -> None:
    @overload(function, jit_options={"_nrt": False, "forceinline": True})
    def _choose(values, limit):  # type: ignore[no-untyped-def]
        chosen = on_lanes if isinstance(values, Lanes) else on_numbers
        return lambda values, limit: chosen(values, limit)


_compile_as(at_least, higher, max)
_compile_as(at_most, lower, min)
shrunk = bare_inline(soft_threshold)  # the penalty's own formula, for a number or for `Lanes`


@bare_inline
def dot(x: Any, w: Any) -> float:
    """In the precision of `w`."""
    total = w.dtype.type(0)
    for place in range(len(x)):
        total += x[place] * w[place]
    return total


@bare_inline
def add(x: Any, w: Any, factor: float) -> None:
    """w += factor·x"""
    rounded = w.dtype.type(factor)
    for place in range(len(x)):
        w[place] += rounded * x[place]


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
