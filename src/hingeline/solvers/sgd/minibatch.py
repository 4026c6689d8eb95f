"""Minibatch stochastic gradient descent on  Σ_i weight_i · loss(W x_i + b, y_i) + penalty(W).

This one class serves `lab.sgd`, `solver="sgd"` and `partial_fit`. The default step is AdaGrad's (Duchi,
Hazan and Singer 2011), on centred columns and in each column's own unit.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.data.csr import Csr
from hingeline.objective.penalty import Penalty
from hingeline.solvers.sgd import default_batch_size
from hingeline.solvers.sgd.average import Average
from hingeline.solvers.sgd.batches import DenseBatches, SparseBatches
from hingeline.solvers.sgd.columns import ColumnStatistics
from hingeline.solvers.sgd.weights import CENTRE, UNIT, LazyWeights

_REACH = 6.0  # about how far the default step moves a score, before it starts to decay
_COLD_ROWS, _WARM_ROWS = 32, 1000  # the default step starts as if it had decayed over this many rows
_STOPS = np.array([0.2, 0.4, 0.6])[:, None, None]  # where on a row's way its gradient is taken again
_CAUTION = 1.5  # a power, found by trial: at 1, a fit of a hundred classes still loses points
_CENTRED_DENSITY = 0.5  # centring a sparse column that is this full no more than doubles its cost
_LEAST_INFLUENCE, _MOST_INFLUENCE = 0.05, 2.0  # below, stops change nothing; above, they land far too far


class Sgd:
    """The state of a run, advanced one pass at a time.

    `step=None` needs neither tuning nor scaled columns. A number is the textbook step along the batch's
    estimate of the whole objective's gradient. `schedule` maps the passes so far to a factor on either.
    """

    _penalty_is_met = False

    def __init__(
        self,
        loss: Any,
        penalty: Penalty,
        n_features: int,
        fit_intercept: bool = True,
        *,
        batch_size: int | None = None,
        step: float | None = None,
        schedule: Callable[[float], float] | None = None,
        momentum: float = 0.0,
        averaging: bool = True,
        seed: int = 0,
    ) -> None:
        self.loss, self.fit_intercept, self.batch_size = loss, fit_intercept, batch_size
        self.step, self.schedule, self.momentum = step, schedule, momentum
        self._random = np.random.default_rng(seed)
        self._statistics = ColumnStatistics(n_features)
        self._weights = LazyWeights(penalty, n_features, loss.n_outputs)
        self._b = np.zeros(loss.n_outputs)  # the intercept of the centred columns; changed in place
        self._b_stiffness, self._cost_met = 1.0, 0.0
        self._rows_before, self._rows_visited = _COLD_ROWS, 0

        self._velocity = np.zeros((n_features if momentum else 0, loss.n_outputs))
        self._b_velocity = np.zeros(loss.n_outputs)
        self._average = Average(self._weights, self._b, enabled=averaging)

    @property
    def coef(self) -> np.ndarray:
        return self._average.weights(np.arange(len(self._weights.columns))).T

    @property
    def intercept(self) -> np.ndarray:
        centre = self._weights.columns[:, CENTRE]
        centred = np.flatnonzero(centre)
        return self._average.b() - centre[centred] @ self._average.weights(centred)

    @property
    def rough_objective(self) -> float:
        """What the last pass's rows cost as they were met, plus the penalty. It takes no further pass."""
        return self._cost_met + self._average.rough_penalty()

    def reseed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def use_penalty(self, penalty: Penalty) -> None:
        """Between passes. The weights follow at once, as they are worked out from sums of gradients."""
        if penalty != self._weights.penalty:
            self._weights.penalty = penalty
            self._average.forget()

    def start_from(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        """Before the first pass."""
        self._weights.start_from(coef.T, passes=1.0 if self.step is None else 0.0)
        self._b[:] = intercept if self.fit_intercept else 0.0
        self._rows_before = _WARM_ROWS

    def carry_on(self, coef: np.ndarray, intercept: np.ndarray, n_rows: int | None) -> None:
        """Start from the fit of `n_rows` rows that will not come again, and keep their share of the say."""
        self.start_from(coef, intercept)
        self._penalty_is_met = True  # met again, it would halve the weights of a rare column
        n_rows = n_rows or _WARM_ROWS
        self._average.start_from(n_rows)
        # Under a joint hinge a wrong row has a slope for every rival. That is rare after a fit, so the step
        # cannot learn of it in time.
        slope = self.loss.gradient(np.zeros((1, self.loss.n_outputs)), np.zeros(1, np.intp))
        self._rows_before = max(_COLD_ROWS, round(n_rows * np.vdot(slope, slope) ** _CAUTION))

    def epoch(self, X: Any, labels: np.ndarray, weights: np.ndarray, new_rows: bool = True) -> None:
        """One shuffled pass. `new_rows` adds the rows to the objective; pass False when they come again."""
        self._cost_met = 0.0
        rows = np.flatnonzero(weights)
        if len(rows) == 0:
            return
        sparse = is_sparse(X)
        if sparse and not isinstance(X, Csr):
            X = Csr.of(X)
        if self._rows_visited == 0 and self.step is None:
            typical = math.sqrt(np.mean(np.square(weights[rows])) * self._rows_before)
            self._weights.stiffness = self._b_stiffness = typical
        if new_rows or self._rows_visited == 0:
            self._statistics.add(X, rows)
            if not self._penalty_is_met:
                self._weights.share_penalty(self._statistics.counts if sparse else self._statistics.n_rows)
            if self.step is None:
                self._choose_units(sparse)

        n_rows, row_values = self._statistics.n_rows, X.nnz / X.shape[0] if sparse else X.shape[1]
        batches = (SparseBatches if sparse else DenseBatches)(X, self._weights)
        n_batches = math.ceil(len(rows) / (self.batch_size or default_batch_size(n_rows)))
        for batch in np.array_split(self._random.permutation(rows), n_batches):
            self._take_step(batches, batch, labels[batch], weights[batch, None])
            self._rows_visited += len(batch)
            self._average.advance(len(batch), len(batch) * row_values)

    def _choose_units(self, sparse: bool) -> None:
        """Each column's centre and unit, from the rows so far."""
        density, columns = self._statistics.density(), self._weights.columns
        if self.fit_intercept:
            centre = np.where(density >= (_CENTRED_DENSITY if sparse else 0.0), self._statistics.mean(), 0.0)
            moved = np.flatnonzero(centre != columns[:, CENTRE])
            shift = centre[moved] - columns[moved, CENTRE]
            self._b += shift @ self._weights.read(moved)[0]
            self._average.recentre(moved, shift)
            columns[:, CENTRE] = centre
        spread = self._statistics.spread(columns[:, CENTRE])
        row_length = math.sqrt(1 + density[spread > 0].sum())  # of a typical row, in units of spread
        # A column's gradients are about spread · √density times the rows' slopes, which `stiffness` sums up.
        unit = spread**2 * np.sqrt(density) * row_length / _REACH
        columns[:, UNIT] = np.where(unit > 1e-200, unit, 1 + columns[:, CENTRE] ** 2)

    def _take_step(self, batches: Any, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        lazy, n_rows = self._weights, self._statistics.n_rows
        times = 1.0 if self.schedule is None else float(self.schedule(self._rows_visited / n_rows))
        if self.step is None:
            slopes = weights * self._careful_slopes(batches, rows, labels, weights, times)
            b_slope = slopes.sum(axis=0)
            lazy.stiffness = math.hypot(lazy.stiffness, math.sqrt(np.vdot(slopes, slopes)))
            self._b_stiffness = math.hypot(self._b_stiffness, math.sqrt(b_slope @ b_slope))
            b_step = times / self._b_stiffness
        else:
            slopes = weights * self.loss.gradient(batches.scores(rows, 0.0)[0] + self._b, labels)
            b_slope = slopes.sum(axis=0)
            # The batch's gradient is a share of the whole, and the velocity is a mean where books have a sum.
            b_step = times * self.step / (1 - self.momentum) * n_rows / len(rows)
            times = b_step * lazy.decay(b_step * len(rows) / n_rows)

        if self.momentum:
            columns = batches.columns(rows)
            self._velocity[columns] *= self.momentum
            batches.add(rows, (1 - self.momentum) * slopes, times, self._velocity)
            lazy.sums[columns] -= times * self._velocity[columns]
            b_slope = self._b_velocity = self.momentum * self._b_velocity + (1 - self.momentum) * b_slope
        else:
            batches.add(rows, -times * slopes, times, lazy.sums)
        if self.fit_intercept:
            self._b -= b_step * b_slope

    def _careful_slopes(
        self, batches: Any, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, times: float
    ) -> np.ndarray:
        """The loss's gradient, averaged along the way that each row's own step will move its scores.

        A row then stops pushing when it reaches the margin (Karampatziakis and Langford 2011). That halves
        the passes needed on text, where a row has many of its columns to itself.
        """
        scores, influence = batches.scores(rows, times)
        scores += self._b
        self._cost_met += float(self.loss.value(scores, labels) @ weights[:, 0])
        slopes = self.loss.gradient(scores, labels)
        reach = np.minimum(times * weights * influence[:, None], _MOST_INFLUENCE)
        if reach.max() < _LEAST_INFLUENCE:
            return slopes
        along = (scores - _STOPS * (reach * slopes)).reshape(-1, scores.shape[1])
        later = self.loss.gradient(along, np.concatenate([labels] * len(_STOPS)))
        return (slopes + later.reshape(-1, *scores.shape).sum(axis=0)) / (1 + len(_STOPS))
