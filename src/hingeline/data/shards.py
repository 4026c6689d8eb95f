"""A matrix that stays where it is stored, and is read a run of rows at a time."""

import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from hingeline.base.arrays import Array, is_sparse
from hingeline.data.scratch import Scratch, fits_in_memory, may_keep_open

BATCH_VALUES = 1 << 22  # read, merged or copied at once


class Piece(Protocol):
    """Some consecutive rows. It is small and picklable, so that a cluster's worker can read it."""

    @property
    def n_rows(self) -> int: ...

    @property
    def path(self) -> Path | None:
        """The file to name in an error."""

    def read(self) -> Iterator[Array]:
        """The rows in order, as NumPy arrays or SciPy CSR matrices."""


@dataclass(frozen=True)
class Mapped:
    """Rows of an .npy file. Reading them copies nothing, so every pass may read them again."""

    path: Path
    start: int
    stop: int

    @property
    def n_rows(self) -> int:
        return self.stop - self.start

    def read(self) -> Iterator[Array]:
        yield np.asarray(np.load(self.path, mmap_mode="r", allow_pickle=False)[self.start : self.stop])

    def split(self, most_rows: int) -> list["Mapped"]:
        count = -(-self.n_rows // most_rows)
        cuts = [self.start + self.n_rows * part // max(count, 1) for part in range(count + 1)]
        return [Mapped(self.path, cuts[part], cuts[part + 1]) for part in range(count)]


@dataclass(frozen=True)
class Held:
    """A matrix that is already mapped in this process."""

    X: Array
    path = None

    @property
    def n_rows(self) -> int:
        return self.X.shape[0]

    def read(self) -> Iterator[Array]:
        yield self.X


@dataclass(frozen=True)
class Shards:
    """Pieces stacked by rows. With a `client`, the workers of that Dask cluster read them."""

    pieces: Sequence[Piece]
    n_columns: int
    client: Any = None

    @property
    def shape(self) -> tuple[int, int]:
        return sum(piece.n_rows for piece in self.pieces), self.n_columns

    def read(self) -> Iterator[Array]:
        return chain.from_iterable(piece.read() for piece in self.pieces)

    def __getitem__(self, row: int) -> np.ndarray:
        """One row's values."""
        for piece in self.pieces:
            if row >= piece.n_rows:
                row -= piece.n_rows
                continue
            for X in piece.read():
                if row < X.shape[0]:
                    return X[row : row + 1].toarray()[0] if is_sparse(X) else X[row]
                row -= X.shape[0]
        raise IndexError("the row is past the end")

    def settled(self) -> Any:
        """Ready for many passes on this computer: one matrix if it fits in memory, else mapped pieces."""
        if all(isinstance(piece, Held) for piece in self.pieces):
            return self
        if all(isinstance(piece, Mapped) for piece in self.pieces) and may_keep_open(len(self.pieces)):
            matrices = [X for X in self.read() if X.shape[0]]
            in_memory = fits_in_memory(sum(map(n_bytes, matrices)))
        else:
            matrices, in_memory = gathered(self.read())
        return joined(matrices) if in_memory else replace(self, pieces=list(map(Held, matrices)))

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        raise TypeError("this data is streamed, so it cannot be made into one array")


class Collector:
    """Any thread may `add` matrices inside the `with` block. If they outgrow memory, all go to scratch."""

    def __init__(self) -> None:
        self._held: list[Array] = []
        self._parked: list[Callable[[], Array]] = []
        self._size, self._lock, self._files = 0, threading.Lock(), ExitStack()
        self._scratch: Scratch | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._files.__exit__(*failure)

    @property
    def in_memory(self) -> bool:
        return self._scratch is None

    def add(self, X: Array) -> int:
        """Returns the place to ask `matrices` for."""
        with self._lock:
            self._held.append(X)
            self._size += n_bytes(X)
            if self.in_memory and not fits_in_memory(self._size):
                self._scratch = self._files.enter_context(Scratch())
            while self._scratch and self._held:
                self._parked.append(_parked(self._held.pop(0), self._scratch))
            return len(self._held) + len(self._parked) - 1

    def matrices(self, places: Iterable[int]) -> list[Array]:
        return [self._held[place] if self.in_memory else self._parked[place]() for place in places]


def gathered(matrices: Iterable[Array]) -> tuple[list[Array], bool]:
    """The matrices, and whether they are in memory and not mapped from scratch."""
    with Collector() as collector:
        places = [collector.add(X) for X in merged(matrices)]
    return collector.matrices(places), collector.in_memory


def batches(X: Array, most_rows: int = BATCH_VALUES) -> Iterator[Array]:
    """X in runs of rows that are small enough to copy."""
    n_rows = X.shape[0]
    step = max(1, min(most_rows, BATCH_VALUES * n_rows // max(1, X.size)))
    for start in range(0, n_rows, step):
        yield X if step >= n_rows else X[start : start + step]


def merged(matrices: Iterable[Array]) -> Iterator[Array]:
    """The same rows with empty matrices left out and small ones joined, as each block has a fixed cost."""
    waiting: list[Array] = []
    size = 0
    for X in matrices:
        if waiting and max(size, X.size) >= BATCH_VALUES // 2:
            yield joined(waiting)
            waiting, size = [], 0
        if X.shape[0]:
            waiting.append(X)
            size += X.size + X.shape[0]
    if waiting:
        yield joined(waiting)


def joined(matrices: Sequence[Array]) -> Array:
    if len(matrices) == 1:
        return matrices[0]
    if not any(map(is_sparse, matrices)):
        return np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(X) for X in matrices], format="csr")


def n_bytes(X: Array) -> int:
    return sum(array.nbytes for array in _arrays(X))


def checksum(X: Array) -> int:
    total = 0
    for array in (array for batch in batches(X) for array in _arrays(batch)):
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def _arrays(X: Array) -> tuple[np.ndarray, ...]:
    return (X.data, X.indices, X.indptr) if is_sparse(X) else (X,)


def _parked(X: Array, scratch: Scratch) -> Callable[[], Array]:
    shape, readers = X.shape, [scratch.put(array) for array in _arrays(X)]
    return lambda: _matrix(shape, [read() for read in readers])


def _matrix(shape: tuple[int, int], arrays: list[np.ndarray]) -> Array:
    if len(arrays) == 1:
        return arrays[0]
    from scipy.sparse import csr_array

    return csr_array(tuple(arrays), shape=shape)
