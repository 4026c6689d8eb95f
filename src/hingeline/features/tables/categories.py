"""Categories: a feature for each value."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from hingeline.base.wording import counted, quoted
from hingeline.errors import Caution
from hingeline.features.blocks import Slots
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.cells import is_missing, read_date, read_number
from hingeline.readers.tables.findings import Cell, Finding
from hingeline.readers.tables.table import Column, Table, normalised

MAX_LEVELS = 100_000
_MANY_LEVELS = 50
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]0+")
_LEADING_ZEROS = re.compile(r"^0+(?=[0-9]+$)")
_ENOUGH_ROWS, _ENOUGH_VALUES = 10, 3  # fewer may all be new for good reason, as in next month's table


def level_key(text: str) -> str:
    """What spellings of one value share. Case counts only in short codes, such as the grades `a` and `A`."""
    text = normalised(text)
    whole = _WHOLE_NUMBER.fullmatch(text)
    if whole and not text.endswith("000"):  # 12.0, but not 12.000, which may be thousands
        return whole[1]
    if len(text) <= 2:
        return text
    return text.casefold().removesuffix(".") if text[-2].isalpha() else text.casefold()


def loose_key(text: str) -> object:
    """The value, which is all that survives a spreadsheet or a data frame: `007` comes back as 7."""
    key = "" if is_missing(text) else _LEADING_ZEROS.sub("", level_key(text).casefold())
    if key.isdecimal() and len(key) > 15:  # more digits than a float has
        return key
    if number := read_number(text):
        return number.comma if number.point is None else number.point, number.unit
    if moment := read_date(text):
        return moment[:2]
    return {"true": (1, ""), "false": (0, "")}.get(key, key)


def _letters(text: str) -> str:
    """What `Month to month` shares with `Month-to-month`. Nothing for codes, where signs count: A+ and A-."""
    return re.sub(r"[\W_]", "", text.casefold()) if re.search(r"[^\W\d_]{3}", text) else ""


@dataclass
class CategoryEncoder:
    levels: list[str]
    pools_rare: bool = False  # one more feature stands for every value that is not among the levels
    counts: list[int] = field(default_factory=list)  # of the training rows with each feature; not in format 1
    # How else training wrote the levels. `place` finds these anyway, but an export can only look a text up.
    other_spellings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not all(isinstance(level, str) for level in (*self.levels, *self.other_spellings)):
            raise ValueError("a category's values are not text")
        if self.counts and (
            len(self.counts) != self.width or not 0 <= min(self.counts) <= sum(self.counts) < 2**63
        ):
            raise ValueError("a category's counts do not match its values")

    @classmethod
    def learn(cls, reader: ValueReader, column: Column) -> tuple[Self, Slots]:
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
        levels = [spellings[key] for key in kept] if len(rows_with) > 1 else []
        encoder = cls(levels, pools_rare=0 < len(levels) < len(rows_with))
        found = encoder._places(texts)
        known = {text for text, place in zip(texts, found.tolist(), strict=True) if place >= 0}
        encoder.other_spellings, places = sorted(known.difference(levels))[:MAX_LEVELS], found[codes]
        encoder.counts = np.bincount(places % (len(levels) + 1), minlength=encoder.width)[
            : encoder.width
        ].tolist()
        return encoder, encoder._features(places)

    @property
    def width(self) -> int:
        return len(self.levels) + self.pools_rare

    @cached_property
    def _as_written(self) -> dict[str, int]:
        return {level: index for index, level in enumerate(self.levels)}

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {level_key(level): index for index, level in enumerate(self.levels)}

    @cached_property
    def _loose(self) -> dict[object, int]:
        places: dict[object, int] = {}
        for index, level in enumerate(self.levels):
            key = loose_key(level)
            places[key] = -1 if key in places else index  # two candidates: choose neither
        return places

    @cached_property
    def _lettered(self) -> set[str]:
        return set(map(_letters, self.levels)) - {""}

    def place(self, text: str) -> int:
        """Among the levels, or −1."""
        if (place := self._as_written.get(text)) is not None:
            return place
        place = self._exact.get(level_key(text))
        return self._loose.get(loose_key(text), -1) if place is None else place

    def knows(self, text: str) -> bool:
        return self.place(text) >= 0

    def _places(self, texts: list[str]) -> np.ndarray:
        return np.array([self.place(text) for text in texts], dtype=np.int32)

    def _features(self, places: np.ndarray) -> Slots:
        places = np.where(places < 0, len(self.levels), places) if self.pools_rare else places
        known = places >= 0

        def fill(rows: slice, values: np.ndarray, columns: np.ndarray) -> None:
            values[0], columns[0] = known[rows], np.maximum(places[rows], 0)

        return Slots(1, fill)

    def encode(self, reader: ValueReader, column: Column) -> Slots:
        texts, codes = column.distinct
        places = self._places(texts)
        if reader.table.part or (places < 0).any():
            self._report(reader.table, column, places < 0)
        return self._features(places[codes])

    def _report(self, table: Table, column: Column, is_new: np.ndarray) -> None:
        """`is_new` is about the column's different texts."""
        texts, codes = column.distinct
        is_filled = np.array(list(map(bool, texts)))
        sizes = np.bincount(codes) if is_new.any() else np.zeros(len(texts), int)
        firsts = {
            kind: column.at(int(marked[codes].argmax()))
            for kind, marked in (("new", is_new), ("filled", is_new & is_filled))
            if marked.any()
        }
        if not (is_known := ~is_new & is_filled).any():  # these show whether the values are several
            firsts |= {f"={text}": Cell(column.name, 0, text) for text in texts[:_ENOUGH_VALUES]}
        counts = {
            "new": sizes[is_new].sum(),
            "filled": sizes[is_new & is_filled].sum(),
            "known": is_known.sum(),
        }
        table.report((column.name, "new"), self._on_new, firsts, rows=len(codes), **counts)

    def _on_new(self, found: Finding) -> str | None:
        if not (count := int(found.counts["new"])):
            return None
        cell = found.cells.get("filled") or found.cells["new"]
        if cell.text and not found.counts["known"]:
            n_values = sum(kind.startswith("=") for kind in found.cells)
            are_several = n_values >= min(len(self.levels), _ENOUGH_VALUES)
            is_no_chance = are_several and found.counts["filled"] >= _ENOUGH_ROWS and not self.pools_rare
            if is_no_chance or _letters(cell.text) in self._lettered:
                known = ", ".join(map(quoted, self.levels[:5]))
                raise found.error("filled", f"is new, like every value there; training had {known}")
        values = counted(count, "rare or new value" if self.pools_rare else "new value")
        verb = "pooled" if self.pools_rare else "ignored"
        example = quoted(cell.text) if cell.text else "an empty cell"
        note = f"{verb} {values} of {quoted(cell.column)}, such as {example}"
        # The pool is there for these.
        is_usual = self.pools_rare and (count < _ENOUGH_ROWS or count < found.counts["rows"])
        return note if is_usual else Caution(note)

    def feature_name(self, column: str, index: int) -> str:
        if index == len(self.levels):
            return f"{column} (rare or new)"
        return f"{column} = {self.levels[index] or '(empty)'}"

    def describe(self) -> str:
        return f"with {counted(len(self.levels), 'value')}" + " and a pool of rare ones" * self.pools_rare
