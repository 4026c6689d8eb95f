"""What a cluster's workers run: each function takes one part of the rows, and changes nothing."""

import asyncio
import ctypes
import pickle
import platform
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from hingeline.base.arrays import Array, is_sparse, to_host
from hingeline.base.threads import team
from hingeline.data.block import Block, add_up
from hingeline.data.checks import check_matrix
from hingeline.data.matrix import n_values
from hingeline.data.rows import Sums, first_weighted_row, for_products, host_total
from hingeline.data.shards import Mapped, Shards, merged
from hingeline.errors import InputError

Stored = list[Any]  # a part's matrices, or pieces that are mapped afresh in each pass
# The rest of its blocks, apart from X so that Dask does not count X twice, and the sums of the last update.
State = tuple[list[Block], Sums]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class Sealed:
    """Keeps Dask from taking an argument apart in search of futures."""

    def __init__(self, content: Any) -> None:
        self.content = content


def apply(pickled: bytes, part: Sealed) -> np.ndarray:
    return pickle.loads(pickled)(part.content)


def store(shape: tuple[int, int], *sources: Any) -> Stored:
    pieces = [source.content for source in sources if isinstance(source, Sealed)]
    for piece in pieces:
        if piece.path is not None and not piece.path.exists():
            raise InputError(f"{piece.path}: a worker cannot see it; all need the data at the same path")
    if pieces and all(isinstance(piece, Mapped) for piece in pieces):
        return pieces  # a map that stayed open would count against the worker's memory limit
    matrices = Shards(pieces, shape[1]).read() if pieces else (X for X in sources if X.shape[0])
    stored = list(merged(map(check_matrix, matrices)))
    if sum(X.shape[0] for X in stored) != shape[0] or any(X.shape[1] != shape[1] for X in stored):
        raise InputError("the blocks of X do not have the shapes that it declares")
    # NumPy copies an array for every product if the network left it unaligned.
    return [X if is_sparse(X) or X.flags.aligned else X.copy() for X in stored]


def first_state(stored: Stored, labels: np.ndarray, weights: np.ndarray) -> State:
    cuts = np.cumsum([X.n_rows if isinstance(X, Mapped) else X.shape[0] for X in stored[:-1]], dtype=np.intp)
    return [
        Block(None, *pair) for pair in zip(np.split(labels, cuts), np.split(weights, cuts), strict=True)
    ], ()


def _blocks(stored: Stored, state: State) -> Iterator[Block]:
    for X, block in zip(stored, state[0], strict=True):
        yield block._replace(X=for_products(next(X.read()) if isinstance(X, Mapped) else X))


def run(task: Callable[..., Any], pickled: bytes, stored: Stored, state: State) -> Any:
    _reuse_freed_memory()
    with team(1):  # the worker's own threads already share out its cores
        return task(pickle.loads(pickled), _blocks(stored, state))


@cache
def _reuse_freed_memory() -> None:
    """Dask has glibc hand back every freed array, which makes a pass several times slower.

    These are the thresholds that glibc reaches by itself in any other process.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 64 << 20)


async def totals_at_hand(
    pickled: bytes, groups: Sequence[Sequence[tuple[str, str]]], dask_worker: Any
) -> dict[int, Sums]:
    """The sum of each group of parts that this worker holds whole, on its own threads."""
    held, threads = dask_worker.data, dask_worker.state.nthreads
    on_thread: Any = asyncio.get_running_loop().run_in_executor
    start = partial(on_thread, dask_worker.executor, run, total, pickled)
    found = {}
    for place, keys in enumerate(groups):
        if all(stored in held and state in held for stored, state in keys):
            sums: list[Sums] = []
            for first in range(0, len(keys), threads):  # a few at a time, as Dask may have spilled the rest
                running = [
                    start(held[stored], held[state]) for stored, state in keys[first : first + threads]
                ]
                sums = [add_up([*sums, *await asyncio.gather(*running)])]
            found[place] = sums[0]
    return found


def total(function: Callable[[Block], Sums], blocks: Iterator[Block]) -> Sums:
    return host_total(map(function, blocks))


def update(function: Callable[[Block], tuple[Block, Sums]], blocks: Iterator[Block]) -> State:
    state = []

    def visit(block: Block) -> Sums:
        new, sums = function(block)
        state.append(new._replace(X=None))
        return sums

    return state, total(visit, blocks)


def sums_left_in(state: State) -> Sums:
    return state[1]


def each(function: Callable[[Block], Array], blocks: Iterator[Block]) -> np.ndarray:
    return np.concatenate([to_host(function(block)) for block in blocks])


def weighted_row(stored: Stored, state: State) -> np.ndarray:
    return first_weighted_row(next(block for block in _blocks(stored, state) if block.weights.any()))


def sizes(block: Block) -> Sums:
    return (n_values(block.X),)
