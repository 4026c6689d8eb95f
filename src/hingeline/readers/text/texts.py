"""Many texts as Arrow holds them: UTF-8 bytes end to end, and where each text starts and stops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from hingeline.errors import InputError

MAX_TEXT_BYTES = 20_000_000  # several long novels; the tokeniser's buffers grow with the longest text
TOO_LONG = f"is longer than a text may be ({MAX_TEXT_BYTES:,} bytes)"


class Run(NamedTuple):
    """Consecutive texts. `data` is read-only, so that the kernels have one signature."""

    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        encoded = [text.encode(errors="replace") for text in texts]
        offsets = np.zeros(len(encoded) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=offsets[1:])
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets[:-1], offsets[1:])

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    def text(self, row: int) -> str:
        return str(self.data[self.starts[row] : self.stops[row]].data, "utf-8", "replace")

    def texts(self) -> list[str]:
        return [self.text(row) for row in range(len(self.starts))]

    def take(self, rows: np.ndarray | slice) -> "Run":
        """At least one row, in rising order. No text is copied."""
        starts, stops = self.starts[rows], self.stops[rows]
        return Run(self.data[starts[0] : stops[-1]], starts - starts[0], stops - starts[0])


@dataclass(frozen=True)
class Texts:
    """The runs, none of them empty, may be mapped from a file larger than memory."""

    runs: Sequence[Run]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        return cls([Run.of(texts)] if len(texts) else [])

    @classmethod
    def of_arrow(cls, array: Any) -> Self:
        """A view of a string array. A null is an empty text."""
        _, offsets, data = (array := array.cast("large_string")).buffers()
        bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1].copy()
        content = np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8)
        stops = bounds[1:]
        if array.null_count:  # Arrow lets bytes lie under a null
            stops = np.where(np.from_dlpack(array.is_valid().cast("uint8")), stops, bounds[:-1])
        return cls([Run(content, bounds[:-1], stops)] if len(array) else [])

    @cached_property
    def _first_rows(self) -> np.ndarray:
        return np.cumsum([0, *(len(run.starts) for run in self.runs)])

    @cached_property
    def n_bytes(self) -> int:
        return sum(int(run.lengths.sum()) for run in self.runs)

    def __len__(self) -> int:
        return int(self._first_rows[-1])

    def __getitem__(self, row: int) -> str:
        place = int(np.searchsorted(self._first_rows, row, side="right")) - 1
        return self.runs[place].text(row - self._first_rows[place])

    def only(self, kept: np.ndarray) -> "Texts":
        """The rows where `kept` is true."""
        masks = np.split(kept, self._first_rows[1:-1])
        return Texts([run.take(mask) for run, mask in zip(self.runs, masks, strict=True) if mask.any()])

    def cut(self, n_bytes: int) -> Iterator[Run]:
        """Runs of about this size, or less."""
        for run in self.runs:
            sizes = np.cumsum(run.lengths + 1)  # an empty text is some work too
            cuts = np.unique(np.searchsorted(sizes, np.arange(n_bytes, sizes[-1], n_bytes)))
            bounds = [0, *cuts[cuts > 0].tolist(), len(sizes)]
            yield from (run.take(slice(start, stop)) for start, stop in pairwise(bounds))

    def checked(self, place: str) -> Self:
        """`place` names a row in the error, once its number is added."""
        for first, run in zip(self._first_rows, self.runs, strict=False):
            if run.lengths.max() > MAX_TEXT_BYTES:
                raise InputError(f"{place} {first + (run.lengths > MAX_TEXT_BYTES).argmax() + 1} {TOO_LONG}")
        return self
