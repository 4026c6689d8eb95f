"""Preconditioners that take the columns to be uncorrelated."""

from collections.abc import Callable

import numpy as np

from hingeline.solvers.curvature.factors import Apply, reciprocal
from hingeline.solvers.curvature.hessians import Curvatures

_LOST = 1e-6  # a smaller share of a sum of squares, left after centring, may be rounding error


def from_spreads(curvatures: Curvatures, extra: np.ndarray) -> Apply:
    """As if the columns were unrelated to the curvature too, which spares reading them."""
    smooth = curvatures.smooth
    inverse = smooth.free * reciprocal(smooth.scale**2 * curvatures.class_totals + extra)
    return lambda gradient: gradient * inverse


def from_moments(curvatures: Curvatures, extra: np.ndarray) -> Apply:
    """Each column's own curvature about its mean, which for a rare one is that of a few rows."""
    smooth, totals, squares = curvatures.smooth, curvatures.class_totals, curvatures.diagonal[:-1]
    means = curvatures.moments * reciprocal(totals)
    spreads = np.maximum(squares - curvatures.moments * means, _LOST * squares)
    solve = about_means(smooth.free[:-1] * reciprocal(spreads + extra[:-1]), means, curvatures, extra)
    return lambda gradient: np.vstack(solve(gradient[:-1], gradient[-1], slice(None)))


def about_means(
    inverse: np.ndarray, means: np.ndarray, curvatures: Curvatures, extra: np.ndarray
) -> Callable[[np.ndarray, np.ndarray, slice], tuple[np.ndarray, np.ndarray]]:
    """Solves with diag(1/inverse) + t·m·mᵀ, where t is a class's curvature and m its mean with a 1.

    The right side and the result each come as the weights' part and the intercept's.
    """
    # A free intercept is solved for first. It absorbs m·mᵀ, but for the part that damping holds back.
    totals, scaled = curvatures.class_totals, inverse * means
    intercept = curvatures.smooth.free[-1] * reciprocal(totals + extra[-1])
    absorbed = totals * intercept
    left = totals * np.maximum(1 - absorbed, 0)
    lengths = np.einsum("jk,jk->k", means, scaled)
    rank_one = left / (1 + left * lengths)

    def solve(weights: np.ndarray, last: np.ndarray, k: slice) -> tuple[np.ndarray, np.ndarray]:
        seen = np.einsum("jk,jk->k", scaled[:, k], weights)
        taken = absorbed[k] * last
        taken += rank_one[k] * (seen - taken * lengths[k])  # Sherman and Morrison
        step = inverse[:, k] * weights
        step -= scaled[:, k] * taken
        return step, intercept[k] * last - absorbed[k] * (seen - taken * lengths[k])

    return solve
