"""One thread's share of dual coordinate ascent: its columns of W, and which rows it visits when."""

import math
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.arrays import soft_threshold
from hingeline.base.lanes import aligned_zeros, width_for
from hingeline.data import matrix
from hingeline.objective.losses.forms import NO_RIVAL
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal
from hingeline.solvers.dual import first_bend, stiffness
from hingeline.solvers.dual.batches import LANES, sweep_in_batches
from hingeline.solvers.dual.polish import polish
from hingeline.solvers.dual.steps import step_for
from hingeline.solvers.dual.sweep import shuffle, sweep
from hingeline.solvers.dual.walk import Walk, goes_by_pairs, goes_in_batches

_SETTLED_GAP = 0.03  # below it the penalty barely moves, and working it out reads all of W
_FASTEST_TREND, _STALENESS = 0.1, 0.7  # a row's gap is measured before its update: most of a sweep ago
_FEW_ROWS = 0.1  # a smooth loss's gap is spread evenly, so revisits pay only if so few rows hold it
_FREE_WORK, _VISIT_WORK = 1e7, 1_000  # in multiply-adds: what Python's calls cost anyway, and a visit's own
_MOST_REPEATS, _DONE_SHARE = 30, 0.02  # of the same rows, and of the gap: beyond these, others matter more
_ROUND_MEMORY = 0.1  # of its priority, which keeps in the next round a row whose gap has only just closed
_POLISHED, _FREE_VISITS, _POLISH_SHARE = 0.03, 10, 0.4  # of the gap; to each pair; and of a sweep's visits
_SPARSE_VISITS = 40  # a sweep of short rows is mostly their own cost, so longer spells between sweeps pay
_BRISK = 6  # the `stiffness` up to which a sweep more than halves the gap
_COPY_VISITS = 2  # to each weight in a round, from which a copy of W with each class's together is repaid
# Rows are dealt in runs that share cache lines, and then mixed with as many as the cache holds: in a sorted
# file neighbours are alike, and visiting them in a row takes up to twice the sweeps.
_RUN, _WINDOW = 8, 4_096
_AVERAGED_BY_A_THREAD = 1 << 19  # weights; fewer take about as long as waking it


class Estimate(NamedTuple):
    """As in `Iterate`, but not relative, so that the parts' add up."""

    objective: float
    gap: float
    error: float = math.inf


class _Revisits(NamedTuple):
    sweeps: int  # the visits to spend, in sweeps of all rows
    rounds: int  # about how many times the rows are chosen again
    least_share: float  # of the gap that a row must hold, as a multiple of the average
    memory: float  # how much of a row's earlier share still counts


# One pair cannot take a share from another, so Crammer-Singer with many in use relies on revisits alone.
_KINKED, _THOROUGH = _Revisits(1, 10, 1.0, 0.65), _Revisits(3, 10, 0.1, 0.3)
_SMOOTH = _KINKED._replace(memory=0.4)  # at a kink a row's gap comes and goes; elsewhere it soon stays closed


class Part:
    """Some of the columns of W: all of them for a joint loss, a thread's share for one-vs-rest."""

    is_released, failed_proofs = False, 0  # of a pull
    kink_relaxation = 1.3  # a row's neighbours undo part of its step

    def __init__(self, problem: Problem, walk: Walk, columns: slice, goal: Goal, n_threads: int) -> None:
        self.columns, self.size = columns, columns.stop - columns.start
        self._problem, self._walk, self._goal, self._weights = problem, walk, goal, walk.block.weights
        self._unit = problem.penalty.l2 or problem.penalty.l1  # of W
        self._row_Cs, self._bias = self._weights / self._unit, walk.bias
        self._threshold = float(problem.penalty.thresholds(np.ones(()))) / self._unit or None
        self._scales: np.ndarray | None = None
        if problem.loss.packed:
            labels = (walk.block.labels >> columns.start) & ((1 << self.size) - 1)
        else:
            labels = walk.block.labels - problem.loss.form.classes[columns.start]
        self._rows = labels, self._row_Cs, walk.squared_norms
        self._is_weighted = np.append(self._weights > 0, np.zeros(_RUN, bool))  # a run may overhang
        self._n_weighted = int(np.count_nonzero(self._is_weighted))
        self._random = np.random.default_rng(problem.seed)
        n_rows = problem.rows.shape[0]
        (self.W, self._b, self._work), *self._copies = (self._zeros() for _ in range(n_threads))
        self._b[:, : self.size] = walk.first_intercepts[columns]
        self.multipliers, self._settled_b = aligned_zeros(n_rows, self.size, walk.dtype), self._b.copy()
        self._costs, self._gaps, self._priority = np.zeros((3, n_rows))
        self._last_gap, self._objective, self._penalty = math.inf, 0.0, 0.0

    @property
    def intercept(self) -> np.ndarray:
        return self._settled_b[0, : self.size]

    def weights(self, features: slice) -> np.ndarray:
        """Under an elastic net, W holds them before the L1 part has shrunk them."""
        held = self.W[features]
        return held if self._threshold is None else soft_threshold(held, self._threshold)

    def start_from(self, multipliers: np.ndarray, W: np.ndarray, intercept: np.ndarray) -> None:
        form, block = self._problem.loss.form, self._walk.block
        gradient = form.gradient(multipliers, form.targets(block.labels, multipliers))[:, self.columns]
        product = matrix.TransposedProduct()
        product.add(block.X, (gradient * -self._row_Cs[:, None]).astype(self.W.dtype))
        self.W[:, : self.size], self.multipliers[:, : self.size] = product.total, multipliers[:, self.columns]
        self._settled_b[:, : self.size] = intercept[self.columns] * self._problem.fit_intercept
        self._b[:] = self._settled_b
        self._b[:, : self.size] -= self._bias * (self._row_Cs @ gradient)

    def advance(self) -> Estimate:
        """Sweep all rows, then those that are furthest off."""
        self._sweep_all()
        shares = self._weights * self._gaps
        gap, cost = float(shares.sum()), float(self._weights @ self._costs)
        trend = gap / self._last_gap if self._last_gap else 1.0
        self._attend_to_the_worst(shares, gap, may_polish=trend > 0)
        self._recentre()
        if gap > _SETTLED_GAP * self._objective:
            self._penalty = self._problem.penalty.value(self.weights(slice(None)))
        self._objective, self._last_gap = cost + self._penalty, gap
        return Estimate(self._objective, gap * min(1.0, max(_FASTEST_TREND, trend or 1.0)) ** _STALENESS)

    def _attend_to_the_worst(self, shares: np.ndarray, gap: float, may_polish: bool = False) -> None:
        """`shares` are the rows' own of the `gap`."""
        if not gap > 0:
            return
        loss, by_pairs = self._problem.loss, goes_by_pairs(self._problem)
        crowded = by_pairs and loss.shape.coupled and np.count_nonzero(self.multipliers > 0) > self.W.size
        plan = _THOROUGH if crowded else _KINKED if loss.shape.kinked else _SMOOTH
        self._priority = np.maximum(plan.memory * self._priority, shares / gap)
        if by_pairs and not crowded and may_polish:
            self._polish(gap)
        if not by_pairs or loss.shape.coupled:
            self._revisit(gap, plan)

    def _recentre(self) -> None:
        self._b[:], self._settled_b = 2 * self._b - self._settled_b, self._b.copy()

    def _revisit(self, gap: float, plan: _Revisits) -> None:
        """Late in a fit the gap sits in a few rows, such as near copies, that need many visits."""
        n_rows = self._n_weighted
        least = plan.least_share / n_rows
        worst = np.flatnonzero(self._priority > least)
        if len(worst) > _FEW_ROWS * n_rows and not self._problem.loss.shape.kinked:
            return
        budget = n_rows + _FREE_WORK / (self._problem.rows.n_values / n_rows * self.W.shape[1] + _VISIT_WORK)
        budget *= plan.sweeps
        for _ in range(2 * plan.rounds):
            if not 0 < len(worst) <= budget:
                break
            repeats = int(max(1, min(_MOST_REPEATS, budget / (plan.rounds * len(worst)))))
            self._sweep(worst, repeats)
            budget -= repeats * len(worst)
            shares = self._weights[worst] * self._gaps[worst] / gap
            if shares.sum() < _DONE_SHARE:
                break
            worst = worst[np.maximum(shares, _ROUND_MEMORY * self._priority[worst]) > least]

    def _polish(self, gap: float) -> None:
        loss = self._problem.loss
        in_use, every_pair = self.multipliers > 0, self._n_weighted * self.size
        count, is_sparse = np.count_nonzero(in_use), self._problem.is_sparse
        # A sparse row costs little more for all its pairs than for one, so brisk sweeps are the better buy.
        is_brisk = is_sparse and stiffness(self._problem) < _BRISK
        most = self._n_weighted if is_brisk else max(2 * self._n_weighted, every_pair / 2)
        if not 0 < count <= most:
            return
        rows, outputs = np.divmod(np.flatnonzero(in_use), self.multipliers.shape[1])
        order = np.argsort(outputs.astype(np.int16), kind="stable")
        rows, outputs = rows[order], outputs[order]
        groups = np.array([0, count]) if loss.joint else np.searchsorted(outputs, np.arange(self.size + 1))
        is_copied = (
            not is_sparse
            or count * self._problem.rows.n_values > _COPY_VISITS * self.W.size * self._n_weighted
        )
        W = np.ascontiguousarray(self.W[:, : self.size].T) if is_copied else self.W.T
        enough = _POLISHED * gap / (self._problem.penalty.l2 * count)
        visits = (_SPARSE_VISITS if is_sparse else _FREE_VISITS) + _POLISH_SHARE * every_pair / count
        polish(
            *((None, self._walk.block.X.lean_arrays) if is_sparse else (self._walk.block.X, None)),
            loss.packed,
            np.array([rows, outputs]),
            groups,
            self._rows,
            (W, self._b, self.multipliers),
            self._walk.bias,
            self._threshold,
            step_for(loss, self._goal.gap, self.kink_relaxation),
            (enough, visits, int(self._random.integers(2**62))),
            (np.zeros(count), np.zeros(count, np.int64), np.zeros(count, np.int64)),
        )
        if is_copied:
            self.W[:, : self.size] = W.T

    def _sweep_all(self) -> None:
        """Threads sweep their own rows, each on a copy of W that it moves as many times too far as there are
        threads. The mean of the copies is then sure to be an ascent (Ma et al. 2015), and is repeatable."""
        count, n_rows = len(self._copies) + 1, len(self._weights)
        runs, seeds = self._shuffled(np.arange(0, n_rows, _RUN)), self._random.integers(2**62, size=count)
        for W, b, _ in self._copies:
            W[:], b[:] = self.W, self._b

        def sweep_share(thread: int) -> None:
            rows = (runs[thread::count, None] + np.arange(_RUN)).ravel()
            rows = rows[self._is_weighted[rows]]
            shuffle(rows, seeds[thread], _WINDOW)
            self._visit(rows, [(self.W, self._b, self._work), *self._copies][thread], count)

        def average(features: slice) -> None:
            for W, _, _ in self._copies:
                self.W[features] += W[features]
            self.W[features] *= 1 / count

        team = self._problem.team
        team.map(sweep_share, range(count))
        if self._copies:
            team.map(average, team.shares(len(self.W), least=_AVERAGED_BY_A_THREAD // self.W.shape[1]))
            self._b[:] = (self._b + sum(b for _, b, _ in self._copies)) / count

    def _sweep(self, rows: np.ndarray, repeats: int = 1) -> None:
        self._visit(self._shuffled(np.tile(rows, repeats)), (self.W, self._b, self._work), 1)

    def _shuffled(self, rows: np.ndarray) -> np.ndarray:
        """In place."""
        shuffle(rows, self._random.integers(2**62), len(rows))
        return rows

    def _visit(self, rows: np.ndarray, copy: tuple[Any, Any, Any], n_threads: int) -> None:
        loss, (W, b, work) = self._problem.loss, copy
        data = self._walk.arrays, rows, self._rows, (W, b, self.multipliers, self._costs, self._gaps), work
        step = step_for(loss, self._goal.gap, self.kink_relaxation)
        moves = self._bias, float(n_threads), self._threshold, self._scales, step
        if goes_in_batches(self._problem):
            give = 0.0 if loss.shape.kinked else self._unit / first_bend(self._problem) / n_threads
            sweep_in_batches(*data, give, *moves)
        else:
            may_idle = loss.has_margin and (loss.packed or self.size == 1)
            sweep(*data, self.size, loss.joint, loss.packed, may_idle, *moves, width_for(self.size))

    def _zeros(self) -> tuple[Any, Any, Any]:
        """For W, b and a sweep's work."""
        W, b = (aligned_zeros(n, self.size, self._walk.dtype) for n in (self._problem.shape[0], 1))
        n_arrays, n_lanes = (7, LANES) if goes_in_batches(self._problem) else (5, self.size)
        work = aligned_zeros(n_arrays, n_lanes, W.dtype)
        work[-1, n_lanes:] = NO_RIVAL
        return W, b, tuple(work[:, None])
