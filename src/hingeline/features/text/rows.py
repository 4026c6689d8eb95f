"""From texts to the rows of a sparse matrix, given the terms that have a column."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.features.blocks import SparseBlock
from hingeline.features.text.characters import CHARACTERS
from hingeline.features.text.keys import OVERREAD, empty_table, enter, key_of, slot_of
from hingeline.features.text.tokeniser import Cutting, find_terms, most_terms, spelt_room, work_space
from hingeline.readers.text.texts import Run


def column_table(terms: np.ndarray, bounds: np.ndarray, n_words: int) -> np.ndarray:
    """Each term's key, with its column counted from 1. Term j is terms[bounds[j] : bounds[j + 1] − 1]."""
    keys = np.empty(len(bounds) - 1, np.int64)
    _write_keys(np.pad(terms, (0, OVERREAD)), bounds, n_words, keys)
    table = empty_table(2 * len(keys))
    enter(table, keys, np.arange(1, len(keys) + 1))  # the commonest come first, and get their own slots
    return table


@bare_kernel
def _write_keys(terms: Any, bounds: Any, n_words: int, keys: Any) -> None:
    for term in range(len(keys)):
        keys[term] = key_of(terms, bounds[term], bounds[term + 1] - 1, term >= n_words)


class RowMaker:
    """The arguments are those of an `NgramExtractor`. Any thread may call it."""

    def __init__(
        self, cutting: Cutting, table: np.ndarray, scales: np.ndarray, ends: np.ndarray, counts: bool
    ) -> None:
        self._cutting, self._table, self._scales, self._ends = cutting, table, scales.copy(), ends
        # A bit for each column, and one for each word of those, both sort the columns and drop their repeats.
        self._sizes = len(scales) // 64 + 1, len(scales) // 4096 + 1, len(scales) + 1 if counts else 0

    def __call__(self, run: Run, longest: int, n_bytes: int) -> SparseBlock:
        """With sorted columns. The run must be `ready`, and no longer than is said."""
        cutting, n_texts = self._cutting, len(run.starts)
        spelt, work = np.empty(spelt_room(longest, 1), np.uint8), work_space(longest, cutting)
        room = most_terms(n_bytes, n_texts, cutting)  # pages that are never written cost nothing
        out = np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(n_texts + 1, np.int64)
        marks = [np.zeros(size, np.int64) for size in self._sizes]
        size = _write_rows(*run, CHARACTERS, tuple(cutting), spelt, work, self._table, *marks, *out)
        weigh(*out, self._scales, 0, self._ends)
        return SparseBlock(out[0][:size], out[1][:size], out[2])


@bare_kernel
def _write_rows(
    data: Any,
    starts: Any,
    stops: Any,
    characters: Any,
    cutting: Any,
    spelt: Any,
    work: Any,
    table: Any,
    bits: Any,
    summary: Any,
    repeats: Any,
    values: Any,
    columns: Any,
    row_starts: Any,
) -> int:
    size, counts_repeats = row_starts[0], len(repeats) > 0
    for row in range(len(starts)):
        count, _ = find_terms(data, starts[row], stops[row], characters, cutting, spelt, work, table)
        for term in range(count):
            place = table[slot_of(table, work[4, term]), 1]
            bits[np.uint64(place >> 6)] |= 1 << (place & 63)
            summary[np.uint64(place >> 12)] |= 1 << (place >> 6 & 63)
            if counts_repeats:
                repeats[place] += 1
        bits[0] &= ~1  # the unknown terms
        first, size = size, _drain(bits, summary, columns, size)
        for entry in range(first, size):
            values[np.uint64(entry)] = 1
            if counts_repeats:
                values[entry] += np.log(repeats[columns[entry] + 1])
                repeats[columns[entry] + 1] = 0
        row_starts[row + 1] = size
    return size


@bare_inline
def _drain(bits: Any, summary: Any, columns: Any, size: int) -> int:
    """Append the column of each bit that is set, and clear them all."""
    for group in range(len(summary)):
        used, summary[group] = summary[group], 0
        while used:
            word = 64 * group + trailing_zeros(used)
            left, bits[np.uint64(word)] = bits[np.uint64(word)], 0
            used &= used - 1
            while left:
                columns[np.uint64(size)] = 64 * word + trailing_zeros(left) - 1
                size += 1
                left &= left - 1
    return size


@bare_kernel
def weigh(values: Any, columns: Any, row_starts: Any, scales: Any, first_column: int, ends: Any) -> None:
    """Scale the columns from `first_column` on, then set the length of each group of them in each row.

    The groups stop at `ends`. The last is the pieces, with length 1; the others share length 1 equally.
    """
    for row in range(len(row_starts) - 1):
        entry, stop = row_starts[row], row_starts[row + 1]
        while entry < stop and columns[entry] < first_column:
            entry += 1
        for group in range(len(ends)):
            limit, share = first_column + ends[group], 1 if group == len(ends) - 1 else 1 / (len(ends) - 1)
            first, square = entry, 0.0
            while entry < stop and columns[np.uint64(entry)] < limit:
                at = np.uint64(entry)
                values[at] *= scales[np.uint64(columns[at] - first_column)]
                square += values[at] * values[at]
                entry += 1
            factor = np.float32(np.sqrt(share / square) if square > 0 else 0)
            for scaled in range(first, entry):
                values[np.uint64(scaled)] *= factor
