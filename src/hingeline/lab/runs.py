"""What every optimiser returns, and the one loop that times and records them all."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hingeline.base.threads import team
from hingeline.errors import ConvergenceWarning
from hingeline.lab.objective import Objective

_PATH_VALUES = 10_000_000  # a longer path is not kept
_THREADED_VALUES = 1_000_000
_BLOW_UP = 1e4  # times the starting value

# An optimiser yields its start and then its points, with their values if it knows them anyway.
Points = Iterator[tuple[np.ndarray, float | None]]


class Record(NamedTuple):
    iteration: int
    seconds: float
    objective: float


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """`W`, `b` and `value` are those of the best point that the optimiser visited."""

    name: str
    W: np.ndarray
    b: np.ndarray
    value: float
    history: list[Record]  # the start (or first blind guess), then each guess, step or epoch
    path: np.ndarray | None  # the points in `history`, each W with b as its last column
    diverged: bool = False
    gap: float | None = None  # only `exact` can prove one

    @property
    def values(self) -> np.ndarray:
        return np.array([record.objective for record in self.history])

    @property
    def seconds(self) -> np.ndarray:
        return np.array([record.seconds for record in self.history])

    def __repr__(self) -> str:
        last = self.history[-1]
        proof = "" if self.gap is None else f", gap {self.gap:.1e}"
        ending = "; diverged, the step is too large" if self.diverged else ""
        effort = f"{last.iteration:,} iterations, {last.seconds:.2g} s"
        return f"<{self.name}: {self.value:.6g} after {effort}{proof}{ending}>"


def follow(name: str, cost: Objective, points: Points, step: float | None = None) -> Run:
    """Run an optimiser to its end. The clock stops while a point is judged. `step` is one the user chose."""
    history: list[Record] = []
    path: list[np.ndarray] = []
    ceiling, lowest, seconds = cost.value(*cost.zeros()), math.inf, 0.0
    # On small data, BLAS's threads take longer to wake than the products take.
    threads = team(1) if cost.X.size < _THREADED_VALUES else nullcontext()
    with threads, np.errstate(over="ignore", invalid="ignore"):  # a diverging run is reported below, once
        resumed = time.perf_counter()
        for point, value in points:
            seconds += time.perf_counter() - resumed
            value = cost.value(*cost.split(point)) if value is None else value
            if not history:
                best, ceiling = point, max(ceiling, value)
            if value < lowest:
                best, lowest = point, value
            history.append(Record(len(history), seconds, value))
            if len(history) * point.size <= _PATH_VALUES:
                path.append(point)
            if not math.isfinite(value) or (step and value - ceiling > _BLOW_UP * (abs(ceiling) or 1)):
                break
            resumed = time.perf_counter()

    # A hinge's gradient is bounded, so too large a step may never blow up: it just ends worse than it began.
    last = history[-1]
    diverged = not math.isfinite(last.objective) or (step is not None and last.objective > ceiling)
    if diverged:
        cause = f"the step {step:g} is too large. Lower it, or leave it out" if step else "check the loss"
        rise = f"from {history[0].objective:.3g} to {last.objective:.3g} by iteration {last.iteration}"
        warnings.warn(f"{name} diverged, {rise}: {cause}.", ConvergenceWarning, stacklevel=3)
    W, b = cost.split(best)
    return Run(name, W, b, lowest, history, np.array(path) if len(path) == len(history) else None, diverged)
