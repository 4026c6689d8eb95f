"""Numbers and dates: missing values filled in and flagged, then centred and scaled to variance 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Self

import numpy as np

from hingeline.base.wording import counted, quoted
from hingeline.errors import Caution
from hingeline.features.tables.knots import landmarks_of
from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.values import YEAR, ValueReader
from hingeline.readers.tables.cells import is_missing, is_quantity
from hingeline.readers.tables.findings import Finding
from hingeline.readers.tables.table import SECONDS_A_DAY, Column, Table

# Landmarks are where a curve may bend, and what `inspect` knows of the training rows. All are in the file.
_LANDMARKS, _ALL_LANDMARKS, _ROWS_A_LANDMARK = (8, 256), 1 << 16, 5
_WILD = 10  # times the range of the other values: so far out, one cell would set the column's scale
FURTHEST = 1e12  # standard deviations; float32 holds the square

# Each takes the values and the column's typical size. Only models of format 1 have `log` and `zero`.
PARTS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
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


def _on_gaps(name: str, found: Finding) -> str:
    return Caution(
        f"{counted(found.counts['gaps'], 'missing value')} in {quoted(name)} took the training median"
    )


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
    landmarks: list[float] = field(default_factory=list)  # rising; format 1 has none
    counts: list[int] = field(default_factory=list)  # of the training rows nearest to each
    n_missing: int = 0
    flat_ends: bool = False  # whether the line stops at the first and last landmarks

    role: ClassVar[str] = "number"

    def __post_init__(self) -> None:
        sizes = np.array([self.size, *self.scales], dtype=float)
        if not (set(self.parts) <= set(PARTS) and len(self.parts) == len(self.means) == len(self.scales)):
            raise ValueError("a column's features do not match their scales")
        places = [self.median, *self.means, *(end for end in (self.floor, self.ceiling) if end is not None)]
        if not (np.isfinite([*places, *sizes]).all() and (sizes > 0).all()):
            raise ValueError("a column's scales are not positive numbers")
        marks, counts = np.array(self.landmarks, float), np.array([*self.counts, self.n_missing], float)
        is_sound = (
            np.isfinite([*self.landmarks, *counts]).all() and (np.diff(marks) > 0).all() and counts.min() >= 0
        )
        if not (is_sound and len(marks) == len(self.counts) >= self.flat_ends):
            raise ValueError("a column's landmarks do not rise, or do not match their counts")

    @classmethod
    def learn(cls, reader: ValueReader, column: Column, curves: bool) -> tuple[Self, np.ndarray]:
        spelling, values = reader.learn(column, cls.role)
        known = np.sort(values)[: len(values) - np.count_nonzero(np.isnan(values))]
        encoder = cls([], [], [], 0.0, 1.0, 0 < len(known) < len(column), spelling)
        encoder.n_missing = len(values) - len(known)
        if len(known):
            different = known[np.r_[True, known[1:] > known[:-1]]]
            floor, encoder.ceiling = _ceiling(-different[::-1]), _ceiling(different)
            encoder.median, encoder.floor = _middle(known), floor and -floor
            most = min(len(known) // _ROWS_A_LANDMARK, _ALL_LANDMARKS // len(reader.table.columns))
            marks, counts = landmarks_of(encoder.part("value", known), int(np.clip(most, *_LANDMARKS)))
            for name in cls._parts_for(known):
                if _varies(name, part := encoder.part(name, known)) and (scale := float(part.std())):
                    encoder.parts.append(name)
                    # Round the mean of a long tail, a float32 could not tell the usual values apart.
                    encoder.means.append(encoder.median if curves and name == "value" else float(part.mean()))
                    encoder.scales.append(scale)
            encoder.landmarks, encoder.counts, encoder.flat_ends = marks.tolist(), counts.tolist(), curves
        return encoder, encoder.features(values)

    @staticmethod
    def _parts_for(known: np.ndarray) -> list[str]:
        return ["value"]

    @property
    def width(self) -> int:
        return len(self.parts) + self.flags_missing

    @property
    def ends(self) -> tuple[float | None, float | None]:
        """Beyond which the line is flat."""
        return (self.landmarks[0], self.landmarks[-1]) if self.flat_ends else (self.floor, self.ceiling)

    def part(self, name: str, values: np.ndarray) -> np.ndarray:
        if name == "value" and self.ends != (None, None):
            return np.clip(values, *self.ends)
        return PARTS[name](values, self.size)

    def line(self, values: np.ndarray) -> np.ndarray:
        """The first feature."""
        return ((self.part("value", values) - self.means[0]) / self.scales[0]).astype(np.float32)

    def features(self, values: np.ndarray) -> np.ndarray:
        missing = np.isnan(values)
        filled = np.where(missing, self.median, values) if missing.any() else values
        block = np.empty((len(values), self.width), dtype=np.float32)
        for index, (name, mean, scale) in enumerate(zip(self.parts, self.means, self.scales, strict=True)):
            reach = FURTHEST * scale
            centred = self.part(name, filled) - mean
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
            self._report_fractions(
                reader.table, column, np.where(reader.readings(column).units == "", values, np.nan)
            )
        rows = np.flatnonzero(np.isnan(values) & (not self.flags_missing))  # some are noted as unreadable
        if len(rows) and (count := sum(map(is_missing, column.take(rows).texts()))):
            reader.table.report((column.name, "gaps"), partial(_on_gaps, column.name), gaps=count)
        return self.features(values)

    def _report_fractions(self, table: Table, column: Column, numbers: np.ndarray) -> None:
        """A workbook holds 40% as 0.4. Do these numbers suit a hundredth of the training values better?"""
        sizes = np.abs(numbers[~np.isnan(numbers)])
        if not len(sizes) or "value" not in self.parts:
            return
        mean, scale = abs(self.means[0]), self.scales[0]

        def verdict(found: Finding) -> None:
            if (
                0 < found.counts["total"] / found.counts["cells"] < math.hypot(mean, scale) / 10
                and not found.counts["large"]
            ):
                cause = "may be a fraction, but the training data had percentages: write them as text, with %"
                raise found.error("largest", cause)

        firsts = {"largest": column.at(int(np.nanargmax(np.abs(numbers))))} if sizes.any() else {}
        n_large = (sizes > max(1, (mean + 4 * scale) / 100)).sum()
        table.report(
            (column.name, "fractions"), verdict, firsts, total=sizes.sum(), cells=len(sizes), large=n_large
        )

    @staticmethod
    def written(value: float) -> str:
        return f"{value:.10g}"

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
    def _parts_for(known: np.ndarray) -> list[str]:
        """Seasons can be told from a trend only once they have come round."""
        seasons = ["season sin", "season cos"] if np.ptp(known) > 0.9 * YEAR else []
        hours = ["hour sin", "hour cos"] if np.ptp(known % 1) > 1e-3 else []
        return ["value", *seasons, "weekend", *hours]

    @staticmethod
    def written(value: float) -> str:
        moment = np.datetime64(round(value * SECONDS_A_DAY), "s")
        return str(moment).removesuffix("T00:00:00").replace("T", " ")
