"""Texts with their labels, and what was noticed in reading them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hingeline.data.shards import Collector
from hingeline.readers.text.texts import Run, Texts

# Where a text may have no tags, only this tells a gap between rows from a row to train on or to score.
BLANK = "the line is blank"
NOT_TEXT = "has a zero byte: it is not text, or it is UTF-16 and needs --encoding utf-16"


@dataclass
class Corpus:
    texts: Texts
    labels: Any = None  # `Tags`, or an array with None for each row that has none
    echo: dict[str, Sequence[str]] = field(default_factory=dict)
    unreadable: dict[int, str] = field(default_factory=dict)  # their texts are empty
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return self.echo["file"][row] if "file" in self.echo else f"row {row + 1}"


def collected(runs: Iterable[Run]) -> Texts:
    """In memory, or if they outgrow it, in a scratch file."""
    with Collector() as collector:
        bounds = {collector.add(data): (starts, stops) for data, starts, stops in runs}
    pairs = zip(collector.matrices(bounds), bounds.values(), strict=True)
    return Texts([Run(data, *ends) for data, ends in pairs])
