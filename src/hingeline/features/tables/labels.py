"""The target column's labels, as the user wrote them."""

import re
import unicodedata

import numpy as np
import pyarrow as pa

from hingeline.base.wording import is_plain_integer, quoted
from hingeline.data.labels import MAX_LABEL_LENGTH
from hingeline.errors import Caution, InputError
from hingeline.features.tables.categories import level_key
from hingeline.readers.tables.cells import read_number
from hingeline.readers.tables.table import Column, Table, as_numpy

_MANY_CLASSES = 50
_LIST_SEPARATOR = re.compile(r"\s*[,;|]\s*")
_LISTS = "looks like lists of labels, but a row can have only one"


def read_labels(table: Table, column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and which rows have one. A row that has none holds another row's."""
    if column.is_numeric or pa.types.is_boolean(column.cells.type):
        labels = as_numpy(column.cells)
        present = as_numpy(column.cells.is_valid()) & (labels == labels)
        return np.where(present, labels, labels[present.argmax()]), present
    if pa.types.is_nested(column.cells.type):
        raise InputError(f"{table.source}: column {quoted(column.name)} {_LISTS}")
    texts, codes = column.distinct
    present = np.array([bool(text) for text in texts])[codes]
    if len(longest := max(texts, key=len)) > MAX_LABEL_LENGTH:
        row = int((codes == texts.index(longest)).argmax())
        raise table.error(column, row, f"is longer than a label may be ({MAX_LABEL_LENGTH:,} characters)")
    filler = next(filter(None, texts), "")
    first: dict[str, str] = {}
    names = [first.setdefault(_label_key(text or filler), _composed(text or filler)) for text in texts]
    # In a file, 1 is a number. In a data frame's column of strings it is text.
    if not table.is_typed and all(map(is_plain_integer, names)):
        return np.array([int(name) for name in names], dtype=np.int64)[codes], present
    return np.array(names)[codes], present


def with_gaps(labels: np.ndarray, present: np.ndarray) -> np.ndarray | None:
    """Labels to score by, with None in the rows that have none."""
    if present.all() or not present.any():
        return labels if present.any() else None
    return np.where(present, labels.astype(object), np.array(None))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _label_key(text: str) -> str:
    """`1` and `1.0` are one class, and so are the two ways that Unicode has of writing an accent."""
    return text[:-2] if text.endswith(".0") and is_plain_integer(text[:-2]) else _composed(text)


def check_classes(table: Table, column: Column) -> list[str]:
    """Refuse a target that cannot be a set of classes, and point out classes that look like slips."""
    texts = list({_label_key(text): text for text in column.distinct[0] if text}.values())
    where = f"{table.source}: column {quoted(column.name)}"
    if len(texts) < 2:
        raise InputError(
            f"{where} has {'one label only' if texts else 'no labels'}; training needs two classes"
        )
    if _are_lists(texts, table.delimiter):
        raise InputError(f"{where} {_LISTS}: {quoted(max(texts, key=len))}")
    if len(texts) > max(_MANY_CLASSES, len(column) / 2):
        raise InputError(
            f"{where} has {len(texts):,} different values in {len(column):,} rows: "
            "it looks like an ID or a measurement, not a class"
        )
    first: dict[str, str] = {}
    for text in texts:
        if (other := first.setdefault(level_key(text).casefold(), text)) != text:
            return [Caution(f"the labels {quoted(other)} and {quoted(text)} are kept as two classes")]
    return []


def _are_lists(texts: list[str], delimiter: str | None) -> bool:
    """In lists of varied length, a label can open one and follow in another. So can digits, as in 1,5."""
    lists = [_LIST_SEPARATOR.split(text.strip("[]")) for text in texts]
    openers = {parts[0] for parts in lists}
    shared = [parts for parts in lists if not openers.isdisjoint(parts[1:])]
    numbers = [number for number in map(read_number, texts) if number]
    is_numeric = len(numbers) == len(texts) and (
        delimiter == ";"
        or len({parts[-1] for parts in shared}) == 1
        or None not in (n.point for n in numbers)
    )
    return len(shared) > 1 and len(set(map(len, lists))) > 1 and not is_numeric
