"""Words, punctuation, runs of words and pieces of words, weighted by their rarity or by the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hingeline.base.arguments import require, require_choice, require_count
from hingeline.base.limits import memory_limit
from hingeline.base.threads import team
from hingeline.features.blocks import SparseBlock, stacked
from hingeline.features.job import Job
from hingeline.features.text.characters import ready
from hingeline.features.text.counting import END, count_terms
from hingeline.features.text.rows import RowMaker, column_table
from hingeline.features.text.tokeniser import Cutting
from hingeline.readers.text.texts import Run, Texts


class Weighting(NamedTuple):
    """A term's scale is a power of its rarity, or of its log-count ratio between the classes."""

    uses_labels: bool
    power: float
    words: str


WEIGHTINGS = {
    "idf": Weighting(False, 1.0, "rarity"),
    "steep_idf": Weighting(False, 1.5, "rarity to the power 1.5"),
    "root_ratio": Weighting(True, 0.5, "the root of their log-count ratio"),
    "ratio": Weighting(True, 1.0, "their log-count ratio"),
}
_RUN_BYTES = 1 << 16  # about a millisecond of work
_ZERO = np.zeros(1, np.int64)
_LONGEST = 8  # words or characters in a term
_PIECES = (3, 4)  # 2 to 5 gives 70% more values, for a tenth or two of a point on held-out rows
# Pieces give four times the values. They repay that where one unknown word is much of a text, and no
# longer once the corpus is so large that it holds the misspellings as words.
_SHORT_TEXT_BYTES, _LARGE_CORPUS_BYTES = 300, 30_000_000
_FEW_ROWS = 200  # below this, a term seen once is still worth keeping
_MOST_WEIGHTS, _AMPLE_TERMS = 20_000_000, 200_000  # a model of 160 MB, unless that leaves too few terms
_BYTES_A_WEIGHT = 320  # a fit on disk keeps about 40 copies of the weights
_COUNTING_BYTES = 60  # of the memory limit for each byte counted; the tables take up to a third of that


@dataclass(eq=False, repr=False)
class NgramOptions:
    words: Any = (1, 2)
    characters: Any = "auto"
    punctuation: bool = True
    weighting: str = "auto"
    counts: bool = False
    min_rows: int | None = None
    max_terms: int | None = None

    def learn_from_texts(self, texts: Texts, n_outputs: int, job: Job) -> "NgramExtractor":
        """The terms, weighted by rarity: no label is seen here."""
        cutting = self._cutting(texts)
        require_choice("weighting", self.weighting, ("auto", *WEIGHTINGS))
        require_choice("counts", self.counts, (True, False))
        for name in ("min_rows", "max_terms"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        if (stride := int(texts.n_bytes * _COUNTING_BYTES // memory_limit()) + 1) > 1:
            # At random, since every so many rows could be all of one class.
            drawn = np.random.default_rng(job.settings.random_state).permutation(len(texts))
            texts = texts.only(drawn % stride == 0)
        least = self.min_rows or (1 if len(texts) < _FEW_ROWS else 2)
        affordable = int(memory_limit() / _BYTES_A_WEIGHT / n_outputs)
        most = self.max_terms or min(max(_AMPLE_TERMS, _MOST_WEIGHTS // n_outputs), affordable)
        with team(job.n_jobs) as threads:
            terms, word_ends, rows_with, n_dropped = count_terms(texts, cutting, least, most, threads)
        scales = rarity(rows_with, len(texts))
        return NgramExtractor(cutting, terms, word_ends, scales, bool(self.counts), n_dropped=n_dropped)

    def weightings(self, columns: Sequence[Texts], n_outputs: int) -> list[str]:
        """Those worth a trial on held-out rows.

        A long text's topic lies in a few rare words among many common ones; a short one has none to spare.
        With more than two classes, one ratio for each term suits none of them.
        """
        if self.weighting != "auto":
            return [self.weighting]
        steep = [] if all(map(_are_short, columns)) else ["steep_idf"]
        return ["idf", *steep, *(["root_ratio", "ratio"] if n_outputs == 1 else [])]

    def _cutting(self, texts: Texts) -> Cutting:
        require_choice("punctuation", self.punctuation, (True, False))
        characters = self.characters
        if isinstance(characters, str) and characters == "auto":
            they_pay = _are_short(texts) and texts.n_bytes <= _LARGE_CORPUS_BYTES
            characters = _PIECES if they_pay or not self.words else None
        require("words", self.words, bool(self.words or characters), "a range if there are no characters")
        return Cutting(*_range("words", self.words), *_range("characters", characters), int(self.punctuation))


def _are_short(texts: Texts) -> bool:
    return texts.n_bytes <= _SHORT_TEXT_BYTES * len(texts)


def _range(name: str, value: Any) -> tuple[int, int]:
    """A single number is the longest."""
    if not value:
        return 1, 0
    ends = tuple(value) if isinstance(value, tuple | list) else (1, value)
    is_range = len(ends) == 2 and all(isinstance(end, Integral) for end in ends)
    wanted = f"0 or a range within 1 to {_LONGEST}, such as 1-3, or (1, 3) in Python"
    require(name, value, is_range and 1 <= ends[0] <= ends[1] <= _LONGEST, wanted)
    return int(ends[0]), int(ends[1])


def rarity(rows_with: np.ndarray, n_rows: int) -> np.ndarray:
    """The smoothed inverse document frequency."""
    return (1 + np.log((1 + n_rows) / (1 + rows_with))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class NgramExtractor:
    """A term's value is its scale, times 1 + log(count) if `counts`. Each group then gets a fixed length.

    Single words are a group apart from pairs, which are so many and so rare that they would drown them.
    """

    name: ClassVar[str] = "ngrams"

    cutting: Cutting
    terms: np.ndarray  # UTF-8, with END after each: the runs of words, then the pieces
    word_ends: tuple[int, ...]  # the column after each group of runs of words
    scales: np.ndarray
    counts: bool = False
    weighting: str = "idf"
    n_dropped: int = 0  # rare terms, to keep to the limit

    def __post_init__(self) -> None:
        for fewest, most in (self.cutting[:2], self.cutting[2:4]):
            if (fewest, most) != (1, 0):
                _range("the length of a term", (fewest, most))
        require_choice("punctuation", self.cutting.punctuation, (0, 1))
        require_choice("weighting", self.weighting, tuple(WEIGHTINGS))
        is_typed = self.terms.dtype == np.uint8 and self.terms.ndim == 1 and self.scales.dtype == np.float32
        if not (is_typed and self.scales.shape == (len(self._bounds) - 1,)):
            raise ValueError("its terms do not match their scales")
        if not ((np.diff(self.ends, prepend=0) >= 0).all() and np.isfinite(self.scales).all()):
            raise ValueError("its terms are out of range")

    @property
    def n_features(self) -> int:
        return len(self.scales)

    @property
    def n_words(self) -> int:
        return self.word_ends[-1] if self.word_ends else 0

    @property
    def ends(self) -> np.ndarray:
        """Of every group."""
        return np.array([*self.word_ends, self.n_features], np.int64)

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.concatenate([[0], np.flatnonzero(self.terms == END) + 1])

    @cached_property
    def _row_maker(self) -> RowMaker:
        table = column_table(self.terms, self._bounds, self.n_words)
        return RowMaker(self.cutting, table, self.scales, self.ends, self.counts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_row_maker"}

    def encode(self, texts: Texts, job: Job) -> SparseBlock:
        make = self._row_maker

        def rows_of(run: Run) -> SparseBlock:
            lengths = (run := ready(run)).lengths
            return make(run, lengths.max(), lengths.sum())

        if len(runs := list(texts.cut(_RUN_BYTES))) == 1:
            return rows_of(runs[0])
        with team(job.n_jobs) as threads:
            return stacked(threads.map(rows_of, runs), threads)

    def one_row(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Values and columns, with none of the work that only many texts repay."""
        data = np.frombuffer(text.encode(errors="replace"), np.uint8)
        run = Run(data, _ZERO, np.array([len(data)], np.int64))
        run = run if text.isascii() else ready(run)
        return self._row_maker(run, len(run.data), len(run.data))[:2]

    def of_unit_length(self) -> Self:
        return self

    def reweighted(self, weighting: str, scales: np.ndarray) -> Self:
        return replace(self, weighting=weighting, scales=scales)

    def feature_name(self, column: int) -> str:
        """A piece has a ~ at each end where its word goes on, and is bracketed if it is a whole word."""
        term = str(self.terms[self._bounds[column] : self._bounds[column + 1] - 1].data, "utf-8", "replace")
        if column < self.n_words:
            return term
        if len(term) > 2 and term[0] == term[-1] == " ":
            return f"[{term[1:-1]}]"
        return f"~{term}~".removeprefix("~ ").removesuffix(" ~")

    def describe(self) -> str:
        fewest_words, most_words, fewest_characters, most_characters, _ = self.cutting
        names = {(1, 1): "words", (1, 2): "words and pairs of words"}
        runs = names.get((fewest_words, most_words), f"runs of {fewest_words} to {most_words} words")
        pieces = f"pieces of {fewest_characters} to {most_characters} characters"
        counts = {runs: self.n_words, pieces: self.n_features - self.n_words}
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        listed += f" ({self.n_dropped:,} rarer ones are past max_terms)" if self.n_dropped else ""
        return f"{listed}, weighted by {WEIGHTINGS[self.weighting].words}"

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        values = {name: getattr(self, name) for name in ("word_ends", "counts", "weighting", "n_dropped")}
        return values | self.cutting._asdict(), {"terms": self.terms, "scales": self.scales}

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(
            Cutting(*(int(values[name]) for name in Cutting._fields)),
            arrays["terms"],
            tuple(map(int, values["word_ends"])),
            arrays["scales"],
            bool(values["counts"]),
            values["weighting"],
            int(values["n_dropped"]),
        )

    @classmethod
    def from_version_1(cls, terms: list[str], rows_with: list[int], n_rows: int) -> Self:
        """It counted repeats, kept words and pairs in one group, and had neither punctuation nor pieces."""
        counts = np.array(rows_with, np.int64)
        if not ((counts > 0) & (counts <= n_rows)).all():
            raise ValueError("a text column's counts do not match its words")
        listed = np.frombuffer("".join(f"{term}\n" for term in terms).encode(), np.uint8)
        cutting = Cutting(1, 1 + any(" " in term for term in terms), 1, 0, punctuation=0)
        return cls(cutting, listed, (len(terms),), rarity(counts, n_rows), counts=True)
