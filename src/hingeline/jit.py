"""How every Numba kernel is compiled. Importing this costs Numba's start-up, so import kernels late."""

from collections.abc import Callable
from typing import Any

import numba

# Reordering sums lets loops use vector instructions. NaN and infinity keep their meaning.
_VECTOR_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[..., Any], *, exact: bool = False, inline: bool = False) -> Any:
    """Compile on first use, cached on disk, without the GIL. `exact` keeps IEEE order of operations."""
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": False if exact else _VECTOR_MATH,
        "forceinline": inline,
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache folder is writable
        return numba.njit(**options)(function)


def exact_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose rounding must match a reference, bit for bit."""
    return kernel(function, exact=True)


def inline_kernel(function: Callable[..., Any]) -> Any:
    """A small helper that is compiled into its callers."""
    return kernel(function, inline=True)
