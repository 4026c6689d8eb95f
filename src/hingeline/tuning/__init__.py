"""Choose C on held-out rows, then fit all the rows to the certificate."""

import os
import warnings
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from hingeline.data.dask_arrays import paired
from hingeline.data.tags import matrix_tags
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.fitting.checkpoint import checkpointed
from hingeline.fitting.fit import fitted_from
from hingeline.objective.goals import Goal
from hingeline.settings import Settings
from hingeline.solvers.driver import Callback
from hingeline.tuning.deciding import TIED_LOSSES, carried_over, decided
from hingeline.tuning.fold_fits import scores_of_weighted_rows
from hingeline.tuning.folds import Census, Split, make_splits
from hingeline.tuning.holding import ByGroup, Holding, SetApart, require_two_classes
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
    positive: int | None = None,
    goal: Goal | None = None,
    is_fixed: bool = False,
) -> Fitted:
    """`fit` at the best C, with the tuning curve and calibrated probabilities.

    The arguments are those of `LinearClassifierCV` and its `fit`. `settings.C` is not used.
    Of the `variants`, in which None is X as it is, the best is fitted, and the earlier wins a tie. `adopt` is
    given what that one learnt from all the rows, and its features. `cv` may also be a `Holding`.
    Of two classes, `positive` is the position of the one of interest, and `goal` sets its threshold.
    If C `is_fixed`, the folds only validate, and softmax keeps the probabilities of a plain fit.
    """
    values = checked_values(Cs)
    X, y, sample_weight, groups = paired(X, y, sample_weight, groups)
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        if (groups := np.asarray(groups)).shape != (n_rows,):
            raise InputError(f"groups must have shape ({n_rows},), not {groups.shape}")
        cv, groups = ByGroup(groups, None if cv is None else int(cv)), None
    tags = matrix_tags(y)
    if hasattr(cv, "split") and not isinstance(cv, str):
        if tags is not None:
            y = tags.to_dense(np.int8) if tags.form == "dense" else tags.to_sparse()
        cv = cv.split(X, y, groups)
    elif groups is not None:
        raise InputError("groups needs a number of folds or a splitter, not pairs of row indices")
    if tags is not None:
        from hingeline.tuning.tags import tune_tags

        data = Data(X, tags, settings, sample_weight)
        return tune_tags(data, values, cv, scoring, variants, adopt, callback, checkpoint)
    data = Data(X, y, settings, sample_weight)
    with ExitStack() as stack:
        problem, classes = data.problem(X, stack)
        census = replace(Census.of(problem, classes), n_variants=len(variants) or 1)
        if isinstance(cv, ByGroup):
            census = replace(census, groups=np.unique(cv.groups, return_inverse=True)[1])
        span = Range.of(problem, len(classes), census.unit_weight)
        splits = make_splits(cv, census, problem, settings.random_state)
        if isinstance(cv, Holding):
            require_two_classes(splits, census)
        if not splits and goal is not None and goal.needs_held_out_rows:
            raise InputError(f"the threshold {goal} cannot be chosen, as no row could be held out")
        if untuned := not splits:
            values = [rung(span.first + _UNTUNED_STEPS) if isinstance(values, int) else values[-1]]
            splits = [Split(*[np.ones(len(census.labels), bool)] * 2)]
            warnings.warn(f"no row could be held out, so C={values[0]:.3g} is not tuned", stacklevel=4)
        has_threshold = goal is not None and not is_fixed
        job = checkpoint and [
            "tuning",
            str(scoring) + " with a threshold" * has_threshold,
            [zlib.crc32(part.data) for split in splits for part in split],
        ]
        saved = stack.enter_context(checkpointed(checkpoint, problem, job))
        search = Search(
            data, problem, census, splits, scoring, values, callback, saved, positive, has_threshold
        )
        winner = search.best_of(variants[: 1 if untuned else None] or [None], span)
        best, workspace, start = winner.trial, winner.workspace, winner.start
        sharpness = 1.0 if is_fixed and settings.loss == "softmax" else best.sharpness
        found: dict[str, Any] = {}
        if positive is not None and not untuned:  # before the final fit, as the goal may be out of reach
            factors = census.totals(1) / np.bincount(census.labels, data.weights)
            thresholds, measures = decided(winner.held_out, factors, positive, goal, sharpness)
            found = {"thresholds": thresholds, "provenance": {"held_out": measures}}
        is_fitted = ~cv.is_apart if isinstance(cv, SetApart) else True
        if winner.variant is not None:
            learnt = data.learnt(winner.variant, census, is_fitted)
            adopt(learnt, X := learnt(X))
        if isinstance(cv, SetApart):
            data, workspace, start = replace(data, sample_weight=data.weights * is_fitted), None, None
        if workspace is None:
            problem, classes = data.problem(X, stack)
            workspace = Workspace(problem, settings, shared=False)
        # A variant may learn more columns from all the rows than from a fold's.
        fits = start is not None and start.point.W.shape == workspace.problem.shape
        solution, _ = workspace.refit(best.C, settings, start if fits else None, callback, saved)
        if goal is not None and goal.needs_held_out_rows and settings.loss in TIED_LOSSES:
            score = partial(scores_of_weighted_rows, point := solution.state.point)
            rows = workspace.original.rows
            final = np.vstack([rows.reweighted(census.weights * each.scored).each(score) for each in splits])
            found["thresholds"][0] = carried_over(
                found["thresholds"][0], winner.held_out, final[:, 0], len(point.W) + 1
            )
    if not (untuned or best.beats_baseline):
        warnings.warn(
            "the model is no better than the majority baseline: on held-out rows, chance could explain all "
            "that it gains. Check that the features bear on the labels, and that both are in the same order",
            stacklevel=4,
        )
    fitted = fitted_from(solution, problem.at(best.C), classes, settings)
    return replace(
        fitted, curve=None if untuned else winner.curve, sharpness=sharpness, positive=positive, **found
    )
