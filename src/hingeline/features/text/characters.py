"""What each character is to the tokeniser, and what it becomes under NFKC and case folding.

A character is looked up in Unicode's tables when it is first met, as all of them would take a second.
"""

import unicodedata
from typing import Any

import numpy as np
import regex

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.features.text import UNSPACED
from hingeline.readers.text.texts import Run

# An entry of CHARACTERS is the folded character, then a bit for `_IN_CONTEXT`, then its kind; or 0.
CODE_MASK, _IN_CONTEXT, KIND_SHIFT = (1 << 21) - 1, 1 << 21, 22
SPACE, PUNCTUATION, ALONE, LETTER = 1, 2, 3, 4
_LAST_CODE = 0x10FFFF
CHARACTERS = np.zeros(_LAST_CODE + 1, np.int32)

_KINDS = regex.compile(rf"([^\W{UNSPACED}])|([{UNSPACED}\p{{So}}])|([\p{{P}}\p{{S}}])")
_MAY_COMPOSE = regex.compile(r"\p{NFC_Quick_Check=Maybe}")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _entry(code: int) -> int:
    folded, first = _folded(chr(code)), unicodedata.normalize("NFKD", chr(code))[0]
    match = _KINDS.match(folded[0])
    kind = (LETTER, ALONE, PUNCTUATION)[(match.lastindex or 0) - 1] if match else SPACE
    in_context = len(folded) > 1 or unicodedata.combining(first) or _MAY_COMPOSE.match(first)
    return ord(folded[0]) | _IN_CONTEXT * bool(in_context) | kind << KIND_SHIFT


CHARACTERS[:128] = [_entry(code) for code in range(128)]


def ready(run: Run) -> Run:
    """The same texts, such that CHARACTERS alone folds them.

    It cannot fold a character that becomes several or joins its neighbour, so Python folds such a text.
    """
    if run.data.max(initial=0) < 128 or not len(rows := _rows_to_fold(run)):
        return run
    folded = Run.of([_folded(run.text(row)) for row in rows.tolist()])
    _rows_to_fold(folded)  # folding brings characters of its own
    data, starts, stops = np.concatenate([run.data, folded.data]), run.starts.copy(), run.stops.copy()
    starts[rows], stops[rows] = folded.starts + len(run.data), folded.stops + len(run.data)
    data.flags.writeable = False
    return Run(data, starts, stops)


def _rows_to_fold(run: Run) -> np.ndarray:
    """It also enters the run's characters in CHARACTERS."""
    marked, new = np.empty(len(run.starts), np.bool_), np.empty(len(run.data), np.int32)
    while count := _survey(*run, CHARACTERS, marked, new):
        codes = np.unique(new[:count])
        CHARACTERS[codes] = [_entry(code) for code in codes.tolist()]
    return np.flatnonzero(marked)


@bare_kernel
def _survey(data: Any, starts: Any, stops: Any, characters: Any, marked: Any, new: Any) -> int:
    count = 0
    for row in range(len(starts)):
        at, stop, flags = starts[row], stops[row], 0
        while at < stop:
            if data[np.uint64(at)] < 128:
                at += 1
                continue
            code, at = decoded(data, at, stop)
            flags |= characters[code]
            if characters[code] == 0:
                new[count] = code
                count += 1
        marked[row] = flags & _IN_CONTEXT != 0
    return count


@bare_inline
def decoded(data: Any, at: int, stop: int) -> Any:
    """The character of several bytes at `at`, and where the next one starts. Bad bytes stay in bounds."""
    lead = np.int64(data[np.uint64(at)])
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if at + size > stop:
        return ord(" "), stop
    code = lead & (0x7F >> size)
    for place in range(at + 1, at + size):
        code = code << 6 | np.int64(data[np.uint64(place)]) & 0x3F
    return min(code, _LAST_CODE), at + size


@bare_inline
def encoded(code: int, out: Any, at: int) -> int:
    """Write a character of several bytes, and give the place after it."""
    size = 2 + (code >= 0x800) + (code >= 0x10000)
    for place in range(at + size - 1, at, -1):
        out[np.uint64(place)] = 0x80 | code & 0x3F
        code >>= 6
    out[np.uint64(at)] = 0xF00 >> size & 0xFF | code
    return at + size
