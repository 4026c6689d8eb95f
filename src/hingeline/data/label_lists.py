"""Several labels written in one piece of text: `a, b`, or a list as Python, NumPy or JSON spells it."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hingeline.data.labels import MAX_LABEL_LENGTH, typed_labels
from hingeline.data.tags import Tags
from hingeline.errors import InputError

# The user's one, or all that a model of tags accepts in later files. None: no text is cut.
Separator = str | Sequence[str] | None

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


def stored_separator(values: Mapping[str, Any]) -> list[str] | None:
    """From a recipe's part of a model file."""
    return None if (marks := values.get("label_separator")) is None else marks_of(marks)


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


class BadList(InputError):
    """The caller knows how to name the row."""

    def __init__(self, cause: str, row: int) -> None:
        super().__init__(cause)
        self.row = row


def text_tags(
    texts: Sequence[str],
    codes: np.ndarray,
    separator: Separator,
    typed: Callable[[list[str]], np.ndarray] = typed_labels,
) -> Tags:
    """Row i has the labels written in `texts[codes[i]]`, so a text that many rows share is cut once."""
    lists, known = split_labels(texts, separator), dict[str, int]()
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    places = np.array([known.setdefault(label, len(known)) for labels in lists for label in labels], np.int64)
    owners = np.repeat(np.arange(len(lists)), lengths)
    for place, label in enumerate(known):
        if cause := _fault(label):
            raise BadList(cause, int((codes == owners[(places == place).argmax()]).argmax()))
    values = typed(list(known))
    if values.dtype.kind == "i":
        return number_tags(values[places], lengths, "the labels")[codes]
    classes, ranks = np.unique(values, return_inverse=True)
    return Tags.of_pairs(owners, ranks[places], len(lists), classes)[codes]


def _fault(label: str) -> str | None:
    if len(label) > MAX_LABEL_LENGTH:
        return f"include one that is longer than a label may be ({MAX_LABEL_LENGTH} characters)"
    if label.startswith(("['", '["')) or label.endswith(("']", '"]')):
        return "are a list that is cut short or misspelt"
    return None


def number_tags(labels: np.ndarray, lengths: np.ndarray, source: object) -> Tags:
    """From lists of numbers, end to end. Lists of 0s and 1s of one length are the rows of a 0/1 matrix."""
    width = int(lengths.max(initial=0))
    is_matrix = width > 1 and np.isin(lengths, (0, width)).all() and np.isin(labels, (0, 1)).all()
    if is_matrix and not (width == 2 and (labels.reshape(-1, 2) == (0, 1)).all()):  # the labels 0 and 1
        rows, places = np.divmod(np.flatnonzero(labels), width)
        return Tags.of_pairs(np.flatnonzero(lengths)[rows], places, len(lengths), np.arange(width), "dense")
    if labels.dtype.kind == "f":  # as pandas makes whole numbers beside a gap
        for label in labels[(labels != np.rint(labels)) | (np.abs(labels) >= 2**53)][:1]:
            raise InputError(f"{source}: a list of labels holds names or whole numbers, not {label:g}")
        labels = labels.astype(np.int64)
    return Tags.of_labels(labels, lengths)
