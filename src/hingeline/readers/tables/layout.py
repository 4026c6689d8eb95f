"""Where the table lies among what people put round it: titles, units, empty rows and totals."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingeline.readers.tables.cells import is_missing, is_quantity
from hingeline.readers.tables.table import (
    Column,
    Table,
    arrow_strings,
    as_numpy,
    name_key,
    normalised,
    position_name,
)
from hingeline.text import counted, quoted

TOP_ROWS = 100  # the header is looked for among these
_PROBED_COLUMNS = 40
_FEW_ROWS = 20  # too few to show what a column usually holds
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)

Row = Sequence[str]


class Layout(NamedTuple):
    header: Row | None
    start: int  # the first row of data
    notes: list[str]


def find_layout(top: Sequence[Row], expected: Collection[str]) -> Layout:
    """Find the header, if there is one, among the first rows of a file."""
    rows = [[cell.strip() for cell in row] for row in top]
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        return Layout(None, len(rows), [])
    usual = np.median([count for count in filled if count][-TOP_ROWS // 2 :])
    full = [index for index, count in enumerate(filled) if count > usual / 2]
    matches = expected_counts(rows, expected)
    named = max(full, key=lambda index: matches[index])
    first = named if matches[named] else _first_of_table(rows, full)
    above = [next(filter(None, row)) for row in rows[:first] if any(row)]
    notes = (
        [f"skipped {counted(len(above), 'row')} above the table, from {quoted(above[0])}"] if above else []
    )
    below = [row for row in rows[first + 1 :] if any(row)]
    if not matches[named] and _is_data(rows[first], below, if_unsure=position_name(1) in expected):
        return Layout(None, first, notes)
    if below and _is_units(below[0], below[1:]):
        notes.append(f"skipped a row of units below the header: {quoted(' '.join(filter(None, below[0])))}")
        return Layout(rows[first], rows.index(below[0], first + 1) + 1, notes)
    return Layout(rows[first], first + 1, notes)


def expected_counts(rows: Sequence[Row], expected: Collection[str]) -> list[int]:
    """How many of the expected names each row holds. A name that is a number could as well be data."""
    keys = {name_key(name) for name in expected if not is_quantity(name)}
    counts: list[int] = []
    for row in rows:
        done = max(counts, default=0) == len(keys)
        counts.append(0 if done else len(keys.intersection(map(name_key, row))))
    return counts


def _first_of_table(rows: Sequence[Row], full: list[int]) -> int:
    """Group names may stand above the column names: they are fewer, or repeat."""
    first = full[0]
    for index in full[1:3]:
        if len(set(rows[index]) - {""}) <= len(set(rows[first]) - {""}):
            break
        if _is_data(rows[index], rows[index + 1 :]):
            break
        first = index
    return first


def _evidence(row: Row, below: Sequence[Row]) -> tuple[int, int, int]:
    """Counts of the row's cells that are: quantities above quantities, words above them, repeated below."""
    quantities = words = repeats = 0
    for position, cell in enumerate(row[:_PROBED_COLUMNS]):
        if is_missing(cell):
            continue
        others = [other[position] for other in below if position < len(other)]
        known = [other for other in others if not is_missing(other)][:9]
        if sum(map(is_quantity, known)) <= len(known) / 2:
            repeats += cell in others
        elif is_quantity(cell):
            quantities += 1
        else:
            words += 1
    return quantities, words, repeats


def _is_data(row: Row, below: Sequence[Row], if_unsure: bool = False) -> bool:
    if _counts_off_columns(row):
        return False
    quantities, words, repeats = _evidence(row, below)
    return quantities + repeats > words or (if_unsure and not words and len(below) < _FEW_ROWS)


def _counts_off_columns(row: Row) -> bool:
    """Names that are numbers: years, wavelengths, or the 0, 1, 2 that pandas gives to an array's columns."""
    numbers = [int(cell) for cell in row[:_PROBED_COLUMNS] if re.fullmatch("[0-9]{1,9}", cell)]
    steps = set(np.diff(numbers).tolist())
    if len(steps) != 1 or min(steps) < 1:
        return False
    return len(numbers) > 5 or (steps == {1} and (1900 < numbers[0] < 2100 or numbers[:3] == [0, 1, 2]))


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    quantities, words, repeats = _evidence(row, below)
    is_rule = not "".join(row).strip("-=")
    return (words > 0 or is_rule) and quantities == repeats == 0 and len(below) > 2


def columns_of(rows: Sequence[Row], width: int) -> list[pa.Array]:
    return [arrow_strings([row[position] for row in rows]) for position in range(width)]


def assemble(source: str, layout: Layout, cells: Sequence[pa.Array], delimiter: str | None = None) -> Table:
    """Name the columns, and leave out empty rows and columns, repeats of the header and a row of totals."""
    names = [normalised(name) for name in layout.header or ()]
    names += [""] * (len(cells) - len(names))
    columns = [Column(name, column) for name, column in zip(names, cells, strict=False)]
    if layout.header is not None:
        columns = [column for column in columns if column.name or _filled(column).any()]
    elif columns and len(columns[-1]) > _FEW_ROWS and not _filled(columns[-1]).any():
        columns.pop()  # a separator at the end of each line; the other positions must not shift
    for index, column in enumerate(columns):
        column.name = column.name or position_name(index)
    notes = list(layout.notes)
    keep = np.zeros(len(cells[0]) if cells else 0, dtype=bool)
    for column in columns:
        keep |= _filled(column)
        if keep.all():
            break
    if layout.header is not None and (repeats := _repeated_headers(columns)):
        keep[repeats] = False
        notes.append(f"skipped {counted(len(repeats), 'repeat')} of the header")
    if keep.sum() > 2 and _is_total(columns, last := int(np.flatnonzero(keep)[-1])):
        keep[last] = False
        notes.append("skipped a row of totals below the table")
    if not keep.all():
        columns = [column.take(np.flatnonzero(keep)) for column in columns]
    return Table(source, columns, layout.header is not None, delimiter, notes)


def _filled(column: Column) -> np.ndarray:
    return as_numpy(pc.binary_length(column.text)) > 0


def _repeated_headers(columns: Sequence[Column]) -> list[int]:
    """Files joined end to end bring their headers along."""
    if len(columns) < 2:
        return []
    last = columns[-1]
    suspects = np.flatnonzero(as_numpy(pc.is_in(last.text, arrow_strings([last.name]))))
    return [row for row in suspects.tolist() if all(column.cell(row) == column.name for column in columns)]


def _is_total(columns: Sequence[Column], row: int) -> bool:
    """The row opens with a word like Total, which no other row has there, and holds only numbers besides."""
    filled = (column for column in columns if column.cell(row))
    opening = next(filled)
    word = opening.cell(row)
    return (
        _TOTAL.fullmatch(word) is not None
        and all(is_quantity(column.cell(row)) or is_missing(column.cell(row)) for column in filled)
        and opening.text.to_pylist().count(word) == 1
    )
