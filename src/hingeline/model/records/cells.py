"""One cell of a record, where its meaning is plain: no other cell of a table could change it."""

from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.quantities import NumberEncoder
from hingeline.features.tables.spelling import Spelling, usual_answer
from hingeline.features.tables.values import LARGEST, ValueReader
from hingeline.readers.tables.cells import DURATION, is_missing, read_date, read_number
from hingeline.readers.tables.table import SPACES
from hingeline.readers.tables.typed import cell_text, read_frame, typed_value

_REMEMBERED, _LONGEST = 1024, 256  # odd cells of a column, and their characters
_DURATIONS = (timedelta, np.timedelta64)
_DOUBTS = ("point", "comma", "order")
_POINTS = frozenset({"point"})


class NotPlain(Exception):
    """The table's reader must decide."""


def spellings_of(encoder: NumberEncoder | None) -> frozenset[str]:
    """Those that training showed. A number is otherwise expected to have a point."""
    shown = frozenset(
        filter(None, [*encoder.spelling.settled.values(), encoder.spelling.likely] if encoder else [])
    )
    return shown or (frozenset() if encoder and encoder.role == "date" else _POINTS)


class OddCells:
    """Gaps and new values. The encoder is asked once about each, and its notes are given each time."""

    def __init__(self, name: str, encoder: CategoryEncoder | NumberEncoder) -> None:
        self._name, self._encoder = name, encoder
        self._asked = lru_cache(_REMEMBERED, typed=True)(self._ask)

    def __call__(self, cell: Any, notes: list[str]) -> int:
        """Its place among a category's levels, or −1."""
        # Format 1 took a duration for a count of its unit.
        if (type(cell) is str and len(cell) > _LONGEST) or isinstance(cell, _DURATIONS):
            raise NotPlain
        try:
            place, its_notes = self._asked(None if isinstance(cell, float) and cell != cell else cell)
        except (InputError, TypeError) as error:  # such as a list, which has no hash
            raise NotPlain from error
        notes += its_notes
        return place

    def _ask(self, cell: Any) -> tuple[int, Sequence[str]]:
        table, encoder = read_frame([{self._name: cell}]), self._encoder
        encoder.encode(ValueReader(table), table.columns[0])
        is_category = isinstance(encoder, CategoryEncoder)
        return encoder.place(table.columns[0].cell(0)) if is_category else -1, table.notes  # type: ignore[union-attr]


class QuantityCells:
    """A column of numbers or dates. `is_unanimous` if all the model's columns of its kind are spelt alike."""

    def __init__(self, name: str, encoder: NumberEncoder | None, is_unanimous: bool) -> None:
        spelling = self._spelling = encoder.spelling if encoder else Spelling()
        self._is_date = encoder is not None and encoder.role == "date"
        self._odd = OddCells(name, encoder) if encoder else None
        self._usual = spellings_of(encoder)
        # The doubts whose answer no other cell of these records can overturn.
        self._answers = set(spelling.settled) | {
            doubt
            for doubt in _DOUBTS
            if is_unanimous and {usual_answer(doubt, None, spelling.likely)[0]} == self._usual
        }
        # A bare number may be a fraction for a percentage, or any unit of time.
        self.takes_numbers = not self._is_date and spelling.unit not in ("%", DURATION)
        self._takes_digits = self.takes_numbers and self._usual == _POINTS and "point" in self._answers
        self._kind = "instant" if self._is_date else "duration" if spelling.unit == DURATION else None

    def __call__(self, cell: Any, notes: list[str]) -> float | None:
        """A number, or days since 1970. None is a gap."""
        if isinstance(cell, str):
            if self._takes_digits and cell.isascii() and cell.removeprefix("-").replace(".", "", 1).isdigit():
                return _bounded(float(cell))
            if not is_missing(text := cell.strip(SPACES)) and text not in self._spelling.marks:
                return _bounded(self._date(text) if self._is_date else self._number(text))
        elif cell is not None and cell_text(cell):
            kind, value = typed_value(cell) or (None, None)
            return _bounded(value if kind == ("number" if self.takes_numbers else self._kind) else None)
        if self._odd is None:
            raise NotPlain
        self._odd(cell, notes)
        return None

    def _number(self, text: str) -> float | None:
        number = read_number(text)
        if number is None or not (
            number.unit == self._spelling.unit or (self.takes_numbers and not number.unit)
        ):
            return None
        point, comma, _ = number
        doubt = "point" if abs(point or 0) < abs(comma or 0) else "comma"
        return self._chosen({"point": point, "comma": comma}, doubt)

    def _date(self, text: str) -> float | None:
        moment = read_date(text, self._spelling.first_year)
        return moment and self._chosen({"dmy": moment.dmy, "mdy": moment.mdy}, "order")

    def _chosen(self, readings: dict[str, float | None], doubt: str) -> float | None:
        """A cell that only the other spelling can read is evidence about its neighbours, so not plain."""
        first, second = readings.values()
        if first == second:
            return first
        if len(self._usual) != 1 or not (first is None or second is None or doubt in self._answers):
            return None
        return readings[next(iter(self._usual))]


def _bounded(value: float | None) -> float:
    if value is None or not -LARGEST <= value <= LARGEST:
        raise NotPlain
    return value
