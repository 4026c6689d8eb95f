"""For several labels a row: choose C, then thresholds and a calibration, all on held-out rows."""

import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.threads import Team
from hingeline.fitted import Fitted, TuningCurve
from hingeline.fitting.tags import fit_blocks, refuse_too_many_weights
from hingeline.fitting.tags.blocks import Tagging, posed_tags
from hingeline.objective.metrics import Tally
from hingeline.solvers.driver import Callback
from hingeline.solvers.state import Path
from hingeline.tuning.folds import Census, Split
from hingeline.tuning.holding import SetApart
from hingeline.tuning.ladder import Range, rung
from hingeline.tuning.search import Trial, best_trial, curve_of, walk
from hingeline.tuning.tags.folds import TagFold, tag_splits
from hingeline.tuning.tags.histograms import N_BINS, Bins, Histograms
from hingeline.tuning.tags.trials import TagTrials, enough_splits, rule_name, sampled_labels
from hingeline.tuning.variants import Data, Variant

# Multiplications in a pass over all the labels, summed over the folds that thresholds are chosen on.
_THRESHOLD_WORK = 1e9


class _Outcome(NamedTuple):
    variant: Variant | None
    trial: Trial
    curve: TuningCurve
    bins: Bins


def tune_tags(
    data: Data,
    values: int | list[float],
    cv: Any,
    scoring: Any,
    variants: Sequence[Variant | None],
    adopt: Callable[[Any, Any], object],
    callback: Callback,
    checkpoint: str | os.PathLike[str] | None,
) -> Fitted:
    """The rest of `tune`, for `Tags`. Variants are learnt without the labels, so once for all folds."""
    X, tags, settings, rule = data.X, data.y, data.settings, rule_name(scoring)
    with ExitStack() as stack:

        def posed(variant: Variant | None, stack: ExitStack) -> tuple[Tagging, Any, Any]:
            learnt = variant and variant(X, np.full(len(tags), -1))
            features = learnt(X) if learnt else X
            return (
                stack.enter_context(posed_tags(features, tags, settings, data.sample_weight)),
                learnt,
                features,
            )

        tagging = posed(None, stack)[0]
        refuse_too_many_weights(tagging)
        search = _Search.of(tagging, cv, values, rule, callback)
        outcomes: list[_Outcome] = []
        for variant in (variants or [None]) if len(search.labels) else ():
            with ExitStack() as own:
                outcomes.append(
                    search.outcome(posed(variant, own)[0] if variant else tagging, variant, outcomes)
                )
        best = best_trial([outcome.trial for outcome in outcomes]) if outcomes else None
        winner = next((outcome for outcome in outcomes if outcome.trial is best), None)
        if chosen := winner.variant if winner else next(iter(variants), None):
            tagging, *refined = posed(chosen, stack)
            adopt(*refined)
        if winner is None:
            C = rung(search.span.first) if isinstance(values, int) else values[-1]
            warnings.warn(
                f"no label is in enough rows to hold some out, so C={C:.3g} is not tuned", stacklevel=5
            )
            return fit_blocks(tagging, C, callback, None, checkpoint)
        halves = search.histograms(tagging, winner)
        if isinstance(cv, SetApart):
            tagging = replace(tagging, weights=tagging.weights * ~cv.is_apart)
        fitted = fit_blocks(tagging, winner.trial.C, callback, None, checkpoint)
    if not winner.trial.beats_baseline:
        warnings.warn(
            "the model is no better than each label's share of the rows. Check that the features bear on the "
            "labels, and that both are in the same order",
            stacklevel=5,
        )
    held_out = Histograms(winner.bins, halves[0].counts + halves[1].counts)
    thresholds = held_out.thresholds()
    # Hundreds of thresholds would flatter the rows that chose them, so each half judges the other's.
    tally = Tally(*halves[0].outcomes(halves[1].thresholds()) + halves[1].outcomes(halves[0].thresholds()))
    if settings.fit_intercept:  # a certain label's intercept says so
        thresholds[tagging.answers(tagging.weights) != 0] = 0
    return replace(
        fitted,
        curve=winner.curve,
        sharpness=1.0,
        thresholds=thresholds,
        calibration=held_out.calibration(),
        provenance={"held_out": {"micro_f1": tally.micro_f1}},
    )


@dataclass(frozen=True)
class _Search:
    """Every variant meets the same folds and labels."""

    splits: list[Split]
    labels: np.ndarray
    span: Range
    unit_weight: float
    is_default_cv: bool  # only as many folds are then used as are worth their time
    values: int | list[float]
    rule: str
    callback: Callback

    @classmethod
    def of(
        cls, tagging: Tagging, cv: Any, values: int | list[float], rule: str, callback: Callback
    ) -> "_Search":
        census = Census.of(tagging.shared, np.zeros(1))
        splits = tag_splits(cv, tagging, census)
        labels = sampled_labels(tagging, splits) if splits else np.zeros(0, np.intp)
        commonest = tagging.problem(labels[:1], tagging.weights, tagging.shared.team) if len(labels) else None
        span = Range.of(commonest, 2, census.unit_weight) if commonest else Range(0, 0)
        return cls(splits, labels, span, census.unit_weight, cv is None, values, rule, callback)

    def outcome(self, tagging: Tagging, variant: Variant | None, earlier: list[_Outcome]) -> _Outcome:
        splits = enough_splits(tagging, self.splits, self.labels) if self.is_default_cv else self.splits
        trials = TagTrials(tagging, splits, self.labels, self.rule, self.unit_weight)
        attempt, span = partial(trials.attempt, self.callback), self.span
        if earlier:  # its best C is seldom far from the first variant's
            span = span.from_below(earlier[0].trial.C)
        if isinstance(self.values, int):
            walk(attempt, span, self.values)
            trials.attempt_peak(self.callback)
        else:
            for C in self.values:
                attempt(C)
        best = best_trial(trials.tried)
        return _Outcome(variant, best, curve_of(trials.tried, self.rule), trials.bins[best.C])

    def histograms(self, tagging: Tagging, best: _Outcome) -> list[Histograms]:
        """Of every label's held-out scores at the best C, for two halves of the rows."""
        n_labels = len(tagging.tags.classes)
        n_folds = max(1, int(_THRESHOLD_WORK / (tagging.shared.rows.n_values * n_labels + 1)))
        counts = np.zeros((2, n_labels, 2, N_BINS), np.float32)

        def count(fold: TagFold, labels: np.ndarray, threads: Team) -> None:
            scores = fold.scores(labels, best.trial.C, Path(), threads, self.callback)
            is_on, weights = fold.is_on(labels), fold.weights / self.unit_weight
            for half in (0, 1):
                counts[half, labels] += best.bins.counted(scores[half::2], is_on[half::2], weights[half::2])

        for split in self.splits[:n_folds] if self.is_default_cv else self.splits:
            fold = TagFold(tagging, split)
            tagging.map(partial(count, fold), tagging.blocks(tagging.open_labels(fold.trained)))
        return [Histograms(best.bins, half) for half in counts]
