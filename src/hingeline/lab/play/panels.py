"""The playground's pictures and numbers. Each frame is drawn afresh from the board."""

from typing import Any

import numpy as np
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from hingeline.base.wording import plain
from hingeline.data.labels import label_names
from hingeline.lab.objective import Objective
from hingeline.lab.play.board import Board
from hingeline.lab.plots.axes import around, legend, shade
from hingeline.lab.plots.boundary import colour_of, draw_examples, draw_regions
from hingeline.lab.plots.landscape import heights_on_plane

_REGION_GRID, _LANDSCAPE_GRID = 80, 40  # coarse enough to keep up with a drag
_MOST_NUMBERED = 30  # examples; the numbers of more would overlap
_STEP_COLOUR = "crimson"


class Panels:
    def __init__(self, figure: Any) -> None:
        self.examples = figure.add_axes((0.035, 0.34, 0.2925, 0.52), title="examples, and what each costs")
        self.weights = figure.add_axes((0.365, 0.34, 0.2925, 0.52))
        self.intercepts = figure.add_axes((0.69, 0.34, 0.05, 0.52), title="b", xticks=[])
        self.progress = figure.add_axes((0.785, 0.62, 0.2, 0.24), title="objective, step by step")
        self._lettering = 1.0  # how many times its first size
        self.axes = (self.examples, self.weights, self.intercepts, self.progress)
        self.headline = figure.text(0.035, 0.94, "", size=13, animated=True)
        self.numbers = figure.text(
            0.755, 0.555, "", family="monospace", size=9.5, va="top", parse_math=False, animated=True
        )
        self.progress.locator_params(axis="x", integer=True, nbins=4)
        for ax in self.axes:
            ax.set_autoscale_on(False)
            ax.locator_params(axis="y", nbins=5)
        for ax in (self.weights, self.intercepts):  # runaway weights' labels would cover the next panel
            ax.ticklabel_format(scilimits=(-2, 3))
        self.weights.locator_params(axis="x", nbins=5)
        key = [
            self.weights.plot([], [], "o", color="grey", markeredgecolor="black")[0],
            self.weights.plot([], [], color=_STEP_COLOUR)[0],
            self.weights.plot([], [], "*", color="grey", markeredgecolor="black", markersize=11)[0],
        ]
        names = ["now", " −gradient", "optimum"]
        legend(self.weights, key, names, fontsize=9, **_BELOW)

    def frame_examples(self, board: Board) -> None:
        """For a new set of points. The frame then stays still, so that it does not slide under a drag."""
        across, up = (around(column, _REGION_GRID) for column in board.cost.X.T)
        if 0.5 < np.ptp(across) / np.ptp(up) < 2:  # on one scale, the weights are square to the boundary
            half = np.linspace(-0.5, 0.5, _REGION_GRID) * max(np.ptp(across), np.ptp(up))
            across, up = across.mean() + half, up.mean() + half
        self._grid = np.meshgrid(across, up)
        self.examples.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
        cost = board.cost
        self.weights.set_title("weights" if cost.shape[0] > 1 else "weights, over the objective at this b")
        marks = draw_examples(self.examples, cost.X, cost.labels, len(cost.classes), size=40)
        legend(
            self.examples,
            marks,
            [_clipped(name, 36 // len(marks)) for name in label_names(cost.classes)],
            fontsize=9 * self._lettering,
            **_BELOW,
        )

    def frame_weights(self, board: Board) -> None:
        W, b = Objective.split(np.array([each for each in (board.point, board.optimum) if each is not None]))
        reach = _roomy(self.weights.get_ylim()[1], abs(W).max() or 1.0)
        self.weights.set(xlim=(-reach, reach), ylim=(-reach, reach))
        reach = _roomy(self.intercepts.get_ylim()[1], max(abs(b).max(), 1.0))
        self.intercepts.set(xlim=(-0.7, len(board.point) - 0.3), ylim=(-reach, reach))

    def frame_progress(self, board: Board) -> None:
        ax = self.progress
        ax.set_xlim(0, _roomy(ax.get_xlim()[1], max(len(board.values), 20)))
        ax.set_ylim(0, _roomy(ax.get_ylim()[1], max(*board.values, 0.1)))

    def scale_lettering(self, times: float) -> None:
        """All the figure's text, so that it fits a small window and can be read from the back of a hall."""
        for text in set(self.examples.figure.findobj(Text)):
            text.set_fontsize(text.get_fontsize() * times / self._lettering)
        self._lettering = times

    def clear(self) -> None:
        for artist in self._drawn():
            artist.remove()

    def draw(self, board: Board) -> list[Any]:
        """Returns what it drew, in the order in which to paint it."""
        self._draw_examples(board)
        self._draw_weights(board)
        self._draw_progress(board)
        self.headline.set_text(_headline(board))
        self.numbers.set_text(_numbers(board))
        frames = list(self.weights.spines.values())  # the landscape covers half of each
        return [
            *sorted(self._drawn() + frames, key=lambda artist: artist.zorder),
            self.headline,
            self.numbers,
        ]

    def _drawn(self) -> list[Any]:
        return [artist for ax in self.axes for artist in (*ax.collections, *ax.lines, *ax.texts)]

    def _draw_examples(self, board: Board) -> None:
        ax, cost, (W, b) = self.examples, board.cost, board.weights
        losses = cost.explain(W, b).losses
        draw_regions(ax, cost, W, b, *self._grid)
        size = 60 * min(1, _MOST_NUMBERED / len(losses)) * self._lettering**2
        ax.scatter(*cost.X.T, s=8 * size * np.minimum(losses, 8), color="black", alpha=0.13, linewidths=0)
        draw_examples(ax, cost.X, cost.labels, len(cost.classes), size)
        above = offset_copy(ax.transData, ax.figure, y=7, units="points")
        for place, loss in zip(cost.X, losses, strict=True) if len(losses) <= _MOST_NUMBERED else ():
            text, ink = (_figure(loss, 2), "black") if loss > 1e-9 else ("0", "grey")
            ax.text(*place, text, transform=above, ha="center", size=9 * self._lettering, color=ink)

    def _draw_weights(self, board: Board) -> None:
        path, _ = Objective.split(np.array(board.path))
        optimum, ahead = board.optimum, board.point - board.gradient
        n_rows = len(board.point)
        if n_rows == 1:  # with more classes there are more weights than a picture has directions
            side = self.weights.get_xlim()[1] * np.linspace(-1, 1, _LANDSCAPE_GRID)
            across, up = np.meshgrid(side, side)
            origin = board.point * [0, 0, 1]
            shade(self.weights, across, up, heights_on_plane(board.cost, origin, np.eye(2, 3), across, up))
        for k in range(n_rows):
            colour = colour_of(k if n_rows > 1 else 1)  # the one row of two classes points to the second
            self.weights.plot(*np.array([(0, 0), path[-1, k]]).T, color=colour, alpha=0.4)
            self.weights.plot(
                *path[:, k].T, ".-", color=colour if n_rows > 1 else "black", linewidth=0.6, markersize=3
            )
            for ax in (self.weights, self.intercepts):
                now, then = self.handles(ax, board.point)[k], self.handles(ax, ahead)[k]
                if optimum is not None:
                    ax.plot(*self.handles(ax, optimum)[k], "*", color=colour, markeredgecolor="black", ms=17)
                ax.plot(*now, "o", color=colour, markeredgecolor="black", markersize=9)
                _arrow(ax, now, then)

    def handles(self, ax: Any, point: np.ndarray) -> np.ndarray:
        """Where each class's weights, or its intercept, are drawn."""
        W, b = Objective.split(point)
        return W if ax is self.weights else np.column_stack([np.arange(len(b)), b])

    def _draw_progress(self, board: Board) -> None:
        ax = self.progress
        ax.plot(board.values, color="black", linewidth=1.2)
        ax.plot(len(board.values) - 1, board.values[-1], "o", color="black", markersize=4, clip_on=False)
        if board.best is not None:
            ax.axhline(board.best.value, color="grey", linestyle="--", linewidth=1)


_BELOW = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.055), "ncols": 5, "frameon": False,
          "columnspacing": 1.0, "handletextpad": 0.3}  # fmt: skip


def _roomy(limit: float, needed: float) -> float:
    """An axis's limit changes only when it must, since a picture that keeps rescaling hides the motion."""
    return limit if 1.08 * needed <= limit <= 4 * needed else 1.6 * needed


def _arrow(ax: Any, start: np.ndarray, end: np.ndarray) -> None:
    style = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "dots", "width": 2, "minlength": 0}
    ax.quiver(*start, *(end - start), color=_STEP_COLOUR, zorder=5, **style)


def _headline(board: Board) -> str:
    now = board.cost.explain(*board.weights)
    parts = f"mean loss {_figure(now.data_loss)} + penalty {_figure(now.penalty)} = {_figure(now.total)}"
    if board.ran_away:
        return f"{parts}     diverged: lower the step, and reset"
    if board.best is None or board.optimum is None:
        return f"{parts}     with no penalty there may be no single optimum"
    above, away = max(now.total - board.best.value, 0.0), float(np.linalg.norm(board.point - board.optimum))
    optimum = f"the optimum is {_figure(board.best.value)}: {_figure(above)} lower, and {_figure(away)} away"
    return f"{parts}     {optimum}"


def _numbers(board: Board) -> str:
    names = label_names(board.cost.classes) if len(board.point) > 1 else [""]
    lines = [f"{'':8}{'w1':>8}{'w2':>8}{'b':>8}"]
    for title, rows in (("now", board.point), ("gradient", board.gradient), ("optimum", board.optimum)):
        if rows is not None:
            lines += [title] * (len(rows) > 1)
            for name, row in zip(names, rows, strict=True):
                label = f" {_clipped(name, 7)}" if len(rows) > 1 else title
                lines.append(f"{label:8}" + "".join(f"{_figure(value):>8}" for value in row))
    return "\n".join(lines)


def _figure(value: float, decimals: int = 3) -> str:
    return (
        f"{round(value, decimals) + 0.0:.{decimals}f}"
        if abs(value) < 100
        else f"{value:.0f}"
        if abs(value) < 1e6
        else f"{value:.0e}"
    )


def _clipped(name: str, width: int) -> str:
    return plain(name) if len(plain(name)) <= width else plain(name)[: width - 1] + "…"
