"""Choose among variants of the features on held-out rows.

A variant may learn from the labels, so each fold gets its own, learnt from that fold's training rows alone.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hingeline.data.checks import check_weights
from hingeline.fitted import TuningCurve
from hingeline.fitting.checkpoint import Checkpoint
from hingeline.fitting.fit import posed
from hingeline.objective.problem import Problem
from hingeline.settings import Settings
from hingeline.solvers.driver import Callback
from hingeline.solvers.state import State
from hingeline.tuning.calibration import HeldOut
from hingeline.tuning.folds import Census, Split
from hingeline.tuning.ladder import Range
from hingeline.tuning.search import Trial, best_trial, walk
from hingeline.tuning.trials import Trials
from hingeline.tuning.workspace import Workspace, dense_if_small

# From X and each row's class, which is −1 where the label is hidden, to a function from X to other features.
Variant = Callable[[Any, np.ndarray], Any]


@dataclass(frozen=True)
class Data:
    """What `tune` was given."""

    X: Any
    y: Any
    settings: Settings
    sample_weight: Any

    @property
    def weights(self) -> np.ndarray:
        """Without the classes'."""
        return check_weights(self.sample_weight, len(self.y))

    def problem(self, X: Any, stack: ExitStack) -> tuple[Problem, np.ndarray]:
        """With these features in place of its own. The threads last as long as the stack."""
        return stack.enter_context(
            posed(dense_if_small(X, self.settings), self.y, self.settings, self.sample_weight)
        )

    def learnt(self, variant: Variant, census: Census, trained: np.ndarray | bool = True) -> Any:
        return variant(self.X, np.where(census.weights * trained > 0, census.labels, -1))


class Outcome(NamedTuple):
    """A variant at its best C. Folds that were each rotated in their own way give no start."""

    variant: Variant | None
    trial: Trial
    curve: TuningCurve
    held_out: list[HeldOut]  # if there is a positive class
    width: int  # of its features
    start: State | None = None
    workspace: Workspace | None = None


@dataclass(frozen=True)
class Search:
    """Every variant meets the same folds."""

    data: Data
    problem: Problem
    census: Census
    splits: list[Split]
    scoring: Any
    values: int | list[float]  # of C, or the fewest to try
    callback: Callback
    saved: Checkpoint | None
    positive: int | None = None
    has_threshold: bool = False

    def best_of(self, variants: Sequence[Variant | None], span: Range) -> Outcome:
        first = self._outcome(variants[0], span, None, alone=len(variants) == 1)
        outcomes = [first, *(self._outcome(variant, span, first, alone=False) for variant in variants[1:])]
        narrowest = min(outcome.width for outcome in outcomes)
        margin = max(outcome.trial.score_margin for outcome in outcomes)
        trials = [_doubted(each.trial, margin) if each.width > narrowest else each.trial for each in outcomes]
        best = best_trial(trials)
        return next(outcome for outcome, trial in zip(outcomes, trials, strict=True) if trial is best)

    def _outcome(self, variant: Variant | None, span: Range, first: Outcome | None, alone: bool) -> Outcome:
        data = self.data
        if variant is None:
            workspace = Workspace(self.problem, data.settings, shared=alone)
            outcome = self._tried([workspace] * len(self.splits), span, first, "trial")
            start = outcome.start
            return outcome._replace(start=start if alone else start and start.bare(), workspace=workspace)
        with ExitStack() as stack:
            features = (data.learnt(variant, self.census, split.trained)(data.X) for split in self.splits)
            problems = [data.problem(X, stack)[0] for X in features]
            workspaces = [Workspace(problem, data.settings, shared=False) for problem in problems]
            # A checkpoint knows a variant by its features, so that other options take up no trial of it.
            name = f"trial of {abs(problems[0].columns.mean).sum():.5g} at"
            outcome = self._tried(workspaces, span, first, name)
        start = outcome.start
        return outcome._replace(
            variant=variant, start=start.bare() if start and problems[0].is_sparse else None
        )

    def _tried(self, workspaces: list[Workspace], span: Range, first: Outcome | None, name: str) -> Outcome:
        problem = workspaces[0].original
        # A later variant's best C is seldom far from the first's, but dense rows reach it quicker by steps.
        if first and problem.is_sparse and problem.whole is not None:
            span = span.from_below(first.trial.C).rescaled(self.problem, problem)
        judging = self.scoring, self.positive, self.has_threshold
        trials = Trials(workspaces, self.data.settings, self.census, self.splits, *judging)
        attempt = partial(trials.attempt, self.callback, self.saved, name)
        if isinstance(self.values, int):
            walk(attempt, span, self.values)
        else:
            for C in self.values:
                attempt(C)
        held_out = trials.held_out(self.callback)
        trial, start, curve = trials.finish()
        return Outcome(None, trial, curve, held_out, problem.shape[0], start)


def _doubted(trial: Trial, margin: float) -> Trial:
    """More features must gain more than chance. On the same rows, a difference has about half the error.

    The `margin` is the widest of any variant, since a score near 100% has almost none of its own.
    """
    return trial._replace(log_loss=trial.log_loss + trial.loss_error / 2, score_margin=margin)
