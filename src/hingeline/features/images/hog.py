"""Histograms of oriented gradients (Dalal and Triggs 2005), with L2-Hys block normalisation."""

import math
from dataclasses import dataclass

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.base.jit import kernel
from hingeline.errors import InputError
from hingeline.features.images.base import Batch, Votes
from hingeline.features.images.frames import MAX_SIDE, FramedExtractor, Size, array_shape, survey
from hingeline.features.images.gradients import hard_cells, shared_cells
from hingeline.features.job import Job
from hingeline.readers.images.sources import Images

_PHOTO_SIDE = 128
_LARGEST_KEPT_FILE = 255
_CELLS_A_SIDE = 8
_CELLS_A_TINY_SIDE = 6.5  # smaller cells would hold too few votes to be worth their features
_CLIP = 0.2
_EPSILON = 1e-5


@dataclass(eq=False, repr=False)
class HogOptions:
    orientations: int = 9
    cell: int | None = 8
    block: int = 2
    interpolate: bool = False
    size: Size = None

    def learn(self, images: Images, job: Job) -> "HogExtractor":
        seen = survey(images)
        kept = seen.one_size and self.cell is not None
        kept = kept and (seen.side <= _LARGEST_KEPT_FILE or not images.has_files)
        height, width, channels = seen.shape(self.size, seen.side if kept else _PHOTO_SIDE)
        cells = _CELLS_A_TINY_SIDE if seen.tiny else _CELLS_A_SIDE
        cell = max(2, round(math.sqrt(height * width) / cells)) if self.cell is None else self.cell
        require_count("cell", cell, 1, MAX_SIDE)
        require_count("block", self.block, 1, 16)
        if self.size is None:
            if not (kept or seen.tiny):  # resized anyway, so leave no pixels outside the cells
                height, width = (round(side / cell) * cell for side in (height, width))
            height, width = max(height, cell * self.block), max(width, cell * self.block)
        return HogExtractor((height, width, channels), self.orientations, cell, self.block, self.interpolate)


@dataclass(frozen=True, eq=False)
class HogExtractor(FramedExtractor):
    """Values are ordered by block row, block column, cell row, cell column and orientation."""

    name = "hog"
    share = 0.1

    orientations: int
    cell: int
    block: int
    interpolate: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("orientations", self.orientations, 1, 180)
        require_count("cell", self.cell, 1, MAX_SIDE)
        require_count("block", self.block, 1, 16)
        require_choice("interpolate", self.interpolate, (True, False))
        if min(self.shape[:2]) < self.cell * self.block:
            raise InputError(
                f"a {self.frame} image is smaller than one block of {self.cell * self.block} pixels"
            )

    @property
    def layout(self) -> tuple[int, ...]:
        rows, columns = (side // self.cell - self.block + 1 for side in self.shape[:2])
        return rows, columns, self.block, self.block, self.orientations

    @property
    def n_features(self) -> int:
        return math.prod(self.layout)

    @property
    def batch_size(self) -> int:
        return min(256, 4 * super().batch_size)

    def takes_as_is(self, shape: tuple[int, ...], plain_bytes: bool) -> bool:
        return shape == array_shape(self.shape)  # normalising the blocks undoes any range of values

    def encode(self, batch: Batch, out: np.ndarray) -> None:
        vote = shared_cells if self.interpolate else hard_cells
        cells = vote(np.asarray(batch), self.cell, self.orientations)
        descriptors = out if out.flags.c_contiguous else np.empty(out.shape, np.float32)
        _normalise_blocks(cells, self.block, 1 / self.cell**2, descriptors)
        if descriptors is not out:
            out[:] = descriptors

    def by_cell(self, values: np.ndarray) -> np.ndarray:
        """A value for each feature, added up over the blocks: (cell rows, cell columns, orientations)."""
        blocks = values.reshape(self.layout)
        rows, columns = blocks.shape[:2]
        sums = np.zeros((rows + self.block - 1, columns + self.block - 1, self.orientations))
        for down, right in np.ndindex(self.block, self.block):
            sums[down : down + rows, right : right + columns] += blocks[:, :, down, right]
        return sums

    def votes(self, pixels: np.ndarray, weights: np.ndarray) -> Votes:
        cells = self.by_cell(self.features_of(pixels) * weights).sum(axis=2)
        height, width = (side // self.cell * self.cell / side for side in self.shape[:2])
        return Votes.of_grid(cells, (height, width), centred=False)

    def describe(self) -> str:
        votes = "shared votes" if self.interpolate else "hard bins"
        return (
            f"{self.frame}, {self.orientations} orientations, {self.cell}-pixel cells, "
            f"{self.block}×{self.block} blocks, {votes}"
        )

    def feature_name(self, column: int) -> str:
        row, across, down, right, direction = np.unravel_index(column, self.layout)
        degrees = (direction + 0.5) * 180 / self.orientations
        return f"{degrees:.0f}° in cell {row + down},{across + right} of block {row},{across}"


@kernel
def _normalise_blocks(cells: np.ndarray, block: int, per_pixel: float, out: np.ndarray) -> None:
    """Scale each block to length 1, clip it, and scale it again."""
    at, real = np.uint64, np.float32
    n, rows, columns, bins = cells.shape
    count, length, run = columns - block + 1, block * block * bins, block * bins
    lines = cells.reshape(n, rows, columns * bins)
    values = np.empty(length, np.float32)
    floor = real(_EPSILON**2)
    for image in range(n):
        for row in range(rows - block + 1):
            for column in range(count):
                total = real(0)
                for down in range(block):
                    for k in range(run):
                        value = lines[image, at(row + down), at(column * bins + k)] * real(per_pixel)
                        values[at(down * run + k)] = value
                        total += value * value
                scale, total = real(1) / np.sqrt(total + floor), real(0)
                for k in range(length):
                    values[k] = min(values[k] * scale, real(_CLIP))
                    total += values[k] * values[k]
                scale, start = real(1) / np.sqrt(total + floor), (row * count + column) * length
                for k in range(length):
                    out[image, at(start + k)] = values[k] * scale
