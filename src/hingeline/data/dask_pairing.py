"""Dask data with its labels, weights and groups, all from one computation so that their rows agree."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from hingeline.base.arrays import Array
from hingeline.data.checks import check_matrix
from hingeline.data.dask_arrays import Chunk, by_rows, current_client, is_dask, is_frame
from hingeline.data.dask_shuffles import has_random_order, in_fixed_order, shuffled_partitions
from hingeline.data.shards import Collector, Held, Shards, checksum, joined
from hingeline.errors import InputError

Blocks = list[Any]  # a `Delayed` for each run of rows

_ORDER_IN_DOUBT = (
    "X and its labels, weights or groups may be in different orders, as Dask reorders rows when it merges, "
    "shuffles or sorts a frame: pass them all as columns of one Dask frame, as in fit(frame[names], frame.y)"
)


class Pairing:
    """X and columns with a value for each of its rows, as one graph. Any of them may be Dask's."""

    def __init__(self, X: Any, *columns: Any) -> None:
        self._X, self._columns = X, columns
        self._cuts: list[Any] = []  # for each array, the lengths of its shuffled frames' partitions
        given = [X, *columns]
        lazy = {place: values for place, values in enumerate(given) if is_dask(values)}
        if is_frame(X) and all(_is_column_of(X, values) for values in columns if is_dask(values)):
            arrays, blocks = [by_rows(X)], _frame_blocks(*lazy.values())
        else:
            arrays = [_as_array(values) if place else by_rows(X) for place, values in lazy.items()]
            blocks, self._cuts = _array_blocks(arrays)
        computed_earlier = any(
            not (values is None or np.isscalar(values) or is_dask(values)) for values in given
        )
        if computed_earlier and any(map(has_random_order, arrays)):
            raise InputError(_ORDER_IN_DOUBT)
        self._blocks: dict[int, Blocks] = dict(zip(lazy, blocks, strict=True))

    def placed(self) -> list[Any]:
        """X on the workers, in memory or in scratch, and then the columns on this computer."""
        if not is_dask(self._X):
            return [self._X, *self._computed(len)[1]]
        client = current_client()
        return self._collected() if client is None else self._left_on_workers(client)

    def mapped(self, function: Callable[[Array], np.ndarray]) -> list[Any]:
        """What `function` gives for each row of a Dask X, which is not kept, and then the columns."""
        results, columns = self._computed(function)
        return [np.concatenate([result for n_rows, result in results if n_rows]), *columns]

    def _collected(self) -> list[Any]:
        with Collector() as collector, dask.config.set(scheduler="threads"):  # they share the collector
            places, columns = self._computed(collector.add)
        matrices = collector.matrices([place for n_rows, place in places if n_rows])
        X = joined(matrices) if collector.in_memory else Shards(list(map(Held, matrices)), self._X.shape[1])
        return [X, *columns]

    def _left_on_workers(self, client: Any) -> list[Any]:
        recipes = self._blocks[0]
        self._blocks, self._cuts = dask.persist(self._blocks, self._cuts)
        checksums, columns = self._computed(checksum)
        unchanged = dask.delayed(_unchanged)
        chunks = [
            Chunk(unchanged(recipe, first), n_rows, unchanged(block, first))
            for recipe, block, (n_rows, first) in zip(recipes, self._blocks[0], checksums, strict=True)
            if n_rows
        ]
        return [Shards(chunks, self._X.shape[1], client), *columns]

    def _computed(self, function: Callable[[Array], Any]) -> tuple[list[tuple[int, Any]], list[Any]]:
        """The length of each block of X with what `function` makes of it, and the columns."""
        visit = dask.delayed(partial(_visit, function), traverse=False)
        wanted = {
            place: blocks if place else list(map(visit, blocks)) for place, blocks in self._blocks.items()
        }
        parts, cuts = dask.compute(wanted, self._cuts)
        # Dask plans each array's shuffle afresh. Plans that cut the rows differently also order them so.
        if len({frozenset(map(tuple, frames)) for frames in cuts if frames}) > 1:
            raise InputError(_ORDER_IN_DOUBT)
        if 0 in parts and not any(n_rows for n_rows, _ in parts[0]):
            raise InputError("X must have at least one row and one column, but it has no rows")
        columns = [
            np.concatenate(parts[place]) if place in parts else column
            for place, column in enumerate(self._columns, start=1)
        ]
        return parts.get(0, []), columns


def _is_column_of(frame: Any, values: Any) -> bool:
    """By the test that Dask makes before it joins partitions as they lie, and not by their index."""
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return is_frame(values) and values.ndim == 1 and are_co_aligned(frame.expr, values.expr)


def _frame_blocks(X: Any, *columns: Any) -> list[Blocks]:
    """Put back into one frame, so that whatever reorders the rows runs once for them all."""
    named = {f"hingeline column {place}": column for place, column in enumerate(columns)}
    partitions = (X.assign(**named) if named else X).to_delayed()
    values = dask.delayed(_values, traverse=False)
    return [[values(part, names) for part in partitions] for names in (list(X.columns), *named)]


def _values(partition: Any, names: Any) -> np.ndarray:
    return partition[names].to_numpy()


def _as_array(column: Any) -> Any:
    if is_frame(column):
        column = column.map_partitions(np.asarray)  # `to_dask_array` warns about text and categories
    return column if column.ndim == 1 else by_rows(column)


def _array_blocks(arrays: Sequence[Any]) -> tuple[list[Blocks], list[Any]]:
    """Each array's blocks, and the lengths of the shuffled partitions that it comes from."""
    keys = [list(flatten(array.__dask_keys__())) for array in arrays]
    sources = list(map(shuffled_partitions, arrays))
    # Optimised as one, or each array would get its own copy of the tasks that they share.
    whole = HighLevelGraph.merge(*(in_fixed_order(array).dask for array in arrays))
    name = f"paired-{uuid4()}"
    graph = HighLevelGraph.from_collections(name, arrays[0].__dask_optimize__(whole, [keys, sources]))
    block, length = partial(Delayed, dsk=graph, layer=name), dask.delayed(len)
    cuts = [[[length(block(key)) for key in frame] for frame in frames] for frames in sources]
    return [list(map(block, own)) for own in keys], cuts


def _visit(function: Callable[[Array], Any], X: Array) -> tuple[int, Any]:
    return X.shape[0], function(check_matrix(X)) if X.shape[0] else None


def _unchanged(X: Array, first_checksum: int) -> Array:
    """Dask computes a lost worker's blocks again, but their labels were gathered the first time."""
    if checksum(X := check_matrix(X)) != first_checksum:
        raise InputError(
            "a block of X came out differently when Dask computed it again, so its labels no longer match: "
            "write the data to files, and fit from those"
        )
    return X
