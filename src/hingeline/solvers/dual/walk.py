"""The rows as dual coordinate ascent walks them, with the constant column that carries the intercept."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.data import matrix
from hingeline.data.block import Block
from hingeline.objective.problem import Problem
from hingeline.solvers.dual.sweep import write_squared_norms

# The square of the constant column that carries the intercept, over a row's: small, lest rows grow parallel.
BIAS, _DENSE_MARGIN_BIAS = 0.03, 0.1  # few rows are on a margin, so each has to move the intercept further
_LEAST_BIAS = 0.05  # over the rows' mean step, so that the intercept still moves when C is small
# Over a tag's rows, which its loss bends in the intercept by; and at most this many times a row's square.
_RARE_BIAS, _MOST_BIAS = 4, 3
# Short sparse rows go in runs of neighbours: fetching one at random takes longer than working on it.
_RUN_PRODUCTS, _LONGEST_RUN = 1_000, 8


@dataclass(frozen=True)
class Walk:
    """The rows as the kernels walk them. Dense rows are a centred copy."""

    block: Block
    arrays: tuple[Any, Any, Any]
    centre: np.ndarray | None
    squared_norms: np.ndarray
    bias: float  # the square of the constant column that carries the intercept
    dtype: Any
    run_length: int  # so many neighbours are visited in a row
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
        share = _DENSE_MARGIN_BIAS if goes_by_pairs(problem) and not problem.is_sparse else BIAS
        least = _LEAST_BIAS * problem.penalty.l2 * len(norms) / problem.columns.total_weight
        bias = max(share * float(norms.mean()), least) * problem.fit_intercept
        intercepts = np.zeros(problem.shape[1])
        if problem.loss.packed and problem.fit_intercept:
            # Most tags are rare. From an intercept of 0 the first sweep would find every row wrong.
            on, off = _sides(problem)
            intercepts = np.sign(on - off) if problem.loss.has_margin else np.log(on / off)
            if not problem.loss.has_margin:
                needed = _RARE_BIAS * problem.penalty.l2 / np.minimum(on, off).min()
                bias = max(bias, min(needed, _MOST_BIAS * max(float(norms.mean()), problem.penalty.l2)))
        values = problem.rows.n_values * problem.shape[1] if problem.is_sparse else math.inf
        run = min(_LONGEST_RUN, 1 + int(_RUN_PRODUCTS * len(norms) / (values or 1)))
        return cls(
            problem.in_memory._replace(X=X),
            arrays,
            centre,
            norms,
            bias,
            np.dtype(f"f{8 if pulled else bits // 8}"),
            run,
            intercepts,
        )


def _sides(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """For each tag, the weight of the rows that have it and of those that do not. Neither is 0."""
    labels, weights = problem.in_memory.labels, problem.in_memory.weights
    tagged, total = np.flatnonzero(labels), weights.sum()
    on = weights[tagged] @ (labels[tagged, None] >> np.arange(problem.shape[1]) & 1)
    return on + 1e-12 * total, np.maximum(total - on, 1e-12 * total)


def goes_by_pairs(problem: Problem) -> bool:
    """Whether most multipliers rest at 0, and a visit to one costs far less than a visit to its whole row."""
    return problem.loss.has_margin and (problem.loss.packed or not problem.is_sparse)
