"""Class labels: how they are typed when read from text, named in output and matched between files."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hingeline.base.wording import quoted

MAX_LABEL_LENGTH = 256
SEPARATOR_ADVICE = "if a row may have several, give the mark between them with --label-separator"
_LIST_SEPARATOR = re.compile("[,;|]")
_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_DECIMAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# Missing values, a decimal comma, and binary data.
_NOT_A_LABEL = re.compile(r"[+-]?(nan|inf|infinity)|[-+\d.]*[,;][-+\d.,;]*|.*[\x00-\x1f].*", re.I | re.S)
_PAIR = re.compile(r"\d+[,;] ?\d+", re.ASCII)
# Three numbers or more, since two in brackets name an interval.
_LIST = re.compile(r"[\[({]?\d+(([,;|] ?| )\d+){2,}[\])}]?", re.ASCII)


def label_value(text: str) -> int | float | str:
    """The number that `text` spells, so that `+1`, `1` and `1.0` are equal; otherwise the text."""
    if _INTEGER.fullmatch(text):
        return int(text) if len(text) <= MAX_LABEL_LENGTH and abs(int(text)) < 2**63 else text
    if _DECIMAL.fullmatch(text) and math.isfinite(number := float(text)):
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


def is_missing(item: Any) -> bool:
    """As frames hold a missing label or text."""
    return (
        item is None
        or (isinstance(item, float | np.floating) and item != item)
        or type(item).__name__ == "NAType"
    )


def label_fault(text: str) -> str | None:
    """Why text read from a file cannot be a label, if it cannot."""
    if not text:
        return "the label is missing"
    if len(text) > MAX_LABEL_LENGTH:
        return f"the label {quoted(text)} is longer than {MAX_LABEL_LENGTH} characters"
    if _PAIR.fullmatch(text) or _LIST.fullmatch(text):
        return _looks_like_list(text)
    if _NOT_A_LABEL.fullmatch(text):
        need = "each line needs one finite number (with a point) or one name"
        return f"{quoted(text)} is not a label: {need}" + f"; {SEPARATOR_ADVICE}" * (
            "," in text or ";" in text
        )
    return None


def list_fault(names: Iterable[str]) -> str | None:
    """The complaint about names that can only be lists of labels, if they are."""
    names = list(names)
    return next(map(_looks_like_list, [*filter(_LIST.fullmatch, names), *listed_names(names)]), None)


def _looks_like_list(text: str) -> str:
    return (
        f"{quoted(text)} is not a label: it looks like a list of labels; {SEPARATOR_ADVICE} "
        "(and write decimals with a point)"
    )


def list_parts(text: str) -> list[str]:
    return [part.strip() for part in _LIST_SEPARATOR.split(text.strip("[]"))]


def share_parts(texts: Sequence[str]) -> list[str]:
    """The texts that show them all to be lists: lengths vary, and what opens one follows in others."""
    lists = list(map(list_parts, texts))
    openers = {parts[0] for parts in lists}
    shared = [text for text, parts in zip(texts, lists, strict=True) if not openers.isdisjoint(parts[1:])]
    return shared if len(shared) > 1 and len(set(map(len, lists))) > 1 else []


def listed_names(texts: Sequence[str]) -> list[str]:
    """The lists of names, if most share parts. A few may by chance: `polecat, fitch` and `skunk, polecat`."""
    listed = list(filter(_LIST_SEPARATOR.search, texts))
    shared = share_parts(texts) if any(map(str.isalpha, "".join(listed))) else []
    return sorted(shared) if 2 * len(shared) > len(listed) else []


def typed_labels(texts: Sequence[str]) -> np.ndarray:
    """Integers, else floats, if every label is one; otherwise text, with each number as first spelled."""
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    values = [label_value(text) for text in codes]
    typed = np.array(values)
    if typed.tolist() != values:  # text beside numbers, or a float beside an integer that it would round
        first: dict[object, str] = {}
        typed = np.array([first.setdefault(value, text) for value, text in zip(values, codes, strict=True)])
    return typed[np.array([codes[text] for text in texts], np.intp)]


def joined_labels(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The labels of several files. Where some hold text and some numbers, 1 and "1" are one class."""
    parts = [part for part in parts if len(part)] or parts
    if len({part.dtype.kind == "U" for part in parts}) > 1:
        return typed_labels([name for part in parts for name in label_names(part)])
    return np.concatenate(parts)


def label_names(labels: Any) -> list[str]:
    """Labels as output shows them. A whole number has no decimal point, whatever its type."""
    labels = np.asarray(labels)
    names = [str(label.decode(errors="replace") if isinstance(label, bytes) else label) for label in labels]
    return [name.removesuffix(".0") for name in names] if labels.dtype.kind == "f" else names


def class_indices(classes: Any, y: Any) -> np.ndarray:
    """The position in `classes` of each label, matched by name; -1 for a class that is not there."""
    y = np.asarray(y)
    y = y.astype(str) if y.dtype == object else y
    if y.dtype.kind == np.asarray(classes).dtype.kind == "U" and len(classes):
        # Usually all are written as the classes are, and a search takes half the time of listing them.
        order = np.argsort(classes)
        ranked = np.asarray(classes)[order]
        places = np.searchsorted(ranked, y).clip(max=len(order) - 1)
        if (ranked[places] == y).all():
            return order[places]
    # Asked for counts, NumPy sorts and does not hash, which is the quicker way with numbers.
    distinct = np.unique(y, return_counts=True)[0] if y.dtype.kind in "biuf" else np.unique(y)
    names, given = label_names(classes), label_names(distinct)
    by_name = {name: index for index, name in enumerate(names)}
    found = np.array([by_name.get(name, -1) for name in given], np.intp)
    if len(unmatched := np.flatnonzero(found < 0)):
        # Match them by loose form, unless several classes share it (7 and 007).
        by_form: dict[object, int] = {}
        for index, form in enumerate(map(_loose_form, names)):
            by_form[form] = -1 if form in by_form else index
        found[unmatched] = [by_form.get(_loose_form(given[place]), -1) for place in unmatched]
    return found[np.searchsorted(distinct, y)]


def _loose_form(name: str) -> int | float | str:
    """The same for 1.0 and 1, for TRUE and True, and for a name with and without quotation marks."""
    return label_value(name.casefold().strip('"'))
