"""Dual coordinate ascent under a `Pull`: how strong it is, when it moves, and its release for the proof."""

import math

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal
from hingeline.solvers.dual import SAMPLED_ROWS, curvature_of, first_bend, flatness, has_a_firm_ridge
from hingeline.solvers.dual.part import Estimate, Part
from hingeline.solvers.dual.pull import Pull
from hingeline.solvers.dual.walk import Walk
from hingeline.solvers.gap import estimated_gap

# The `stiffness` that the pull leaves the rows, and the moves that add as much again. A weaker pull lets the
# weights go faster along flat directions, which a long fit must have, and the multipliers slower.
_SMOOTH_PACE, _KINKED_PACE = (0.6, 15), (0.2, 60)
_FITTINGS = 4  # of the first strength, which a ridge keeps from being in proportion
# Times a column's own curvature. On wide rows a stronger pull would hold the weights back more than it helps.
_MOST_PULL = 1.5
# Moves gather momentum (Nesterov's) while the rows' gap is within so many times their distance. With rows
# that lag further behind, the two would swing ever wider.
_KEEPING_UP, _MOST_MOMENTUM = 3, 0.95
_BIAS = 0.07  # the square of the intercept's column over a row's, in the scales
_FAINTEST = 1e-12  # strength, which leaves no pull beside a ridge
_DRIFT_SHARE = 0.6  # the rest lies inside the thresholds
_FIRST_SHARE, _FALL, _LAST_SHARE = 0.03, 0.06, 1e-7  # of the strength, in the sweeps of a release
_STALLED, _WITHIN_REACH, _WEAK_SHARE = 0.85, 30, 0.001  # of the last gap, of the goal, and of the strength
_RETRY = 0.5  # of the error at a release that failed
# Only rows that lately held some gap are near a margin, and visited between sweeps.
_MEMORY, _FEWEST_ROUNDS, _MOST_ROUNDS, _RELEASE_ROUNDS = 2, 3, 100, 3
_ROUND_VISITS, _COLUMNS_A_VISIT = 500, 10  # what a round's calls cost, and its move


class PulledPart(Part):
    kink_relaxation = 0.9  # longer steps add more noise to each move than they gain

    def __init__(self, problem: Problem, walk: Walk, columns: slice, goal: Goal, n_threads: int) -> None:
        super().__init__(problem, walk, columns, goal, n_threads)
        self._pull = Pull(
            problem, walk.masses(problem), self.W, self.size, self._unit, self._threshold or 0.0
        )
        self._scales = self._pull.scales
        self._n_sweeps = self._n_moves = self._n_rounds = 0
        self._near, self._near_until = np.zeros(0, np.intp), np.zeros(len(self._gaps), np.int64)
        self._cost = self._rows_gap = self._error = 0.0
        self._share, self._release_at = 1.0, math.inf
        self._is_stiff = False  # the rows want more pull than the columns can bear
        self._keeps_up, self._run = False, 0

    def weights(self, features: slice) -> np.ndarray:
        return self._pull.centre[features]

    def start_from(self, multipliers: np.ndarray, W: np.ndarray, intercept: np.ndarray) -> None:
        super().start_from(multipliers, W, intercept)
        self._pull.centre[:, : self.size] = W[:, self.columns]

    def advance(self) -> Estimate:
        """Each move leaves noise in the gradients. It costs the gap far more than the objective, so once the
        error seems small enough the weights stay, and sweeps under an ever weaker pull settle the proof."""
        if self._share < 1:
            self._release()
        else:
            self._descend()
        penalty, W, gradient = self._problem.penalty, self._pull.centre[:, : self.size], self._pull.gradient
        objective, tangent = self._cost + penalty.value(W), float(np.vdot(gradient, W))
        dual = self._cost - self._rows_gap + tangent
        rate = None if self._problem.loss.shape.kinked else tangent  # a hinge's dual is linear
        gap = objective * estimated_gap(penalty, objective, dual, gradient, rate)
        self._share, self._last_gap = self._next_share(gap, self._goal.gap * objective), gap
        return Estimate(objective, gap, self._error)

    def _next_share(self, gap: float, goal: float) -> float:
        if gap <= goal:
            return 1.0
        if self._share == 1:
            return _FIRST_SHARE if self._error <= min(goal, self._release_at) else 1.0
        is_judged = self._share <= _LAST_SHARE or (self._share < _WEAK_SHARE and gap < _WITHIN_REACH * goal)
        if is_judged and not gap < _STALLED * self._last_gap:
            self.failed_proofs += 1
            return 1.0
        return max(_LAST_SHARE, self._share * _FALL)

    def _descend(self) -> None:
        pull = self._pull
        if not self._n_sweeps:
            for _ in range(_FITTINGS):
                pull.hold(freezes=bool(pull.centre.any()))
                self._fit_strength()
        if not self._n_sweeps or self.is_released:
            pull.hold(freezes=bool(pull.centre.any()))
            self._match_bias()
        self._sweep_all()
        self._n_sweeps, self.is_released = self._n_sweeps + 1, False
        shares = self._weights * self._gaps
        self._cost, self._rows_gap = float(self._weights @ self._costs), float(shares.sum())
        self._fit_strength()
        is_smooth = self._problem.is_sparse and not self._problem.loss.shape.kinked
        if (self._is_stiff or is_smooth) and self._n_rounds < _FEWEST_ROUNDS:
            self._attend_to_the_worst(shares, self._rows_gap)
        self._keeps_up = self._rows_gap < _KEEPING_UP * pull.distance
        self._move()
        if self._problem.loss.has_margin:
            self._visit_margin()
        unsettled = pull.distance if has_a_firm_ridge(self._problem) else _DRIFT_SHARE * pull.drift
        self._error = self._rows_gap + unsettled

    def _release(self) -> None:
        self._pull.release(self._share)
        self._match_bias()
        self.is_released, self._release_at = True, _RETRY * self._error
        if self._problem.loss.shape.kinked or self._n_rounds >= _FEWEST_ROUNDS:
            self._sweep(self._near, _RELEASE_ROUNDS)
        else:
            self._sweep_all()

    def _visit_margin(self) -> None:
        """For about as long as a sweep takes."""
        self._near_until[self._gaps > 0] = self._n_sweeps + _MEMORY
        near = self._near = np.flatnonzero(self._near_until > self._n_sweeps)
        self._n_rounds = self._n_weighted // (len(near) + _ROUND_VISITS + len(self.W) // _COLUMNS_A_VISIT)
        if self._n_rounds >= _FEWEST_ROUNDS:
            for _ in range(min(self._n_rounds, _MOST_ROUNDS)):
                self._sweep(near)
                self._move()
            # The other rows have drifted meanwhile.
            self._rows_gap = math.sqrt(abs(self._rows_gap * float(self._weights[near] @ self._gaps[near])))

    def _move(self) -> None:
        self._run = self._run + 1 if self._keeps_up else 0
        self._pull.move(min(_MOST_MOMENTUM, max(0, self._run - 1) / (self._run + 2)))
        self._recentre()
        self._match_bias()
        self._n_moves += 1

    def _match_bias(self) -> None:
        """The intercept's column stays as small a part of a row."""
        if self._problem.fit_intercept and self._pull.mass:
            bias = _BIAS * self._pull.mass / self._problem.columns.total_weight
            self._b[:] = self._settled_b + (self._b - self._settled_b) * (bias / self._bias)
            self._bias = bias

    def _fit_strength(self) -> None:
        problem, pull = self._problem, self._pull
        bend, n_curved = curvature_of(problem, self.multipliers[:, : self.size])
        first, doubling = _KINKED_PACE if problem.loss.shape.kinked else _SMOOTH_PACE
        wanted = first * (1 + self._n_moves / doubling)
        # Where the loss is flat, a pull only holds the weights back.
        if not problem.is_sparse:  # but without one, the leading axes would be all of a row
            wanted *= max(1, min(flatness(n_curved, pull.centre), pull.dimension / max(1.0, n_curved)))
        reach = pull.mass / self._unit / problem.columns.total_weight
        strength = pull.strength * bend * reach / wanted
        if problem.is_sparse and has_a_firm_ridge(problem):
            most = _MOST_PULL * self._resistance(reach)
            strength, self._is_stiff = min(strength, most), strength > most
        pull.strength = max(_FAINTEST, strength)

    def _resistance(self, reach: float) -> float:
        """The loss's mean curvature, once each row has given way by moving the other columns that it holds.

        `reach` is how far a unit of a row's weighted multiplier moves its own score.
        """
        problem, step = self._problem, 1 + len(self.multipliers) // SAMPLED_ROWS
        multipliers, weights = self.multipliers[::step, : self.size], self._weights[::step, None]
        if not multipliers.any():
            return 1 / (1 / first_bend(problem) + reach)
        if problem.loss.shape.kinked:
            return float(np.mean(multipliers > 0)) / (reach or 1)
        bends = problem.loss.shape.curvature(multipliers) * weights
        return float(np.mean(bends / (1 + bends * reach)))
