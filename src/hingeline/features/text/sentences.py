"""Features from a pretrained sentence encoder on the Hugging Face hub or in a local folder."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from hingeline.base.arguments import require_count
from hingeline.features.cache import FeatureCache, digest
from hingeline.features.job import Job
from hingeline.features.named_network import NamedNetwork, NetworkOptions
from hingeline.features.network_files import NetworkFiles
from hingeline.features.state import Stored
from hingeline.readers.text.texts import Texts

if TYPE_CHECKING:
    from hingeline.features.text.sentence_network import SentenceNetwork

_MOST_FEATURES = 1 << 16


@dataclass(eq=False, repr=False)
class SentenceOptions(NetworkOptions):
    model: str = "sentence-transformers/all-MiniLM-L6-v2"

    def learn_from_texts(self, texts: Texts, n_outputs: int, job: Job) -> "SentenceExtractor":
        return SentenceExtractor.learn(self, job, lambda network: {"n_features": network.n_features})


@dataclass(frozen=True, eq=False)
class SentenceExtractor(NamedNetwork, Stored):
    name: ClassVar[str] = "encoder"
    n_words: ClassVar[int] = 0

    n_features: int
    unit_length: bool = False  # whatever the network's own normalisation, to be on a par with n-grams

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("the number of features", self.n_features, 1, _MOST_FEATURES)

    @staticmethod
    def load(files: NetworkFiles) -> "SentenceNetwork":
        from hingeline.features.text.sentence_network import SentenceNetwork

        return SentenceNetwork(files)

    def of_unit_length(self) -> Self:
        scaled = replace(self, unit_length=True)
        scaled._held.update(self._held)
        return scaled

    def encode(self, texts: Texts, job: Job) -> np.ndarray:
        places: dict[str, int] = {}
        rows = [places.setdefault(text.strip(), len(places)) for run in texts.runs for text in run.texts()]
        if job.cache is None:
            vectors = self.network().vectors(list(places), self.precision, job)
        else:
            vectors = self._cached_vectors(list(places), job.cache, job)
        if self.unit_length:
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny)
        return vectors[rows]

    def _cached_vectors(self, texts: list[str], cache: FeatureCache, job: Job) -> np.ndarray:
        vectors = np.empty((len(texts), self.n_features), np.float32)
        with cache.shelf(self.cache_subject(job), list(map(digest, texts))) as shelf:
            if len(new := np.flatnonzero(~shelf.fetch(vectors.__setitem__))):
                vectors[new] = self.network().vectors(
                    [texts[row] for row in new], self.precision, job, lambda rows, X: shelf.add(new[rows], X)
                )
        return vectors

    def feature_name(self, column: int) -> str:
        return f"encoder {column}"

    def describe(self) -> str:
        return f"{self.n_features:,} features of {self.model}, {self.origin}"
