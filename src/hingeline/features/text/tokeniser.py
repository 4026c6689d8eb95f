"""The tokeniser: from one text's bytes to its terms.

The text is first spelt out as " it ' s late ! ": folded, with one space round each token. A run of words,
and a piece of a word with its spaces, are then both just a span of those bytes.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.features.text.characters import (
    ALONE,
    CODE_MASK,
    KIND_SHIFT,
    LETTER,
    PUNCTUATION,
    decoded,
    encoded,
)
from hingeline.features.text.keys import OVERREAD, fetch_slot, key_of

GAP = ord(" ")


class Cutting(NamedTuple):
    """Which terms a text has. A range with nothing in it, such as 1 to 0, gives none."""

    fewest_words: int
    most_words: int
    fewest_characters: int
    most_characters: int
    punctuation: int  # 1 if a mark is a token, 0 if it is as good as a space


def spelt_room(n_bytes: int, n_texts: int) -> int:
    """A character with the space before it takes at most twice its bytes, however it is folded."""
    return 2 * n_bytes + n_texts + OVERREAD


def most_terms(n_bytes: int, n_texts: int, cutting: Cutting) -> int:
    fewest_words, most_words, fewest_characters, most_characters, _ = cutting
    word_sizes, piece_sizes = most_words - fewest_words + 1, most_characters - fewest_characters + 1
    return n_bytes * word_sizes + (2 * n_bytes + n_texts) * piece_sizes + 1


def work_space(longest: int, cutting: Cutting) -> np.ndarray:
    """For `find_terms`, on texts of up to `longest` bytes: its own rows, then the terms' spans and keys."""
    return np.empty((5, max(most_terms(longest, 1, cutting), 2 * longest + 2)), np.int64)


@bare_kernel
def find_terms(
    data: Any, start: int, stop: int, characters: Any, cutting: Any, spelt: Any, work: Any, table: Any
) -> Any:
    """Spell a text into `spelt`, leave its terms in work[2:], and start fetching their slots in `table`.

    Gives the number of terms, and of bytes spelt.
    """
    fewest_words, most_words, fewest_characters, most_characters, punctuation = cutting
    gaps, starts, stops, keys = work[0], work[2], work[3], work[4]
    n_tokens = _spell(data, start, stop, characters, PUNCTUATION if punctuation else ALONE, spelt, gaps)
    size, count = gaps[n_tokens] + 1, np.int64(0)  # with a literal 0, Numba compiles its callee twice
    for n_words in range(fewest_words, most_words + 1):
        for first in range(n_tokens - n_words + 1):
            starts[np.uint64(count)] = gaps[np.uint64(first)] + 1
            stops[np.uint64(count)] = gaps[np.uint64(first + n_words)]
            count += 1
    n_runs = count
    if fewest_characters <= most_characters:
        count = _add_pieces(spelt, size, fewest_characters, most_characters, work, count)
    for term in range(count):
        keys[term] = key_of(spelt, starts[term], stops[term], term >= n_runs)
        fetch_slot(table, keys[term])
    return count, size


@bare_inline
def _spell(text: Any, at: int, stop: int, characters: Any, least_kind: int, spelt: Any, gaps: Any) -> int:
    """Gives the number of tokens. `gaps` gets the place of each space.

    Each write is made whether wanted or not, and kept by moving on, as a branch here cannot be predicted.
    """
    size: Any = np.int64(0)
    n_tokens, in_word = size, False
    while at < stop:
        code: Any = np.int64(text[np.uint64(at)])
        if code < 128:
            at += 1
        else:
            code, at = decoded(text, at, stop)
        entry = characters[np.uint64(code)]
        kind, code = entry >> KIND_SHIFT, entry & CODE_MASK
        kept, is_letter = kind >= least_kind, kind == LETTER
        opens = np.int64(kept) - np.int64(is_letter & in_word)
        spelt[np.uint64(size)], gaps[np.uint64(n_tokens)] = GAP, size
        size, n_tokens, in_word = size + opens, n_tokens + opens, is_letter
        if code < 128:
            spelt[np.uint64(size)] = code
            size += kept
        elif kept:
            size = encoded(code, spelt, size)
    spelt[size], gaps[n_tokens] = GAP, size
    return n_tokens


@bare_inline
def _add_pieces(spelt: Any, n_bytes: int, fewest: int, most: int, work: Any, count: Any) -> Any:
    """Add the runs of characters that have a space at most at either end."""
    places, reach, starts, stops = work[0], work[1], work[2], work[3]
    length = 0
    for at in range(n_bytes):
        places[np.uint64(length)] = at
        length += spelt[at] & 0xC0 != 0x80
    places[length] = n_bytes
    ahead = 0
    for first in range(length - 1, -1, -1):
        reach[np.uint64(first)] = ahead + 1
        ahead = 1 if spelt[np.uint64(places[np.uint64(first)])] == GAP else ahead + 1
    for size in range(fewest, most + 1):
        for first in range(length - max(size, 2) + 1):
            starts[np.uint64(count)] = places[np.uint64(first)]
            stops[np.uint64(count)] = places[np.uint64(first + size)]
            count += reach[np.uint64(first)] >= size
    return count
