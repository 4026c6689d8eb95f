"""Arrays parked on disk, in a file that has no name, so that no kind of exit can leave it behind."""

import mmap
import os
import tempfile
import threading
from collections.abc import Callable
from typing import Literal, Self

import numpy as np

from hingeline.base.limits import memory_limit
from hingeline.errors import InputError

_ALIGNMENT = 64
_MOST_MAPS = 20_000  # Linux allows a process 65,530 by default


class Scratch:
    """Any thread may `put` inside the `with` block. The space is freed with the last array on it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by __exit__)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def put(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        """Returns what reads the array back, mapped and read-only, once the block has ended."""
        order: Literal["C", "F"] = "F" if array.flags.f_contiguous else "C"
        shape, dtype, flat = array.shape, array.dtype, np.ravel(array, order)
        # Plain writes report a full disk. Writing through a map would kill the process instead.
        with self._lock:
            try:
                self._file.write(bytes(_ALIGNMENT - self._file.tell() % _ALIGNMENT))
                offset = self._file.tell()
                self._file.write(flat.view(np.uint8).data)
                self._file.flush()
            except OSError as error:
                place = f"{tempfile.gettempdir()}: cannot hold the scratch data"
                raise InputError(f"{place} ({error.strerror}); set TMPDIR to a disk with room") from error
        return lambda: np.ndarray(shape, dtype, self._map, offset, order=order)

    def release(self) -> None:
        """Let go of the pages that have been read, which otherwise count as this process's memory."""
        if hasattr(self, "_map") and hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None and self._file.tell():
            self._map = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        self._file.raw.close()  # without another try at flushing to a full disk


def fits_in_memory(n_bytes: float) -> bool:
    """Whether data of this size is loaded, not streamed. Reading and fitting take a few times its size."""
    return n_bytes <= memory_limit() / 6


def may_keep_open(n_files: int) -> bool:
    """Whether this many files can stay mapped. The soft limit, often 256 or 1,024, is raised if need be."""
    if n_files <= 100 or os.name != "posix":
        return True
    import resource

    (soft, hard), wanted = resource.getrlimit(resource.RLIMIT_NOFILE), 2 * n_files + 256
    if n_files > _MOST_MAPS or 0 <= hard < wanted:
        return False
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return True
