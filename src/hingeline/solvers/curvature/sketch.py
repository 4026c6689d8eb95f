"""A preconditioner for many correlated columns: the Hessian's largest directions, from its product with a
few random ones (Nyström's approximation), and a diagonal for the rest. All the classes share it."""

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.costs import READ, pass_cost, product_cost
from hingeline.solvers.curvature.factors import Apply, Inverse, reciprocal
from hingeline.solvers.curvature.hessians import Curvatures
from hingeline.solvers.curvature.ledger import Price

_LEAST_RANK, _MOST_RANK, _COLUMNS_A_RANK = 128, 512, 12  # so it costs a few tens of passes
_ROWS_A_RANK = 8  # in the sample: the largest directions show in few rows
_MOST_VALUES = 1 << 23  # or applying it would cost more than a pass
_SWEEPS = 20  # over the sketch, to draw, scale and convert it
_REST = 0.3  # the curvature that the sketch misses, on average, over the least that it sees
_WAITS = (4, 5)  # the largest directions change slowly


def sketch_price(problem: Problem) -> Price:
    n_rows, size, rank = problem.rows.shape[0], problem.shape[0] + 1, _rank(problem)
    budget = min(n_rows, _ROWS_A_RANK * rank)
    work = product_cost(problem, 2 * rank) * budget / n_rows + size * rank * (4 * rank + _SWEEPS * READ)
    return Price(budget, 1 + work / pass_cost(problem), waits=_WAITS)


def _rank(problem: Problem) -> int:
    """Above a quarter of the full one, a Gram matrix would do better."""
    side = min(problem.rows.shape[0], size := problem.shape[0] + 1)
    return max(1, min(max(_LEAST_RANK, side // _COLUMNS_A_RANK), _MOST_RANK, side // 4, _MOST_VALUES // size))


def sketched(curvatures: Curvatures, extra: np.ndarray) -> Apply:
    smooth, rank = curvatures.smooth, _rank(curvatures.smooth.problem)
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
