"""Descriptors made of words: the first layer of a two-layer network that is learnt without labels.

Small patches are coded by a small vocabulary and blurred to half the resolution. A 2×2 window of the result
describes a larger piece of the picture, and changes little when its edges shift (after Mairal 2016).
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from hingeline.base.threads import Team
from hingeline.features.images.base import require_array
from hingeline.features.images.coding import Codebook
from hingeline.features.images.descriptors import grid_windows, patches, unit_rows
from hingeline.features.images.vocabulary import k_means, whitening
from hingeline.features.job import Job

# Saved models depend on these.
SIDE = 4
WORDS = 48
WINDOW = 2
LENGTH = WINDOW**2 * 2 * WORDS
LEAST_SIDE = SIDE - 1 + 2 * WINDOW
_BLUR = 1.2  # a standard deviation, in pixels

_DIMENSIONS = 24
_WHITENING_FLOOR = 0.2


@dataclass(frozen=True, eq=False)
class FirstLayer:
    """`table` holds the whitening, then its shift, then the words, as rows."""

    table: np.ndarray

    @classmethod
    def blank(cls, channels: int) -> Self:
        length = SIDE**2 * channels
        return cls(np.zeros((length + 1 + WORDS, min(_DIMENSIONS, length - 1)), np.float32))

    def require(self, channels: int) -> None:
        require_array("the first layer", self.table, self.blank(channels).table.shape)

    def learnt(self, drawn: np.ndarray, rng: np.random.Generator, threads: Team) -> Self:
        """From a sample of its patches."""
        mean, projection = whitening(drawn, self.table.shape[1], _WHITENING_FLOOR)
        whitened = type(self)(np.vstack([projection, mean @ projection, self.table[-WORDS:]]))
        words = k_means(whitened._points(drawn), WORDS, rng, threads, Job(), as_axes=True)
        return type(self)(np.vstack([whitened.table[:-WORDS], words]))

    def descriptors(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each window, and its centre (y, x) from 0 to 1."""
        points = self._points(patches(pixels, SIDE)[0])
        down, across = (_halving(side - SIDE + 1) for side in pixels.shape[:2])
        codes = self._codebook.excesses(points, np.arange(len(points)), len(points))
        blurred = across @ (down @ codes.reshape(down.shape[1], -1)).reshape(len(down), across.shape[1], -1)
        return grid_windows(np.sqrt(blurred), WINDOW)

    @cached_property
    def _codebook(self) -> Codebook:
        return Codebook(self.table[-WORDS:])

    def _points(self, small_patches: np.ndarray) -> np.ndarray:
        points = small_patches @ self.table[: -WORDS - 1]
        points -= self.table[-WORDS - 1]
        unit_rows(points, 1.0)
        return points


def window_boxes(height: int, width: int) -> np.ndarray:
    """The top, left, height and width of each descriptor, as shares of the picture."""
    corners = (
        2 * np.indices([(side - SIDE + 1) // 2 - WINDOW + 1 for side in (height, width)]).reshape(2, -1).T
    )
    return np.hstack([corners, np.full_like(corners, LEAST_SIDE)]) / [height, width, height, width]


@lru_cache(maxsize=8)
def _halving(count: int) -> np.ndarray:
    weights = np.exp(-0.5 * ((2 * np.arange(count // 2)[:, None] + 0.5 - np.arange(count)) / _BLUR) ** 2)
    weights[weights < 1e-6] = 0  # products with less would be subnormal, and slow
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
