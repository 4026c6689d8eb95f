"""Choose the kind of recipe from the data, and learn it."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.data.devices import torch_device
from hingeline.errors import InputError
from hingeline.features.text.catalogue import names_ngrams
from hingeline.readers import file_kind, head_of, is_frame, is_prose, kind_by_name
from hingeline.readers.arrays import holds_images
from hingeline.readers.files import archive_of
from hingeline.readers.folders import holds_texts
from hingeline.readers.shard_folders import is_parquet, shard_kind
from hingeline.readers.text import LABELLING, are_texts
from hingeline.recipes import RECIPE_OPTIONS, recipe_class
from hingeline.recipes.base import Examples, Recipe
from hingeline.settings import Settings

_KIND_NAMES = {
    "table": "a table",
    "image": "images",
    "text": "text",
    "matrix": "a matrix of numbers",
    "parquet": "embeddings or streamed Parquet",
}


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
    is_file = isinstance(data, Path) and not archive_of(data)
    if labelled and "labels" not in options and is_file and file_kind(data) in ("npy", "idx"):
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
    if archive_of(data) and not is_text:
        return "image"
    if is_parquet(data):
        from hingeline.recipes.parquet import is_streamed

        no_features = [options.get(use) for use in ("target", "weights", "groups", "time")]
        return "parquet" if is_streamed(data, no_features, streamed) else "table"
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
