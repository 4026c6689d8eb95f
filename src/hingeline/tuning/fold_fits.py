"""The folds' rough fits, moved together along a path of C."""

from dataclasses import replace
from functools import partial

import numpy as np

from hingeline.base.arrays import Array, like, to_host
from hingeline.base.threads import Team
from hingeline.data import matrix
from hingeline.data.block import Block, stacked
from hingeline.fitted import Progress
from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.settings import Settings
from hingeline.solvers.driver import Callback, solve
from hingeline.solvers.state import Path, State, mean_state
from hingeline.tuning.calibration import HeldOut
from hingeline.tuning.folds import Census, Split

# The relative error that a fold's fit may have. It moves a held-out score by far less than chance does.
ROUGH = 3e-3
_FINEST = 1e-6
_MOST_ITERATIONS = 200  # a slower fit is at a C far past the peak
# Below this many multiplications in a pass, most of a fit's time is Python's, which threads cannot share.
_WORK_FOR_A_THREAD = 2_000_000


def for_a_fold(settings: Settings) -> Settings:
    is_unlimited = settings.max_iter is None and settings.solver != "sgd"
    return replace(settings, max_iter=_MOST_ITERATIONS) if is_unlimited else settings


class Fold:
    """One split. Its problem is the whole one, with no weight on the held-out rows.

    It only ever starts from its own fits: another fold's have seen its held-out rows.
    """

    state: State
    held_out: HeldOut

    def __init__(self, problem: Problem, census: Census, split: Split) -> None:
        self.trained = split.trained
        self._problem = replace(problem, rows=problem.rows.reweighted(census.weights * split.trained))
        weights = census.weights * split.scored
        self.scored = np.flatnonzero(weights)
        self._scored_rows = problem.rows.reweighted(weights)
        self._labels, self._weights = census.labels[self.scored], weights[self.scored]
        self._path = Path()

    def move_to(self, C: float, settings: Settings, callback: Callback) -> None:
        problem, rough = self._problem.at(C), ROUGH
        start = self._path.start_for(problem)
        while True:
            solution = solve(problem, settings, start, callback, rough=rough)
            start = self.state = solution.state
            scores = self._scored_rows.each(partial(scores_of_weighted_rows, start.point))
            # Scores that barely vary have gained little of the objective, so the error must be less still.
            wanted = max(_FINEST, ROUGH * 2 * scores.var(axis=0).sum())
            if min(rough, solution.gap) <= 3 * wanted:
                break
            rough = max(wanted, rough / 100)
        self._path.add(self.state)
        self.held_out = HeldOut.of(scores, self._labels, self._weights)

    def keep_to_one_thread(self) -> None:
        team = Team()
        self._scored_rows = replace(self._scored_rows, team=team)  # type: ignore[type-var]
        self._problem = replace(self._problem, team=team, rows=replace(self._problem.rows, team=team))  # type: ignore[type-var]


class FoldFits:
    """All the folds, moved together. Where it pays, each has a thread to itself."""

    def __init__(self, problems: list[Problem], census: Census, splits: list[Split]) -> None:
        self.folds = [Fold(problem, census, split) for problem, split in zip(problems, splits, strict=True)]
        problem, self._team = problems[0], problems[0].team
        threaded = (
            problem.whole is not None and problem.rows.n_values * problem.shape[1] >= _WORK_FOR_A_THREAD
        )
        # Those left over from whole rounds of threads take turns, each with the whole team.
        self._n_abreast = len(splits) // self._team.size * self._team.size if threaded else 0
        for fold in self.folds[: self._n_abreast]:
            fold.keep_to_one_thread()

    def move_to(self, C: float, settings: Settings, callback: Callback) -> None:
        settings, wanted = for_a_fold(settings), True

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

    def consensus(self) -> State | None:
        if len({fold.state.point.W.shape for fold in self.folds}) > 1:  # each learnt its own columns
            return None
        return mean_state([fold.state for fold in self.folds], [fold.trained for fold in self.folds])


class _Abandoned(Exception):
    """Ends a thread's fit when nobody is waiting for it any more."""


def scores_of_weighted_rows(point: Point, block: Block) -> Array:
    W, b = (like(part, block.weights) for part in point)
    chunks = block.chunks(W.shape[1])
    return stacked(
        [matrix.scores_of_rows(each.X, np.flatnonzero(to_host(each.weights)), W, b) for each in chunks]
    )
