"""The descriptors and codings that visual words can use, and what suits each."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hingeline.base.arguments import require_count
from hingeline.errors import InputError
from hingeline.features.images import first_layer
from hingeline.features.images.descriptors import PATCH_SIDE, SIFT_LENGTH, patch_boxes, sift_boxes


class Descriptor(NamedTuple):
    length: int | None  # None if it follows the number of channels
    boxes: Callable[[int, int], np.ndarray]  # from a picture's height and width
    coding: str
    dimensions: int  # kept after whitening
    whitening_floor: float
    least_side: int = PATCH_SIDE
    largest_side: int = 40
    batch_size: int = 64

    def length_for(self, channels: int) -> int:
        return self.length or PATCH_SIDE**2 * channels


class Coding(NamedTuple):
    """Its defaults."""

    n_words: int
    pyramid: tuple[int, ...]
    is_soft: bool = False  # whether a descriptor counts for many words


DESCRIPTORS = {
    "patches": Descriptor(None, patch_boxes, "threshold", 40, 0.2),
    "layered": Descriptor(
        first_layer.LENGTH, first_layer.window_boxes, "threshold", 128, 1.0, least_side=first_layer.LEAST_SIDE
    ),
    "sift": Descriptor(SIFT_LENGTH, sift_boxes, "vlad", 62, 0.1, largest_side=256, batch_size=4),
}
CODINGS = {
    "hard": Coding(1000, (1, 2, 4)),
    "triangle": Coding(600, (3,), is_soft=True),
    "threshold": Coding(400, (3,), is_soft=True),
    "vlad": Coding(500, (1,)),
}
MOST_WORDS = 65_536


def checked_pyramid(grids: Sequence[int]) -> tuple[int, ...]:
    if not 1 <= len(grids) <= 8:
        raise InputError(f"pyramid must list 1 to 8 grids, such as (1, 2, 4), not {grids!r}")
    for grid in grids:
        require_count("a pyramid's grid", grid, 1, 16)
    return tuple(grids)
