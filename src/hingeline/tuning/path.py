"""The folds' fits along a path of C, each starting from a forecast made from the two before."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hingeline.arrays import Array, is_sparse, like, to_host
from hingeline.certificate import Point
from hingeline.data import matrix
from hingeline.data.block import Block, stacked
from hingeline.fitted import Progress
from hingeline.problem import Problem
from hingeline.settings import Settings
from hingeline.solve import solve
from hingeline.solvers.iterate import Proposal
from hingeline.threads import Team
from hingeline.tuning.calibration import HeldOut
from hingeline.tuning.folds import Census, Split

# The relative error that a fold's fit may have. It moves a held-out score by far less than chance does.
ROUGH = 3e-3
_FINEST = 1e-6
_MOST_ITERATIONS = 200  # a slower fit is at a C far past the peak
# A preconditioner from a much smaller C barely moves the small columns, and the fit then looks finished.
_LONGEST_REUSE = 15
# Below this many multiplications in a pass, most of a fit's time is Python's, which threads cannot share.
_WORK_FOR_A_THREAD = 2_000_000

Callback = Callable[[Progress], object] | None


class Fold:
    """One split. Its problem is the whole one, with no weight on the held-out rows.

    It only ever starts from its own fits: another fold's have seen its held-out rows.
    """

    held_out: HeldOut

    def __init__(self, problem: Problem, census: Census, split: Split) -> None:
        self.trained = split.trained
        self._problem = replace(problem, rows=problem.rows.reweighted(census.weights * split.trained))
        weights = census.weights * split.scored
        self.scored = np.flatnonzero(weights)
        self._scored_rows = problem.rows.reweighted(weights)
        self._labels, self._weights = census.labels[self.scored], weights[self.scored]
        self._fits: list[tuple[float, Proposal]] = []  # the last two, each with its C
        self._lowest: tuple[float, Proposal] | None = None

    @property
    def proposal(self) -> Proposal:
        return self._fits[-1][1]

    def move_to(self, C: float, settings: Settings, callback: Callback) -> None:
        proposal, rough = self._forecast(C), ROUGH
        while True:
            solution = solve(self._problem.at(C), settings, proposal, callback, rough=rough)
            proposal = solution.proposal
            scores = self._scored_rows.each(partial(_scores_of_weighted_rows, proposal.point))
            # Scores that barely vary have gained little of the objective, so the error must be less still.
            wanted = max(_FINEST, ROUGH * 2 * scores.var(axis=0).sum())
            if min(rough, solution.gap) <= 3 * wanted:
                break
            rough = max(wanted, rough / 100)
        self._fits = [*((old, _bare(fit)) for old, fit in self._fits[-1:]), (C, proposal)]
        if self._lowest is None or self._lowest[0] > C:
            self._lowest = C, _bare(proposal)
        self.held_out = HeldOut.of(scores, self._labels, self._weights)

    def keep_to_one_thread(self) -> None:
        team = Team()
        self._scored_rows = replace(self._scored_rows, team=team)  # type: ignore[type-var]
        self._problem = replace(self._problem, team=team, rows=replace(self._problem.rows, team=team))  # type: ignore[type-var]

    def _forecast(self, C: float) -> Proposal | None:
        """Weights grow about linearly in log C, and so do C times the dual solver's multipliers."""
        if self._lowest is None:
            return None
        (old_C, old), (last_C, last) = self._fits[0], self._fits[-1]
        if last_C > C:
            lowest = self._lowest[1]
            return lowest if _are_multipliers(lowest.memory) else lowest._replace(memory=last.memory)
        reach = min(1, math.log(C / last_C) / math.log(last_C / old_C)) if old_C < last_C else 0
        point = Point(
            *(new + reach * (new - before) for new, before in zip(last.point, old.point, strict=True))
        )
        if self._problem.l1_ratio:
            point.W[point.W * last.point.W <= 0] = 0
        memory = last.memory
        if _are_multipliers(memory):
            growth = memory - old.memory * (old_C / last_C) if _are_multipliers(old.memory) else 0
            memory = np.clip((memory + reach * growth) * (last_C / C), 0, memory)  # so they stay feasible
        elif _LONGEST_REUSE * last_C < C:
            memory = None
        return Proposal(point, last.witness, memory)


class Path:
    """All the folds, moved together. Where it pays, each has a thread to itself."""

    def __init__(self, problem: Problem, census: Census, splits: list[Split]) -> None:
        self.folds, self._team = [Fold(problem, census, split) for split in splits], problem.team
        threaded = (
            problem.whole is not None and problem.rows.n_values * problem.shape[1] >= _WORK_FOR_A_THREAD
        )
        # Those left over from whole rounds of threads take turns, each with the whole team.
        self._n_abreast = len(splits) // self._team.size * self._team.size if threaded else 0
        for fold in self.folds[: self._n_abreast]:
            fold.keep_to_one_thread()

    def move_to(self, C: float, settings: Settings, callback: Callback) -> None:
        if settings.max_iter is None and settings.solver != "sgd":
            settings = replace(settings, max_iter=_MOST_ITERATIONS)
        wanted = True

        def report(progress: Progress) -> None:
            if not wanted:
                raise _Abandoned
            if callback is not None:
                callback(progress)

        try:
            self._team.map(lambda fold: fold.move_to(C, settings, report), self.folds[: self._n_abreast])
        finally:
            wanted = False  # after Ctrl-C the threads stop at their next step
        for fold in self.folds[self._n_abreast :]:
            fold.move_to(C, settings, callback)

    def consensus(self) -> Proposal:
        """The mean of the folds' fits, which is nearer than any of them to the fit on all rows."""
        proposals = [fold.proposal for fold in self.folds]
        W, b = zip(*(fit.point for fit in proposals), strict=True)
        point = Point(np.asarray(sum(W) / len(W)), np.mean(b, axis=0))
        memory = proposals[-1].memory
        if all(_are_multipliers(fit.memory) for fit in proposals):
            memory = sum(fold.proposal.memory * (fold.trained > 0)[:, None] for fold in self.folds) / len(
                proposals
            )
        return Proposal(point, None, memory)


class _Abandoned(Exception):
    """Ends a thread's fit when nobody is waiting for it any more."""


def _are_multipliers(memory: object) -> bool:
    return isinstance(memory, np.ndarray)


def _bare(proposal: Proposal) -> Proposal:
    """Only what a forecast needs of an older fit. A preconditioner is large."""
    return Proposal(proposal.point, None, proposal.memory if _are_multipliers(proposal.memory) else None)


def _scores_of_weighted_rows(point: Point, block: Block) -> Array:
    W, b = (like(part, block.weights) for part in point)

    def scores(chunk: Block) -> Array:
        rows = np.flatnonzero(to_host(chunk.weights))
        if is_sparse(chunk.X):
            return matrix.scores(chunk.X, W, b)[rows]
        return matrix.dense_rows(chunk.X, rows, 64) @ W + b

    return stacked([scores(chunk) for chunk in block.chunks(W.shape[1])])
