"""From values to places in a chart, and the round values that are marked along the way."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

_MOST_TICKS = 6
_CHARACTERS = 40  # that fit along a chart
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
# The calendar's units, each with its rough length in days.
_PERIODS = (("Y", 365.25), ("M", 30.4), ("D", 1.0), ("h", 1 / 24), ("m", 1 / 1440))


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    marks: dict[float, str]
    warp: Callable[[Any], Any] = np.asarray

    def share(self, values: Any) -> np.ndarray:
        """How far along it they lie, from 0 to 1."""
        low, high = self.warp(self.low), self.warp(self.high)
        return (self.warp(np.asarray(values, float)) - low) / (high - low)


def linear(title: str, values: Any, margin: float = 0.05, most: int = _MOST_TICKS) -> Axis:
    low, high = float(np.min(values)), float(np.max(values))
    spare = margin * (high - low) if high > low else 0.01 * abs(low) or 1
    low, high = low - spare, high + spare
    while True:
        marks = {value: written(value) for value in _round_values(low, high, most)}
        if most <= 2 or sum(len(text) + 2 for text in marks.values()) <= _CHARACTERS:
            return Axis(title, low, high, marks)
        most -= 1


def shares(title: str, high: float = 1.0) -> Axis:
    return Axis(
        title, 0, high, {value: f"{100 * value:.3g}%" for value in _round_values(0, high, _MOST_TICKS)}
    )


def logarithmic(title: str, values: Any) -> Axis:
    low, high = np.log10([np.min(values), np.max(values)])
    spare = max(0.05 * (high - low), (1.1 - (high - low)) / 2)  # so that a power of ten is in view
    low, high = low - spare, high + spare
    step = math.ceil((high - low) / _MOST_TICKS)
    marks = 10.0 ** np.arange(math.ceil(low / step) * step, high, step)
    if len(marks) < 3 and step == 1:
        marks = np.outer(10.0 ** np.arange(math.floor(low), high), [1, 3]).ravel()
    kept = [value for value in marks.tolist() if 10**low <= value <= 10**high]
    return Axis(title, 10**low, 10**high, {value: f"{value:g}" for value in kept}, np.log10)


def stretched(title: str, low: float, high: float, unit: float) -> Axis:
    """For a long tail: linear within `unit` of zero, and logarithmic beyond."""
    axis = Axis(title, low, high, {}, lambda values: np.arcsinh(values / unit))
    powers = 10.0 ** np.arange(math.floor(math.log10(max(-low, high))), math.log10(unit) - 2, -1)
    for value in [0.0, *np.outer([1, 3], np.outer(powers, [1, -1])).ravel().tolist()]:  # the roundest first
        text = written(value)
        if low <= value <= high and all(
            abs(axis.share(value) - axis.share(other)) * _CHARACTERS >= (len(text) + len(its)) / 2 + 2
            for other, its in axis.marks.items()
        ):
            axis.marks[value] = text
    return axis


def dates(title: str, low: float, high: float) -> Axis:
    """For days since 1970."""
    unit, length = next((each for each in _PERIODS if high - low >= 2 * each[1]), _PERIODS[-1])
    first, last = (np.datetime64(round(days * 86400), "s").astype(f"M8[{unit}]") for days in (low, high))
    moments = np.arange(first, last + 1, math.ceil((high - low) / length / (5 if unit == "Y" else 3)) or 1)
    days = (moments.astype("M8[s]").astype(float) / 86400).tolist()
    texts = np.datetime_as_string(moments.astype("M8[m]") if length < 1 else moments).tolist()
    marks = {
        day: text[5:].replace("T", " ") if length < 1 else text for day, text in zip(days, texts, strict=True)
    }
    return Axis(title, low, high, {day: text for day, text in marks.items() if low <= day <= high})


def written(value: float) -> str:
    """Short, so that several fit. Years stay whole."""
    size, suffix = next((each for each in _SUFFIXES if abs(value) >= max(each[0], 10_000)), (1, ""))
    return f"{value / size + 0.0:.15g}{suffix}"


def _round_values(low: float, high: float, most: int) -> list[float]:
    rough = (high - low) / most
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [count * step for count in range(first, last + 1)]
