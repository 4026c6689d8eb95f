"""What an estimate of the Hessian costs: counted in multiply-adds and never timed, so fits are repeatable."""

import math

import numpy as np

from hingeline.data.rows import BLOCK_SCORES
from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.ledger import Price

# Each is a rough time, over that of one multiply-add in a dense float32 product.
CALL = 5e6  # Python's own time in a pass
SCORE = 300  # the loss's arithmetic on one score
READ = 20  # fetching one value, whatever is then done with it
_SCATTER = 35  # adding to one entry of a Gram matrix, out of order
_GATHER = 5 * READ  # copying a value of a sampled row, centring it and weighting it
_WALK = 150  # a value of a sparse column, read twice by a coordinate step
_SPARSE = 4  # a product with one stored value of a sparse row
_CHOLESKY = 0.8  # for each of the width³, in panels
_FACTOR_CALLS, _COLUMNS_A_CALL = 0.3, 50  # Python's time in a factorisation, which goes by halves
_ROW_EXTRAS, _SKIP = 3, 3 * READ  # a sparse row's own cost in values, and that of looking up one to skip it
_WHOLE = 4  # a joint loss's whole Hessian is in float64, and has a block for each class on top

_NOTING = 0.7  # of a pass, for the sweep that notes each row's curvature
ROWS_A_COLUMN = 3.5  # a smaller sample gives a Gram matrix that is nearly singular
_AMPLE_ROWS_A_COLUMN = 100  # a larger one costs more than the steps that it saves
_CHEAP_GRAM = 8  # passes; the few that `newton` needs then cost about a whole fit by `dual` or `coordinate`
_FREE_WIDTH = 500  # on a small problem, a narrower factor costs no more than Python's calls


def pass_cost(problem: Problem) -> float:
    n_rows, size, n_outputs = problem.rows.shape[0], problem.shape[0] + 1, problem.shape[1]
    return CALL + product_cost(problem, 2 * n_outputs + READ) + SCORE * n_outputs * (n_rows + size)


def product_cost(problem: Problem, n_columns: int) -> float:
    return problem.rows.n_values * n_columns * (_SPARSE if problem.is_sparse else 1)


def entries_cost(problem: Problem, count: float) -> float:
    """In passes, of reading so many entries of a Hessian in order."""
    return count * READ / 2 / pass_cost(problem)


def walking_cost(problem: Problem, count: float) -> float:
    """In passes, of one thread's reading so many values of sparse columns, and adding them to the rows."""
    return count * _WALK / pass_cost(problem)


def dense_row_cost(width: float) -> float:
    """Of adding a row to a Gram matrix."""
    return width * width / 2 + _GATHER * width


def prefers_stored_rows(problem: Problem) -> bool:
    """Whether to multiply sparse rows as they are. Centring afterwards loses the digits of a far column."""
    cheaper = problem.is_sparse and _stored_row_cost(problem) < dense_row_cost(problem.shape[0] + 1)
    return cheaper and not problem.has_offsets


def _stored_row_cost(problem: Problem, share: float = 1) -> float:
    """When that `share` of a row's values is in the matrix."""
    length = problem.rows.n_values / problem.rows.shape[0]
    return _SCATTER * (share * length + _ROW_EXTRAS) ** 2 / 2 + (1 - share) * length * _SKIP


def _row_cost(problem: Problem, width: float, share: float = 1) -> float:
    return _stored_row_cost(problem, share) if prefers_stored_rows(problem) else dense_row_cost(width)


def _factoring_cost(width: float, slowness: float = 1) -> float:
    return slowness * _CHOLESKY * width**3 + CALL * (_FACTOR_CALLS + width / _COLUMNS_A_CALL)


def _whole_factoring_cost(width: int) -> float:
    return _factoring_cost(width, slowness=2)


def factoring_price(problem: Problem, width: int) -> float:
    """In passes, for a joint loss's whole Hessian."""
    return _whole_factoring_cost(width) / pass_cost(problem)


# A sample takes `effort` passes, and an estimate is `exact` if it would be the Hessian from all the rows.


def gram_price(
    problem: Problem,
    curved_rows: int,
    count: int,
    exact: bool,
    effort: float = 1,
    n_columns: int | None = None,
) -> Price:
    """Of `count` Gram matrices, factored. They are of all the columns, or of the `n_columns` fullest."""
    width = (n_columns or problem.shape[0]) + 1
    per_row, fixed = count * _row_cost(problem, width), count * _factoring_cost(width)
    fixed += (count - 1) * CALL * (problem.rows.shape[0] * count // BLOCK_SCORES)  # each visits every block
    return _price(problem, curved_rows, width, per_row, fixed, exact, effort)


def has_costly_grams(problem: Problem, n_columns: int | None = None) -> bool:
    """One for each class. With cheap ones `newton` takes few steps, however the columns are correlated."""
    if problem.loss.shape.kinked:  # it needs dozens of them, however small
        return True
    price = gram_price(problem, problem.rows.shape[0], problem.shape[1], exact=True, n_columns=n_columns)
    return price.cost > _CHEAP_GRAM


def blocks_price(problem: Problem, curved_rows: int, chosen: np.ndarray, exact: bool, effort: float) -> Price:
    """Of a Gram matrix of each class's `chosen` weights. They are not factored."""
    sizes, (mean, variance) = chosen.sum(axis=0), (problem.columns.mean, problem.columns.variance)
    width = math.sqrt(np.mean(sizes**2.0)) or 1
    fullness = mean**2 / (mean**2 + variance + 1e-300)  # exact for a 0/1 column
    per_row = _row_cost(problem, width, share=(fullness @ chosen[:-1]).mean() / (fullness.sum() or 1))
    fixed = CALL + 2 * _GATHER * width**2
    return _price(problem, curved_rows, width, len(sizes) * per_row, len(sizes) * fixed, exact, effort)


def whole_price(problem: Problem, curved_rows: int, width: int, effort: float = 1) -> Price:
    """Of a joint loss's whole Hessian, factored."""
    per_row, fixed = _WHOLE * dense_row_cost(width), _whole_factoring_cost(width)
    return _price(problem, curved_rows, width, per_row, fixed, True, effort)


def pairs_price(problem: Problem, curved_rows: int, width: int, effort: float) -> Price:
    """Of the same, from a Gram matrix for each pair of classes."""
    n_pairs, size = math.comb(problem.shape[1], 2), min(2 * width / problem.shape[1], problem.shape[0] + 1)
    per_row, one_pass = _row_cost(problem, size), pass_cost(problem)
    fixed = n_pairs * (4 * CALL + 2 * _GATHER * (size**2 + problem.rows.shape[0]))  # for its four blocks
    budget = min(curved_rows * n_pairs, max(2 * ROWS_A_COLUMN * width, effort * one_pass / per_row))
    return Price(int(budget) or 1, _NOTING + (budget * per_row + fixed) / one_pass)


def _price(
    problem: Problem, curved_rows: int, width: float, per_row: float, fixed: float, exact: bool, effort: float
) -> Price:
    n_rows, one_pass = problem.rows.shape[0], pass_cost(problem)
    wanted = int(max(ROWS_A_COLUMN * width, effort * one_pass / per_row))
    budget = n_rows if problem.is_small else min(n_rows, wanted, int(_AMPLE_ROWS_A_COLUMN * effort * width))
    cost = _NOTING + (min(budget, curved_rows) * per_row + fixed) / one_pass
    free = problem.is_small and width < _FREE_WIDTH
    return Price(budget, 1.0 if free else cost, exact and budget >= curved_rows)
