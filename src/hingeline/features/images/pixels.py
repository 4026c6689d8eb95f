"""The pixels themselves, from 0 to 1."""

import math
from dataclasses import dataclass

import numpy as np

from hingeline.features.images.base import Batch, Votes
from hingeline.features.images.frames import FramedExtractor, Size, survey
from hingeline.features.job import Job
from hingeline.readers.images.sources import Images

_DEFAULT_SIDE = 32


@dataclass(eq=False, repr=False)
class PixelOptions:
    size: Size = None

    def learn(self, images: Images, job: Job) -> "PixelExtractor":
        seen = survey(images, self.size)
        return PixelExtractor(seen.shape(self.size, seen.side if seen.tiny else _DEFAULT_SIDE), True)


@dataclass(frozen=True, eq=False)
class PixelExtractor(FramedExtractor):
    name = "pixels"
    share = 0.04

    decodes_least: bool = False  # format 1 kept the longer side both ways

    @property
    def least_shape(self) -> tuple[int, int]:
        return self.shape[:2] if self.decodes_least else super().least_shape

    @property
    def n_features(self) -> int:
        return math.prod(self.shape)

    def encode(self, batch: Batch, out: np.ndarray) -> None:
        np.divide(np.reshape(batch, out.shape), np.float32(255), out=out)

    def votes(self, pixels: np.ndarray, weights: np.ndarray) -> Votes:
        return Votes.of_grid((self.features_of(pixels) * weights).reshape(self.shape).sum(axis=2))

    def describe(self) -> str:
        return self.frame

    def feature_name(self, column: int) -> str:
        row, across, channel = np.unravel_index(column, self.shape)
        colour = " " + ("red", "green", "blue")[channel] if self.shape[2] == 3 else ""
        return f"row {row} column {across}{colour}"
