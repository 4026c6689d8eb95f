"""A preconditioner for many classes: one covariance for all, about a mean for each.

The rows that give a class its curvature lie near that class, so its block of the Hessian is about
t·(Σ + m·mᵀ), where t is its total curvature, m those rows' mean with a 1 appended, and Σ the spread within
classes. A shared Gram matrix misses m·mᵀ, which leaves one stiff direction for every class. In the
eigenvectors of Σ every block is diagonal plus rank one, so no class needs a factor of its own.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from hingeline.solvers.hessians import Curvatures
from hingeline.solvers.smoothed import Smoothed

_ROUNDING = 1e-5  # of a float32 Gram matrix's diagonal


def about_class_means(
    smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, budget: int
) -> Callable[[np.ndarray], np.ndarray]:
    curvatures = Curvatures(smooth, theta, "rows", n_moments=1)
    totals, gram = curvatures.class_totals, curvatures.gram(0, budget)[:-1, :-1].astype(np.float64)
    means = np.divide(curvatures.moments, totals, out=np.zeros_like(theta[:-1]), where=totals > 0)

    # The basis makes the penalty the identity, and Σ diagonal.
    penalty = extra[:-1].mean(axis=1) + _ROUNDING * np.maximum(gram.diagonal(), 0) / len(totals)
    scale = np.divide(smooth.free[:-1, 0], np.sqrt(penalty), out=np.zeros_like(penalty), where=penalty > 0)
    spreads, vectors = np.linalg.eigh((gram - (means * totals) @ means.T) * scale * scale[:, None])
    shares = totals / totals.sum() if totals.any() else totals
    inverse = 1 / (1 + np.maximum(spreads, 0)[:, None] * shares)
    basis = vectors * scale[:, None]

    # A free intercept is solved for first. It absorbs m·mᵀ, but for the part that damping holds back.
    stiffness = totals + extra[-1]
    intercept = np.divide(smooth.free[-1], stiffness, out=np.zeros_like(totals), where=stiffness > 0)
    means = basis.T @ means
    left = totals * np.maximum(1 - totals * intercept, 0)
    rank_one = left / (1 + left * np.einsum("jk,jk,jk->k", means, means, inverse))
    return partial(_solve, basis, inverse, means, rank_one, totals * intercept, intercept)


def _solve(
    basis: np.ndarray,
    inverse: np.ndarray,
    means: np.ndarray,
    rank_one: np.ndarray,
    absorbed: np.ndarray,
    intercept: np.ndarray,
    gradient: np.ndarray,
) -> np.ndarray:
    step = inverse * (basis.T @ gradient[:-1] - means * (absorbed * gradient[-1]))
    step -= inverse * means * (rank_one * np.einsum("jk,jk->k", means, step))  # Sherman and Morrison
    return np.vstack([basis @ step, intercept * gradient[-1] - absorbed * np.einsum("jk,jk->k", means, step)])
