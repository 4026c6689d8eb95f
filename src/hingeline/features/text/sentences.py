"""Features from a pretrained sentence encoder on the Hugging Face hub or in a local folder."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.features.job import PRECISIONS, Job
from hingeline.features.named_network import NamedNetwork, source_of
from hingeline.readers.text.texts import Texts

if TYPE_CHECKING:
    from hingeline.features.text.sentence_network import SentenceNetwork

_MOST_FEATURES = 1 << 16


@dataclass(eq=False, repr=False)
class SentenceOptions:
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    precision: str = "float32"

    def learn_from_texts(self, texts: Texts, n_outputs: int, job: Job) -> "SentenceExtractor":
        from hingeline.features.text.sentence_network import SentenceNetwork

        require_choice("precision", self.precision, PRECISIONS)
        network = SentenceNetwork(source_of(self.model))
        extractor = SentenceExtractor(network.source, network.fingerprint, self.precision, network.n_features)
        extractor.loaded.append(network)
        return extractor


@dataclass(frozen=True, eq=False)
class SentenceExtractor(NamedNetwork):
    name: ClassVar[str] = "encoder"
    n_words: ClassVar[int] = 0

    precision: str
    n_features: int
    unit_length: bool = False  # whatever the network's own normalisation, to be on a par with n-grams

    def __post_init__(self) -> None:
        require_choice("precision", self.precision, PRECISIONS)
        require_count("the number of features", self.n_features, 1, _MOST_FEATURES)

    def load(self) -> "SentenceNetwork":
        from hingeline.features.text.sentence_network import SentenceNetwork

        return SentenceNetwork(self.model)

    def of_unit_length(self) -> Self:
        scaled = replace(self, unit_length=True)
        scaled.loaded.extend(self.loaded)
        return scaled

    def encode(self, texts: Texts, job: Job) -> np.ndarray:
        places: dict[str, int] = {}
        rows = [places.setdefault(text.strip(), len(places)) for run in texts.runs for text in run.texts()]
        vectors = self.network().vectors(list(places), self.precision, job)
        if self.unit_length:
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny)
        return vectors[rows]

    def feature_name(self, column: int) -> str:
        return f"encoder {column}"

    def describe(self) -> str:
        return f"{self.n_features:,} features of {self.model}, weights {self.fingerprint[:12]}"

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return asdict(self), {}

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(**values)
