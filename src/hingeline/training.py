"""From raw input to a model: read it, learn a recipe, then tune or fit."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from inspect import signature
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.data.dask_arrays import connected
from hingeline.data.devices import to_device, torch_device
from hingeline.data.labels import list_fault
from hingeline.data.shards import Held, Shards, gathered
from hingeline.errors import InputError
from hingeline.features.text.catalogue import names_ngrams
from hingeline.fitted import Progress
from hingeline.model import Model
from hingeline.readers import file_kind, head_of, is_frame, is_prose, kind_by_name
from hingeline.readers.arrays import holds_images
from hingeline.readers.folders import holds_texts
from hingeline.readers.shard_folders import is_parquet, shard_kind
from hingeline.readers.text import LABELLING, are_texts
from hingeline.recipes import RECIPE_OPTIONS, recipe_class
from hingeline.recipes.base import Examples, Recipe, Refinement, untuned
from hingeline.results.evaluation import scored_rows
from hingeline.settings import Settings

_MOST_FRACTIONAL_CLASSES = 100
_SAMPLED_LABELS = 10_000
_KIND_NAMES = {
    "table": "a table",
    "image": "images",
    "text": "text",
    "matrix": "a matrix of numbers",
    "parquet": "embeddings or streamed Parquet",
}


def train(
    data: Any,
    *,
    cv: Any = None,
    scoring: str | None = None,
    callback: Callable[[Progress], None] | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Model:
    """What `hingeline train` does, for a path, a frame with a `target`, or arrays or texts with `labels`.

    `options` are the parameters of `LinearClassifier` and the recipe's own, such as `target` or `features`.
    Without `C`, it is tuned.
    """
    _refuse_unknown(options)
    tuned = options.get("C") is None
    given = {field.name: options.pop(field.name, None) for field in fields(Settings)}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    with connected(scheduler) as client:
        recipe, examples = learn_recipe(data, settings, client=client, device=device, **options)
        examples.warn("left {} out of training")
        return fit_model(
            recipe,
            examples,
            settings,
            tuned=tuned,
            cv=cv,
            scoring=scoring,
            callback=callback,
            device=device,
            checkpoint=checkpoint,
        )


def _refuse_unknown(options: Iterable[str]) -> None:
    known = [*signature(train).parameters, *signature(Settings).parameters, *chain(*RECIPE_OPTIONS.values())]
    for name in (name for name in options if name not in known):
        hint = "".join(f"; did you mean {near!r}?" for near in get_close_matches(name, known, 1))
        raise InputError(f"{name!r} is an unknown option of train{hint}")


def learn_recipe(
    data: Any,
    settings: Settings,
    *,
    labelled: bool = True,
    progress: Callable[[str, int, int], None] | None = None,
    client: Any = None,
    device: str | None = None,
    **options: Any,
) -> tuple[Recipe, Examples]:
    """Choose the kind of recipe from the data, learn it, and turn the data into features.

    With a Dask `client`, the features are left for its workers to read.
    """
    if device is not None and client is not None:
        raise InputError("a fit runs on a device or on a cluster: leave out one of them")
    if device not in (None, "cpu"):
        torch_device(device)  # before the data is read
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(data, str | os.PathLike):
        data = Path(data)
    if isinstance(options.get("labels"), str | os.PathLike):
        options["labels"] = Path(options["labels"])
    if is_frame(data):
        from hingeline.readers.tables.typed import read_frame

        data = read_frame(data)
    kind = _input_kind(data, options, streamed=client is not None)
    is_shards = isinstance(data, Path) and (kind == "parquet" or (kind == "matrix" and _is_numpy(data)))
    if client is not None and not is_shards:
        raise InputError("a cluster's workers read .npy, .npz or Parquet files, or a folder of them")
    for name in options:
        if name not in RECIPE_OPTIONS[kind]:
            source = data if isinstance(data, Path) else "the data"
            raise InputError(f"{source}: is read as {_KIND_NAMES[kind]}, to which {name!r} does not apply")
    if labelled and "labels" not in options and isinstance(data, Path) and file_kind(data) in ("npy", "idx"):
        raise InputError(f"{data}: has no labels; give them with --labels")  # before features are extracted
    if kind == "matrix":
        options["streamed"] = client is not None
    if kind in ("table", "parquet"):
        options.setdefault("target", None)  # the recipe's error lists the columns to choose from
    if kind in ("image", "text", "table"):
        options |= {"settings": settings, "progress": progress, "device": device}
    if kind in ("image", "text"):
        options["needs_labels"] = labelled
    learner: Any = recipe_class(kind)
    try:
        recipe, examples = learner.learn(data, n_jobs=settings.n_jobs, **options)
    except InputError as error:
        if kind == "table" and options["target"] is None and _may_be_lines(data):  # prose has commas too
            raise InputError(f"{error}. If its lines are texts, they need labels: {LABELLING}") from error
        raise
    if client is not None:
        examples.X = replace(examples.X, client=client)
    return recipe, examples


def fit_model(
    recipe: Recipe,
    examples: Examples,
    settings: Settings,
    *,
    tuned: bool,
    cv: Any = None,
    scoring: str | None = None,
    callback: Callable[[Progress], None] | None = None,
    device: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    others: Sequence[Examples] = (),
) -> Model:
    """Fit on the readable rows: with the best C on held-out rows if `tuned`, else with `settings.C`.

    The model may get a variant of the recipe. `examples` and `others` are then given that one's features.
    """

    def adopt(refinement: Refinement, fitted_X: Any = None) -> None:
        nonlocal recipe
        recipe = refinement.recipe
        is_whole = fitted_X is not None and fitted_X.shape[0] == examples.X.shape[0]
        examples.X, examples.variants = fitted_X if is_whole else refinement(examples.X), ()
        for each in others:
            each.X = refinement(each.X)

    if not tuned and (cv, scoring) != (None, None):
        raise InputError("cv and scoring govern tuning, which a fixed C turns off")
    if examples.y is None:
        raise InputError("there are no labels to train on")
    if not tuned:
        adopt(untuned(recipe, examples))
    X, y, rows = examples.X, np.asarray(examples.y), scored_rows(examples)
    if len(rows) < X.shape[0]:
        X, y = _only_rows(X, rows), y[rows]
    _refuse_measurements(y)
    if y.dtype.kind in "UO" and (fault := list_fault(set(map(str, y[:_SAMPLED_LABELS].tolist())))):
        raise InputError(fault)
    # With text, the device is there for a sentence encoder, and n-grams stay on the processor.
    if device is not None and device != "cpu" and examples.texts is None:
        X = to_device(X, device)
    if not tuned:
        from hingeline.fitting.fit import fit

        return Model(fit(X, y, settings, callback=callback, checkpoint=checkpoint), recipe)
    from hingeline.tuning import tune

    if examples.held_out is not None:  # features that learnt from the other rows flatter every fold of them
        unseen = np.isin(rows, examples.held_out)
        cv = [(np.flatnonzero(~unseen), np.flatnonzero(unseen))]
    watched: dict[str, Any] = {"callback": callback, "checkpoint": checkpoint}
    fitted = tune(X, y, settings, cv=cv, scoring=scoring, variants=examples.variants, adopt=adopt, **watched)
    return Model(fitted, recipe)


def _only_rows(X: Any, rows: np.ndarray) -> Any:
    if not isinstance(X, Shards):
        return X[rows]
    kept = np.isin(np.arange(X.shape[0]), rows)
    ends = np.cumsum([piece.n_rows for piece in X.pieces])
    pairs = zip(X.read(), np.split(kept, ends[:-1]), strict=True)
    return replace(X, pieces=list(map(Held, gathered(matrix[mask] for matrix, mask in pairs)[0])))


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


def _is_numpy(data: Path) -> bool:
    return data.is_dir() or data.suffix.lower() in (".npy", ".npz")


def _may_be_lines(data: Any, has_ngrams: bool = False) -> bool:
    """Whether it is a file that could hold one text a line."""
    return isinstance(data, Path) and not kind_by_name(data) and (has_ngrams or is_prose(head_of(data)))


def _input_kind(data: Any, options: dict[str, Any], *, streamed: bool) -> str:
    target, is_text = options.get("target"), names_ngrams(options.get("features"))
    if not isinstance(data, Path):
        if hasattr(data, "columns"):
            from hingeline.readers.tables.typed import is_embedding

            named = {target, *options.get("roles", ())}
            embeds = any(is_embedding(each.cells.type) for each in data.columns if each.name not in named)
            return "parquet" if embeds else "table"
        if is_text or are_texts(data):
            return "text"
        if hasattr(data, "ndim"):
            return "image" if data.ndim > 2 else "matrix"
        return "image" if len(data) and np.ndim(data[0]) != 1 else "matrix"
    if is_parquet(data):
        from hingeline.recipes.parquet import is_streamed

        return "parquet" if is_streamed(data, target, streamed) else "table"
    kind = file_kind(data, fallback="libsvm" if target is None else "table")
    if kind == "text" and target is not None:  # a table whose cells happen to hold a __label__
        return "table"
    if kind == "folder" and shard_kind(data) and not is_text:
        return "matrix"
    if kind == "folder" and (is_text or holds_texts(data)):
        return "text"
    is_in_doubt = kind == "libsvm" or (kind == "table" and (is_text or "labels" in options))
    if is_in_doubt and target is None and _may_be_lines(data, is_text):
        return "text"
    if kind in ("npy", "npz", "idx"):
        return "image" if holds_images(data) else "matrix"
    return {"folder": "image", "libsvm": "matrix"}.get(kind, kind)
