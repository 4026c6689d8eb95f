"""A block: some rows of the training data, with what a solver remembers about each."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.arrays import Array, is_sparse, like, namespace
from hingeline.data.matrix import FEW_COLUMNS, SLAB, some_rows

# A chunk of X stays in the processor's cache from X·W to Xᵀ·G, and so do its scores.
_CHUNK_VALUES = 1 << 20
_CHUNK_SCORES = 1 << 16
_DEVICE_CHUNK_VALUES = 1 << 27  # a device wants few, large operations


class Block(NamedTuple):
    X: Array  # dense, `Csr` or on a device; never changed
    labels: Array  # class indices
    weights: Array  # float64 sample weight × class weight
    centred: Array = None  # a working copy of X less its column means, where one is affordable
    anchor: Array = None  # multipliers: the dual point that a kinked loss is smoothed about
    notes: Array = None  # what one sweep over the rows leaves for the next
    scores: Array = None  # at a solver's present point
    near: Array = None  # if set, the only rows that `chunks` gives

    @property
    def working_X(self) -> Array:
        """What a solver reads: the centred copy, if there is one."""
        return self.X if self.centred is None else self.centred

    def rows(self, start: int, stop: int) -> "Block":
        return Block(*(None if field is None else _run(field, start, stop) for field in self))

    def sample(self, rows: np.ndarray, weights: np.ndarray) -> "Block":
        """A copy of these rows, with other weights."""
        return Block(some_rows(self.X, rows), some_rows(self.labels, rows), like(weights, self.weights))

    def anchors_like(self, scores: Array) -> Array:
        """In the dtype of `scores`. Anchors that were never moved are 0."""
        return namespace(scores).zeros_like(scores) if self.anchor is None else like(self.anchor, scores)

    def chunks(self, n_outputs: int) -> Iterator["Block"]:
        """The block in runs of rows small enough for their scores to be worked on at once."""
        n_rows, n_features = self.X.shape
        if namespace(self.X) is not np:
            step = device_rows(n_features + 3 * n_outputs)
        else:
            by_values = n_rows if is_sparse(self.X) else _CHUNK_VALUES // n_features
            fitting = min(by_values + SLAB - 1, _CHUNK_SCORES // n_outputs) // SLAB
            step = SLAB * max(
                2 if n_outputs > FEW_COLUMNS else 1, fitting
            )  # enough to repay BLAS's copy of W
        if self.near is not None:
            for start in range(0, len(self.near), step):
                picked = self.near[start : start + step]
                X = self.working_X[picked]
                anchor = np.asfortranarray(self.anchor[picked])
                yield Block(X, self.labels[picked], self.weights[picked], None, anchor)
        elif n_rows <= step:
            yield self
        else:
            for start in range(0, n_rows, step):
                yield self.rows(start, min(start + step, n_rows))


def device_rows(width: int) -> int:
    """How many rows of that width a device takes at once: whole tiles of its matrix products."""
    rows = max(1, _DEVICE_CHUNK_VALUES // width)
    return rows - rows % 128 or rows


def _run(field: Array, start: int, stop: int) -> Array:
    return field[start:stop] if is_sparse(field) else field[start:stop, ...]


def add_up(terms: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """The sum, entry by entry, of tuples of arrays or numbers."""
    terms = iter(terms)
    total = next(terms)
    for term in terms:
        total = tuple(left + right for left, right in zip(total, term, strict=True))
    return total


def stacked(pieces: list[Array]) -> Array:
    """One array from the arrays of a block's chunks."""
    return pieces[0] if len(pieces) == 1 else namespace(pieces[0]).concat(pieces, axis=0)
