"""The shapes of the losses, and the weights as images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hingeline.base.wording import plain
from hingeline.data.labels import label_names
from hingeline.errors import InputError
from hingeline.lab.losses import textbook_loss
from hingeline.lab.plots.axes import new_axes, pyplot


def plot_losses(losses: Sequence[Any] = ("hinge", "squared_hinge", "softmax"), *, ax: Any = None) -> Any:
    """What a two-class example costs, against its signed score. `losses` are names or your own losses."""
    ax = ax or new_axes()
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
    figure, axes = pyplot().subplots(n_rows, n_columns, figsize=size, squeeze=False, layout="constrained")
    for ax in axes.flat:
        ax.set_axis_off()
    for ax, weights, title in zip(axes.flat, W, titles, strict=False):
        reach = np.quantile(abs(weights), 0.995) or abs(weights).max() or 1.0
        ax.imshow(np.clip(0.5 + weights.reshape(shape) / (2 * reach), 0, 1), cmap="RdBu_r", vmin=0, vmax=1)
        ax.set_title(plain(title), fontsize=9, parse_math=False)
    return figure
