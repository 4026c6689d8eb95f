"""The rows as dual coordinate ascent walks them, with the constant column that carries the intercept."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.data import matrix
from hingeline.data.block import Block
from hingeline.objective.problem import Problem
from hingeline.solvers.dual.relief import long_row_discounts
from hingeline.solvers.dual.sweep import write_squared_norms

# The square of the constant column that carries the intercept, over a row's: small, lest rows grow parallel.
_BIAS, _DENSE_MARGIN_BIAS = 0.03, 0.1  # few rows are on a margin, so each has to move the intercept further
_LEAST_BIAS = 0.05  # over the rows' mean step, so that the intercept still moves when C is small
# Over a tag's rows, which its loss bends in the intercept by; and at most this many times a row's square.
_RARE_BIAS, _MOST_BIAS = 4, 3
_SHORT_ROW = 24  # values; a longer one keeps the processor busy by itself


@dataclass(frozen=True)
class Walk:
    """The rows as the kernels walk them. Dense rows are a centred copy."""

    block: Block
    arrays: tuple[Any, Any, Any]
    centre: np.ndarray | None
    squared_norms: np.ndarray
    bias: float  # the square of the constant column that carries the intercept
    dtype: Any
    first_intercepts: np.ndarray

    @classmethod
    def of(cls, problem: Problem, bits: int, pulled: bool = False) -> "Walk":
        """A pull is a large part of W, which then needs float64. Its dense rows are centred already."""
        X = problem.in_memory.X
        if pulled and not problem.is_sparse:
            bits = 8 * X.itemsize
        X, arrays, centre = matrix.walkable(
            X, lambda: np.zeros(X.shape[1]) if pulled else problem.centre, bits
        )
        norms = np.empty(X.shape[0])
        write_squared_norms(arrays[0], arrays[2], norms)
        share = _DENSE_MARGIN_BIAS if goes_by_pairs(problem) and not problem.is_sparse else _BIAS
        least = _LEAST_BIAS * problem.penalty.l2 * len(norms) / problem.columns.total_weight
        bias = max(share * float(np.mean(norms * long_row_discounts(norms))), least) * problem.fit_intercept
        intercepts = np.zeros(problem.shape[1])
        # From an intercept of 0, the first sweep would find a rare tag wrong in every row. And what the
        # columns take on in its stead, they are slow to hand back under a pull.
        if problem.fit_intercept and (problem.loss.packed or (pulled and problem.is_sparse)):
            on, off = _sides(problem)
            log_odds = np.log(on / (off.mean() if problem.loss.joint else off))
            intercepts = (on - off) / (on + off) if problem.loss.has_margin else log_odds
            if problem.loss.packed and not problem.loss.has_margin:
                needed = _RARE_BIAS * problem.penalty.l2 / np.minimum(on, off).min()
                bias = max(bias, min(needed, _MOST_BIAS * max(float(norms.mean()), problem.penalty.l2)))
        return cls(
            problem.in_memory._replace(X=X),
            arrays,
            centre,
            norms,
            bias,
            np.dtype(f"f{8 if pulled else bits // 8}"),
            intercepts,
        )

    def masses(self, problem: Problem) -> np.ndarray:
        """Each column's weighted sum of squares, with the longest sparse rows cut down."""
        columns, shares = problem.columns, long_row_discounts(self.squared_norms)
        masses, long = (columns.variance + columns.mean**2) * columns.total_weight, np.flatnonzero(shares < 1)
        if problem.is_sparse and len(long):
            spare = self.block.weights[long] * (1 - shares[long])
            masses = np.maximum(masses - self.block.X.take(long).moments(spare, 0 * masses)[1], 0)
        return masses


def _sides(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """For each output, the weight of the rows that have its class and of those that do not. Neither is 0."""
    labels, weights, n_outputs = problem.in_memory.labels, problem.in_memory.weights, problem.shape[1]
    if problem.loss.packed:
        tagged = np.flatnonzero(labels)
        on = weights[tagged] @ (labels[tagged, None] >> np.arange(n_outputs) & 1)
    else:
        on = np.bincount(labels, weights, problem.loss.form.classes.stop)[-n_outputs:]
    total = weights.sum()
    return on + 1e-12 * total, np.maximum(total - on, 1e-12 * total)


def goes_in_batches(problem: Problem) -> bool:
    is_short = problem.rows.n_values <= _SHORT_ROW * problem.rows.shape[0]
    return is_short and problem.is_sparse_with_one_output and not problem.loss.packed


def goes_by_pairs(problem: Problem) -> bool:
    """Whether most multipliers rest at 0, and a visit to one costs far less than a visit to its whole row."""
    return problem.loss.has_margin and (problem.loss.packed or not problem.is_sparse)
