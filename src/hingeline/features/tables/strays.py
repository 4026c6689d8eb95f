"""Rows that people put round a table, and that cannot be data: titles, units and totals."""

import re
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from hingeline.base.wording import quoted
from hingeline.errors import Caution
from hingeline.readers.tables.cells import is_missing, is_quantity, read_number
from hingeline.readers.tables.layout import TOP_ROWS, are_quantities
from hingeline.readers.tables.table import Column, Table

_QUANTITIES = ("number", "date")
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|\D{0,5}[%$€£¥₹°/²³]\D{0,5}|[kcmµ]?[gm]|m?[ls]|h|min|(year|day)s|EUR|USD|GBP"
)


class Judge(NamedTuple):
    """A model's view of the columns or, in training, what the rows themselves show."""

    role: Callable[[Column], str]
    knows: Callable[[Column, str], bool]

    def words_for_quantities(self, table: Table, row: int) -> list[str]:
        """What makes the row unlike data. Nothing does, once it holds a value that is known."""
        cells = {column: cell for column in table.columns if not is_missing(cell := column.cell(row))}
        words = [cell for at, cell in cells.items() if not is_quantity(cell) and self.role(at) in _QUANTITIES]
        return [] if not words or self.knows_any(table, row) else words

    def knows_any(self, table: Table, row: int) -> bool:
        return any(self.knows(column, column.cell(row)) for column in table.columns if column.cell(row))


def recurs(column: Column, text: str) -> bool:
    return int(column.holds({text}).sum()) > 1


# Training has no use for a row with a word of its own, so it may as well be an ID.
BY_ROWS = Judge(
    lambda column: "number" if are_quantities(column.spread(TOP_ROWS)) else "id",
    lambda column, text: not is_missing(text) and (is_quantity(text) or recurs(column, text)),
)


def without_strays(table: Table, judge: Judge, titles: int = 0) -> Table:
    if table.is_typed:
        return table
    strays = dict.fromkeys(range(titles), "a row above the data")
    if table.has_header and table.opens_file and table.n_rows > 1 and _is_units(table, judge):
        strays[0] = "a row of units"
    if (table.part.is_last if table.part else table.n_rows > 2) and _is_total(table, judge):
        strays[table.n_rows - 1] = "a row of totals"
    for row, kind in strays.items():
        cells = " ".join(filter(None, (column.cell(row) for column in table.columns)))
        table.notes.append(Caution(f"skipped {kind}: {quoted(cells)}"))
    return table.without(list(strays))


def _is_units(table: Table, judge: Judge) -> bool:
    """In training, a row with no recurring label is no loss. For a model, it must look like units too."""
    if any(is_quantity(column.cell(0)) for column in table.columns):
        return False
    cells = {column: column.cell(0) for column in table.columns if column.cell(0)}
    if re.fullmatch("[-=]{2,}", "".join(cells.values())):
        return True
    if not (words := judge.words_for_quantities(table, 0)):
        return False
    others = [cell for at, cell in cells.items() if judge.role(at) not in (*_QUANTITIES, "ignore")]
    are_units = any(map(_UNIT.fullmatch, words)) and all(_UNIT.fullmatch(c) or is_missing(c) for c in others)
    return are_units or judge is BY_ROWS


def _is_total(table: Table, judge: Judge) -> bool:
    """A word like Total and then only numbers. They must add up, unless little else could be data."""
    row = table.n_rows - 1
    filled = (column for column in table.columns if column.cell(row))
    opening = next(filled, None)
    if opening is None or not _TOTAL.fullmatch(word := opening.cell(row)) or judge.knows(opening, word):
        return False
    others = [column for column in filled if not is_missing(column.cell(row))]
    if not all(is_quantity(column.cell(row)) for column in others):
        return False
    is_no_value = judge.role(opening) in (*_QUANTITIES, "id") and 2 * len(others) < len(table.columns)
    return is_no_value or _adds_up(table, others)


def _adds_up(table: Table, columns: list[Column]) -> bool:
    """Whether the last cell of any of these is the sum of the others."""
    places, last = [table.columns.index(column) for column in columns], np.array([table.n_rows - 1])
    totals = np.array([_sums(column.take(last)) for column in columns])
    parts = chain(table.part.earlier() if table.part and columns else (), [table])
    sums = sum(np.array([_sums(part.columns[at]) for at in places]) for part in parts if part.n_rows)
    return bool((np.isclose(sums - totals, totals, 1e-4, 0) & (totals != 0)).any())


def _sums(column: Column) -> np.ndarray:
    """Under each decimal mark."""
    texts, codes = column.distinct
    numbers = np.nan_to_num(np.array([(read_number(text) or (0, 0))[:2] for text in texts], float))
    return numbers[codes].sum(axis=0)
