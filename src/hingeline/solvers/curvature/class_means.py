"""A preconditioner for many classes: one covariance for all, about a mean for each.

The rows that give a class its curvature lie near that class, so its block of the Hessian is about
t·(Σ + m·mᵀ), where t is its total curvature, m those rows' mean with a 1 appended, and Σ the spread within
classes. A shared Gram matrix misses m·mᵀ, which leaves one stiff direction for every class. In the
eigenvectors of Σ every block is diagonal plus rank one, so no class needs a factor of its own.
"""

import numpy as np

from hingeline.solvers.curvature.diagonal import about_means
from hingeline.solvers.curvature.factors import Apply, in_shares_of_classes, reciprocal
from hingeline.solvers.curvature.hessians import Curvatures

_ROUNDING = 1e-5  # of a float32 Gram matrix's diagonal


def about_class_means(curvatures: Curvatures, extra: np.ndarray) -> Apply:
    smooth, totals, gram = curvatures.smooth, curvatures.class_totals, curvatures.gram().astype(np.float64)
    gram = (gram + np.diag(curvatures.missed(gram.diagonal()[:, None])[:, 0]))[:-1, :-1]
    means = curvatures.moments * reciprocal(totals)

    # The basis makes the penalty the identity, and Σ diagonal.
    penalty = extra[:-1].mean(axis=1) + _ROUNDING * np.maximum(gram.diagonal(), 0) / len(totals)
    scale = smooth.free[:-1, 0] * reciprocal(np.sqrt(penalty))
    spreads, vectors = np.linalg.eigh((gram - (means * totals) @ means.T) * scale * scale[:, None])
    shares = totals / totals.sum() if totals.any() else totals
    inverse = 1 / (1 + np.maximum(spreads, 0)[:, None] * shares)
    basis = vectors * scale[:, None]

    in_basis = about_means(inverse, basis.T @ means, curvatures, extra)
    basis = basis.astype(f"f{smooth.bits // 8}")

    def solve(gradient: np.ndarray, k: slice) -> np.ndarray:
        size = np.abs(gradient).max() or 1.0  # keeps a tiny gradient within float32's range
        step, last = in_basis(basis.T @ (gradient[:-1] / size).astype(basis.dtype), gradient[-1] / size, k)
        return size * np.vstack([basis @ step.astype(basis.dtype), last])

    return in_shares_of_classes(smooth.problem.team, solve)
