"""Newton's equations from all the rows of a dense X, exact however unequal the rows' curvatures are.

Curvatures are (outputs, rows). `extra`, which is added to the diagonal, and gradients are (outputs, columns).
"""

from collections.abc import Callable

import numpy as np

from hingeline.base.threads import Team
from hingeline.solvers.curvature.factors import Apply, Inverse, reciprocal
from hingeline.solvers.curvature.joint import add_joint_hessian, link_factors

_LEAST_EXTRA = 1e-6  # of the Hessian's diagonal; dividing by less would lose too many digits
_KEPT_FOR_A_ROW = 3  # an optimum has at most one weight in use for each row, and the way there a few more
_CACHED_VALUES = 1 << 17  # a run of weighted rows stays in the cache until it is multiplied
_ROWS_A_WEIGHT = 6  # in a run, to repay putting its links together
_WORK_FOR_A_THREAD = 1 << 23  # less takes about as long as waking it


def by_class(X: np.ndarray, curvature: np.ndarray, extra: np.ndarray, team: Team, once: bool) -> Apply:
    """For one-vs-rest, whose classes are independent."""
    inverse = Inverse(_grams(X, curvature, team), extra, once=once)
    return lambda gradient: inverse.times(gradient[..., None])[..., 0]


def by_rows(X: np.ndarray, curvature: np.ndarray, extra: np.ndarray, team: Team, _: bool) -> Apply:
    """The same for a wide X, with an unknown for each row."""
    solves = [_woodbury(X, *each, team) for each in zip(curvature, extra, strict=True)]
    return lambda gradient: np.array([solve(row) for solve, row in zip(solves, gradient, strict=True)])


def _woodbury(X: np.ndarray, curvature: np.ndarray, extra: np.ndarray, team: Team) -> Apply:
    """Woodbury's identity divides by `extra`. A column whose digits that would lose keeps its own unknown."""
    diagonal = np.einsum("ij,ij,i->j", X, X, curvature)
    kept = np.flatnonzero(extra < _LEAST_EXTRA * diagonal)
    kept = kept[np.argsort(extra[kept] / diagonal[kept])[: _KEPT_FOR_A_ROW * len(X)]]
    inverse, columns = reciprocal(extra + _LEAST_EXTRA**2 * diagonal), X[:, kept]
    inverse[kept] = 0
    rows = Inverse(_grams(X.T, inverse[None], team)[0], 1 / np.maximum(curvature, 1e-100))
    through_rows = rows.times(columns)
    rest = Inverse(columns.T @ through_rows, extra[kept])

    def solve(gradient: np.ndarray) -> np.ndarray:
        forces = rows.times(X @ (inverse * gradient)[:, None])
        kept_step = rest.times(gradient[kept, None] - columns.T @ forces)
        step = inverse * (gradient - (forces + through_rows @ kept_step)[:, 0] @ X)
        step[kept] = kept_step[:, 0]
        return step

    return solve


def joint(
    X: np.ndarray, labels: np.ndarray | None, curvature: np.ndarray, extra: np.ndarray, team: Team, once: bool
) -> Apply:
    """`labels` is None for a coupled loss, and otherwise in rising order."""
    factors = link_factors(curvature.T, labels is None)
    step = max(_CACHED_VALUES // extra.size, _ROWS_A_WEIGHT * extra.size)

    def hessian(share: slice) -> np.ndarray:
        total = np.zeros((extra.size, extra.size))
        for start in range(share.start, share.stop, step):
            run = slice(start, min(start + step, share.stop))
            add_joint_hessian(
                [X[run].T] * len(extra), factors[run], None if labels is None else labels[run], total
            )
        return total

    inverse = Inverse(_summed(hessian, len(X), extra.size * X.shape[1], team), extra.ravel(), once=once)
    return lambda gradient: inverse.times(gradient.reshape(-1, 1)).reshape(extra.shape)


def _grams(X: np.ndarray, curvature: np.ndarray, team: Team) -> np.ndarray:
    """One for each output."""
    roots, width = np.sqrt(curvature)[:, None], X.shape[1]
    step = max(_CACHED_VALUES // (len(roots) * width), 2 * width)

    def grams(share: slice) -> np.ndarray:
        total = np.zeros((len(roots), width, width))
        for start in range(share.start, share.stop, step):
            run = slice(start, min(start + step, share.stop))
            scaled = np.multiply(roots[..., run], X[run].T, order="C")
            total += scaled @ scaled.mT
        return total

    return _summed(grams, len(X), len(roots) * width**2, team)


def _summed(of_rows: Callable[[slice], np.ndarray], n_rows: int, work_a_row: int, team: Team) -> np.ndarray:
    if n_rows * work_a_row < _WORK_FOR_A_THREAD:
        return of_rows(slice(0, n_rows))
    first, *rest = team.map(of_rows, team.shares(n_rows, least=_WORK_FOR_A_THREAD // work_a_row))
    return sum(rest, first)
