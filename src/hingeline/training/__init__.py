"""From raw input to a model: read it, learn a recipe, then tune or fit."""

import os
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from difflib import get_close_matches
from inspect import signature
from itertools import chain
from typing import Any

from hingeline.data.dask_arrays import connected
from hingeline.errors import InputError
from hingeline.features.cache import feature_cache
from hingeline.fitted import Progress
from hingeline.model import Model
from hingeline.readers.splits import find_splits
from hingeline.recipes import RECIPE_OPTIONS
from hingeline.recipes.base import read_later
from hingeline.settings import Settings
from hingeline.training.fitting import default_loss, fit_model
from hingeline.training.plan import Plan, is_column
from hingeline.training.reading import learn_recipe
from hingeline.training.rows import attach

__all__ = ["Plan", "default_loss", "fit_model", "learn_recipe", "train"]


def train(
    data: Any,
    *,
    cv: Any = None,
    scoring: str | None = None,
    weights: Any = None,
    groups: Any = None,
    time: Any = None,
    validation: Any = None,
    validation_labels: Any = None,
    positive: Any = None,
    threshold: str | float | None = None,
    max_columns: int | None = None,
    callback: Callable[[Progress], None] | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    cache: bool = True,
    **options: Any,
) -> Model:
    """What `hingeline train` does, for a path, a frame with a `target`, or arrays or texts with `labels`.

    `options` are the parameters of `LinearClassifier` and the recipe's own, such as `target` or `features`.
    Without `C`, it is tuned. `weights`, `groups` and `time` are each a table's column or an array.
    `validation` is more data of the same kind, which is scored and never learnt from.
    `threshold` is "f1", "precision=P", "recall=R" or a probability of the `positive` class.
    With `cache`, the features of images and of sentence encoders are kept on disk for the next call.
    With `max_columns`, the model uses at most so many of a table's columns.
    """
    _refuse_unknown(options)
    labelled = {"train": options.get("labels"), "validation": validation_labels}
    splits = find_splits(data, [role for role, labels in labelled.items() if labels is not None])
    if all(each is None for each in (validation, cv, groups, time)):
        validation = splits.validation
    data = splits.train
    if validation_labels is not None and validation is None:
        raise InputError("validation_labels needs validation")
    given = {field.name: options.pop(field.name, None) for field in fields(Settings)}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    by_row = {"weights": weights, "groups": groups, "time": time}
    choices = {"cv": cv, "scoring": scoring, "positive": positive, "threshold": threshold}
    plan = Plan.of(
        tuned=given["C"] is None,
        **choices,
        max_columns=max_columns,
        data=data,
        validation=validation,
        **by_row,
    )
    options |= {name: value for name, value in by_row.items() if is_column(value)}
    with connected(scheduler) as client, feature_cache(cache):
        recipe, examples = learn_recipe(data, settings, client=client, device=device, **options)
        attach(examples, **{name: None if is_column(value) else value for name, value in by_row.items()})
        examples.warn("left {} out of training")
        if validation is not None:
            reading: dict[str, Any] = {
                "n_jobs": settings.n_jobs,
                "device": device,
                "encoding": options.get("encoding"),
            }
            validation = read_later(recipe, validation, validation_labels, **reading)
            validation.warn("left {} out of validation")
        return fit_model(
            recipe,
            examples,
            replace(settings, loss=given["loss"] or default_loss(examples)),
            plan,
            validation=validation,
            callback=callback,
            device=device,
            checkpoint=checkpoint,
        )


def _refuse_unknown(options: Iterable[str]) -> None:
    known = [*signature(train).parameters, *signature(Settings).parameters, *chain(*RECIPE_OPTIONS.values())]
    for name in (name for name in options if name not in known):
        hint = "".join(f"; did you mean {near!r}?" for near in get_close_matches(name, known, 1))
        raise InputError(f"{name!r} is an unknown option of train{hint}")
