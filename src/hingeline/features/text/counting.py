"""Which terms a corpus has, and in how many texts each occurs. The result owes nothing to the threads."""

from typing import Any, NamedTuple

import numpy as np

from hingeline.base.jit import bare_kernel
from hingeline.base.threads import Team, even_runs
from hingeline.features.text.characters import CHARACTERS, ready
from hingeline.features.text.keys import empty_table, enter, slot_of, values_in
from hingeline.features.text.tokeniser import GAP, Cutting, find_terms, spelt_room, work_space
from hingeline.readers.text.texts import Run, Texts

END = ord("\n")  # follows each term in a list of them
_PIECES = 255  # their group
_RUN_BYTES = 1 << 17
_MOST_SHARES = 16  # each share's terms are looked up in every other's table
_BYTES_A_SLOT = 10  # English has about one new word or pair in this many bytes, at first
_MOST_FIRST_SLOTS = 1 << 21  # later, new terms grow rare
_FULLEST = 0.7  # beyond this share of the slots, probes grow long
_COUNT_MASK, _ROW_SHIFT = (1 << 32) - 1, 32  # a value is the last row that had the term, and a count


class Counted(NamedTuple):
    """A group for each length of a run of words, then the pieces. Commonest first, which suits the caches."""

    terms: np.ndarray
    word_ends: tuple[int, ...]  # of the groups of words
    rows_with: np.ndarray
    n_dropped: int  # for being past the most that were wanted


def count_terms(texts: Texts, cutting: Cutting, least_rows: int, most: int, threads: Team) -> Counted:
    """The `most` commonest of the terms that are in `least_rows` texts or more."""
    runs = threads.map(ready, texts.cut(_RUN_BYTES))
    rooms = np.cumsum([0, *(spelt_room(run.lengths.sum(), len(run.starts)) for run in runs)])
    spelt = np.empty(rooms[-1], np.uint8)
    shares = even_runs(len(runs), min(threads.size, len(runs), _MOST_SHARES))
    tallies = threads.map(lambda share: _Tally(runs[share], cutting, spelt, rooms[share.start]), shares)
    found = threads.map(lambda tally: tally.first_seen_here(tallies, least_rows), tallies)
    log, rows_with = (np.concatenate(parts) for parts in zip(*found, strict=True))
    order, n_dropped = np.argsort(-rows_with, kind="stable")[:most], max(0, len(log) - most)
    log, rows_with, groups = log[order], rows_with[order], np.empty(len(order), np.uint8)
    _write_groups(spelt, log, groups)
    order = np.argsort(groups, kind="stable")
    terms = np.empty((log[:, 2] - log[:, 1] + 1).sum(), np.uint8)
    _copy_terms(spelt, log[order], terms)
    sizes = np.bincount(groups)[:_PIECES]
    return Counted(terms, tuple(np.cumsum(sizes[sizes > 0]).tolist()), rows_with[order], n_dropped)


class _Tally:
    """One thread's counts. Its log has each term's key and span in `spelt`, in order of appearance."""

    def __init__(self, runs: list[Run], cutting: Cutting, spelt: np.ndarray, first_byte: int) -> None:
        self._table = empty_table(min(sum(len(run.data) for run in runs) // _BYTES_A_SLOT, _MOST_FIRST_SLOTS))
        self._log = np.empty((int(_FULLEST * len(self._table)), 3), np.int64)
        done = np.array([0, 0, first_byte])  # texts, terms logged, and bytes of `spelt`
        for data, starts, stops in runs:
            last, work = done[0] + len(starts), work_space((stops - starts).max(), cutting)
            while left := last - done[0]:
                run = data, starts[-left:], stops[-left:]
                if not _tally(*run, CHARACTERS, tuple(cutting), spelt, work, self._table, self._log, done):
                    self._grow(done[1])
        self._log = self._log[: done[1]]

    def _grow(self, n_terms: int) -> None:
        keys, table = self._log[:n_terms, 0].copy(), empty_table(len(self._table))
        enter(table, keys, values_in(self._table, keys))
        log = np.empty((int(_FULLEST * len(table)), 3), np.int64)
        log[:n_terms] = self._log[:n_terms]
        self._table, self._log = table, log

    def first_seen_here(self, tallies: list["_Tally"], least_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The log and the total counts of the common terms that no earlier tally has."""
        keys = self._log[:, 0].copy()
        places, own = np.arange(len(keys)), tallies.index(self)
        for earlier in tallies[:own]:
            is_new = values_in(earlier._table, keys) == 0
            keys, places = keys[is_new], places[is_new]
        counts = np.sum([values_in(tally._table, keys) & _COUNT_MASK for tally in tallies[own:]], axis=0)
        common = np.flatnonzero(counts >= least_rows)
        return self._log[places[common]], counts[common]


@bare_kernel
def _tally(
    data: Any,
    starts: Any,
    stops: Any,
    characters: Any,
    cutting: Any,
    spelt: Any,
    work: Any,
    table: Any,
    log: Any,
    done: Any,
) -> bool:
    """False if it stopped at a text whose terms might not fit in the log."""
    for row in range(len(starts)):
        stamp, n_logged, first_byte = done[0] + 1, done[1], done[2]
        here = spelt[first_byte:]
        count, size = find_terms(data, starts[row], stops[row], characters, cutting, here, work, table)
        if n_logged + count >= len(log):
            return False
        for term in range(count):
            key = work[4, term]
            slot = slot_of(table, key)
            value, entry = table[slot, 1], np.uint64(n_logged)
            table[slot, 0] = key
            table[slot, 1] = stamp << _ROW_SHIFT | (value & _COUNT_MASK) + (value >> _ROW_SHIFT != stamp)
            log[entry, 0] = key
            log[entry, 1], log[entry, 2] = first_byte + work[2, term], first_byte + work[3, term]
            n_logged += value == 0
        done[0], done[1], done[2] = stamp, n_logged, first_byte + size
    return True


@bare_kernel
def _write_groups(spelt: Any, log: Any, groups: Any) -> None:
    for term in range(len(log)):
        n_spaces = 0
        for at in range(log[term, 1], log[term, 2]):
            n_spaces += spelt[np.uint64(at)] == GAP
        groups[term] = _PIECES if log[term, 0] & 1 else n_spaces


@bare_kernel
def _copy_terms(spelt: Any, log: Any, out: Any) -> None:
    size = 0
    for term in range(len(log)):
        for at in range(log[term, 1], log[term, 2]):
            out[np.uint64(size)] = spelt[np.uint64(at)]
            size += 1
        out[size] = END
        size += 1
