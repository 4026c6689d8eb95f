"""Times fits in a process of their own, which is ended when one takes too long."""

import multiprocessing
import sys
import time
import tracemalloc
import warnings
from contextlib import suppress
from typing import NamedTuple

from benchmarks.matrices import matrix
from benchmarks.mechanisms import switched_off, watched

_COMPILING = 120  # seconds allowed on top of the time-out, once a kernel is being compiled
_MOST_RUNS = 200


class Timing(NamedTuple):
    seconds: float
    outcome: str  # "certified", "timed out", "refused", or the gap that was reached
    solver: str = ""
    n_iter: int = 0
    used: tuple = ()  # of the mechanisms that were watched
    memory: float = 0.0  # the peak beyond X, over X's size


class Stopwatch:
    """Each time is the best of the fits that `budget` seconds hold. Loading a kernel is not counted."""

    def __init__(self, budget, source=None):
        """`source` is a folder that holds another version of the `hingeline` package."""
        self._budget, self._source, self._process = budget, source, None

    def __call__(self, task, limit, **options):
        """`options` are those of `_timing`."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, self._source), daemon=True)
            self._process.start()
            theirs.close()
        self._pipe.send((task, self._budget, options))
        news = self._pipe.recv()  # making the matrix has no time-out
        while not isinstance(news, Timing):
            if not self._pipe.poll(limit + _COMPILING * (news == "compiling")):
                self._process.kill()
                self._process = None
                return Timing(limit, "timed out")
            news = self._pipe.recv()
        return news


def _serve(pipe, source):
    from numba.core import event

    if source:
        sys.path.insert(0, str(source))

    class Compiling(event.Listener):
        """Numba holds this lock both to compile a kernel and to load one."""

        seconds, depth = 0.0, 0

        def on_start(self, _):
            self.depth += 1
            if self.depth == 1:
                self.began = time.perf_counter()
                pipe.send("compiling")

        def on_end(self, _):
            self.depth -= 1
            if self.depth == 0:
                self.seconds += time.perf_counter() - self.began
                pipe.send("fitting")

    event.register("numba:compiler_lock", compiling := Compiling())
    warnings.simplefilter("ignore")  # the outcome shows the gap
    with suppress(EOFError):  # the suite has ended
        while True:
            task, budget, options = pipe.recv()
            pipe.send(_timing(task, budget, pipe, compiling, **options))


def _timing(task, budget, pipe, compiling, solver="auto", without=None, watch=(), memory=False):
    from hingeline import InputError, LinearClassifier

    X, y = matrix(task.data)
    classifier, times = LinearClassifier(**task.options(), solver=solver), []
    with switched_off(without), watched(watch) as used:
        while not times or (sum(times) + min(times) < budget and len(times) < _MOST_RUNS):
            pipe.send("fitting")
            compiling.seconds, began = 0.0, time.perf_counter()
            try:
                classifier.fit(X, y)
            except InputError:
                return Timing(0.0, "refused")
            if compiling.seconds < 0.02 * (seconds := time.perf_counter() - began):
                times.append(seconds)
    outcome = "certified" if classifier.gap_ <= classifier.tol else f"gap {classifier.gap_:.0e}"
    timing = Timing(min(times), outcome, classifier.solver_, classifier.n_iter_, tuple(sorted(used)))
    if not memory:
        return timing
    pipe.send("fitting")
    tracemalloc.start()  # NumPy reports its arrays to it
    classifier.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return timing._replace(
        memory=peak / (X.data.nbytes + X.indices.nbytes if hasattr(X, "nnz") else X.nbytes)
    )
