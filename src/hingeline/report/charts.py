"""Where the marks of each chart go. The template draws them as SVG."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hingeline.fitted import Fitted

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 505, 14, 236  # the plot area, in a 520 × 280 picture
_SMALLEST_GAP = 1e-16  # a gap of exactly 0 has no place on a logarithmic axis
_MOST_POINTS = 400


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    start: float  # pixels
    end: float
    log: bool

    @classmethod
    def around(cls, title: str, values: np.ndarray, start: float, end: float, *, log: bool = False) -> "Axis":
        values = np.log10(values) if log else values
        margin = 0.05 * np.ptp(values) or (0.5 if log else 0.01 * abs(values[0]) or 1)
        if log:
            margin = max(margin, (1.1 - np.ptp(values)) / 2)  # so that a power of ten is in view
        return cls(title, values.min() - margin, values.max() + margin, start, end, log)

    def at(self, values: np.ndarray | float) -> np.ndarray:
        share = ((np.log10(values) if self.log else np.asarray(values)) - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """A few round values, each with its place."""
        rough = (self.high - self.low) / 7
        power = 10 ** math.floor(math.log10(rough))
        step = math.ceil(rough) if self.log else next(m * power for m in (1, 2, 5, 10) if m * power >= rough)
        marks = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * float(step)
        if self.log and len(marks) < 3:
            marks = (np.arange(math.floor(self.low), self.high)[:, None] + np.log10([1, 2, 5])).ravel()
            marks = marks[(self.low <= marks) & (marks <= self.high)]
        return [(float(self.at(value)), f"{value:g}") for value in (10**marks if self.log else marks)]


class Chart(NamedTuple):
    x: Axis
    y: Axis
    points: list[tuple[float, float, str]]  # with the text to show on hover
    band: list[tuple[float, float]]
    rule: tuple[float, float, float, float, str]  # a dashed line, and its caption


def tuning_chart(fitted: Fitted) -> Chart | None:
    """The mean held-out score at each C, inside the range over the folds."""
    if fitted.curve is None:
        return None
    kept = np.isfinite(fitted.curve.scores).any(axis=1)
    if not kept.any():
        return None
    Cs, scores = fitted.curve.Cs[kept], np.ma.masked_invalid(fitted.curve.scores[kept])
    means, lows, highs = scores.mean(axis=1).data, scores.min(axis=1).data, scores.max(axis=1).data
    C = fitted.settings.C
    x = Axis.around("C", np.r_[Cs, C], _LEFT, _RIGHT, log=True)
    y = Axis.around(f"held-out {fitted.curve.scoring.replace('_', ' ')}", np.r_[lows, highs], _BOTTOM, _TOP)
    hints = [f"C = {value:.3g}: {mean:.4f}" for value, mean in zip(Cs, means, strict=True)]
    band = zip(x.at(np.r_[Cs, Cs[::-1]]).tolist(), y.at(np.r_[lows, highs[::-1]]).tolist(), strict=True)
    rule = (float(x.at(C)), _TOP, float(x.at(C)), _BOTTOM, f"chosen C = {C:.3g}")
    return Chart(x, y, _points(x.at(Cs), y.at(means), hints), list(band), rule)


def gap_chart(fitted: Fitted) -> Chart | None:
    """Against time or, for a loaded model, whose file holds no timings, against the iteration."""
    history = [entry for entry in fitted.history if math.isfinite(entry.gap)]
    if not history:
        return None
    history = history[: -1 : math.ceil(len(history) / _MOST_POINTS)] + history[-1:]
    iterations, seconds, _, gaps = np.array(history, dtype=float).T
    title, times = ("seconds", seconds) if np.isfinite(seconds).all() else ("iteration", iterations)
    gaps, tol = np.maximum(gaps, _SMALLEST_GAP), fitted.settings.tol
    x = Axis.around(title, np.r_[0, times], _LEFT, _RIGHT)
    y = Axis.around("duality gap", np.r_[gaps, tol], _BOTTOM, _TOP, log=True)
    hints = [f"iteration {entry.iteration}: {entry.gap:.1e}" for entry in history]
    rule = (_LEFT, float(y.at(tol)), _RIGHT, float(y.at(tol)), f"tol = {tol:g}")
    return Chart(x, y, _points(x.at(times), y.at(gaps), hints), [], rule)


def _points(xs: np.ndarray, ys: np.ndarray, hints: list[str]) -> list[tuple[float, float, str]]:
    return list(zip(xs.tolist(), ys.tolist(), hints, strict=True))
