"""Features from a pretrained network on the Hugging Face hub or in a local folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.features.images.base import MAX_FEATURES, Encoder, Extractor
from hingeline.features.images.frames import MAX_SIDE
from hingeline.features.job import PRECISIONS, Job
from hingeline.features.named_network import NamedNetwork, source_of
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
        network = Pretrained(source_of(self.model))
        side, length = network.probe()
        extractor = BackboneExtractor(network.source, network.fingerprint, self.precision, side, length)
        extractor.loaded.append(network)
        return extractor


@dataclass(frozen=True, eq=False)
class BackboneExtractor(NamedNetwork, Extractor):
    name = "backbone"

    precision: str
    side: int
    length: int

    def __post_init__(self) -> None:
        require_choice("precision", self.precision, PRECISIONS)
        require_count("the network's image size", self.side, 1, MAX_SIDE)
        require_count("the number of features", self.length, 1, MAX_FEATURES)

    def load(self) -> "Pretrained":
        from hingeline.features.images.pretrained import Pretrained

        return Pretrained(self.model)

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
        from hingeline.features.networks import torch_settings

        network = self.network()
        with torch_settings(1):  # a batch a core beats all cores on each batch
            yield network.encoder(job.device, self.precision)

    def describe(self) -> str:
        return f"{self.model} at {self.side} pixels, weights {self.fingerprint[:12]}"
