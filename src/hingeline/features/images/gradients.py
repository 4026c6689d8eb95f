"""Histograms of gradient directions in a grid of cells: the common ground of HOG and dense SIFT.

The kernels work on one flat image at a time, in loops simple enough for vector instructions.
Unsigned indices spare Numba its check for negative ones.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from hingeline.base.jit import inline_kernel, kernel

_at: Any = np.uint64
_real: Any = np.float32


def hard_cells(batch: np.ndarray, cell: int, bins: int) -> np.ndarray:
    """(n, cell rows, cell columns, bins): each pixel votes in one cell and one bin of 0° to 180°."""
    values, scratch, cells = _workspace(batch, cell, bins)
    _hard_cells(values, scratch, batch.shape[2], cell, _bin_edges(bins), cells)
    return cells


def shared_cells(batch: np.ndarray, cell: int, bins: int, *, signed: bool = False) -> np.ndarray:
    """The same, with each vote shared between two bins and four cells. `signed` bins span 360°."""
    values, scratch, cells = _workspace(batch, cell, bins)
    _shared_cells(values, scratch, batch.shape[2], cell, signed, cells)
    return cells


def _workspace(batch: np.ndarray, cell: int, bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bytes are exact in float32. Other values keep their precision, so that ties fall as they should."""
    n, height, width = batch.shape[:3]
    stored = batch.dtype if batch.dtype in (np.uint8, np.float32) else np.dtype(np.float64)
    values = np.ascontiguousarray(batch, stored).reshape(n, -1).view()
    values.flags.writeable = False  # one compiled version serves read-only maps too
    scratch = np.zeros((5, height * width), np.promote_types(stored, np.float32))
    return values, scratch, np.zeros((n, height // cell, width // cell, bins), np.float32)


@lru_cache(maxsize=8)
def _bin_edges(bins: int) -> np.ndarray:
    """Cosine and sine of each inner edge, rounded so that ties at 45° and 90° are exact."""
    angles = np.pi * np.arange(1, bins) / bins
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).round(14)


@kernel
def _gradients(image: np.ndarray, scratch: np.ndarray, width: int) -> None:
    """Centred differences of each pixel's strongest channel, into `scratch[0]` (x) and `scratch[1]` (y)."""
    size = scratch.shape[1]
    dx, dy, plane, other_dx, other_dy = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    channels = len(image) // size
    for channel in range(channels):
        if channels == 1:
            for i in range(size):
                plane[i] = image[i]
        else:
            for i in range(size):
                plane[i] = image[_at(3 * i + channel)]
        across, down = (dx, dy) if channel == 0 else (other_dx, other_dy)
        for i in range(size - 2):
            across[i + 1] = plane[i + 2] - plane[i]
        for i in range(0, size, width):
            across[i] = across[i + width - 1] = 0
        for i in range(size - 2 * width):
            down[_at(i + width)] = plane[_at(i + 2 * width)] - plane[i]
        if channel > 0:
            for i in range(size):
                x, y, new_x, new_y = dx[i], dy[i], across[i], down[i]
                stronger = new_x * new_x + new_y * new_y > x * x + y * y
                dx[i] = new_x if stronger else x
                dy[i] = new_y if stronger else y


@kernel
def _hard_cells(
    values: np.ndarray, scratch: np.ndarray, width: int, cell: int, edges: np.ndarray, cells: np.ndarray
) -> None:
    """A direction's bin is the number of edges it has passed, which needs no arctangent."""
    _, rows, columns, bins = cells.shape
    size = scratch.shape[1]
    dx, dy = scratch[0], scratch[1]
    magnitude, slot = np.empty(size, np.float32), np.empty(size, np.uint32)
    for image in range(len(values)):
        _gradients(values[image], scratch, width)
        for i in range(size):
            x, y = dx[i], dy[i]
            magnitude[i] = np.sqrt(x * x + y * y)
            dx[i] = -x if (y < 0) | ((y == 0) & (x < 0)) else x
            dy[i] = abs(y)
            slot[i] = 0
        for edge in range(bins - 1):
            cosine, sine = edges[edge, 0], edges[edge, 1]
            for i in range(size):
                slot[i] += np.uint32(dy[i] * cosine >= dx[i] * sine)
        for y in range(rows * cell):
            row = y // cell
            # Neighbours often share a bin; visiting the cells in turn keeps additions from waiting.
            for offset in range(cell):
                for column in range(columns):
                    i = _at(y * width + column * cell + offset)
                    cells[image, _at(row), column, slot[i]] += magnitude[i]


@inline_kernel
def _half_turns(x: float, y: float) -> float:
    """The direction of (x, y) in units of 180°, from 0 to 2, within 1e-5."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y))
    ratio = small / large if large > 0 else _real(0)
    square = ratio * ratio
    series = _real(-0.0851330) + square * _real(0.0208351)
    series = _real(0.9998660) + square * (_real(-0.3302995) + square * (_real(0.1801410) + square * series))
    turn = ratio * series * _real(1 / np.pi)
    turn = _real(0.5) - turn if abs(y) > abs(x) else turn
    turn = _real(1) - turn if x < 0 else turn
    return _real(2) - turn if y < 0 else turn


@kernel
def _shared_cells(
    values: np.ndarray, scratch: np.ndarray, width: int, cell: int, signed: bool, cells: np.ndarray
) -> None:
    """Votes are shared down each column of pixels first, then whole columns are shared across."""
    _, rows, columns, bins = cells.shape
    size = scratch.shape[1]
    dx, dy = scratch[0], scratch[1]
    lower, upper, slot = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.uint32)
    # A border of cells takes the votes that fall outside; an extra bin stands for the first, wrapped round.
    step = bins + 1
    strips = np.empty((width, (rows + 2) * step), np.float32)
    padded = np.empty((columns + 2, (rows + 2) * step), np.float32)
    per_half_turn, n_bins = _real(bins / 2 if signed else bins), _real(bins)
    for image in range(len(values)):
        _gradients(values[image], scratch, width)
        for i in range(size):
            x, y = _real(dx[i]), _real(dy[i])
            place = _half_turns(x, y) * per_half_turn - _real(0.5)
            place = place + n_bins if place < 0 else place
            place = place - n_bins if place >= n_bins else place
            place = place if place < n_bins else _real(0)  # also catches NaN from overflow
            below, magnitude = np.floor(place), np.sqrt(x * x + y * y)
            slot[i] = np.int32(below)
            upper[i] = magnitude * (place - below)
            lower[i] = magnitude - magnitude * (place - below)
        strips.fill(0)
        for row in range(rows * cell):
            first, far = _nearest_cells(row, cell)
            near = _real(1) - far
            for column in range(columns * cell):
                i = _at(row * width + column)
                at, low, high = _at(first * step + slot[i]), lower[i], upper[i]
                strips[column, at] += near * low
                strips[column, at + _at(1)] += near * high
                strips[column, at + _at(step)] += far * low
                strips[column, at + _at(step + 1)] += far * high
        padded.fill(0)
        for column in range(columns * cell):
            first, far = _nearest_cells(column, cell)
            for k in range(strips.shape[1]):
                padded[_at(first), k] += (_real(1) - far) * strips[column, k]
            for k in range(strips.shape[1]):
                padded[_at(first + 1), k] += far * strips[column, k]
        for row in range(rows):
            for column in range(columns):
                for k in range(bins):
                    cells[image, row, column, k] = padded[column + 1, _at((row + 1) * step + k)]
                cells[image, row, column, 0] += padded[column + 1, _at((row + 1) * step + bins)]


@inline_kernel
def _nearest_cells(pixel: int, cell: int) -> tuple[int, float]:
    """The padded index of the cell whose centre comes before the pixel, and the next cell's share."""
    place = (pixel + 0.5) / cell + 0.5
    return int(place), _real(place - int(place))
