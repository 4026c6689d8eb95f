"""Learning visual words from images: the user's options, the whitening, the vocabulary and the scales."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.base.threads import Team, team
from hingeline.features.images import first_layer
from hingeline.features.images.descriptors import patches
from hingeline.features.images.extraction import sample
from hingeline.features.images.first_layer import FirstLayer
from hingeline.features.images.frames import Shape, Size, Survey, survey
from hingeline.features.images.identity import learnt_once
from hingeline.features.images.vocabulary import k_means, whitening
from hingeline.features.images.word_kinds import CODINGS, DESCRIPTORS, MOST_WORDS, checked_pyramid
from hingeline.features.images.words import WordsExtractor
from hingeline.features.job import Job
from hingeline.readers.images.sources import Images

_VOCABULARY_IMAGES = 500
_VOCABULARY_POINTS = 80_000
_PATCH_STEP = 11  # between those drawn for a first layer; a prime, so that they fall in every column
_SCALING_IMAGES = 1000
_MATRIX_BYTES = 4e9


@dataclass(eq=False, repr=False)
class WordsOptions:
    n_words: int | None = None
    descriptor: str | None = None
    coding: str | None = None
    pyramid: int | tuple[int, ...] | None = None
    size: Size = None
    random_state: int | None = None

    is_costly: ClassVar[bool] = True

    def learn(self, images: Images, job: Job) -> WordsExtractor:
        return learnt_once(WordsExtractor, self, images, job, lambda: self._learnt(images, job))

    def _learnt(self, images: Images, job: Job) -> WordsExtractor:
        seed = job.settings.random_state if self.random_state is None else self.random_state
        blank = self._blank(survey(images), len(images))
        with team(job.n_jobs) as threads:
            if blank.descriptor == "layered":
                blank = _with_first_layer(blank, images, seed, threads)
            words = _with_vocabulary(blank, images, seed, threads, job)
            return _with_scales(words, images, seed, threads) if CODINGS[words.coding].is_soft else words

    def _blank(self, seen: Survey, n_images: int) -> WordsExtractor:
        """An extractor of the chosen shape that has learnt nothing yet."""
        descriptor = self.descriptor or ("patches" if seen.tiny else "sift")
        require_choice("descriptor", descriptor, tuple(DESCRIPTORS))
        kind = DESCRIPTORS[descriptor]
        coding = self.coding or kind.coding
        require_choice("coding", coding, tuple(CODINGS))
        count, pyramid, _ = CODINGS[coding]
        if self.pyramid is not None:
            pyramid = checked_pyramid(np.atleast_1d(self.pyramid).tolist())
        shape = _frame(seen.shape(self.size, kind.largest_side), descriptor, chosen=self.size is not None)
        length = kind.length_for(shape[2])
        dimensions = min(kind.dimensions, length - 1)  # a patch has lost its mean
        depth = dimensions + 2 * (coding == "vlad")
        if self.n_words is None:
            per_word = sum(grid**2 for grid in pyramid) * {"vlad": depth, "threshold": 2}.get(coding, 1)
            budget = _MATRIX_BYTES / (2 if coding == "threshold" else 1)  # which comes in two layers
            count = min(count, max(16, int(budget / (4 * n_images * per_word))))
        else:
            count = self.n_words
        require_count("n_words", count, 1, MOST_WORDS)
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
    floor = DESCRIPTORS[blank.descriptor].whitening_floor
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
        side = (
            side if chosen else max(side, DESCRIPTORS["sift"].largest_side // 2)
        )  # small photos are enlarged
        return side, side, 1
    least = DESCRIPTORS[descriptor].least_side
    return max(shape[0], least), max(shape[1], least), shape[2]
