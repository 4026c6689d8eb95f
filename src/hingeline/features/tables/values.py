"""Whole columns as numbers or dates, with the conventions that the table itself gives away."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingeline.errors import InputError
from hingeline.features.tables import DATE_ORDERS, DECIMAL_MARKS
from hingeline.readers.tables.cells import MISSING, Moment, is_missing, read_date, read_number
from hingeline.readers.tables.table import Column, Table, arrow_strings, as_numpy
from hingeline.threads import team

_LARGEST = 1e150  # its square is still finite
_USUAL_MISSING = arrow_strings([form(word) for word in MISSING for form in (str.lower, str.upper, str.title)])
_MANY_CELLS = 1_000_000
_SERIAL_OF_1970 = 25569
SERIAL_DAYS = (10_000, 80_000)  # spreadsheet day numbers from 1927 to 2119


class Values(NamedTuple):
    numbers: np.ndarray  # NaN where a cell is missing or unreadable; a date is days since 1970
    unreadable: np.ndarray  # rows that hold something other than a value or a mark for a missing one
    unit: str = ""


@dataclass
class ValueReader:
    """`decimal` and `dates` settle only what the table leaves open. They end up as what it showed."""

    table: Table
    decimal: str | None = None
    dates: str | None = None
    _numbers: dict[Column, Values] = field(default_factory=dict)
    _bare: dict[Column, np.ndarray | None] = field(default_factory=dict)
    _dates: dict[Column, Values] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in (("decimal", DECIMAL_MARKS), ("dates", DATE_ORDERS)):
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"{name} must be {' or '.join(choices)}, not {getattr(self, name)!r}")

    def read_ahead(self, columns: Sequence[Column], n_jobs: int | None) -> None:
        """Convert the columns of bare numbers on all cores, where there are enough cells to gain by it."""
        if len(columns) * self.table.n_rows > _MANY_CELLS:
            with team(n_jobs) as threads:
                self._bare = dict(zip(columns, threads.map(_bare_numbers, columns), strict=True))

    def numbers(self, column: Column) -> Values:
        if column not in self._numbers:
            values = self._plain_numbers(column) or self._written_numbers(column)
            too_large = np.abs(values.numbers) > _LARGEST
            if too_large.any():
                unreadable = np.union1d(values.unreadable, np.flatnonzero(too_large))
                values = Values(np.where(too_large, np.nan, values.numbers), unreadable, values.unit)
            self._numbers[column] = values
        return self._numbers[column]

    def days(self, column: Column) -> Values:
        if column not in self._dates:
            texts, codes = column.distinct
            moments = [read_date(text) or _serial_date(text) for text in texts]
            pairs = np.array([moment or (None, None) for moment in moments], dtype=float)
            order = _forced(pairs, DATE_ORDERS)
            if order is None and (row := _first_ambiguous(pairs, codes)) is not None:
                order = self._table_dates or self.dates
                if order is None:
                    cause = "has the day or the month first; write 2024-01-31, or train with --dates dmy|mdy"
                    raise self.table.error(column, row, cause)
            self.dates = self.dates or order
            self._dates[column] = _by_row(pairs[:, DATE_ORDERS.index(order or "dmy")], column)
        return self._dates[column]

    def _plain_numbers(self, column: Column) -> Values | None:
        """The usual case, at Arrow's speed."""
        if not column.is_numeric and self._may_have_decimal_commas:
            return None
        numbers = self._bare[column] if column in self._bare else _bare_numbers(column)
        if numbers is None:
            cells = column.text
            gaps = pa.nulls(len(cells), cells.type)
            numbers = _cast(pc.if_else(pc.is_in(cells, _USUAL_MISSING), gaps, cells))
        return None if numbers is None else Values(numbers, np.empty(0, dtype=int))

    def _written_numbers(self, column: Column) -> Values:
        texts, codes = column.distinct
        read = [read_number(text) for text in texts]
        units = [number.unit if number else "" for number in read]
        rows_with = np.bincount(codes, minlength=len(texts))
        # Other units are not converted. They count as unreadable, and so does a rare suffix.
        totals: dict[str, int] = {}
        for number, unit, count in zip(read, units, rows_with.tolist(), strict=True):
            totals[unit] = totals.get(unit, 0) + count * (number is not None)
        unit = max(totals, key=totals.__getitem__)
        pairs = np.array(
            [number[:2] if number and number.unit in ("", unit) else (None, None) for number in read],
            dtype=float,
        )
        mark = _forced(pairs, DECIMAL_MARKS)
        if mark is None and (row := _first_ambiguous(pairs, codes)) is not None:
            mark = self._table_decimal or self.decimal or self._default_decimal(column.cell(row))
            if mark is None:
                cause = (
                    "may hold a decimal mark or a thousands separator; train with --decimal point or comma"
                )
                raise self.table.error(column, row, cause)
        self.decimal = self.decimal or mark
        return _by_row(pairs[:, DECIMAL_MARKS.index(mark or "point")], column)._replace(unit=unit)

    @property
    def _may_have_decimal_commas(self) -> bool:
        if self._table_decimal is not None:
            return self._table_decimal == "comma"
        return self.decimal == "comma" or (self.decimal is None and self.table.delimiter == ";")

    def _default_decimal(self, example: str) -> str | None:
        """Programs write semicolons where the comma is the decimal mark, and commas where it is not."""
        if self.table.delimiter == ";":
            return "comma" if "," in example else None
        return "point" if self.table.delimiter == "," or "," not in example else None

    @cached_property
    def _sample(self) -> list[set[str]]:
        return [set(column.spread(200)) for column in self.table.columns[:40] if not column.is_numeric]

    @cached_property
    def _table_decimal(self) -> str | None:
        columns = ([text for text in texts if "," in text or "." in text][:20] for texts in self._sample)
        read = ([read_number(text) for text in texts] for texts in columns)
        pairs = [number[:2] for numbers in read if all(numbers) for number in numbers if number]
        mark = _forced(np.array(pairs, dtype=float).reshape(-1, 2), DECIMAL_MARKS)
        self.decimal = self.decimal or mark
        return mark

    @cached_property
    def _table_dates(self) -> str | None:
        moments = [moment for texts in self._sample for text in texts if (moment := read_date(text))]
        return _forced(np.array(moments, dtype=float).reshape(-1, 2), DATE_ORDERS)


def _bare_numbers(column: Column) -> np.ndarray | None:
    return _cast(column.cells) if column.is_numeric or column.cells.type == pa.string() else None


def _cast(cells: pa.Array) -> np.ndarray | None:
    try:
        cells[:100].cast(pa.float64(), safe=False)  # a cast does not stop at its first failure
        return as_numpy(cells.cast(pa.float64(), safe=False), np.nan)
    except pa.ArrowInvalid:
        return None


def _serial_date(text: str) -> Moment | None:
    """Dates that came out of a spreadsheet as day numbers, or out of a database as 20240131."""
    if len(text) == 8 and text.isdigit():
        return read_date(f"{text[:4]}-{text[4:6]}-{text[6:]}")
    number = read_number(text)
    value = number and not number.unit and (number.point or number.comma)
    if value and SERIAL_DAYS[0] <= value <= SERIAL_DAYS[1]:
        return Moment(value - _SERIAL_OF_1970, value - _SERIAL_OF_1970)
    return None


def _forced(pairs: np.ndarray, names: tuple[str, str]) -> str | None:
    """Of two readings, the one that fits more values, if either does."""
    misfits = np.isnan(pairs).sum(axis=0)
    return None if misfits[0] == misfits[1] else names[int(misfits.argmin())]


def _first_ambiguous(pairs: np.ndarray, codes: np.ndarray) -> int | None:
    differs = (pairs[:, 0] != pairs[:, 1]) & ~np.isnan(pairs).any(axis=1)
    return int(differs[codes].argmax()) if differs.any() else None


def _by_row(distinct_values: np.ndarray, column: Column) -> Values:
    texts, codes = column.distinct
    unreadable = np.isnan(distinct_values)
    for index in np.flatnonzero(unreadable):
        unreadable[index] = not is_missing(texts[index])
    return Values(distinct_values[codes], np.flatnonzero(unreadable[codes]))
