"""Bags of visual words: local descriptors, coded by a k-means vocabulary, pooled over a spatial pyramid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.base.threads import Team, team
from hingeline.errors import InputError
from hingeline.features.images import first_layer
from hingeline.features.images.base import MAX_FEATURES, Batch, Votes, require_array
from hingeline.features.images.coding import Codebook
from hingeline.features.images.descriptors import (
    PATCH_SIDE,
    SIFT_LENGTH,
    dense_sift,
    patch_boxes,
    patches,
    sift_boxes,
    sift_canvas,
    unit_rows,
)
from hingeline.features.images.extraction import sample
from hingeline.features.images.first_layer import FirstLayer
from hingeline.features.images.frames import FramedExtractor, Shape, Size, Survey, resized, survey
from hingeline.features.images.identity import learnt_once
from hingeline.features.images.vocabulary import k_means, whitening
from hingeline.features.job import Job
from hingeline.readers.images.sources import Images


class _Kind(NamedTuple):
    """What suits a kind of descriptor."""

    coding: str
    dimensions: int  # kept after whitening
    whitening_floor: float
    largest_side: int
    batch_size: int


class WordVotes(NamedTuple):
    """Each descriptor's part of a score, the word through which it counts most, and its box."""

    amounts: np.ndarray
    words: np.ndarray
    boxes: np.ndarray


_KINDS = {
    "patches": _Kind("threshold", 40, 0.2, 40, 64),
    "layered": _Kind("threshold", 128, 1.0, 40, 64),
    "sift": _Kind("vlad", 62, 0.1, 256, 4),
}
# Each coding's number of words, and its pyramid.
_DEFAULTS = {
    "hard": (1000, (1, 2, 4)),
    "triangle": (600, (3,)),
    "threshold": (400, (3,)),
    "vlad": (500, (1,)),
}
_SOFT_CODINGS = ("triangle", "threshold")
_PLACE_WEIGHT = 1.25  # of a descriptor's position, beside its appearance of length 1
_FOCUS = 4.0  # people aim at their subject, so the middle of an edge counts 1/e of the centre
_VOCABULARY_IMAGES = 500
_VOCABULARY_POINTS = 80_000
_PATCH_STEP = 11  # between those drawn for a first layer; a prime, so that they fall in every column
_SCALING_IMAGES = 1000
_MATRIX_BYTES = 4e9
_MAX_SIDE = 1024


@dataclass(eq=False, repr=False)
class WordsOptions:
    n_words: int | None = None
    descriptor: str | None = None
    coding: str | None = None
    pyramid: int | tuple[int, ...] | None = None
    size: Size = None
    random_state: int | None = None

    is_costly: ClassVar[bool] = True

    def learn(self, images: Images, job: Job) -> "WordsExtractor":
        return learnt_once(WordsExtractor, self, images, job, lambda: self._learnt(images, job))

    def _learnt(self, images: Images, job: Job) -> "WordsExtractor":
        seed = job.settings.random_state if self.random_state is None else self.random_state
        blank = self._blank(survey(images), len(images))
        with team(job.n_jobs) as threads:
            if blank.descriptor == "layered":
                blank = _with_first_layer(blank, images, seed, threads)
            words = _with_vocabulary(blank, images, seed, threads, job)
            return _with_scales(words, images, seed, threads) if words.coding in _SOFT_CODINGS else words

    def _blank(self, seen: Survey, n_images: int) -> "WordsExtractor":
        """An extractor of the chosen shape that has learnt nothing yet."""
        descriptor = self.descriptor or ("patches" if seen.tiny else "sift")
        require_choice("descriptor", descriptor, tuple(_KINDS))
        kind = _KINDS[descriptor]
        coding = self.coding or kind.coding
        require_choice("coding", coding, tuple(_DEFAULTS))
        count, pyramid = _DEFAULTS[coding]
        if self.pyramid is not None:
            pyramid = _checked_pyramid(np.atleast_1d(self.pyramid).tolist())
        shape = _frame(seen.shape(self.size, kind.largest_side), descriptor, chosen=self.size is not None)
        length = _descriptor_length(descriptor, shape)
        dimensions = min(kind.dimensions, length - 1)  # a patch has lost its mean
        depth = dimensions + 2 * (coding == "vlad")
        if self.n_words is None:
            per_word = sum(grid**2 for grid in pyramid) * {"vlad": depth, "threshold": 2}.get(coding, 1)
            budget = _MATRIX_BYTES / (2 if coding == "threshold" else 1)  # which comes in two layers
            count = min(count, max(16, int(budget / (4 * n_images * per_word))))
        else:
            count = self.n_words
        require_count("n_words", count, 1, 65_536)
        mean, projection, words = (
            np.zeros(size, np.float32) for size in (length, (length, dimensions), (count, depth))
        )
        return WordsExtractor(
            shape,
            descriptor,
            coding,
            pyramid,
            mean,
            projection,
            words,
            has_masses=(descriptor, coding) == ("sift", "vlad"),
            first=FirstLayer.blank(shape[2]).table if descriptor == "layered" else None,
        )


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
        require_choice("descriptor", self.descriptor, tuple(_KINDS))
        require_choice("coding", self.coding, tuple(_DEFAULTS))
        _checked_pyramid(self.pyramid)
        for side in self.shape[:2]:
            require_count("the size for words", side, _least_side(self.descriptor), _MAX_SIDE)
        if (self._first is None) == (self.descriptor == "layered"):
            raise InputError("only layered words have a first layer, and they must")
        if self._first is not None:
            self._first.require(self.shape[2])
        length, dimensions = _descriptor_length(self.descriptor, self.shape), self.projection.shape[-1]
        require_count("the number of words", len(self.words), 1, 65_536)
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
        return _KINDS[self.descriptor].batch_size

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
        find: Any = {"patches": patch_boxes, "layered": first_layer.window_boxes, "sift": sift_boxes}
        return find[self.descriptor](*prepared.shape[:2])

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


def _with_first_layer(blank: WordsExtractor, images: Images, seed: int, threads: Team) -> WordsExtractor:
    def draw(pixels: np.ndarray) -> np.ndarray:
        return patches(blank.prepare(pixels), first_layer.SIDE)[0][::_PATCH_STEP]

    drawn = np.concatenate(sample(images, _VOCABULARY_IMAGES, draw, blank.least_side, threads, seed))
    first = FirstLayer.blank(blank.shape[2]).learnt(drawn, np.random.default_rng(seed), threads)
    return replace(blank, first=first.table)


def _with_vocabulary(
    blank: WordsExtractor, images: Images, seed: int, threads: Team, job: Job
) -> WordsExtractor:
    wanted = max(_VOCABULARY_POINTS, 20 * len(blank.words))
    per_image = wanted // min(len(images), _VOCABULARY_IMAGES)

    def draw(pixels: np.ndarray) -> np.ndarray:
        prepared = blank.prepare(pixels)
        descriptors, places = blank.descriptors(prepared)
        # Seeded by the picture, so that the draw does not depend on which thread comes first.
        rng, masses = np.random.default_rng([seed, int(prepared.sum())]), blank.masses(prepared)
        rows = np.argsort(rng.exponential(size=len(places)) / (1 if masses is None else masses))[:per_image]
        return np.hstack([descriptors[rows], places[rows]])

    drawn = np.concatenate(sample(images, _VOCABULARY_IMAGES, draw, blank.least_side, threads, seed))
    descriptors, places = drawn[:, :-2], drawn[:, -2:]
    floor = _KINDS[blank.descriptor].whitening_floor
    mean, projection = whitening(descriptors, blank.projection.shape[1], floor)
    whitened = replace(blank, mean=mean, projection=projection)
    points = whitened.points(descriptors, places)
    return replace(
        whitened,
        words=k_means(
            points,
            len(blank.words),
            np.random.default_rng(seed),
            threads,
            job,
            as_axes=blank.coding == "threshold",
        ),
    )


def _with_scales(words: WordsExtractor, images: Images, seed: int, threads: Team) -> WordsExtractor:
    """Soft codes differ widely in spread, so each is brought near to the same one."""

    def code(pixels: np.ndarray) -> np.ndarray:
        row = np.empty((1, words.n_features), np.float32)
        words.encode([words.prepare(pixels)], row)
        return row

    codes = np.concatenate(sample(images, _SCALING_IMAGES, code, words.least_side, threads, seed))
    variances = codes.var(axis=0)
    spreads = np.sqrt(variances + 0.1 * variances.mean() + 1e-6)
    return replace(words, scales=(0.1 / spreads).astype(np.float32))


def _frame(shape: Shape, descriptor: str, *, chosen: bool) -> Shape:
    if descriptor == "sift":
        side = math.isqrt(shape[0] * shape[1])
        side = side if chosen else max(side, _KINDS["sift"].largest_side // 2)  # small photos are enlarged
        return side, side, 1
    return max(shape[0], _least_side(descriptor)), max(shape[1], _least_side(descriptor)), shape[2]


def _least_side(descriptor: str) -> int:
    return first_layer.LEAST_SIDE if descriptor == "layered" else PATCH_SIDE


def _descriptor_length(descriptor: str, shape: Shape) -> int:
    return {"sift": SIFT_LENGTH, "layered": first_layer.LENGTH}.get(descriptor, PATCH_SIDE**2 * shape[2])


def _checked_pyramid(grids: Sequence[int]) -> tuple[int, ...]:
    if not 1 <= len(grids) <= 8:
        raise InputError(f"pyramid must list 1 to 8 grids, such as (1, 2, 4), not {grids!r}")
    for grid in grids:
        require_count("a pyramid's grid", grid, 1, 16)
    return tuple(grids)
