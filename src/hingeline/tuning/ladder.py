"""Where the useful values of C lie, from the scale of X.

They are rungs of one fixed ladder, so that rounding in X does not move them.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from hingeline.base.arrays import like, namespace
from hingeline.data import matrix
from hingeline.data.block import Block
from hingeline.data.rows import Sums
from hingeline.objective.losses.forms import one_hot
from hingeline.objective.problem import Problem

_STEPS_A_DECADE = 2
_THAWED_COLUMNS = 100
_MUCH_SMALLER = 100  # a ratio of spreads that is worth a pass over X to look into
_MOST_ROTATED_COLUMNS = 200
_SAMPLED_ROWS = 10_000
_COLLINEAR = 1e-11  # an eigenvalue of the correlations that is only rounding error


def rung(step: int) -> float:
    return 10 ** (step / _STEPS_A_DECADE)


def step_of(C: float) -> int:
    return round(_STEPS_A_DECADE * math.log10(C))


class Range(NamedTuple):
    """Steps of the ladder. A plateau before `thawed` says nothing: a small column may hold all the signal."""

    first: int  # the model begins to fit
    thawed: int  # the smaller directions too are free of the penalty
    skipped: int = 0  # steps from the first that were too low for a like problem

    @classmethod
    def of(cls, problem: Problem, n_classes: int, unit_weight: float) -> "Range":
        spread = problem.spread[problem.spread > 0]
        if not len(spread):
            return cls(0, 0)
        n_rows, l1 = problem.columns.total_weight / unit_weight, problem.l1_ratio
        if problem.shape[0] <= min(_MOST_ROTATED_COLUMNS, n_rows / 5) and n_classes <= _MOST_ROTATED_COLUMNS:
            small = _telling_spreads(problem, n_classes, n_rows).min(initial=spread.max())
        else:
            small = np.sort(spread)[-_THAWED_COLUMNS:][0]
            if spread.min() < small / _MUCH_SMALLER:
                small = _strongest_spreads(problem, n_classes, n_rows).min(initial=small)
        first = (1 - l1) / spread.sum() + l1 / math.sqrt(n_rows * spread.max())
        thawed = 10 * (1 - l1) / (n_rows * small) + 3 * l1 / math.sqrt(n_rows * small)
        return cls(*(step_of(C / unit_weight) for C in (first, thawed)))

    def rescaled(self, old: Problem, new: Problem) -> "Range":
        """For other features of the same rows. Where they are larger, the same fits come at a lower C."""
        if not (old.spread.any() and new.spread.any()):
            return self
        l1, spreads = old.l1_ratio, (old.spread, new.spread)
        before, after = (each.sum() ** (1 - l1) * each.max() ** (l1 / 2) for each in spreads)
        return self._replace(first=self.first + step_of(before / after))

    def from_below(self, C: float) -> "Range":
        """Starting one step under the C that was best for a like problem."""
        return self._replace(skipped=max(0, step_of(C) - 1 - self.first))


def _strongest_spreads(problem: Problem, n_classes: int, n_rows: float) -> np.ndarray:
    """The spreads of the columns in which the classes differ most, if that is by more than chance."""
    sums, totals = problem.rows.sum(partial(_class_sums, n_classes))
    used, columns = problem.columns.variance > 0, problem.columns
    offsets = sums[used] / totals - columns.mean[used, None]
    chi_squared = offsets**2 @ totals / columns.total_weight / columns.variance[used] * n_rows
    # A tail bound: chance takes under one table in ten past this in any column.
    surprise = math.log(10 * len(used))
    chance = n_classes - 1 + 2 * math.sqrt((n_classes - 1) * surprise) + 2 * surprise
    return problem.spread[used][chi_squared > max(chance, chi_squared.max(initial=0) / 2)]


def _class_sums(n_classes: int, block: Block) -> Sums:
    """Each class's weighted sum of rows, and its weight."""
    sums, totals = matrix.TransposedProduct(), 0
    for chunk in block.chunks(n_classes):
        members = one_hot(chunk.labels, range(n_classes), chunk.weights) * chunk.weights[:, None]
        sums.add(matrix.in_precision(chunk.X, 64), members)
        totals = totals + namespace(members).sum(members, axis=0)
    return sums.total, totals


def _telling_spreads(problem: Problem, n_classes: int, n_rows: float) -> np.ndarray:
    """The spreads of the principal axes along which the classes differ by more than chance.

    Unlike the columns, the axes include the small difference between two similar columns.
    """
    stride, used = -(-problem.rows.shape[0] // _SAMPLED_ROWS), problem.spread > 0
    gram, sums, totals = problem.rows.sum(partial(_sampled_sums, problem.centre, n_classes, stride))
    if not (total := totals.sum()):
        return problem.spread[used]
    mean, scale = sums.sum(axis=0) / total, np.sqrt(problem.spread[used])
    covariance = (gram / total - np.outer(mean, mean))[np.ix_(used, used)]
    sums -= np.outer(totals, mean)
    # Whitening the correlations first keeps the small axes' digits, whatever the columns' scales.
    values, axes = np.linalg.eigh(covariance / scale / scale[:, None])
    whitening = axes[:, values > _COLLINEAR] / np.sqrt(values[values > _COLLINEAR]) / scale[:, None]
    _, stretches, rotation = np.linalg.svd(whitening, full_matrices=False)
    class_sums = sums[totals > 0][:, used] @ whitening @ rotation.T
    between = (class_sums**2 / totals[totals > 0, None]).sum(axis=0) / total
    chi_squared = between * n_rows / stride  # about n_classes − 1 by chance
    return 1 / stretches[(chi_squared > 2 * n_classes + 10) & (stretches > 0)] ** 2


def _sampled_sums(centre: np.ndarray, n_classes: int, stride: int, block: Block) -> Sums:
    """The Gram matrix of every so many rows, and each class's sum and weight among them."""
    X = matrix.dense_rows(block.X, np.arange(0, block.X.shape[0], stride), 64) - like(centre, block.weights)
    weights = block.weights[::stride]
    members = one_hot(block.labels[::stride], range(n_classes), weights).T * weights
    return (X.T * weights) @ X, members @ X, namespace(X).sum(members, axis=1)
