"""Dense rows turned to their principal axes, where a pull on each column undoes their correlations too.

Wide rows get only the leading axes, followed by what those leave of each column. Either way no score and no
norm changes, so under an L2 penalty the problem is the same.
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

_LEADING = 256  # axes: turning to them costs about ten sweeps, and more would save fewer
_ALL_AXES = 4  # times that many: up to here one product finds all as soon as two find those
_ROWS_AN_AXIS, _FEWEST_ROWS = 8, 2_000  # in the sample; rough axes cost a few sweeps, and no accuracy
_TURNED_VALUES = 1 << 19  # at a time, so that their centred copy stays in the cache


def on_principal_axes(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    bits, whole = working_bits(problem, goal.gap), problem.in_memory
    axes = _axes(problem, bits)
    n_features, n_axes = axes.shape
    n_left = n_features if n_axes < np.count_nonzero(problem.spread) else 0
    turned, rounded = np.empty((len(whole.X), n_axes + n_left), f"f{bits // 8}"), axes.astype(f"f{bits // 8}")
    step = max(matrix.SLAB, _TURNED_VALUES // n_features)

    def inward(rows: np.ndarray, axes: np.ndarray, out: np.ndarray) -> np.ndarray:
        along = np.matmul(rows, axes, out=out[:, :n_axes])
        if n_left:
            np.subtract(rows, along @ axes.T, out=out[:, n_axes:])
        return out

    def turn(first: int) -> None:
        rows = slice(first, first + step)
        X, counts = whole.X[rows], whole.weights[rows, None] > 0  # the others may be beyond float32's range
        X = X if counts.all() else np.where(counts, X, problem.centre)
        inward(matrix.centred(X, problem.centre, bits), rounded, turned[rows])

    def outward(inner: Iterate) -> State:
        state = inner.state()
        along, left = np.split(state.point.W, [n_axes])
        W = left + axes @ (along - axes.T @ left) if n_left else axes @ along
        W[problem.spread == 0] = 0
        witness = Witness(anchored(problem.rows, state.multipliers), None)
        return replace(state, point=Point(W, state.point.b - problem.centre @ W), witness=witness)

    problem.team.map(turn, range(0, len(turned), step))
    if start is not None:
        W, b = start.point
        inner_W = inward(W.T, axes, np.empty((len(b), turned.shape[1]))).T
        start = State(start.C, Point(inner_W, b + problem.centre @ W), multipliers=start.multipliers)
    for iterate in run(problem.on(whole._replace(X=turned)), start, goal):
        yield iterate._replace(state=partial(outward, iterate))


def _axes(problem: Problem, bits: int) -> np.ndarray:
    """As columns. They leave out the features whose best weight is exactly 0."""
    X, team, used = problem.in_memory.X, problem.team, np.flatnonzero(problem.spread)
    rows = np.flatnonzero(problem.in_memory.weights)
    affordable = 1 + len(rows) // (2 * _ROWS_AN_AXIS)  # or finding them takes longer than turning to them
    count = len(used) if len(used) <= min(affordable, _ALL_AXES * _LEADING) else min(affordable, _LEADING)
    rows = rows[:: 1 + len(rows) // max(_FEWEST_ROWS, _ROWS_AN_AXIS * count)]
    samples = team.map(
        lambda run: matrix.centred(matrix.some_rows(X, rows[run]), problem.centre, bits),
        team.shares(len(rows), _TURNED_VALUES // X.shape[1]),
    )

    def gram(parts: list[np.ndarray]) -> np.ndarray:
        return np.sum(team.map(lambda part: part.T @ part, parts), axis=0, dtype=float)

    axes = np.zeros((X.shape[1], max(1, count)))
    if count == len(used):
        axes[used, :count] = np.linalg.eigh(gram(samples)[np.ix_(used, used)])[1]
        return axes
    # One step of the power method, from some of the rows (Halko, Martinsson and Tropp 2011).
    seeds = samples[0][:count].T
    mixed = np.sum(team.map(lambda part: part.T @ (part @ seeds), samples), axis=0, dtype=float)
    axes[used] = np.linalg.qr(mixed[used])[0]
    basis = axes.astype(seeds.dtype)
    return axes @ np.linalg.eigh(gram(team.map(lambda part: part @ basis, samples)))[1]
