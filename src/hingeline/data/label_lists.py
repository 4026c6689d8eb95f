"""Several labels written in one piece of text: `a, b`, or a list as Python, NumPy or JSON spells it."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hingeline.base.wording import quoted
from hingeline.data.tags import Tags
from hingeline.errors import InputError

# The user's one, or all that a model of tags accepts in later files. None: no text is cut.
Separator = str | Sequence[str] | None

LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)

_USUAL_SEPARATORS = ",;|"
_BRACKETS = ("[]", "()", "{}")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_BARE = r"[-+]?\d+(?:\.\d*)?|None|null|nan|NaN"
_ITEM = re.compile(rf"\s*+(np\.\w+\()?(?:u?({_STRING})|({_BARE}))(?(1)\))(?:\s*+,|\s|\Z)\s*+", re.S)
_GAPS = ("None", "null", "nan", "NaN")


def marks_of(separator: Separator) -> list[str]:
    """A shell passes a tab most easily as the two characters \\t."""
    marks = [separator] if isinstance(separator, str) else separator or []
    if not isinstance(marks, list | tuple) or not all(isinstance(mark, str) and mark for mark in marks):
        raise InputError(f"the label separator must be text such as ',' or '|', not {separator!r}")
    return ["\t" if mark == r"\t" else mark for mark in marks]


def later_separator(y: Any, separator: Separator) -> list[str] | None:
    """What a model keeps to read later labels: None unless it is of tags.

    If training had lists and so no separator, any usual one that is in no label will do.
    """
    if not isinstance(y, Tags):
        return None
    letters = set("".join(map(str, y.classes.tolist())))
    return marks_of(separator) or [mark for mark in _USUAL_SEPARATORS if mark not in letters]


def literal_list(text: str) -> list[str] | None:
    """The labels in `['a', 'b']`, `["a","b"]`, `['a' 'b']`, `(1, 2)` and the like. Nothing is run."""
    if text == "set()":
        return []
    if text[:1] + text[-1:] not in _BRACKETS:
        return None
    inside, labels, at = text[1:-1].strip(), [], 0
    while at < len(inside):
        if not (item := _ITEM.match(inside, at)):
            return None
        if (label := _unescaped(item[2]) if item[2] else item[3]) is None:
            return None
        if label.strip() and item[3] not in _GAPS:
            labels.append(label.strip() if item[2] else label.removesuffix("."))
        at = item.end()
    return labels


def _unescaped(string: str) -> str | None:
    if "\\" not in string:
        return string[1:-1]
    try:
        return str(json.loads(string))
    except ValueError:
        try:
            with warnings.catch_warnings(action="ignore"):
                return str(ast.literal_eval(string))
        except (ValueError, SyntaxError):
            return None


def are_literal_lists(texts: Iterable[str]) -> bool:
    """Brackets of one length, unless square round names, may be classes: intervals, colours or pairs."""
    lengths = set()
    for text in texts:
        if (labels := literal_list(text)) is not None:
            lengths.add(len(labels))
            if len(lengths) > 1 or (text[0] == "[" and ("'" in text or '"' in text)):
                return True
    return False


def split_labels(texts: Iterable[str], separator: Separator) -> list[list[str]]:
    """Each text's labels, without the spaces round them. A space as the separator is any white space."""
    marks = marks_of(separator)
    cut = re.compile("|".join(r"\s" if mark == " " else re.escape(mark) for mark in marks) or "(?!)").split
    return [
        labels
        if (labels := literal_list(text)) is not None
        else [label for part in cut(_unbracketed(text)) if (label := part.strip())]
        for text in texts
    ]


def _unbracketed(text: str) -> str:
    """PostgreSQL writes `{a,b}`, and Spark `[a, b]`. In `[a],[b]` the brackets are the labels' own."""
    is_whole = text[:1] + text[-1:] in ("[]", "{}") and text[-1] not in text[1:-1]
    return text[1:-1] if is_whole else text


def coded_tags(classes: np.ndarray, lists: Sequence[Sequence[int]], codes: np.ndarray | None = None) -> Tags:
    """Row i has `classes[lists[codes[i]]]`, so a list that many rows share is worked on once.

    `classes` may be in any order, and have repeats.
    """
    distinct, places = np.unique(classes, return_inverse=True)
    rows = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64, len(lists)))
    flat = np.fromiter((place for each in lists for place in each), np.int64, len(rows))
    tags = Tags.of_pairs(rows, places[flat], len(lists), distinct)
    return tags if codes is None else tags[codes]


def numbered(lists: Iterable[Iterable[str]]) -> tuple[list[str], list[list[int]]]:
    """The different labels in order of appearance, and the lists as places among them."""
    places: dict[str, int] = {}
    coded = [[places.setdefault(label, len(places)) for label in labels] for labels in lists]
    return list(places), coded


def broken_list(label: str) -> str | None:
    """The complaint about a label that is a piece of a list in brackets, if it is one."""
    if label.startswith(("['", '["')) or label.endswith(("']", '"]')):
        return f"has {quoted(label)}, which is part of a list that is cut short or misspelt"
    return None


def number_tags(labels: np.ndarray, lengths: np.ndarray, source: object) -> Tags:
    """From lists of numbers, end to end. Lists of 0s and 1s of one length are the rows of a 0/1 matrix."""
    width = int(lengths.max(initial=0))
    if width > 1 and set(np.unique(lengths).tolist()) <= {0, width} and np.isin(labels, (0, 1)).all():
        rows, places = np.divmod(np.flatnonzero(labels), width)
        return Tags.of_pairs(np.flatnonzero(lengths)[rows], places, len(lengths), np.arange(width))
    if labels.dtype.kind == "f":
        for label in labels[(labels != np.rint(labels)) | (np.abs(labels) >= 2**53)][:1]:
            raise InputError(f"{source}: a list of labels holds names or whole numbers, not {label:g}")
        labels = labels.astype(np.int64)
    return Tags.of_labels(labels, lengths)
