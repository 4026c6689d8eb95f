"""Bags of visual words: local descriptors, coded by a k-means vocabulary, pooled over a spatial pyramid."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.errors import InputError
from hingeline.features.images.base import MAX_FEATURES, Batch, Votes, require_array
from hingeline.features.images.coding import Codebook
from hingeline.features.images.descriptors import dense_sift, patches, sift_canvas, unit_rows
from hingeline.features.images.first_layer import FirstLayer
from hingeline.features.images.frames import FramedExtractor, resized
from hingeline.features.images.word_kinds import CODINGS, DESCRIPTORS, MOST_WORDS, Descriptor, checked_pyramid

_PLACE_WEIGHT = 1.25  # of a descriptor's position, beside its appearance of length 1
_FOCUS = 4.0  # people aim at their subject, so the middle of an edge counts 1/e of the centre
_MAX_SIDE = 1024


class WordVotes(NamedTuple):
    """Each descriptor's part of a score, the word through which it counts most, and its box."""

    amounts: np.ndarray
    words: np.ndarray
    boxes: np.ndarray


@dataclass(frozen=True, eq=False)
class WordsExtractor(FramedExtractor):
    """Features are ordered by pyramid level, cell, word and, for VLAD, axis.

    Under threshold coding, a cell's words are followed by their opposites.

    For SIFT the frame gives only an area: each photo keeps its own proportions.
    """

    name = "words"
    is_costly = True

    descriptor: str
    coding: str
    pyramid: tuple[int, ...]
    mean: np.ndarray
    projection: np.ndarray
    words: np.ndarray  # a VLAD word ends with a position
    scales: np.ndarray | None = None
    has_masses: bool = False  # format 1 counted every descriptor alike
    first: np.ndarray | None = None  # the first layer of a layered descriptor

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("descriptor", self.descriptor, tuple(DESCRIPTORS))
        require_choice("coding", self.coding, tuple(CODINGS))
        checked_pyramid(self.pyramid)
        for side in self.shape[:2]:
            require_count("the size for words", side, self._kind.least_side, _MAX_SIDE)
        if (self._first is None) == (self.descriptor == "layered"):
            raise InputError("only layered words have a first layer, and they must")
        if self._first is not None:
            self._first.require(self.shape[2])
        length, dimensions = self._kind.length_for(self.shape[2]), self.projection.shape[-1]
        require_count("the number of words", len(self.words), 1, MOST_WORDS)
        require_array("the mean descriptor", self.mean, (length,))
        require_array("the whitening", self.projection, (length, dimensions))
        require_array("the words", self.words, (len(self.words), dimensions + 2 * (self.coding == "vlad")))
        require_count("the number of features", self.n_features, 1, MAX_FEATURES)
        if self.scales is not None:
            require_array("the scales", self.scales, (self.n_features,))

    @property
    def n_features(self) -> int:
        return math.prod(self._layout)

    @property
    def batch_size(self) -> int:
        return self._kind.batch_size

    @property
    def _kind(self) -> Descriptor:
        return DESCRIPTORS[self.descriptor]

    @property
    def _layout(self) -> tuple[int, int, int]:
        depth = self.words.shape[1] if self.coding == "vlad" else 1
        return (
            sum(grid**2 for grid in self.pyramid),
            len(self.words) * (1 + (self.coding == "threshold")),
            depth,
        )

    @cached_property
    def _first(self) -> FirstLayer | None:
        return None if self.first is None else FirstLayer(self.first)

    @cached_property
    def _codebook(self) -> Codebook:
        return Codebook(self.words)

    @cached_property
    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        """The whitening as a matrix and a shift, with room for a position."""
        matrix = np.pad(self.projection, ((0, 0), (0, self.words.shape[1] - self.projection.shape[1])))
        return matrix, self.mean @ matrix

    def takes_as_is(self, shape: tuple[int, ...], plain_bytes: bool) -> bool:
        return self.descriptor != "sift" and super().takes_as_is(shape, plain_bytes)

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        if self.descriptor != "sift":
            return resized(pixels, self.shape)
        return sift_canvas(pixels, math.isqrt(self.shape[0] * self.shape[1]))

    def prepare_all(self, pictures: list[np.ndarray]) -> Batch:
        return (
            super().prepare_all(pictures) if self.descriptor != "sift" else list(map(self.prepare, pictures))
        )

    def descriptors(self, prepared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._first is not None:
            return self._first.descriptors(prepared)
        return patches(prepared) if self.descriptor == "patches" else dense_sift(prepared)

    def points(self, descriptors: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Descriptors in the words' space: whitened, of length near 1, and for VLAD with their positions."""
        matrix, shift = self._affine
        points = descriptors @ matrix
        points -= shift
        unit_rows(points, 1.0)
        if self.coding == "vlad":
            points[:, -2:] = (places - np.float32(0.5)) * np.float32(_PLACE_WEIGHT)
        return points

    def encode(self, batch: Batch, out: np.ndarray) -> None:
        for prepared, row in zip(batch, out, strict=True):
            row[:] = getattr(self._codebook, self.coding)(*self._operands(prepared))
        if self.coding != "vlad":  # the root tames words that come in bursts
            np.sqrt(out, out=out)
        if self.scales is not None:
            out *= self.scales

    def _operands(self, prepared: np.ndarray) -> tuple[Any, ...]:
        descriptors, places = self.descriptors(prepared)
        operands = self.points(descriptors, places), places, self.pyramid
        return (*operands, self.masses(prepared)) if self.coding == "vlad" else operands

    def boxes(self, prepared: np.ndarray) -> np.ndarray:
        """The top, left, height and width of what each descriptor covers, from 0 to 1."""
        return self._kind.boxes(*prepared.shape[:2])

    def masses(self, prepared: np.ndarray) -> np.ndarray | None:
        """How much each descriptor counts: a large window more, as there are fewer, and a central one."""
        if not self.has_masses:
            return None
        boxes = self.boxes(prepared)
        off_centre = boxes[:, :2] + (boxes[:, 2:] - 1) / 2
        return boxes[:, 2] / boxes[0, 2] * np.exp(-_FOCUS * np.einsum("ij,ij->i", off_centre, off_centre))

    def word_votes(self, pixels: np.ndarray, weights: np.ndarray) -> WordVotes:
        """Where a feature is the root of a sum, its part of the score is shared in proportion."""
        operands = self._operands(prepared := self.prepare(pixels))
        if self.coding == "vlad":
            return WordVotes(*self._codebook.vlad_shares(weights, *operands), self.boxes(prepared))
        roots = np.sqrt(getattr(self._codebook, self.coding)(*operands))
        weights = weights if self.scales is None else weights * self.scales
        slopes = np.divide(weights, roots, out=np.zeros(len(roots)), where=roots > 0)
        return WordVotes(*self._codebook.shares(self.coding, slopes, *operands), self.boxes(prepared))

    def by_word(self, values: np.ndarray) -> np.ndarray:
        """A value for each feature, added up for each word."""
        return values.reshape(self._layout).sum(axis=(0, 2))

    def votes(self, pixels: np.ndarray, weights: np.ndarray) -> Votes:
        amounts, _, boxes = self.word_votes(pixels, weights)
        return Votes(amounts, boxes[:, :2] + boxes[:, 2:] / 2, float(np.median(boxes[:, 2:])))

    def appearances(self) -> np.ndarray:
        """Each word as a descriptor, with the whitening undone."""
        dimensions = self.projection.shape[1]
        return (
            self.words[:, :dimensions] * math.sqrt(dimensions) @ np.linalg.pinv(self.projection) + self.mean
        )

    def describe(self) -> str:
        source = f"whitened patches of {self.frame}"
        if self.descriptor == "layered":
            source = f"a second layer over small patches of {self.frame}"
        if self.descriptor == "sift":
            source = f"dense SIFT at about {self.shape[0]}×{self.shape[1]}"
        grids = " + ".join(f"{grid}×{grid}" for grid in self.pyramid)
        return f"{source}, {len(self.words):,} words, {self.coding} coding, pooled over {grids}"

    def feature_name(self, column: int) -> str:
        cell, word, axis = np.unravel_index(column, self._layout)
        name = f"{word - len(self.words)} reversed" if word >= len(self.words) else str(word)
        return f"word {name}{f' axis {axis}' if self.coding == 'vlad' else ''} in cell {cell}"
