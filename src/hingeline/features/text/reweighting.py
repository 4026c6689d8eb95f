"""Other weightings of n-grams, made from those by rarity without reading the texts again.

A term's log-count ratio (Wang and Manning 2012) is log(p / q), with p its share of the terms in one class
and q that in the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from hingeline.base.arrays import is_sparse
from hingeline.data.shards import Piece, Shards
from hingeline.errors import InputError
from hingeline.features.text.ngrams import WEIGHTINGS, NgramExtractor
from hingeline.features.text.rows import weigh

_PRIOR = 1.0  # each class is taken to have had every term once more


@dataclass(frozen=True)
class Reweighting:
    """Turns a matrix with one extractor's features, from `first_column` on, into one with another's."""

    old: NgramExtractor
    new: NgramExtractor
    first_column: int

    @classmethod
    def learn(
        cls, old: NgramExtractor, first_column: int, weighting: str, X: Any, labels: np.ndarray
    ) -> "Reweighting":
        """`labels` are positions of classes, and −1 for each row that must not be learnt from."""
        uses_labels, power, _ = WEIGHTINGS[weighting]
        scales = old.scales
        if uses_labels:
            if labels.max() < 0:
                raise InputError(f"weighting={weighting} is learnt from the labels, and there are none")
            counts = _class_counts(X, labels)[:, first_column : first_column + old.n_features]
            scales = np.concatenate(
                [_largest_ratio(group) for group in np.split(counts, old.word_ends, axis=1)]
            )
        return cls(old, old.reweighted(weighting, (scales**power).astype(np.float32)), first_column)

    def __call__(self, X: Any) -> Any:
        if isinstance(X, Shards):
            return replace(X, pieces=[_Reweighted(piece, self) for piece in X.pieces])
        rows = csr_matrix(X)
        values, columns = rows.data.astype(np.float32), np.require(rows.indices, np.int32, "W")
        factors = self.new.scales / self.old.scales
        weigh(values, columns, rows.indptr.astype(np.int64), factors, self.first_column, self.old.ends)
        rows = csr_matrix((values, columns, rows.indptr), rows.shape)
        return rows if is_sparse(X) else rows.toarray()


@dataclass(frozen=True)
class _Reweighted:
    piece: Piece
    reweighting: Reweighting
    path = None

    @property
    def n_rows(self) -> int:
        return self.piece.n_rows

    def read(self) -> Iterator[Any]:
        return map(self.reweighting, self.piece.read())


def _class_counts(X: Any, labels: np.ndarray) -> np.ndarray:
    """How many rows of each class have each column."""
    counts, first = np.zeros((labels.max() + 1, X.shape[1])), 0
    for matrix in map(csr_matrix, X.read() if isinstance(X, Shards) else [X]):
        own = labels[first : (first := first + matrix.shape[0])]
        present = csr_matrix((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), matrix.shape)
        counts += (present.T @ (own[:, None] == np.arange(len(counts))).astype(np.float32)).T
    return counts


def _largest_ratio(counts: np.ndarray) -> np.ndarray:
    """In size, over the classes. Its sign is left to the weights."""
    own, others = counts + _PRIOR, counts.sum(axis=0) - counts + _PRIOR
    shares = own / own.sum(axis=1, keepdims=True), others / others.sum(axis=1, keepdims=True)
    return np.abs(np.log(shares[0] / shares[1])).max(axis=0)
