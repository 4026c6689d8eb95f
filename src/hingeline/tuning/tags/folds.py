"""Folds that spread rare labels, and rough fits of a block of labels on one."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from hingeline.base.threads import Team
from hingeline.data import matrix
from hingeline.fitting.tags.blocks import Tagging
from hingeline.solvers.driver import Callback, solve
from hingeline.solvers.state import Path
from hingeline.tuning.fold_fits import ROUGH, for_a_fold, scores_of_weighted_rows
from hingeline.tuning.folds import FOLDS, Census, Split, dealt_splits, make_splits, rarest_labels
from hingeline.tuning.holding import Holding


def tag_splits(cv: Any, tagging: Tagging, census: Census) -> list[Split]:
    """Rows are dealt as if their rarest label were their class. `census` has one class for them all."""
    tags, problem, seed = tagging.tags, tagging.shared, tagging.settings.random_state
    if not (cv is None or isinstance(cv, Integral | Holding)):
        return make_splits(cv, census, problem, seed)
    rarest = rarest_labels(tags.rows, tags.indices, tags.counts(tagging.weights), len(tags))
    by_rarest = replace(census, classes=np.arange(len(tags.classes) + 1), labels=rarest)
    if isinstance(cv, Holding):
        splits = cv.splits(by_rarest, problem, seed)
    else:
        splits = dealt_splits(by_rarest.cards, by_rarest, problem, FOLDS if cv is None else int(cv), seed)
    return [split for split in splits if all(part @ tagging.weights > 0 for part in split)]


class TagFold:
    def __init__(self, tagging: Tagging, split: Split) -> None:
        self._tagging, self.trained = tagging, tagging.weights * split.trained
        self._scored = tagging.weights * split.scored
        self._rows = np.flatnonzero(self._scored)
        self.weights = self._scored[self._rows]
        whole = tagging.shared.whole
        self._X = None if whole is None else matrix.some_rows(whole.X, self._rows)

    def is_on(self, labels: np.ndarray) -> np.ndarray:
        """Shaped (held-out rows, labels)."""
        return self._tagging.packed(labels)[self._rows, None] >> np.arange(len(labels)) & 1 > 0

    def scores(
        self, labels: np.ndarray, C: float, path: Path, threads: Team, callback: Callback
    ) -> np.ndarray:
        """Of the held-out rows, from a fit that starts from the `path` and is added to it."""
        problem = self._tagging.problem(labels, self.trained, threads).at(C)
        settings = for_a_fold(self._tagging.settings)
        path.add(state := solve(problem, settings, path.start_for(problem), callback, rough=ROUGH).state)
        if self._X is not None:
            return matrix.scores(self._X, *state.point)
        return problem.rows.reweighted(self._scored).each(partial(scores_of_weighted_rows, state.point))
