"""`soft_threshold` for kernels, on a number or on `Lanes`."""

from typing import Any

from numba.extending import overload

from hingeline.base.arrays import at_least, at_most, soft_threshold
from hingeline.base.jit import bare_inline
from hingeline.base.lanes import Lanes, higher, lower


def _compile_as(function: Any, on_lanes: Any, on_numbers: Any) -> None:
    @overload(function, jit_options={"_nrt": False, "forceinline": True})
    def _choose(values, limit):  # type: ignore[no-untyped-def]
        chosen = on_lanes if isinstance(values, Lanes) else on_numbers
        return lambda values, limit: chosen(values, limit)


_compile_as(at_least, higher, max)
_compile_as(at_most, lower, min)
shrunk = bare_inline(soft_threshold)
