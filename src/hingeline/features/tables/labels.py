"""The target column's labels, as the user wrote them."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingeline.base.wording import is_plain_integer, quoted
from hingeline.data.label_lists import (
    BadList,
    Separator,
    are_literal_lists,
    literal_list,
    number_tags,
    text_tags,
)
from hingeline.data.labels import MAX_LABEL_LENGTH, SEPARATOR_ADVICE, label_names, list_parts, share_parts
from hingeline.data.tags import Tags
from hingeline.errors import Caution, InputError
from hingeline.features.tables.categories import level_key
from hingeline.readers.tables.cells import is_missing, read_number
from hingeline.readers.tables.table import Column, Table, as_numpy, is_list

_MANY_CLASSES = 50
_FILLED = 0.9  # of their range, by codes of classes: a few may have no row
_TOO_LONG = f"longer than a label may be ({MAX_LABEL_LENGTH:,} characters)"


def read_labels(table: Table, column: Column, separator: Separator = None) -> tuple[Any, np.ndarray]:
    """The labels, and which rows have one. A row that has none holds another row's.

    They are `Tags` if there is a separator or the cells are lists. An empty cell is then a row with no tags,
    which is not a missing label unless every cell is empty.
    """
    if _holds_tags(column, separator):
        return _read_tags(table, column, separator)
    return _read_single(table, column)


def later_labels(table: Table, column: Column, separator: Separator) -> tuple[Any, np.ndarray]:
    """The same for a model, which kept the `later_separator` of its training labels."""
    if separator is None and not is_list(column.cells.type):  # brackets are then part of a class's name
        return _read_single(table, column)
    return _read_tags(table, column, separator)


def with_gaps(labels: Any, present: np.ndarray) -> Any:
    """Labels to score by, with None in the rows that have none."""
    if present.all() or not present.any():
        return labels if present.any() else None
    return np.where(present, labels.astype(object), np.array(None))


def _holds_tags(column: Column, separator: Separator) -> bool:
    if separator is not None or is_list(column.cells.type) or column.declared == "lists":
        return True
    return not (column.is_numeric or pa.types.is_nested(column.cells.type)) and are_literal_lists(
        column.distinct[0]
    )


def _read_single(table: Table, column: Column) -> tuple[np.ndarray, np.ndarray]:
    if column.is_numeric or pa.types.is_boolean(column.cells.type):
        labels = as_numpy(column.cells)
        present = as_numpy(column.cells.is_valid()) & (labels == labels)
        return np.where(present, labels, labels[present.argmax()]), present
    _require_plain(table, column, column.cells.type)
    texts, codes = column.distinct
    present = np.array([bool(text) for text in texts])[codes]
    if len(longest := max(texts, key=len)) > MAX_LABEL_LENGTH:
        raise table.error(column, int((codes == texts.index(longest)).argmax()), f"is {_TOO_LONG}")
    filler = next(filter(None, texts), "")
    # In a file, 1 is a number. In a data frame's column of strings it is text.
    return _typed([text or filler for text in texts], not table.is_typed)[codes], present


def _require_plain(table: Table, column: Column, kind: pa.DataType) -> None:
    if pa.types.is_nested(kind):
        raise InputError(
            f"{table.source}: column {quoted(column.name)} holds {column.cells.type} values, "
            "where labels or lists of labels were expected"
        )


def _typed(texts: list[str], may_be_numbers: bool) -> np.ndarray:
    first: dict[str, str] = {}
    names = [first.setdefault(_label_key(text), _composed(text)) for text in texts]
    if may_be_numbers and all(map(is_plain_integer, names)):
        return np.array([int(name) for name in names], dtype=np.int64)
    return np.array(names, dtype=str)


def _read_tags(table: Table, column: Column, separator: Separator) -> tuple[Tags, np.ndarray]:
    if is_list(column.cells.type):
        return _listed_tags(table, column), np.full(len(column), column.cells.null_count < len(column))
    _require_plain(table, column, column.cells.type)
    texts, codes = column.distinct
    if column.is_numeric:
        texts = ["" if text == "nan" else text for text in texts]
    elif all(literal_list(text) is not None for text in texts if not is_missing(text)):
        texts = ["" if is_missing(text) else text for text in texts]  # beside lists, NA is no label
    if "number" in column.mixed and (is_fraction := column.mixed["number"] % 1 > 0).any():
        cause = "is stored as a number, as a spreadsheet does to a list such as 8,20: make the column text"
        raise table.error(column, int(is_fraction.argmax()), cause)
    try:
        tags = text_tags(texts, codes, separator, lambda names: _typed(names, True))
    except BadList as error:
        raise table.error(column, error.row, f"has labels that {error}") from None
    return tags, np.full(len(column), any(texts))


def _listed_tags(table: Table, column: Column) -> Tags:
    """A gap inside a list is no label: pandas makes `[nan]` and `[""]` of a row that has none."""
    lengths = as_numpy(pc.list_value_length(column.cells))
    rows, items = (
        np.repeat(np.arange(len(column)), lengths),
        Column(column.name, pc.list_flatten(column.cells)),
    )
    _require_plain(table, column, items.cells.type)
    if items.is_numeric or pa.types.is_boolean(items.cells.type):
        values = as_numpy(items.cells)
        kept = as_numpy(items.cells.is_valid()) & (values == values)
        return number_tags(values[kept], np.bincount(rows[kept], minlength=len(column)), table.source)
    texts, codes = items.distinct
    if len(longest := max(texts, key=len, default="")) > MAX_LABEL_LENGTH:
        place = f"column {quoted(column.name)}, data row {rows[(codes == texts.index(longest)).argmax()] + 1}"
        raise InputError(f"{table.source}: {place}: {quoted(longest)} is {_TOO_LONG}")
    is_name = np.array([bool(text) for text in texts], bool)
    classes, places = np.unique(_typed(list(filter(None, texts)), False), return_inverse=True)
    kept = is_name[codes]
    return Tags.of_pairs(rows[kept], places[(is_name.cumsum() - 1)[codes[kept]]], len(column), classes)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _label_key(text: str) -> str:
    """`1` and `1.0` are one class, and so are the two ways that Unicode has of writing an accent."""
    return text[:-2] if text.endswith(".0") and is_plain_integer(text[:-2]) else _composed(text)


def refuse_target_among(table: Table, target: Column | None, sampling: Mapping[str, Column]) -> None:
    """`sampling` has the columns for any "weights", "groups" and "time"."""
    for use, column in sampling.items():
        if column is target:
            raise InputError(
                f"{table.source}: {quoted(column.name)} is the target, so it cannot give the {use}"
            )


def check_classes(table: Table, column: Column, labels: Any) -> list[str]:
    """Refuse a column whose `labels` cannot be classes, and point out classes that look like slips."""
    where = f"{table.source}: column {quoted(column.name)}"
    if isinstance(labels, Tags):
        return _check_tags(labels, where, is_list(column.cells.type))
    texts = list({_label_key(text): text for text in column.distinct[0] if text}.values())
    if len(texts) < 2:
        raise InputError(
            f"{where} has {'one label only' if texts else 'no labels'}; training needs two classes"
        )
    _refuse_lists(texts, table.delimiter, where)
    if len(texts) > max(_MANY_CLASSES, len(column) / 2):
        raise InputError(
            f"{where} has {len(texts):,} different values in {len(column):,} rows: "
            "it looks like an ID or a measurement, not a class"
        )
    return _near_twins(texts) + _on_amounts(labels, column.name)


def _on_amounts(labels: np.ndarray, name: str) -> list[str]:
    """Codes of classes fill their range, and prices leave gaps. So do some IDs, so it is no error."""
    if labels.dtype.kind != "i" or len(values := np.unique(labels, return_counts=True)[0]) <= _MANY_CLASSES:
        return []
    if int(values[-1]) - int(values[0]) < len(values) / _FILLED:
        return []
    found = f"{quoted(name)} has {len(values):,} different numbers from {values[0]} to {values[-1]}"
    return [Caution(f"{found}, and each is taken for a class: Hingeline does not predict amounts")]


def _check_tags(tags: Tags, where: str, is_listed: bool) -> list[str]:
    """Tags may outnumber the rows, and most may be seen once. But some have to recur."""
    names = label_names(tags.classes)
    if not names:
        raise InputError(f"{where} has no labels")
    if not is_listed and tags.lengths.max() == 1:  # the separator cut nothing, so it may be the wrong one
        _refuse_lists(names, None, where)
    if len(names) > _MANY_CLASSES and tags.counts().max() == 1:
        raise InputError(f"{where} has {len(names):,} labels and none is in two rows: they look like IDs")
    return _near_twins(names)


def _near_twins(texts: list[str]) -> list[str]:
    first: dict[str, str] = {}
    for text in texts:
        if (other := first.setdefault(level_key(text).casefold(), text)) != text:
            return [Caution(f"the labels {quoted(other)} and {quoted(text)} are kept as two classes")]
    return []


def _refuse_lists(texts: list[str], delimiter: str | None, where: str) -> None:
    """Numbers share parts too, as 1,5 and 5,1 do."""
    if not (shared := share_parts(texts)):
        return
    numbers = [number for number in map(read_number, texts) if number]
    is_numeric = len(numbers) == len(texts) and (
        delimiter == ";"
        or len({list_parts(text)[-1] for text in shared}) == 1
        or None not in (n.point for n in numbers)
    )
    if not is_numeric:
        raise InputError(
            f"{where} looks like lists of labels: {quoted(max(texts, key=len))}; {SEPARATOR_ADVICE}"
        )
