"""What an estimate of the Hessian costs, and when a new one is due.

The rule is to spend on curvature about what has been spent on passes. An easy problem ends before it pays
for a costly estimate, and a hard one gets the strongest that fits in memory. Costs are counted, in
multiply-adds, and never timed, so that a fit is repeatable.
"""

import math
from dataclasses import dataclass

import numpy as np

from hingeline.problem import Problem
from hingeline.solvers.precision import has_offsets

_CALL_COST = 5e6  # Python's own time in a pass
_SCORE_COST = 300  # the loss's arithmetic on one score
_READ_COST = 20  # fetching one value of X, whatever is then done with it
_SCATTER_COST = 35  # adding to one entry of a Gram matrix, out of order
_ROWS_A_COLUMN = 3.5  # a smaller sample gives a Gram matrix that is nearly singular
_AMPLE_ROWS_A_COLUMN = 100  # a larger one costs more than the steps that it saves
_MOST_SKETCH_VALUES = 1 << 23
_FIRST_ALLOWANCE = 25  # passes


@dataclass(frozen=True)
class Price:
    budget: int  # rows in each sample
    cost: float  # in passes
    exact: bool = False  # it is the Hessian itself
    shortest_wait: float = 0.4
    longest_wait: float = 2.5  # between renewals, in multiples of the cost


def pass_cost(problem: Problem) -> float:
    n_rows, size, n_outputs = problem.rows.shape[0], problem.shape[0] + 1, problem.shape[1]
    per_value = _slowness(problem) * (2 * n_outputs + _READ_COST)
    return _CALL_COST + problem.rows.n_values * per_value + _SCORE_COST * n_outputs * (n_rows + size)


def _slowness(problem: Problem) -> int:
    """Of a product with one stored value, beside a dense one."""
    return 4 if problem.rows.n_values < math.prod(problem.rows.shape) else 1


def entries_cost(problem: Problem, count: float) -> float:
    """In passes, of reading so many entries of a Hessian on one thread."""
    return count * _READ_COST / 2 / pass_cost(problem)


def prefers_sparse_grams(problem: Problem) -> bool:
    """Whether rows are best multiplied as they are. Centring afterwards loses the digits of a far column."""
    return _sparse_row_cost(problem) < _dense_row_cost(problem.shape[0] + 1) and not has_offsets(problem)


def _sparse_row_cost(problem: Problem, share: float = 1) -> float:
    """When that `share` of a row's values is in the matrix."""
    length = problem.rows.n_values / problem.rows.shape[0]
    cost = _SCATTER_COST * (share * length + 3) ** 2 / 2 + (1 - share) * length * 3 * _READ_COST
    return cost if length < problem.shape[0] else math.inf


def _dense_row_cost(width: float) -> float:
    return width * width / 2 + 5 * _READ_COST * width


def gram_price(
    problem: Problem, curved_rows: int, count: int, width: float, exact: bool, effort: float = 1
) -> Price:
    """Of `count` Gram matrices, whose samples take `effort` passes. `exact`: would they be, from all rows?"""
    per_row = _sparse_row_cost(problem) if prefers_sparse_grams(problem) else _dense_row_cost(width)
    factoring = count * _factoring_cost(width, 1)
    return _price(problem, curved_rows, width, count * per_row, factoring, exact, effort)


def sketch_price(problem: Problem) -> Price:
    """Of the Hessian times a few directions. Their number is the budget."""
    n_rows, size = problem.rows.shape[0], problem.shape[0] + 1
    side = min(n_rows, size)
    rank = max(1, min(max(128, side // 12), 512, side // 4, _MOST_SKETCH_VALUES // size))
    per_value = 2 * _slowness(problem)
    work = per_value * problem.rows.n_values * rank + size * rank * (4 * rank + 20 * _READ_COST)
    return Price(rank, 1 + work / pass_cost(problem), shortest_wait=2)


def blocks_price(problem: Problem, curved_rows: int, chosen: np.ndarray, exact: bool, effort: float) -> Price:
    """Of a Gram matrix of each class's `chosen` weights. They are not factored."""
    sizes, columns = chosen.sum(axis=0), problem.columns
    width = math.sqrt(np.mean(sizes**2.0)) or 1
    per_row = _dense_row_cost(width)
    if prefers_sparse_grams(problem):
        fullness = columns.mean**2 / (columns.mean**2 + columns.variance + 1e-300)  # exact for a 0/1 column
        per_row = _sparse_row_cost(problem, (fullness @ chosen[:-1]).mean() / (fullness.sum() or 1))
    fixed = len(sizes) * (_CALL_COST + 10 * _READ_COST * width**2)
    return _price(problem, curved_rows, width, len(sizes) * per_row, fixed, exact, effort)


def whole_price(problem: Problem, curved_rows: int, width: int, effort: float = 1) -> Price:
    """Of a joint loss's whole Hessian, which is in float64 and made by products that are not symmetric."""
    return _price(
        problem, curved_rows, width, 5 * _dense_row_cost(width), _factoring_cost(width, 2), True, effort
    )


def pairs_price(problem: Problem, curved_rows: int, width: int, effort: float) -> Price:
    """Of the same, from a Gram matrix for each pair of classes."""
    n_pairs, size = math.comb(problem.shape[1], 2), min(2 * width / problem.shape[1], problem.shape[0] + 1)
    per_row = _sparse_row_cost(problem) if prefers_sparse_grams(problem) else _dense_row_cost(size)
    fixed = n_pairs * (4 * _CALL_COST + 10 * _READ_COST * (size**2 + problem.rows.shape[0]))
    budget = min(
        curved_rows * n_pairs, max(2 * _ROWS_A_COLUMN * width, effort * pass_cost(problem) / per_row)
    )
    return Price(int(budget) or 1, 0.7 + (budget * per_row + fixed) / pass_cost(problem))


def _factoring_cost(width: float, slowness: float) -> float:
    return slowness * 0.8 * width**3 + _CALL_COST * (0.3 + width / 50)


def _price(
    problem: Problem, curved_rows: int, width: float, per_row: float, fixed: float, exact: bool, effort: float
) -> Price:
    n_rows, one_pass = problem.rows.shape[0], pass_cost(problem)
    wanted = int(max(_ROWS_A_COLUMN * width, effort * one_pass / per_row))
    budget = n_rows if problem.is_small else min(n_rows, wanted, int(_AMPLE_ROWS_A_COLUMN * effort * width))
    cost = 0.7 + (min(budget, curved_rows) * per_row + fixed) / one_pass
    return Price(budget, 1.0 if problem.is_small and width < 500 else cost, exact and budget >= curved_rows)


@dataclass
class Ledger:
    """The passes spent in all, and since the estimate of this `price` was made."""

    hurried: bool  # the curvature changes abruptly, as a hinge's does, so a good estimate is worth more
    price: Price | None = None
    passes: float = 0.0
    age: float = 0.0

    @property
    def allowance(self) -> float:
        """The most that an estimate may cost."""
        return _FIRST_ALLOWANCE + self.passes * (5 if self.hurried else 1)

    @property
    def is_newton(self) -> bool:
        """Whether the estimate is the Hessian itself, and cheap enough to renew at every step."""
        return self.price is not None and self.price.exact and self.price.cost < (12 if self.hurried else 5)

    def spend(self, passes: float) -> None:
        self.passes += passes
        self.age += passes

    def is_due(self) -> bool:
        """Curvature changes fastest in the first steps, so the waits grow."""
        if self.price is None or self.is_newton:
            return True
        longest = min(0.8 * self.passes, self.price.longest_wait * self.price.cost)
        return self.age >= max(self.price.shortest_wait * self.price.cost, longest)

    def renewed(self, price: Price) -> None:
        self.price, self.age = price, 0.0


def interior_step_cost(problem: Problem, n_features: int) -> float:
    """In passes, of one step of the interior-point method on so many features. It works in float64."""
    n_rows, n_outputs, loss = problem.rows.shape[0], problem.shape[1], problem.loss
    side, length = (n_features, n_rows) if loss.joint else sorted((n_features, n_rows))
    blocks, width = (1, side * n_outputs) if loss.joint else (n_outputs, side)
    grams = _dense_row_cost(width) if loss.shape.coupled else n_outputs * _dense_row_cost(side)
    factors = blocks * width**2 * (width / 5 + 20 * _READ_COST)
    return (2 * (length * grams + factors) + 20 * _SCORE_COST * n_rows * n_outputs + _CALL_COST) / pass_cost(
        problem
    )
