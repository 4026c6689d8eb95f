"""Pictures of losses, boundaries and optimisers. Each draws on `ax`, or on a new figure, and returns it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.base.wording import plain
from hingeline.data.labels import label_names
from hingeline.errors import InputError, import_extra
from hingeline.lab.losses import textbook_loss
from hingeline.lab.objective import Objective
from hingeline.lab.runs import Run

_GRID = 200
_MARKERS = "os^vDP*X<>"


def plot_losses(losses: Sequence[Any] = ("hinge", "squared_hinge", "softmax"), *, ax: Any = None) -> Any:
    """What a two-class example costs, against its signed score. `losses` are names or your own losses."""
    ax = ax or _new_axes()
    scores = np.linspace(-2, 3, 501)
    ax.plot([-2, 0, 0, 3], [1, 1, 0, 0], ":", color="grey", label="mistakes")
    for loss in [losses] if isinstance(losses, str) else losses:
        costs = textbook_loss(loss, "joint", 2, 1.0).value(scores[:, None], np.ones(len(scores), dtype=int))
        ax.plot(scores, costs, label=loss if isinstance(loss, str) else type(loss).__name__)
    ax.set(
        xlabel="y · score (positive when the answer is right)", ylabel="cost", xlim=(-2, 3), ylim=(-0.1, 4)
    )
    ax.legend()
    return ax


def plot_boundary(cost: Objective, W: Any, b: Any = 0.0, *, ax: Any = None) -> Any:
    """Two-column data and the regions of each class. Dashed lines are where the margin is just met."""
    if cost.shape[1] != 2:
        raise InputError(f"a boundary can be drawn for 2 columns, but X has {cost.shape[1]}")
    ax = ax or _new_axes()
    W, b = cost.weights(W, b)
    X = cost.X.toarray() if is_sparse(cost.X) else cost.X
    across, up = np.meshgrid(*(_around(column, _GRID) for column in X.T))
    scores = np.stack([across, up], axis=-1) @ W.T + b
    if len(W) == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)

    handles = []
    for k in range(len(cost.classes)):
        lead = scores[..., k] - np.delete(scores, k, axis=-1).max(axis=-1)  # over the best rival
        colour = f"C{k % 10}"
        if lead.max() > 0:
            ax.contourf(across, up, lead, [0, lead.max()], colors=colour, alpha=0.12)
        _contour(ax, across, up, lead, 0.0, colors="black", linewidths=1)
        if cost.loss_name not in (None, "softmax"):
            held = scores[..., k] if cost.multiclass == "ovr" and len(W) > 1 else lead
            _contour(ax, across, up, held, cost.margin, colors=colour, linewidths=1, linestyles="dashed")
        marker = _MARKERS[(k + k // 10) % 10]
        handles.append(ax.scatter(*X[cost.labels == k].T, s=18, color=colour, marker=marker, zorder=3))
    ax.set(xlabel="column 0", ylabel="column 1")
    for text in ax.legend(handles, [plain(name) for name in label_names(cost.classes)]).get_texts():
        text.set_parse_math(False)
    return ax


def plot_landscape(cost: Objective, runs: Sequence[Run], *, ax: Any = None) -> Any:
    """The objective's contours under the runs' paths.

    With two weights and no intercept this is the whole landscape. Otherwise it is the plane through the best
    point that lies closest to the paths, and they are drawn as their shadows on it.
    """
    runs = _listed(runs)
    paths = [cost.join(run.W, run.b)[None] if run.path is None else run.path for run in runs]
    paths = [path.reshape(len(path), -1) for path in paths]
    paths = [path[np.isfinite(path).all(axis=1)] for path in paths]
    ax = ax or _new_axes()
    if cost.shape == (1, 2) and not cost.fit_intercept:
        origin, plane = np.zeros(3), np.eye(2, 3)
        ax.set(xlabel="first weight", ylabel="second weight")
    else:
        best = min(runs, key=lambda run: run.value)
        origin = cost.join(best.W, best.b).ravel()
        plane = np.linalg.svd(np.vstack([*paths, origin, origin]) - origin, full_matrices=False).Vh[:2]
        ax.set(xlabel="main direction of the paths", ylabel="second direction")
    shadows = [(path - origin) @ plane.T for path in paths]

    # Scores are linear in the point, so three products give them anywhere on the plane.
    corners = [cost.split(point.reshape(cost.shape[0], -1)) for point in (origin, *plane)]
    weights, scores = np.array([W for W, _ in corners]), np.array([cost.X @ W.T + b for W, b in corners])
    across, up = np.meshgrid(*(_around(column, 50) for column in np.vstack(shadows).T))
    mixes = np.column_stack([np.ones(across.size), across.ravel(), up.ravel()])
    heights = np.array(
        [cost.value_of_scores(np.tensordot(m, scores, 1), np.tensordot(m, weights, 1)) for m in mixes]
    )
    levels = heights.min() + (np.ptp(heights) or 1.0) * np.linspace(0, 1, 15) ** 3  # finest near the bottom
    filled = ax.contourf(across, up, heights.reshape(across.shape), levels, colors=_greys(len(levels) - 1))
    ax.figure.colorbar(filled, ax=ax, label="objective", format="%.3g")

    for run, shadow in zip(runs, shadows, strict=True):
        style = {"marker": "*", "markersize": 13, "linestyle": ""} if len(shadow) == 1 else {"marker": "."}
        ax.plot(*shadow.T, linewidth=1, label=run.name, **style)
    ax.legend()
    return ax


def plot_convergence(runs: Sequence[Run], optimum: Run | float | None = None, *, ax: Any = None) -> Any:
    """Each run's relative distance to the optimum against time. `optimum` defaults to an `exact` run."""
    runs = _listed(runs)
    if optimum is None:
        optimum = next((run for run in runs if run.gap is not None), None)
    if optimum is None:
        raise InputError("the distance needs the optimum: add exact(cost) to the runs, or pass optimum=")
    lowest = optimum.value if isinstance(optimum, Run) else optimum
    # No distance below the optimum's own uncertainty means anything.
    floor = max(getattr(optimum, "gap", None) or 0.0, 1e-9)
    ax = ax or _new_axes()
    for run in runs:
        distance = (run.values[1:] - lowest) / (abs(lowest) or 1.0)
        ax.loglog(
            run.seconds[1:], np.maximum(distance, floor), label=run.name, marker="." * (len(distance) < 50)
        )
    ax.set(xlabel="seconds", ylabel="(objective − optimum) / optimum")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def plot_templates(W: Any, shape: Sequence[int], names: Any = None) -> Any:
    """Each row of W as an image of `shape`, (height, width) or (height, width, 3). Returns the figure."""
    W = np.atleast_2d(np.asarray(W, dtype=float))
    if tuple(shape[2:]) not in ((), (3,)) or len(shape) < 2 or math.prod(shape) != W.shape[1]:
        raise InputError(
            f"a row of W has {W.shape[1]} weights, which is no grey or RGB image of shape {shape}"
        )
    titles = label_names(np.arange(len(W)) if names is None else names)
    if len(W) == 1 and len(titles) == 2:
        titles = [f"{titles[1]} against {titles[0]}"]
    if len(titles) != len(W):
        raise InputError(f"W has {len(W)} rows, but there are {len(titles)} names")

    n_columns = min(len(W), 10)
    n_rows = math.ceil(len(W) / n_columns)
    size = (max(0.9 * n_columns, 2), 1.15 * n_rows)
    figure, axes = _pyplot().subplots(n_rows, n_columns, figsize=size, squeeze=False, layout="constrained")
    for ax in axes.flat:
        ax.set_axis_off()
    for ax, weights, title in zip(axes.flat, W, titles, strict=False):
        reach = np.quantile(abs(weights), 0.995) or abs(weights).max() or 1.0
        ax.imshow(np.clip(0.5 + weights.reshape(shape) / (2 * reach), 0, 1), cmap="RdBu_r", vmin=0, vmax=1)
        ax.set_title(plain(title), fontsize=9, parse_math=False)
    return figure


def _pyplot() -> Any:
    return import_extra("matplotlib.pyplot", "plot")


def _new_axes() -> Any:
    return _pyplot().subplots(figsize=(5.6, 4), layout="constrained")[1]


def _listed(runs: Sequence[Run] | Run) -> list[Run]:
    if not runs:
        raise InputError("there are no runs to draw")
    return [runs] if isinstance(runs, Run) else list(runs)


def _around(values: np.ndarray, count: int) -> np.ndarray:
    border = 0.15 * np.ptp(values) or 1.0
    return np.linspace(values.min() - border, values.max() + border, count)


def _greys(count: int) -> list[str]:
    return [f"{level:.3f}" for level in np.linspace(1, 0.55, count)]


def _contour(
    ax: Any, across: np.ndarray, up: np.ndarray, heights: np.ndarray, level: float, **style: Any
) -> None:
    if heights.min() < level < heights.max():
        ax.contour(across, up, heights, [level], **style)
