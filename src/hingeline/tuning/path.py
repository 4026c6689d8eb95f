"""The folds' fits along a path of C, each starting from its neighbour."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hingeline.arrays import Array, is_sparse, like, namespace, to_host
from hingeline.certificate import Point
from hingeline.data import matrix
from hingeline.data.block import Block, stacked
from hingeline.fitted import Progress
from hingeline.problem import Problem
from hingeline.settings import Settings
from hingeline.solve import solve
from hingeline.solvers.iterate import Proposal
from hingeline.tuning.calibration import HeldOut
from hingeline.tuning.folds import Census, Split

_ROUGH = 1e-2


class Fold:
    """One split. Its problem is the whole one, with no weight on the held-out rows."""

    def __init__(self, problem: Problem, census: Census, split: Split) -> None:
        self.problem = replace(problem, rows=problem.rows.reweighted(census.weights * split.trained))
        weights = census.weights * split.scored
        self.scored = np.flatnonzero(weights)
        self._scored_rows = problem.rows.reweighted(weights)
        self._labels, self._weights = census.labels[self.scored], weights[self.scored]
        self.last: Proposal | None = None

    def move_to(self, C: float, settings: Settings, callback: Callable[[Progress], object] | None) -> None:
        self.last = solve(self.problem.at(C), replace(settings, tol=_ROUGH), self.last, callback).proposal
        self.point = self.last.point
        scores = self._scored_rows.each(partial(_weighted_rows_scores, self.point))
        self.held_out = HeldOut.of(scores, self._labels, self._weights)


def _weighted_rows_scores(point: Point, block: Block) -> Array:
    W, b = (like(part, block.weights) for part in point)

    def scores(chunk: Block) -> Array:
        rows = np.flatnonzero(to_host(chunk.weights))
        if is_sparse(chunk.X):
            return matrix.scores(chunk.X, W, b)[rows]
        return matrix.dense_rows(chunk.X, rows, 64) @ W + b

    return stacked([scores(chunk) for chunk in block.chunks(W.shape[1])])
