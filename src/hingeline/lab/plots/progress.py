"""How runs went: against iterations, and against time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.lab.plots.axes import legend, new_axes
from hingeline.lab.runs import Run

Runs = Run | Sequence[Run] | Mapping[str, Run]

_MOST_MARKED = 50  # points on a curve; more would merge into a thick line


def plot_history(runs: Runs, optimum: Run | float | None = None, *, ax: Any = None) -> Any:
    """Each run's objective against its guesses, steps or epochs. An `exact` run is drawn as the optimum."""
    runs = named(runs)
    optimum = _optimum(runs, optimum)
    curves = [run for run in runs if run is not optimum] or runs
    ax = ax or new_axes()
    lines = [ax.plot(run.values, marker="." * (len(run.history) < _MOST_MARKED))[0] for run in curves]
    names = [run.name + " (diverged)" * run.diverged for run in curves]
    low = min(run.value for run in curves)
    if optimum is not None:
        lowest = optimum.value if isinstance(optimum, Run) else optimum
        lines.append(ax.axhline(lowest, color="black", linestyle="--", linewidth=1))
        names.append("optimum")
        low = min(low, lowest)
    # A run that blows up leaves the picture, or it would flatten the others.
    high = max(run.values[0] for run in curves)
    reach = high - low or abs(high) or 1.0
    if not all(run.values.max() <= high + reach for run in curves):
        ax.set_ylim(low - 0.1 * reach, high + reach)
    ax.set(xlabel="iteration", ylabel="objective")
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)
    legend(ax, lines, names)
    return ax


def plot_convergence(runs: Runs, optimum: Run | float | None = None, *, ax: Any = None) -> Any:
    """Each run's relative distance to the optimum against time. `optimum` defaults to an `exact` run."""
    runs = named(runs)
    optimum = _optimum(runs, optimum)
    if optimum is None:
        raise InputError("the distance needs the optimum: add exact(cost) to the runs, or pass optimum=")
    lowest = optimum.value if isinstance(optimum, Run) else optimum
    # No distance below the optimum's own uncertainty means anything.
    floor = max(getattr(optimum, "gap", None) or 0.0, 1e-9)
    ax = ax or new_axes()
    lines = []
    for run in runs:
        distance = np.maximum((run.values[1:] - lowest) / (abs(lowest) or 1.0), floor)
        lines += ax.loglog(run.seconds[1:], distance, marker="." * (len(distance) < _MOST_MARKED))
    ax.set(xlabel="seconds", ylabel="(objective − optimum) / optimum")
    ax.grid(alpha=0.3)
    legend(ax, lines, [run.name for run in runs])
    return ax


def named(runs: Runs) -> list[Run]:
    """A dictionary's keys name its runs. Otherwise, runs of one name are told apart by their steps."""
    listed = [runs] if isinstance(runs, Run) else list(runs.values() if isinstance(runs, Mapping) else runs)
    if not listed or not all(isinstance(run, Run) for run in listed):
        raise InputError("there are no runs to draw: pass a run, a list of runs or a dictionary of them")
    if isinstance(runs, Mapping):
        return [replace(run, name=str(name)) for name, run in runs.items()]
    uses = Counter(run.name for run in listed)
    return [
        replace(run, name=f"{run.name}, step {run.step:g}") if run.step and uses[run.name] > 1 else run
        for run in listed
    ]


def _optimum(runs: list[Run], given: Run | float | None) -> Run | float | None:
    return next((run for run in runs if run.gap is not None), None) if given is None else given
