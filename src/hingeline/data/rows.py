"""Where blocks live. A back end runs functions on its blocks and adds up the results; it knows no maths."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from hingeline.base.arrays import Array, is_sparse, like, namespace, to_host
from hingeline.base.threads import Team, even_runs
from hingeline.data.block import Block, add_up, stacked
from hingeline.data.matrix import n_values
from hingeline.data.scratch import Scratch

Sums = tuple[Any, ...]

# Below this much work in a pass, counted in dense values read, threads cost more than they save.
_WORK_FOR_A_THREAD = 1_500_000
_BRIEF_ROWS = 1 << 16
# With more rows × outputs than this, a solver's notes on each row go to disk, a block's worth at a time.
MOST_HELD_SCORES = 1 << 25
BLOCK_SCORES = 1 << 22


class Rows(Protocol):
    """Training rows as blocks, none empty. Functions given to it are picklable, and may be run twice."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def n_values(self) -> int:
        """How many values of X are stored."""

    def sum(self, function: Callable[[Block], Sums]) -> Sums:
        """The total over blocks of `function`, as NumPy arrays."""

    def update(self, function: Callable[[Block], tuple[Block, Sums]]) -> tuple[Self, Sums]:
        """New rows from the blocks that `function` returns, and the total of its sums."""

    def each(self, function: Callable[[Block], Array]) -> np.ndarray:
        """What `function` gives for each row, in row order. Keep it to a few numbers a row."""

    def reweighted(self, weights: np.ndarray, labels: np.ndarray | None = None) -> Self:
        """The same X with other weights, and perhaps other labels, and without what `update` added."""

    def first_weighted_row(self) -> np.ndarray:
        """The features of any one row whose weight is not 0, in float64."""


@dataclass(frozen=True)
class LocalRows:
    """Blocks that this computer's threads work on. They may be mapped from files larger than memory."""

    blocks: Sequence[Block]
    team: Team
    spill: bool  # whether what `update` adds is kept on disk

    @property
    def shape(self) -> tuple[int, int]:
        return sum(block.X.shape[0] for block in self.blocks), self.blocks[0].X.shape[1]

    @property
    def n_values(self) -> int:
        return sum(n_values(block.X) for block in self.blocks)

    def sum(self, function: Callable[[Block], Sums]) -> Sums:
        return self._total(lambda place: function(self.blocks[place]))

    def update(self, function: Callable[[Block], tuple[Block, Sums]]) -> tuple[Self, Sums]:
        blocks = list(self.blocks)
        readers: list[dict[str, Callable[[], np.ndarray]]] = [{} for _ in blocks]

        def visit(scratch: Scratch | None, place: int) -> Sums:
            old = self.blocks[place]
            new, sums = function(old)
            for name in ("anchor", "notes"):
                if scratch and (state := getattr(new, name)) is not None and state is not getattr(old, name):
                    readers[place][name] = scratch.put(state)
            blocks[place] = new._replace(**dict.fromkeys(readers[place]))
            return sums

        with Scratch() if self.spill else nullcontext() as scratch:
            total = self._total(partial(visit, scratch))
        for place, fields in enumerate(readers):
            blocks[place] = blocks[place]._replace(**{name: read() for name, read in fields.items()})
        return replace(self, blocks=blocks), total

    def each(self, function: Callable[[Block], Array]) -> np.ndarray:
        return np.concatenate([to_host(part) for part in self.team.map(function, self.blocks)])

    def reweighted(self, weights: np.ndarray, labels: np.ndarray | None = None) -> Self:
        runs = [None] * len(self.blocks) if labels is None else self._cut(labels)
        return replace(self, blocks=list(map(with_weights, self.blocks, self._cut(weights), runs)))

    def first_weighted_row(self) -> np.ndarray:
        return first_weighted_row(max(self.blocks, key=heaviest_weight))

    def _cut(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum([block.X.shape[0] for block in self.blocks[:-1]], dtype=np.intp))

    def _total(self, visit: Callable[[int], Sums]) -> Sums:
        """Each thread adds up its own blocks, chosen in advance, so that rounding is the same every time."""
        if len(self.blocks) <= self.team.size:
            return host_total(self.team.map(visit, range(len(self.blocks))))
        wanted = True

        def lane_total(lane: list[int]) -> Sums:
            return add_up(visit(place) for place in lane if wanted or place == lane[0])

        try:
            sizes = [n_values(block.X) + block.X.shape[0] for block in self.blocks]
            return host_total(self.team.map(lane_total, dealt(sizes, self.team.size)))
        finally:
            wanted = False  # after Ctrl-C the threads stop at the next block, not at the end of the file


@dataclass(frozen=True)
class MemoryRows(LocalRows):
    """One array in memory or on a device, cut into blocks for the threads."""

    whole: Block  # without what `update` added

    @classmethod
    def of(cls, whole: Block, n_outputs: int, team: Team) -> "MemoryRows":
        n_rows = whole.X.shape[0]
        on_host = namespace(whole.X) is np
        products = n_values(whole.X) * (10 + n_outputs) // (3 if is_sparse(whole.X) else 10)
        work = products + 8 * n_rows * n_outputs
        count = min(team.size, 1 + work // _WORK_FOR_A_THREAD) if on_host else 1
        if spill := on_host and n_rows * n_outputs > MOST_HELD_SCORES:
            count *= -(-n_rows * n_outputs // (count * BLOCK_SCORES))
        return cls(in_blocks(whole, count), team, spill, whole)

    def briefly(self) -> "MemoryRows":
        """For work on a few numbers a row, which repays waking threads only if the rows are many."""
        return self if self.whole.X.shape[0] > _BRIEF_ROWS else replace(self, team=Team())

    def reweighted(self, weights: np.ndarray, labels: np.ndarray | None = None) -> "MemoryRows":
        return replace(super().reweighted(weights, labels), whole=with_weights(self.whole, weights, labels))


def anchored(rows: Rows, anchor: np.ndarray | None) -> Rows:
    """Rows in memory, with an anchor that was worked out for all of them at once."""
    assert isinstance(rows, MemoryRows)
    if anchor is None:
        return rows
    pairs = zip(rows.blocks, rows._cut(anchor), strict=True)
    return replace(rows, blocks=[block._replace(anchor=part) for block, part in pairs])


def anchor_of(rows: Rows) -> np.ndarray | None:
    """The inverse of `anchored`."""
    assert isinstance(rows, MemoryRows)
    return None if rows.blocks[0].anchor is None else stacked([block.anchor for block in rows.blocks])


def in_blocks(whole: Block, count: int) -> list[Block]:
    n_rows = whole.X.shape[0]
    if (count := min(count, n_rows)) == 1:
        return [whole]
    return [whole.rows(run.start, run.stop) for run in even_runs(n_rows, count)]


def dealt(sizes: Sequence[int], count: int) -> list[list[int]]:
    """Positions in `count` lanes of about equal size. The lanes advance together, as a disk prefers."""
    lanes: list[list[int]] = [[] for _ in range(count)]
    loads = [0] * count
    for place, size in enumerate(sizes):
        lightest = loads.index(min(loads))
        lanes[lightest].append(place)
        loads[lightest] += size
    return [lane for lane in lanes if lane]


def for_products(X: Array, team: Team | None = None) -> Array:
    """A checked matrix as a block holds it."""
    if not is_sparse(X):
        return X
    from hingeline.data.csr import Csr

    return Csr.of(X, team)


def with_weights(block: Block, weights: np.ndarray, labels: np.ndarray | None = None) -> Block:
    labels = block.labels if labels is None else like(labels, block.labels)
    return Block(block.X, labels, like(weights, block.weights), block.centred)


def heaviest_weight(block: Block) -> float:
    return float(namespace(block.weights).max(block.weights))


def host_total(sums: Iterable[Sums]) -> Sums:
    return tuple(to_host(total) for total in add_up(sums))


def first_weighted_row(block: Block) -> np.ndarray:
    row = int(namespace(block.weights).argmax(block.weights))
    X = block.rows(row, row + 1).X
    if is_sparse(X):
        return np.bincount(X.indices[slice(*X.indptr)].astype(np.intp), X.data[slice(*X.indptr)], X.shape[1])
    return to_host(namespace(X).astype(X, namespace(X).float64))[0, :]


def in_host_memory(rows: Rows) -> bool:
    """Whether a solver may walk the rows one by one."""
    return isinstance(rows, MemoryRows) and namespace(rows.whole.X) is np
