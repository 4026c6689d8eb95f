"""Weighted statistics of X's columns.

With a million sparse columns they cost as much as a whole fit by `dual`, which does not need them. So there
they are worked out only on demand, and a few rows answer the questions that every fit asks.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from hingeline.base.arrays import is_sparse, namespace
from hingeline.base.threads import Team
from hingeline.data import matrix
from hingeline.data.block import Block, add_up
from hingeline.data.checks import non_finite_error
from hingeline.data.rows import MemoryRows, Rows, Sums
from hingeline.errors import InputError

# A squared mean over the variance, from which centring after a float32 product loses half its digits.
_OFFSET = 1e3
_GLIMPSED_ROWS = 32  # they seldom misjudge a variance tenfold

Moments = tuple[np.ndarray, np.ndarray]


class Columns:
    def __init__(
        self, total_weight: float, moments: Callable[[], Moments], glimpse: "Columns | None" = None
    ) -> None:
        """A `glimpse` is the same for a few rows, and the columns that they hold."""
        self.total_weight, self._measure, self._glimpse = total_weight, moments, glimpse

    @classmethod
    def of(cls, rows: Rows) -> "Columns":
        """Raises `InputError` at once if X has a value that is not finite."""
        if not (isinstance(rows, MemoryRows) and is_sparse(rows.whole.X) and rows.sum(_squares)[0] < np.inf):
            return _measured(rows)
        weights = rows.whole.weights
        return cls(float(weights.sum()), lambda: _measured(rows)._moments, _glimpse(rows.whole))

    @cached_property
    def _moments(self) -> Moments:
        return self._measure()

    @property
    def mean(self) -> np.ndarray:
        return self._moments[0]

    @property
    def variance(self) -> np.ndarray:
        """Exactly 0 for a constant column."""
        return self._moments[1]

    @property
    def roughly(self) -> "Columns":
        """Good for sums and maxima over the columns. It may leave columns out."""
        return self._glimpse or self

    @cached_property
    def far(self) -> np.ndarray:
        """The columns that lie far from 0 for their spread, constants among them."""
        if self._glimpse and not len(self._glimpse.beyond(_OFFSET / 10)):
            return np.zeros(0, np.intp)
        return self.beyond(_OFFSET)

    def beyond(self, offset: float) -> np.ndarray:
        return np.flatnonzero(self.mean**2 > offset * self.variance)

    def only(self, features: np.ndarray) -> "Columns | None":
        """None if they have not been worked out, as it costs less to do so for these alone."""
        if self._glimpse and "_moments" not in vars(self):
            return None
        moments = self.mean[features], self.variance[features]
        return Columns(self.total_weight, lambda: moments)


def _glimpse(whole: Block) -> Columns:
    """Rows at even steps of the summed weight, so a row is as likely to be seen as it is heavy."""
    running = np.cumsum(whole.weights)
    rows = np.searchsorted(running, running[-1] * (np.arange(_GLIMPSED_ROWS) + 0.5) / _GLIMPSED_ROWS)
    few = whole.sample(rows, np.ones(len(rows)))
    return _measured(MemoryRows.of(few._replace(X=few.X.without_empty_columns()), 1, Team()))


def _squares(block: Block) -> Sums:
    with np.errstate(all="ignore"):
        return (block.X.sum_of_squares(),)


def _measured(rows: Rows) -> Columns:
    """Sums are taken about a real row, which keeps their digits and makes a constant column's exactly 0."""
    origin = rows.first_weighted_row()
    first, second, total = rows.sum(partial(_sums_about, origin))
    if not np.isfinite(second).all():
        raise _bad_value_error(rows)
    offset, square = first / total, second / total
    moments = origin + offset, np.maximum(square - offset * offset, square * 1e-9)
    return Columns(float(total), lambda: moments)


def _sums_about(origin: np.ndarray, block: Block) -> Sums:
    chunks = [block] if is_sparse(block.X) else block.chunks(4)
    with np.errstate(all="ignore"):
        sums = add_up(matrix.moments(chunk.X, chunk.weights, origin) for chunk in chunks)
    return *sums, namespace(block.weights).sum(block.weights)


def _bad_value_error(rows: Rows) -> InputError:
    def search(block: Block) -> InputError | None:
        start = 0
        for chunk in block.chunks(1):
            if error := non_finite_error(chunk.X, start):
                return error
            start += chunk.X.shape[0]
        return None

    found = search(rows.whole) if isinstance(rows, MemoryRows) else None
    return found or InputError("X has NaN, infinity or values so large that their squares overflow")
