"""L1 on wide data: proximal Newton steps on a growing working set of features, cut out of X."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from hingeline.arrays import is_sparse
from hingeline.data.block import stacked
from hingeline.data.csr import Csr
from hingeline.data.rows import MemoryRows
from hingeline.problem import Columns, Problem
from hingeline.solvers.block_model import BlockModel
from hingeline.solvers.column_model import ColumnModel
from hingeline.solvers.descent import Model, StallWatch, descent
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.smoothed import Evaluation, Smoothed

_FIRST_FEATURES = 1_000
_MOST_INNER_STEPS = 100
_OUTGROWN = 1.5


def coordinate_descent(problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    full = Smoothed(problem, start, goal, bits=64)
    theta = full.theta_of(start.point if start else None)
    watch, subset = StallWatch(), None
    while True:
        here = full.evaluate(theta)
        yield Iterate(here.objective, here.gap, partial(full.propose, theta))
        if watch.stalled(here, 64, patience=3):
            return
        features, missed = _working_set(full, here, None if subset is None else subset.features)
        if subset is None or missed:
            subset = _Subset(full, here, features, subset)
        enough = max(0.5 * goal.gap, 0.1 * here.gap * min(1, 10 * missed / len(features)))
        theta = subset.improve(theta, enough, growing=missed > 0.02 * len(features))


def _working_set(full: Smoothed, here: Evaluation, present: np.ndarray | None) -> tuple[np.ndarray, int]:
    """The features in use and those nearest to it, and how many should be in use but are not `present`."""
    steepest = np.abs(here.loss_gradient[:-1]).max(axis=1)
    excess = (steepest - full.penalty.l1) / np.where(full.free[:-1, 0], full.scale[:-1, 0], 1e-300)
    used = here.theta[:-1].any(axis=1)
    excess[used] = np.inf
    candidates = np.flatnonzero(used | (steepest > 0.7 * full.penalty.l1))
    count = max(_FIRST_FEATURES, 3 * int(used.sum()))
    features = candidates[np.argsort(-excess[candidates])[:count]]
    violators = np.flatnonzero(excess > 0)
    missed = len(violators) if present is None else len(np.setdiff1d(violators, present, assume_unique=True))
    return np.sort(features) if len(features) else np.zeros(1, np.intp), missed


class _Subset:
    """The problem on some of its features."""

    def __init__(
        self, full: Smoothed, here: Evaluation, features: np.ndarray, earlier: "_Subset | None"
    ) -> None:
        problem, whole = full.problem, full.problem.whole
        assert whole is not None
        self.features, self._full = features, full
        X = (
            whole.X.columns(features)
            if is_sparse(whole.X)
            else sparse.csr_array(whole.X[:, features].astype(float))
        )
        columns = Columns(
            problem.columns.mean[features], problem.columns.variance[features], problem.columns.total_weight
        )
        rows = MemoryRows.of(whole._replace(X=Csr.of(X)), problem.shape[1], problem.team)
        self._smooth = Smoothed(replace(problem, rows=rows, columns=columns), None, full.goal)
        _hand_over(full, self._smooth)
        ledger = earlier and earlier._model.ledger
        self._X = X
        in_use = here.theta != 0 if here.theta.any() else np.abs(here.gradient) > problem.penalty.l1
        by_blocks = problem.loss.joint and self._block_cost(in_use[features]) <= 1
        self._model: Model = BlockModel(self._smooth, ledger) if by_blocks else ColumnModel(self._smooth, X)

    def improve(self, theta: np.ndarray, enough: float, growing: bool) -> np.ndarray:
        smooth, places = self._smooth, np.append(self.features, -1)
        steps = descent(smooth, smooth.evaluate(theta[places]), self._model)
        for count, (here, error, _) in enumerate(steps):
            if isinstance(self._model, BlockModel) and self._block_cost(here.theta[:-1] != 0) > _OUTGROWN:
                self._model = ColumnModel(smooth, self._X)
                break
            if (
                count == _MOST_INNER_STEPS
                or (count and here.gap <= enough)
                or (growing and error <= 0.03 * enough)
            ):
                break
        _hand_over(smooth, self._full)
        theta = np.zeros_like(theta)
        theta[places] = here.theta
        return theta

    @cached_property
    def _lengths(self) -> np.ndarray:
        """Of the columns. Only a joint loss asks."""
        return np.bincount(self._X.indices, minlength=len(self.features))

    def _block_cost(self, in_use: np.ndarray) -> float:
        """Of a sweep on a block for each class, over that of one on the columns with their rows' terms."""
        return float((in_use.sum(axis=0) ** 2).sum() / (3 * (self._lengths @ in_use).sum() or 1))


def _hand_over(source: Smoothed, target: Smoothed) -> None:
    """Carry a kinked loss's anchors between the whole problem and a subset of its features."""
    target.sigma = source.sigma
    anchors = [block.anchor for block in source.rows.blocks]  # type: ignore[attr-defined]
    if anchors[0] is not None:
        target.rows = target.rows.anchored(stacked(anchors))  # type: ignore[attr-defined]
