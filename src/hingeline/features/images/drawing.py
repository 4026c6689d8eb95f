"""Pictures of what the extractors see."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from hingeline.errors import InputError
from hingeline.features.images.convnet import ConvNetExtractor, layer_shapes
from hingeline.features.images.descriptors import PATCH_SIDE, SIFT_BINS, SIFT_CELLS

if TYPE_CHECKING:
    from hingeline.features.images.hog import HogExtractor
    from hingeline.features.images.words import WordsExtractor

_PICTURE_SIDE = 320
_BRIGHTEST = 0.98  # a few strong strokes must not leave the rest dark
_MOST_WORDS = 400


def hog_picture(hog: "HogExtractor", descriptor: np.ndarray, side: int = _PICTURE_SIDE) -> Image.Image:
    """Each stroke lies along an edge, and is as bright as the mean of its values in the blocks."""
    cells = hog.by_cell(descriptor) / hog.by_cell(np.ones_like(descriptor))
    return Image.fromarray(_stars(cells, max(9, side // max(cells.shape[:2]))))


def filters_picture(network: "ConvNetExtractor") -> Image.Image:
    """The first layer's kernels, each stretched to full contrast."""
    shape = layer_shapes(network.shape, network.width)[0]
    kernels = network.weights[: math.prod(shape)].reshape(shape).transpose(0, 2, 3, 1)
    return _mosaic([stretched(kernel).repeat(12, axis=0).repeat(12, axis=1) for kernel in kernels], gap=4)


def vocabulary_picture(words: "WordsExtractor") -> Image.Image:
    """The first words: each patch as it looks, or each SIFT word as its 4×4 stars of edges."""
    if words.descriptor == "layered":
        raise InputError("a second layer's words are made of other words, and have no picture of their own")
    looks = words.appearances()[:_MOST_WORDS]
    if words.descriptor == "patches":
        patches = (stretched(look).reshape(PATCH_SIDE, PATCH_SIDE, -1) for look in looks)
        return _mosaic([patch.repeat(5, axis=0).repeat(5, axis=1) for patch in patches])
    # Opposite gradients lie along the same edge.
    cells = (looks.clip(min=0) ** 2).reshape(-1, SIFT_CELLS, SIFT_CELLS, 2, SIFT_BINS // 2).sum(axis=3)
    return _mosaic([_stars(word, 11)[..., None] for word in cells])


def stretched(values: np.ndarray) -> np.ndarray:
    """Signed values as bytes, with zero mid-grey and the few largest clipped."""
    reach = float(np.quantile(np.abs(values), 0.99)) or 1.0
    return np.rint(127.5 + 127.5 * (values / reach).clip(-1, 1)).astype(np.uint8)


def _stars(cells: np.ndarray, side: int) -> np.ndarray:
    """`cells` is (rows, columns, orientations), over gradient directions from 0° to 180°."""
    rows, columns, bins = cells.shape
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    angles = (np.arange(bins)[:, None, None] + 0.5) * np.pi / bins
    off_line = np.abs(x * np.cos(angles) + y * np.sin(angles))
    strokes = (max(1.2, side / 24) - off_line).clip(0, 1) * (side / 2 - np.hypot(x, y)).clip(0, 1)
    strengths = (cells / max(float(np.quantile(cells, _BRIGHTEST)), 1e-12)).clip(0, 1) ** 1.5
    picture = np.zeros((rows, side, columns, side))
    for direction, stroke in enumerate(strokes):
        np.maximum(picture, strengths[:, None, :, None, direction] * stroke[:, None, :], out=picture)
    return np.rint(255 * picture).astype(np.uint8).reshape(rows * side, columns * side)


def _mosaic(tiles: Sequence[np.ndarray], gap: int = 2) -> Image.Image:
    across, pitch = math.ceil(math.sqrt(len(tiles))), len(tiles[0]) + gap
    sheet = np.full((math.ceil(len(tiles) / across) * pitch + gap, across * pitch + gap, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = (gap + pitch * place for place in divmod(index, across))
        sheet[top : top + len(tile), left : left + len(tile)] = tile
    return Image.fromarray(sheet)
