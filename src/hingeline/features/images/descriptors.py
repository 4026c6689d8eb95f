"""Local descriptors on a dense grid: the things that visual words name."""

import math
from functools import lru_cache

import numpy as np

from hingeline.base.jit import kernel
from hingeline.features.images.frames import resized
from hingeline.features.images.gradients import shared_cells

PATCH_SIDE = 6
SIFT_CELLS = 4
SIFT_BINS = 8
SIFT_LENGTH = SIFT_CELLS**2 * SIFT_BINS

_CELL = 4
_SIFT_SIDE = _CELL * SIFT_CELLS
_SCALES = tuple(2 ** (-step / 3) for step in range(8))
_LONGEST_ASPECT = 4.0
_PATCH_NOISE = 10.0  # the variance, in grey levels, under which a patch is not stretched
_SIFT_NOISE = 1.0  # the same for the mean gradient of a SIFT window

_at = np.uint64


def patches(pixels: np.ndarray, side: int = PATCH_SIDE) -> tuple[np.ndarray, np.ndarray]:
    """Every patch with its brightness and contrast removed, and its centre (y, x) from 0 to 1."""
    out, places = grid_windows(pixels, side)
    _remove_contrast(out)
    return out, places


def grid_windows(values: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window of a grid, shaped (rows, columns) or (rows, columns, depth), as a row; and its centre."""
    rows, columns = values.shape[:2]
    depth, places = values.size // (rows * columns), _grid(rows, columns, side)
    out = np.empty((len(places), side**2 * depth), np.float32)
    _windows(values.reshape(rows, -1).astype(np.float32, order="C"), side, depth, out)
    return out, places


def sift_canvas(pixels: np.ndarray, side: int) -> np.ndarray:
    """Grey, with the area of a square of `side`, and the photo's proportions unless they are extreme."""
    aspect = min(max(pixels.shape[1] / pixels.shape[0], 1 / _LONGEST_ASPECT), _LONGEST_ASPECT)
    return resized(pixels, (*_whole_cells(side / math.sqrt(aspect), side * math.sqrt(aspect)), 1))


def dense_sift(canvas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Upright RootSIFT (Arandjelović and Zisserman 2012) at several scales, and each centre from 0 to 1.

    Windows lie one cell apart, so they all share one grid of cells, and one square root of it.
    """
    sizes = _sift_sizes(*canvas.shape)
    grids = [_grid(height // _CELL, width // _CELL, SIFT_CELLS) for height, width in sizes]
    out = np.empty((sum(map(len, grids)), SIFT_LENGTH), np.float32)
    start = 0
    for size, grid in zip(sizes, grids, strict=True):
        cells = shared_cells(resized(canvas, (*size, 1))[None], _CELL, SIFT_BINS, signed=True)[0]
        roots = np.sqrt(np.abs(cells)).reshape(len(cells), -1)
        _windows(roots, SIFT_CELLS, SIFT_BINS, out[start : start + len(grid)])
        start += len(grid)
    unit_rows(out, _SIFT_NOISE * _SIFT_SIDE**2)
    return out, np.concatenate(grids)


@lru_cache(maxsize=64)
def sift_boxes(height: int, width: int) -> np.ndarray:
    """The top, left, height and width of each window of `dense_sift`, as shares of the canvas."""
    return np.concatenate(
        [_boxes(rows // _CELL, columns // _CELL, SIFT_CELLS) for rows, columns in _sift_sizes(height, width)]
    )


def patch_boxes(height: int, width: int) -> np.ndarray:
    return _boxes(height, width, PATCH_SIDE)


def _boxes(rows: int, columns: int, window: int) -> np.ndarray:
    corners = np.indices((rows - window + 1, columns - window + 1)).reshape(2, -1).T
    return (np.hstack([corners, np.full_like(corners, window)]) / [rows, columns, rows, columns]).astype(
        np.float32
    )


def _sift_sizes(height: int, width: int) -> list[tuple[int, int]]:
    return list(dict.fromkeys(_whole_cells(height * scale, width * scale) for scale in _SCALES))


def _whole_cells(height: float, width: float) -> tuple[int, int]:
    return max(_SIFT_SIDE, round(height / _CELL) * _CELL), max(_SIFT_SIDE, round(width / _CELL) * _CELL)


@lru_cache(maxsize=256)
def _grid(rows: int, columns: int, window: int) -> np.ndarray:
    """Where each position of a sliding window lies among all its positions."""
    down, across = ((np.arange(count) + 0.5) / count for count in (rows - window + 1, columns - window + 1))
    return np.stack(np.meshgrid(down, across, indexing="ij"), axis=-1).reshape(-1, 2).astype(np.float32)


@kernel
def _windows(lines: np.ndarray, side: int, depth: int, out: np.ndarray) -> None:
    """Each side × side window of a grid whose lines hold `depth` values a position, as a row of `out`."""
    across, run = lines.shape[1] // depth - side + 1, side * depth
    for row in range(len(lines) - side + 1):
        for column in range(across):
            for down in range(side):
                for k in range(run):
                    value = lines[_at(row + down), _at(column * depth + k)]
                    out[_at(row * across + column), _at(down * run + k)] = value


@kernel
def _remove_contrast(rows: np.ndarray) -> None:
    length = np.float32(rows.shape[1])
    for i in range(len(rows)):
        total, squares = np.float32(0), np.float32(0)
        for k in range(rows.shape[1]):
            total += rows[i, k]
            squares += rows[i, k] * rows[i, k]
        mean = total / length
        scale = np.float32(1) / np.sqrt(squares / length - mean * mean + np.float32(_PATCH_NOISE))
        for k in range(rows.shape[1]):
            rows[i, k] = (rows[i, k] - mean) * scale


@kernel
def unit_rows(rows: np.ndarray, floor: float) -> None:
    """Scale each row to length 1 in place. Rows whose squared length is near `floor` stay shorter."""
    for i in range(len(rows)):
        squares = np.float32(floor)
        for k in range(rows.shape[1]):
            squares += rows[i, k] * rows[i, k]
        scale = np.float32(1) / np.sqrt(squares)
        for k in range(rows.shape[1]):
            rows[i, k] *= scale
