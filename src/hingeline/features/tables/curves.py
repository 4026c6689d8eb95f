"""A column's curve is its straight line plus a hat function for each knot.

A hat rises from 0 at the knot before to its height at its own, and falls to 0 at the next. So a row has two
values a column however many knots there are, where ramps would have half as many as knots.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.base.arrays import to_dense
from hingeline.features.blocks import Block, Slots, SparseBlock, side_by_side
from hingeline.features.tables.knots import (
    FEWEST_KNOTS,
    borders,
    by_chance,
    even_knots,
    knot_count,
    with_jumps,
)
from hingeline.features.tables.quantities import NumberEncoder

MOST_CURVES = 256  # in a table; each triples what its column takes in memory
_WIDE = 64  # in a table of more numbers, at most so many get a curve if the labels can choose them
_ALL_KNOTS = 2048  # in a table: the solver factors a matrix of this width in a tenth of a second
_FEW_VALUES = 128  # in a long table, each has rows enough for a knot of its own
_SAMPLED_CELLS = 1 << 21
_NEAREST = 2**-10  # of their size: between nearer knots, a float32 would show its rounding
_DENSE_VALUES = 1 << 22  # a smaller matrix is not worth loading the sparse kernels for


@dataclass(frozen=True)
class Curve:
    knots: list[float]  # in the column's units
    height: float  # of the hats: the higher, the less a bend is penalised beside the line

    def __post_init__(self) -> None:
        if not (len(self.knots) > 1 and (np.diff(self.knots) > 0).all()):
            raise ValueError("a curve's knots do not rise")
        if not np.isfinite([*self.knots, self.height]).all():
            raise ValueError("a curve's knots are not finite")

    def hats(self, encoder: NumberEncoder, line: np.ndarray) -> Slots:
        """From the column's first feature, which is all that tuning has of it."""
        knots, last = encoder.line(np.array(self.knots)), len(self.knots) - 1

        def fill(rows: slice, values: np.ndarray, places: np.ndarray) -> None:
            along = np.interp(line[rows], knots, np.arange(last + 1))
            places[0] = np.minimum(along, last - 1)
            places[1] = places[0] + 1
            values[1] = (along - places[0]) * self.height
            values[0] = self.height - values[1]

        return Slots(2, fill)


def can_bend(encoder: object) -> bool:
    return (
        isinstance(encoder, NumberEncoder) and encoder.parts[:1] == ["value"] and len(encoder.landmarks) > 2
    )


def hat_count(lines: Mapping[int, NumberEncoder]) -> int:
    """Before the labels add any."""
    return min(
        _ALL_KNOTS, sum(min(len(each.counts), knot_count(np.array(each.counts))) for each in lines.values())
    )


def is_kept_dense(n_rows: int, width: int, n_numbers: int, n_curves: int) -> bool:
    """A sparse matrix takes twice the bytes for each value, and its products are slower."""
    return n_rows * width <= _DENSE_VALUES or width <= 2 * (n_numbers + 2 * n_curves)


def learn_curves(
    lines: Mapping[int, NumberEncoder],
    height: float,
    X: Any = None,
    labels: np.ndarray | None = None,
    supported: int | None = None,
) -> dict[int, Curve]:
    """For the `lines`, which are columns of X. `labels` are positions of classes, or −1 where hidden.

    A long table goes without them, and tells how many knots in all its rows have `supported`.
    """
    seen = np.flatnonzero(labels >= 0) if labels is not None else np.empty(0, int)
    seen = seen[:: 1 + len(seen) * len(lines) // _SAMPLED_CELLS]
    places = np.array(list(lines))
    if labels is not None and len(seen):
        classes, values = labels[seen], to_dense(X[seen][:, places])
        if len(places) > _WIDE:
            telling = _most_telling(values, classes)
            places, values = places[telling], values[:, telling]
    if not 0 < len(places) <= MOST_CURVES:
        return {}
    all_knots = _ALL_KNOTS if supported is None else min(supported, _ALL_KNOTS // 2)
    curves, most = {}, max(FEWEST_KNOTS, all_knots // len(places))
    for position, place in enumerate(places.tolist()):
        encoder = lines[place]
        counts, scaled = np.array(encoder.counts), encoder.line(np.array(encoder.landmarks)).astype(float)
        at_each = supported is not None and len(counts) <= min(most, _FEW_VALUES)
        knots = even_knots(counts, len(counts) if at_each else min(knot_count(counts), most))
        if len(seen) and 1 < len(knots) < len(counts):
            n_classes = classes.max() + 1
            cells = np.searchsorted(borders(scaled), values[:, position]) * n_classes + classes
            tally = np.bincount(cells, minlength=len(counts) * n_classes).reshape(-1, n_classes)
            knots = with_jumps(knots, scaled, tally, most)
        knots = knots[np.diff(scaled[knots], prepend=-np.inf) > _NEAREST * np.abs(scaled[knots])]
        if len(knots) > 1:
            curves[place] = Curve([encoder.landmarks[knot] for knot in knots], height)
    return curves


def _most_telling(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The columns whose values, or distances from the median, differ between classes by more than chance."""
    members = (classes == np.unique(classes)[:, None]).astype(np.float32)
    members /= np.sqrt(members.sum(axis=1, keepdims=True))
    total = np.zeros(values.shape[1])
    for part in (values, np.abs(values)):
        total += np.square(members @ (part - part.mean(axis=0))).sum(axis=0) / (part.var(axis=0) + 1e-30)
    strongest = np.argsort(-total, kind="stable")[:_WIDE]
    return np.sort(strongest[total[strongest] > by_chance(2 * (len(members) - 1), len(total))])


def with_hats(lines: Mapping[int, NumberEncoder], curves: Mapping[int, Curve], X: Any) -> Any:
    """X, and after it the hats of each curve."""
    if not curves:
        return X
    columns, is_dense = to_dense(X[:, list(curves)]).T, isinstance(X, np.ndarray)
    widths = [X.shape[1], *(len(curve.knots) for curve in curves.values())]
    stays_dense = is_dense and is_kept_dense(X.shape[0], sum(widths), len(lines), len(curves))
    blocks: list[Block | Slots] = [X if stays_dense else SparseBlock.of(X)]
    blocks += [curves[place].hats(lines[place], line) for place, line in zip(curves, columns, strict=True)]
    return side_by_side(blocks, widths, X.shape[0], stays_dense)
