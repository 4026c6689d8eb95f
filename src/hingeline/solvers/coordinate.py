"""L1 on wide data: proximal Newton steps (Yuan, Ho and Lin 2012) on a growing working set of features.

Each step minimises a quadratic model plus the L1 term by coordinate descent, so zeros are exact. The model
needs only the loss's curvature, so every loss is served.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.arrays import is_sparse
from hingeline.data.block import stacked
from hingeline.data.csr import Csr
from hingeline.data.rows import MemoryRows
from hingeline.penalty import shrink
from hingeline.problem import Columns, Problem
from hingeline.solvers.coordinate_kernels import descend, keep_columns
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.newton import StallWatch
from hingeline.solvers.smoothed import Evaluation, Smoothed

_FIRST_FEATURES = 1_000
_RELAXATION = 1.4  # longer steps halve the sweeps that correlated columns need
_MOST_INNER_STEPS = 30
_MOST_SWEEPS = 200


def proximal_newton(problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    full = Smoothed(problem, start, goal, exact_l1=True)
    theta = full.theta_of(start.point if start else None)
    watch, random, subset = StallWatch(), np.random.default_rng(0), None
    while True:
        here = full.evaluate(theta)
        yield Iterate(here.objective, here.gap, partial(full.propose, theta))
        if watch.stalled(here, 64, patience=3):
            return
        features, missed = _working_set(full, here, None if subset is None else subset.features)
        if subset is None or missed:
            subset = _Subset(full, features, random)
        enough = max(0.5 * goal.gap, 0.1 * here.gap * min(1, 10 * missed / len(features)))
        theta = subset.improve(theta, enough)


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

    def __init__(self, full: Smoothed, features: np.ndarray, random: np.random.Generator) -> None:
        problem, whole = full.problem, full.problem.whole
        assert whole is not None
        self.features, self._full, self._random = features, full, random
        X = _columns_of(whole.X, features)
        columns = Columns(
            problem.columns.mean[features], problem.columns.variance[features], problem.columns.total_weight
        )
        rows = MemoryRows.of(whole._replace(X=Csr.of(X)), problem.shape[1], problem.team)
        self._smooth = Smoothed(replace(problem, rows=rows, columns=columns), None, full.goal, exact_l1=True)
        _hand_over(full, self._smooth)
        # A column far from 0 is nearly the intercept's, so it is centred. It is mostly full already.
        centre = self._smooth.centre
        offsets = np.where(centre**2 > columns.variance, centre, 0)
        self._rest_of_centre = centre - offsets
        by_column = X.tocsc()
        if offsets.any():
            by_column = by_column - sparse.csc_array(np.ones((X.shape[0], 1))) @ sparse.csc_array(
                offsets[None]
            )
        self._columns = (
            np.concatenate([by_column.data, np.ones(X.shape[0])]),
            np.concatenate([by_column.indices, np.arange(X.shape[0])], dtype=np.uint32, casting="unsafe"),
            np.append(by_column.indptr, by_column.nnz + X.shape[0]).astype(np.int64),
        )

    def improve(self, theta: np.ndarray, enough: float) -> np.ndarray:
        smooth, places = self._smooth, np.append(self.features, -1)
        here = smooth.evaluate(theta[places])
        for _ in range(_MOST_INNER_STEPS):
            direction, decrease = self._direction(here)
            if smooth.wants_tightening(here, decrease.sum() / 2):
                smooth.tighten(here, growth=1.5)
                here = smooth.evaluate(here.theta)
            else:
                here = self._backtrack(here, direction, decrease)
            if here.gap <= enough:
                break
        _hand_over(smooth, self._full)
        theta = np.zeros_like(theta)
        theta[places] = here.theta
        return theta

    def _direction(self, here: Evaluation) -> tuple[np.ndarray, np.ndarray]:
        """The step to the model's minimum, and the decrease that its slope promises."""
        smooth, l1 = self._smooth, self._smooth.penalty.l1
        gradient = here.gradient.copy()
        gradient[:-1] += np.outer(self._rest_of_centre, gradient[-1])
        violation = np.where(here.theta == 0, shrink(gradient, l1), gradient + l1 * np.sign(here.theta))
        violation[-1] = gradient[-1]
        extra = smooth.penalty_curvature(here.theta) + smooth.damping(violation)
        wanted = (here.theta != 0) | (np.abs(gradient) > 0.95 * l1)
        wanted[-1] = True
        pairs = np.argwhere(wanted & smooth.free)
        curvature = self._curvature(here.theta)
        n_rows = curvature[0].shape[1]
        theta = here.theta.copy()
        work = (np.zeros_like(curvature[0]), np.zeros(n_rows), np.zeros(n_rows), np.zeros_like(theta))
        model = (gradient, extra, here.theta, theta)
        enough = 0.1 * np.abs(violation * smooth.free).sum()
        for sweep in range(_MOST_SWEEPS):
            # Random within a class, but class by class, so that a class's curvature stays in the cache.
            turns = self._random.permutation(theta.shape[1])[pairs[:, 1]] + self._random.random(len(pairs))
            order = pairs[np.argsort(turns)]
            if (
                descend(
                    self._columns,
                    order,
                    curvature,
                    model,
                    work,
                    l1,
                    1.0 if sweep < 2 else _RELAXATION,
                    sweep == 0,
                )
                <= enough
            ):
                break
        direction = theta - here.theta
        direction[-1] += self._rest_of_centre @ direction[:-1]
        growth = np.abs(theta[:-1]) - np.abs(here.theta[:-1])
        return direction, -smooth.dot(here.gradient, direction) - l1 * smooth.dot(
            growth, np.ones_like(growth)
        )

    def _curvature(self, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        smooth, probe = self._smooth, self._smooth.probe(theta)
        parts = [
            smooth.loss.curvature(a, targets, chunk.weights * (smooth.sigma or 1.0))
            for block in smooth.rows.blocks  # type: ignore[attr-defined]
            for chunk, targets, _, _, a in probe.visit(block)
        ]
        return tuple(
            np.zeros((0, 0)) if pieces[0] is None else np.ascontiguousarray(stacked(list(pieces)).T)
            for pieces in zip(*parts, strict=True)
        )

    def _backtrack(self, here: Evaluation, direction: np.ndarray, decrease: np.ndarray) -> Evaluation:
        step = np.ones_like(decrease)
        for _ in range(30):
            there = self._smooth.evaluate(here.theta + step * direction)
            lower = there.value <= here.value - 0.01 * step * decrease + 1e-14 * np.abs(here.value)
            if lower.all():
                return there
            step = np.where(lower, step, step * 0.4)
        return here


def _columns_of(X: Any, features: np.ndarray) -> Any:
    if not is_sparse(X):
        return sparse.csr_array(X[:, features].astype(np.float64))
    places = np.full(X.shape[1], -1, np.int32)
    places[features] = np.arange(len(features))
    index_type = np.int32 if X.nnz < 2**31 else np.int64
    # Pages that are never written cost nothing.
    out = (np.empty(X.nnz + 1), np.empty(X.nnz + 1, index_type), np.zeros(X.shape[0] + 1, index_type))
    keep_columns(X.arrays, places, out)
    count = out[2][-1]
    return sparse.csr_array((out[0][:count], out[1][:count], out[2]), shape=(X.shape[0], len(features)))


def _hand_over(source: Smoothed, target: Smoothed) -> None:
    """Carry a kinked loss's anchors between the whole problem and a subset of its features."""
    target.sharpness = source.sharpness
    anchors = [block.anchor for block in source.rows.blocks]  # type: ignore[attr-defined]
    if anchors[0] is not None:
        target.rows = target.rows.anchored(stacked(anchors))  # type: ignore[attr-defined]
