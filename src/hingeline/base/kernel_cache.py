"""Compiled kernels on disk, valid for exactly the source that they were compiled from.

Numba's own cache watches only a kernel's file and not what it inlines, outlives `pip install -U`, runs
damaged machine code, and raises on a full disk.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

import hingeline

_CHECKSUM_BYTES = 32


class KernelCache(caching.NullCache):
    """A file for each signature of one kernel. A file that fails its checksum is as good as absent."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's cache calls `context.refresh()`, which also imports the compiler's tables: a quarter second.
        rtsys.initialize(context)
        for path in self._paths(signature, context.codegen()):
            try:
                content = path.read_bytes()
            except OSError:
                continue
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _checksum(payload):
                saved_signature, parts = pickle.loads(payload)
                if saved_signature == signature:  # different types can print alike
                    return CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses in this process
            return
        payload = dumps((signature, compiled._reduce()))
        for path in self._paths(signature, compiled.codegen):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                _remove_stale_kernels(path.parent)
                path.write_bytes(_checksum(payload) + payload)
                return

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        """In NUMBA_CACHE_DIR, or else beside the package and, should that be read-only, the user's cache."""
        function = self._function
        closure = dumps([cell.cell_contents for cell in function.__closure__ or ()])
        source = function.__module__, function.__code__.co_firstlineno, closure
        target = signature, codegen.magic_tuple(), sys.implementation.cache_tag
        variant = hashlib.sha256(repr((source, target)).encode()).hexdigest()[:16]
        name = f"{_source_stamp()}-{function.__name__}-{variant}"
        usual = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        locators = [caching.UserProvidedCacheLocator] if numba.config.CACHE_DIR else usual
        return [
            Path(each(function, hingeline.__file__).get_cache_path(), "kernels", name) for each in locators
        ]


@cache
def _source_stamp() -> str:
    """Of the whole package: a kernel freezes constants from files that show no sign of Numba."""
    digest = hashlib.sha256(hingeline.__version__.encode())
    for path in sorted(Path(hingeline.__file__).parent.rglob("[!.]*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _checksum(payload: bytes) -> bytes:
    """It covers Numba's version, so that a new Numba overwrites the files instead of adding to them."""
    return hashlib.sha256(numba.__version__.encode() + payload).digest()


def _remove_stale_kernels(folder: Path) -> None:
    for path in folder.iterdir():
        if not path.name.startswith(_source_stamp()):
            path.unlink(missing_ok=True)
