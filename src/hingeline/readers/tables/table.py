"""A table in memory: named columns of cells, held by Arrow.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas when it is installed, which takes longer
than most tables take to train. `arrow_strings` and `as_numpy` go through buffers instead.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingeline.errors import InputError
from hingeline.text import quoted

MAX_BYTES = 2_000_000_000  # of text, after decompression; Arrow counts a column's bytes in 31 bits
MAX_COLUMNS = 100_000


def arrow_strings(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def _joined(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.ChunkedArray):
        return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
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


def normalised(text: str) -> str:
    """One spelling for text that looks the same: accents, full-width forms and kinds of space."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def name_key(name: str) -> str:
    """What two spellings of a column's name share: `Body Mass`, `body_mass` and `bodyMass`."""
    return normalised(name).casefold().replace(" ", "").replace("_", "")


class Column:
    """Cells as the file holds them: text from CSV and Excel, any type from Parquet and data frames."""

    def __init__(self, name: str, cells: pa.Array | pa.ChunkedArray) -> None:
        self.name = name
        self.declared_category = pa.types.is_dictionary(cells.type)
        # Left in the parser's chunks: joining them is a copy, which a column of numbers never needs.
        self.cells = _joined(cells).dictionary_decode() if self.declared_category else cells

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def is_numeric(self) -> bool:
        return pa.types.is_integer(self.cells.type) or pa.types.is_floating(self.cells.type)

    @cached_property
    def text(self) -> pa.Array:
        """The cells without the spaces round them; null where a typed source has no value."""
        try:
            return pc.utf8_trim(_joined(self.cells.cast(pa.string())), " \t\r\n\0\xa0\u202f\u3000\ufeff")
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            name = quoted(self.name)
            raise InputError(
                f"column {name} holds {self.cells.type} values; give it the role ignore"
            ) from error

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different texts in order of appearance, and each row's place among them.

        Work in Python is done once for each different text, never once for each row.
        """
        encoded = self.text.dictionary_encode(null_encoding="encode")
        return [text or "" for text in encoded.dictionary.to_pylist()], as_numpy(encoded.indices)

    def spread(self, count: int) -> list[str]:
        """Up to `count` cells from all through the column, as files are often sorted."""
        rows = np.linspace(0, len(self) - 1, min(count, len(self))).astype(np.int64)
        return self.take(rows).texts()

    def texts(self) -> list[str]:
        return [text or "" for text in self.text.to_pylist()]

    def take(self, rows: np.ndarray) -> "Column":
        indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))])
        return Column(self.name, self.cells.take(indices))

    def cell(self, row: int) -> str:
        return self.text[row].as_py() or ""


@dataclass
class Table:
    source: str  # the file's name, for messages
    columns: list[Column]
    has_header: bool = True
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)
    is_typed: bool = False  # the source says which cells are numbers
    encoding: str | None = None  # if it was detected, and is not Unicode

    def __post_init__(self) -> None:
        if not self.columns or not self.n_rows:
            raise InputError(f"{self.source}: the table has no rows of data")
        check_width(self.source, len(self.columns))

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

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
        return InputError(f"{self.source}: {place(column, row)} {cause}")


def place(column: Column, row: int) -> str:
    return f"column {quoted(column.name)}, data row {row + 1}: {quoted(column.cell(row))}"


def position_name(index: int) -> str:
    return f"column {index + 1}"


def check_width(source: Any, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source}: {width:,} columns are more than the limit of {MAX_COLUMNS:,}")
