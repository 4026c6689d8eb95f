"""All that is made of one text: its extractors' features side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hingeline.base.limits import memory_limit
from hingeline.data.shards import Shards
from hingeline.features.blocks import Block, SparseBlock, side_by_side
from hingeline.features.job import Job
from hingeline.features.text.catalogue import extractor_class
from hingeline.readers.text.texts import MAX_TEXT_BYTES, Run, Texts

# Texts are turned into features a batch at a time. A byte of text can give 30 of features, and their copy.
_MOST_BATCH_BYTES, _MEMORY_FOR_A_BYTE = 1 << 25, 400
_SCORED_BATCH_BYTES = 1 << 21  # only a fit gains by larger ones, as it pays for all the weights in each


@dataclass(frozen=True, eq=False)
class TextFeatures:
    extractors: tuple[Any, ...]

    @classmethod
    def learn(cls, options: Sequence[Any], texts: Texts, n_outputs: int, job: Job) -> Self:
        extractors = [each.learn_from_texts(texts, n_outputs, job) for each in options]
        if len(extractors) > 1:  # one C must suit them all
            extractors = [each.of_unit_length() for each in extractors]
        return cls(tuple(each for each in extractors if each.n_features))

    @cached_property
    def first_columns(self) -> list[int]:
        """Of each extractor, and then the total."""
        return np.cumsum([0, *(each.n_features for each in self.extractors)]).tolist()

    @property
    def n_features(self) -> int:
        return self.first_columns[-1]

    def with_extractor(self, place: int, extractor: Any) -> Self:
        return replace(self, extractors=(*self.extractors[:place], extractor, *self.extractors[place + 1 :]))

    def block(self, texts: Texts, job: Job) -> Block:
        blocks = [each.encode(texts, job) for each in self.extractors]
        if len(blocks) == 1:
            return blocks[0]
        dense = not any(isinstance(block, SparseBlock) for block in blocks)
        X = side_by_side(blocks, np.diff(self.first_columns).tolist(), len(texts), dense)
        return X if dense else SparseBlock(X.data, X.indices, X.indptr)

    def matrix(self, texts: Texts, job: Job) -> Any:
        """Dense or CSR."""
        if not len(texts):
            return np.zeros((0, self.n_features), np.float32)
        block = self.block(texts, job)
        return block if isinstance(block, np.ndarray) else block.matrix(self.n_features)

    def rows(self, texts: Texts, job: Job, *, for_fit: bool = False) -> Any:
        """`matrix`, or for a large corpus, shards that work it out as they are read."""
        size = int(min(_MOST_BATCH_BYTES, memory_limit() / _MEMORY_FOR_A_BYTE)) + 1
        if texts.n_bytes + len(texts) <= size:
            return self.matrix(texts, job)
        size = size if for_fit else min(size, _SCORED_BATCH_BYTES)
        return Shards([_Batch(self, runs, job) for runs in _batches(texts, size)], self.n_features)

    def one_row(self, text: str) -> tuple[np.ndarray, np.ndarray] | None:
        """A text's values and columns, if there is a quick way to them."""
        is_quick = len(self.extractors) == 1 and self.extractors[0].name == "ngrams"
        is_quick = is_quick and 4 * len(text) <= MAX_TEXT_BYTES
        return self.extractors[0].one_row(text) if is_quick else None

    def feature_name(self, column: int) -> str:
        place = int(np.searchsorted(self.first_columns, column, side="right")) - 1
        return self.extractors[place].feature_name(column - self.first_columns[place])

    def readable(self) -> np.ndarray:
        """Which columns to show a person: the words, if there are any."""
        words = np.concatenate([np.arange(each.n_features) < each.n_words for each in self.extractors])
        return words if words.any() else ~words

    def to_state(self, prefix: str = "") -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        entries = []
        arrays: dict[str, np.ndarray] = {}
        for place, extractor in enumerate(self.extractors):
            values, own = extractor.to_state()
            entries.append({"name": extractor.name, "values": values})
            arrays |= {f"{prefix}{place}.{name}": array for name, array in own.items()}
        return {"extractors": entries}, arrays

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray], prefix: str = "") -> Self:
        extractors = []
        for place, entry in enumerate(values["extractors"]):
            start = f"{prefix}{place}."
            own = {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}
            extractors.append(extractor_class(entry["name"]).from_state(entry["values"], own))
        return cls(tuple(extractors))


@dataclass(frozen=True)
class _Batch:
    features: TextFeatures
    texts: Texts
    job: Job
    path = None

    @property
    def n_rows(self) -> int:
        return len(self.texts)

    def read(self) -> Iterator[Any]:
        yield self.features.matrix(self.texts, self.job)


def _batches(texts: Texts, n_bytes: int) -> Iterator[Texts]:
    waiting: list[Run] = []
    size = 0
    for run in texts.cut(n_bytes):
        if waiting and size + len(run.data) > n_bytes:
            yield Texts(waiting)
            waiting, size = [], 0
        waiting.append(run)
        size += len(run.data)
    yield Texts(waiting)
