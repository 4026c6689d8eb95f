"""CSV, TSV and their relatives, plain or compressed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hingeline.errors import InputError
from hingeline.readers.files import open_input
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.encoding import UNICODE, detected
from hingeline.readers.tables.layout import (
    TOP_ROWS,
    Layout,
    assemble,
    columns_of,
    expected_counts,
    find_layout,
)
from hingeline.readers.tables.table import MAX_BYTES, Table, check_width
from hingeline.text import counted

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 8000
_CHUNK_BYTES = 1 << 26
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)


class Record(NamedTuple):
    line: int  # where it starts, from 1
    offset: int  # of its first character
    cells: list[str]


def read_delimited(path: Path, expected: Collection[str], options: ReadOptions) -> Table:
    text, encoding = _read_text(path, options)
    delimiter = _find_delimiter(text, expected)
    try:
        layout, cells = _split(path, text, expected, delimiter, quoting=True)
    except InputError as error:
        if delimiter != "\t":
            raise
        try:  # tab-separated files often have no quoting, and then a cell may open with a quotation mark
            layout, cells = _split(path, text, expected, delimiter, quoting=False)
        except InputError:
            raise error from None
    table = assemble(str(path), layout, cells, delimiter)
    if encoding not in UNICODE and not options.encoding:
        table.encoding = encoding
        table.notes.append(f"read as {encoding} text; if letters look wrong, give --encoding")
    return table


def _read_bytes(path: Path) -> bytes:
    chunks: list[bytes] = []
    with open_input(path) as file:
        is_too_large = path.stat().st_size > MAX_BYTES
        while not is_too_large and (chunk := file.read(_CHUNK_BYTES)):
            chunks.append(chunk)
            is_too_large = sum(map(len, chunks)) > MAX_BYTES
    if is_too_large:
        raise InputError(f"{path}: more text than the limit of {MAX_BYTES:,} bytes")
    return b"".join(chunks)


def _read_text(path: Path, options: ReadOptions) -> tuple[str, str]:
    raw = _read_bytes(path)
    try:
        encoding = options.encoding
        if encoding is None or options.from_training:
            encoding = detected(raw, encoding)
        return raw.decode(encoding).removeprefix("\ufeff"), encoding
    except (ValueError, LookupError) as error:
        advice = "save it as UTF-8" + ("" if options.from_training else ", or give --encoding")
        raise InputError(f"{path}: not readable as text ({error}); {advice}") from error


def _find_delimiter(text: str, expected: Collection[str]) -> str:
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    lines = _LINE.findall(text[:_SAMPLE_CHARACTERS].replace("\0", ""))[:40]
    sample = "".join(lines)
    # Cut at the right separator, the header gives the names we look for.
    matches = {
        delimiter: max(expected_counts([line.replace('"', "").split(delimiter) for line in lines], expected))
        for delimiter in _DELIMITERS
        if delimiter in sample
    }
    candidates = [delimiter for delimiter, count in matches.items() if count == max(matches.values())]
    if lines and expected_counts([[lines[0].replace('"', "")]], expected)[0]:
        return ","  # a single column, whose cells may hold the other separators
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    from clevercsv import Detector  # slow to import, and most files leave no choice

    dialect = Detector().detect(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def _records(path: Path, text: str, delimiter: str, quoting: bool) -> Iterator[Record]:
    """Every record with its place in the file."""
    end, ran_out = 0, False

    def lines() -> Iterator[str]:
        nonlocal end, ran_out
        for line in _LINE.finditer(text):
            end = line.end()
            yield line[0]
        ran_out = True

    csv.field_size_limit(MAX_BYTES)
    mode = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, quoting=mode)  # type: ignore[arg-type]
    line = offset = 0
    for cells in reader:
        spans_lines = reader.line_num > line + 1
        if ran_out or (spans_lines and not _well_quoted(text[offset:end], delimiter)):
            raise InputError(f"{path}: line {line + 1}: a quotation mark is opened and never closed")
        yield Record(line + 1, offset, cells)
        line, offset = reader.line_num, end


def _well_quoted(record: str, delimiter: str) -> bool:
    """Two stray quotation marks would otherwise turn all the rows between them into one cell."""
    try:
        next(
            csv.reader(
                io.StringIO(record, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
            )
        )
    except csv.Error:
        return False
    return True


def _is_blank(cells: list[str]) -> bool:
    return "".join(cells).strip() in ("", "```", "\x1a")


def _split(
    path: Path, text: str, expected: Collection[str], delimiter: str, quoting: bool
) -> tuple[Layout, list[pa.Array]]:
    records = (record for record in _records(path, text, delimiter, quoting) if not _is_blank(record.cells))
    top = list(islice(records, TOP_ROWS))
    check_width(path, max((len(record.cells) for record in top), default=0))
    layout = find_layout([record.cells for record in top], expected)
    body = top[layout.start :]
    if not body:
        return layout, []
    width = (
        len(layout.header) if layout.header else Counter(len(row.cells) for row in body).most_common(1)[0][0]
    )
    if (cells := _split_regular(text[body[0].offset :].encode(), delimiter, quoting, width)) is not None:
        return layout, cells
    body.extend(records)
    # A separator at the end of the header alone, or of the rows alone, holds nothing.
    needed = width - (layout.header is not None and not layout.header[-1])
    for record in body:
        if len(record.cells) < needed or "".join(record.cells[width:]).strip():
            fields = counted(len(record.cells), "field")
            raise InputError(f"{path}: line {record.line}: {fields} where {width} are expected")
    return layout, columns_of([[*record.cells, ""] for record in body], width)


def _split_regular(body: bytes, delimiter: str, quoting: bool, width: int) -> list[pa.Array] | None:
    """Arrow's fast parser, for a body that follows RFC 4180. None for any other."""
    has_quotes = quoting and b'"' in body
    if has_quotes and not _quotes_enclose_cells(body, delimiter):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, 8192 * width)),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char='"' if has_quotes else False, newlines_in_values=has_quotes
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except ValueError:
        return None
    return table.columns


def _quotes_enclose_cells(body: bytes, delimiter: str) -> bool:
    """Arrow would not notice a stray quotation mark that swallows the rows after it."""
    codes = np.frombuffer(body, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    # At either end of the body, clipping makes a quotation mark its own neighbour, which is allowed.
    outside = codes.take(np.r_[quotes[::2] - 1, quotes[1::2] + 1], mode="clip")
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{delimiter}"\r\n'.encode())).all())
