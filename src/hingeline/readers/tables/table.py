"""A table in memory: named columns of cells, held by Arrow.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas when it is installed, which takes longer
than most tables take to train. `arrow_strings` and `as_numpy` go through buffers instead.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingeline.base.wording import counted, quoted
from hingeline.errors import Caution, InputError
from hingeline.readers.tables.findings import Cell, Finding, Part

MAX_BYTES = 2_000_000_000  # of text, after decompression; Arrow counts a column's bytes in 31 bits
MAX_COLUMNS = 100_000
SECONDS_A_DAY = 86_400
SPACES = " \t\r\n\0\xa0\u202f\u3000\ufeff"  # round a cell, they are no part of it
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def arrow_strings(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def arrow_numbers(numbers: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def arrow_copy(content: bytes) -> pa.Buffer:
    """For Arrow's parsers. Their threads let go of the input late, and if that takes the GIL while Python
    is exiting, the process aborts.
    """
    buffer = pa.allocate_buffer(len(content))
    memoryview(buffer).cast("B")[:] = content
    return buffer


def _joined(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.ChunkedArray):
        chunks = array.chunks or [pa.nulls(0, array.type)]
        return pa.concat_arrays(chunks) if chunks[1:] else chunks[0]
    return array


def as_numpy(array: pa.Array | pa.ChunkedArray, fill: float = 0) -> np.ndarray:
    """Numbers or booleans, with `fill` for nulls. The result may be a read-only view."""
    array = _joined(array)
    if pa.types.is_boolean(array.type):
        return as_numpy(array.cast(pa.uint8()), fill).astype(bool)
    if array.null_count == 0:
        return np.from_dlpack(array)
    values = np.from_dlpack(
        pa.Array.from_buffers(array.type, len(array), [None, array.buffers()[1]], 0, array.offset)
    )
    return np.where(as_numpy(array.is_valid()), values, fill)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def normalised(text: str) -> str:
    """One spelling for text that looks the same: accents, full-width forms and kinds of space."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def name_key(name: str) -> str:
    """What two spellings of a column's name share: `Body Mass`, `body_mass` and `bodyMass`."""
    return normalised(name).casefold().replace(" ", "").replace("_", "")


@dataclass(eq=False)
class Column:
    """Cells as the file holds them: text from CSV, any type from Parquet and data frames."""

    name: str
    cells: pa.Array | pa.ChunkedArray  # left in the parser's chunks, as joining them is a copy
    mixed: dict[str, np.ndarray] = field(default_factory=dict)  # `typed`, where only some cells are
    declared: str | None = None  # "category", "index" or "lists" (spelt out as text), if the source says so
    origin: int | np.ndarray = 0  # for messages: the file's data row that is its first, or each of its own
    written_name: str = ""  # before it was normalised

    def __post_init__(self) -> None:
        if pa.types.is_dictionary(self.cells.type):
            coded = _joined(self.cells)
            self.cells = Column(self.name, coded.dictionary).cells.take(coded.indices)
            self.declared = self.declared or "category"
        elif self.cells.type == pa.string_view():  # as Polars has text; Arrow cannot pick rows from it
            self.cells = self.cells.cast(pa.large_string())

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def is_numeric(self) -> bool:
        return pa.types.is_integer(self.cells.type) or pa.types.is_floating(self.cells.type)

    @property
    def is_written(self) -> bool:
        return bool(self.mixed) or not self.typed

    @cached_property
    def typed(self) -> dict[str, np.ndarray]:
        """Cells that came as a number, an instant (days since 1970) or a duration (seconds); else NaN."""
        kind = self.cells.type
        if self.is_numeric or pa.types.is_decimal(kind) or pa.types.is_boolean(kind):
            return {"number": as_numpy(self.cells.cast(pa.float64(), safe=False), np.nan)}
        if pa.types.is_interval(kind) or not pa.types.is_temporal(kind):
            return self.mixed
        cells = self.cells.cast(pa.timestamp("ms")) if pa.types.is_date(kind) else self.cells
        ticks = as_numpy(_joined(cells).view(f"int{cells.type.bit_width}"), np.nan)
        seconds = ticks / _TICKS_A_SECOND[cells.type.unit]
        return {"duration": seconds} if pa.types.is_duration(kind) else {"instant": seconds / SECONDS_A_DAY}

    @cached_property
    def text(self) -> pa.Array:
        """The cells without the spaces round them; null where a typed source has no value."""
        cells = self.cells
        if pa.types.is_duration(cells.type):
            spans = self.typed["duration"].tolist()
            return arrow_strings([str(timedelta(seconds=span)) if span == span else "" for span in spans])
        if pa.types.is_floating(cells.type):
            with suppress(pa.ArrowInvalid):  # pandas makes floats of codes as soon as one is missing
                cells = cells.cast(pa.int64())
        try:
            return pc.utf8_trim(_joined(cells.cast(pa.string())), SPACES)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            name = quoted(self.name)
            raise InputError(f"column {name} holds {cells.type} values; give it the role ignore") from error

    @cached_property
    def filled(self) -> np.ndarray:
        return as_numpy(pc.binary_length(self.text)) > 0

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different texts in order of appearance, and each row's place among them.

        Work in Python is done once for each different text, never once for each row.
        """
        if self.cells.type == pa.string() and "text" not in vars(self):  # trim each different text once
            raw = _joined(self.cells).dictionary_encode(null_encoding="encode")
            trimmed = Column(self.name, raw.dictionary).text.dictionary_encode(null_encoding="encode")
            texts, codes = [text or "" for text in trimmed.dictionary.to_pylist()], as_numpy(raw.indices)
            return texts, codes if len(texts) == len(trimmed) else as_numpy(trimmed.indices)[codes]
        encoded = self.text.dictionary_encode(null_encoding="encode")
        return [text or "" for text in encoded.dictionary.to_pylist()], as_numpy(encoded.indices)

    def holds(self, wanted: Container[str]) -> np.ndarray:
        texts, codes = self.distinct
        return np.array([text in wanted for text in texts])[codes]

    def spread(self, count: int) -> list[str]:
        """Up to `count` cells from all through the column, as files are often sorted."""
        rows = np.linspace(0, len(self) - 1, min(count, len(self))).astype(np.int64)
        return self.take(rows).texts()

    def texts(self) -> list[str]:
        return [text or "" for text in self.text.to_pylist()]

    def take(self, rows: np.ndarray) -> Self:
        indices = arrow_numbers(rows.astype(np.int64))
        mixed = {kind: values[rows] for kind, values in self.mixed.items()}
        return replace(self, cells=self.cells.take(indices), mixed=mixed)

    def cell(self, row: int) -> str:
        return self.text[row].as_py() or ""

    def at(self, row: int) -> Cell:
        number = self.origin + row if isinstance(self.origin, int) else self.origin[row]
        return Cell(self.name, int(number), self.cell(row))


@dataclass
class Table:
    source: str  # the file's name, for messages
    columns: list[Column]
    has_header: bool = True
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)
    is_typed: bool = False  # a frame or Parquet: every row is data, and a string is no number
    encoding: str | None = None  # if it was detected, and is not Unicode
    part: Part | None = None  # if it is not the whole file

    def __post_init__(self) -> None:
        if not self.n_rows and self.opens_file:
            raise InputError(f"{self.source}: the table has no rows of data")
        check_width(self.source, len(self.columns))

    @property
    def n_rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def opens_file(self) -> bool:
        return self.part is None or self.part.is_first

    def without(self, rows: Sequence[int]) -> Self:
        if not rows:
            return self
        kept = np.delete(np.arange(self.n_rows), rows)
        return replace(self, columns=[column.take(kept) for column in self.columns])

    @cached_property
    def _by_name(self) -> tuple[dict[str, list[Column]], dict[str, list[Column]]]:
        exact: dict[str, list[Column]] = {}
        alike: dict[str, list[Column]] = {}
        for column in self.columns:
            exact.setdefault(column.name, []).append(column)
            alike.setdefault(name_key(column.name), []).append(column)
        return exact, alike

    def find(self, name: str) -> Column | None:
        """The column of this name or, failing that, of this name in another case or spacing."""
        exact, alike = self._by_name
        matches = exact.get(name) or alike.get(name_key(name), [])
        if len(matches) > 1:
            raise InputError(f"{self.source}: {len(matches)} columns are named {quoted(name)}; rename them")
        return matches[0] if matches else None

    def column_for(self, wanted: str | int | None) -> Column:
        """The column that a user means: a name or, failing that, a position from 1, -1 or `last`."""
        width = len(self.columns)
        problem = "give the label column with --target"
        if wanted is not None:
            if column := self.find(str(wanted)):
                return column
            position = "-1" if wanted == "last" else str(wanted)
            if re.fullmatch("-?[1-9][0-9]{0,8}", position) and abs(int(position)) <= width:
                return self.columns[int(position) - (int(position) > 0)]
            problem = f"no column is named {quoted(str(wanted))}"
        if self.has_header:
            raise InputError(f"{self.source}: {problem}; the columns are {self.listing()}")
        raise InputError(
            f"{self.source}: {problem}; there is no header, so give a position from 1 to {width}"
        )

    def listing(self) -> str:
        names = ", ".join(quoted(column.name) for column in self.columns[:30])
        return names + (f" and {len(self.columns) - 30} more" if len(self.columns) > 30 else "")

    def error(self, column: Column, row: int, cause: str) -> InputError:
        return InputError(f"{self.source}: {column.at(row)} {cause}")

    def report(
        self,
        subject: tuple[str, ...],
        verdict: Callable[[Finding], str | None],
        firsts: dict[str, Cell] | None = None,
        **counts: Any,
    ) -> None:
        """Note the verdict on these counts or, if this is a part of a file, later on their totals."""
        finding = Finding(self.source, verdict, Counter(counts), firsts or {})
        if self.part is not None:
            self.part.findings[subject] = finding
        elif note := verdict(finding):
            self.notes.append(note)

    def caution(self, column: Column, rows: np.ndarray, cause: str) -> None:
        """Note the first of the marked rows, if there are any."""

        def verdict(found: Finding) -> str:
            return Caution(f"{found.cells['first']} {cause}; {counted(found.counts['cells'], 'such cell')}")

        if count := int(rows.sum()):
            self.report((column.name, cause), verdict, {"first": column.at(int(rows.argmax()))}, cells=count)


def position_name(index: int) -> str:
    return f"column {index + 1}"


def check_width(source: Any, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source}: {width:,} columns are more than the limit of {MAX_COLUMNS:,}")
