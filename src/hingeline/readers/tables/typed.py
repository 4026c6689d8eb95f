"""Sources whose columns come with names and types: Parquet files and data frames."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from hingeline.errors import InputError
from hingeline.readers.tables.table import Column, Table, plain


def read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as file:
            table = ParquetFile(file).read()
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {str(error).splitlines()[0]}") from error
    return _from_arrow(str(path), table)


def read_frame(frame: Any) -> Table:
    """A pandas frame, a dict of columns, or anything that Arrow can read, such as a polars frame."""
    source = "the data frame"
    if isinstance(frame, Mapping) or (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        columns = [Column(plain(str(name)), _from_values(values)) for name, values in frame.items()]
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
    columns = [Column(plain(name), cells) for name, cells in named if not name.startswith("__index_level_")]
    return Table(source, columns, is_typed=True)
