"""The hand-over from `tune` to the tuning of tags, which knows folds and index pairs alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from hingeline.data.checks import check_weights
from hingeline.data.tags import Tags
from hingeline.fitted import Fitted
from hingeline.fitting.fit import fit, posed
from hingeline.settings import Settings
from hingeline.tuning.folds import Census
from hingeline.tuning.holding import Holding, SetApart


def tuned_tags(X: Any, y: Tags, settings: Settings, *, cv: Any, adopt: Any, **options: Any) -> Fitted:
    from hingeline.tuning.tags import tune_tags

    weights = check_weights(options["sample_weight"], len(y))
    pairs = _index_pairs(cv, X, y, weights, settings) if isinstance(cv, Holding) else cv

    def noted(learnt: Any, features: Any) -> None:
        nonlocal X
        adopt(learnt, X := features)

    tuned = tune_tags(X, y, settings, cv=pairs, adopt=noted, **options)
    if not isinstance(cv, SetApart):
        return tuned
    final = fit(X, y, tuned.settings, weights * ~cv.is_apart, options["callback"], start=tuned)
    chosen = ("curve", "sharpness", "thresholds", "calibration", "provenance")
    return replace(final, **{name: getattr(tuned, name) for name in chosen})


def _index_pairs(
    holding: Holding, X: Any, y: Tags, weights: np.ndarray, settings: Settings
) -> list[tuple[np.ndarray, np.ndarray]]:
    """A row's rarest tag stands for its class, so that rare tags are spread over the folds."""
    ranks = np.argsort(np.argsort(y.counts(), kind="stable"))
    rarest = np.full(len(y), len(y.classes))
    np.minimum.at(rarest, y.rows, ranks[y.indices])
    with posed(X, np.arange(len(y)) % 2, Settings(n_jobs=settings.n_jobs)) as (problem, classes):
        census = Census(np.arange(len(y.classes) + 1), rarest, weights, Census.of(problem, classes).kinds)
        splits = holding.splits(census, problem, settings.random_state)
    return [(np.flatnonzero(trained), np.flatnonzero(scored)) for trained, scored in splits]
