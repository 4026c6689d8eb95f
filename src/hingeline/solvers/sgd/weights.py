"""SGD's weights, kept as sums so that a step need not touch the columns that its batch lacks.

This is regularised dual averaging (Xiao 2010). Let V be the sum of a column's negative gradients, `passes`
the number of times its whole penalty has been met, and `hold` one over its step size. Its weights are

    soft_threshold(V + hold · start, l1 · passes) / (hold + l2 · passes).

So L2's decay is a change to one number, the step ends as Pegasos's 1/(λt), and L1 gives exact zeros.
"""

from typing import Any

import numpy as np

from hingeline.base.jit import kernel
from hingeline.base.lanes import load, prefetch, store, width_for, zeros
from hingeline.data.csr import Csr
from hingeline.objective.penalty import Penalty
from hingeline.solvers.loops import shrunk

# What is kept for each column, side by side so that one cache line brings it all. A column's hold is its
# UNIT times the stiffness of the run. SHARE is the part of its penalty that comes with each of its values.
UNIT, CENTRE, SHARE, PASSES = range(4)
_CACHE_LINE = 8  # in float64s


class LazyWeights:
    def __init__(self, penalty: Penalty, n_features: int, n_outputs: int) -> None:
        self.penalty = penalty
        self.stiffness = self._divisor = 1.0
        self.columns = np.zeros((n_features, 4))
        self.columns[:, UNIT] = 1.0
        self.sums = np.zeros((n_features, n_outputs))
        self._start = np.zeros((0, n_outputs))  # no rows: zeros
        self._start_passes = 0.0
        self._all = np.arange(n_features)
        self._width = width_for(n_outputs)

    def start_from(self, W: np.ndarray, passes: float) -> None:
        """As if `passes` passes had led to W."""
        self._start = np.array(W, dtype=np.float64, order="C")
        self.columns[:, PASSES] = self._start_passes = passes
        self.sums[:] = passes * self.penalty.gradient(self._start)

    def share_penalty(self, counts: np.ndarray | int) -> None:
        """Spread each column's penalty over this many values. The more there are, the less has been met."""
        shares, before = 1 / np.maximum(counts, 1), self.columns[:, SHARE]
        if before[0]:
            self.columns[:, PASSES] = np.maximum(
                self.columns[:, PASSES] * shares / before, self._start_passes
            )
        self.columns[:, SHARE] = shares

    def read(self, which: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """These columns' weights, and their step sizes."""
        which = self._all if which is None else which
        W, steps = np.zeros((len(which), self.sums.shape[1])), np.empty(len(which))
        _blend(self._state(), which, 0.0, W, steps)
        return W, steps

    def blend(self, mean: np.ndarray, kept: float, which: np.ndarray | None = None) -> None:
        """mean = kept · mean + (1 − kept) · W"""
        _blend(self._state(), self._all if which is None else which, kept, mean, np.empty(len(mean)))

    def sparse_scores(self, X: Csr, rows: np.ndarray, ahead: float) -> tuple[np.ndarray, np.ndarray]:
        """X[rows]·W and Σ (x − centre)² · step, with each value's share of decay counted `ahead` times."""
        scores, influence = np.empty((len(rows), self.sums.shape[1])), np.empty(len(rows))
        _score(self._state(), X.arrays, rows, ahead, scores, influence, self._width)
        return scores, influence

    def decay(self, step: float) -> float:
        """For a step of a given size: the factor on its gradient that turns the sums into textbook SGD.

        It is the weights' divisor, which L2 makes grow geometrically, so old gradients fade.
        """
        if self._divisor > 1e100:  # the same weights, from numbers that are far from overflowing
            self.sums /= self._divisor
            self.columns[:, PASSES] /= self._divisor
            self.stiffness, self._divisor = max(self.stiffness / self._divisor, 1e-200), 1.0
        divisor, self._divisor = self._divisor, self._divisor * (1 + step * self.penalty.l2)
        return divisor

    def _state(self) -> tuple[Any, ...]:
        l2, l1 = float(self.penalty.l2), float(self.penalty.l1)
        return self.sums, self._start, self.columns, float(self.stiffness), l2, l1


@kernel
def _blend(state: Any, which: Any, kept: float, mean: Any, steps: Any) -> None:
    sums, start, columns, stiffness, l2, l1 = state
    for place in range(len(which)):
        j = np.uint64(which[place])
        hold, limit = columns[j, UNIT] * stiffness, l1 * columns[j, PASSES]
        steps[place] = 1 / (hold + l2 * columns[j, PASSES])
        factor = (1 - kept) * steps[place]
        for k in range(sums.shape[1]):
            summed = sums[j, k] + hold * start[j, k] if len(start) else sums[j, k]
            mean[place, k] = kept * mean[place, k] + factor * shrunk(summed, limit)


@kernel
def _score(state: Any, X: Any, rows: Any, ahead: float, scores: Any, influence: Any, width: Any) -> None:
    sums, start, columns, stiffness, l2, l1 = state
    data, indices, indptr = X
    longest = 0
    for row in rows:
        longest = max(longest, indptr[row + 1] - indptr[row])
    scratch = np.empty((longest, 3))
    for i in range(len(rows)):
        first, count = np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1] - indptr[rows[i]])
        for entry in range(first, first + count):  # waiting for memory is most of this kernel's time
            prefetch(columns, np.int64(indices[entry]) * columns.shape[1])
        total = 0.0
        for entry in range(count):
            j, x = indices[first + entry], data[first + entry]
            for k in range(0, sums.shape[1], _CACHE_LINE):
                prefetch(sums, np.int64(j) * sums.shape[1] + k)
            # A centred column must have the weights that `read` gives, or its centre would not cancel.
            passes = columns[j, PASSES] + (ahead * columns[j, SHARE] if columns[j, CENTRE] == 0 else 0.0)
            hold = columns[j, UNIT] * stiffness
            step = 1 / (hold + l2 * passes)
            total += (x - columns[j, CENTRE]) ** 2 * step
            scratch[entry, 0], scratch[entry, 1], scratch[entry, 2] = x * step, hold, l1 * passes
        influence[i] = total
        for k in range(0, sums.shape[1], len(width)):
            score = zeros(sums, width)
            for entry in range(count):
                summed = load(sums, indices[first + entry], k, width)
                if len(start):
                    summed += scratch[entry, 1] * load(start, indices[first + entry], k, width)
                if l1:
                    summed = shrunk(summed, scratch[entry, 2])
                score += scratch[entry, 0] * summed
            store(scores, i, k, score)
