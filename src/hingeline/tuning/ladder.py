"""Where the useful values of C lie, from the scale of X.

They are rungs of one fixed ladder, so that rounding in X does not move them.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from hingeline.arrays import like, namespace
from hingeline.data import matrix
from hingeline.data.block import Block
from hingeline.data.rows import Sums
from hingeline.problem import Problem

_STEPS_A_DECADE = 2
_THAWED_DIRECTIONS = 100
_MOST_ROTATED_COLUMNS = 200
_SAMPLED_ROWS = 5_000
_COLLINEAR = 1e-11  # an eigenvalue of the correlations that is only rounding error


def rung(step: int) -> float:
    return 10 ** (step / _STEPS_A_DECADE)


class Range(NamedTuple):
    """Steps of the ladder. A plateau before `thawed` says nothing: a small column may hold all the signal."""

    first: int  # the model begins to fit
    thawed: int  # the smaller directions too are free of the penalty

    @classmethod
    def of(cls, problem: Problem, unit_weight: float) -> "Range":
        spread = problem.spread[problem.spread > 0]
        if not len(spread):
            return cls(0, 0)
        n_rows, l1 = problem.columns.total_weight / unit_weight, problem.l1_ratio
        small = _least_that_matters(spread)
        if len(spread) > 1 and problem.shape[0] <= min(_MOST_ROTATED_COLUMNS, n_rows / 5):
            small = min(small, _least_that_matters(_principal_spreads(problem)))
        first = (1 - l1) / spread.sum() + l1 / math.sqrt(n_rows * spread.max())
        thawed = 3 * (1 - l1) / (n_rows * small) + 3 * l1 / math.sqrt(n_rows * small)
        return cls(*(round(_STEPS_A_DECADE * math.log10(C / unit_weight)) for C in (first, thawed)))


def _least_that_matters(spreads: np.ndarray) -> float:
    place = max(0, len(spreads) - _THAWED_DIRECTIONS)
    return float(np.partition(spreads, place)[place]) if len(spreads) else math.inf


def _principal_spreads(problem: Problem) -> np.ndarray:
    """The spread along each principal axis, which is tiny along the difference of two similar columns."""
    stride, used = -(-problem.rows.shape[0] // _SAMPLED_ROWS), problem.spread > 0
    gram, total = problem.rows.sum(partial(_sampled_gram, problem.centre, stride))
    scale = np.sqrt(problem.spread[used])
    values, axes = np.linalg.eigh(gram[np.ix_(used, used)] / (total or 1) / scale / scale[:, None])
    return (values / ((axes / scale[:, None]) ** 2).sum(axis=0))[values > _COLLINEAR]


def _sampled_gram(centre: np.ndarray, stride: int, block: Block) -> Sums:
    xp, rows = namespace(block.weights), np.arange(0, block.X.shape[0], stride)
    X = matrix.dense_rows(block.X, rows, 64) - like(centre, block.weights)
    weights = block.weights[::stride]
    return (X.T * weights) @ X, xp.sum(weights)
