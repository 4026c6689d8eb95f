"""What each cell of a column could mean as a number or a date, before any spelling is chosen."""

from dataclasses import dataclass
from functools import cached_property
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingeline.features.tables import DATE_ORDERS, DECIMAL_MARKS
from hingeline.readers.tables.cells import CURRENCIES, DURATION, MISSING, Moment, read_date, read_number
from hingeline.readers.tables.table import SECONDS_A_DAY, Column, arrow_strings, as_numpy

SERIAL_DAYS = (10_000, 80_000)  # spreadsheets' numbers for the days from 1927 to 2119
_SERIAL_OF_1970 = 25569
_USUAL_MISSING = arrow_strings([form(word) for word in MISSING for form in (str.lower, str.upper, str.title)])
_GROUPED = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"


@dataclass
class Readings:
    spellings: tuple[str, str]
    values: np.ndarray  # (2, rows): under each spelling, or NaN; a typed cell has its value under both
    units: np.ndarray

    def under(self, spelling: str) -> np.ndarray:
        """A cell that fits only one spelling is read by that one, whatever the rest of the file does."""
        at = self.spellings.index(spelling)
        return np.where(np.isnan(self.values[at]), self.values[1 - at], self.values[at])

    def misfits(self, spelling: str) -> np.ndarray:
        """The rows that only the other spelling can read."""
        return np.isnan(self.values[self.spellings.index(spelling)]) & self.readable

    @cached_property
    def readable(self) -> np.ndarray:
        return ~np.isnan(self.values).all(axis=0)

    @cached_property
    def votes(self) -> dict[str, int]:
        """For each spelling, the cells that only it can read."""
        first, second = self.spellings
        return {first: self.count(self.misfits(second)), second: self.count(self.misfits(first))}

    def count(self, rows: np.ndarray) -> int:
        """A cell is no better evidence for being repeated."""
        return len(np.unique(np.fmax(*self.values[:, rows])))

    @property
    def doubts(self) -> dict[str, np.ndarray]:
        """The rows that the two spellings read differently, by the keys of `Spelling.settled`."""
        first, second = self.values
        if self.spellings == DATE_ORDERS:
            return {"order": np.abs(first - second) > 0}
        return {"point": np.abs(first) < np.abs(second), "comma": np.abs(first) > np.abs(second)}

    @cached_property
    def unit(self) -> str:
        return mode(self.units[self.readable].tolist() or [""])

    @property
    def in_usual_unit(self) -> np.ndarray:
        return self.readable & np.isin(self.units, ["", self.unit, *CURRENCIES * (not self.unit)])


def bare_numbers(column: Column) -> np.ndarray | None:
    """The usual case, at Arrow's speed: typed numbers, or digits with a point, and perhaps gaps."""
    if column.typed:
        numbers = column.typed.get("number")
        has_others = numbers is None or (column.mixed and column.filled[np.isnan(numbers)].any())
        return None if has_others else numbers
    if column.cells.type == pa.string() and (numbers := _cast(column.cells)) is not None:
        return numbers
    gaps = pa.nulls(len(column), pa.string())
    return _cast(pc.if_else(pc.is_in(column.text, _USUAL_MISSING), gaps, column.text))


def _cast(cells: pa.Array) -> np.ndarray | None:
    try:
        cells[:100].cast(pa.float64(), safe=False)  # a cast does not stop at its first failure
        return as_numpy(cells.cast(pa.float64(), safe=False), np.nan)
    except pa.ArrowInvalid:
        return None


def number_readings(column: Column, bare: np.ndarray | None) -> Readings:
    values, units = np.full((2, len(column)), np.nan), np.zeros(len(column), "U1")
    if column.is_written and bare is not None and not column.mixed:
        values[:] = bare, np.where(bare == np.floor(bare), bare, np.nan)
        rows = np.flatnonzero(np.isclose(bare, bare.clip(-1000, 1000).round(3), 1e-12, 0))
        grouped = rows[as_numpy(pc.match_substring_regex(column.take(rows).text, _GROUPED))]
        values[1, grouped] = np.rint(1000 * bare[grouped])
    elif column.is_written and bare is None:
        texts, codes = column.distinct
        read = [read_number(text) or (None, None, "") for text in texts]
        values = np.array([number[:2] for number in read], dtype=float).T[:, codes]
        units = np.array([number[2] for number in read])[codes]
    for kind, typed in column.typed.items():
        rows = ~np.isnan(typed)
        values[:, rows] = np.nan if kind == "instant" else typed[rows]
        units = np.where(rows, DURATION if kind == "duration" else "", units)
    return Readings(DECIMAL_MARKS, values, units)


def date_readings(column: Column, first_year: int) -> Readings:
    values = np.full((2, len(column)), np.nan)
    if column.is_written or "number" in column.typed:
        texts, codes = column.distinct
        read = [read_date(text, first_year) or _serial_date(text) or (None, None) for text in texts]
        values = np.array([moment[:2] for moment in read], dtype=float).T[:, codes]
    for kind, a_day in (("instant", 1), ("duration", SECONDS_A_DAY)):  # the latter is a time of day
        if (typed := column.typed.get(kind)) is not None:
            values = np.where(np.isnan(typed), values, typed / a_day)
    return Readings(DATE_ORDERS, values, np.zeros(len(column), "U1"))


def _serial_date(text: str) -> Moment | None:
    """Dates that came out of a spreadsheet as day numbers, or out of a database as 20240131."""
    if len(text) == 8 and text.isdigit():
        return read_date(f"{text[:4]}-{text[4:6]}-{text[6:]}")
    number = read_number(text)
    value = number and not number.unit and (number.point or number.comma)
    if value and SERIAL_DAYS[0] <= value <= SERIAL_DAYS[1]:
        return Moment(value - _SERIAL_OF_1970, value - _SERIAL_OF_1970)
    return None
