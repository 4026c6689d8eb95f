"""Labels in memory, which are `Tags` if they are lists, a 0/1 matrix, or text with a separator."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse, on_host
from hingeline.data.label_lists import (
    BadList,
    Separator,
    are_literal_lists,
    number_tags,
    text_tags,
)
from hingeline.data.labels import MAX_LABEL_LENGTH, is_missing, joined_labels, label_names
from hingeline.data.tags import Tags, joined_tags
from hingeline.errors import InputError


def as_tags(labels: Any, separator: Separator = None) -> Tags | None:
    """None for one label a row, unless there is a separator. A gap is a row with no tags."""
    if isinstance(labels, Tags):
        return labels
    if isinstance(labels, list | tuple) and _has_lists(labels):
        return _of_lists(labels, separator)
    if is_sparse(labels) and labels.shape[1:] > (1,):
        return Tags.of_matrix(labels)
    has_gaps = isinstance(labels, list | tuple) and separator is not None
    y = label_array(np.fromiter(labels, object) if has_gaps else labels)
    if y.ndim == 2 and y.shape[1] > 1:
        return _of_columns(y, list(getattr(labels, "column_names", getattr(labels, "columns", ()))))
    if y.shape[1:] not in ((), (1,)) or (separator is None and y.dtype.kind not in "OU"):
        return None
    items = y.reshape(-1).tolist()
    if y.dtype == object and _has_lists(items):
        return _of_lists(items, separator)
    if separator is None and not are_literal_lists(each for each in set(items) if isinstance(each, str)):
        return None
    places: dict[Any, int] = {}
    codes = np.array(
        [places.setdefault(None if is_missing(each) else each, len(places)) for each in items], int
    )
    texts = ["" if each is None else label_names([each])[0].strip() for each in places]
    try:
        return text_tags(texts, codes, separator)
    except BadList as error:
        raise InputError(f"the labels of row {error.row + 1} {error}") from None


def label_array(labels: Any) -> np.ndarray:
    return labels.toarray().ravel() if is_sparse(labels) else np.asarray(on_host(labels))


def _has_lists(items: Sequence[Any]) -> bool:
    """One item of each type is looked at, as there may be millions."""
    samples = dict(zip(map(type, items), items, strict=True)).values()
    if any(isinstance(item, Mapping) for item in samples):
        raise InputError("a row's label must be a name, a number or a list of them, not a dict")
    return any(map(_is_list, samples))


def _is_list(item: Any) -> bool:
    return isinstance(item, Collection) and not isinstance(item, str | bytes) and getattr(item, "ndim", 1) > 0


def _of_columns(Y: np.ndarray, names: list[Any]) -> Tags | None:
    """A frame's column names are the labels. Names in a row of an array are that row's labels."""
    if Y.dtype.kind in "US" or (Y.dtype == object and any(isinstance(item, str) for item in Y.flat)):
        return _of_lists(Y.tolist(), None)
    if Y.dtype == object:
        Y = np.array([np.nan if is_missing(item) else item for item in Y.flat]).reshape(Y.shape)
    tags = Tags.of_matrix(Y)
    if not names or names == list(range(len(names))):
        return tags
    classes, places = np.unique(
        np.array(names, None if set(map(type, names)) == {int} else str), return_inverse=True
    )
    if len(classes) < len(names):
        raise InputError("two columns of the labels have the same name")
    return Tags.of_pairs(tags.rows, places[tags.indices], len(tags), classes)


def _of_lists(rows: Sequence[Any], separator: Separator) -> Tags | None:
    """A label on its own among lists is a list of one."""
    lists = [_members(row) for row in rows]
    labels, lengths = list(chain.from_iterable(lists)), np.fromiter(map(len, lists), np.int64, len(lists))
    if _has_lists(labels):
        raise InputError("a row's labels must be a flat list of names or numbers")
    if any(isinstance(label, str) for label in labels) or (flat := np.array(labels)).dtype.kind not in "biuf":
        for label in (each for each in labels if isinstance(each, str) and len(each) > MAX_LABEL_LENGTH):
            raise InputError(f"the label {label[:20]!r}... is longer than {MAX_LABEL_LENGTH} characters")
        return Tags.of_lists(lists)
    if separator is None and (lengths == 1).all() and all(map(_is_list, rows)):
        return None if np.ndim(rows[0]) else Tags.of_labels(flat, lengths)  # a column
    return number_tags(flat, lengths, "the labels")


def _members(row: Any) -> list[Any]:
    labels = (row.tolist() if hasattr(row, "tolist") else row) if _is_list(row) else [row]
    labels = [label.strip() if isinstance(label, str) else label for label in labels if not is_missing(label)]
    return [label for label in labels if not isinstance(label, str) or label]


def joined_targets(parts: Sequence[Any]) -> Any:
    """The labels of several files: tags if any has tags, as a small file may have one label in each row."""
    if not any(isinstance(part, Tags) for part in parts):
        return joined_labels(parts)
    tags: list[Any] = [as_tags(part, []) for part in parts]
    if len(widths := sorted({len(part.classes) for part in tags if part.form != "lists"})) > 1:
        raise InputError(f"one matrix of labels has {widths[0]:,} columns and another {widths[-1]:,}")
    classes, places = np.unique(joined_labels([part.classes for part in tags]), return_inverse=True)
    owns = np.split(places, np.cumsum([len(part.classes) for part in tags[:-1]]))
    runs = [
        Tags.of_pairs(part.rows, own[part.indices], len(part), classes)
        for part, own in zip(tags, owns, strict=True)
    ]
    return replace(joined_tags(runs), form=tags[0].form)
