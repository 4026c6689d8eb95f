"""Every thread of a team calls a one-thread BLAS, whether its limit is per thread or for the process."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sklearn  # noqa: F401 (it loads BLAS and OpenMP)
from threadpoolctl import ThreadpoolController

from hingeline.base import threads
from hingeline.base.threads import team


@pytest.fixture(params=["blas", "openmp"])
def libraries(request, monkeypatch):
    """The BLAS at hand, or OpenMP standing in for one that is limited thread by thread, as MKL is."""
    libraries = ThreadpoolController().select(user_api=request.param)
    threads._blas.cache_clear()
    if request.param == "openmp":
        blas = threads._blas()._replace(per_thread=libraries)
        monkeypatch.setattr(threads, "_blas", lambda: blas)
    limiter = libraries.limit(limits=2)  # inside a `with`, no other thread could set OpenBLAS's limit
    threads._release_control()
    yield libraries
    limiter.restore_original_limits()
    threads._release_control()


def limits_seen(libraries):
    return {library["num_threads"] for library in libraries.info()}


def test_workers_are_limited(libraries):
    before, all_started = limits_seen(libraries), threading.Barrier(3, timeout=60)

    def look(_):
        all_started.wait()
        return limits_seen(libraries)

    with team(3) as workers:
        assert workers.map(look, range(3)) == [{1}] * 3
    assert limits_seen(libraries) == before != {1}


def test_teams_that_overlap_are_each_limited_to_their_end(libraries):
    second = team(1)
    with ThreadPoolExecutor(1) as pool:

        def elsewhere(function, *arguments):
            return pool.submit(function, *arguments).result()

        before = limits_seen(libraries), elsewhere(limits_seen, libraries)
        with team(1):
            elsewhere(second.__enter__)
        assert elsewhere(limits_seen, libraries) == {1}
        elsewhere(second.__exit__, None, None, None)
        assert (limits_seen(libraries), elsewhere(limits_seen, libraries)) == before


def test_a_task_may_use_its_own_team():
    with team(2) as own:
        assert own.map(lambda n: sum(own.map(abs, range(n))), [3, 4, 5]) == [3, 6, 10]
