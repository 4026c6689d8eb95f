"""From a recipe and its examples to a model: fit or tune, then set the threshold."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hingeline.data.devices import to_device
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.fitted import Fitted, Progress
from hingeline.model import Model
from hingeline.model.answers import score_at
from hingeline.objective.decisions import probabilities
from hingeline.objective.goals import Goal, positive_place
from hingeline.recipes.base import Examples, Recipe, Refinement, untuned
from hingeline.settings import Settings
from hingeline.training.plan import Plan
from hingeline.training.rows import TrainingRows


def default_loss(examples: Examples) -> str:
    """For tags, the squared hinge leaves most pairs of a row and a label idle, and ranks as well."""
    return "squared_hinge" if isinstance(examples.y, Tags) else Settings.loss


def fit_model(
    recipe: Recipe,
    examples: Examples,
    settings: Settings,
    plan: Plan,
    *,
    validation: Examples | None = None,
    others: Sequence[Examples] = (),
    callback: Callable[[Progress], None] | None = None,
    device: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Model:
    """Fit on the readable rows: with the best C on held-out rows if that is planned, else with `settings.C`.

    The model may get a variant of the recipe. All the examples are then given that one's features.
    """

    def adopt(refinement: Refinement, fitted_X: Any = None) -> None:
        nonlocal recipe
        recipe = refinement.recipe
        is_whole = fitted_X is not None and validation is None and fitted_X.shape[0] == examples.X.shape[0]
        examples.X, examples.variants = fitted_X if is_whole else refinement(examples.X), ()
        for each in [*others, *([validation] if validation else [])]:
            each.X = refinement(each.X)

    def narrow(y: Any, weights: np.ndarray | None) -> None:
        if plan.max_columns is not None:
            from hingeline.training.scorecard import limit_columns

            limit_columns(recipe, examples, plan.max_columns, settings, y, weights)

    settings = _suited_to_goal(settings, plan.goal, examples)
    if not plan.holds_out:
        narrow(examples.y, examples.weights)
        adopt(untuned(recipe, examples))
    given = TrainingRows.of(examples)
    two = given.two_classes()
    positive = _positive_class(given, two, plan, settings)
    given = given.with_validation(validation) if validation else given
    X, y, weights = given.X, given.y, given.weights
    # With text, the device is there for a sentence encoder, and n-grams stay on the processor.
    if device is not None and device != "cpu" and examples.texts is None:
        X = to_device(X, device)
    if plan.holds_out:
        from hingeline.tuning import tune

        narrow(y, weights)
        fitted = tune(
            X,
            y,
            settings,
            Cs=None if plan.tuned else [settings.C],
            cv=plan.cv_for(examples, given.rows, X.shape[0] - len(given.rows)),
            scoring=plan.scoring,
            sample_weight=weights,
            callback=callback,
            checkpoint=checkpoint,
            variants=examples.variants[: None if plan.tuned else 1],
            adopt=adopt,
            positive=positive,
            goal=plan.goal,
            is_fixed=not plan.tuned,
        )
    else:
        from hingeline.fitting.fit import fit

        fitted = replace(fit(X, y, settings, weights, callback, checkpoint=checkpoint), positive=positive)
    record = plan.provenance(fitted, getattr(recipe, "target", None), len(given.rows))
    if two is not None:
        record["positive"] = "named" if plan.positive is not None else "rarer" if np.ptp(two[1]) else "second"
    fitted = replace(fitted, provenance=record | fitted.provenance)
    return Model(fitted if plan.goal is None else _with_goal(fitted, plan.goal), recipe)


def _suited_to_goal(settings: Settings, goal: Goal | None, examples: Examples) -> Settings:
    """A hinge learns only where the likelier class changes, and a threshold needs the rows in order.

    If one class is the likelier almost everywhere, the best weights are 0 (Rifkin, Pontil and Verri 1999).
    With balanced classes they are 0 only if the classes have the same mean.
    """
    if goal is None or not goal.needs_held_out_rows or isinstance(examples.y, Tags):
        return settings
    from hingeline.tuning.deciding import TIED_LOSSES

    is_unbalanced = settings.loss in TIED_LOSSES and settings.class_weight is None
    return replace(settings, class_weight="balanced") if is_unbalanced else settings


def _positive_class(given: TrainingRows, two: Any, plan: Plan, settings: Settings) -> int | None:
    """Its position, if there are `two` classes. A goal that cannot apply is refused before any fit."""
    goal = plan.goal
    if goal is not None and not plan.holds_out and settings.loss != "softmax":
        raise InputError(
            f"the threshold {goal} is a probability, and the {settings.loss} loss has none with a fixed C: "
            "leave C out, or use the softmax loss"
        )
    if two is not None:
        return positive_place(plan.positive, *two)
    if plan.positive is not None:
        raise InputError("a positive class needs data of two classes, with one label a row")
    if goal is not None and not isinstance(given.y, Tags):
        raise InputError(
            "a threshold needs data of two classes; with more, predict with a minimum probability"
        )
    if goal is not None and goal.kind in ("precision", "recall"):
        raise InputError(f"the threshold of tags must be f1 or a probability, not {goal}")
    return None


def _with_goal(fitted: Fitted, goal: Goal) -> Fitted:
    """Tuning has met any goal but a probability, which needs no held-out rows."""
    record: dict[str, Any] = {"goal": str(goal)}
    if not goal.needs_held_out_rows:
        score = score_at(goal.value, fitted) * (-1 if fitted.positive == 0 else 1)
        fitted = replace(fitted, thresholds=np.full(len(fitted.intercept), score))
        if fitted.is_multilabel:  # its held-out F1 was that of other thresholds
            fitted.provenance.pop("held_out", None)
    if fitted.positive is not None and fitted.thresholds is not None:
        record["probability"] = float(probabilities(fitted.thresholds[None], fitted)[0, fitted.positive])
        held_out = fitted.provenance.get("held_out", {})
        record |= {name: held_out.get(name) for name in ("precision", "recall")}
    return replace(fitted, provenance=fitted.provenance | {"threshold": record})
