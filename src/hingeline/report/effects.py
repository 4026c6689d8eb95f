"""A table model's columns, each as a curve or a table of values in its own units."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hingeline.model.folded.effects import Effect
from hingeline.report import axes
from hingeline.report.axes import Axis
from hingeline.report.charts import Chart
from hingeline.report.evidence import Evidence

MOST_COLUMNS = 24
_MOST_VALUES = 16
_MOST_KNOTS_LISTED = 16
_MOST_CLASSES = 6  # colours that can be told apart
_CROWDED = 0.15  # of an axis: with most of its rows in so little, a curve needs a stretched scale
_BAR_HEIGHT = 16
_MOST_LOG_ODDS = 700  # that can be raised without overflow
_FACTORS = (1.01, 1.1, 1.5, 2, 3, 10, 100, 1_000)  # from one mark on an axis of odds to the next


class Value(NamedTuple):
    name: str
    share: float | None  # of the training rows
    amounts: list[tuple[str, float]]  # for each class: as written, and as a share of the card's reach


class Card(NamedTuple):
    name: str
    influence: float  # as a share of the largest
    classes: list[str]
    chart: Chart | None
    values: list[Value]
    missing: Value | None
    n_hidden: int  # values


class Effects(NamedTuple):
    cards: list[Card]
    n_columns: int
    has_text: bool  # whether some columns are free text, which has no one effect
    as_odds: bool


def column_effects(evidence: Evidence) -> Effects | None:
    model, names = evidence.model, evidence.scores.classes
    if model.recipe.kind != "table" or not (effects := [each for each in model.effects() if each.size > 0]):
        return None
    fitted, positive = model.fitted, getattr(evidence.scores, "positive", None)
    as_odds = positive is not None and fitted.sharpness is not None
    factor = (-1 if positive == 0 else 1) * (fitted.sharpness if as_odds and fitted.sharpness else 1)
    classes = names if positive is None else [names[positive]]
    cards = [_card(effect, effects[0].size, classes, factor, as_odds) for effect in effects[:MOST_COLUMNS]]
    has_text = any(column.role == "text" for _, column in getattr(model.recipe, "placed", ()))
    return Effects(cards, len(effects), has_text, as_odds)


def _card(effect: Effect, largest: float, classes: list[str], factor: float, as_odds: bool) -> Card:
    weights = np.ones(len(effect.values)) if effect.shares is None else effect.shares
    outputs = np.sort(np.argsort(-(weights @ effect.scores**2), kind="stable")[:_MOST_CLASSES])
    scores = factor * effect.scores[:, outputs]
    # A floor from the strongest column, so that a slight effect also looks slight.
    least = abs(factor) * largest
    reach = max(least, np.abs(scores).max())

    def value(name: str, share: float | None, amounts: np.ndarray) -> Value:
        return Value(name, share, [(_amount(each, as_odds), each / reach) for each in amounts.tolist()])

    places, chart = np.arange(len(scores)), None
    if effect.points is not None:
        chart = _curve(effect, effect.points, scores, least, as_odds) if np.ptp(effect.points) else None
        places = np.unique(np.linspace(0, len(scores) - 1, _MOST_KNOTS_LISTED).round().astype(int))
    elif effect.cycle and len(places) > 2:
        chart = _curve(effect, places, scores, least, as_odds)
    elif not effect.cycle:
        places = np.sort(np.argsort(-weights * np.square(scores).sum(axis=1), kind="stable")[:_MOST_VALUES])
        places = places[np.argsort(-(scores[:, 0] if len(outputs) == 1 else weights)[places], kind="stable")]
    has_shares = effect.shares is not None and effect.points is None
    return Card(
        name=effect.name,
        influence=effect.size / largest,
        classes=[classes[output] for output in outputs],
        chart=chart,
        values=[value(effect.values[at], weights[at] if has_shares else None, scores[at]) for at in places],
        missing=None
        if effect.missing is None
        else value("(missing)", None, factor * effect.missing[outputs]),
        n_hidden=0 if effect.points is not None else len(scores) - len(places),
    )


def _amount(score: float, as_odds: bool) -> str:
    if not as_odds:
        return f"{score:+z.2f}".replace("-", "−")
    times = math.exp(min(score, _MOST_LOG_ODDS))
    return (
        f"×{times:.2f}"
        if 0.095 < times < 1.95
        else _factor(float(f"{math.exp(min(abs(score), _MOST_LOG_ODDS)):.2g}"), score < 0)
    )


def _curve(effect: Effect, points: np.ndarray, scores: np.ndarray, least: float, as_odds: bool) -> Chart:
    ends = min(scores.min(), -least), max(scores.max(), least)
    y = _odds_axis(*ends) if as_odds else axes.linear("score", ends)
    chart = Chart(_column_axis(effect, points), replace(y, low=y.low - 0.1 * (y.high - y.low)), 220)
    # It is straight between its knots, which a stretched axis bends.
    between = np.linspace(points[:-1], points[1:], 1 if chart.x.warp is np.asarray else 6, endpoint=False)
    xs = np.r_[between.T.ravel(), points[-1]]
    chart.lines = [chart.points(xs, np.interp(xs, points, each)) for each in scores.T]
    chart.guide = chart.points(points[[0, -1]], [0, 0])
    if effect.shares is not None and len(points) > 2:
        heights = (_BAR_HEIGHT * effect.shares / effect.shares.max()).round(1).tolist()
        chart.bars = list(zip(chart.across(points), heights, strict=True))
    return chart


def _column_axis(effect: Effect, points: np.ndarray) -> Axis:
    if effect.cycle:
        return Axis("", 0, points[-1], dict(list(enumerate(effect.values))[:: len(points) // 4]))
    if effect.kind == "date":
        return axes.dates("", points[0], points[-1])
    rows = (np.ones(len(points)) if effect.shares is None else effect.shares) * (points != 0)
    if len(points) > 3 and rows.any():
        small, large = np.quantile(np.abs(points), [0.25, 0.75], weights=rows, method="inverted_cdf")
        if large < _CROWDED * np.ptp(points):
            return axes.stretched("small values are spread out", points[0], points[-1], small)
    axis = axes.linear("", points, margin=0)
    whole = {value: text for value, text in axis.marks.items() if float(value).is_integer()}
    return replace(axis, marks=whole) if (points % 1 == 0).all() else axis


def _odds_axis(low: float, high: float) -> Axis:
    """For log-odds, marked as the factors that they put on the odds."""
    axis = axes.linear("odds", [low, high])
    span = axis.high - axis.low
    step = next((each for each in _FACTORS if span / math.log(each) <= 6), None)
    if step is None:
        return axes.linear("log-odds", [low, high])
    counts = range(math.ceil(axis.low / math.log(step)), math.floor(axis.high / math.log(step)) + 1)
    marks = {count * math.log(step): _factor(step ** abs(count), count < 0) for count in counts}
    return Axis("odds", axis.low, axis.high, marks)


def _factor(times: float, is_inverse: bool) -> str:
    """A division sign would be taken for a plus."""
    if is_inverse and times < 2:
        return f"×{1 / times:.2f}"
    return f"×{'1/' * is_inverse}{axes.written(float(f'{times:.3g}'))}"
