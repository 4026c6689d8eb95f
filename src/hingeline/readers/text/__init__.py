"""Texts from folders, files of lines and Python. This module only tells them from other data."""

import os
from itertools import islice
from typing import Any

from hingeline.base.wording import quoted
from hingeline.data.labels import is_missing
from hingeline.errors import InputError
from hingeline.readers.folders import IMAGE_SUFFIXES

LABELLING = "make a folder for each class, start each line with __label__NAME, or give labels"
_SAMPLE = 20


def are_texts(data: Any) -> bool:
    """Whether it is a list, array or column of strings, and they are not the paths of images."""
    is_flat = isinstance(data, list | tuple) or hasattr(data, "null_count") or getattr(data, "ndim", 0) == 1
    sample = _first_strings(data) if is_flat else []
    # Path.is_file raises on a long text.
    paths = [each for each in sample if each.lower().endswith(IMAGE_SUFFIXES) or os.path.isfile(each)]  # noqa: PTH113
    return 2 * len(paths) < len(sample)


def require_path(data: str) -> None:
    """A string alone is a path, though it is often meant as a text."""
    if data != "-" and not os.path.exists(data):  # noqa: PTH110 (Path.exists raises on long names)
        raise InputError(f"{quoted(data)}: there is no such file or folder; pass one text as [text]")


def _first_strings(data: Any) -> list[str]:
    items = (item.as_py() if hasattr(item, "as_py") else item for item in data)
    return [
        item
        for item in islice((item for item in items if not is_missing(item)), _SAMPLE)
        if isinstance(item, str)
    ]
