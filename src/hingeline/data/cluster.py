"""Rows on the workers of a Dask cluster. A pass sends out one function and brings back one sum.

Every task is a pure function of other tasks, and nothing is scattered or changed in place. So Dask can
rebuild whatever a lost worker held, and as the order of the additions is fixed, the result is the same.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import cloudpickle
import dask
import numpy as np

from hingeline.arrays import Array, to_host
from hingeline.data.block import Block, add_up
from hingeline.data.checks import check_matrix
from hingeline.data.dask_arrays import Chunk
from hingeline.data.matrix import n_values
from hingeline.data.rows import Sums, bits_of, first_weighted_row, for_products, host_total
from hingeline.data.shards import Mapped, Piece, Shards, merged
from hingeline.errors import InputError
from hingeline.threads import team

# A task costs milliseconds, so a thread gets one part, unless that is too much to spill or rebuild.
_MOST_PART_VALUES = 1 << 27
_FAN_IN = 8

Stored = list[Any]  # a part's matrices, or pieces that are mapped afresh in each pass
State = list[Block]  # the rest of its blocks, apart from X so that Dask does not count X twice


@dataclass(frozen=True)
class ClusterRows:
    """Consecutive pieces form a part, which lives on one worker."""

    client: Any
    shape: tuple[int, int]
    labels: np.ndarray
    weights: np.ndarray
    starts: np.ndarray  # each part's first row
    homes: Sequence[int]  # the worker each was meant for
    stored: Sequence[Any]  # futures
    states: Sequence[Any] = ()
    n_values: int = 0
    bits: int = 64

    @classmethod
    def of(cls, X: Shards, labels: np.ndarray, weights: np.ndarray, n_outputs: int) -> "ClusterRows":
        client = X.client
        client.wait_for_workers(1)
        threads = [address for address, count in sorted(client.nthreads().items()) for _ in range(count)]
        parts = _parts(X, len(threads), n_outputs)
        homes = [threads[place * len(threads) // len(parts)] for place in range(len(parts))]
        chunks = iter(client.compute([p.delayed for part in parts for p in part if isinstance(p, Chunk)]))
        stored = []
        for part, home in zip(parts, homes, strict=True):
            sources = [next(chunks) if isinstance(piece, Chunk) else _Sealed(piece) for piece in part]
            # Small chunks are brought together once. Large ones are worked on wherever they already are.
            stays = len(part) == 1 and isinstance(part[0], Chunk) and len(parts) > 2 * len(threads)
            place = {} if stays else {"workers": [home], "allow_other_workers": True}
            shape = sum(piece.n_rows for piece in part), X.n_columns
            stored.append(client.submit(_store, shape, *sources, pure=False, **place))
        starts = np.cumsum([0, *(sum(piece.n_rows for piece in part) for part in parts[:-1])])
        rows = cls(client, X.shape, labels, weights, starts, list(map(threads.index, homes)), stored)
        rows = rows.reweighted(weights)
        count, wide = rows.sum(_sizes)
        return replace(rows, n_values=int(count), bits=64 if wide else 32)

    def sum(self, function: Callable[[Block], Sums]) -> Sums:
        return self._total(self._on_parts(_sum, function))

    def update(self, function: Callable[[Block], tuple[Block, Sums]]) -> tuple["ClusterRows", Sums]:
        states = self._on_parts(_update, function)
        return replace(self, states=states), self._total(self._map(_sums_left_in, states))

    def each(self, function: Callable[[Block], Array]) -> np.ndarray:
        return np.concatenate(self.client.gather(self._on_parts(_each, function)))

    def reweighted(self, weights: np.ndarray) -> "ClusterRows":
        columns = (np.split(column, self.starts[1:]) for column in (self.labels, weights))
        return replace(self, weights=weights, states=self._map(_first_state, self.stored, *columns))

    def first_weighted_row(self) -> np.ndarray:
        part = int(np.searchsorted(self.starts, self.weights.argmax(), side="right")) - 1
        return self.client.submit(_weighted_row, self.stored[part], self.states[part], pure=False).result()

    def _on_parts(self, task: Callable[..., Any], function: Callable[[Block], Any]) -> list[Any]:
        # Pickled here, once, so that the scheduler passes it on without opening it.
        return self._map(partial(_run, task, cloudpickle.dumps(function)), self.stored, self.states)

    def _map(self, function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
        with _quietly_large():
            return self.client.map(function, *arguments, pure=False)

    def _total(self, futures: list[Any]) -> Sums:
        """Many sums are added on their own workers first, and then in a tree, to spare the client's link."""
        if len(futures) > max(_FAN_IN // 2, len(set(self.homes))):
            by_home = groupby(zip(self.homes, futures, strict=True), lambda pair: pair[0])
            futures = self._map(add_up, [[future for _, future in pairs] for _, pairs in by_home])
        while len(futures) > _FAN_IN:
            futures = self._map(
                add_up, [futures[at : at + _FAN_IN] for at in range(0, len(futures), _FAN_IN)]
            )
        # Arrays arrive read-only, or on buffers that are not ours.
        return tuple(np.array(total) for total in add_up(self.client.gather(futures)))


def on_workers(function: Callable[[Shards], np.ndarray], X: Shards) -> np.ndarray:
    """What `function` gives for each row, worked out by the workers from their own parts of X."""
    n_threads = max(1, sum(X.client.nthreads().values()))
    parts = [_Sealed(Shards(part, X.n_columns)) for part in _parts(X, n_threads, 1)]
    with _quietly_large():
        futures = X.client.map(partial(_apply, cloudpickle.dumps(function)), parts, pure=False)
    return np.concatenate(X.client.gather(futures))


def _quietly_large() -> Any:
    """Dask takes a large task for a mistake, but a model can be of any size."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})


def _parts(X: Shards, n_threads: int, n_outputs: int) -> list[list[Piece]]:
    n_rows = X.shape[0]
    dense_width = min(X.n_columns, 4096)  # wider data is probably sparse
    rounds = -(-n_rows * (dense_width + 2 * n_outputs) // (n_threads * _MOST_PART_VALUES))
    share = -(-n_rows // (n_threads * rounds))
    parts: dict[int, list[Piece]] = {}
    start = 0
    for whole in X.pieces:
        for piece in whole.split(share) if isinstance(whole, Mapped) else [whole]:
            if piece.n_rows:
                parts.setdefault((start + piece.n_rows // 2) // share, []).append(piece)
                start += piece.n_rows
    return list(parts.values())


class _Sealed:
    """Keeps Dask from taking an argument apart in search of futures."""

    def __init__(self, content: Any) -> None:
        self.content = content


# What follows runs on the workers.


def _apply(pickled: bytes, part: _Sealed) -> np.ndarray:
    return pickle.loads(pickled)(part.content)


def _store(shape: tuple[int, int], *sources: Any) -> Stored:
    pieces = [source.content for source in sources if isinstance(source, _Sealed)]
    for piece in pieces:
        if piece.path is not None and not piece.path.exists():
            raise InputError(f"{piece.path}: a worker cannot see it; all need the data at the same path")
    if pieces and all(isinstance(piece, Mapped) for piece in pieces):
        return pieces  # a map that stayed open would count against the worker's memory limit
    matrices = Shards(pieces, shape[1]).read() if pieces else (X for X in sources if X.shape[0])
    stored = list(merged(map(check_matrix, matrices)))
    if sum(X.shape[0] for X in stored) != shape[0] or any(X.shape[1] != shape[1] for X in stored):
        raise InputError("the blocks of X do not have the shapes that it declares")
    return stored


def _first_state(stored: Stored, labels: np.ndarray, weights: np.ndarray) -> tuple[State, Sums]:
    cuts = np.cumsum([X.n_rows if isinstance(X, Mapped) else X.shape[0] for X in stored[:-1]], dtype=np.intp)
    return [
        Block(None, *pair) for pair in zip(np.split(labels, cuts), np.split(weights, cuts), strict=True)
    ], ()


def _blocks(stored: Stored, state: tuple[State, Sums]) -> Iterator[Block]:
    for X, block in zip(stored, state[0], strict=True):
        yield block._replace(X=for_products(next(X.read()) if isinstance(X, Mapped) else X))


def _run(task: Callable[..., Any], pickled: bytes, stored: Stored, state: tuple[State, Sums]) -> Any:
    with team(1):  # the worker's own threads already share out its cores
        return task(pickle.loads(pickled), _blocks(stored, state))


def _sum(function: Callable[[Block], Sums], blocks: Iterator[Block]) -> Sums:
    return host_total(map(function, blocks))


def _update(function: Callable[[Block], tuple[Block, Sums]], blocks: Iterator[Block]) -> tuple[State, Sums]:
    state = []

    def visit(block: Block) -> Sums:
        new, sums = function(block)
        state.append(new._replace(X=None))
        return sums

    return state, _sum(visit, blocks)


def _sums_left_in(state: tuple[State, Sums]) -> Sums:
    return state[1]


def _each(function: Callable[[Block], Array], blocks: Iterator[Block]) -> np.ndarray:
    return np.concatenate([to_host(function(block)) for block in blocks])


def _weighted_row(stored: Stored, state: tuple[State, Sums]) -> np.ndarray:
    return first_weighted_row(next(block for block in _blocks(stored, state) if block.weights.any()))


def _sizes(block: Block) -> Sums:
    return n_values(block.X), int(bits_of(block.X) == 64)
