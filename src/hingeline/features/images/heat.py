"""Where in a picture a score comes from. A linear score is a sum, and most features belong to a place."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from hingeline.features.images.base import Extractor, Votes
from hingeline.features.images.extraction import column_blocks
from hingeline.readers.images.sources import mirror_of

_SIDE = 48
_LEAST_BLUR = 0.04  # of a side: finer detail is noise to the eye
_FOR, _AGAINST = np.array([235, 50, 20]), np.array([20, 110, 235])
_STRONGEST_TINT = 0.75


def score_map(
    extractors: Sequence[Extractor], pixels: np.ndarray, weights: np.ndarray, mirror: bool = False
) -> np.ndarray | None:
    """A square grid over the picture that adds up to `weights @ features`.

    None if any of the features has no place, as a map of the others would mislead.
    """
    grid = np.zeros((_SIDE, _SIDE))
    for extractor, block in zip(extractors, column_blocks(extractors), strict=True):
        if (votes := extractor.votes(pixels, weights[block])) is None:
            return None
        grid += _spread(votes)
    if mirror and (mirrored := score_map(extractors, mirror_of(pixels), weights)) is not None:
        return (grid + mirrored[:, ::-1]) / 2
    return grid


def tinted(photo: Image.Image, grid: np.ndarray, strongest: float) -> Image.Image:
    """The photo in grey: red where the grid is positive, blue where negative, fully so at `strongest`."""
    heat = Image.fromarray((grid / (strongest or 1)).astype(np.float32)).resize(
        photo.size, Image.Resampling.BICUBIC
    )
    levels = np.asarray(heat)[..., None]
    grey = 40 + 0.75 * np.asarray(photo.convert("L"))[..., None]
    tint = _STRONGEST_TINT * np.abs(levels).clip(0, 1)
    return Image.fromarray(
        np.rint(grey + tint * (np.where(levels > 0, _FOR, _AGAINST) - grey)).astype(np.uint8)
    )


def _spread(votes: Votes) -> np.ndarray:
    """Each vote as a bell that lies wholly inside the picture."""
    blur, centres = max(_LEAST_BLUR, votes.reach / 2), (np.arange(_SIDE) + 0.5) / _SIDE
    down, across = (np.exp(-0.5 * ((centres - axis[:, None]) / blur) ** 2) for axis in votes.places.T)
    amounts = votes.amounts / (down.sum(axis=1) * across.sum(axis=1))
    return (down.T * amounts) @ across
