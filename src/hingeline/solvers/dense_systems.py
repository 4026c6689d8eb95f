"""Newton's equations from all the rows of a dense X, exact however unequal the rows' curvatures are.

Curvatures are (outputs, rows). `extra`, which is added to the diagonal, and gradients are (outputs, columns).
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from hingeline.solvers.factors import Inverse
from hingeline.threads import Team

Solve = Callable[[np.ndarray], np.ndarray]

_LEAST_EXTRA = 1e-6  # of the Hessian's diagonal
_KEPT_FOR_A_ROW = 3
_CACHED_VALUES = 1 << 17
_WORK_FOR_A_THREAD = 1 << 23


def by_class(X: np.ndarray, curvature: np.ndarray, extra: np.ndarray, team: Team) -> Solve:
    """For one-vs-rest, whose classes are independent."""
    inverse = Inverse(_summed(_grams, X, curvature, team), extra)
    return lambda gradient: inverse.times(gradient[..., None])[..., 0]


def by_rows(X: np.ndarray, curvature: np.ndarray, extra: np.ndarray, team: Team) -> Solve:
    """The same for a wide X, with an unknown for each row."""
    solves = [_woodbury(X, *each, team) for each in zip(curvature, extra, strict=True)]
    return lambda gradient: np.array([solve(row) for solve, row in zip(solves, gradient, strict=True)])


def _woodbury(X: np.ndarray, curvature: np.ndarray, extra: np.ndarray, team: Team) -> Solve:
    """Woodbury's identity divides by `extra`. A column whose digits that would lose keeps its own unknown."""
    diagonal = np.einsum("ij,ij,i->j", X, X, curvature)
    kept = np.flatnonzero(extra < _LEAST_EXTRA * diagonal)
    kept = kept[np.argsort(extra[kept] / diagonal[kept])[: _KEPT_FOR_A_ROW * len(X)]]
    floored, columns = extra + _LEAST_EXTRA**2 * diagonal, X[:, kept]
    give = np.divide(1, floored, out=np.zeros_like(floored), where=floored > 0)
    give[kept] = 0
    rows = Inverse(_summed(_grams, X.T, give[None], team)[0], 1 / np.maximum(curvature, 1e-100))
    through_rows = rows.times(columns)
    rest = Inverse(columns.T @ through_rows, extra[kept])

    def solve(gradient: np.ndarray) -> np.ndarray:
        forces = rows.times(X @ (give * gradient)[:, None])
        kept_step = rest.times(gradient[kept, None] - columns.T @ forces)
        step = give * (gradient - (forces + through_rows @ kept_step)[:, 0] @ X)
        step[kept] = kept_step[:, 0]
        return step

    return solve


def against_own_class(X: np.ndarray, labels: np.ndarray, curvature: np.ndarray, extra: np.ndarray) -> Solve:
    """For a curvature along each rival's score less the true class's. The labels are in rising order."""
    runs = pairwise(np.searchsorted(labels, np.arange(len(extra) + 1)))
    links = np.array([_grams(X[start:stop], curvature[:, start:stop]) for start, stop in runs])
    return _linked((links + links.swapaxes(0, 1)).swapaxes(1, 2), extra)


def coupled(X: np.ndarray, stiffness: np.ndarray, extra: np.ndarray, team: Team) -> Solve:
    """For a row's Hessian of diag(d) − d·dᵀ/Σd, where d is its stiffness."""
    links = _summed(_outer_gram, X, stiffness / np.sqrt(stiffness.sum(axis=0)), team)
    return _linked(links.reshape(extra.shape * 2), extra)


def _linked(links: np.ndarray, extra: np.ndarray) -> Solve:
    """links[k, :, l] is the Gram matrix along class k's score less class l's.

    A class's own block is the sum of its links. Worked out as a difference, it would lose all its digits.
    """
    own = np.arange(len(extra))
    links[own, :, own] = 0
    hessian = np.negative(links, order="C")
    hessian[own, :, own] = links.sum(axis=2)
    inverse = Inverse(hessian.reshape(extra.size, -1), extra.ravel())
    return lambda gradient: inverse.times(gradient.reshape(-1, 1)).reshape(extra.shape)


def _summed(function: Callable[..., np.ndarray], X: np.ndarray, by_row: np.ndarray, team: Team) -> np.ndarray:
    shares = team.shares(len(X), least=_WORK_FOR_A_THREAD // (len(by_row) * X.shape[1] ** 2))
    first, *rest = team.map(lambda rows: function(X[rows], by_row[:, rows]), shares)
    return sum(rest, first)


def _grams(X: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    total = np.zeros((len(curvature), X.shape[1], X.shape[1]))
    for scaled in _scaled_runs(X, np.sqrt(curvature)):
        total += scaled @ scaled.mT
    return total


def _outer_gram(X: np.ndarray, factors: np.ndarray) -> np.ndarray:
    total = np.zeros((len(factors) * X.shape[1],) * 2)
    for scaled in _scaled_runs(X, factors, least=len(total)):
        flat = scaled.reshape(len(total), -1)
        total += flat @ flat.T
    return total


def _scaled_runs(X: np.ndarray, factors: np.ndarray, least: int = 0) -> Iterator[np.ndarray]:
    """Runs of rows times each output's factors, as (outputs, columns, rows)."""
    step = max(_CACHED_VALUES // (len(factors) * X.shape[1]), 2 * X.shape[1], least)
    for start in range(0, len(X), step):
        yield np.multiply(factors[:, None, start : start + step], X[start : start + step].T, order="C")
