"""Two-column data, and how the weights divide it."""

from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.data.labels import label_names
from hingeline.errors import InputError
from hingeline.lab.objective import Objective
from hingeline.lab.plots.axes import around, legend, new_axes

_GRID = 200
_MARKERS = "os^vDP*X<>"


def plot_boundary(cost: Objective, W: Any, b: Any = 0.0, *, ax: Any = None) -> Any:
    """The regions of each class, at (W, b) or a run's. Dashed lines are where the margin is just met."""
    if cost.shape[1] != 2:
        raise InputError(f"a boundary can be drawn for 2 columns, but X has {cost.shape[1]}")
    W, b = cost.weights(W, b)
    ax = ax or new_axes()
    X = cost.X.toarray() if is_sparse(cost.X) else cost.X
    draw_regions(ax, cost, W, b, *np.meshgrid(*(around(column, _GRID) for column in X.T)))
    legend(ax, draw_examples(ax, X, cost.labels, len(cost.classes), size=24), label_names(cost.classes))
    ax.set(xlabel="column 0", ylabel="column 1")
    return ax


def colour_of(k: int) -> str:
    return f"C{k % 10}"


def draw_examples(ax: Any, X: np.ndarray, labels: np.ndarray, n_classes: int, size: float) -> list[Any]:
    return [
        ax.scatter(
            *X[labels == k].T, s=size, color=colour_of(k), marker=_MARKERS[(k + k // 10) % 10], zorder=3
        )
        for k in range(n_classes)
    ]


def draw_regions(
    ax: Any, cost: Objective, W: np.ndarray, b: np.ndarray, across: np.ndarray, up: np.ndarray
) -> None:
    def line(heights: np.ndarray, level: float, **style: Any) -> None:
        if heights.min() < level < heights.max():
            ax.contour(across, up, heights, [level], linewidths=1, **style)

    scores = np.stack([across, up], axis=-1) @ W.T + b
    if len(W) == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    for k in range(len(cost.classes)):
        lead = scores[..., k] - np.delete(scores, k, axis=-1).max(axis=-1)  # over the best rival
        if lead.max() > 0:
            ax.contourf(across, up, lead, [0, lead.max()], colors=colour_of(k), alpha=0.12)
        if k:  # the first class's border is also its neighbours'
            line(lead, 0.0, colors="black")
        if cost.loss_name not in (None, "softmax"):
            held = scores[..., k] if cost.multiclass == "ovr" and len(W) > 1 else lead
            line(held, cost.margin, colors=colour_of(k), linestyles="dashed")
