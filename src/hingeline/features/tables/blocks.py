"""Each column's features, and the matrix that they make side by side."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.table import Column

# The matrix is filled a run of rows at a time, so that the run stays in the cache for every column.
_RUN = 10_000


class SparseBlock(NamedTuple):
    """The three arrays of a CSR matrix. SciPy is slow to import, and a dense result does not need it."""

    values: np.ndarray
    indices: np.ndarray
    row_starts: np.ndarray


Block = np.ndarray | SparseBlock


class Encoder(Protocol):
    """A dataclass of JSON values, so that the model file can hold it as it is."""

    @property
    def width(self) -> int: ...

    def knows(self, text: str) -> bool:
        """Whether a cell shows that its row is data, and not a title, a header or a total."""

    def encode(self, reader: ValueReader, column: Column) -> Block: ...

    def feature_name(self, column: str, index: int) -> str: ...

    def describe(self) -> str: ...


def side_by_side(blocks: Sequence[Block], widths: Sequence[int], n_rows: int, dense: bool) -> Any:
    if not dense:
        from scipy.sparse import csr_matrix, hstack

        parts = [
            csr_matrix(block, (n_rows, width), np.float32)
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
