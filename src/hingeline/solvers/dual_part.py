"""One thread's share of dual coordinate ascent: its columns of W, and which rows it visits when."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hingeline.arrays import is_sparse
from hingeline.data import matrix
from hingeline.data.block import Block
from hingeline.lanes import aligned_zeros, width_for
from hingeline.losses.forms import NO_RIVAL
from hingeline.problem import Problem
from hingeline.solvers.dual_polish import polish
from hingeline.solvers.dual_steps import step_for
from hingeline.solvers.dual_sweep import shuffle, sweep, write_squared_norms
from hingeline.solvers.iterate import Goal


class _Revisits(NamedTuple):
    sweeps: int  # the visits to spend, in sweeps of all rows
    rounds: int  # about how many times the rows are chosen again
    least_share: float  # of the gap that a row must hold, as a multiple of the average
    memory: float  # how much of a row's earlier share still counts


_BRIEF, _THOROUGH = _Revisits(1, 4, 1.0, 0.7), _Revisits(3, 10, 0.1, 0.3)

_REST, _KINKED_REST = 4, 3  # one sweep in so many takes every row; a hinge's come back more abruptly
_NO_GAIN = 0.01  # of a row's even share of the gap that is wanted


@dataclass(frozen=True)
class Walk:
    """The rows as the kernels walk them. Dense rows are a centred copy."""

    block: Block
    arrays: tuple[Any, Any, Any]
    centre: np.ndarray
    squared_norms: np.ndarray
    lift: float  # the square of the constant column that carries the intercept
    dtype: Any

    @classmethod
    def of(cls, problem: Problem, dtype: Any) -> "Walk":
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
        # Small beside a row, lest rows become parallel, yet enough to move the intercept when C is small.
        share = 0.03 if is_sparse(X) or problem.loss.degree is None else 0.1
        enough = 0.05 * problem.penalty.l2 * len(norms) / problem.columns.total_weight
        lift = max(share * float(norms.mean()), enough) * problem.fit_intercept
        return cls(problem.whole._replace(X=X), arrays, centre, norms, lift, dtype)


class Part:
    """Some of the columns of W: all of them for a joint loss, a thread's share for one-vs-rest."""

    def __init__(self, problem: Problem, walk: Walk, columns: slice, goal: Goal, seed: int) -> None:
        self.columns, self.size = columns, columns.stop - columns.start
        self._problem, self._walk, self._goal, self._weights = problem, walk, goal, walk.block.weights
        self._reaches = self._weights / problem.penalty.l2
        self._rows = (
            walk.block.labels - problem.loss.form.classes[columns.start],
            self._reaches,
            walk.squared_norms,
        )
        self._weighted = np.flatnonzero(self._weights)
        self._random = np.random.default_rng(seed)
        n_rows, n_features = problem.rows.shape
        self.W, self._b, self.multipliers = (
            aligned_zeros(n, self.size, walk.dtype) for n in (n_features, 1, n_rows)
        )
        self._settled_b = self._b.copy()
        self._work = tuple(aligned_zeros(5, self.size, walk.dtype)[:, None])
        self._work[-1][:, self.size :] = NO_RIVAL
        self._costs, self._gaps, self._priority = np.zeros((3, n_rows))
        self._last_gap, self._objective, self._penalty = math.inf, 0.0, 0.0
        self._turn, self._idle_visits = 0, np.zeros(n_rows, np.int16)

    @property
    def intercept(self) -> np.ndarray:
        return self._settled_b[0, : self.size]

    def start_from(self, multipliers: np.ndarray, intercept: np.ndarray) -> None:
        form, block = self._problem.loss.form, self._walk.block
        gradient = form.gradient(multipliers, form.targets(block.labels, multipliers))[:, self.columns]
        pull = matrix.TransposedProduct()
        pull.add(block.X, (gradient * -self._reaches[:, None]).astype(self.W.dtype))
        self.W[:, : self.size], self.multipliers[:, : self.size] = pull.total, multipliers[:, self.columns]
        self._settled_b[:, : self.size] = intercept[self.columns] * self._problem.fit_intercept
        self._b[:] = self._settled_b
        self._b[:, : self.size] -= self._walk.lift * (self._reaches @ gradient)

    def advance(self) -> tuple[float, float]:
        """Sweep all rows, then those that are furthest off. Gives the objective and the gap, roughly."""
        loss = self._problem.loss
        self._sweep_those_due()
        shares = self._weights * self._gaps
        gap, cost = float(shares.sum()), float(self._weights @ self._costs)
        trend = gap / self._last_gap if self._last_gap else 1.0
        if gap > 0:
            by_pairs = loss.degree is not None and not is_sparse(self._walk.block.X)
            # One pair cannot take a share from another, and with so many in use few rows have any to spare.
            crowded = by_pairs and loss.shape.coupled and np.count_nonzero(self.multipliers > 0) > self.W.size
            plan = _THOROUGH if crowded else _BRIEF
            self._priority = np.maximum(plan.memory * self._priority, shares / gap)
            if by_pairs and not crowded and trend > 0:
                self._polish(gap)
            if not by_pairs or loss.shape.coupled:
                self._revisit(gap, plan)
        self._b[:], self._settled_b = 2 * self._b - self._settled_b, self._b.copy()
        if gap > 0.03 * self._objective:  # later the penalty barely moves
            self._penalty = self._problem.penalty.value(self.W)
        self._objective, self._last_gap = cost + self._penalty, gap
        # Each row's share was measured before its update, so the sum is about one sweep out of date.
        return self._objective, gap * min(1.0, max(0.1, trend or 1.0)) ** 0.7

    def _sweep_those_due(self) -> None:
        """A lone output's rows that twice had nothing to gain sit out most sweeps. With more, few would."""
        if self.size > 1:
            self._sweep(self._weighted)
            return
        self._turn += 1
        every_row = self._turn % (_KINKED_REST if self._problem.loss.shape.kinked else _REST) == 0
        self._sweep(
            self._weighted if every_row else np.flatnonzero((self._idle_visits < 2) & (self._weights > 0))
        )
        idle = self._gaps <= _NO_GAIN * self._goal.gap * self._objective / len(self._gaps)
        self._idle_visits[:] = idle * np.minimum(self._idle_visits + 1, 2)

    def _revisit(self, gap: float, plan: _Revisits) -> None:
        """Late in a fit the gap sits in a few rows, such as near copies, that need many visits."""
        n_rows = len(self._weighted)
        least = plan.least_share / n_rows
        worst = np.flatnonzero(self._priority > least)
        if len(worst) > 0.1 * n_rows and not self._problem.loss.shape.kinked:
            return
        budget = n_rows + 1e7 / (self._walk.arrays[0].size / n_rows * self.W.shape[1] + 1000)
        budget *= plan.sweeps
        for _ in range(2 * plan.rounds):
            if not 0 < len(worst) <= budget:
                break
            repeats = int(max(1, min(30, budget / (plan.rounds * len(worst)))))
            self._sweep(np.tile(worst, repeats))
            budget -= repeats * len(worst)
            shares = self._weights[worst] * self._gaps[worst] / gap
            if shares.sum() < 0.02:
                break
            worst = worst[np.maximum(shares, 0.1 * self._priority[worst]) > least]

    def _polish(self, gap: float) -> None:
        loss = self._problem.loss
        rows, outputs = np.divmod(np.flatnonzero(self.multipliers > 0), self.multipliers.shape[1])
        order = np.argsort(outputs.astype(np.int16), kind="stable")
        rows, outputs = rows[order], outputs[order]
        count, every_pair = len(rows), len(self._weighted) * self.size
        if not 0 < count <= max(2 * len(self._weighted), every_pair / 2):
            return
        groups = np.array([0, count]) if loss.joint else np.searchsorted(outputs, np.arange(self.size + 1))
        W = np.ascontiguousarray(self.W[:, : self.size].T)
        enough, visits = 0.03 * gap / (self._problem.penalty.l2 * count), 10 + 0.4 * every_pair / count
        polish(
            self._walk.block.X,
            np.array([rows, outputs]),
            groups,
            self._rows,
            (W, self._b, self.multipliers),
            self._walk.lift,
            step_for(loss, self._goal.gap),
            (enough, visits, int(self._random.integers(2**62))),
            (np.zeros(count), np.zeros(count, np.int64), np.zeros(count, np.int64)),
        )
        self.W[:, : self.size] = W.T

    def _sweep(self, chosen: np.ndarray) -> None:
        loss, order = self._problem.loss, chosen.copy()
        shuffle(order, self._random.integers(2**62))
        sweep(
            self._walk.arrays,
            order,
            self._rows,
            (self.W, self._b, self.multipliers, self._costs, self._gaps),
            self._work,
            self.size,
            loss.joint,
            self._walk.lift,
            step_for(loss, self._goal.gap),
            width_for(self.size),
        )
