"""Sources whose cells come with types: Parquet files, data frames, records and workbooks' values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hingeline.base.wording import plain
from hingeline.errors import InputError
from hingeline.readers import is_records
from hingeline.readers.shard_folders import partition_values, shard_files
from hingeline.readers.tables.table import SECONDS_A_DAY, Column, Table, arrow_strings, is_list, normalised

FRAME = "the data frame"
_PANDAS_TYPES = ("period[", "interval[")


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def is_embedding(kind: pa.DataType) -> bool:
    return is_list(kind) and is_number(kind.value_type)


def read_parquet(path: Path) -> Table:
    """One file, or a folder of files with the same columns."""
    from hingeline.readers.parquet_shards import opened, sound

    files = shard_files(path)
    tables: list[pa.Table] = []
    for source, partition in zip(files, partition_values(path, files), strict=True):
        with opened(source) as file:
            table = sound(file.read(), file.metadata.num_rows)
        for name in (name for name in partition if name not in table.column_names):
            table = table.append_column(name, pa.repeat(partition[name], len(table)))
        if tables and sorted(table.column_names) != sorted(tables[0].column_names):
            raise InputError(f"{source}: its columns differ from those of {files[0].name}")
        tables.append(table)
    try:
        whole = pa.concat_tables(tables, promote_options="permissive") if tables[1:] else tables[0]
    except pa.ArrowException as error:
        raise InputError(f"{path}: the files' columns differ in type: {plain(error)}") from error
    return from_arrow(str(path), whole)


def read_frame(frame: Any) -> Table:
    """A pandas, Dask or Arrow frame (Polars' too), a dict of columns, a record, or a list of records."""
    if isinstance(frame, Table):
        return frame
    if hasattr(frame, "to_dask_array"):  # once for all columns, as each computation may order the rows anew
        frame = frame.compute()
    source = FRAME
    if isinstance(frame, list) and is_records(frame) and all(map(is_records, frame)):
        source = "the records" if frame[1:] else "the record"
        frame = {name: [record.get(name) for record in frame] for name in {n: 0 for r in frame for n in r}}
    if isinstance(frame, Mapping) and not all(is_column(values) for values in frame.values()):
        frame = {name: [value] for name, value in frame.items()}
    if isinstance(frame, Mapping) or (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        columns = [_from_values(normalised(str(name)), values) for name, values in frame.items()]
        for column, name in zip(columns, frame, strict=True):
            column.written_name = str(name)
        if len({len(column) for column in columns}) > 1:
            raise InputError(f"{FRAME}: the columns differ in length")
        return Table(source, columns, is_typed=True)
    if hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        try:
            return from_arrow(FRAME, pa.table(frame))
        except pa.ArrowException as error:
            raise InputError(f"{FRAME}: a column has a type that Arrow lacks: {plain(error)}") from error
    raise InputError(f"expected a table file or a data frame with named columns, not {type(frame).__name__}")


def is_column(values: Any) -> bool:
    is_single = isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0
    return isinstance(values, Iterable) and not is_single


def _from_values(name: str, values: Any) -> Column:
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        cells = pa.array(values, from_pandas=True)
        # Arrow would force a time of day into a date, or a day number into microseconds.
        is_forced = pa.types.is_temporal(cells.type) and getattr(values, "dtype", object) == np.dtype(object)
        is_extension = isinstance(getattr(cells.type, "value_type", cells.type), pa.BaseExtensionType)
        if not (is_extension or (is_forced and len(set(map(type, values)) - {type(None)}) > 1)):
            return Column(name, cells)
    return mixed_column(name, list(values))


def from_arrow(source: str, table: pa.Table, spell: Callable[[str], str] = normalised) -> Table:
    """`spell` tidies the names. What pandas noted shows its index, and the types that only it can name."""
    try:
        noted = table.schema.pandas_metadata or {"columns": [], "index_columns": []}
        index = noted["index_columns"]
        own_types = {
            each["field_name"] for each in noted["columns"] if each["numpy_type"].startswith(_PANDAS_TYPES)
        }
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{source}: the description that pandas left in it is damaged") from error
    columns = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        column = Column(spell(name), cells, written_name=name)
        is_pandas = getattr(column.cells.type, "extension_name", "").startswith("pandas.")
        if (is_pandas or name in own_types) and name not in index:
            if find_spec("pandas") is None:
                raise InputError(f"{source}: column {name!r} has a type of pandas: run  pip install pandas")
            alone = pa.table({name: column.cells}) if is_pandas else table.select([name])
            column = _from_values(column.name, alone.to_pandas()[name])
        if name in index or name == "__null_dask_index__":
            column.declared = "index"
        if not name.startswith("__index_level_"):
            columns.append(column)
    return Table(source, columns, is_typed=True)


def mixed_column(name: str, values: Sequence[Any]) -> Column:
    """Cells of several types, or of one that Arrow lacks. Numbers, dates and durations keep their values."""
    mixed: dict[str, np.ndarray] = {}
    texts = [value if type(value) is str else cell_text(value) for value in values]
    if float in (types := set(map(type, values))):  # most of a workbook's typed cells, so all at once
        mixed["number"] = np.array([value if type(value) is float else np.nan for value in values])
    for row, value in enumerate(values) if types - {str, float} else ():
        if type(value) not in (str, float) and texts[row] and (typed := typed_value(value)):
            if typed[0] not in mixed:
                mixed[typed[0]] = np.full(len(values), np.nan)
            mixed[typed[0]][row] = typed[1]
    mixed = {kind: cells for kind, cells in mixed.items() if not np.isnan(cells).all()}
    has_lists = any(issubclass(each, list | tuple | set | frozenset | np.ndarray) for each in types)
    return Column(name, arrow_strings(texts), mixed, "lists" if has_lists else None)


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, frozenset):
        value = set(value)
    text = str(value).upper() if isinstance(value, bool) else str(value)
    return "" if text in ("None", "nan", "NaT", "<NA>") else text.removesuffix(".0")


def typed_value(value: Any) -> tuple[str, float] | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, float | Real | Decimal):
        return "number", float(Decimal(value)) if isinstance(value, int) else float(value)
    if isinstance(value, timedelta):
        return "duration", value.total_seconds()
    if isinstance(value, time):
        value = datetime.combine(date(1970, 1, 1), value)
    if not isinstance(value, date):
        return None
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return "instant", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / SECONDS_A_DAY
