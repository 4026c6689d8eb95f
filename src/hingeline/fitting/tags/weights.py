"""The blocks' weights, gathered into (labels, features) with each feature's together, as prediction wants."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from hingeline.data.checks import MAX_WEIGHTS
from hingeline.data.scratch import Scratch
from hingeline.errors import InputError

_MOST_HELD_WEIGHTS = 1 << 25  # later blocks wait on disk, so that a large model is never in memory twice


class DenseWeights:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._coef = np.zeros(shape, order="F")

    def put(self, place: int, labels: np.ndarray, W: np.ndarray) -> None:
        self._coef[labels] = W.T

    def joined(self) -> Any:
        return self._coef


class SparseWeights:
    """Any thread may `put`. The stack must have ended before they are `joined`."""

    def __init__(self, shape: tuple[int, int], stack: ExitStack) -> None:
        self._shape, self._scratch = shape, stack.enter_context(Scratch())
        self._blocks: dict[int, tuple[np.ndarray, list[Callable[[], np.ndarray]]]] = {}
        self._sizes: list[int] = []
        self._dtypes: set[np.dtype] = set()

    def put(self, place: int, labels: np.ndarray, W: np.ndarray) -> None:
        from hingeline.fitting.tags.kernels import write_nonzeros

        lengths, lanes, values = (
            np.empty(len(W), np.uint8),
            np.empty(W.size + 1, np.uint8),
            np.empty(W.size + 1),
        )
        count = int(write_nonzeros(np.ascontiguousarray(W), lengths, lanes, values))
        rounded = values[:count].astype(np.float32)
        arrays = (
            lengths,
            lanes[:count].copy(),
            rounded if (rounded == values[:count]).all() else values[:count].copy(),
        )
        self._sizes.append(count)
        self._dtypes.add(arrays[2].dtype)
        if (total := sum(self._sizes)) > MAX_WEIGHTS:
            raise too_many_weights(f"has {total:,} weights so far")
        waits = total + len(self._sizes) * len(W) // 4 > _MOST_HELD_WEIGHTS
        self._blocks[place] = (
            labels,
            [self._scratch.put(each) if waits else partial(np.asarray, each) for each in arrays],
        )

    def joined(self) -> Any:
        from scipy.sparse import csc_array

        from hingeline.fitting.tags.kernels import file_by_feature

        indptr = np.zeros(self._shape[1] + 1, np.int32)
        for _, (lengths, *_) in self._read():
            indptr[1:] += lengths
        np.cumsum(indptr, out=indptr)
        indices, cursors = np.empty(indptr[-1], np.int32), indptr[:-1].copy()
        data = np.empty(indptr[-1], np.result_type(np.float32, *self._dtypes))
        for labels, arrays in self._read():
            file_by_feature(tuple(map(np.array, arrays)), labels, cursors, indices, data)
        return csc_array((data, indices, indptr), self._shape)

    def _read(self) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        for place in sorted(self._blocks):
            labels, readers = self._blocks[place]
            yield labels, [read() for read in readers]
            self._scratch.release()


def too_many_weights(size: str) -> InputError:
    return InputError(
        f"the model {size}, and the limit is {MAX_WEIGHTS:,} weights that are not 0. "
        "With sparse features loss='squared_hinge' needs fewer, and L1 or a lower C fewer still"
    )
