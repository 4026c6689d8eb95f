"""A small convolutional network that learns its features from the pixels and the labels."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.base.threads import team
from hingeline.data.labels import label_names
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.features.cache import versions
from hingeline.features.images.base import Encoder, Votes, require_array
from hingeline.features.images.extraction import load_batches
from hingeline.features.images.frames import FramedExtractor, Shape, Size, array_shape, survey
from hingeline.features.images.identity import learnt_once
from hingeline.features.images.pixels import PixelExtractor
from hingeline.features.job import PRECISIONS, Job
from hingeline.readers.images.sources import Images

GRID = 4  # the last layer is averaged down to at most this many positions a side
POOLED_LAYERS = 3

_DEFAULT_SIDE = 48
_MOST_HELD_OUT = 5000
_PICTURES_TO_SEE = 150_000


@dataclass(eq=False, repr=False)
class ConvNetOptions:
    epochs: int | None = None
    width: int = 32
    loss: str | None = None
    flip: bool = False
    hold_out: float = 0.1
    size: Size = None
    precision: str = "auto"
    random_state: int | None = None

    is_costly: ClassVar[bool] = True

    def held_out_rows(self, labels: Any) -> np.ndarray | None:
        """Rows of each class that the network never trains on, so that C can be tuned honestly on them."""
        if labels is None:
            raise InputError("convnet learns from labels, and these images have none")
        if isinstance(labels, Tags):
            raise InputError("convnet learns from one label an image: for several, choose other features")
        if not (isinstance(self.hold_out, Real) and 0 <= self.hold_out <= 0.5):
            raise InputError(f"hold_out must be from 0 to 0.5, not {self.hold_out!r}")
        share, rng = min(self.hold_out, _MOST_HELD_OUT / len(labels)), np.random.default_rng(0)
        _, indices, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        members = np.split(np.argsort(indices, kind="stable"), np.cumsum(sizes)[:-1])
        rows = [
            rng.permutation(rows)[: min(math.ceil(share * len(rows)), len(rows) // 2)] for rows in members
        ]
        return np.sort(np.concatenate(rows)) if any(map(len, rows)) else None

    def learn(self, images: Images, job: Job) -> "ConvNetExtractor":
        if job.cache is None or images.labels is None or isinstance(images.labels, Tags):
            return self._trained(images, job)
        loss = self.loss or job.settings.loss, job.settings.multiclass
        taught = label_names(images.labels), loss, job.device, versions("torch")
        return learnt_once(ConvNetExtractor, self, images, job, lambda: self._trained(images, job), taught)

    def _trained(self, images: Images, job: Job) -> "ConvNetExtractor":
        from hingeline.features.images.convnet_torch import Course, train

        require_count("width", self.width, 1, 512)
        require_choice("precision", self.precision, PRECISIONS)
        require_choice("flip", self.flip, (True, False))
        held_out = self.held_out_rows(images.labels)
        shape = survey(images, self.size).shape(self.size, _DEFAULT_SIDE)
        pictures, labels = _training_set(images, held_out, shape, job)
        epochs = min(60, max(5, _PICTURES_TO_SEE // len(labels))) if self.epochs is None else self.epochs
        require_count("epochs", epochs, 1, 10_000)
        seed = job.settings.random_state if self.random_state is None else self.random_state
        course = Course(self.loss or job.settings.loss, epochs, self.flip, self.precision, seed)
        return ConvNetExtractor(
            shape, self.width, train(pictures, labels, layer_shapes(shape, self.width), course, job)
        )


@dataclass(frozen=True, eq=False)
class ConvNetExtractor(FramedExtractor):
    """`weights` holds each layer's kernel and then its bias, with batch normalisation folded in."""

    name = "convnet"
    is_costly = True

    width: int
    weights: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("width", self.width, 1, 512)
        count = sum(math.prod(kernel) + kernel[0] for kernel in layer_shapes(self.shape, self.width))
        require_array("the network's weights", self.weights, (count,))

    @property
    def n_features(self) -> int:
        return math.prod(self._layout)

    @property
    def _layout(self) -> tuple[int, int, int]:
        return output_layout(self.shape[:2], layer_shapes(self.shape, self.width))

    def cache_subject(self, job: Job) -> tuple[Any, ...]:
        return *super().cache_subject(job), job.device or "cpu"

    def votes(self, pixels: np.ndarray, weights: np.ndarray) -> Votes:
        return Votes.of_grid((self.features_of(pixels) * weights).reshape(self._layout).sum(axis=2))

    @contextmanager
    def running(self, job: Job) -> Iterator[Encoder]:
        from hingeline.features.images.convnet_torch import encoder
        from hingeline.features.networks import torch_settings

        with torch_settings(1):
            yield encoder(self.weights, layer_shapes(self.shape, self.width), job.device)

    def describe(self) -> str:
        return f"{self.frame}, four layers, {len(self.weights):,} learnt weights"


def layer_shapes(shape: Shape, width: int) -> list[tuple[int, int, int, int]]:
    channels = (shape[2], width, 2 * width, 4 * width, 2 * width)
    return [(outputs, inputs, 3, 3) for inputs, outputs in itertools.pairwise(channels)]


def output_layout(sides: Sequence[int], shapes: Sequence[tuple[int, ...]]) -> tuple[int, int, int]:
    """The rows, columns and channels of the features."""
    rows, columns = (min(GRID, math.ceil(side / 2**POOLED_LAYERS)) for side in sides)
    return rows, columns, shapes[-1][0]


def _training_set(
    images: Images, held_out: np.ndarray | None, shape: Shape, job: Job
) -> tuple[np.ndarray, np.ndarray]:
    """Small uint8 copies of the readable images, and their class indices."""
    images = images.take(np.delete(np.arange(len(images)), [] if held_out is None else held_out))
    pictures = np.empty((len(images), *array_shape(shape)), np.uint8)
    frame = PixelExtractor(shape)
    unreadable: dict[int, str] = {}

    def read(first: int) -> None:
        rows = np.arange(first, min(first + frame.batch_size, len(images)))
        pictures[rows] = load_batches([frame], images, rows, unreadable, frame.least_shape)[0]

    with team(job.n_jobs) as threads:
        threads.map(read, range(0, len(images), frame.batch_size))
    readable = np.delete(np.arange(len(images)), list(unreadable))
    classes, labels = np.unique(np.asarray(images.labels)[readable], return_inverse=True)
    if len(classes) < 2:
        raise InputError("convnet needs readable images of at least two classes")
    return pictures[readable] if unreadable else pictures, labels
