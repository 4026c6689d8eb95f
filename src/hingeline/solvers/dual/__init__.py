"""Dual coordinate ascent, for a penalty with a ridge and the losses with a compiled step in `steps.py`."""

from collections.abc import Iterator

from hingeline.objective.losses.shapes import CrammerSinger, Hinge, Logistic, Softmax, SquaredHinge
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import IN_MEMORY, Goal, Iterate, Need, Solver
from hingeline.solvers.state import State

CHEAP_BLOCK = 200  # with no more columns, `newton` can afford a class's exact Hessian at every step
_LOGISTIC_BEND, _MARGIN_BEND = 0.25, 2  # the greatest curvature; a hinge behaves much as its square does
_SHAPES = (Logistic, Softmax, SquaredHinge, Hinge, CrammerSinger)
_A_RIDGE = Need("l1_ratio below 1", lambda problem: problem.penalty.l2 > 0)
_A_STEP = Need("a loss with a compiled dual step", lambda problem: type(problem.loss.shape) in _SHAPES)


def stiffness(problem: Problem) -> float:
    """How far a row's own step moves its score, over the scale on which its loss bends.

    Below 1 each row is nearly a problem of its own. Tall data needs sweeps in proportion to it.
    """
    columns, bend = problem.columns.roughly, _MARGIN_BEND if problem.loss.has_margin else _LOGISTIC_BEND
    is_centred = problem.fit_intercept and not problem.is_sparse
    squared_norm = float(columns.variance.sum() + (0 if is_centred else columns.mean @ columns.mean))
    return bend * squared_norm * problem.columns.total_weight / problem.rows.shape[0] / problem.penalty.l2


def _run(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    from hingeline.solvers.dual.ascent import dual_ascent

    return dual_ascent(problem, start, goal)


DUAL = Solver("dual", _run, needs=(IN_MEMORY, _A_RIDGE, _A_STEP))
