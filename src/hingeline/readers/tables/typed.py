"""Sources whose columns come with names and types: Parquet files and data frames."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from hingeline.errors import InputError
from hingeline.readers.files import open_input
from hingeline.readers.shard_folders import shard_files
from hingeline.readers.tables.table import Column, Table, arrow_strings, normalised
from hingeline.text import plain


def read_parquet(path: Path) -> Table:
    """One file, or a folder of files with the same columns."""
    if not path.is_dir():
        return _from_arrow(str(path), _read_file(path))
    first, *others = [(file, _read_file(file)) for file in shard_files(path)]
    for file, table in others:
        if sorted(table.column_names) != sorted(first[1].column_names):
            raise InputError(f"{file}: its columns differ from those of {first[0].name}")
    try:
        whole = pa.concat_tables([table for _, table in (first, *others)], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"{path}: the files' columns differ in type: {plain(error)}") from error
    return _from_arrow(str(path), whole)


def _read_file(path: Path) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    with open_input(path) as file:
        try:
            table = ParquetFile(file).read()
            table.validate(full=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{path}: not a readable Parquet file: {plain(str(error).strip())}") from error
    return table


def read_frame(frame: Any) -> Table:
    """A pandas frame, a dict of columns, or anything that Arrow can read, such as a polars frame."""
    source = "the data frame"
    if isinstance(frame, Mapping) or (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        columns = [Column(normalised(str(name)), _from_values(values)) for name, values in frame.items()]
        if len({len(column) for column in columns}) > 1:
            raise InputError(f"{source}: the columns differ in length")
        return Table(source, columns, is_typed=True)
    if hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        return _from_arrow(source, pa.table(frame))
    raise InputError(f"expected a table file or a data frame with named columns, not {type(frame).__name__}")


def _from_values(values: Any) -> pa.Array:
    """Values that Arrow has no plain type for, such as intervals or numbers mixed with `?`, go as text."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        cells = pa.array(values, from_pandas=True)
        if not isinstance(getattr(cells.type, "value_type", cells.type), pa.BaseExtensionType):
            return cells
    return arrow_strings(
        [
            "" if str(value) in ("None", "nan", "NaT", "<NA>") and not isinstance(value, str) else str(value)
            for value in values
        ]
    )


def _from_arrow(source: str, table: pa.Table) -> Table:
    named = zip(table.column_names, table.columns, strict=True)
    columns = [
        Column(normalised(name), cells) for name, cells in named if not name.startswith("__index_level_")
    ]
    return Table(source, columns, is_typed=True)
