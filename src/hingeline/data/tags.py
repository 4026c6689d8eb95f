"""Several labels a row, held as the positions of the 1s in a rows × labels matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np

from hingeline.base.arrays import is_sparse, on_host
from hingeline.data.labels import class_indices
from hingeline.errors import InputError

MAX_LABELS = 1_000_000
MAX_TAG_FEATURES = 1 << 26  # one block's weights then take 8 GiB

# How the labels were given, which is how predictions are given back.
TagForm = Literal["lists", "dense", "sparse"]


@dataclass(frozen=True, eq=False)
class Tags:
    """Row i has the labels `classes[indices[indptr[i] : indptr[i + 1]]]`, each once and in rising order."""

    classes: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    form: TagForm = "lists"

    @classmethod
    def of_pairs(
        cls, rows: np.ndarray, places: np.ndarray, n_rows: int, classes: np.ndarray, form: TagForm = "lists"
    ) -> "Tags":
        """From each 1's row and its place among `classes`, in any order and perhaps repeated."""
        if len(classes) > MAX_LABELS:
            raise InputError(f"there are {len(classes):,} labels and the limit is {MAX_LABELS:,}")
        keys = np.asarray(rows, np.int64) * MAX_LABELS + np.asarray(places, np.int64)
        if not (keys[1:] > keys[:-1]).all():
            keys.sort()  # several times as quick as `unique`
            keys = keys[np.diff(keys, prepend=-1) != 0]
        rows, places = np.divmod(keys, MAX_LABELS)
        return cls(classes, np.searchsorted(rows, np.arange(n_rows + 1)), places.astype(np.int32), form)

    @classmethod
    def of_labels(cls, labels: np.ndarray, lengths: Any) -> "Tags":
        """From all the rows' labels, end to end, and how many each row has. The classes are sorted."""
        classes, places = np.unique(labels, return_inverse=True)
        return cls.of_pairs(np.repeat(np.arange(len(lengths)), lengths), places, len(lengths), classes)

    @classmethod
    def of_lists(cls, lists: Sequence[Iterable[Any]]) -> "Tags":
        lists = [list(labels) for labels in lists]
        labels = list(chain.from_iterable(lists))
        if len({isinstance(label, str) for label in labels}) > 1:
            raise InputError("the labels mix different types, such as text and numbers")
        flat = np.array(labels)
        if flat.dtype.kind not in "biufU" or flat.ndim != 1 or (flat != flat).any():
            raise InputError("each label in a list must be a name or a number, and none may be missing")
        return cls.of_labels(flat, list(map(len, lists)))

    @classmethod
    def of_matrix(cls, Y: Any) -> "Tags":
        """From 0s and 1s, dense or sparse. The classes are the columns' positions."""
        if is_sparse(Y):
            entries = Y.tocoo(copy=True)
            entries.sum_duplicates()
            rows, places, values = entries.row, entries.col, entries.data
        else:
            Y = np.asarray(on_host(Y))
            rows, places = np.divmod(np.flatnonzero(Y != 0), Y.shape[1])
            values = Y[rows, places]
        for at in np.flatnonzero((values != 0) & (values != 1))[:1]:
            raise InputError(
                f"a matrix of labels must hold only 0 and 1, but has {values[at : at + 1].tolist()[0]!r} "
                f"in row {rows[at]}, column {places[at]} (counting from 0)"
            )
        on, form = values != 0, "sparse" if is_sparse(Y) else "dense"
        return cls.of_pairs(rows[on], places[on], Y.shape[0], np.arange(Y.shape[1]), form)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: Any) -> "Tags":
        """For a slice, a mask or positions. The classes stay as they are."""
        rows = np.arange(len(self))[rows]
        lengths = self.lengths[rows]
        indptr = np.append(0, np.cumsum(lengths))
        entries = np.arange(indptr[-1]) + np.repeat(self.indptr[rows] - indptr[:-1], lengths)
        return replace(self, indptr=indptr, indices=self.indices[entries])

    @property
    def lengths(self) -> np.ndarray:
        """How many labels each row has."""
        return np.diff(self.indptr)

    @property
    def rows(self) -> np.ndarray:
        """The row of each of `indices`."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """How many rows have each label, or their total weight."""
        return np.bincount(self.indices, None if weights is None else weights[self.rows], len(self.classes))

    def among(self, classes: np.ndarray) -> "Tags":
        """With these classes, matched by name. Labels that are not among them are dropped."""
        places = class_indices(classes, self.classes)[self.indices] if len(self.indices) else self.indices
        return Tags.of_pairs(self.rows[places >= 0], places[places >= 0], len(self), classes, self.form)

    def to_lists(self) -> list[list[Any]]:
        labels, ends = self.classes[self.indices].tolist(), self.indptr.tolist()
        return [labels[start:stop] for start, stop in pairwise(ends)]

    def to_dense(self, dtype: Any = np.int64) -> np.ndarray:
        Y = np.zeros((len(self), len(self.classes)), dtype)
        Y[self.rows, self.indices] = 1
        return Y

    def to_sparse(self) -> Any:
        from scipy.sparse import csr_array

        ones = np.ones(len(self.indices), np.int64)
        return csr_array((ones, self.indices, self.indptr), (len(self), len(self.classes)))

    def as_given(self) -> Any:
        """In its `form`."""
        if self.form == "lists":
            return self.to_lists()
        return self.to_dense() if self.form == "dense" else self.to_sparse()


def matrix_tags(y: Any) -> Tags | None:
    """`y` if it is tags already, or a matrix with a column for each label. One column is a label a row."""
    if isinstance(y, Tags):
        return y
    shape: Any = getattr(y, "shape", ())
    return Tags.of_matrix(y) if len(shape) == 2 and shape[1] > 1 else None


def joined_tags(parts: Sequence[Tags]) -> Tags:
    """Runs of rows that have the same classes."""
    indptr = np.append(0, np.cumsum(np.concatenate([part.lengths for part in parts])))
    return replace(parts[0], indptr=indptr, indices=np.concatenate([part.indices for part in parts]))
