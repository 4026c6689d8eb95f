"""Dual coordinate ascent under an L2 penalty (Hsieh et al. 2008; Shalev-Shwartz and Zhang 2013).

It keeps W = −Xᵀ·(s·G)/l2 and improves one row's multipliers at a time. It needs a handful of sweeps when rows
are nearly orthogonal, as in text, or when few of them matter; otherwise it gives up early.

The intercept is the weight of a constant column whose penalty is re-centred on it after every sweep, which is
the method of multipliers for the constraint that a free intercept adds.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hingeline.arrays import is_sparse
from hingeline.certificate import Point, Witness
from hingeline.data import matrix
from hingeline.lanes import aligned_zeros, width_for
from hingeline.losses.forms import NO_RIVAL
from hingeline.problem import Problem
from hingeline.solvers.dual_steps import step_for
from hingeline.solvers.dual_sweep import sweep, write_squared_norms
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.smoothed import T


def dual_ascent(problem: Problem, start: Proposal | None, goal: Goal, seed: int) -> Iterator[Iterate]:
    rows = _Rows.of(problem, np.float32 if goal.gap > 1e-6 else np.float64)
    parts = [_Part(problem, rows, columns, seed) for columns in _shares(problem)]
    if start is not None:
        multipliers, intercept = _starting_multipliers(problem, start), start.point.b + rows.centre @ start.point.W
        problem.team.map(lambda part: part.start_from(multipliers, intercept), parts)
    gaps: list[float] = []
    while True:
        objective, gap = np.sum(problem.team.map(partial(_Part.advance, goal=goal.gap), parts), axis=0)
        gaps.append(gap / objective if objective > 0 else 1.0)
        yield Iterate(objective, gaps[-1], partial(_propose, problem, rows, parts))
        if _is_hopeless(problem, gaps, goal):
            return


@dataclass(frozen=True)
class _Rows:
    """X as the kernel walks it."""

    X: Any
    arrays: tuple[Any, Any, Any]
    centre: np.ndarray
    squared_norms: np.ndarray
    lift: float
    dtype: Any

    @classmethod
    def of(cls, problem: Problem, dtype: Any) -> "_Rows":
        assert problem.whole is not None
        X, centre = problem.whole.X, np.zeros(problem.shape[0])
        if is_sparse(X):
            arrays = X.arrays
        else:
            centre = problem.centre
            X = np.subtract(X, centre, out=np.empty(X.shape, dtype), casting="same_kind")
            arrays = (X.reshape(-1), None, np.arange(len(X) + 1) * X.shape[1])
        norms = np.empty(X.shape[0])
        write_squared_norms(arrays[0], arrays[2], norms)
        lift = T("LIFT", 0.03) * (float(norms.mean()) or 1.0) if problem.fit_intercept else 0.0
        return cls(X, arrays, centre, norms, lift, dtype)


class _Part:
    """Some of the columns of W: all of them for a joint loss, a thread's share for one-vs-rest."""

    def __init__(self, problem: Problem, rows: _Rows, columns: slice, seed: int) -> None:
        whole = problem.whole
        assert whole is not None
        self.columns, self._rows, self._problem, self._weights = columns, rows, problem, whole.weights
        self.size = columns.stop - columns.start
        self._labels = whole.labels - problem.loss.form.classes[columns.start]
        self._reaches = whole.weights / problem.penalty.l2
        self._weighted = np.flatnonzero(whole.weights)
        self._random = np.random.default_rng(seed)
        n_rows, n_features = problem.rows.shape
        self.W, self.b, self.multipliers = (aligned_zeros(n, self.size, rows.dtype) for n in (n_features, 1, n_rows))
        self._settled_b = self.b.copy()
        self._work = tuple(aligned_zeros(5, self.size, rows.dtype)[:, None])
        self._work[-1][:, self.size :] = NO_RIVAL
        self._costs, self._gaps = np.zeros(n_rows), np.zeros(n_rows)
        self._last_gap = self._reckoned = math.inf
        self._objective = 0.0

    def start_from(self, multipliers: np.ndarray, intercept: np.ndarray) -> None:
        problem, whole = self._problem, self._problem.whole
        assert whole is not None
        form = problem.loss.form
        gradient = form.gradient(multipliers, form.targets(whole.labels, multipliers))[:, self.columns]
        pull = matrix.TransposedProduct()
        pull.add(self._rows.X, (gradient * -self._reaches[:, None]).astype(self.W.dtype))
        self.W[:, : self.size], self.multipliers[:, : self.size] = pull.total, multipliers[:, self.columns]
        self._settled_b[:, : self.size] = intercept[self.columns] * problem.fit_intercept
        self.b[:] = self._settled_b
        self.b[:, : self.size] -= self._rows.lift * (self._reaches @ gradient)

    def advance(self, goal: float) -> tuple[float, float]:
        """Sweep all rows, then again those that were furthest off. Gives the objective and the gap, roughly."""
        self._sweep(self._weighted)
        shares = self._weights * self._gaps
        gap, cost = float(shares.sum()), float(self._weights @ self._costs)
        worst, spent = self._weighted, 0
        floor = T("THR", 1) * gap / len(worst)
        for _ in range(int(T("SUB", 8) if self._problem.loss.shape.kinked else 0)):
            worst = self._weighted[shares[self._weighted] > floor] if T("ALL", 1) else worst[shares[worst] > floor]
            spent += len(worst)
            if spent > T("FR", 1) * len(self._weighted) or not len(worst):
                break
            self._sweep(worst)
            shares[worst] = np.maximum(self._weights[worst] * self._gaps[worst], T("DEC", 0.5) * shares[worst])
            floor *= T("FL", 1)
        if gap > 0.03 * self._objective or not self._objective:  # later the penalty barely moves
            self._penalty = self._problem.penalty.value(self.W)
        self._objective = cost + self._penalty
        # Each row's share was measured before its update, so the sum is about one sweep out of date.
        trend = min(1.0, max(0.1, gap / self._last_gap)) if 0 < self._last_gap < math.inf else 1.0
        self._last_gap = gap
        return self._objective, gap * trend ** T("TR", 0.5)

    def _sweep(self, chosen: np.ndarray) -> None:
        rows, loss = self._rows, self._problem.loss
        sweep(
            rows.arrays,
            self._random.permutation(chosen),
            (self._labels, self._reaches, rows.squared_norms / (1.3 if loss.shape.kinked else 1)),
            (self.W, self.b, self.multipliers, self._costs, self._gaps),
            self._work,
            self.size,
            loss.joint,
            rows.lift,
            step_for(loss),
            width_for(self.size),
        )
        self.b[:], self._settled_b = 2 * self.b - self._settled_b, self.b.copy()

    @property
    def intercept(self) -> np.ndarray:
        return self._settled_b[0, : self.size]


def _shares(problem: Problem) -> list[slice]:
    """Whole registers of columns for each thread."""
    n_outputs = problem.shape[1]
    registers = -(-n_outputs // len(width_for(n_outputs)))
    count = 1 if problem.loss.joint else min(problem.team.size, registers)
    step = min(-(-n_outputs // count), -(-registers // count) * len(width_for(n_outputs)))
    return [slice(first, min(first + step, n_outputs)) for first in range(0, n_outputs, step)]


def _starting_multipliers(problem: Problem, start: Proposal) -> np.ndarray:
    if isinstance(start.memory, np.ndarray):
        return start.memory.astype(np.float64)
    whole, loss = problem.whole, problem.loss
    assert whole is not None
    if loss.shape.kinked:  # its slopes say nothing of the rows on the margin, which matter most
        return np.zeros((len(whole.labels), loss.n_outputs))
    scores = matrix.scores(whole.X, *start.point)
    return loss.shape.at(loss.form.excess(scores, loss.form.targets(whole.labels, scores)))[1]


def _propose(problem: Problem, rows: _Rows, parts: list[_Part]) -> Proposal:
    W, multipliers = np.empty(problem.shape), np.empty((problem.rows.shape[0], problem.shape[1]), rows.dtype)
    b = np.concatenate([part.intercept for part in parts], dtype=np.float64)

    def fill(features: slice) -> None:
        for part in parts:
            W[features, part.columns] = part.W[features, : part.size]

    step = -(-len(W) // problem.team.size)
    problem.team.map(fill, [slice(first, first + step) for first in range(0, len(W), step)])
    for part in parts:
        multipliers[:, part.columns] = part.multipliers[:, : part.size]
    constant = np.flatnonzero((problem.spread == 0) & (problem.centre != rows.centre))
    b += problem.centre[constant] @ W[constant] - (rows.centre @ W if rows.centre.any() else 0)
    W[constant] = 0
    return Proposal(Point(W, b), Witness(problem.rows.anchored(multipliers), None), multipliers)  # type: ignore[attr-defined]


def _is_hopeless(problem: Problem, gaps: list[float], goal: Goal) -> bool:
    """Whether, at the rate of the last third of the sweeps, the goal is further off than Newton's method."""
    if len(gaps) < 12:
        return False
    span = len(gaps) // 3
    now, before = min(gaps[-span:]), min(gaps[:-span])
    if now <= 1e-15 or now >= before:
        return not goal.last_resort or len(gaps) > 100 or now <= 1e-15
    sweeps_left = span * math.log(max(now / goal.gap, 1)) / math.log(before / now)
    return not goal.last_resort and sweeps_left > (2_000 if problem.loss.shape.kinked else 200)
