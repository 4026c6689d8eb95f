"""The shuffle behind a Dask frame's `merge`, `shuffle`, `set_index` or `sort_values`, and its order of rows.

An array that is taken from such a frame has a shuffle of its own, which only the names of its tasks show.
A cluster's shuffle keeps rows in the order of the partitions they came from. The shuffle through disk, which
is the default with no cluster, keeps them in the order in which its tasks happened to run.
"""

from operator import getitem
from typing import Any

_TO_DISK = "shuffle-partition-"
_SHUFFLES = (_TO_DISK, "shuffle-transfer-", "hash-join-transfer-", "simpleshuffle-", "taskshuffle-")


def shuffled_partitions(array: Any) -> list[list[Any]]:
    """For each shuffled frame that the array was taken from, the keys of its partitions."""
    return [
        [(name, place) for place in sorted({key[1] for key in _tasks(layer, name)})]
        for name, layer in array.dask.layers.items()
        if _tasks(layer, _SHUFFLES)
    ]


def has_random_order(array: Any) -> bool:
    """Whether the rows can come in another order each time they are computed."""
    return bool(_tasks(array.dask, _TO_DISK))


def in_fixed_order(array: Any) -> Any:
    """The array with its partitions written to disk in turn, which gives the order of a cluster's shuffle."""
    if not (writes := _tasks(array.dask, _TO_DISK)):
        return array
    graph = dict(array.dask)
    for name, place in writes:
        if place:
            graph[name, place] = (getitem, [graph[name, place], (name, place - 1)], 0)
    return type(array)(graph, array.name, array.chunks, meta=array._meta)


def _tasks(graph: Any, prefixes: str | tuple[str, ...]) -> list[Any]:
    return [key for key in graph if isinstance(key, tuple) and key[0].startswith(prefixes)]
