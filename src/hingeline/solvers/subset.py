"""The same problem on a sparse copy of X: on some of its columns, or with a few of them centred."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hingeline.data import matrix
from hingeline.data.rows import Rows, anchor_of, anchored
from hingeline.objective.certificate import Point, Witness
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run
from hingeline.solvers.state import State

# Over a fit, carrying an empty column's weight costs as much as copying so many values.
_VALUES_A_COLUMN = 200
_OFFSET = 3  # a squared mean over the variance; a nearer column adds few sweeps


def without_empty_columns(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    """Hashed or one-hot features leave most columns empty, yet each step would work on all their weights."""
    used = np.flatnonzero(problem.spread)
    saved = (problem.shape[0] - len(used)) * problem.shape[1] * _VALUES_A_COLUMN
    if problem.whole is None or not problem.is_sparse or not len(used) or saved < problem.rows.n_values:
        yield from run(problem, start, goal)
        return
    yield from _on(Subset(problem, used), run, start, goal)


def with_full_columns_centred(
    run: Run, problem: Problem, start: State | None, goal: Goal
) -> Iterator[Iterate]:
    """A number such as a year is nearly the intercept's column. If every row holds it, X stays sparse."""
    columns, whole = problem.columns, problem.in_memory
    if problem.fit_intercept and problem.is_sparse and len(columns.roughly.beyond(_OFFSET)):
        far = columns.beyond(_OFFSET)
        far = far[(columns.variance[far] > 0) & (whole.X.column_lengths()[far] == len(whole.labels))]
        if len(far):
            return _on(_Centred(problem, far), run, start, goal)
    return run(problem, start, goal)


def _on(copy: "Subset | _Centred", run: Run, start: State | None, goal: Goal) -> Iterator[Iterate]:
    for iterate in run(copy.problem, start and copy.inward(start), goal):
        yield iterate._replace(state=partial(lambda inner: copy.outward(inner.state()), iterate))


class Subset:
    """`problem` is on a sparse copy of the columns `features`, of rows in memory."""

    def __init__(self, original: Problem, features: np.ndarray) -> None:
        self._original, self.features, whole = original, features, original.in_memory
        X = matrix.sparse_columns(whole.X, features, original.team)
        self.problem = original.on(whole._replace(X=X), original.columns.only(features))

    def inward(self, state: State) -> State:
        return _moved(state, Point(state.point.W[self.features], state.point.b), self.problem.rows)

    def outward(self, state: State) -> State:
        W = np.zeros(self._original.shape)
        W[self.features] = state.point.W
        return _moved(state, Point(W, state.point.b), self._original.rows)


class _Centred:
    def __init__(self, original: Problem, features: np.ndarray) -> None:
        self._rows, self._centre, whole = original.rows, np.zeros(original.shape[0]), original.in_memory
        self._centre[features] = original.centre[features]
        self.problem = original.on(whole._replace(X=whole.X.less(self._centre)))

    def inward(self, state: State) -> State:
        W, b = state.point
        return _moved(state, Point(W, b + self._centre @ W), self.problem.rows)

    def outward(self, state: State) -> State:
        W, b = state.point
        return _moved(state, Point(W, b - self._centre @ W), self._rows)


def _moved(state: State, point: Point, rows: Rows) -> State:
    witness = state.witness
    if witness is not None:
        witness = Witness(anchored(rows, anchor_of(witness.rows)), witness.point and point, witness.sigma)
    return replace(state, point=point, witness=witness, steepest=None)
