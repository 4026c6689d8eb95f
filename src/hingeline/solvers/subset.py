"""A problem on some of its columns, the other weights being 0."""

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

_VALUES_A_COLUMN = (
    200  # over a fit, carrying an empty column's weight costs as much as copying so many values
)


def without_empty_columns(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    """Hashed or one-hot features leave most columns empty, yet each step would work on all their weights."""
    used = np.flatnonzero(problem.spread)
    saved = (problem.shape[0] - len(used)) * problem.shape[1] * _VALUES_A_COLUMN
    if problem.whole is None or not problem.is_sparse or not len(used) or saved < problem.rows.n_values:
        yield from run(problem, start, goal)
        return
    subset = Subset(problem, used)
    for iterate in run(subset.problem, start and subset.inward(start), goal):
        yield iterate._replace(state=partial(lambda inner: subset.outward(inner.state()), iterate))


class Subset:
    """`problem` is on a sparse copy of the columns `features`, of rows in memory."""

    def __init__(self, original: Problem, features: np.ndarray) -> None:
        self._original, self.features, whole = original, features, original.in_memory
        X = matrix.sparse_columns(whole.X, features, original.team)
        self.problem = original.on(whole._replace(X=X), original.columns.only(features))

    def inward(self, state: State) -> State:
        return _moved(state, state.point.W[self.features], self.problem.rows)

    def outward(self, state: State) -> State:
        W = np.zeros(self._original.shape)
        W[self.features] = state.point.W
        return _moved(state, W, self._original.rows)


def _moved(state: State, W: np.ndarray, rows: Rows) -> State:
    point, witness = Point(W, state.point.b), state.witness
    if witness is not None:
        witness = Witness(anchored(rows, anchor_of(witness.rows)), witness.point and point, witness.sigma)
    return replace(state, point=point, witness=witness, steepest=None)
