"""A preconditioner for many correlated columns: the Hessian's largest directions, from its product with a
few random ones (Nyström's approximation), and a diagonal for the rest. All the classes share it."""

from collections.abc import Callable

import numpy as np

from hingeline.solvers.factors import Inverse
from hingeline.solvers.hessians import Curvatures
from hingeline.solvers.smoothed import Smoothed


def sketched(
    smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, rank: int
) -> Callable[[np.ndarray], np.ndarray]:
    signs = 2 * np.random.default_rng(0).integers(2, size=(len(theta), rank), dtype=np.int8) - 1
    probes = signs * np.divide(smooth.free, smooth.scale, out=np.zeros_like(smooth.scale), where=smooth.free)
    products = Curvatures(smooth, theta, "rows").times(probes) * (smooth.free / theta.shape[1])
    core = probes.T @ products
    # Directions with less curvature than this are lost in the sketch.
    level = 1 / (Inverse(core.copy(), np.zeros(rank)).times(np.eye(rank)).trace() or np.inf)
    diagonal = 0.3 * level * smooth.scale**2 + extra.mean(axis=1, keepdims=True)
    give = np.divide(smooth.free, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    products *= (roots := np.sqrt(give))
    inverse = Inverse(core + products.T @ products, np.zeros(rank))

    def solve(gradient: np.ndarray) -> np.ndarray:
        scaled = gradient * roots
        return (scaled - products @ inverse.times(products.T @ scaled)) * roots  # Woodbury's identity

    return solve
