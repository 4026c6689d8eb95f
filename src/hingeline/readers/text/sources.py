"""Texts from wherever a user keeps them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.data.given_labels import as_tags, label_array
from hingeline.data.label_lists import Separator
from hingeline.data.labels import is_missing
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.readers import file_kind, is_frame, is_surely_libsvm, kind_by_name
from hingeline.readers.files import open_input, peeked
from hingeline.readers.text.corpus import BLANK, Corpus
from hingeline.readers.text.documents import read_documents, read_folder
from hingeline.readers.text.lines import read_lines
from hingeline.readers.text.texts import Texts

_TEXT_COLUMN = "text"
_OTHER_KINDS = {"image": "an image", "npy": "an array", "npz": "an array", "libsvm": "LIBSVM data"}


def open_texts(
    data: Any, labels: Any = None, encoding: str | None = None, separator: Separator = None
) -> Corpus:
    """`data` is a path, texts in memory, or a list of `Path`s. `labels` is an array or a file of labels."""
    if isinstance(data, str | os.PathLike):
        corpus = _from_path(Path(data), encoding)
    elif is_frame(data):
        corpus = _from_table(data, encoding)
    else:
        corpus = _from_memory(data, encoding)
    return with_labels(corpus, labels, separator)


def with_labels(corpus: Corpus, labels: Any, separator: Separator = None) -> Corpus:
    """With a separator, the labels are tags wherever they come from."""
    if "file" in corpus.echo and isinstance(labels, str | os.PathLike):
        raise InputError(
            f"{labels}: text files take their labels from their folders: make one for each class"
        )
    if isinstance(labels, str | os.PathLike):
        from hingeline.readers.arrays import read_labels

        corpus.labels = read_labels(Path(labels), len(corpus.texts), separator)
    elif labels is not None:
        corpus.labels = _label_array(labels) if (tags := as_tags(labels, separator)) is None else tags
        if (shape := getattr(corpus.labels, "shape", None) or (len(corpus.labels),)) != (len(corpus.texts),):
            raise InputError(f"there are {len(corpus.texts):,} texts, but the labels are shaped {shape}")
    elif corpus.labels is not None and separator is not None:
        corpus.labels = as_tags(corpus.labels, separator)
    if labels is None and isinstance(corpus.labels, Tags) and "file" not in corpus.echo:
        untagged = np.flatnonzero(corpus.labels.lengths == 0).tolist()
        corpus.unreadable |= {row: BLANK for row in untagged if not corpus.texts[row].strip()}
    return corpus


def _label_array(labels: Any) -> np.ndarray:
    """With None for each gap. NumPy alone would make a class "nan" of one, or floats of whole numbers."""
    if (column := label_array(labels)).shape[1:] == (1,) or column.ndim == 0 or is_sparse(labels):
        labels = column.reshape(-1)
    items = np.fromiter(labels, object) if isinstance(labels, list | tuple) else np.asarray(labels, object)
    gaps = np.array([is_missing(item) or item == "" for item in items.flat], bool).reshape(items.shape)
    return np.where(gaps, np.array(None), items) if gaps.any() else np.asarray(labels)


def _from_path(path: Path, encoding: str | None) -> Corpus:
    kind = kind_by_name(path)
    if kind == "folder":
        return read_folder(path, encoding)
    if kind == "table" and file_kind(path) == "table":
        return _from_table(path, encoding)
    if kind in (None, "table"):
        with open_input(path) as file:
            if not is_surely_libsvm(peeked(file)):
                return read_lines(file, path, encoding)
    raise InputError(f"{path}: is {_OTHER_KINDS[kind or 'libsvm']}, where texts were expected")


def _from_table(data: Any, encoding: str | None) -> Corpus:
    from hingeline.readers.tables import ReadOptions, read_table

    table = read_table(data, [_TEXT_COLUMN], ReadOptions(encoding=encoding, by_model=True))
    is_plain = table.is_typed and len(table.columns) == 1
    if (column := table.columns[0] if is_plain else table.find(_TEXT_COLUMN)) is None:
        raise InputError(
            f"{table.source}: has no column named {_TEXT_COLUMN!r}; name the texts' column so, "
            "or give a .txt file with one text a line"
        )
    return Corpus(Texts.of_arrow(column.text).checked(f"{table.source}: data row"), notes=table.notes)


def _from_memory(data: Any, encoding: str | None) -> Corpus:
    kind = getattr(data, "type", None) if hasattr(data, "null_count") else None  # Arrow's
    if kind is not None and "string" in str(kind) and not kind.num_fields:
        runs = [run for chunk in getattr(data, "chunks", [data]) for run in Texts.of_arrow(chunk).runs]
        return Corpus(Texts(runs).checked("text"))
    if not isinstance(data, Iterable):
        raise InputError(f"texts must be a path or a list of strings, not {type(data).__name__}")
    items = data.tolist() if hasattr(data, "tolist") else list(data)
    if items and all(isinstance(item, os.PathLike) for item in items):
        return read_documents([os.fspath(item) for item in items], encoding)
    if not set(map(type, items)) <= {str}:
        items = [_text(item, row) for row, item in enumerate(items)]
    return Corpus(Texts.of(items).checked("text"))


def _text(item: Any, row: int) -> str:
    if isinstance(item, str):
        return item
    if is_missing(item):
        return ""
    raise InputError(f"text {row + 1} must be a string, not {type(item).__name__}")
