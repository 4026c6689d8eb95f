"""An average of SGD's recent steps, which has far less noise than the last step alone."""

import numpy as np

from hingeline.solvers.sgd.weights import LazyWeights

_RECENCY = 5  # step t counts as t^(this − 1), so the wild first steps are soon forgotten
_RECENCY_AFTER_A_FIT = 2  # its first steps stand for the fit, which is not to be forgotten
_VALUES_PER_UPDATE = 8  # for each column. An update reads all of W, so on sparse data it must be seldom.


class Average:
    """Follows `weights` and `b`. If it is not `enabled` it stores nothing, and answers with the last step."""

    _recency = _RECENCY

    def __init__(self, weights: LazyWeights, b: np.ndarray, *, enabled: bool) -> None:
        self._last, self._last_b, self._enabled = weights, b, enabled
        self._stored, self._stored_b = np.zeros(weights.sums.shape), np.zeros(len(b))
        self._rows, self._rows_stored, self._values_since = 0, 0, 0.0

    def start_from(self, n_rows: int) -> None:
        """Count the present weights as the steps of this many rows."""
        self._stored, self._stored_b = self._last.read()[0], self._last_b.copy()
        self._rows = self._rows_stored = n_rows
        self._recency = _RECENCY_AFTER_A_FIT

    def forget(self) -> None:
        """Drop the steps so far, which were towards another objective."""
        self._rows = self._rows_stored = 0

    def advance(self, n_rows: int, n_values: float) -> None:
        """After a step on a batch of this size."""
        self._rows += n_rows
        self._values_since += n_values
        if self._enabled and self._values_since >= _VALUES_PER_UPDATE * len(self._stored):
            self._last.blend(self._stored, self._kept())
            self._stored_b = self.b()
            self._rows_stored, self._values_since = self._rows, 0.0

    def weights(self, columns: np.ndarray) -> np.ndarray:
        W = self._stored.take(columns, axis=0)
        self._last.blend(W, self._kept(), columns)
        if self._last.penalty.kinked:  # an average is never exactly 0, so the last step says which are
            W[self._last.read(columns)[0] == 0] = 0.0
        return W

    def b(self) -> np.ndarray:
        return self._kept() * self._stored_b + (1 - self._kept()) * self._last_b

    def rough_penalty(self) -> float:
        return self._last.penalty.value(self._stored if self._rows_stored else self._last.read()[0])

    def recentre(self, columns: np.ndarray, shift: np.ndarray) -> None:
        """Keep the scores as they are while these columns' centres move."""
        self._stored_b += shift @ self._stored[columns]

    def _kept(self) -> float:
        """The weight of what is stored, against the steps since."""
        return (self._rows_stored / max(self._rows, 1)) ** self._recency
