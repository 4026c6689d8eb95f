"""Dual coordinate ascent, for the losses with a compiled step in `steps.py`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.objective.losses.shapes import CrammerSinger, Hinge, Logistic, Softmax, SquaredHinge
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import IN_MEMORY, SMOOTH_PENALTY, Goal, Iterate, Need, Solver
from hingeline.solvers.state import State

CHEAP_BLOCK = 200  # with no more columns, `newton` can afford a class's exact Hessian at every step
_LOGISTIC_BEND, _MARGIN_BEND = 0.25, 2  # the greatest curvature; a hinge behaves much as its square does
SOFT = 3  # up to this `stiffness`, few sweeps do however many rows there are
_MOST_L1 = 0.9  # where a growing set of columns draws level
SAMPLED_ROWS = 2_000
_SHAPES = (Logistic, Softmax, SquaredHinge, Hinge, CrammerSinger)
_A_RIDGE = Need("l1_ratio below 1", lambda problem: problem.penalty.l2 > 0)
A_STEP = Need("a loss with a compiled dual step", lambda problem: type(problem.loss.shape) in _SHAPES)


def has_a_firm_ridge(problem: Problem) -> bool:
    """Without a pull, the steps shorten with the ridge's share of the penalty."""
    return problem.l1_ratio <= _MOST_L1


def first_bend(problem: Problem) -> float:
    mean_weight = problem.columns.total_weight / problem.rows.shape[0]
    return mean_weight * (_MARGIN_BEND if problem.loss.has_margin else _LOGISTIC_BEND)


def curvature_of(problem: Problem, multipliers: np.ndarray) -> tuple[float, float]:
    """The weighted loss's typical curvature where it has any, and at about how many multipliers."""
    step, shape = 1 + len(multipliers) // SAMPLED_ROWS, problem.loss.shape
    sample = multipliers[::step].astype(np.float64)
    bends = sample if shape.kinked else shape.curvature(sample)  # a kink is as sharp as its slopes differ
    bends = bends * problem.in_memory.weights[::step, None]
    total, squares = float(bends.sum()), float(np.vdot(bends, bends))
    return (squares / total, step * total * total / squares) if squares else (first_bend(problem), 0.0)


def flatness(n_curved: float, W: np.ndarray) -> float:
    """The weights in use for each curved multiplier. Above 1, the loss is flat in most directions."""
    return int(np.count_nonzero(W)) / max(1.0, n_curved)


def stiffness(problem: Problem) -> float:
    """How far a row's own step moves its score, over the scale on which its loss bends.

    Below 1 each row is nearly a problem of its own. Tall data needs sweeps in proportion to it.
    """
    columns, is_centred = problem.columns.roughly, problem.fit_intercept and not problem.is_sparse
    squared_norm = float(columns.variance.sum() + (0 if is_centred else columns.mean @ columns.mean))
    return first_bend(problem) * squared_norm / problem.penalty.l2


def is_tall(problem: Problem) -> bool:
    """Of sparse rows in memory: whether they outnumber the columns that they hold.

    Only the loss's own curvature then tells their multipliers apart. Soft rows need not be counted.
    """
    X, n_rows = problem.in_memory.X, problem.rows.shape[0]
    return n_rows > X.shape[1] or (
        stiffness(problem) > SOFT and n_rows > int(np.count_nonzero(X.column_lengths()))
    )


def has_unlike_rows(problem: Problem) -> bool:
    """Sparse rows are nearly orthogonal, unless they share a large offset or one large column."""
    if not problem.is_sparse:
        return False
    mean, variance = problem.columns.roughly.mean, problem.columns.roughly.variance
    return bool(mean @ mean + variance.max() <= 2 * variance.sum() - variance.max())


def under_a_pull(
    problem: Problem, start: State | None, goal: Goal, is_last: bool = False
) -> Iterator[Iterate]:
    from hingeline.solvers.dual.ascent import dual_ascent
    from hingeline.solvers.subset import with_full_columns_centred

    return with_full_columns_centred(partial(dual_ascent, pulled=True, is_last=is_last), problem, start, goal)


def _run(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.dual.ascent import dual_ascent
    from hingeline.solvers.dual.relief import repays_a_pull
    from hingeline.solvers.subset import without_empty_columns

    if repays_a_pull(problem):
        return without_empty_columns(partial(under_a_pull, is_last=goal.last_resort), problem, start, goal)
    return dual_ascent(problem, start, goal, pulled=False, is_last=goal.last_resort)


def _run_on_axes(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.dual.axes import on_principal_axes

    return on_principal_axes(under_a_pull, problem, start, goal)


DUAL = Solver("dual", _run, needs=(IN_MEMORY, _A_RIDGE, A_STEP))
DUAL_ON_AXES = Solver("dual", _run_on_axes, needs=(IN_MEMORY, SMOOTH_PENALTY, A_STEP))
