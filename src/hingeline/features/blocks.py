"""Blocks of features, and the matrix that they make side by side."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from hingeline.base.threads import Team

# The matrix is filled a run of rows at a time, so that the run stays in the cache for every column.
_RUN = 10_000


class SparseBlock(NamedTuple):
    """The three arrays of a CSR matrix. SciPy is slow to import, and a dense result does not need it."""

    values: np.ndarray
    indices: np.ndarray
    row_starts: np.ndarray

    def matrix(self, width: int) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(self, (len(self.row_starts) - 1, width), np.float32)


Block = np.ndarray | SparseBlock


def stacked(blocks: Sequence[SparseBlock], threads: "Team") -> SparseBlock:
    """One above the other. Each thread copies its share, as touching new memory is most of the work."""
    firsts = np.cumsum([0, *(len(block.values) for block in blocks)])
    values, indices = np.empty(firsts[-1], np.float32), np.empty(firsts[-1], np.int32)

    def copy(share: slice) -> None:
        span = slice(firsts[share.start], firsts[share.stop])
        np.concatenate([block.values for block in blocks[share]], out=values[span])
        np.concatenate([block.indices for block in blocks[share]], out=indices[span])

    threads.map(copy, threads.shares(len(blocks)))
    starts = [block.row_starts[:-1] + first for block, first in zip(blocks, firsts, strict=False)]
    return SparseBlock(values, indices, np.concatenate([*starts, firsts[-1:]]))


def side_by_side(blocks: Sequence[Block], widths: Sequence[int], n_rows: int, dense: bool) -> Any:
    if not dense:
        from scipy.sparse import csr_matrix, hstack

        parts = [
            block.matrix(width) if isinstance(block, SparseBlock) else csr_matrix(block, dtype=np.float32)
            for block, width in zip(blocks, widths, strict=True)
        ]
        return parts[0] if len(parts) == 1 else hstack(parts, format="csr")
    X = np.zeros((n_rows, sum(widths)), dtype=np.float32)
    starts = np.cumsum([0, *widths]).tolist()
    for first in range(0, n_rows, _RUN):
        run = X[first : first + _RUN]
        for block, start, width in zip(blocks, starts, widths, strict=False):
            if isinstance(block, SparseBlock):
                bounds = block.row_starts[first : first + _RUN + 1]
                rows, values = np.repeat(np.arange(len(run)), np.diff(bounds)), slice(bounds[0], bounds[-1])
                run.reshape(-1)[rows * X.shape[1] + start + block.indices[values]] = block.values[values]
            else:
                run[:, start : start + width] = block[first : first + _RUN]
    return X
