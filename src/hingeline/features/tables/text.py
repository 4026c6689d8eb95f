"""Free text as TF-IDF: words and, in short texts, pairs of neighbouring words."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc
import regex

from hingeline.features.tables.blocks import SparseBlock
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.table import Column, as_numpy

MAX_TERMS = 200_000
_SHORT_TEXT = 50  # words; in longer texts pairs multiply the features and add little
_FEW_ROWS = 200  # below this, a word seen once is still worth keeping
# Scripts written without spaces are cut into characters, whose pairs stand in for words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|\p{{So}}")
_SPACED_WORD = regex.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+")


def words_in(text: str) -> int:
    """Roughly how many words a reader would count: a path or a UUID is one."""
    return len(_SPACED_WORD.findall(text[:200]))


class _Tokens(NamedTuple):
    words: list[str]
    codes: np.ndarray  # every word of every row, in order, as a place in `words`
    rows: np.ndarray

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Neighbouring words as single numbers, and their rows."""
        same_row = self.rows[1:] == self.rows[:-1]
        return (self.codes[:-1] * len(self.words) + self.codes[1:])[same_row], self.rows[1:][same_row]


def _tokenise(column: Column) -> _Tokens:
    """Arrow cuts at spaces; Python sees each different piece once and cuts it at punctuation."""
    lists = pc.utf8_split_whitespace(column.text)
    pieces = lists.flatten().dictionary_encode()
    places: dict[str, int] = {}
    inside = [
        [piece.lower()] if piece.isascii() and piece.isalnum() else _WORD.findall(_folded(piece))
        for piece in pieces.dictionary.to_pylist()
    ]
    flat = np.array(
        [places.setdefault(word, len(places)) for words in inside for word in words], dtype=np.int64
    )
    sizes = np.array([len(words) for words in inside], dtype=np.int64)
    piece_codes = as_numpy(pieces.indices)
    counts = sizes[piece_codes]
    shifts = (sizes.cumsum() - sizes)[piece_codes] - (counts.cumsum() - counts)
    codes = flat[np.repeat(shifts, counts) + np.arange(counts.sum())]
    piece_rows = np.repeat(np.arange(len(column)), as_numpy(pc.list_value_length(lists)))
    return _Tokens(list(places), codes, np.repeat(piece_rows, counts))


def _folded(piece: str) -> str:
    return unicodedata.normalize("NFKC", piece).casefold()


def _count_cells(
    rows: np.ndarray, terms: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each (row, term) that occurs, in row order, and how often."""
    cells, counts = np.unique(rows * width + terms, return_counts=True)
    return *np.divmod(cells, max(width, 1)), counts


@dataclass
class TextEncoder:
    terms: list[str]  # a pair is its two words with a space between
    rows_with: list[int]
    n_rows: int

    def __post_init__(self) -> None:
        counts = np.array(self.rows_with, dtype=np.int64)
        if counts.shape != (len(self.terms),) or not ((counts > 0) & (counts <= self.n_rows)).all():
            raise ValueError("a text column's counts do not match its words")

    @classmethod
    def learn(cls, reader: ValueReader, column: Column) -> tuple[Self, SparseBlock]:
        tokens = _tokenise(column)
        words, size = tokens.words, len(tokens.words)
        rows_with = np.bincount(_count_cells(tokens.rows, tokens.codes, size)[1], minlength=size)
        least = 1 if len(column) < _FEW_ROWS else 2
        counts = {words[code]: count for code, count in enumerate(rows_with.tolist()) if count >= least}
        if len(tokens.codes) <= _SHORT_TEXT * len(column):
            keys, rows = tokens.pairs()
            keys, codes = np.unique(keys, return_inverse=True)
            rows_with = np.bincount(_count_cells(rows, codes, len(keys))[1], minlength=len(keys))
            for key, count in zip(
                keys[rows_with > 1].tolist(), rows_with[rows_with > 1].tolist(), strict=True
            ):
                counts[f"{words[key // size]} {words[key % size]}"] = count
        terms = sorted(sorted(counts, key=counts.__getitem__, reverse=True)[:MAX_TERMS])
        encoder = cls(terms, [counts[term] for term in terms], len(column))
        return encoder, encoder._features(tokens, len(column))

    @property
    def width(self) -> int:
        return len(self.terms)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self.terms)}

    @cached_property
    def _idf(self) -> np.ndarray:
        return 1 + np.log((1 + self.n_rows) / (1 + np.array(self.rows_with)))

    @cached_property
    def _has_pairs(self) -> bool:
        return any(" " in term for term in self.terms)

    def knows(self, text: str) -> bool:
        return False  # a title is made of words too

    def encode(self, reader: ValueReader, column: Column) -> SparseBlock:
        return self._features(_tokenise(column), len(column))

    def _features(self, tokens: _Tokens, n_rows: int) -> SparseBlock:
        words, size, place = tokens.words, len(tokens.words), self._places.get
        terms, rows = np.array([place(word, -1) for word in words], dtype=np.int64)[tokens.codes], tokens.rows
        if self._has_pairs:
            keys, pair_rows = tokens.pairs()
            keys, codes = np.unique(keys, return_inverse=True)
            pairs = [place(f"{words[key // size]} {words[key % size]}", -1) for key in keys.tolist()]
            terms, rows = np.r_[terms, np.array(pairs, dtype=np.int64)[codes]], np.r_[rows, pair_rows]
        rows, terms, counts = _count_cells(rows[terms >= 0], terms[terms >= 0], self.width)
        weights = (1 + np.log(counts)) * self._idf[terms]
        weights /= np.sqrt(np.bincount(rows, weights * weights))[rows]
        return SparseBlock(weights.astype(np.float32), terms, np.searchsorted(rows, np.arange(n_rows + 1)))

    def feature_name(self, column: str, index: int) -> str:
        return f"{column}: {self.terms[index]}"

    def describe(self) -> str:
        return f"with {self.width:,} words" + " and pairs of words" * self._has_pairs
