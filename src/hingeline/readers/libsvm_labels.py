"""The labels of a LIBSVM file. Only the whole file tells their type, and whether `1,5` is two of them."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline.data.label_lists import Separator, marks_of, number_tags, split_labels, text_tags
from hingeline.data.labels import label_fault, listed_names, share_parts, typed_labels
from hingeline.errors import InputError

_NUMBERS = re.compile(r"(?:\d{1,18}+, *+)*+\d{0,18}|,", re.ASCII)
# No list of labels has a number twice, or pads one with zeros.
_DECIMAL = re.compile(r"(\d+),(\1|0\d+)")


class LineLabels:
    """Gathers what stands before the first pair of each line."""

    def __init__(self, separator: Separator = None) -> None:
        self._marks = None if separator is None else marks_of(separator)
        self._codes: dict[bytes, int] = {}
        self._texts: list[str] = []
        self._rows: list[np.ndarray] = []
        self._all_numbers = True
        self._starts_labelled: bool | None = None
        self._unless_tags: InputError | None = None  # the first thing that only a file of tags may have

    def expect_tags(self) -> None:
        self._marks = [",", *(self._marks or ())]

    def add(self, spellings: list[bytes], error: Callable[[int, str], InputError]) -> None:
        """`error` makes the complaint about one of these rows."""
        for spelling in dict.fromkeys(spellings):
            if spelling not in self._codes:
                cause, is_fatal = self._admit(spelling)
                if cause and (is_fatal or not self._unless_tags):
                    self._unless_tags = error(spellings.index(spelling), cause)
                    if is_fatal:
                        raise self._unless_tags
        self._rows.append(np.fromiter(map(self._codes.__getitem__, spellings), np.int32, len(spellings)))

    def _admit(self, spelling: bytes) -> tuple[str | None, bool]:
        """What is wrong with it as one label, and whether it is wrong as a list too."""
        try:
            text = spelling.decode().removeprefix("\ufeff")  # joined files have marks in the middle
        except UnicodeDecodeError:
            return "the label is not UTF-8 text", True
        self._codes[spelling] = len(self._texts)
        self._texts.append(text)
        is_numbers = _NUMBERS.fullmatch(text) is not None
        self._all_numbers &= is_numbers
        fault = None if is_numbers else label_fault(text)
        if fault and any(map(label_fault, split_labels([text], self._marks or ",")[0])):
            return fault, True
        if self._marks is not None or self._unless_tags:
            return None, False
        if self._starts_labelled is None:
            self._starts_labelled = bool(text)
        if bool(text) == self._starts_labelled:
            return label_fault(text) if text else None, False
        cause = "has a label, but earlier lines do not" if text else "has no label, but earlier lines do"
        return f"the line {cause}; if a row may have any number of labels, give --label-separator ,", False

    def typed(self) -> Any:
        """An array, `Tags`, or None if no line has a label."""
        if not any(self._texts):
            return None
        codes = np.concatenate(self._rows)
        if self._marks is None and not _show_lists(self._texts):
            if self._unless_tags:
                raise self._unless_tags
            return typed_labels(self._texts)[codes]
        marks = [","] if self._marks is None else self._marks
        if "," not in marks or not self._all_numbers:
            return text_tags(self._texts, codes, marks)
        # The usual case, which NumPy can parse.
        lists = [text.rstrip(", ") for text in self._texts]
        labels = np.fromstring(",".join(filter(None, lists)), np.int64, sep=",")
        lengths = np.array([text.count(",") + bool(text) for text in lists])
        return number_tags(labels, lengths, "the labels")[codes]


def _show_lists(texts: list[str]) -> bool:
    """Three numbers can only be a list. Pairs may have a decimal comma, unless they mix as labels do."""
    listed = [text for text in texts if "," in text]
    if not all(map(_NUMBERS.fullmatch, listed)):
        return bool(listed_names(texts))
    if any(text.count(",") > 1 for text in listed):
        return True
    if not listed or any(map(_DECIMAL.fullmatch, listed)):
        return False
    return len({text.partition(",")[2] for text in share_parts(texts)}) > 1
