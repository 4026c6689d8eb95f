"""Dropping tiny weights before the certificate is worked out, so that it holds for those that are kept."""

from dataclasses import replace

import numpy as np

from hingeline.fitting.tags.kernels import write_pruned
from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Iterate
from hingeline.solvers.dual import stiffness
from hingeline.solvers.state import State

# Of the gap that is still to spare, at the first certificate and after each that fails. Then nothing goes.
_SHARES = (0.7, 0.2)
_SAMPLED_FEATURES = 4_000  # they judge the cut well enough, as the certificate has the last word


class Pruning:
    """Also rounds the weights to float32, which halves their room."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self._problem, self._tol, self._shares = problem, tol, iter(_SHARES)

    def __call__(self, iterate: Iterate) -> State:
        problem, state, share = self._problem, iterate.state(), next(self._shares, None)
        if share is None:
            return state
        W = np.ascontiguousarray(state.point.W)
        is_smooth = not problem.has_a_kink  # or any cut costs too much
        spare = share * max(0.0, self._tol - iterate.gap) * iterate.objective
        least = (
            _least_kept(W, 2 * spare / problem.penalty.l2 / (1 + stiffness(problem))) if is_smooth else 0.0
        )
        write_pruned(W.reshape(-1), least, (pruned := np.empty_like(W)).reshape(-1))
        witness = state.witness_for(problem)
        return replace(state, point=Point(pruned, state.point.b), witness=witness)


def _least_kept(W: np.ndarray, squares: float) -> float:
    """The size below which the weights' squares add up to about `squares`."""
    stride = -(-len(W) // _SAMPLED_FEATURES)
    sample = W[::stride]
    sizes = np.sort(np.abs(sample[sample != 0]))
    n_dropped = np.searchsorted(np.cumsum(sizes * sizes), squares / stride)
    return float(sizes[n_dropped - 1]) if n_dropped else 0.0
