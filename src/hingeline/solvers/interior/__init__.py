"""A primal-dual interior-point method, which holds a problem dense and factors its whole Hessian."""

from functools import partial

from hingeline.objective.losses.shapes import CrammerSinger, Hinge
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import IN_MEMORY, Need, Solver
from hingeline.solvers.curvature.costs import CALL, READ, SCORE, dense_row_cost, pass_cost
from hingeline.solvers.interior.steps import interior_method
from hingeline.solvers.span import WIDE, in_row_span, span_is_affordable

MOST_COPIED_VALUES = 1 << 24  # 128 MiB in float64
_ARRAYS, _HELD_ARRAYS = 20, 8  # of rows × outputs, that a step works through and that it holds at once
_CHOLESKY = 0.2  # for each of the width³; copying and scaling the matrix cost `_ARRAYS` reads of each entry


def step_cost(problem: Problem) -> float:
    """In passes. It works in float64, at half the speed."""
    n_rows, n_outputs, loss = problem.rows.shape[0], problem.shape[1], problem.loss
    side, length = (_n_features(problem), n_rows) if loss.joint else sorted((_n_features(problem), n_rows))
    blocks, width = (1, side * n_outputs) if loss.joint else (n_outputs, side)
    grams = dense_row_cost(width) if loss.shape.coupled else n_outputs * dense_row_cost(side)
    factors = blocks * width**2 * (_CHOLESKY * width + _ARRAYS * READ)
    return (2 * (length * grams + factors) + _ARRAYS * SCORE * n_rows * n_outputs + CALL) / pass_cost(problem)


def _n_features(problem: Problem) -> int:
    return problem.rows.shape[0] if span_is_affordable(problem) else problem.shape[0]


def _fits(problem: Problem) -> bool:
    n_rows, n_features, n_outputs = problem.rows.shape[0], _n_features(problem), problem.shape[1]
    side = n_features * n_outputs if problem.loss.joint else min(n_features, WIDE * n_rows)
    matrices = side**2 * (1 if problem.loss.joint else n_outputs)
    return max(n_rows * n_features, _HELD_ARRAYS * n_rows * n_outputs, matrices) <= MOST_COPIED_VALUES


def _has_known_kinks(problem: Problem) -> bool:
    return not problem.loss.shape.kinked or type(problem.loss.shape) in (Hinge, CrammerSinger)


_A_MAXIMUM = Need("a loss that is smooth, or a maximum of margins", _has_known_kinks)
_ROOM = Need("a smaller problem, as this one would take too much memory", _fits)
INTERIOR = Solver("interior", partial(in_row_span, interior_method), needs=(IN_MEMORY, _A_MAXIMUM, _ROOM))
