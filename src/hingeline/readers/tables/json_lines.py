"""JSON Lines: an object on each line, whose keys are the columns. One array of objects is read too."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from hingeline.errors import InputError
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.delimited import read_bytes
from hingeline.readers.tables.table import Table, arrow_copy
from hingeline.readers.tables.typed import from_arrow, read_frame

MAX_CELLS_A_VALUE, _FEW_CELLS = 100, 10_000_000  # so that memory follows the size of the file
_SAMPLED_LINES = 100
_ARRAY = re.compile(rb"\s*\[\s*[{\]]")  # of objects; lines that are arrays get a message of their own


def read_json_lines(path: Path, options: ReadOptions) -> Table:
    """A key inside another is a column named `outer.inner`."""
    raw = read_bytes(path)
    encoding = (not options.by_model and options.encoding) or json.detect_encoding(raw)
    try:
        body = raw if encoding == "utf-8" and raw.isascii() else raw.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{path}: line {line}: not readable as text ({error}); save it as UTF-8") from error
    is_array = _ARRAY.match(body) is not None
    if not is_array and _keys_recur(body) and (regular := _regular(arrow_copy(body))) is not None:
        return from_arrow(str(path), regular)
    if not (records := _records(path, body.decode(), is_array)):
        raise InputError(f"{path}: the table has no rows of data")
    n_keys, n_values = len(set().union(*records)), sum(map(len, records))
    if len(records) * n_keys > max(_FEW_CELLS, MAX_CELLS_A_VALUE * n_values):
        raise InputError(
            f"{path}: its {len(records):,} rows have {n_keys:,} different keys, and each would be a nearly "
            "empty column; put such keys in one text, or save the data as LIBSVM"
        )
    table = read_frame(records)
    table.source = str(path)
    return table


def _keys_recur(body: bytes) -> bool:
    """Judged on lines from all through the file. Arrow would give every row a cell for every key."""
    rows, start = [], 0
    while start < len(body):
        stop = body.find(b"\n", start) + 1 or len(body)
        with suppress(ValueError, RecursionError):  # a fault is reported later, with its line
            rows.append(flattened(json.loads(body[start:stop])))
        start = body.find(b"\n", stop - 1 + len(body) // _SAMPLED_LINES) + 1 or len(body)
    return len(set().union(*rows)) <= 2 * max(map(len, rows), default=0)


def _regular(body: pa.Buffer) -> pa.Table | None:
    """Arrow's fast parser, for sound lines in which each key keeps to one type. None for any others."""
    try:
        table = pyarrow.json.read_json(pa.BufferReader(body))
        if (schema := pa.schema(map(_as_written, table.schema))) != table.schema:
            options = pyarrow.json.ParseOptions(explicit_schema=schema)
            table = pyarrow.json.read_json(pa.BufferReader(body), parse_options=options)
        table.validate(full=True)
    except (pa.ArrowException, RecursionError):
        return None
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _as_written(field: pa.Field) -> pa.Field:
    """Arrow takes strings that look like dates for instants, and would respell labels and IDs."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_as_written, field.type)))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_as_written(field.type.value_field)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _records(path: Path, text: str, is_array: bool) -> list[dict[str, Any]]:
    records = []
    for line, written in enumerate([text] if is_array else text.split("\n"), 1):
        try:
            values = [] if not written.strip() else json.loads(written) if is_array else [json.loads(written)]
            records += [flattened(value) for value in values]
        except json.JSONDecodeError as error:
            place = f"line {line + error.lineno - 1}, column {error.colno}"
            raise InputError(f"{path}: {place}: not valid JSON ({error.msg.removesuffix(' at')})") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: line {line}: {error}") from error
    return records


def flattened(record: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ValueError('each row must be an object, such as {"text": "...", "label": "..."}')
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
