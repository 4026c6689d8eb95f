"""How every Numba kernel is compiled. Importing this costs Numba's start-up, so import kernels late."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from hingeline.base.kernel_cache import KernelCache

# Reordering sums lets loops use vector instructions. NaN and infinity keep their meaning.
_VECTOR_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(
    function: Callable[..., Any], *, exact: bool = False, inline: bool = False, allocates: bool = True
) -> Any:
    """Compile on first use, cached on disk, without the GIL. `exact` keeps IEEE order of operations."""
    dispatcher = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        fastmath=False if exact else _VECTOR_MATH,
        forceinline=inline,
        _nrt=allocates,
        no_cfunc_wrapper=True,
    )
    dispatcher._cache = KernelCache(function)
    return dispatcher


def exact_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose rounding must match a reference, bit for bit."""
    return kernel(function, exact=True)


def inline_kernel(function: Callable[..., Any]) -> Any:
    """A small helper that is compiled into its callers."""
    return kernel(function, inline=True)


def bare_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that makes no arrays, so counts no references, which for a short row is most of the time."""
    return kernel(function, allocates=False)


def bare_inline(function: Callable[..., Any]) -> Any:
    """A helper of bare kernels."""
    return kernel(function, inline=True, allocates=False)


class _CompileLog(event.Listener):
    """Lets the command line explain the pause on a first run. Loading from the cache raises no event."""

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if function.__module__.startswith("hingeline."):
            logging.getLogger("hingeline.base.jit").info("compiling %s", function.__qualname__)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileLog())
