"""Where the marks of each chart go. The template draws them as SVG."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hingeline.fitted import Fitted
from hingeline.report import axes
from hingeline.report.axes import Axis
from hingeline.report.wording import clipped, percent
from hingeline.results.evaluation import Evaluation

_SMALLEST_GAP = 1e-16  # a gap of exactly 0 has no place on a logarithmic axis
_MOST_POINTS = 100

Point = tuple[float, float]


class Mark(NamedTuple):
    x: float
    y: float
    text: str


@dataclass
class Chart:
    """In pixels of a picture that is about as wide as a phone, so that its text is never scaled far."""

    x: Axis
    y: Axis
    height: int = 290
    lines: list[list[Point]] = field(default_factory=list)
    dots: list[Mark] = field(default_factory=list)  # their text shows on hover
    band: list[Point] = field(default_factory=list)
    guide: list[Point] = field(default_factory=list)  # a dashed line to compare with
    caption: Mark | None = None  # the guide's
    chosen: Mark | None = None
    other: Mark | None = None  # a point to compare it with
    bars: list[tuple[float, float]] = field(default_factory=list)  # along the foot: a place and a height

    width, left, right, top = 340, 62, 324, 10

    @property
    def bottom(self) -> int:
        return self.height - 40

    def across(self, values: Any) -> Any:
        return np.round(self.left + self.x.share(values) * (self.right - self.left), 1).tolist()

    def up(self, values: Any) -> Any:
        return np.round(self.bottom + self.y.share(values) * (self.top - self.bottom), 1).tolist()

    def points(self, xs: Any, ys: Any) -> list[Point]:
        return list(zip(self.across(xs), self.up(ys), strict=True))

    def mark(self, x: float, y: float, text: str) -> Mark:
        return Mark(self.across(x), self.up(y), text)

    def plot(self, xs: Any, ys: Any, hints: list[str]) -> None:
        self.lines.append(self.points(xs, ys))
        self.dots += map(self.mark, xs, ys, hints)


def roc_chart(scores: Evaluation) -> Chart | None:
    if (curves := scores.curves) is None or (positive := scores.positive) is None:
        return None
    chart = Chart(axes.shares("false alarms, as a share of the others"), axes.shares("found (recall)"))
    chart.lines = [chart.points(np.r_[0, curves.false_positive_rate], np.r_[0, curves.recall])]
    chart.guide, chart.caption = chart.points([0, 1], [0, 1]), chart.mark(0.52, 0.42, "guessing")
    alarms, found = 1 - scores.recall[1 - positive], scores.recall[positive]
    chart.chosen = chart.mark(
        alarms, found, f"in use: {percent(found, 0)} found, {percent(alarms, 0)} false alarms"
    )
    return chart


def precision_recall_chart(scores: Evaluation, held_out: dict[str, float]) -> Chart | None:
    """A curve of training rows flatters, so it is drawn with the point that held-out rows reached."""
    if (curves := scores.curves) is None or (positive := scores.positive) is None:
        return None
    chart = Chart(axes.shares("found (recall)"), axes.shares("answers that are right (precision)"))
    chart.lines = [chart.points(np.r_[0, curves.recall], np.r_[curves.precision[0], curves.precision])]
    rate = curves.precision[-1]
    chart.guide = chart.points([0, 1], [rate, rate])
    chart.caption = chart.mark(0.02, rate + (0.02 if rate < 0.1 else -0.06), "guessing")

    def point(name: str, found: float, right: float) -> Mark:
        return chart.mark(found, right, f"{name}: {percent(found, 0)} found, {percent(right, 0)} right")

    if not math.isnan(scores.precision[positive]):
        chart.chosen = point("in use", scores.recall[positive], scores.precision[positive])
    if "precision" in held_out and "recall" in held_out:
        chart.other = point("held-out", held_out["recall"], held_out["precision"])
    return chart


def calibration_chart(scores: Evaluation) -> Chart | None:
    if scores.calibration is None:
        return None
    promised, observed, _ = scores.calibration
    high = min(1.0, 1.25 * max(promised.max(), observed.max())) or 1.0  # rare events stay near 0
    chart = Chart(axes.shares("the chance that it gave", high), axes.shares("how often that came true", high))
    chart.guide = chart.points([0, high], [0, high])
    hints = [f"gave {percent(p)}, true for {percent(o)}" for p, o in zip(promised, observed, strict=True)]
    chart.plot(promised, observed, hints)
    return chart


def tuning_chart(fitted: Fitted) -> Chart | None:
    """The mean held-out score at each C, inside the range over the folds."""
    if fitted.curve is None:
        return None
    kept = np.isfinite(fitted.curve.scores).any(axis=1)
    if kept.sum() < 2:
        return None
    Cs, scores = fitted.curve.Cs[kept], np.ma.masked_invalid(fitted.curve.scores[kept])
    means, lows, highs = scores.mean(axis=1).data, scores.min(axis=1).data, scores.max(axis=1).data
    C, title = fitted.settings.C, clipped(fitted.curve.scoring.replace("_", " "), 30)
    chart = Chart(axes.logarithmic("C", np.r_[Cs, C]), axes.linear(title, np.r_[lows, highs]), 230)
    chart.plot(Cs, means, [f"C = {value:.3g}: {mean:.4f}" for value, mean in zip(Cs, means, strict=True)])
    chart.band = chart.points(np.r_[Cs, Cs[::-1]], np.r_[lows, highs[::-1]])
    chart.chosen = chart.mark(C, float(np.interp(np.log(C), np.log(Cs), means)), f"chosen: {C:.3g}")
    return chart


def gap_chart(fitted: Fitted) -> Chart | None:
    """Against time or, for a loaded model, whose file holds no timings, against the step."""
    history = [entry for entry in fitted.history if math.isfinite(entry.gap)]
    if not history or fitted.is_multilabel:  # that of tags only counts the labels that are done
        return None
    history = history[: -1 : math.ceil(len(history) / _MOST_POINTS)] + history[-1:]
    steps, seconds, _, gaps = np.array(history, dtype=float).T
    title, times = ("seconds", seconds) if np.isfinite(seconds).all() else ("step", steps)
    gaps, tol = np.maximum(gaps, _SMALLEST_GAP), max(fitted.settings.tol, _SMALLEST_GAP)
    chart = Chart(axes.linear(title, np.r_[0, times]), axes.logarithmic("duality gap", np.r_[gaps, tol]), 230)
    chart.plot(times, gaps, [f"step {entry.iteration}: {entry.gap:.1e}" for entry in history])
    chart.guide = chart.points([chart.x.low, chart.x.high], [tol, tol])
    chart.caption = Mark(chart.left + 6, chart.up(tol) - 5, "tolerance")
    return chart
