"""Columns as the lines of a CSV file that is safe to open in a spreadsheet or print on a terminal."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

# Numbers, and the bare signs that some data sets use as labels.
_HARMLESS = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|[+-]+", re.ASCII)
_NEEDS_NOTHING = r"^[0-9A-Za-z][ !#-+\--~]*$"  # printable ASCII with no comma or quotation mark
_ARROW_ROWS = 2048  # fewer do not repay the import of its functions


class Picks(NamedTuple):
    """A column of few different texts."""

    texts: Sequence[str]
    places: np.ndarray


# Or an array of floats, or texts as a list or an Arrow array.
CsvColumn = Any


def csv_cell(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not _HARMLESS.fullmatch(text.strip(" ")) else text


def csv_lines(columns: Sequence[CsvColumn], escape: Callable[[str], str] = str) -> bytes:
    """Floats are written in full, as `repr` has them."""
    n_rows = len(columns[0].places if isinstance(columns[0], Picks) else columns[0])
    if n_rows >= _ARROW_ROWS:
        return _arrow_lines(columns, escape)
    cells = [as_list(column) for column in columns]
    safe = [
        own if isinstance(column, np.ndarray) else _safe(own, escape)
        for own, column in zip(cells, columns, strict=True)
    ]
    return _encoded("".join([f"{line}\n" for line in _lines(zip(*safe, strict=True))]))


def as_list(column: CsvColumn) -> list[Any]:
    if isinstance(column, Picks):
        return [column.texts[place] for place in column.places.tolist()]
    if hasattr(column, "to_pylist"):
        return [text or "" for text in column.to_pylist()]
    return column.tolist() if isinstance(column, np.ndarray) else list(column)


def _safe(texts: Iterable[str], escape: Callable[[str], str]) -> list[str]:
    return [csv_cell(escape(text)) for text in texts]


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _lines(rows: Iterable[Sequence[object]]) -> list[str]:
    # The writer quotes a carriage return only if its own lines end with one, so theirs is taken off after.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return [line[:-2] for line in lines]


def _arrow_lines(columns: Sequence[CsvColumn], escape: Callable[[str], str]) -> bytes:
    """The same bytes, many times faster and without the GIL. Python writes only the unusual cells."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from hingeline.readers.tables.table import arrow_numbers, arrow_strings, as_numpy

    def quoted(texts: Iterable[str]) -> Any:
        # Alone on its line, an empty cell needs its quotation marks.
        lines = _lines([text] for text in _safe(texts, escape))
        return arrow_strings(
            [_encoded(line).decode() if line != '""' or not columns[1:] else "" for line in lines]
        )

    def patched(cells: Any, is_odd: np.ndarray, written: Callable[[np.ndarray], Any]) -> Any:
        if not len(rows := np.flatnonzero(is_odd)):
            return cells
        places = np.arange(len(cells))
        places[rows] = len(cells) + np.arange(len(rows))
        return pa.concat_arrays([cells, written(rows)]).take(arrow_numbers(places))

    def cells_of(column: CsvColumn) -> Any:
        if isinstance(column, Picks):
            return quoted(column.texts).take(arrow_numbers(column.places))
        if isinstance(column, np.ndarray):  # Arrow writes 1 for 1.0, and turns to exponents elsewhere
            sizes = np.abs(column)
            is_odd = ~((sizes >= 1e-4) & (sizes < 1e9) & (sizes != np.floor(sizes)))
            cells = arrow_numbers(column).cast(pa.string())
            return patched(cells, is_odd, lambda rows: arrow_strings(list(map(repr, column[rows].tolist()))))
        if not isinstance(column, pa.Array):
            places: dict[str, int] = {}
            codes = np.array([places.setdefault(text, len(places)) for text in column])
            return cells_of(Picks(list(places), codes))
        is_odd = ~as_numpy(pc.match_substring_regex(column, _NEEDS_NOTHING))
        return patched(column, is_odd, lambda rows: quoted(as_list(column.take(arrow_numbers(rows)))))

    comma, nothing, end = arrow_strings([",", "", "\n"])
    *most, last = map(cells_of, columns)
    lines = pc.binary_join_element_wise(*most, pc.binary_join_element_wise(last, end, nothing), comma)
    _, offsets, content = lines.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]].tolist()
    return content[start:stop].to_pybytes()
