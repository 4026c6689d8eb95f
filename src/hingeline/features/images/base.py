"""What every image extractor is: options that learn from images, and the extractor that results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from hingeline.errors import InputError
from hingeline.features.job import Job
from hingeline.features.state import Stored
from hingeline.readers.images.sources import Images

MAX_FEATURES = 2**22

Batch = Sequence[np.ndarray] | np.ndarray
Encoder = Callable[[Batch, np.ndarray], None]


class Votes(NamedTuple):
    """Parts of a score, and the centre (y, x) of each from 0 to 1."""

    amounts: np.ndarray
    places: np.ndarray
    reach: float  # how much of the picture's side one vote speaks for

    @classmethod
    def of_grid(
        cls, amounts: np.ndarray, view: tuple[float, float] = (1, 1), centred: bool = True
    ) -> "Votes":
        """The grid covers the share `view` of each side, in the middle or else from the top left."""
        axes = [
            (np.arange(count) + 0.5) / count * share + centred * (1 - share) / 2
            for count, share in zip(amounts.shape, view, strict=True)
        ]
        places = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
        return cls(amounts.reshape(-1), places, max(view) / min(amounts.shape))


class Options(Protocol):
    """What a user chooses. Whatever is left at None follows the images."""

    def learn(self, images: Images, job: Job) -> "Extractor": ...


@dataclass(frozen=True, eq=False)
class Extractor(Stored):
    """Turns pixels into a row of features."""

    name: ClassVar[str]
    # Its relative part of the variance when extractors are joined: weak ones must not drown strong ones.
    share: ClassVar[float] = 1.0
    is_costly: ClassVar[bool] = False  # slower than reading its features from disk, even for an array

    @property
    def n_features(self) -> int:
        raise NotImplementedError

    @property
    def least_side(self) -> int:
        """A photo decoded with this many pixels each way loses nothing that matters here."""
        raise NotImplementedError

    @property
    def least_shape(self) -> tuple[int, int]:
        return self.least_side, self.least_side

    @property
    def batch_size(self) -> int:
        raise NotImplementedError

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """Shrink one decoded image, so that a batch of them is small."""
        raise NotImplementedError

    def prepare_all(self, pictures: list[np.ndarray]) -> Batch:
        """The same for several of one shape."""
        return list(map(self.prepare, pictures))

    def takes_as_is(self, shape: tuple[int, ...], plain_bytes: bool) -> bool:
        """Whether a user's array needs neither conversion to uint8 nor `prepare`."""
        return False

    def encode(self, batch: Batch, out: np.ndarray) -> None:
        """Write a row of `out` for each prepared image. Threads call this at the same time."""
        raise NotImplementedError

    @contextmanager
    def running(self, job: Job) -> Iterator[Encoder]:
        """`encode`, with whatever must be set up round it."""
        yield self.encode

    def features_of(self, pixels: np.ndarray) -> np.ndarray:
        row = np.empty((1, self.n_features), np.float32)
        with self.running(Job()) as encode:
            encode([self.prepare(pixels)], row)
        return row[0]

    def describe(self) -> str:
        raise NotImplementedError

    def feature_name(self, column: int) -> str:
        return str(column)

    def cache_subject(self, job: Job) -> tuple[Any, ...]:
        """All that its features depend on, besides the pixels."""
        values, arrays = self.to_state()
        return self.name, values, *arrays.values()

    def votes(self, pixels: np.ndarray, weights: np.ndarray) -> Votes | None:
        """`weights @ features` of one image, split among its places. None if it is no sum over places."""
        return None


def require_array(name: str, array: Any, shape: tuple[int, ...]) -> None:
    if not (isinstance(array, np.ndarray) and array.dtype == np.float32 and array.shape == shape):
        raise InputError(f"{name} must be a float32 array shaped {shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} has NaN or infinite values")
