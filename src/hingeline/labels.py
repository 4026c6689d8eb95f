"""Class labels: how they are typed when read from text, named in output and matched between files."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.text import quoted

MAX_LABEL_LENGTH = 256
_INTEGER = re.compile(r"[+-]?\d{1,30}", re.ASCII)
_DECIMAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def label_value(text: str) -> int | float | str:
    """The number that `text` spells, so that `+1`, `1` and `1.0` are equal; otherwise the text."""
    if _INTEGER.fullmatch(text):
        return int(text) if abs(int(text)) < 2**63 else text
    if _DECIMAL.fullmatch(text) and math.isfinite(number := float(text)):
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


def typed_labels(spellings: Sequence[str], source: object) -> np.ndarray:
    """Integers, else floats, if every label is one; otherwise text, with each number as first spelled."""
    if len(longest := max(spellings, key=len, default="")) > MAX_LABEL_LENGTH:
        raise InputError(
            f"{source}: the label {quoted(longest)} is longer than {MAX_LABEL_LENGTH} characters"
        )
    values = [label_value(text) for text in spellings]
    if not any(isinstance(value, str) for value in values):
        numbers = np.array(values)
        if numbers.tolist() == values:  # a float beside a 19-digit integer would round it
            return numbers
    first: dict[object, str] = {}
    return np.array([first.setdefault(*pair) for pair in zip(values, spellings, strict=True)], dtype=str)


def label_names(labels: Any) -> list[str]:
    """Labels as output shows them. A whole number has no decimal point, whatever its type."""
    labels = np.asarray(labels)
    names = [str(label.decode(errors="replace") if isinstance(label, bytes) else label) for label in labels]
    return [name.removesuffix(".0") for name in names] if labels.dtype.kind == "f" else names


def class_indices(classes: Any, y: Any) -> np.ndarray:
    """The position in `classes` of each label, matched by name; -1 for a class that is not there."""
    y = np.asarray(y)
    distinct, inverse = np.unique(y.astype(str) if y.dtype == object else y, return_inverse=True)
    names = label_names(classes)
    by_name = {name: index for index, name in enumerate(names)}
    by_value = {label_value(name): index for index, name in enumerate(names)}
    if len(by_value) < len(names):  # codes such as 7 and 007 are different classes here
        by_value = {}
    found = [by_name.get(name, by_value.get(label_value(name), -1)) for name in label_names(distinct)]
    return np.array(found, dtype=np.intp)[inverse]
