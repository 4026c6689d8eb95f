"""An objective's contours, and the paths that optimisers took over them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hingeline.lab.functions import Function
from hingeline.lab.objective import Objective
from hingeline.lab.plots.axes import around, legend, new_axes, shade
from hingeline.lab.plots.progress import Runs, named
from hingeline.lab.runs import Run

_GRID = 50
_AT_ONCE = 1_000_000  # scores and weights, of as many places on the grid as that allows
_MOST_MARKED = 100  # points on a path; more would hide its shape


def plot_landscape(cost: Any, runs: Runs, *, ax: Any = None) -> Any:
    """The contours of an objective or a plain function, under the runs' paths.

    With two weights and no intercept this is the whole landscape. Otherwise it is the plane through the best
    point that lies closest to the paths, and they are drawn as their shadows on it.
    """
    runs, cost = named(runs), cost if isinstance(cost, Objective) else Function(cost)
    best = _point(cost, min(runs, key=lambda run: run.value))
    paths = [_path(cost, run) for run in runs]
    ax = ax or new_axes()
    if best.size == 1:
        shadows = _draw_curve(ax, lambda x: cost.value_at(np.reshape(x, best.shape)), paths)
    else:
        shadows = _draw_contours(ax, cost, best, paths)
    lines = []
    for shadow in shadows:
        if len(shadow) == 1:
            lines += ax.plot(*shadow.T, "*", markersize=13, markeredgecolor="black", zorder=4)
        elif len(shadow) <= _MOST_MARKED:
            lines += ax.plot(*shadow.T, ".-", linewidth=1, zorder=3)
        else:
            lines += ax.plot(*shadow.T, linewidth=0.8)
    legend(ax, lines, [run.name for run in runs])
    return ax


def heights_on_plane(
    cost: Objective | Function, origin: np.ndarray, plane: np.ndarray, across: np.ndarray, up: np.ndarray
) -> np.ndarray:
    """The value at origin + across · plane[0] + up · plane[1]."""
    corners = np.array([origin, *plane.reshape(2, *origin.shape)])
    mixes = np.column_stack([np.ones(across.size), across.ravel(), up.ravel()])
    if isinstance(cost, Function):
        with np.errstate(all="ignore"):  # the grid may reach past the function's domain
            return np.array([cost.value_at(np.tensordot(mix, corners, 1)) for mix in mixes])
    # Scores are linear in the point, so three products give them anywhere on the plane.
    weights, scores = (
        cost.split(corners)[0],
        np.array([cost.X @ W.T + b for W, b in map(cost.split, corners)]),
    )
    heights = []
    for some in np.array_split(
        mixes, min(len(mixes), 1 + len(mixes) * (scores.size + weights.size) // _AT_ONCE)
    ):
        losses = cost.loss.value(
            np.tensordot(some, scores, 1).reshape(-1, cost.shape[0]), np.tile(cost.labels, len(some))
        )
        penalties = cost.penalty.values(np.tensordot(some, weights, 1), partial(np.einsum, "ikd,ikd->i"))
        heights.append(cost.row_weight * losses.reshape(len(some), -1).sum(axis=1) + penalties)
    return np.concatenate(heights)


def _draw_contours(
    ax: Any, cost: Objective | Function, best: np.ndarray, paths: list[np.ndarray]
) -> list[np.ndarray]:
    if best.size == 2 if isinstance(cost, Function) else cost.shape == (1, 2) and not cost.fit_intercept:
        origin, plane = np.zeros(best.shape), np.eye(2, best.size)
        ax.set(xlabel="first weight", ylabel="second weight")
    else:
        moves = np.vstack([*paths, best.ravel(), best.ravel()]) - best.ravel()
        origin, plane = best, np.linalg.svd(moves, full_matrices=False).Vh[:2]
        ax.set(xlabel="main direction of the paths", ylabel="second direction")
    shadows = [(path - origin.ravel()) @ plane.T for path in paths]
    across, up = np.meshgrid(*(around(column, _GRID) for column in np.vstack(shadows).T))
    filled = shade(ax, across, up, heights_on_plane(cost, origin, plane, across, up))
    ax.figure.colorbar(filled, ax=ax, label="objective", format="%.3g")
    return shadows


def _draw_curve(ax: Any, value: Callable[[float], float], paths: list[np.ndarray]) -> list[np.ndarray]:
    """A function of one number has a curve for its landscape."""
    across = around(np.vstack(paths), 4 * _GRID)
    with np.errstate(all="ignore"):
        ax.plot(across, [value(x) for x in across], color="grey")
    ax.set(xlabel="weight", ylabel="objective")
    return [np.array([(x, value(x)) for x in path.ravel()]) for path in paths]


def _point(cost: Objective | Function, run: Run) -> np.ndarray:
    return cost.join(run) if isinstance(cost, Objective) else run.W


def _path(cost: Objective | Function, run: Run) -> np.ndarray:
    """A row for each point, as finely as the run was recorded."""
    path = next(kept for kept in (run.trail, run.path, _point(cost, run)[None]) if kept is not None)
    path = path.reshape(len(path), -1)
    return path[np.isfinite(path).all(axis=1)]
