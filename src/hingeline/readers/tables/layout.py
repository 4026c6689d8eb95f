"""Where the table begins in a file, and what its columns are called."""

import re
from collections.abc import Collection, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from hingeline.base.wording import counted, quoted
from hingeline.data.labels import list_parts
from hingeline.errors import Caution
from hingeline.readers.tables.cells import is_missing, is_quantity
from hingeline.readers.tables.findings import Finding, Part
from hingeline.readers.tables.table import (
    Column,
    Table,
    arrow_strings,
    as_numpy,
    name_key,
    normalised,
    position_name,
)

TOP_ROWS = 100  # the header is looked for among these
_PROBED_COLUMNS = 40

Row = Sequence[str]


class Layout(NamedTuple):
    header: Row | None
    start: int  # the first row of data
    notes: list[str]


def find_layout(top: Sequence[Row], expected: Collection[str], by_model: bool) -> Layout:
    """The header is the row with the expected names. Failing that, a model will judge the first rows."""
    rows = [[cell.strip() for cell in row] for row in top]
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        return Layout(None, len(rows), [])
    matches = expected_counts(rows, expected)
    usual = np.median([count for count in filled if count][-TOP_ROWS // 2 :])
    full = [index for index, count in enumerate(filled) if count > usual / 2]
    first = max(range(len(rows)) if by_model else full, key=matches.__getitem__)
    if not (has_header := matches[first] > 0):
        if by_model:
            first = next(index for index, count in enumerate(filled) if count and len(rows[index]) >= usual)
        else:
            first = _first_of_table(rows, full)
            has_header = not _is_data(rows[first], rows[first + 1 :])
    above = [next(filter(None, row)) for row in rows[:first] if any(row)]
    note = above and f"skipped {counted(len(above), 'row')} above the table, from {quoted(above[0])}"
    notes = [note if has_header else Caution(note)] if note else []
    return Layout(rows[first] if has_header else None, first + has_header, notes)


def expected_counts(rows: Sequence[Row], expected: Collection[str]) -> list[int]:
    """How many of the expected names each row holds. A few names that are numbers could as well be data."""
    keys = {name_key(name) for name in expected if not is_quantity(name)} or set(expected)
    least = 1 if not all(map(is_quantity, expected)) else max(2, len(keys) - 1)
    counts: list[int] = []
    for row in rows:
        count = 0 if len(keys) in counts else len(keys.intersection(map(name_key, row)))
        counts.append(count if count >= least else 0)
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


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Quantities above quantities, and words that recur below, against words above quantities."""
    balance, has_gap = 0, False
    for position, cell in enumerate(row[:_PROBED_COLUMNS]):
        others = [other[position] for other in below if position < len(other)]
        if not is_missing(cell):
            balance += (1 if is_quantity(cell) else -1) if are_quantities(others) else _recurs(cell, others)
        # Only the column of row names, which comes first, is commonly left without a name.
        has_gap |= position > 0 and not cell and any(others)
    return (balance > 0 or (balance == 0 and has_gap)) and not _counts_off_columns(row)


def _recurs(cell: str, others: Row) -> bool:
    """A list of labels may be the only one of its kind, but its labels are not."""
    if cell in others or len(parts := list_parts(cell)) == 1:
        return cell in others
    return {part for other in others for part in list_parts(other)}.issuperset(parts)


def are_quantities(cells: Row) -> bool:
    first = list(islice(filterfalse(is_missing, cells), 9))
    return sum(map(is_quantity, first)) > len(first) / 2


def _counts_off_columns(row: Row) -> bool:
    """Names that are numbers: years, wavelengths, or the 0, 1, 2 that pandas gives to an array's columns."""
    numbers = [int(cell) for cell in row[:_PROBED_COLUMNS] if re.fullmatch("[0-9]{1,9}", cell)]
    steps = set(np.diff(numbers).tolist())
    if len(steps) != 1 or min(steps) < 1:
        return False
    return len(numbers) > 5 or (steps == {1} and (1900 < numbers[0] < 2100 or numbers[:3] == [0, 1, 2]))


def assemble(
    source: str, layout: Layout, columns: list[Column], delimiter: str | None = None, part: Part | None = None
) -> Table:
    """Name the columns, and leave out empty rows and columns, and repeats of the header."""
    if layout.header is not None:
        for column, name in zip(columns, layout.header, strict=False):
            column.name, column.written_name = normalised(name), name.strip()
        columns = [column for column in columns if column.name or column.filled.any()]
        if columns and not columns[0].name:  # as pandas and R write their row names
            columns[0].declared = "index"
    for index, column in enumerate(columns):
        column.name = column.name or position_name(index)
    return without_blanks(
        Table(source, columns, layout.header is not None, delimiter, list(layout.notes), part=part)
    )


def without_blanks(table: Table) -> Table:
    """Without empty rows, and repeats of the header."""
    columns = table.columns
    empty = np.full(table.n_rows, len(columns) > 1)  # in a single column, an empty cell is all a row has
    for column in columns:
        if empty.any():
            empty &= ~column.filled
    if empty.any():
        table.report(("empty rows",), _on_empty_rows, rows=int(empty.sum()))
    if repeats := _repeated_headers(columns) if table.has_header else []:
        table.report(("headers",), _on_repeats, rows=len(repeats))
    return table.without(np.flatnonzero(empty).tolist() + repeats)


def _on_empty_rows(found: Finding) -> str:
    return Caution(f"skipped {counted(found.counts['rows'], 'row')} of empty cells")


def _on_repeats(found: Finding) -> str:
    return f"skipped {counted(found.counts['rows'], 'repeat')} of the header"


def _repeated_headers(columns: Sequence[Column]) -> list[int]:
    """Files joined end to end bring their headers along. One cell alone could be a value."""
    named = [column for column in columns if column.declared != "index"]
    if len(named) < 2:
        return []
    first = named[0]  # whose text the search for empty rows has made
    suspects = np.flatnonzero(as_numpy(pc.equal(first.text, arrow_strings([first.name])[0])))
    return [row for row in suspects.tolist() if all(column.cell(row) == column.name for column in named)]
