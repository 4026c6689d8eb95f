"""Categories: a feature for each value."""

import re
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

    def __post_init__(self) -> None:
        if not all(isinstance(level, str) for level in self.levels):
            raise ValueError("a category's values are not text")

    @classmethod
    def learn(cls, reader: ValueReader, column: Column) -> Self:
        texts, codes = column.distinct
        spellings: dict[str, str] = {}
        for index in np.argsort(-np.bincount(codes), kind="stable").tolist():
            spellings.setdefault(level_key(texts[index]), normalised(texts[index]))
        kept = sorted(list(spellings)[:MAX_LEVELS])
        return cls([spellings[key] for key in kept] if len(kept) > 1 else [])

    @property
    def width(self) -> int:
        return len(self.levels)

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
            count = counted(int((~known).sum()), "new value")
            example = quoted(column.cell(int(known.argmin())))
            notes.append(f"ignored {count} of {quoted(column.name)}, such as {example}")
        return SparseBlock(np.ones(known.sum(), np.float32), places[known], np.r_[0, known.cumsum()])

    def feature_name(self, column: str, index: int) -> str:
        return f"{column} = {self.levels[index] or '(empty)'}"

    def describe(self) -> str:
        return f"with {self.width:,} values"
