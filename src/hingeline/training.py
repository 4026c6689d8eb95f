"""From raw input to a model: read it, learn a recipe, then tune or fit."""

import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.evaluation import scored_rows
from hingeline.fitted import Progress
from hingeline.model import Model
from hingeline.readers import file_kind
from hingeline.readers.arrays import holds_images
from hingeline.recipes import RECIPE_OPTIONS, recipe_class
from hingeline.recipes.base import Examples, Recipe
from hingeline.settings import Settings

_MOST_FRACTIONAL_CLASSES = 100
_KIND_NAMES = {"table": "a table", "image": "images", "matrix": "a matrix of numbers"}


def train(
    data: Any,
    *,
    cv: Any = None,
    scoring: str | None = None,
    callback: Callable[[Progress], None] | None = None,
    **options: Any,
) -> Model:
    """What `hingeline train` does, for a path, a data frame with a `target`, or an array with `labels`.

    `options` are the parameters of `LinearClassifier` and the recipe's own, such as `target` or `features`.
    Without `C`, it is tuned.
    """
    tuned = options.get("C") is None
    given = {field.name: options.pop(field.name, None) for field in fields(Settings)}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    recipe, examples = learn_recipe(data, settings, **options)
    return fit_model(recipe, examples, settings, tuned=tuned, cv=cv, scoring=scoring, callback=callback)


def learn_recipe(
    data: Any,
    settings: Settings,
    *,
    labelled: bool = True,
    progress: Callable[[str, int, int], None] | None = None,
    **options: Any,
) -> tuple[Recipe, Examples]:
    """Choose the kind of recipe from the data, learn it, and turn the data into features."""
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(data, str | os.PathLike):
        data = Path(data)
    if isinstance(options.get("labels"), str | os.PathLike):
        options["labels"] = Path(options["labels"])
    kind = _input_kind(data, has_target="target" in options)
    for name in options:
        if name not in RECIPE_OPTIONS[kind]:
            source = data if isinstance(data, Path) else "the data"
            raise InputError(f"{source}: is read as {_KIND_NAMES[kind]}, to which {name!r} does not apply")
    if labelled and "labels" not in options and isinstance(data, Path) and file_kind(data) in ("npy", "idx"):
        raise InputError(f"{data}: has no labels; give them with --labels")  # before features are extracted
    if kind == "table":
        options.setdefault("target", None)  # the recipe's error lists the columns to choose from
    if kind == "image":
        options |= {"settings": settings, "progress": progress}
    learner: Any = recipe_class(kind)
    return learner.learn(data, n_jobs=settings.n_jobs, **options)


def fit_model(
    recipe: Recipe,
    examples: Examples,
    settings: Settings,
    *,
    tuned: bool,
    cv: Any = None,
    scoring: str | None = None,
    callback: Callable[[Progress], None] | None = None,
) -> Model:
    """Fit on the readable rows: with the best C on held-out rows if `tuned`, else with `settings.C`."""
    if not tuned and (cv, scoring) != (None, None):
        raise InputError("cv and scoring govern tuning, which a fixed C turns off")
    if examples.y is None:
        raise InputError("there are no labels to train on")
    X, y, rows = examples.X, np.asarray(examples.y), scored_rows(examples)
    if len(rows) < X.shape[0]:
        X, y = X[rows], y[rows]
    _refuse_measurements(y)
    if not tuned:
        from hingeline.fit import fit

        return Model(fit(X, y, settings, callback=callback), recipe)
    from hingeline.tuning import tune

    if examples.held_out is not None:  # features that learnt from the other rows flatter every fold of them
        unseen = np.isin(rows, examples.held_out)
        cv = [(np.flatnonzero(~unseen), np.flatnonzero(unseen))]
    return Model(tune(X, y, settings, cv=cv, scoring=scoring, callback=callback), recipe)


def _refuse_measurements(y: np.ndarray) -> None:
    """Regression data comes in the same formats, and would be fitted with a class for each value."""
    if (
        y.dtype.kind == "f"
        and (y != np.rint(y)).any()
        and (count := len(np.unique(y))) > _MOST_FRACTIONAL_CLASSES
    ):
        raise InputError(
            f"the labels are {count:,} different numbers with fractions: measurements, not classes"
        )


def _input_kind(data: Any, *, has_target: bool) -> str:
    if not isinstance(data, Path):
        if hasattr(data, "columns"):
            return "table"
        if hasattr(data, "ndim"):
            return "image" if data.ndim > 2 else "matrix"
        return "image" if len(data) and np.ndim(data[0]) != 1 else "matrix"
    kind = file_kind(data, fallback="table" if has_target else "libsvm")
    if kind in ("npy", "npz", "idx"):
        return "image" if holds_images(data) else "matrix"
    return {"folder": "image", "libsvm": "matrix"}.get(kind, kind)
