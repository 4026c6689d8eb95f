"""Parquet files as the pieces of one matrix, whose columns are numbers or lists of numbers (embeddings)."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from hingeline.base.wording import counted, plain
from hingeline.data.shards import BATCH_VALUES, Piece, Shards
from hingeline.errors import InputError
from hingeline.readers.tables.typed import is_embedding, is_number

Widths = Mapping[str, int]  # the features that each column gives, in order


@dataclass(frozen=True)
class _RowGroups:
    path: Path
    groups: range
    first_row: int
    n_rows: int
    widths: Widths

    def read(self) -> Iterator[np.ndarray]:
        # Decoding takes several times the room of the values.
        step, start = max(1, BATCH_VALUES // 4 // sum(self.widths.values())), self.first_row
        with opened(self.path) as file:
            for batch in file.iter_batches(step, list(self.groups), list(self.widths), use_threads=False):
                yield features_of(batch, self.widths, self.path, start)
                start += batch.num_rows
            if start != self.first_row + self.n_rows:
                raise pa.ArrowInvalid("it has another number of rows than it says")


@contextmanager
def opened(path: Path) -> Iterator[ParquetFile]:
    try:
        with pa.OSFile(bytes(path)) as source:  # never a URL, and need not be UTF-8
            yield ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {plain(str(error).strip())}") from error


def sound(rows: Any, least: int) -> Any:
    """A table or batch just read. Arrow checks neither its cells, nor that the promised rows came."""
    if rows is None or rows.num_rows < least:
        raise pa.ArrowInvalid("rows are missing")
    rows.validate(full=True)
    return rows


def first_rows(files: Sequence[Path], count: int) -> pa.RecordBatch:
    for path in files:
        with opened(path) as file:
            if file.metadata.num_rows:
                batch = sound(next(file.iter_batches(count), None), 1)
                return batch.replace_schema_metadata(file.schema_arrow.metadata)
    raise InputError(f"{files[0]}: has no rows")


def unpacked_size(files: Sequence[Path]) -> int:
    """Bytes in memory, roughly."""
    size = 0
    for path in files:
        with opened(path) as file:
            size += 8 * file.metadata.num_rows * file.metadata.num_columns
    return size


def open_parquet(files: Sequence[Path], widths: Widths) -> Shards:
    pieces: list[Piece] = []
    width = sum(widths.values())
    for path in files:
        with opened(path) as file:
            _require(list(widths), file.schema_arrow.names, path)
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        first_group = first_row = n_rows = 0
        for stop, size in enumerate(sizes, 1):
            n_rows += size
            if n_rows and (n_rows * width >= BATCH_VALUES or stop == len(sizes)):
                pieces.append(
                    _RowGroups(path.absolute(), range(first_group, stop), first_row, n_rows, widths)
                )
                first_group, first_row, n_rows = stop, first_row + n_rows, 0
    if not pieces:
        raise InputError(f"{files[0]}: has no rows")
    return Shards(pieces, width)


def read_column(path: Path, name: str, partition: Mapping[str, Any] | None = None) -> pa.ChunkedArray | None:
    with opened(path) as file:
        if partition and name in partition:
            return pa.chunked_array([pa.repeat(partition[name], file.metadata.num_rows)])
        is_there = name in file.schema_arrow.names
        return sound(file.read([name]), file.metadata.num_rows).column(0) if is_there else None


def features_of(table: Any, widths: Widths, source: object, first_row: int = 0) -> np.ndarray:
    """The columns of an Arrow table or batch side by side, in the narrowest type that holds them all."""
    _require(list(widths), table.schema.names, source)
    parts = []
    for name, width in widths.items():
        values = table.column(name)
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        if is_embedding(values.type):
            lengths = values.value_lengths().fill_null(0).to_numpy()
            for row in np.flatnonzero(lengths != width)[:1].tolist():
                cause = f"has {counted(int(lengths[row]), 'value')}, where {width:,} are expected"
                raise InputError(f"{source}, row {first_row + row + 1:,}: {name!r} {cause}")
            values = values.flatten()
        elif width > 1 or not is_number(values.type):
            raise InputError(
                f"{source}: {name!r} must hold {counted(width, 'number')} a row, not {values.type}"
            )
        if values.null_count:
            row = first_row + values.is_null().index(True).as_py() // width
            raise InputError(f"{source}, row {row + 1:,}: a value of {name!r} is missing")
        parts.append(values.to_numpy(zero_copy_only=False).reshape(-1, width))
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _require(names: Sequence[str], present: Sequence[str], source: object) -> None:
    if absent := [name for name in names if name not in present]:
        raise InputError(f"{source}: lacks {counted(len(absent), 'column')}: {absent[:5]}")
