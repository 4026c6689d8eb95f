"""A Dask array seen as shards, and the connection to a cluster. Dask is imported only when one is met."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hingeline.base.arrays import Array, on_host, plain_array
from hingeline.data.checks import check_matrix
from hingeline.data.dask_shuffles import has_random_order, in_fixed_order
from hingeline.data.shards import Shards
from hingeline.errors import InputError, import_extra

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


@dataclass
class Chunk:
    """One block of a Dask array."""

    delayed: Any
    n_rows: int
    held: Any = None  # the same block, already computed on a worker
    path = None

    def handed_over(self) -> Any:
        """The block, for a cluster to store. The chunk lets go of it, so that the workers keep one copy."""
        held, self.held = self.held, None
        return self.delayed if held is None else held

    def read(self) -> Iterator[Array]:
        if self.n_rows:
            yield check_matrix(self.delayed.compute())


def is_dask(X: object) -> bool:
    """Every xarray has the method, but only one that wraps a Dask array has a graph."""
    return hasattr(X, "__dask_graph__") and hasattr(plain_array(X), "__dask_graph__")


def is_frame(X: object) -> bool:
    """A Dask frame, or a column of one."""
    return hasattr(X, "to_dask_array")


def paired(X: Any, *columns: Any) -> list[Any]:
    """X, and then its labels, weights or groups on the host. Whatever is Dask's is computed, all at once."""
    given = [plain_array(X), *map(on_host, columns)]
    if not any(map(is_dask, given)):
        return given
    from hingeline.data.dask_pairing import Pairing

    return Pairing(*given).placed()


def dask_shards(X: Any) -> Shards:
    """X without labels, computed a block at a time as it is read."""
    X = in_fixed_order(by_rows(plain_array(X)))
    if np.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise InputError(f"X must have at least one row and one column, but its shape is {X.shape}")
    chunks = zip(X.to_delayed()[:, 0], X.chunks[0], strict=True)
    return Shards([Chunk(delayed, int(n_rows)) for delayed, n_rows in chunks], X.shape[1], current_client())


def by_rows(X: Any) -> Any:
    """X as a Dask array whose blocks are whole rows."""
    if is_frame(X):
        X = X.to_dask_array()
    if X.ndim != 2 or X.shape[1] == 0:
        raise InputError(f"X must have at least one row and one column, but its shape is {X.shape}")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def lazily(function: Callable[[Array], np.ndarray], X: Any) -> Any:
    """A Dask array of `function`, which gives an entry or a row for each row, applied to each block of X.

    An array could not be matched with a frame whose rows have no fixed order, so that gives a frame.
    """
    import dask

    array = by_rows(X)
    if is_frame(X) and has_random_order(array):
        on_partition = partial(_on_partition, function)
        return X.map_partitions(on_partition, meta=on_partition(X._meta))
    empty = function(np.zeros((1, X.shape[1])))[:0]
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (array.chunks[0], empty.shape[1:])}
    return array.map_blocks(_on_block, dask.delayed(function, traverse=False), meta=empty, **shape)


def _on_partition(function: Callable[[Array], np.ndarray], partition: Any) -> Any:
    import pandas as pd

    result = _on_block(partition, function)
    return (pd.Series if result.ndim == 1 else pd.DataFrame)(result, partition.index)


def _on_block(X: Array, function: Callable[[Array], np.ndarray]) -> np.ndarray:
    return function(check_matrix(X)) if X.shape[0] else function(np.zeros((1, X.shape[1])))[:0]


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, once it has a worker. None if there is no address."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"{address}: the scheduler has had no worker for {_WORKER_SECONDS} s") from error
        yield client


def current_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.get_client()
    except ValueError:
        return None
