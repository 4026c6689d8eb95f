"""Trying one C on a sample of the labels. They share C, so a few dozen show where it is best."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.fitting.tags.blocks import Tagging
from hingeline.objective.metrics import Tally
from hingeline.solvers.driver import Callback
from hingeline.solvers.state import Path
from hingeline.tuning.folds import Split
from hingeline.tuning.search import PLATEAU, Trial
from hingeline.tuning.tags.folds import TagFold
from hingeline.tuning.tags.histograms import Bins, Histograms

_SAMPLED_LABELS = 32
_ENOUGH_ON = 2_000  # held-out pairs, after which more folds would not change the choice
_LEAST_STEP = 0.15  # in log C: a nearer value makes no difference


def _tally(histograms: Histograms) -> Tally:
    return Tally(*histograms.outcomes(histograms.thresholds()))


# From a fold's scores, and the calibration of all folds'.
RULES: dict[str, Callable[[Histograms, np.ndarray], float]] = {
    "neg_log_loss": lambda fold, calibration: -fold.log_loss(calibration),
    "average_precision": lambda fold, _: getattr(fold.ranking, "average_precision", np.nan),
    "roc_auc": lambda fold, _: getattr(fold.ranking, "roc_auc", np.nan),
    "micro_f1": lambda fold, _: _tally(fold).micro_f1,
    "macro_f1": lambda fold, _: float(np.nan_to_num(_tally(fold).f1).mean()),
}
_SPELLINGS = {
    None: "average_precision",
    "log_loss": "neg_log_loss",
    "f1_micro": "micro_f1",
    "f1_macro": "macro_f1",
}


def rule_name(scoring: Any) -> str:
    if (name := _SPELLINGS.get(scoring, scoring)) not in RULES:
        raise InputError(
            f"with several labels a row, scoring must be one of {', '.join(RULES)}, not {scoring!r}"
        )
    return str(name)


def sampled_labels(tagging: Tagging, splits: list[Split]) -> np.ndarray:
    """Of those that every fold can learn, at even steps of how often they are on. The commonest is first."""
    labels = tagging.open_labels(tagging.weights)
    for split in splits:
        labels = labels[tagging.answers(tagging.weights * split.trained)[labels] == 0]
    if len(labels) <= _SAMPLED_LABELS:
        return labels
    running = np.cumsum(tagging.tags.counts(tagging.weights)[labels])
    places = np.searchsorted(running, running[-1] * (np.arange(_SAMPLED_LABELS) + 0.5) / _SAMPLED_LABELS)
    steps = np.arange(_SAMPLED_LABELS)
    places = np.maximum.accumulate(places - steps) + steps  # one that comes twice gives way to the next
    return labels[np.unique(np.minimum(places, len(labels) - 1))]


def enough_splits(tagging: Tagging, splits: list[Split], labels: np.ndarray) -> list[Split]:
    n_on = [tagging.tags.counts(split.scored * tagging.weights > 0)[labels].sum() for split in splits]
    return splits[: 1 + np.searchsorted(np.cumsum(n_on), _ENOUGH_ON)]


class TagTrials:
    def __init__(
        self, tagging: Tagging, splits: list[Split], labels: np.ndarray, rule: str, unit_weight: float
    ) -> None:
        self._tagging, self._rule, self._unit_weight = tagging, rule, unit_weight
        self._folds = [TagFold(tagging, split) for split in splits]
        self._blocks = self._tagging.blocks(labels)
        self._jobs = [(fold, block, Path()) for fold, block in product(self._folds, self._blocks)]
        self._is_on = [fold.is_on(labels) for fold in self._folds]
        self.tried: list[Trial] = []
        self.bins: dict[float, Bins] = {}

    def attempt(self, callback: Callback, C: float) -> Trial:
        found = iter(
            self._tagging.map(lambda job, team: job[0].scores(job[1], C, job[2], team, callback), self._jobs)
        )
        scores = [np.hstack([next(found) for _ in self._blocks]) for _ in self._folds]
        self.bins[C] = bins = Bins.spanning(np.vstack(scores), np.vstack(self._is_on))
        folds = [
            Histograms(bins, bins.counted(own, is_on, fold.weights / self._unit_weight))
            for own, is_on, fold in zip(scores, self._is_on, self._folds, strict=True)
        ]
        together = Histograms(bins, np.sum([fold.counts for fold in folds], axis=0))
        calibration = together.calibration()
        log_loss, by_fold = (
            together.log_loss(calibration),
            [RULES[self._rule](fold, calibration) for fold in folds],
        )
        gain, margin = together.entropy() - log_loss, PLATEAU * log_loss
        error = log_loss / np.sqrt(
            max(1.0, together.pooled.sum(axis=1).min())
        )  # the rarer side holds the loss
        self.tried.append(
            Trial(
                C,
                score_margin=1e-12,
                log_loss=log_loss,
                loss_margin=margin,
                sharpness=1.0,
                scores=np.array(by_fold),
                beats_baseline=bool(gain > 0),
                loss_error=float(error),
            )
        )
        return self.tried[-1]

    def attempt_peak(self, callback: Callback) -> None:
        """The top of a parabola through the best value of C and its neighbours, which are far apart."""
        tried = sorted(self.tried, key=lambda trial: trial.C)
        place = int(np.argmax([trial.score for trial in tried]))
        if 0 < place < len(tried) - 1 and np.isfinite([each.score for each in tried]).all():
            near = tried[place - 1 : place + 2]
            bend, slope, _ = np.polyfit(
                np.log([each.C / near[1].C for each in near]), [each.score for each in near], 2
            )
            if bend < 0 and abs(step := -slope / bend / 2) > _LEAST_STEP:
                self.attempt(callback, float(f"{near[1].C * np.exp(step):.2g}"))
