"""A file or pipe with one text a line, and perhaps labels as fastText writes them."""

import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hingeline.base.wording import is_plain_integer
from hingeline.data.labels import MAX_LABEL_LENGTH
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.readers import LABEL_PREFIX
from hingeline.readers.files import open_input
from hingeline.readers.text.corpus import NOT_TEXT, Corpus, collected
from hingeline.readers.text.decoding import UNKNOWN, Decoder, StreamDecoder
from hingeline.readers.text.texts import MAX_TEXT_BYTES, TOO_LONG, Run, Texts

_CHUNK_BYTES = 1 << 20
# The prefix comes first, as a pattern that opens with fixed text is searched for many times as fast.
_LABEL = re.compile(rf"{LABEL_PREFIX}(?<![^\s\ufeff]{LABEL_PREFIX})(\S*)[ \t]?")


def read_lines(file: BinaryIO, source: object, encoding: str | None = None) -> Corpus:
    """Every line is a row, empty ones too."""
    reader = _Reader(source, encoding, keeps_labels=True)
    texts = collected(map(reader.run_of, reader.chunks(file.read)))
    return Corpus(texts, reader.labels(), notes=reader.notes)


def arriving_lines(path: Path, encoding: str | None = None) -> Iterator[Corpus]:
    """The same rows without their labels, as many at a time as a pipe has delivered."""
    reader = _Reader(path, encoding, keeps_labels=False)
    with open_input(path) as file:
        told: list[str] = []
        for chunk in reader.chunks(file.read1):  # type: ignore[attr-defined]
            yield Corpus(
                Texts([reader.run_of(chunk)]), notes=[note for note in reader.notes if note not in told]
            )
            told = reader.notes


class _Reader:
    def __init__(self, source: object, encoding: str | None, *, keeps_labels: bool) -> None:
        self._source, self._encoding, self._keeps_labels = source, Decoder(encoding), keeps_labels
        self._decoder = io.IncrementalNewlineDecoder(StreamDecoder(self._encoding), True)
        self._n_lines = 0
        self._classes: dict[str, int] = {}
        self._pairs: list[np.ndarray] = []  # each label's line, above its position among the classes
        self._lost_in: str | None = None

    @property
    def notes(self) -> list[str]:
        return self._encoding.notes(self._lost_in)

    def chunks(self, read: Callable[[int], bytes]) -> Iterator[str]:
        """Whole lines, each with its line feed."""
        begun = ""
        while raw := read(_CHUNK_BYTES):
            text = self._decoded(raw)
            if end := text.rfind("\n") + 1:
                yield begun + text[:end]
                begun = ""
            begun += text[end:]
            if len(begun) > MAX_TEXT_BYTES:
                raise self._error(0, TOO_LONG)
        if last := begun + self._decoded(b""):
            yield last.removesuffix("\n") + "\n"

    def _decoded(self, raw: bytes) -> str:
        try:
            text = self._decoder.decode(raw, final=not raw)
        except UnicodeError as error:
            raise InputError(f"{self._source}: is not {self._encoding.given} text: {error}") from error
        if (at := text.find("\0")) >= 0:
            raise self._error(text.count("\n", 0, at), NOT_TEXT)
        if not self._lost_in and (at := text.find(UNKNOWN)) >= 0:
            line = self._n_lines + text.count("\n", 0, at) + 1
            self._lost_in = f"line {line:,}, and perhaps later"
        return text

    def run_of(self, chunk: str) -> Run:
        parts = _LABEL.split(chunk)
        between, names = parts[::2], parts[1::2]
        data = np.frombuffer("".join(between).encode(errors="replace"), np.uint8)
        stops = np.flatnonzero(data == ord("\n"))
        run = Run(data, np.concatenate([[0], stops[:-1] + 1]), stops)
        for row in np.flatnonzero(run.lengths > MAX_TEXT_BYTES)[:1]:
            raise self._error(row, TOO_LONG)
        if self._keeps_labels and names:
            self._add_labels(names, np.cumsum([part.count("\n") for part in between[:-1]]))
        self._n_lines += len(stops)
        return run

    def _add_labels(self, names: list[str], rows: np.ndarray) -> None:
        for name in dict.fromkeys(names):
            if not 0 < len(name) <= MAX_LABEL_LENGTH:
                cause = f"has a {LABEL_PREFIX} whose name is not 1 to {MAX_LABEL_LENGTH} characters"
                raise self._error(rows[names.index(name)], cause)
            self._classes.setdefault(name, len(self._classes))
        codes = np.array([self._classes[name] for name in names], np.int64)
        self._pairs.append(np.stack([rows + self._n_lines, codes]))

    def labels(self) -> Any:
        """`Tags` if a line has two, and otherwise an array with None for each line that has none."""
        if not self._classes:
            return None
        classes, (rows, codes) = np.array(list(self._classes)), np.hstack(self._pairs)
        if all(map(is_plain_integer, self._classes)):
            classes = classes.astype(np.int64)
        if ((rows[1:] == rows[:-1]) & (codes[1:] != codes[:-1])).any():
            classes, ranks = np.unique(classes, return_inverse=True)
            return Tags.of_pairs(rows, ranks[codes], self._n_lines, classes)
        places = np.full(self._n_lines, -1)
        places[rows] = codes
        return (classes if places.min() >= 0 else np.array([*classes.tolist(), None]))[places]

    def _error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._source}: line {self._n_lines + row + 1} {cause}")
