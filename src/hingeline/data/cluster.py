"""Rows on the workers of a Dask cluster. A pass sends out one function and brings back one sum.

Every task is a pure function of other tasks, and nothing is scattered or changed in place. So Dask can
rebuild whatever a lost worker held, and as the order of the additions is fixed, the result is the same.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import cloudpickle
import dask
import numpy as np

from hingeline.base.arrays import Array
from hingeline.data import cluster_tasks as tasks
from hingeline.data.block import Block, add_up
from hingeline.data.dask_arrays import Chunk
from hingeline.data.rows import Sums
from hingeline.data.shards import Mapped, Piece, Shards

# A task costs milliseconds, so a thread gets one part, unless that is too much to spill or rebuild.
_MOST_PART_VALUES = 1 << 27


@dataclass(frozen=True)
class ClusterRows:
    """Consecutive pieces form a part, which lives on one worker."""

    client: Any
    shape: tuple[int, int]
    labels: np.ndarray
    weights: np.ndarray
    starts: np.ndarray  # each part's first row
    groups: Sequence[Sequence[int]]  # the parts that were meant for each worker
    stored: Sequence[Any]  # futures
    states: Sequence[Any] = ()
    n_values: int = 0

    @classmethod
    def of(cls, X: Shards, labels: np.ndarray, weights: np.ndarray, n_outputs: int) -> "ClusterRows":
        client = X.client
        client.wait_for_workers(1)
        threads = [address for address, count in sorted(client.nthreads().items()) for _ in range(count)]
        parts = _parts(X, len(threads), n_outputs)
        homes = [threads[place * len(threads) // len(parts)] for place in range(len(parts))]
        blocks = [piece.handed_over() for part in parts for piece in part if isinstance(piece, Chunk)]
        chunks = iter(client.compute(blocks))
        stored = []
        for part, home in zip(parts, homes, strict=True):
            sources = [next(chunks) if isinstance(piece, Chunk) else tasks.Sealed(piece) for piece in part]
            # Small chunks are brought together once. Large ones are worked on wherever they already are.
            stays = len(part) == 1 and isinstance(part[0], Chunk) and len(parts) > 2 * len(threads)
            place = {} if stays else {"workers": [home], "allow_other_workers": True}
            shape = sum(piece.n_rows for piece in part), X.n_columns
            stored.append(client.submit(tasks.store, shape, *sources, pure=False, **place))
        starts = np.cumsum([0, *(sum(piece.n_rows for piece in part) for part in parts[:-1])])
        groups = [list(group) for _, group in groupby(range(len(parts)), homes.__getitem__)]
        rows = cls(client, X.shape, labels, weights, starts, groups, stored)
        rows = rows.reweighted(weights)
        return replace(rows, n_values=int(rows.sum(tasks.sizes)[0]))

    def sum(self, function: Callable[[Block], Sums]) -> Sums:
        """Workers are called directly, which takes a fraction of the time of tasks.

        Tasks do the groups that no worker holds whole, such as those of a worker that has just been lost.
        """
        pickled = cloudpickle.dumps(function)
        keys = [[(self.stored[part].key, self.states[part].key) for part in group] for group in self.groups]
        replies = self.client.run(tasks.totals_at_hand, pickled, keys, on_error="ignore")
        found = {place: sums for reply in replies.values() for place, sums in reply.items()}
        if missing := [place for place in range(len(keys)) if place not in found]:
            groups = [self.groups[place] for place in missing]
            parts = [part for group in groups for part in group]
            futures = dict(zip(parts, self._on_parts(tasks.total, function, parts), strict=True))
            found |= zip(missing, self._by_group(futures, groups), strict=True)
        return _added([found[place] for place in range(len(keys))])

    def update(self, function: Callable[[Block], tuple[Block, Sums]]) -> tuple["ClusterRows", Sums]:
        states = self._on_parts(tasks.update, function, range(len(self.stored)))
        sums = self._by_group(self._map(tasks.sums_left_in, states), self.groups)
        return replace(self, states=states), _added(sums)

    def each(self, function: Callable[[Block], Array]) -> np.ndarray:
        return np.concatenate(
            self.client.gather(self._on_parts(tasks.each, function, range(len(self.stored))))
        )

    def reweighted(self, weights: np.ndarray, labels: np.ndarray | None = None) -> "ClusterRows":
        labels = self.labels if labels is None else labels
        columns = (np.split(column, self.starts[1:]) for column in (labels, weights))
        states = self._map(tasks.first_state, self.stored, *columns)
        return replace(self, labels=labels, weights=weights, states=states)

    def first_weighted_row(self) -> np.ndarray:
        part = int(np.searchsorted(self.starts, self.weights.argmax(), side="right")) - 1
        return self.client.submit(
            tasks.weighted_row, self.stored[part], self.states[part], pure=False
        ).result()

    def _on_parts(
        self, task: Callable[..., Any], function: Callable[[Block], Any], parts: Sequence[int]
    ) -> list[Any]:
        # Pickled here, once, so that the scheduler passes it on without opening it.
        run = partial(tasks.run, task, cloudpickle.dumps(function))
        return self._map(run, [self.stored[part] for part in parts], [self.states[part] for part in parts])

    def _map(self, function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
        with _quietly_large():
            return self.client.map(function, *arguments, pure=False)

    def _by_group(self, futures: Any, groups: Sequence[Sequence[int]]) -> list[Sums]:
        """The parts' sums are added on the workers, so that one sum for each group reaches the client."""
        members = [[futures[part] for part in group] for group in groups]
        alone = all(len(group) == 1 for group in groups)
        return self.client.gather([only for (only,) in members] if alone else self._map(add_up, members))


def _added(sums: Sequence[Sums]) -> Sums:
    # They may arrive read-only.
    return tuple(np.require(total, requirements=["A", "W"]) for total in add_up(sums))


def on_workers(function: Callable[[Shards], np.ndarray], X: Shards) -> np.ndarray:
    """What `function` gives for each row, worked out by the workers from their own parts of X."""
    n_threads = max(1, sum(X.client.nthreads().values()))
    parts = [tasks.Sealed(Shards(part, X.n_columns)) for part in _parts(X, n_threads, 1)]
    with _quietly_large():
        futures = X.client.map(partial(tasks.apply, cloudpickle.dumps(function)), parts, pure=False)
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
