"""From raw input to a model: read it, learn a recipe, then tune or fit."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.evaluation import scored_rows
from hingeline.fitted import Progress
from hingeline.model import Model
from hingeline.readers import file_kind
from hingeline.readers.arrays import holds_images
from hingeline.recipes.base import Examples, Recipe
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.settings import Settings

StageCallback = Callable[[str, int, int], None]


def train(
    data: Any,
    *,
    labels: Any = None,
    target: str | None = None,
    roles: Mapping[str, str] | None = None,
    features: Sequence[str] | None = None,
    C: float | None = None,
    cv: int = 5,
    scoring: str | None = None,
    callback: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> Model:
    """What `hingeline train` does. Without `C` it is tuned; `settings` are those of `LinearClassifier`.

    `data` is a path, a data frame with a `target` column, or a matrix or images with `labels`.
    """
    chosen = Settings(**settings) if C is None else Settings(C=C, **settings)
    recipe, examples = learn_recipe(
        data, chosen, labels=labels, target=target, roles=roles, features=features
    )
    return fit_model(recipe, examples, chosen, tuned=C is None, cv=cv, scoring=scoring, callback=callback)


def learn_recipe(
    data: Any,
    settings: Settings,
    *,
    labels: Any = None,
    target: str | None = None,
    roles: Mapping[str, str] | None = None,
    features: Sequence[str] | None = None,
    progress: StageCallback | None = None,
) -> tuple[Recipe, Examples]:
    """Choose the kind of recipe from the data, learn it, and turn the data into features."""
    data, labels = _as_path(data), _as_path(labels)
    source = data if isinstance(data, Path) else "the data"
    kind = _input_kind(data)
    for option, value, applies in (
        ("target", target, kind == "table"),
        ("role", roles or None, kind == "table"),
        ("features", features, kind == "image"),
        ("labels", labels, kind != "table"),
    ):
        if value is not None and not applies:
            raise InputError(f"{source}: is read as {_KIND_NAMES[kind]}, so --{option} does not apply")
    if kind == "table":
        from hingeline.recipes.table import TableRecipe

        return TableRecipe.learn(data, target=target, roles=roles, n_jobs=settings.n_jobs)
    if kind == "image":
        from hingeline.recipes.image import ImageRecipe

        return ImageRecipe.learn(data, labels=labels, features=features, settings=settings, progress=progress)
    return MatrixRecipe.learn(data, labels=labels, n_jobs=settings.n_jobs)


def fit_model(
    recipe: Recipe,
    examples: Examples,
    settings: Settings,
    *,
    tuned: bool,
    cv: int = 5,
    scoring: str | None = None,
    callback: Callable[[Progress], None] | None = None,
) -> Model:
    """Fit on the readable rows: with the best C on held-out rows if `tuned`, else with `settings.C`."""
    X, y = examples.X, examples.y
    if y is None:
        raise InputError("has no labels to train on; for an array or IDX file, give them with --labels")
    if examples.unreadable:
        rows = scored_rows(examples)
        X, y = X[rows], np.asarray(y)[rows]
    if tuned:
        from hingeline.tuning import tune

        return Model(tune(X, y, settings, cv=cv, scoring=scoring, callback=callback), recipe)
    from hingeline.fit import fit

    return Model(fit(X, y, settings, callback=callback), recipe)


_KIND_NAMES = {"table": "a table", "image": "images", "matrix": "a matrix of numbers"}


def _as_path(value: Any) -> Any:
    return Path(value) if isinstance(value, str | os.PathLike) else value


def _input_kind(data: Any) -> str:
    if not isinstance(data, Path):
        if hasattr(data, "columns"):
            return "table"
        if hasattr(data, "ndim"):
            return "image" if data.ndim > 2 else "matrix"
        return "image" if len(data) and np.ndim(data[0]) != 1 else "matrix"
    kind = file_kind(data)
    if kind in ("npy", "npz", "idx"):
        return "image" if holds_images(data) else "matrix"
    return {"folder": "image", "libsvm": "matrix"}.get(kind, kind)
