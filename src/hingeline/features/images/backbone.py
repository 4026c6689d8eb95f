"""Features from a pretrained network on the Hugging Face hub or in a local folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.errors import InputError
from hingeline.features.images.base import (
    MAX_FEATURES,
    PRECISIONS,
    Encoder,
    Extractor,
    Job,
)
from hingeline.features.images.frames import MAX_SIDE
from hingeline.readers.images.sources import Images

if TYPE_CHECKING:
    from hingeline.features.images.pretrained import Pretrained

_BATCH = 8
_LONGEST_ASPECT = 16


@dataclass(eq=False, repr=False)
class BackboneOptions:
    model: str = "facebook/dinov2-small"
    precision: str = "float32"

    def learn(self, images: Images, job: Job) -> "BackboneExtractor":
        from hingeline.features.images.pretrained import Pretrained

        require_choice("precision", self.precision, PRECISIONS)
        folder = Path(self.model).expanduser()
        network = Pretrained(str(folder.resolve()) if folder.is_dir() else str(self.model))
        side, length = network.probe()
        extractor = BackboneExtractor(network.source, network.fingerprint, self.precision, side, length)
        extractor.loaded.append(network)
        return extractor


@dataclass(frozen=True, eq=False)
class BackboneExtractor(Extractor):
    """The weights stay where they are. The fingerprint covers them and their preprocessing."""

    name = "backbone"

    model: str
    fingerprint: str
    precision: str
    side: int
    length: int

    def __post_init__(self) -> None:
        require_choice("precision", self.precision, PRECISIONS)
        require_count("the network's image size", self.side, 1, MAX_SIDE)
        require_count("the number of features", self.length, 1, MAX_FEATURES)

    @cached_property
    def loaded(self) -> list["Pretrained"]:
        """The network once it is loaded, so that repeated predictions load it once."""
        return []

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @property
    def n_features(self) -> int:
        return self.length

    @property
    def least_side(self) -> int:
        return 2 * self.side  # the network's own resampling then decides how the picture looks

    @property
    def batch_size(self) -> int:
        return _BATCH

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        # Scaling the short side of a sliver up to the network's size would take gigabytes.
        longest = _LONGEST_ASPECT * min(pixels.shape[:2])
        top, left = (max(0, side - longest) // 2 for side in pixels.shape[:2])
        return self.loaded[0].preprocess(pixels[top : top + longest, left : left + longest])

    @contextmanager
    def running(self, job: Job) -> Iterator[Encoder]:
        from hingeline.features.images.networks import torch_settings
        from hingeline.features.images.pretrained import Pretrained

        if not self.loaded:
            network = Pretrained(self.model)
            if network.fingerprint != self.fingerprint:
                raise InputError(
                    f"{self.model}: its weights or preprocessing have changed since the model was trained: "
                    "restore them, or train again"
                )
            self.loaded.append(network)
        with torch_settings(1):  # a batch a core beats all cores on each batch
            yield self.loaded[0].encoder(job.device, self.precision)

    def describe(self) -> str:
        return f"{self.model} at {self.side} pixels, weights {self.fingerprint[:12]}"
