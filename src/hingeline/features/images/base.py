"""What every image extractor is: options that learn from images, and the extractor that results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from hingeline.errors import InputError
from hingeline.features.job import Job
from hingeline.readers.images.sources import Images

MAX_FEATURES = 2**22

Batch = Sequence[np.ndarray] | np.ndarray
Encoder = Callable[[Batch, np.ndarray], None]


class Options(Protocol):
    """What a user chooses. Whatever is left at None follows the images."""

    def learn(self, images: Images, job: Job) -> "Extractor": ...


@dataclass(frozen=True, eq=False)
class Extractor:
    """Its fields are all that it knows, and go into the model file: JSON values, and arrays."""

    name: ClassVar[str]
    # Its relative part of the variance when extractors are joined: weak ones must not drown strong ones.
    share: ClassVar[float] = 1.0

    @property
    def n_features(self) -> int:
        raise NotImplementedError

    @property
    def least_side(self) -> int:
        """A photo decoded with this many pixels each way loses nothing that matters here."""
        raise NotImplementedError

    @property
    def batch_size(self) -> int:
        raise NotImplementedError

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """Shrink one decoded image, so that a batch of them is small."""
        raise NotImplementedError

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

    def describe(self) -> str:
        raise NotImplementedError

    def feature_name(self, column: int) -> str:
        return str(column)

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        state = {item.name: getattr(self, item.name) for item in fields(self)}
        arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
        return {name: _plain(value) for name, value in state.items() if name not in arrays}, arrays

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        return cls(**values, **arrays)


def require_array(name: str, array: Any, shape: tuple[int, ...]) -> None:
    if not (isinstance(array, np.ndarray) and array.dtype == np.float32 and array.shape == shape):
        raise InputError(f"{name} must be a float32 array shaped {shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} has NaN or infinite values")


def _plain(value: Any) -> Any:
    """A grid search passes NumPy numbers, which JSON refuses."""
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
