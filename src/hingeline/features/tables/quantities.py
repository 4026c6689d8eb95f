"""Numbers and dates: missing values filled in and flagged, then scaled to mean 0 and variance 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from hingeline.features.tables.values import ValueReader, Values
from hingeline.readers.tables.table import Column, place
from hingeline.text import counted, quoted

_LONG_TAIL = 2.0  # the skewness of an exponential distribution
_WIDE_TABLE = 200  # pixels, spectra or embeddings, where twice the features cost more than they bring
MOST_MARKS = 3
_OFTEN = 0.25
_YEAR = 365.2425
_FURTHEST = 1e12  # standard deviations; float32 holds the square

# Each takes the values and the column's typical size.
_PARTS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "value": lambda values, _: values,
    "log": lambda values, size: np.arcsinh(values / size),
    "zero": lambda values, _: (values == 0).astype(float),
    "season sin": lambda days, _: np.sin(2 * np.pi * days / _YEAR),
    "season cos": lambda days, _: np.cos(2 * np.pi * days / _YEAR),
    "weekend": lambda days, _: ((days + 3) % 7 >= 5).astype(float),
    "hour sin": lambda days, _: np.sin(2 * np.pi * (days % 1)),
    "hour cos": lambda days, _: np.cos(2 * np.pi * (days % 1)),
}


def _middle(ascending: np.ndarray) -> float:
    return float(ascending[(len(ascending) - 1) // 2] + ascending[len(ascending) // 2]) / 2


def _varies(name: str, part: np.ndarray) -> bool:
    """Rounding error in a sine must not be scaled up into a feature."""
    return bool(np.ptp(part) > (0 if name == "value" else 1e-6) and part.std() > 0)


@dataclass
class NumberEncoder:
    parts: list[str]
    means: list[float]
    scales: list[float]
    median: float
    size: float  # where the logarithm takes over from the straight line through zero
    flags_missing: bool
    unit: str
    marks: list[str]  # the training table's own words for a missing value

    noun: ClassVar[str] = "number"

    def __post_init__(self) -> None:
        sizes = np.array([self.size, *self.scales], dtype=float)
        if not (set(self.parts) <= set(_PARTS) and len(self.parts) == len(self.means) == len(self.scales)):
            raise ValueError("a column's features do not match their scales")
        if not (np.isfinite([self.median, *self.means, *sizes]).all() and (sizes > 0).all()):
            raise ValueError("a column's scales are not positive numbers")

    @classmethod
    def learn(cls, reader: ValueReader, column: Column) -> Self:
        values = cls._read(reader, column)
        marks = column.take(values.unreadable).distinct[0] if len(values.unreadable) else []
        if len(marks) > MOST_MARKS or np.isnan(values.numbers).all():
            cls._refuse_if_mostly_unreadable(reader, column, values)
            marks = []
        known = np.sort(values.numbers[~np.isnan(values.numbers)])
        if not known.any():
            return cls([], [], [], 0.0, 1.0, 0 < len(known) < len(column), values.unit, marks)
        names = cls._parts_for(known, len(reader.table.columns))
        size = _middle(np.sort(np.abs(known[known != 0]))) if "log" in names else 1.0
        parts = {name: _PARTS[name](known, size) for name in names}
        parts = {name: part for name, part in parts.items() if _varies(name, part)}
        return cls(
            parts=list(parts),
            means=[float(part.mean()) for part in parts.values()],
            scales=[float(part.std()) for part in parts.values()],
            median=_middle(known),
            size=size,
            flags_missing=len(known) < len(column),
            unit=values.unit,
            marks=marks,
        )

    @classmethod
    def _refuse_if_mostly_unreadable(cls, reader: ValueReader, column: Column, values: Values) -> None:
        if len(values.unreadable) > np.count_nonzero(~np.isnan(values.numbers)):
            cause = f"is not a {cls.noun}, and nor are most of that column's cells"
            raise reader.table.error(column, int(values.unreadable[0]), cause)

    @staticmethod
    def _read(reader: ValueReader, column: Column) -> Values:
        return reader.numbers(column)

    @staticmethod
    def _parts_for(known: np.ndarray, n_columns: int) -> list[str]:
        """A long tail squeezes most rows together, so such a column gets its logarithm as well."""
        if n_columns > _WIDE_TABLE:
            return ["value"]
        standard = (known - known.mean()) / (known.std() or 1)
        is_skewed = abs(np.mean(standard * standard * standard)) > _LONG_TAIL
        if not is_skewed or np.count_nonzero(np.diff(known)) < 2:
            return ["value"]
        # Where zero is common it means "none at all", which is a step and not a small amount.
        return ["value", "log", "zero"] if np.mean(known == 0) > _OFTEN else ["value", "log"]

    @property
    def width(self) -> int:
        return len(self.parts) + self.flags_missing

    def encode(self, reader: ValueReader, column: Column, notes: list[str]) -> np.ndarray:
        values = self._read(reader, column)
        missing = np.isnan(values.numbers)
        self._check_unit(reader, column, values)
        self._report_unreadable(reader, column, values, notes)
        filled = np.where(missing, self.median, values.numbers)
        block = np.empty((len(column), self.width), dtype=np.float32)
        for index, (name, mean, scale) in enumerate(zip(self.parts, self.means, self.scales, strict=True)):
            reach = _FURTHEST * scale
            block[:, index] = (_PARTS[name](filled, self.size) - mean).clip(-reach, reach) / scale
        if self.flags_missing:
            block[:, -1] = missing
        elif count := int(missing.sum()) - len(values.unreadable):
            notes.append(
                f"{counted(count, 'missing value')} in {quoted(column.name)} took the training median"
            )
        return block

    def _check_unit(self, reader: ValueReader, column: Column, values: Values) -> None:
        if self.unit == "%" and not values.unit and self._are_fractions(values.numbers):
            cause = "may be a fraction, but the training data had percentages: write them as text, with %"
            raise reader.table.error(column, int(np.nanargmax(np.abs(values.numbers))), cause)
        if values.unit not in ("", self.unit) and (self.unit or values.unit == "%"):
            row = int(np.isnan(values.numbers).argmin())
            raise reader.table.error(
                column, row, f"is not in the unit of the training data ({self.unit or 'none'})"
            )

    def _are_fractions(self, numbers: np.ndarray) -> bool:
        """A workbook holds 40% as 0.4. Do these numbers suit a hundredth of the training values better?"""
        sizes = np.abs(numbers[~np.isnan(numbers)])
        if not sizes.any() or "value" not in self.parts:
            return False
        mean, scale = abs(self.means[0]), self.scales[0]
        largest_fraction = max(1, (mean + 4 * scale) / 100)
        return bool(sizes.mean() < math.hypot(mean, scale) / 10 and sizes.max() <= largest_fraction)

    def _report_unreadable(
        self, reader: ValueReader, column: Column, values: Values, notes: list[str]
    ) -> None:
        if count := len(values.unreadable):
            texts, codes = column.take(values.unreadable).distinct
            is_new = np.array([text not in self.marks for text in texts])[codes]
            self._refuse_if_mostly_unreadable(
                reader, column, values._replace(unreadable=values.unreadable[is_new])
            )
            row = int(values.unreadable[0])
            notes.append(
                f"{place(column, row)} is not a {self.noun}; {counted(count, 'such cell')} taken as missing"
            )

    def feature_name(self, column: str, index: int) -> str:
        part = [*self.parts, "missing"][index]
        return column if part == "value" else f"{column} ({part})"

    def describe(self) -> str:
        extras = dict.fromkeys(part.split()[0] for part in self.parts + ["missing"] * self.flags_missing)
        extras.pop("value", None)
        return f"(also features for: {', '.join(extras)})" if extras else ""


class DateEncoder(NumberEncoder):
    noun = "date"

    @staticmethod
    def _read(reader: ValueReader, column: Column) -> Values:
        return reader.days(column)

    @staticmethod
    def _parts_for(known: np.ndarray, n_columns: int) -> list[str]:
        """Seasons can be told from a trend only once they have come round."""
        seasons = ["season sin", "season cos"] if np.ptp(known) > 0.9 * _YEAR else []
        hours = ["hour sin", "hour cos"] if np.ptp(known % 1) > 1e-3 else []
        return ["value", *seasons, "weekend", *hours]
