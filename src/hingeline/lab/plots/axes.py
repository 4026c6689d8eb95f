"""What the plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hingeline.base.wording import plain
from hingeline.errors import import_extra

_SHADES = 14


def pyplot() -> Any:
    return import_extra("matplotlib.pyplot", "plot")


def new_axes() -> Any:
    return pyplot().subplots(figsize=(5.6, 4), layout="constrained")[1]


def around(values: np.ndarray, count: int) -> np.ndarray:
    """Evenly spaced numbers that cover the values, with a border."""
    border = 0.15 * np.ptp(values) or 1.0
    return np.linspace(values.min() - border, values.max() + border, count)


def legend(ax: Any, handles: Sequence[Any], names: Sequence[str], **style: Any) -> Any:
    """Names are shown as they are, even with a `$` or a leading `_`."""
    drawn = ax.legend(handles, [plain(name) for name in names], **style)
    for text in drawn.get_texts():
        text.set_parse_math(False)
    return drawn


def shade(ax: Any, across: np.ndarray, up: np.ndarray, heights: np.ndarray) -> Any:
    """A landscape, lightest and finest near the bottom."""
    low, high = np.nanmin(heights), np.nanmax(heights)
    levels = low + (high - low or 1.0) * np.linspace(0, 1, _SHADES + 1) ** 3
    greys = [f"{level:.3f}" for level in np.linspace(1, 0.55, _SHADES)]
    return ax.contourf(across, up, heights.reshape(across.shape), levels, colors=greys)
