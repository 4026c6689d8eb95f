"""Whether a pull (see `pull.py`) would lengthen the steps of sparse rows by more than it costs."""

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.dual import SAMPLED_ROWS, SOFT, first_bend, has_a_firm_ridge, stiffness

# A pulled sweep's cost in plain ones: with one output; and with several, where float64 fills more registers.
_PULLED_SWEEP, _PULLED_CLASSES = 2, 3.2
# A column matters if it weighs more than a row, so it shows in a sample of so many values for each row of X.
_VALUES_A_ROW = 8
_USUAL_PULL, _FITTINGS = 0.5, 20  # times a column's own curvature; and rounds, by which the two have settled
_LONG_ROW = 4  # times the median squared norm


def long_row_discounts(squared_norms: np.ndarray) -> np.ndarray:
    """How much each row counts in a mean of squares. A very long one takes short steps, so counts less."""
    sample = squared_norms[:: 1 + len(squared_norms) // SAMPLED_ROWS]
    longest = _LONG_ROW * float(np.median(sample[sample > 0])) if sample.any() else np.inf
    return 1 / np.sqrt(np.maximum(squared_norms / longest, 1))


def repays_a_pull(problem: Problem) -> bool:
    if not problem.is_sparse or problem.loss.packed or not has_a_firm_ridge(problem):
        return False
    # The relief is at most 1 more than the stiffness. Soft wide rows are done too soon to repay measuring it.
    is_wide = problem.shape[0] > problem.rows.shape[0]
    cost = _PULLED_SWEEP if problem.shape[1] == 1 else _PULLED_CLASSES
    return stiffness(problem) > (SOFT if is_wide else cost - 1) and _relief(problem) > cost


def _relief(problem: Problem) -> float:
    """How many times longer a pull could make the steps, if every row were curved in two classes."""
    bend, ridge, (squares, shared) = first_bend(problem), problem.penalty.l2, _mean_squares(problem)
    curvatures = shared * (bend * problem.rows.shape[0] * min(1, 2 / problem.shape[1]))
    octaves = np.frexp(curvatures / ridge + 1)[1]
    totals, counts = np.bincount(octaves, squares), np.maximum(np.bincount(octaves), 1)
    pulls = _USUAL_PULL * np.bincount(octaves, curvatures) / counts
    slowness = unpulled = 1 + bend * totals.sum() / ridge
    for _ in range(_FITTINGS):  # longer steps let the columns bear more pull, which lengthens them again
        slowness = 1 + bend * totals @ (1 / (ridge + pulls / slowness))
    return float(unpulled / slowness)


def _mean_squares(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Of the columns; and as any one row that holds a column sees it in the others."""
    whole, (n_rows, n_columns) = problem.in_memory, problem.rows.shape
    if n_columns <= n_rows:
        return (problem.columns.variance + problem.columns.mean**2,) * 2
    few = whole.X.take(np.flatnonzero(whole.weights)[:: 1 + whole.X.nnz // (_VALUES_A_ROW * n_rows)])
    few = few.without_empty_columns()
    shares = (
        long_row_discounts((few.squared() @ np.ones((few.shape[1], 1)))[:, 0]) ** 2
    )  # the usual row decides
    squares = few.moments(shares / len(shares), np.zeros(few.shape[1]))[1]
    return squares, squares * (1 - 1 / np.maximum(few.column_lengths(), 1))
