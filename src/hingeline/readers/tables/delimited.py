"""CSV, TSV and their relatives, plain or compressed."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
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
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.cells import read_number
from hingeline.readers.tables.encoding import UNICODE, detected
from hingeline.readers.tables.layout import TOP_ROWS, assemble, expected_counts, find_layout
from hingeline.readers.tables.table import MAX_BYTES, Column, Table, arrow_copy, arrow_strings, check_width

DELIMITERS = ",;\t|"  # the commonest first
_BY_WIDTH = "\t;,|"  # where several cut a model's columns, a comma is likelier to be inside a cell
_SAMPLE_CHARACTERS = 8000
_CHUNK_BYTES = 1 << 26
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_RAW = re.compile(r"\.(tsv|txt)\b", re.IGNORECASE)  # in one column of these, commas part nothing
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)


class Record(NamedTuple):
    line: int  # where it starts, from 1
    end: int  # the offset just past it
    cells: list[str]


def read_delimited(path: Path, expected: Collection[str], options: ReadOptions) -> Table:
    text, encoding = _read_text(path, options)
    delimiter = _find_delimiter(text, expected, options.by_model, "\t" if _RAW.search(path.name) else ",")
    split = partial(_split, path, text, expected, options.by_model, delimiter)
    try:
        table = split(quoting=True)
    except InputError:
        # Tab-separated files often have no quoting, and then a cell may open with a quotation mark.
        if delimiter != "\t" or not (unquoted := _unquoted(split)):
            raise
        table = unquoted
    else:
        if '"' in text and text.count("\n") > table.n_rows + table.has_header:
            table = _likelier(table, split, delimiter)
    if encoding not in UNICODE and not options.encoding:
        table.encoding = encoding
        table.notes.append(Caution(f"read as {encoding} text; if letters look wrong, train with --encoding"))
    return table


def _unquoted(split: Callable[..., Table]) -> Table | None:
    with suppress(InputError):
        return split(quoting=False)
    return None


def _likelier(table: Table, split: Callable[..., Table], delimiter: str) -> Table:
    """Where every line is a whole row, a quotation over several of them may be two marks in raw text."""
    spans_lines = any(pc.any(pc.match_substring(column.text, "\n")).as_py() for column in table.columns)
    if not spans_lines or (lines := _unquoted(split)) is None:
        return table
    doubt = f"quotation marks join {lines.n_rows:,} lines that look like rows into {table.n_rows:,}"
    if delimiter != "\t":
        table.notes.append(Caution(doubt))
        return table
    if len(table.columns) == 1:
        raise InputError(f"{table.source}: {doubt}; save it as CSV")
    return lines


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


def _read_text(path: Path, options: ReadOptions) -> tuple[str, str]:
    raw = read_bytes(path) if options.content is None else options.content
    try:
        encoding = options.encoding
        if encoding is None or options.by_model:
            encoding = detected(raw, encoding)
        return raw.decode(encoding).removeprefix("\ufeff"), encoding
    except (ValueError, LookupError) as error:
        advice = "save it as UTF-8" + ("" if options.by_model else ", or give --encoding")
        raise InputError(f"{path}: not readable as text ({error}); {advice}") from error


def _find_delimiter(text: str, expected: Collection[str], by_model: bool, usual: str) -> str:
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    lines = _LINE.findall(text[:_SAMPLE_CHARACTERS].replace("\0", ""))[:40]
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
    style = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, quoting=style)  # type: ignore[arg-type]
    line = offset = 0
    for cells in reader:
        spans_lines = reader.line_num > line + 1
        if ran_out or (spans_lines and not _well_quoted(text[offset:end], delimiter)):
            raise InputError(f"{path}: line {line + 1}: a quotation mark is opened and never closed")
        yield Record(line + 1, end, cells)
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
    path: Path, text: str, expected: Collection[str], by_model: bool, delimiter: str, quoting: bool
) -> Table:
    if "\r\r\n" in text[:_SAMPLE_CHARACTERS]:  # as Python's csv module may end lines on Windows
        text = text.replace("\r\r\n", "\n")
    records = _records(path, text, delimiter, quoting)
    top = list(islice((record for record in records if not _is_blank(record.cells)), TOP_ROWS))
    check_width(path, max((len(record.cells) for record in top), default=0))
    layout = find_layout([record.cells for record in top], expected, by_model)
    start = top[layout.start - 1].end if layout.start else 0
    width = len(layout.header or ()) or mode([len(record.cells) for record in top[layout.start :]] or [1])
    if width == 1:  # a blank line is an empty cell here, unless the rows have ended
        text, whole = text.rstrip().removesuffix("```").rstrip(), text
        if whole.startswith(("\n\n", "\r\n\r\n"), len(text)):
            layout.notes.append(Caution("skipped the blank lines at the end"))
    if (cells := _split_regular(text[start:].encode(), delimiter, quoting, width)) is None:
        # A separator at the end of the header alone, or of the rows alone, holds nothing.
        needed, rows = width - (layout.header is not None and not layout.header[-1]), []
        for line, end, row in _records(path, text, delimiter, quoting):
            if end > start and (width == 1 or not _is_blank(row)):
                if "".join(row[width:]).strip() or (len(row) < needed and "".join(row).strip()):
                    fields = counted(len(row), "field")
                    raise InputError(f"{path}: line {line}: {fields} where {width} are expected")
                rows.append(row + [""] * (width - len(row)))
        cells = [arrow_strings(column) for column in zip(*rows, strict=False)]
    return assemble(
        str(path), layout, [Column("", column) for column in cells[:width]], delimiter if width > 1 else None
    )


def _split_regular(body: bytes, delimiter: str, quoting: bool, width: int) -> list[pa.Array] | None:
    """Arrow's fast parser, for a body that follows RFC 4180. None for any other."""
    has_quotes = quoting and b'"' in body
    if has_quotes and not _quotes_enclose_cells(body, delimiter):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(arrow_copy(body)),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, 8192 * width)),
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


def _quotes_enclose_cells(body: bytes, delimiter: str) -> bool:
    """Arrow would not notice a stray quotation mark that swallows the rows after it."""
    codes = np.frombuffer(body, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    # At either end of the body, clipping makes a quotation mark its own neighbour, which is allowed.
    outside = codes.take(np.r_[quotes[::2] - 1, quotes[1::2] + 1], mode="clip")
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{delimiter}"\r\n'.encode())).all())
