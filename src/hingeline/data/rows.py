"""Where blocks live. A back end runs functions on its blocks and adds up the results; it knows no maths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Protocol, Self

import numpy as np

from hingeline.arrays import Array, is_sparse, namespace, to_host
from hingeline.data.block import Block, add_up
from hingeline.data.matrix import n_values
from hingeline.threads import Team

Sums = tuple[Any, ...]

# Below this many multiplications in a pass, threads cost more than they save.
_WORK_FOR_A_THREAD = 400_000


class Rows(Protocol):
    """Training rows as blocks, none empty. Functions given to it are picklable, and may be run twice."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def n_values(self) -> int:
        """How many values of X are stored."""

    @property
    def bits(self) -> int:
        """32 if float32 holds X exactly, else 64."""

    def sum(self, function: Callable[[Block], Sums]) -> Sums:
        """The total over blocks of `function`, as NumPy arrays."""

    def update(self, function: Callable[[Block], tuple[Block, Sums]]) -> tuple[Self, Sums]:
        """New rows from the blocks that `function` returns, and the total of its sums. These are unchanged."""

    def first_weighted_row(self) -> np.ndarray:
        """The features of any one row whose weight is not 0, in float64."""


@dataclass(frozen=True)
class MemoryRows:
    """One array in memory or on a device, cut into a block for each thread."""

    whole: Block  # without what `update` added
    blocks: Sequence[Block]
    team: Team

    @classmethod
    def of(cls, whole: Block, n_outputs: int, team: Team) -> "MemoryRows":
        n_rows = whole.X.shape[0]
        work = (n_values(whole.X) + 8 * n_rows) * n_outputs
        count = min(team.size, n_rows, 1 + work // _WORK_FOR_A_THREAD) if namespace(whole.X) is np else 1
        if count == 1:
            return cls(whole, [whole], team)
        cuts = [n_rows * part // count for part in range(count + 1)]
        return cls(whole, [whole.rows(start, stop) for start, stop in pairwise(cuts)], team)

    @property
    def shape(self) -> tuple[int, int]:
        return tuple(self.whole.X.shape)

    @property
    def n_values(self) -> int:
        return n_values(self.whole.X)

    @property
    def bits(self) -> int:
        return bits_of(self.whole.X)

    def sum(self, function: Callable[[Block], Sums]) -> Sums:
        return host_total(self.team.map(function, self.blocks))

    def update(self, function: Callable[[Block], tuple[Block, Sums]]) -> tuple["MemoryRows", Sums]:
        blocks, sums = zip(*self.team.map(function, self.blocks), strict=True)
        return replace(self, blocks=blocks), host_total(sums)

    def first_weighted_row(self) -> np.ndarray:
        return first_weighted_row(self.whole)

    def anchored(self, anchor: np.ndarray) -> "MemoryRows":
        """These rows with an anchor that was worked out for all of them at once."""
        cuts = np.cumsum([0, *(block.X.shape[0] for block in self.blocks)])
        pieces = (anchor[start:stop] for start, stop in pairwise(cuts))
        return replace(self, blocks=[block._replace(anchor=a) for block, a in zip(self.blocks, pieces, strict=True)])


def host_total(sums: Sequence[Sums]) -> Sums:
    return tuple(to_host(total) for total in add_up(sums))


def bits_of(X: Array) -> int:
    xp = namespace(X)
    if xp.isdtype(X.dtype, "real floating"):
        return 32 if xp.finfo(X.dtype).bits <= 32 else 64
    return 32 if xp.isdtype(X.dtype, "bool") or xp.iinfo(X.dtype).bits <= 16 else 64


def first_weighted_row(block: Block) -> np.ndarray:
    row = int(namespace(block.weights).argmax(block.weights))
    X = block.rows(row, row + 1).X
    if is_sparse(X):
        return np.bincount(X.indices[slice(*X.indptr)].astype(np.intp), X.data[slice(*X.indptr)], X.shape[1])
    return to_host(namespace(X).astype(X, namespace(X).float64))[0]


def in_host_memory(rows: Rows) -> bool:
    """Whether a solver may walk the rows one by one."""
    return isinstance(rows, MemoryRows) and namespace(rows.whole.X) is np
