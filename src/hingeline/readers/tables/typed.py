"""Sources whose columns come with names and types: Parquet files and data frames."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from hingeline.errors import InputError
from hingeline.readers.files import open_input
from hingeline.readers.tables.table import Column, Table, normalised
from hingeline.text import plain


def read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    with open_input(path) as file:
        try:
            table = ParquetFile(file).read()
            table.validate(full=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{path}: not a readable Parquet file: {plain(str(error).strip())}") from error
    return _from_arrow(str(path), table)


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
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # a mixture such as numbers and "?"
        return pa.array(
            [None if value is None or str(value) in ("nan", "<NA>") else str(value) for value in values]
        )


def _from_arrow(source: str, table: pa.Table) -> Table:
    named = zip(table.column_names, table.columns, strict=True)
    columns = [
        Column(normalised(name), cells) for name, cells in named if not name.startswith("__index_level_")
    ]
    return Table(source, columns, is_typed=True)
