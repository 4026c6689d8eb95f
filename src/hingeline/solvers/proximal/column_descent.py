"""Coordinate descent on a quadratic plus an L1 term, where a visit to a weight walks its sparse column.

The gradient is slope + added·x + columnsᵀ·moved. For one class, `moved` is the columns times the change of x.
For a joint loss it is h·Δz, and `coupling` is the `Curvature` with each row's c·Δz and m·Δz.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.lanes import prefetch
from hingeline.base.shrinking import shrunk
from hingeline.solvers.loops import random_below

# After the first, longer steps suit correlated columns.
_RELAXATION, _PLAIN_ROUNDS = 1.2, 2
_PUSH = 1.6  # times the step that just meets a bound: landing inside it, the pushes soon come to an end
_LONGEST_REST = 63  # rounds, as a mask of bits; a weight at rest must still notice when the others move
_VISIT, _SCAN = 20, 1  # in values walked: a visit's own cost, and that of passing over a weight at rest


class Lasso(NamedTuple):
    """An entry for each weight, but for `moved`, which is (outputs, rows)."""

    data: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    outputs: np.ndarray
    slope: np.ndarray
    added: np.ndarray
    diagonal: np.ndarray
    thresholds: np.ndarray
    x: np.ndarray
    moved: np.ndarray


class Tally(NamedTuple):
    """What the last visit to each weight found, and room for the order of a round."""

    violations: np.ndarray
    gains: np.ndarray
    rests: np.ndarray
    due: np.ndarray
    progress: np.ndarray  # the rounds so far, and the last one's gain for each value walked

    @classmethod
    def of(cls, count: int) -> "Tally":
        return cls(np.zeros(count), np.zeros(count), np.zeros(count, np.int64), np.arange(count), np.zeros(2))


@bare_kernel
def descend(lasso: Any, coupling: Any, tally: Any, enough: float, settled: float, most_sweeps: int) -> Any:
    """Until the violations add up to `enough`, or times the weights' sizes to `settled`.

    Says which are so, and gives the work and about what it gained.
    The slow directions lie mostly among short columns, such as rare words that come together. So a weight
    that gains less than most, for its column's length, sits out ever more rounds.
    """
    violations, gains, rests, due, progress = tally
    count, random, sweep = len(due), np.uint64(progress[0]), 0.0
    for at in range(count):
        sweep += _cost(lasso, at)
    turn, work, typical, gained = int(progress[0]), 0.0, progress[1], 0.0
    while True:
        n_due = 0
        for at in range(count):
            if (turn + at) & rests[at] == 0:  # put it at a random place among those due
                random, place = random_below(random, n_due + 1)
                due[n_due] = due[place]
                due[place] = at
                n_due += 1
        for place in range(n_due):
            at = due[place]
            _prefetch(lasso, due, place, n_due)
            second = lasso.diagonal[at] / (1.0 if turn < _PLAIN_ROUNDS else _RELAXATION)
            gradient = _loss_gradient(lasso, coupling, at) + lasso.added[at] * lasso.x[at]
            target = shrunk(lasso.x[at] - gradient / second, lasso.thresholds[at] / second)
            change, lasso.x[at] = target - lasso.x[at], target
            if change != 0:
                _shift(lasso, coupling, None, at, change)
            violations[at], gains[at] = abs(change) * second, change * change * second
            is_busy = gains[at] > typical * _cost(lasso, at)
            rests[at] = rests[at] >> 2 if is_busy else min(2 * rests[at] + 1, _LONGEST_REST)
            work, gained = work + _cost(lasso, at), gained + gains[at] / 2
        total = weighted = gain = 0.0
        for at in range(count):
            total += violations[at]
            weighted += violations[at] * abs(lasso.x[at]) * (lasso.thresholds[at] > 0)
            gain += gains[at]
        turn, work, typical = turn + 1, work + _SCAN * count, gain / sweep
        if total <= enough or weighted <= settled or not work < most_sweeps * sweep:
            progress[0], progress[1] = turn, typical
            return total <= enough, weighted <= settled, work, gained


@bare_kernel
def push_into_bounds(
    lasso: Any, coupling: Any, limits: Any, order: Any, slack: float, most_sweeps: int
) -> None:
    """Change `moved`, but not x, until no gradient is beyond its threshold by more than `slack`.

    These are projections of the dual point on the constraints that it breaks (Agmon; Motzkin and Schoenberg,
    1954). The certificate then pays for the mean violation, and not, by scaling all down, for the worst.
    `limits` is the least and the most for each row of `moved`, or None.
    """
    for _ in range(most_sweeps):
        is_inside = True
        for place in range(len(order)):
            at = order[place]
            _prefetch(lasso, order, place, len(order))
            gradient, bound = _loss_gradient(lasso, coupling, at), lasso.thresholds[at]
            if abs(gradient) > bound + slack:
                size = min(_PUSH * (abs(gradient) - bound), abs(gradient))  # no further than to 0
                _shift(lasso, coupling, limits, at, -np.sign(gradient) * size / lasso.diagonal[at])
                is_inside &= bound == 0
        if is_inside:
            break


@bare_inline
def _prefetch(lasso: Any, order: Any, place: int, count: int) -> None:
    """The order is random, so the processor cannot foresee these reads."""
    near, far = order[min(place + 2, count - 1)], order[min(place + 5, count - 1)]
    prefetch(lasso.starts, far)
    for offset in (0, 8, 16):
        prefetch(lasso.data, np.int64(lasso.starts[near]) + offset)
    prefetch(lasso.rows, lasso.starts[near])
    prefetch(lasso.stops, near)
    prefetch(lasso.slope, near)
    prefetch(lasso.diagonal, near)


@bare_inline
def _cost(lasso: Any, at: int) -> float:
    return float(lasso.stops[at] - lasso.starts[at]) + _VISIT


@bare_inline
def _loss_gradient(lasso: Any, coupling: Any, at: int) -> float:
    data, rows, output = lasso.data, lasso.rows, lasso.outputs[at]
    entries, moved = range(lasso.starts[at], lasso.stops[at]), lasso.moved[output]
    gradient = lasso.slope[at]
    for entry in entries:
        gradient += data[entry] * moved[rows[entry]]
    if coupling is not None:
        m, c, along_c, along_m = coupling[1][output], coupling[2][output], coupling[3], coupling[4]
        for entry in entries:
            row = rows[entry]
            gradient -= data[entry] * (m[row] * along_c[row] + c[row] * along_m[row])
    return gradient


@bare_inline
def _shift(lasso: Any, coupling: Any, limits: Any, at: int, change: float) -> None:
    """Carry a change of one weight to the rows."""
    data, rows, output = lasso.data, lasso.rows, lasso.outputs[at]
    moved = lasso.moved[output]
    for entry in range(lasso.starts[at], lasso.stops[at]):
        row, shift = rows[entry], change * data[entry]
        if coupling is not None:
            moved[row] += shift * coupling[0][output, row]
            coupling[3][row] += shift * coupling[2][output, row]
            coupling[4][row] += shift * coupling[1][output, row]
        elif limits is not None:
            moved[row] = min(max(moved[row] + shift, limits[row, 0]), limits[row, 1])
        else:
            moved[row] += shift
