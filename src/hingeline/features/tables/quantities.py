"""Numbers and dates: missing values filled in and flagged, then scaled to mean 0 and variance 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from hingeline.base.wording import counted, quoted
from hingeline.errors import Caution
from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.values import YEAR, ValueReader
from hingeline.readers.tables.cells import is_missing, is_quantity
from hingeline.readers.tables.table import Column

_LONG_TAIL = 2.0  # the skewness of an exponential distribution
_WIDE_TABLE = 200  # pixels, spectra or embeddings, where twice the features cost more than they bring
_OFTEN = 0.25
_WILD = 10  # times the range of the other values: so far out, one cell would set the column's scale
_FURTHEST = 1e12  # standard deviations; float32 holds the square

# Each takes the values and the column's typical size.
_PARTS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "value": lambda values, _: values,
    "log": lambda values, size: np.arcsinh(values / size),
    "zero": lambda values, _: (values == 0).astype(float),
    "season sin": lambda days, _: np.sin(2 * np.pi * days / YEAR),
    "season cos": lambda days, _: np.cos(2 * np.pi * days / YEAR),
    "weekend": lambda days, _: ((days + 3) % 7 >= 5).astype(float),
    "hour sin": lambda days, _: np.sin(2 * np.pi * (days % 1)),
    "hour cos": lambda days, _: np.cos(2 * np.pi * (days % 1)),
}


def _middle(ascending: np.ndarray) -> float:
    return float(ascending[(len(ascending) - 1) // 2] + ascending[len(ascending) // 2]) / 2


def _varies(name: str, part: np.ndarray) -> bool:
    """Rounding error in a sine must not be scaled up into a feature."""
    return bool(np.ptp(part) > (0 if name == "value" else 1e-6))


def _ceiling(ascending: np.ndarray) -> float | None:
    """Where to cut off the highest of these different values, if a gulf parts them from the rest."""
    tail = max(1, len(ascending) // 10)
    low, top = ascending[tail if len(ascending) > 2 * tail + 1 else 0], ascending[-tail - 1 :]
    shores = top[:-1][(top[:-1] > low) & (np.diff(top) > _WILD * (top[:-1] - low))]
    return float(2 * shores[0] - low) if len(shores) else None


@dataclass
class NumberEncoder:
    parts: list[str]
    means: list[float]
    scales: list[float]
    median: float
    size: float  # where the logarithm takes over from the straight line through zero
    flags_missing: bool
    spelling: Spelling
    floor: float | None = None  # of the straight line, where training had wild values
    ceiling: float | None = None

    role: ClassVar[str] = "number"

    def __post_init__(self) -> None:
        sizes = np.array([self.size, *self.scales], dtype=float)
        if not (set(self.parts) <= set(_PARTS) and len(self.parts) == len(self.means) == len(self.scales)):
            raise ValueError("a column's features do not match their scales")
        places = [self.median, self.floor or 0, self.ceiling or 0, *self.means]
        if not (np.isfinite([*places, *sizes]).all() and (sizes > 0).all()):
            raise ValueError("a column's scales are not positive numbers")

    @classmethod
    def learn(cls, reader: ValueReader, column: Column) -> tuple[Self, np.ndarray]:
        spelling, values = reader.learn(column, cls.role)
        known = np.sort(values)[: len(values) - np.count_nonzero(np.isnan(values))]
        encoder = cls([], [], [], 0.0, 1.0, 0 < len(known) < len(column), spelling)
        if known.any():
            different = known[np.r_[True, known[1:] > known[:-1]]]
            floor, encoder.ceiling = _ceiling(-different[::-1]), _ceiling(different)
            encoder.median, encoder.floor = _middle(known), floor and -floor
            names = cls._parts_for(known, len(reader.table.columns))
            encoder.size = _middle(np.sort(np.abs(known[known != 0]))) if "log" in names else 1.0
            for name in names:
                if _varies(name, part := encoder._part(name, known)) and (scale := float(part.std())):
                    encoder.parts.append(name)
                    encoder.means.append(float(part.mean()))
                    encoder.scales.append(scale)
        return encoder, encoder.features(values)

    @staticmethod
    def _parts_for(known: np.ndarray, n_columns: int) -> list[str]:
        """A long tail squeezes most rows together, so such a column gets its logarithm as well."""
        if n_columns > _WIDE_TABLE:
            return ["value"]
        standard = (known - known.mean()) / (known.std() or 1)
        is_skewed = abs(np.einsum("i,i,i", standard, standard, standard)) > _LONG_TAIL * len(known)
        if not is_skewed or np.count_nonzero(np.diff(known)) < 2:
            return ["value"]
        # Where zero is common it means "none at all", which is a step and not a small amount.
        return ["value", "log", "zero"] if np.mean(known == 0) > _OFTEN else ["value", "log"]

    @property
    def width(self) -> int:
        return len(self.parts) + self.flags_missing

    def _part(self, name: str, values: np.ndarray) -> np.ndarray:
        if name == "value" and (self.floor, self.ceiling) != (None, None):
            return np.clip(values, self.floor, self.ceiling)
        return _PARTS[name](values, self.size)

    def features(self, values: np.ndarray) -> np.ndarray:
        missing = np.isnan(values)
        filled = np.where(missing, self.median, values) if missing.any() else values
        block = np.empty((len(values), self.width), dtype=np.float32)
        for index, (name, mean, scale) in enumerate(zip(self.parts, self.means, self.scales, strict=True)):
            reach = _FURTHEST * scale
            centred = self._part(name, filled) - mean
            np.divide(
                centred.clip(-reach, reach, out=centred), scale, out=block[:, index], casting="same_kind"
            )
        if self.flags_missing:
            block[:, -1] = missing
        return block

    def knows(self, text: str) -> bool:
        return is_quantity(text) or text in self.spelling.marks

    def encode(self, reader: ValueReader, column: Column) -> np.ndarray:
        values = reader.read(column, self.role, self.spelling)
        if self.spelling.unit == "%":
            bare = np.where(reader.readings(column).units == "", values, np.nan)
            if self._are_fractions(bare):
                cause = "may be a fraction, but the training data had percentages: write them as text, with %"
                raise reader.table.error(column, int(np.nanargmax(np.abs(bare))), cause)
        rows = np.flatnonzero(np.isnan(values) & (not self.flags_missing))  # some are noted as unreadable
        if len(rows) and (count := sum(map(is_missing, column.take(rows).texts()))):
            gaps = f"{counted(count, 'missing value')} in {quoted(column.name)}"
            reader.table.notes.append(Caution(f"{gaps} took the training median"))
        return self.features(values)

    def _are_fractions(self, numbers: np.ndarray) -> bool:
        """A workbook holds 40% as 0.4. Do these numbers suit a hundredth of the training values better?"""
        sizes = np.abs(numbers[~np.isnan(numbers)])
        if not sizes.any() or "value" not in self.parts:
            return False
        mean, scale = abs(self.means[0]), self.scales[0]
        largest_fraction = max(1, (mean + 4 * scale) / 100)
        return bool(sizes.mean() < math.hypot(mean, scale) / 10 and sizes.max() <= largest_fraction)

    def feature_name(self, column: str, index: int) -> str:
        part = [*self.parts, "missing"][index]
        return column if part == "value" else f"{column} ({part})"

    def describe(self) -> str:
        extras = dict.fromkeys(part.split()[0] for part in self.parts + ["missing"] * self.flags_missing)
        extras.pop("value", None)
        wild = "with wild values cut off " * ((self.floor, self.ceiling) != (None, None))
        return wild + (f"(also features for: {', '.join(extras)})" if extras else "")


class DateEncoder(NumberEncoder):
    role = "date"

    @staticmethod
    def _parts_for(known: np.ndarray, n_columns: int) -> list[str]:
        """Seasons can be told from a trend only once they have come round."""
        seasons = ["season sin", "season cos"] if np.ptp(known) > 0.9 * YEAR else []
        hours = ["hour sin", "hour cos"] if np.ptp(known % 1) > 1e-3 else []
        return ["value", *seasons, "weekend", *hours]
