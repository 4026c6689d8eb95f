"""Which photo each row of a table names: with or without its suffix and its folders."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from hingeline.readers.folders import IMAGE_SUFFIXES, SPLIT_ROLES

NO_PHOTO, SEVERAL_PHOTOS = -1, -2
_DEEPEST = 100  # a cell with more slashes is no path, and each one would cost a search

Parts = tuple[str, ...]


class PhotoIndex:
    """A name matches the photos whose paths end with it: as written if any do, else loosely."""

    def __init__(self, paths: Sequence[str], top: str = "") -> None:
        """`top` is the folder in which they were found."""
        in_full = cache(lambda folder: _parts(os.path.normpath(Path(folder).absolute())))  # photos share them
        cuts = (path.rpartition(os.sep) for path in paths)
        self._paths = [in_full(folder + mark) + _parts(name) for folder, mark, name in cuts]
        self._top = in_full(top)
        self._indexes: dict[tuple[Callable[[Parts], Parts], int], dict[Parts, list[int]]] = {}

    def places(self, names: Sequence[str]) -> np.ndarray:
        """Each name's position among the photos, or `NO_PHOTO` or `SEVERAL_PHOTOS`.

        If nothing matches, the table was made where the photos lay in other folders, and those are cut off.
        """
        listed = [parts if len(parts) <= _DEEPEST else () for parts in map(_parts, names)]
        while True:
            matches = [self._matches(parts) for parts in listed]
            if any(matches) or (shorter := list(map(self._without_first_folder, listed))) == listed:
                return np.array([_only(match) for match in matches], np.intp)
            listed = shorter

    def _without_first_folder(self, parts: Parts) -> Parts:
        """`train/1.jpg` is never `test/1.jpg`, nor `train_images/1.jpg` a photo of `test.zip`."""
        if len(parts) < 2:
            return parts
        listed, found = _splits_in(parts[0]), _splits_in("".join(self._top[-1:]))
        return parts if listed and found and listed.isdisjoint(found) else parts[1:]

    def _matches(self, parts: Parts) -> list[int]:
        for spell in (tuple, _loosely) if parts else ():
            if found := self._index(spell, len(parts)).get(spell(parts)):
                if len(found) == 1:
                    return found
                # `a.jpg` is the one at the top, even if `old/a.jpg` is there too.
                return [place for place in found if self._paths[place][: -len(parts)] == self._top] or found
        return []

    def _index(self, spell: Callable[[Parts], Parts], depth: int) -> dict[Parts, list[int]]:
        if (spell, depth) not in self._indexes:
            index = self._indexes[spell, depth] = defaultdict(list)
            for place, path in enumerate(self._paths):
                index[spell(path[-depth:])].append(place)
        return self._indexes[spell, depth]


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def _splits_in(folder: str) -> set[str]:
    return {SPLIT_ROLES[word] for word in re.findall("[a-z]+", folder.lower()) if word in SPLIT_ROLES}


def _only(match: list[int]) -> int:
    return match[0] if len(match) == 1 else SEVERAL_PHOTOS if match else NO_PHOTO


def _parts(path: str) -> Parts:
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple([part for part in parts if part not in ("", ".")] if "" in parts or "." in parts else parts)


def _loosely(parts: Parts) -> Parts:
    """Without case, the suffix, or the zeros round a whole number, which spreadsheets drop and frames add."""
    stem = parts[-1].rpartition(".")[0] if has_image_suffix(parts[-1]) else parts[-1]
    if (digits := stem.removesuffix(".0")).isdecimal():
        stem = digits.lstrip("0")
    return (*map(str.casefold, parts[:-1]), stem.casefold())
