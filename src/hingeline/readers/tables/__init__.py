"""Tables as cells with names. Nothing here decides what a column means: see `features.tables`."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hingeline.readers import JSON_SUFFIXES
from hingeline.readers.files import plain_suffix
from hingeline.readers.shard_folders import PARQUET_SUFFIXES

if TYPE_CHECKING:
    from hingeline.readers.tables.table import Table

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


@dataclass(frozen=True)
class ReadOptions:
    """What a file may leave open. None means: find it from the file."""

    sheet: str | None = None
    encoding: str | None = None
    # A model is reading. The choices above were made for another file, and the model will judge the rows.
    by_model: bool = False
    content: bytes | None = None  # what a pipe held, if it has been read already


def read_table(data: Any, expected: Collection[str] = (), options: ReadOptions | None = None) -> Table:
    """Read a path or a data frame. The `expected` column names help to find the header and the sheet."""
    options = options or ReadOptions()
    if not isinstance(data, str | os.PathLike):
        from hingeline.readers.tables.typed import read_frame

        return read_frame(data)
    path = Path(data)
    if is_delimited(path):
        from hingeline.readers.tables.delimited import read_delimited

        return read_delimited(path, expected, options)
    if path.is_dir() or path.suffix.lower() in PARQUET_SUFFIXES:
        from hingeline.readers.tables.typed import read_parquet

        return read_parquet(path)
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        from hingeline.readers.tables.workbook import read_workbook

        return read_workbook(path, expected, options)
    from hingeline.readers.tables.json_lines import read_json_lines

    return read_json_lines(path, options)


def is_delimited(path: Path) -> bool:
    """Whether a table in this file is read as CSV or one of its relatives."""
    is_typed = path.is_dir() or path.suffix.lower() in (*PARQUET_SUFFIXES, *_WORKBOOK_SUFFIXES)
    return not is_typed and plain_suffix(path) not in JSON_SUFFIXES
