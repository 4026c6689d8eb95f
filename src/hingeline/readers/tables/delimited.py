"""CSV, TSV and their relatives, plain or compressed."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hingeline.base.wording import counted
from hingeline.errors import Caution, InputError
from hingeline.readers.files import is_pipe, open_input
from hingeline.readers.lines import line_count
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.cells import read_number
from hingeline.readers.tables.encoding import UNICODE, detected
from hingeline.readers.tables.layout import TOP_ROWS, Layout, assemble, expected_counts, find_layout
from hingeline.readers.tables.table import MAX_BYTES, Column, Table, arrow_copy, arrow_strings, check_width

DELIMITERS = ",;\t|"  # the commonest first
_BY_WIDTH = "\t;,|"  # where several cut a model's columns, a comma is likelier to be inside a cell
SAMPLE_CHARACTERS = 8000
_CHUNK_BYTES = 1 << 26
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_BYTES = re.compile(_LINE.pattern.encode())
_RAW = re.compile(r"\.(tsv|txt)\b", re.IGNORECASE)  # in one column of these, commas part nothing
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)


class Record(NamedTuple):
    line: int  # where it starts, from 1
    end: int  # the offset just past it
    cells: list[str]


class Head(NamedTuple):
    """How to cut a file's rows."""

    layout: Layout
    start: int  # the first byte of data
    width: int
    delimiter: str
    quoting: bool


def read_delimited(path: Path, expected: Collection[str], options: ReadOptions) -> Table:
    text, encoding = _read_text(path, options)
    opening = text[: 4 * SAMPLE_CHARACTERS].decode(errors="ignore")
    delimiter = find_delimiter(path, opening, expected, options.by_model)
    if "\r\r\n" in opening[:SAMPLE_CHARACTERS]:  # as Python's csv module may end lines on Windows
        text = text.replace(b"\r\r\n", b"\n")
    split = partial(_split, path, text, expected, options.by_model, delimiter)
    try:
        table = split(quoting=True)
    except InputError:
        # Tab-separated files often have no quoting, and then a cell may open with a quotation mark.
        if delimiter != "\t" or not (unquoted := _unquoted(split)):
            raise
        table = unquoted
    else:
        may_span = b'"' in text and text.count(b"\n") > table.n_rows + table.has_header
        if may_span and spans_lines(table.columns) and (lines := _unquoted(split)):
            sizes = len(table.columns), lines.n_rows, table.n_rows
            table = lines if are_lines_rows(path, delimiter, *sizes, table.notes) else table
    if notes := encoding_notes(encoding, options):
        table.encoding = encoding
        table.notes += notes
    return table


def encoding_notes(encoding: str, options: ReadOptions) -> list[str]:
    if encoding in UNICODE or options.encoding:
        return []
    return [Caution(f"read as {encoding} text; if letters look wrong, train with --encoding")]


def _unquoted(split: Callable[..., Table]) -> Table | None:
    with suppress(InputError):
        return split(quoting=False)
    return None


def spans_lines(columns: Iterable[Column]) -> bool:
    return any(pc.any(pc.match_substring(column.text, "\n")).as_py() for column in columns)


def are_lines_rows(
    path: Path, delimiter: str, width: int, n_lines: int, n_rows: int, notes: list[str]
) -> bool:
    """Where every line is a whole row, a quotation over several of them may be two marks in raw text."""
    doubt = f"quotation marks join {n_lines:,} lines that look like rows into {n_rows:,}"
    if delimiter != "\t":
        notes.append(Caution(doubt))
    elif width == 1:
        raise InputError(f"{path}: {doubt}; save it as CSV")
    return delimiter == "\t"


def read_bytes(path: Path) -> bytes:
    chunks: list[bytes] = []
    with open_input(path) as file:
        is_too_large = not is_pipe(path) and path.stat().st_size > MAX_BYTES
        while not is_too_large and (chunk := file.read(_CHUNK_BYTES)):
            chunks.append(chunk)
            is_too_large = sum(map(len, chunks)) > MAX_BYTES
    if is_too_large:
        raise InputError(f"{path}: more text than the limit of {MAX_BYTES:,} bytes")
    return b"".join(chunks)


def _read_text(path: Path, options: ReadOptions) -> tuple[bytes, str]:
    """In UTF-8, and the encoding that it had."""
    raw = read_bytes(path) if options.content is None else options.content
    try:
        encoding = options.encoding
        if encoding is None or options.by_model:
            encoding = detected(raw, encoding)
        is_utf8 = encoding == UNICODE[0] and raw.isascii()
        return raw if is_utf8 else raw.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except (ValueError, LookupError) as error:
        raise unreadable_text(path, error, options) from error


def unreadable_text(path: Path, error: Exception, options: ReadOptions) -> InputError:
    advice = "save it as UTF-8" + ("" if options.by_model else ", or give --encoding")
    return InputError(f"{path}: not readable as text ({error}); {advice}")


def find_delimiter(path: Path, text: str, expected: Collection[str], by_model: bool) -> str:
    usual = "\t" if _RAW.search(path.name) else ","
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    lines = _LINE.findall(text[:SAMPLE_CHARACTERS].replace("\0", ""))[:40]
    sample = "".join(lines)
    # Cut at the right separator, the header gives the names we look for.
    cut = {mark: [line.replace('"', "").split(mark) for line in lines if mark in line] for mark in DELIMITERS}
    matches = {mark: max(expected_counts(rows, expected)) for mark, rows in cut.items() if rows}
    candidates = [delimiter for delimiter, count in matches.items() if count == max(matches.values())]
    if lines and not any(matches.values()) and expected_counts([[lines[0].replace('"', "")]], expected)[0]:
        # A single column, whose cells may hold the other separators, or be numbers with a bare comma.
        return "\t" if any("," in line and read_number(line) for line in lines) else usual
    if len(candidates) < 2:
        return candidates[0] if candidates else usual
    for delimiter in sorted(candidates, key=_BY_WIDTH.index) if by_model else ():
        widths = {len(cells) for cells in csv.reader(lines, delimiter=delimiter) if cells}
        if widths in ({len(expected)}, {len(expected) - 1}) and widths != {1}:
            return delimiter
    from clevercsv import Detector  # slow to import, and most files leave no choice

    dialect = Detector().detect(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def records_of(
    path: Path, text: bytes, delimiter: str, quoting: bool, lines_before: int = 0, checked: bool = True
) -> Iterator[Record]:
    """Every record with its place in the text. Unless it is `checked`, only an open quotation is an error."""
    end, ran_out = 0, False

    def lines() -> Iterator[str]:
        nonlocal end, ran_out
        for line in _LINE_BYTES.finditer(text):
            end = line.end()
            yield line[0].decode()
        ran_out = True

    csv.field_size_limit(MAX_BYTES)
    style = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, quoting=style)  # type: ignore[arg-type]
    line = offset = 0
    for cells in reader:
        is_suspect, number = checked and reader.line_num > line + 1, lines_before + line + 1
        if ran_out or (is_suspect and not _well_quoted(text[offset:end].decode(), delimiter)):
            raise InputError(f"{path}: line {number}: a quotation mark is opened and never closed")
        yield Record(number, end, cells)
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
    return len(cells) < 2 and "".join(cells).strip() in ("", "```", "\x1a")


def _split(
    path: Path, text: bytes, expected: Collection[str], by_model: bool, delimiter: str, quoting: bool
) -> Table:
    head = find_head(path, text, expected, by_model, delimiter, quoting)
    body = without_blank_end(text, head.layout.notes)[head.start :] if head.width == 1 else text[head.start :]
    columns = [Column("", cells) for cells in cut_body(path, body, head, line_count(text[: head.start]))]
    return assemble(str(path), head.layout, columns, delimiter if head.width > 1 else None)


def find_head(
    path: Path, text: bytes, expected: Collection[str], by_model: bool, delimiter: str, quoting: bool
) -> Head:
    records = records_of(path, text, delimiter, quoting)
    top = list(islice((record for record in records if not _is_blank(record.cells)), TOP_ROWS))
    check_width(path, max((len(record.cells) for record in top), default=0))
    layout = find_layout([record.cells for record in top], expected, by_model)
    start = top[layout.start - 1].end if layout.start else 0
    width = len(layout.header or ()) or mode([len(record.cells) for record in top[layout.start :]] or [1])
    return Head(layout, start, width, delimiter, quoting)


def without_blank_end(text: bytes, notes: list[str]) -> bytes:
    """In a single column a blank line is an empty cell, unless the rows have ended."""
    rows = text.decode().rstrip().removesuffix("```").rstrip().encode()
    if text.startswith((b"\n\n", b"\r\n\r\n"), len(rows)):
        notes.append(Caution("skipped the blank lines at the end"))
    return rows


def cut_body(
    path: Path, body: bytes, head: Head, lines_before: int, use_threads: bool = True
) -> list[pa.Array]:
    """The cells of each column."""
    layout, _, width, delimiter, quoting = head
    if (cells := _split_regular(body, delimiter, quoting, width, use_threads)) is not None:
        return cells
    # A separator at the end of the header alone, or of the rows alone, holds nothing.
    needed, rows = width - (layout.header is not None and not layout.header[-1]), []
    for line, _, row in records_of(path, body, delimiter, quoting, lines_before):
        if width == 1 or not _is_blank(row):
            if "".join(row[width:]).strip() or (len(row) < needed and "".join(row).strip()):
                fields = counted(len(row), "field")
                raise InputError(f"{path}: line {line}: {fields} where {width} are expected")
            rows.append(row + [""] * (width - len(row)))
    return [arrow_strings(column) for column in zip(*rows, strict=False)][:width]


def _split_regular(
    body: bytes, delimiter: str, quoting: bool, width: int, use_threads: bool
) -> list[pa.Array] | None:
    """Arrow's fast parser, for a body that follows RFC 4180. None for any other."""
    has_quotes = quoting and b'"' in body
    if has_quotes and not quotes_enclose_cells(body, delimiter):
        return None
    block_size = max(1 << 20, 8192 * width) if use_threads else len(body) + 1
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(arrow_copy(body)),
            pyarrow.csv.ReadOptions(column_names=names, block_size=block_size, use_threads=use_threads),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=has_quotes and '"',
                newlines_in_values=has_quotes,
                ignore_empty_lines=width > 1,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except ValueError:
        return None
    return table.columns


def quotes_enclose_cells(body: bytes | memoryview, delimiter: str) -> bool:
    """Arrow would not notice a stray quotation mark that swallows the rows after it."""
    codes = np.frombuffer(body, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    # At either end of the body, clipping makes a quotation mark its own neighbour, which is allowed.
    outside = codes.take(np.r_[quotes[::2] - 1, quotes[1::2] + 1], mode="clip")
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{delimiter}"\r\n'.encode())).all())
