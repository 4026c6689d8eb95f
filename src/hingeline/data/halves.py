"""float16 to float32 with vector instructions. NumPy's conversion takes longer than the rest of a pass."""

from typing import Any

import numpy as np

from hingeline.base.jit import exact_kernel

_REBIAS = np.uint32(112 << 23)  # the two formats' exponents are offset by 15 and 127


def widened(X: np.ndarray) -> np.ndarray:
    """X must be contiguous."""
    halves, out = X.reshape(-1).view(np.uint16), np.empty(X.shape, np.float32)
    halves.flags.writeable = False  # one signature for the kernel
    _widen(halves, out.reshape(-1).view(np.uint32))
    return out


@exact_kernel
def _widen(halves: Any, out: Any) -> None:
    for at in range(len(halves)):
        size = np.int32(halves[at] & 0x7FFF)
        normal = np.uint32((size << 13) + _REBIAS)
        not_finite = np.uint32(normal + _REBIAS)
        subnormal = np.float32(np.float32(size) * np.float32(2.0**-24)).view(np.uint32)
        bits = subnormal if size < 0x400 else normal if size < 0x7C00 else not_finite
        out[at] = bits | np.uint32((halves[at] & 0x8000) << 16)
