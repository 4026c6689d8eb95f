"""Features from a pretrained network on the Hugging Face hub or in a local folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hingeline.base.arguments import require_count
from hingeline.features.images.base import MAX_FEATURES, Encoder, Extractor, Votes
from hingeline.features.images.frames import MAX_SIDE
from hingeline.features.job import Job
from hingeline.features.named_network import NamedNetwork, NetworkOptions
from hingeline.features.network_files import NetworkFiles
from hingeline.readers.images.sources import Images

if TYPE_CHECKING:
    from hingeline.features.images.pretrained import Pretrained

_BATCH = 8
_LONGEST_ASPECT = 16


@dataclass(eq=False, repr=False)
class BackboneOptions(NetworkOptions):
    model: str = "facebook/dinov2-small"

    is_costly: ClassVar[bool] = True

    def learn(self, images: Images, job: Job) -> "BackboneExtractor":
        return BackboneExtractor.learn(self, job, lambda network: network.probe())


@dataclass(frozen=True, eq=False)
class BackboneExtractor(NamedNetwork, Extractor):
    name = "backbone"
    is_costly = True

    side: int
    length: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("the network's image size", self.side, 1, MAX_SIDE)
        require_count("the number of features", self.length, 1, MAX_FEATURES)

    @staticmethod
    def load(files: NetworkFiles) -> "Pretrained":
        from hingeline.features.images.pretrained import Pretrained

        return Pretrained(files)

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
        return self.network().preprocess(pixels[top : top + longest, left : left + longest])

    @contextmanager
    def running(self, job: Job) -> Iterator[Encoder]:
        from hingeline.features.networks import torch_settings

        network = self.network()
        with torch_settings(1):  # a batch a core beats all cores on each batch
            yield network.encoder(job.device, self.precision)

    def votes(self, pixels: np.ndarray, weights: np.ndarray) -> Votes | None:
        if (parts := self.network().parts(self.prepare(pixels))) is None:
            return None
        return Votes.of_grid(parts @ weights, self._view(*pixels.shape[:2]))

    def _view(self, height: int, width: int) -> tuple[float, float]:
        """The shares of the height and the width that the network's central crop keeps, read off a ramp."""
        shown = []
        for ramp in np.meshgrid(np.linspace(0, 255, height), np.linspace(0, 255, width), indexing="ij"):
            shown.append(np.ptp(self.prepare(np.rint(ramp).astype(np.uint8))[0]))
        black, white = (
            self.prepare(np.full((height, width), value, np.uint8))[0].mean() for value in (0, 255)
        )
        return shown[0] / (white - black), shown[1] / (white - black)

    def describe(self) -> str:
        return f"{self.model} at {self.side} pixels, {self.origin}"
