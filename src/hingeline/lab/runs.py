"""What every optimiser returns, and the one loop that times and records them all."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hingeline.base.threads import team
from hingeline.errors import ConvergenceWarning
from hingeline.lab.functions import Function

if TYPE_CHECKING:
    from hingeline.lab.objective import Objective

_PATH_VALUES = 10_000_000  # a longer path is not kept
_THREADED_VALUES = 1_000_000
_BLOW_UP = 1e4  # times the starting value
_ROUNDING = 1e-9  # a run that starts at the optimum may end this much higher, relatively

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
    step: float | None = None  # if the user chose it
    trail: np.ndarray | None = None  # like `path`, but SGD's point after every minibatch

    @property
    def values(self) -> np.ndarray:
        return np.array([record.objective for record in self.history])

    @property
    def seconds(self) -> np.ndarray:
        return np.array([record.seconds for record in self.history])

    def __repr__(self) -> str:
        last = self.history[-1]
        proof = "" if self.gap is None else f", gap {self.gap:.1e}"
        ending = f"; diverged to {last.objective:.6g}, the step is too large" if self.diverged else ""
        effort = f"{last.iteration:,} iterations, {last.seconds:.2g} s"
        return f"<{self.name}: {self.value:.6g} after {effort}{proof}{ending}>"


class Clock:
    """Counts an optimiser's own time, and not that of watching it."""

    def start(self) -> None:
        self._began = time.perf_counter()

    @contextmanager
    def stopped(self) -> Iterator[float]:
        """Gives the seconds so far."""
        seconds = time.perf_counter() - self._began
        yield seconds
        self._began = time.perf_counter() - seconds


def follow(
    name: str,
    cost: "Objective | Function",
    points: Points,
    step: float | None = None,
    clock: Clock | None = None,
) -> Run:
    """Run an optimiser to its end. The clock stops while a point is judged. `step` is one the user chose."""
    history: list[Record] = []
    path: list[np.ndarray] = []
    clock, lowest = clock or Clock(), math.inf
    # A start near the optimum is no measure of a blow-up: an objective's value at zero is.
    ceiling = -math.inf if isinstance(cost, Function) else cost.value(*cost.zeros())
    # On small data, BLAS's threads take longer to wake than the products take.
    small = not isinstance(cost, Function) and cost.X.size < _THREADED_VALUES
    threads = team(1) if small else nullcontext()
    with threads, np.errstate(over="ignore", invalid="ignore"):  # a diverging run is reported below, once
        clock.start()
        for point, value in points:
            with clock.stopped() as seconds:
                value = cost.value_at(point) if value is None else value
                if not history:
                    best, ceiling = point, max(ceiling, value)
                if value < lowest:
                    best, lowest = point, value
                history.append(Record(len(history), seconds, value))
                if len(history) * point.size <= _PATH_VALUES:
                    path.append(point)
            if not math.isfinite(value) or (step and value - ceiling > _BLOW_UP * (abs(ceiling) or 1)):
                break

    diverged = _warn_if_diverged(name, history, step)
    kept = np.array(path) if len(path) == len(history) else None
    return Run(name, *cost.split(best), lowest, history, kept, diverged, step=step)


def _warn_if_diverged(name: str, history: list[Record], step: float | None) -> bool:
    """A hinge's gradient is bounded, so a large step may not blow up, but just end worse than it began."""
    first, last = history[0].objective, history[-1].objective
    if math.isfinite(last) and (step is None or last - first <= _ROUNDING * abs(first)):
        return False
    cause = f"the step {step:g} is too large. Lower it, or leave it out" if step else "check the loss"
    rise = f"from {first:.4g} to {last:.4g} by iteration {history[-1].iteration}"
    warnings.warn(f"{name} diverged, {rise}: {cause}.", ConvergenceWarning, stacklevel=4)
    return True
