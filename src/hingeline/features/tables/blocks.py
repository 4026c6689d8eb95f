"""Each column's features, and the matrix that they make side by side."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.table import Column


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
    start = 0
    for block, width in zip(blocks, widths, strict=True):
        if isinstance(block, SparseBlock):
            X[np.repeat(np.arange(n_rows), np.diff(block.row_starts)), start + block.indices] = block.values
        else:
            X[:, start : start + width] = block
        start += width
    return X
