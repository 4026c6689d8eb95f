"""Choose C on held-out rows, then fit all the rows to the certificate."""

import os
import warnings
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from hingeline.data.dask_arrays import paired
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.fitting.checkpoint import checkpointed
from hingeline.fitting.fit import fitted_from
from hingeline.settings import Settings
from hingeline.solvers.driver import Callback
from hingeline.tuning.folds import Census, Split, make_splits
from hingeline.tuning.ladder import Range, rung
from hingeline.tuning.search import checked_values
from hingeline.tuning.variants import Data, Search, Variant
from hingeline.tuning.workspace import Workspace

_UNTUNED_STEPS = 4  # above the first C of the range: enough to fit a few rows


def tune(
    X: Any,
    y: Any,
    settings: Settings,
    *,
    Cs: Any = None,
    cv: Any = None,
    scoring: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    callback: Callback = None,
    checkpoint: str | os.PathLike[str] | None = None,
    variants: Sequence[Variant | None] = (),
    adopt: Callable[[Any, Any], object] = lambda learnt, X: None,
) -> Fitted:
    """`fit` at the best C, with the tuning curve and calibrated probabilities.

    The arguments are those of `LinearClassifierCV` and its `fit`. `settings.C` is not used.
    Of the `variants`, in which None is X as it is, the best is fitted, and the earlier wins a tie. `adopt` is
    given what that one learnt from all the rows, and its features.
    """
    values = checked_values(Cs)
    X, y, sample_weight, groups = paired(X, y, sample_weight, groups)
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(X, y, groups)
    elif groups is not None:
        raise InputError("groups needs a splitter that uses them, such as cv=StratifiedGroupKFold()")
    data = Data(X, y, settings, sample_weight)
    with ExitStack() as stack:
        problem, classes = data.problem(X, stack)
        census = Census.of(problem, classes)
        span = Range.of(problem, len(classes), census.unit_weight)
        splits = make_splits(cv, census, problem, settings.random_state)
        if untuned := not splits:
            values = [rung(span.first + _UNTUNED_STEPS) if isinstance(values, int) else values[-1]]
            splits = [Split(*[np.ones(len(census.labels), bool)] * 2)]
            warnings.warn(f"no row could be held out, so C={values[0]:.3g} is not tuned", stacklevel=4)
        job = checkpoint and [
            "tuning",
            str(scoring),
            [zlib.crc32(part.data) for split in splits for part in split],
        ]
        saved = stack.enter_context(checkpointed(checkpoint, problem, job))
        search = Search(data, problem, census, splits, scoring, values, callback, saved)
        winner = search.best_of(variants[: 1 if untuned else None] or [None], span)
        best, workspace = winner.trial, winner.workspace
        if winner.variant is not None:
            learnt = data.learnt(winner.variant, census)
            problem, _ = data.problem(X := learnt(X), stack)
            adopt(learnt, X)
        workspace = workspace or Workspace(problem, settings, shared=False)
        # A variant may learn more columns from all the rows than from a fold's.
        fits = winner.start is not None and winner.start.point.W.shape == workspace.problem.shape
        solution, _ = workspace.refit(best.C, settings, winner.start if fits else None, callback, saved)
    if not (untuned or best.beats_baseline):
        warnings.warn(
            "the model is no better than the majority baseline: on held-out rows, chance could explain all "
            "that it gains. Check that the features bear on the labels, and that both are in the same order",
            stacklevel=4,
        )
    fitted = fitted_from(solution, problem.at(best.C), classes, settings)
    return replace(fitted, curve=None if untuned else winner.curve, sharpness=best.sharpness)
