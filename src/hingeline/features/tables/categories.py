"""Categories: a feature for each value."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hingeline.features.tables.blocks import SparseBlock
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.cells import is_missing
from hingeline.readers.tables.table import Column, normalised
from hingeline.text import counted, quoted

MAX_LEVELS = 100_000
_MANY_LEVELS = 50
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]0+")
_LEADING_ZEROS = re.compile(r"^0+(?=[0-9]+$)")


def level_key(text: str) -> str:
    """What spellings of one value share. Case counts only in short codes, such as the grades `a` and `A`."""
    text = normalised(text)
    whole = _WHOLE_NUMBER.fullmatch(text)
    if whole and not text.endswith("000"):  # 12.0, but not 12.000, which may be thousands
        return whole[1]
    if len(text) <= 2:
        return text
    return text.casefold().removesuffix(".") if text[-2].isalpha() else text.casefold()


def loose_key(text: str) -> str:
    """What survives a trip through a spreadsheet or a data frame: `007` comes back as 7, `NA` as nothing."""
    return "" if is_missing(text) else _LEADING_ZEROS.sub("", level_key(text).casefold())


@dataclass
class CategoryEncoder:
    levels: list[str]
    pools_rare: bool = False  # one more feature stands for every value that is not among the levels

    def __post_init__(self) -> None:
        if not all(isinstance(level, str) for level in self.levels):
            raise ValueError("a category's values are not text")

    @classmethod
    def learn(cls, reader: ValueReader, column: Column) -> Self:
        texts, codes = column.distinct
        spellings: dict[str, str] = {}
        rows_with: Counter[str] = Counter()
        for count, text in sorted(zip((-np.bincount(codes)).tolist(), texts, strict=True)):
            key = level_key(text)
            spellings.setdefault(key, normalised(text))  # the commonest spelling names the level
            rows_with[key] -= count
        # A feature that only one row has lets the model learn that row by heart.
        least = 2 if len(rows_with) > _MANY_LEVELS else 1
        kept = sorted(key for key, count in rows_with.most_common(MAX_LEVELS) if count >= least)
        if len(rows_with) < 2 or not kept:
            return cls([])
        return cls([spellings[key] for key in kept], pools_rare=len(kept) < len(rows_with))

    @property
    def width(self) -> int:
        return len(self.levels) + self.pools_rare

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {level_key(level): index for index, level in enumerate(self.levels)}

    @cached_property
    def _loose(self) -> dict[str, int]:
        places: dict[str, int] = {}
        for index, level in enumerate(self.levels):
            key = loose_key(level)
            places[key] = -1 if key in places else index  # two candidates: choose neither
        return places

    def _place(self, text: str) -> int:
        place = self._exact.get(level_key(text))
        return self._loose.get(loose_key(text), -1) if place is None else place

    def encode(self, reader: ValueReader, column: Column, notes: list[str]) -> SparseBlock:
        texts, codes = column.distinct
        places = np.array([self._place(text) for text in texts], dtype=np.int32)[codes]
        known = places >= 0
        if not known.all():
            count = counted(int((~known).sum()), "rare or new value" if self.pools_rare else "new value")
            example = quoted(column.cell(int(known.argmin())))
            verb = "pooled" if self.pools_rare else "ignored"
            notes.append(f"{verb} {count} of {quoted(column.name)}, such as {example}")
        if self.pools_rare:
            places[~known], known[:] = len(self.levels), True
        return SparseBlock(np.ones(known.sum(), np.float32), places[known], np.r_[0, known.cumsum()])

    def feature_name(self, column: str, index: int) -> str:
        if index == len(self.levels):
            return f"{column} (rare or new)"
        return f"{column} = {self.levels[index] or '(empty)'}"

    def describe(self) -> str:
        return f"with {counted(len(self.levels), 'value')}" + " and a pool of rare ones" * self.pools_rare
