"""A preconditioner for many correlated columns: the Hessian's largest directions, from its product with a
few random ones (Nyström's approximation), and a diagonal for the rest. All the classes share it."""

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.costs import READ, pass_cost, product_cost
from hingeline.solvers.curvature.factors import Apply, Inverse, reciprocal
from hingeline.solvers.curvature.hessians import Curvatures
from hingeline.solvers.curvature.ledger import Price

_LEAST_RANK, _MOST_RANK, _COLUMNS_A_RANK = 128, 512, 12  # so it costs a few tens of passes
_MOST_VALUES = 1 << 23  # or applying it would cost more than a pass
_SWEEPS = 20  # over the sketch, to draw, scale and convert it
_REST = 0.3  # the curvature that the sketch misses, on average, over the least that it sees
_WAITS = (2, 2.5)  # the largest directions change slowly


def sketch_price(problem: Problem) -> Price:
    """The budget is the rank. Above a quarter of the full one, a Gram matrix would do better."""
    size = problem.shape[0] + 1
    side = min(problem.rows.shape[0], size)
    rank = max(1, min(max(_LEAST_RANK, side // _COLUMNS_A_RANK), _MOST_RANK, side // 4, _MOST_VALUES // size))
    work = product_cost(problem, 2 * rank) + size * rank * (4 * rank + _SWEEPS * READ)
    return Price(rank, 1 + work / pass_cost(problem), waits=_WAITS)


def sketched(rank: int, curvatures: Curvatures, extra: np.ndarray) -> Apply:
    smooth = curvatures.smooth
    signs = 2 * np.random.default_rng(0).integers(2, size=(len(extra), rank), dtype=np.int8) - 1
    probes = signs * (smooth.free * reciprocal(smooth.scale))
    products = curvatures.times(probes) * (smooth.free / extra.shape[1])
    core = probes.T @ products
    least = 1 / (Inverse(core.copy(), np.zeros(rank)).times(np.eye(rank)).trace() or np.inf)
    diagonal = _REST * least * smooth.scale**2 + extra.mean(axis=1, keepdims=True)
    products *= (roots := np.sqrt(smooth.free * reciprocal(diagonal)))
    inverse = Inverse(core + products.T @ products, np.zeros(rank))

    def solve(gradient: np.ndarray) -> np.ndarray:
        scaled = gradient * roots
        return (scaled - products @ inverse.times(products.T @ scaled)) * roots  # Woodbury's identity

    return solve
