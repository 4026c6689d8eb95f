"""Gram matrices of a block's rows and of its columns, dense or sparse."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hingeline.base.arrays import Array, is_sparse, like, namespace
from hingeline.base.threads import Team
from hingeline.data import matrix
from hingeline.data.block import Block, device_rows

_GATHERED_VALUES = 1 << 19  # they stay in the cache until they are multiplied
_FEWEST_GATHERED_ROWS = 2048  # enough to repay adding their product to a wide total
_COPIED_VALUES = 1 << 22  # a float64 copy that nobody misses


@dataclass(frozen=True)
class Design:
    """A view of any block's rows: less `shift`, with a 1 appended, and cut down to the columns `places`."""

    places: np.ndarray  # in rising order
    shift: np.ndarray | None

    def runs(self, block: Block, rows: np.ndarray, bits: int, width: int) -> Iterator[tuple[slice, Array]]:
        """Runs of `rows`, each with a dense copy, for adding to a square matrix of that width."""
        xp, n_features = namespace(block.weights), block.X.shape[1]
        step = max(_FEWEST_GATHERED_ROWS, _GATHERED_VALUES // width) if xp is np else device_rows(8 * width)
        features = self.places[self.places < n_features]
        source = block.working_X
        for start in range(0, len(rows), step):
            run = slice(start, start + step)
            X = matrix.dense_rows(source, rows[run], bits, features if len(features) < n_features else None)
            if self.shift is not None:
                X -= like(self.shift[features], X)
            if len(features) < len(self.places):
                X = xp.concat([X, xp.ones((X.shape[0], 1), dtype=X.dtype, device=X.device)], axis=1)
            yield run, X

    def gram(self, block: Block, rows: np.ndarray, weights: np.ndarray, bits: int, as_stored: bool) -> Array:
        """Σ w·x·xᵀ over these rows. With `as_stored`, sparse rows are not made dense first."""
        size = len(self.places)
        if as_stored and is_sparse(block.X):
            features = self.places[self.places < block.X.shape[1]]
            total = block.X.gram(rows, weights, features)
            if self.shift is not None:
                centre = np.append(self.shift[features], 0)
                total -= np.outer(centre, total[-1])
                total -= np.outer(total[:, -1], centre)
            return total[:size, :size]
        total = square_zeros(block, size, bits)
        for run, X in self.runs(block, rows, bits, size):
            X *= like(np.sqrt(weights[run])[:, None], X)
            total += X.T @ X
        return total


def square_zeros(block: Block, size: int, bits: int) -> Array:
    """Where the block lives."""
    model = block.weights
    return namespace(model).zeros((size, size), dtype=matrix.float_type(model, bits), device=model.device)


def row_products(X: Array, centre: np.ndarray, team: Team) -> np.ndarray:
    """The inner products of the centred rows of an X on the host."""
    if is_sparse(X):
        sparse = X.tocsr().astype(np.float64)
        along = sparse @ centre
        return (sparse @ sparse.T).toarray() - along - along[:, None] + centre @ centre
    step = max(1, _COPIED_VALUES // len(X))

    def share(thread: int) -> np.ndarray:
        total = np.zeros((len(X), len(X)))
        for start in range(thread * step, X.shape[1], team.size * step):
            columns = X[:, start : start + step] - centre[start : start + step]
            total += columns @ columns.T
        return total

    return sum(team.map(share, range(min(team.size, -(-X.shape[1] // step)))))  # type: ignore[return-value]
