"""Minibatch stochastic gradient descent on  Σ_i weight_i · loss(W x_i + b, y_i) + penalty(W).

This one class serves `lab.sgd`, `solver="sgd"` and `partial_fit`. A sparse step costs the batch's non-zeros
times the outputs: each column's penalty is shared out among the rows that hold it (Leblond, Pedregosa and
Lacoste-Julien 2017), and its momentum and average advance only when it is touched.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline.arrays import is_sparse
from hingeline.data.csr import Csr
from hingeline.lanes import width_for
from hingeline.penalty import Penalty, shrink
from hingeline.solvers import sgd_steps
from hingeline.solvers.sgd_batches import DenseBatch, DenseBatches, SparseBatch, SparseBatches
from hingeline.solvers.sgd_columns import ColumnStatistics

_REACH = 3.0  # about how far the default step moves a score, before it starts to decay
_INTERCEPT_REACH = 1.0
_RECENCY = 4.0  # the average is mostly of the last quarter of the steps
_SUBSTEPS = 4
_MOST_INFLUENCE = 2.0  # any more, and the substeps themselves would overshoot
_FORGET = 1.0


def default_batch_size(n_rows: int) -> int:
    """Large enough to repay a step's overhead, small enough to leave many steps in a pass."""
    return min(max(n_rows // 256, 8), 128)


def default_epochs(n_rows: int) -> int:
    """Small data needs more passes to get enough steps."""
    return min(max(math.ceil(60_000 / n_rows), 6), 500)


class Sgd:
    """The state of a run, advanced one pass at a time.

    With `step=None` the columns are centred and each gets its own decaying step, so nothing needs scaling or
    tuning. A number is the textbook step along the batch's estimate of the whole objective's gradient.
    `schedule` maps the passes made so far to a factor on either.
    """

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
        self.loss, self.penalty, self.fit_intercept = loss, penalty, fit_intercept
        self.batch_size, self.step, self.schedule, self.momentum = batch_size, step, schedule, momentum
        self.averaging = averaging
        self._random = np.random.default_rng(seed)
        self._statistics = ColumnStatistics(n_features)
        self._rows_visited = 0
        self._width = width_for(loss.n_outputs)

        # The intercept is the weight of a last column of zeros, which a centre of −1 turns into ones.
        self._centre = np.append(np.zeros(n_features), -1.0 if fit_intercept else 0.0)
        self._memory = np.zeros((n_features + 1, sgd_steps.MEMORY_WIDTH))
        shape = (n_features + 1, loss.n_outputs)
        # Arrays that a run does not use are never written to, and so take no memory.
        self._W, self._mean, self._velocity, self._pull = (np.zeros(shape) for _ in range(4))
        self._pull_limit = np.zeros((n_features + 1, 2))

    @property
    def coef(self) -> np.ndarray:
        return self._answer(slice(-1)).T

    @property
    def intercept(self) -> np.ndarray:
        centred = np.flatnonzero(self._centre)
        return -self._centre[centred] @ self._answer(centred)

    def _answer(self, columns: Any) -> np.ndarray:
        W = (self._mean if self.averaging else self._W)[columns]
        # An average is never exactly 0, so the last step says which weights L1 has removed.
        return np.where(self._W[columns] == 0, 0.0, W) if self.penalty.l1 else W.copy()

    def start_from(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        for W in (self._W, self._mean):
            W[:-1] = coef.T
            W[-1] = intercept + coef @ self._centre[:-1] if self.fit_intercept else 0.0

    def epoch(self, X: Any, labels: np.ndarray, weights: np.ndarray, new_rows: bool = True) -> None:
        """One shuffled pass. `new_rows` adds the rows to the objective; pass False when they come again."""
        rows = np.flatnonzero(weights)
        if len(rows) == 0:
            return
        sparse = is_sparse(X)
        if sparse and not isinstance(X, Csr):
            X = Csr.of(X)
        if new_rows or self._statistics.n_rows == 0:
            self._statistics.add(X, rows)
            if self.step is None:
                self._choose_units(sparse)

        batches = (SparseBatches if sparse else DenseBatches)(X, self._centre, self._statistics)
        size = self.batch_size or default_batch_size(self._statistics.n_rows)
        for chosen in np.array_split(self._random.permutation(rows), math.ceil(len(rows) / size)):
            self._take_step(batches.take(chosen), labels[chosen], weights[chosen, None])

    def _choose_units(self, sparse: bool) -> None:
        """Choose each column's centre and unit from the rows so far, leaving every score as it is."""
        density, centre = self._statistics.density(), self._centre[:-1]
        if self.fit_intercept:
            # Centring a sparse column that is at least half full no more than doubles its cost.
            wanted = np.where(density >= (0.5 if sparse else 0.0), self._statistics.mean(), 0.0)
            moved = np.flatnonzero(wanted != centre)
            for W in (self._W, self._mean):
                W[-1] += (wanted[moved] - centre[moved]) @ W[moved]
            centre[:] = wanted
        spread = self._statistics.spread(centre)
        row_length = math.sqrt(1 + density[spread > 0].sum())  # of a typical row, in these units
        self._memory[:, sgd_steps.UNIT] = np.append(spread * row_length / _REACH, 1 / _INTERCEPT_REACH)

    def _take_step(self, batch: DenseBatch | SparseBatch, labels: np.ndarray, weights: np.ndarray) -> None:
        columns, decays, n_rows = batch.columns, self.penalty.l2 * batch.shares, self._statistics.n_rows
        if self.step is None:
            gradient = batch.transposed_times(weights * self._careful_slopes(batch, decays, labels, weights))
            stiffness = np.empty(len(columns))
            sgd_steps.adapt(columns, decays, self._memory, gradient, stiffness, self._width)
        else:
            gradient = batch.transposed_times(
                weights * self.loss.gradient(batch.times(self._W[columns]), labels)
            )
            # The batch's gradient is a share of the whole, and the velocity below is a mean, not a sum.
            stiffness = np.full(len(columns), len(labels) / n_rows * (1 - self.momentum) / self.step)
        if self.schedule is not None:
            stiffness /= self.schedule(self._rows_visited / n_rows)
        if self.momentum:
            gradient = self.momentum * self._velocity[columns] + (1 - self.momentum) * gradient
            self._velocity[columns] = gradient

        sgd_steps.move(columns, decays, stiffness, gradient, self._W, self._width)
        if self.penalty.l1:
            self._pull_to_zero(columns, batch.shares, stiffness + decays)
        if self.averaging:
            sgd_steps.average(columns, _RECENCY, self._memory, self._W, self._mean, self._width)
        self._rows_visited += len(labels)

    def _careful_slopes(
        self, batch: DenseBatch | SparseBatch, decays: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The loss's gradient, averaged along the way that each row's own step will move its scores.

        A row then stops pushing when it reaches the margin (Karampatziakis and Langford 2011), which halves
        the passes needed on text, where a row has many of its columns to itself.
        """
        decayed, steps = np.empty((len(decays), self.loss.n_outputs)), np.empty(len(decays))
        sgd_steps.look_ahead(batch.columns, decays, self._memory, self._W, decayed, steps, self._width)
        scores = batch.times(decayed)
        influence = np.minimum(weights * batch.squares_times(steps)[:, None], _MOST_INFLUENCE)
        slopes = np.zeros_like(scores)
        for _ in range(_SUBSTEPS):
            slopes += self.loss.gradient(scores - influence * slopes, labels) / _SUBSTEPS
        return slopes

    def _pull_to_zero(self, columns: np.ndarray, shares: np.ndarray, stiffness: np.ndarray) -> None:
        """The L1 step. Pull that a weight at 0 did not need is saved against later noise, which keeps it at 0
        (Tsuruoka, Tsujii and Ananiadou 2009). The savings fade, so that an early mistake can be undone."""
        passes, limit = self._pull_limit[columns].T
        kept = passes / np.maximum(passes + _FORGET * shares, 1e-300)
        limit = kept * limit + self.penalty.l1 * shares
        self._pull_limit[columns] = np.column_stack([passes + shares, limit])
        pull, stiffness = kept[:, None] * self._pull[columns], stiffness[:, None]
        force = stiffness * self._W[columns] + pull
        left = shrink(force, limit[:, None])
        self._pull[columns] = force - left
        self._W[columns] = np.divide(left, stiffness, out=self._W[columns], where=stiffness > 0)
