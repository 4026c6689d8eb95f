"""Each column's effect in its own units, measured from the average training row."""

import calendar
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from hingeline.data.labels import label_names
from hingeline.features.tables.values import YEAR
from hingeline.fitted import Fitted
from hingeline.model.folded import Folded
from hingeline.model.folded.functions import Lookup, Quantity

# A date's cycles: their names, the places at which each is shown, and those places in days since 1970.
_CYCLES = {
    "season": (list(calendar.month_abbr[1:]), (np.arange(12) + 0.5) * YEAR / 12),
    "weekend": (["weekday", "weekend"], np.array([0.0, 2.0])),
    "hour": ([f"{hour:02}:00" for hour in range(24)], np.arange(24) / 24),
}
_DEVIATIONS = np.linspace(-2, 2, 9)


@dataclass(frozen=True)
class Effect:
    """A curve through its `points`, or a table. Only a date has several: its trend and each cycle."""

    column: str
    cycle: str | None  # season, weekend or hour
    kind: Literal["number", "date", "category"]
    size: float  # the standard deviation over the training rows, as a root mean square over the outputs
    values: list[str]  # as a person writes them
    points: np.ndarray | None  # of a curve: numbers, or days since 1970. It is straight between them
    scores: np.ndarray  # (values, outputs)
    shares: np.ndarray | None  # of the training rows at, or nearest to, each value; format 1 kept none
    missing: np.ndarray | None = None  # the scores of a gap, if training had any

    @property
    def name(self) -> str:
        return f"{self.column} ({self.cycle})" if self.cycle else self.column

    def to_json(self) -> dict[str, Any]:
        fields = vars(self).items()
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in fields}


def effects_of(folded: Folded) -> list[Effect]:
    """The largest first. Free text has none."""
    effects = []
    for name, function in folded.functions.items():
        if isinstance(function, Lookup):
            effects.append(_table(name, function))
        elif isinstance(function, Quantity):
            effects += [_curve(name, function), *_cycles(name, function)]
    return sorted(effects, key=lambda effect: -effect.size)


def scored_classes(fitted: Fitted) -> list[str]:
    """What each output speaks for."""
    return label_names(fitted.classes)[-len(fitted.intercept) :]


def average(function: Lookup | Quantity) -> np.ndarray:
    """Over the training rows. A date's cycles are centred already."""
    return _moments(*_sample(function))[0]


def _sample(function: Lookup | Quantity) -> tuple[np.ndarray, np.ndarray]:
    """Scores that stand for the training rows, and how many rows each stands for."""
    if isinstance(function, Lookup):
        encoder = function.encoder
        return function.scores[: encoder.width], np.array(encoder.counts or [1] * encoder.width, float)
    values, counts = _landmarks(function)
    return _trend(function)(np.r_[values, np.nan]), np.r_[counts, function.encoder.n_missing]


def _moments(scores: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    mean = counts @ scores / (counts.sum() or 1)
    return mean, float(np.sqrt(np.mean(counts @ (scores - mean) ** 2) / (counts.sum() or 1)))


def _trend(function: Quantity) -> Quantity:
    return replace(function, terms=[term for term in function.terms if term.part.split()[0] not in _CYCLES])


def _landmarks(function: Quantity) -> tuple[np.ndarray, np.ndarray]:
    """Format 1 kept only means and scales, so its columns are taken to be normal, or their logarithms."""
    encoder = function.encoder
    if encoder.landmarks:
        return np.array(encoder.landmarks), np.array(encoder.counts, float)
    if "value" not in encoder.parts:
        return np.array([encoder.median]), np.ones(1)
    at = encoder.parts.index("log") if "log" in encoder.parts else 0
    values = encoder.means[at] + encoder.scales[at] * _DEVIATIONS
    return encoder.size * np.sinh(values) if at else values, np.exp(-(_DEVIATIONS**2) / 2)


def _table(name: str, function: Lookup) -> Effect:
    encoder, (scores, counts) = function.encoder, _sample(function)
    mean, size = _moments(scores, counts)
    values = [level or "(empty)" for level in encoder.levels] + ["(rare or new)"] * encoder.pools_rare
    shares = counts / (counts.sum() or 1) if encoder.counts else None
    return Effect(name, None, "category", size, values, None, scores - mean, shares)


def _curve(name: str, function: Quantity) -> Effect:
    encoder, trend, (marks, counts) = function.encoder, _trend(function), _landmarks(function)
    mean, size = _moments(*_sample(function))
    points = function.knots if len(function.knots) else np.unique(marks[[0, -1]])
    shares = None
    if encoder.landmarks:
        nearest = np.rint(np.interp(marks, points, np.arange(len(points)))).astype(int)
        shares = np.bincount(nearest, counts, len(points)) / ((counts.sum() + encoder.n_missing) or 1)
    else:
        points = marks
    missing = trend.missing - mean if encoder.flags_missing else None
    kind: Any = encoder.role
    values = [encoder.written(point) for point in points.tolist()]
    for end, limit, words in ((0, encoder.floor, "or less"), (-1, encoder.ceiling, "or more")):
        values[end] += f" {words}" if points[end] == limit else ""
    return Effect(name, None, kind, size, values, points, trend(points) - mean, shares, missing)


def _cycles(name: str, function: Quantity) -> list[Effect]:
    effects, scales = [], dict(zip(function.encoder.parts, function.encoder.scales, strict=True))
    for cycle, (values, days) in _CYCLES.items():
        if terms := [term for term in function.terms if term.part.split()[0] == cycle]:
            size = float(np.sqrt(sum(np.mean((term.weights * scales[term.part]) ** 2) for term in terms)))
            scores = np.sum([term(days) for term in terms], axis=0)
            effects.append(Effect(name, cycle, "category", size, values, None, scores, None))
    return effects
