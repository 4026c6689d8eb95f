"""A Dask array seen as shards, and the connection to a cluster. Dask is imported only when one is met."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.arrays import Array
from hingeline.data.checks import check_matrix
from hingeline.data.shards import Shards
from hingeline.errors import InputError, import_extra

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


@dataclass(frozen=True)
class Chunk:
    """One block of a Dask array."""

    delayed: Any
    n_rows: int
    path = None

    def read(self) -> Iterator[Array]:
        if self.n_rows:
            yield check_matrix(self.delayed.compute())


def is_dask(X: object) -> bool:
    return hasattr(X, "__dask_graph__")


def dask_shards(X: Any) -> Shards:
    """They are read by the current client's workers if there is one, and else on this computer."""
    X = by_rows(X)
    if np.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise InputError(f"X must have at least one row and one column, but its shape is {X.shape}")
    chunks = zip(X.to_delayed()[:, 0], X.chunks[0], strict=True)
    return Shards([Chunk(delayed, int(n_rows)) for delayed, n_rows in chunks], X.shape[1], _current_client())


def by_rows(X: Any) -> Any:
    """X as a Dask array whose blocks are whole rows."""
    if hasattr(X, "to_dask_array"):
        X = X.to_dask_array()
    if X.ndim != 2:
        raise InputError(f"X must have at least one row and one column, but its shape is {X.shape}")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def lazily(function: Callable[[Array], np.ndarray], X: Any) -> Any:
    """A Dask array of `function`, which gives an entry or a row for each row, applied to each block of X."""
    import dask

    X = by_rows(X)
    empty = function(np.zeros((1, X.shape[1])))[:0]
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
    return X.map_blocks(_on_block, dask.delayed(function, traverse=False), meta=empty, **shape)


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


def _current_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.get_client()
    except ValueError:
        return None
