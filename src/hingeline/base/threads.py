"""One `n_jobs` for our threads and BLAS's."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import ThreadpoolController

from hingeline.base.limits import core_limit

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core this process may use, -2 all but one, and so on."""
    if n_jobs is None:
        return core_limit()
    return n_jobs if n_jobs > 0 else max(1, core_limit() + 1 + n_jobs)


class _Blas(NamedTuple):
    """The loaded BLAS libraries, by what a limit on their threads applies to."""

    per_thread: ThreadpoolController
    per_process: ThreadpoolController


@cache
def _blas() -> _Blas:
    # Made once: it scans the loaded libraries, which takes longer than a small fit.
    loaded = ThreadpoolController().select(user_api="blas")
    per_thread = [each["filepath"] for each in loaded.info() if _limits_each_thread(each)]
    per_process = [each["filepath"] for each in loaded.info() if not _limits_each_thread(each)]
    return _Blas(loaded.select(filepath=per_thread), loaded.select(filepath=per_process))


def _limits_each_thread(library: dict[str, Any]) -> bool:
    kind = library["internal_api"]
    return kind == "mkl" or (kind == "openblas" and library["threading_layer"] == "openmp")


def _limit_this_thread() -> Any:
    """Holds until the thread ends or, in a `with`, until the block does."""
    return _blas().per_thread.limit(limits=1)


class _ProcessLimit:
    """Holds BLAS at one thread while any team works. The limit is process-wide, so holders are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._limiter = _blas().per_process.limit(limits=1)
                _release_control()
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._limiter.restore_original_limits()
                _release_control()


def _release_control() -> None:
    """threadpoolctl lets only the last thread that set OpenBLAS's limit set it again, until a `with` ends."""
    with _blas().per_process.limit(limits=None):
        pass


_process_limit, _this_thread = _ProcessLimit(), threading.local()


class Team:
    """Threads for work that releases the GIL: BLAS calls, Numba kernels, image decoders."""

    def __init__(self, size: int = 1, pool: ThreadPoolExecutor | None = None) -> None:
        self.size = size
        self._pool = pool

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Results in the order of `items`. One of the team's own threads does them all itself."""
        items = list(items)
        if self._pool is None or len(items) < 2 or getattr(_this_thread, "pool", None) is self._pool:
            return [function(item) for item in items]
        if len(items) > self.size:
            return list(self._pool.map(function, items))
        others = self._pool.map(function, items[1:])  # this thread is awake already, so it takes one
        return [function(items[0]), *others]

    def shares(self, count: int, least: int = 1) -> list[slice]:
        """`count` things in one run for each thread, or fewer runs if they would be shorter than `least`."""
        return even_runs(count, max(1, min(self.size, count // max(1, least))))


def even_runs(count: int, n_runs: int) -> list[slice]:
    return [slice(count * run // n_runs, count * (run + 1) // n_runs) for run in range(n_runs)]


@contextmanager
def team(n_jobs: int | None = None) -> Iterator[Team]:
    """`n_jobs` threads, each calling a one-thread BLAS. They end with the block, so forking is safe."""
    size = thread_count(n_jobs)
    with _process_limit, _limit_this_thread():

        def join() -> None:
            _this_thread.pool = pool
            _limit_this_thread()

        pool: ThreadPoolExecutor | None = ThreadPoolExecutor(size, initializer=join) if size > 1 else None
        try:
            yield Team(size, pool)
        finally:
            if pool is not None:
                pool.shutdown(cancel_futures=True)
