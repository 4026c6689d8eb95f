"""Dense rows turned to their principal axes, where a pull on each column undoes their correlations too.

Under an L2 penalty a rotation changes no score and no norm.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hingeline.data import matrix
from hingeline.data.rows import anchored
from hingeline.objective.certificate import Point, Witness
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run
from hingeline.solvers.precision import working_bits
from hingeline.solvers.state import State

_ROWS_A_COLUMN, _FEWEST_ROWS = 8, 2_000  # in the sample; rough axes cost a few sweeps, and no accuracy
_TURNED_VALUES = 1 << 19  # at a time, so that their centred copy stays in the cache


def on_principal_axes(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    bits, is_used = working_bits(problem, goal.gap), problem.spread > 0
    axes, whole = _axes(problem, is_used, bits), problem.in_memory
    turned, rounded = np.empty((len(whole.X), axes.shape[1]), f"f{bits // 8}"), axes.astype(f"f{bits // 8}")
    step = max(matrix.SLAB, _TURNED_VALUES // len(axes))

    def turn(first: int) -> None:
        rows = slice(first, first + step)
        X, counts = whole.X[rows], whole.weights[rows, None] > 0  # the others may be beyond float32's range
        X = X if counts.all() else np.where(counts, X, problem.centre)
        np.matmul(matrix.centred(X, problem.centre, bits), rounded, out=turned[rows])

    def outward(inner: Iterate) -> State:
        state = inner.state()
        W, rows = axes @ state.point.W, anchored(problem.rows, state.multipliers)
        return replace(state, point=Point(W, state.point.b - problem.centre @ W), witness=Witness(rows, None))

    problem.team.map(turn, range(0, len(turned), step))
    if start is not None:
        W, b = start.point
        start = State(start.C, Point(axes.T @ W, b + problem.centre @ W), multipliers=start.multipliers)
    for iterate in run(problem.on(whole._replace(X=turned)), start, goal):
        yield iterate._replace(state=partial(outward, iterate))


def _axes(problem: Problem, is_used: np.ndarray, bits: int) -> np.ndarray:
    """As columns. They leave out the features whose best weight is exactly 0."""
    X, count = problem.in_memory.X, int(is_used.sum())
    rows = np.flatnonzero(problem.in_memory.weights)
    rows = rows[:: 1 + len(rows) // max(_FEWEST_ROWS, _ROWS_A_COLUMN * count)]

    def gram(run: slice) -> np.ndarray:
        sample = matrix.centred(matrix.some_rows(X, rows[run]), problem.centre, bits)
        return sample.T @ sample

    total = np.array(problem.team.map(gram, problem.team.shares(len(rows), _FEWEST_ROWS)), float).sum(axis=0)
    axes = np.zeros((len(is_used), max(1, count)))
    axes[is_used, :count] = np.linalg.eigh(total[np.ix_(is_used, is_used)])[1]
    return axes
