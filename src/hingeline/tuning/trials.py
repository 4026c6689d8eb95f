"""Trying one C: move the folds there, score them, and remember where a refit would start."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.fitted import Fitted, TuningCurve
from hingeline.fitting.checkpoint import Checkpoint
from hingeline.settings import Settings
from hingeline.solvers.driver import Callback
from hingeline.solvers.state import State
from hingeline.tuning.baseline import beats_baseline
from hingeline.tuning.calibration import HeldOut, best_sharpness
from hingeline.tuning.fold_fits import Fold, FoldFits
from hingeline.tuning.folds import Census, Split
from hingeline.tuning.scoring import RULES, TWO_CLASS_RULES, default_rule, score_name, tie_margin
from hingeline.tuning.search import PLATEAU, Trial, best_trial, curve_of
from hingeline.tuning.workspace import Workspace

# A smaller fall in the summed log loss, which makes the held-out labels a tenth likelier, is no progress. On
# separable data the loss is all but 0, and goes on falling by a share of itself however large C is.
_LEAST_EVIDENCE = 0.1


class Trials:
    """Each fold has a workspace, which is the same for all unless their features differ."""

    def __init__(
        self,
        workspaces: list[Workspace],
        settings: Settings,
        census: Census,
        splits: list[Split],
        scoring: Any,
        positive: int | None = None,
        has_threshold: bool = False,
    ) -> None:
        """With a `positive` class, the held-out scores are kept, for a threshold to be chosen on."""
        self._settings, self._census, self._positive = settings, census, positive
        self._kept: dict[float, list[HeldOut]] = {}
        self._by_default = scoring is None
        if scoring is None:
            scoring = default_rule(census.totals(1), settings.class_weight, has_threshold)
        scoring = "neg_log_loss" if isinstance(scoring, str) and scoring == "log_loss" else scoring
        self._name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
        self._scorers = [self._scorer(scoring, workspace) for workspace in workspaces]
        weighted = self._scorers[0][1]
        self._score_name = score_name(self._name, weighted and bool(settings.class_weight))
        self._fits = FoldFits([workspace.problem for workspace in workspaces], census, splits)
        scored = np.concatenate([fold.scored for fold in self._fits.folds])
        self._held_out_groups = None if census.groups is None else census.groups[scored]
        self._sharpness = 1.0
        self.tried: list[Trial] = []
        self._start: State | None = None

    def attempt(self, callback: Callback, saved: Checkpoint | None, prefix: str, C: float) -> Trial:
        name = f"{prefix} {C!r}"
        if (
            saved is not None
            and len(kept := saved.arrays.get(name, np.empty(0))) == len(self._fits.folds) + 6
        ):
            self.tried.append(Trial._make([C, *kept[:4].tolist(), kept[4:-2], bool(kept[-2]), kept[-1]]))
            return self.tried[-1]
        self._fits.move_to(C, self._settings, callback)
        self.tried.append(trial := self._judged(C))
        if self._positive is not None:
            self._kept[C] = [fold.held_out for fold in self._fits.folds]
        if best_trial(self.tried) is trial:
            self._start = self._fits.consensus()
        if saved is not None:
            saved.keep(**{name: [*trial[1:5], *trial.scores, trial.beats_baseline, trial.loss_error]})
        return trial

    def held_out(self, callback: Callback) -> list[HeldOut]:
        """At the best C, if there is a positive class."""
        if self._positive is None:
            return []
        if (C := best_trial(self.tried).C) not in self._kept:  # its trial came from a checkpoint
            self._fits.move_to(C, self._settings, callback)
            return [fold.held_out for fold in self._fits.folds]
        return self._kept[C]

    def finish(self) -> tuple[Trial, State | None, TuningCurve]:
        """The best trial, a start for its refit, and the curve. The folds' memory is given up."""
        del self._fits
        best = best_trial(self.tried)
        if best.score == -np.inf:
            raise InputError(f"scoring={self._name!r} gave NaN on every fold")
        return best, self._start, curve_of(self.tried, self._score_name)

    def _judged(self, C: float) -> Trial:
        folds, unit_weight = self._fits.folds, self._census.unit_weight
        held_out = [fold.held_out for fold in folds]
        self._sharpness = sharpness = best_sharpness(held_out, unit_weight, guess=self._sharpness)
        # The default rule judges calibrated probabilities, so with it even softmax must give those.
        own = 1.0 if self._settings.loss == "softmax" else sharpness
        offered = sharpness if self._by_default else own
        log_loss, variance = np.mean(
            [fold.log_loss_and_variance(sharpness) for fold in held_out], axis=0
        ).tolist()
        n_rows = sum(fold.weights.sum() for fold in held_out) / unit_weight
        # With a weak signal, what counts is small beside the loss but not beside the gain over guessing.
        gain = float(np.mean([fold.entropy for fold in held_out])) - log_loss
        # A weight above 1 stands for repeated rows.
        negligible = _LEAST_EVIDENCE / sum(np.maximum(fold.weights, 1).sum() for fold in held_out)
        if self._name == "neg_log_loss":
            score_margin = negligible
        else:
            score_margin = tie_margin(self._name, held_out, unit_weight) if self._by_default else 1e-12
        plateau = PLATEAU * float(np.clip(3 * gain, log_loss / 30, log_loss))
        return Trial(
            C,
            score_margin=score_margin,
            log_loss=log_loss,
            loss_margin=max(plateau, negligible),
            sharpness=offered,
            scores=np.array(
                [score(fold, own) for (score, _), fold in zip(self._scorers, folds, strict=True)]
            ),
            beats_baseline=beats_baseline(held_out, self._held_out_groups),
            loss_error=float(np.sqrt(variance / n_rows)),
        )

    def _scorer(self, scoring: Any, workspace: Workspace) -> tuple[Callable[[Fold, float], float], bool]:
        """What scores a fold, and whether it weighs the rows."""
        if isinstance(scoring, str) and scoring in RULES:
            classes = self._census.classes.tolist()
            if scoring in TWO_CLASS_RULES and len(classes) != 2:
                raise InputError(
                    f"scoring={scoring!r} needs two classes, not {len(classes):,}: try 'macro_f1'"
                )
            # Unless told, follow scikit-learn: the label 1, or else the second class.
            positive = int(classes[0] != 1) if self._positive is None else self._positive
            return lambda fold, sharpness: RULES[scoring](fold.held_out, sharpness, positive), True
        from hingeline.tuning.foreign import ForeignScorer

        blank = Fitted(
            self._settings, self._census.classes, None, None, np.nan, np.nan, 0, "", positive=self._positive
        )
        foreign = ForeignScorer(scoring, workspace.original, blank)
        return (
            lambda fold, sharpness: foreign(fold, workspace.outward(fold.state), sharpness),
            foreign.takes_weights,
        )
