"""The cells of a long file that bear on its spelling, kept so that they can be weighed together."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.values import Answers, ValueReader
from hingeline.readers.tables.table import Column, Table

# Different cells of a column. Past this, all kinds are thinned alike, which keeps the shares that decide.
_MOST = 1 << 16
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing


@dataclass
class Witnesses:
    """One column's cells that only one spelling can read, or that the two read differently."""

    role: str
    spelling: Spelling
    column: Column | None = None
    _keys: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), np.uint64))  # each one's kind and hash
    _limit: int = 2**64 - 1  # of the hashes that are kept

    def add(self, reader: ValueReader, column: Column, first_row: int) -> None:
        readings = reader.readings(column, self.role, self.spelling.first_year)
        kinds = np.zeros(len(column), np.uint64)
        for kind, marked in enumerate(
            [*map(readings.misfits, readings.spellings), *readings.doubts.values()], 1
        ):
            kinds[marked] = kind
        rows = np.flatnonzero(kinds)
        bits = np.fmax(*readings.values[:, rows]).view(np.uint64)
        keys = np.hstack([self._keys, [kinds[rows], (bits ^ (bits >> np.uint64(32))) * _SCRAMBLE]])
        cells, origin = column.take(rows).text, first_row + rows
        if self.column is not None:
            cells, origin = pa.concat_arrays([self.column.text, cells]), np.r_[self.column.origin, origin]
        kept = np.sort(np.unique(keys[0] + keys[1], return_index=True)[1])
        firsts = np.unique(keys[0], return_index=True)[1]  # for messages, and so that each doubt is answered
        while len(kept := kept[keys[1, kept] <= self._limit]) > _MOST:
            self._limit //= 2
        kept = np.union1d(kept, firsts)
        self.column, self._keys = Column(column.name, cells).take(kept), keys[:, kept]
        self.column.origin = origin[kept]


def answers_from(witnesses: Iterable[Witnesses], source: str, delimiter: str | None) -> Answers:
    """As the whole file would give them, or its error."""
    heard = {each.column: each for each in witnesses if each.column}
    if not heard:
        return {}
    reader = ValueReader(Table(source, list(heard), delimiter=delimiter))
    reader.roles = {column: each.role for column, each in heard.items()}
    for column, each in heard.items():
        reader.settled(column, each.role, each.spelling)
    return reader.answers
