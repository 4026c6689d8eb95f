"""The few things done to a block's X. Only here do dense and sparse differ."""

from typing import Any

import numpy as np

from hingeline.arrays import Array, is_sparse, like, namespace

# With this few classes, NumPy's sums along a row are slow unless the scores are stored by column.
_FEW_COLUMNS = 32
# OpenBLAS multiplies without first repacking X, at twice the speed, below this many multiplications.
_UNPACKED_WORK = 900_000


def n_values(X: Array) -> int:
    return X.nnz if is_sparse(X) else X.shape[0] * X.shape[1]


def in_precision(X: Array, bits: int) -> Array:
    """X ready for products in that precision. Sparse kernels convert as they go."""
    if is_sparse(X):
        return X
    xp = namespace(X)
    if xp is np and X.dtype == np.float16 and _is_run_of_large_array(X):
        from hingeline.data.halves import widened

        X = widened(X)
    return xp.astype(X, float_type(X, bits), copy=False)


def _is_run_of_large_array(X: np.ndarray) -> bool:
    """Large enough to repay loading a kernel. A base with no `nbytes` is a mapped file."""
    return X.base is not None and X.flags.c_contiguous and getattr(X.base, "nbytes", np.inf) >= 1 << 25


def float_type(X: Array, bits: int) -> Any:
    xp = namespace(X)
    return xp.float32 if bits == 32 else xp.float64


def scores(X: Array, W: Array, b: Array) -> Array:
    """X·W + b"""
    if is_sparse(X):
        product = X.times(W)
    elif slab := _slab_rows(X, W.shape[1]):
        product = (X.reshape(-1, slab, X.shape[1]) @ W).reshape(X.shape[0], -1)
    else:
        product = X @ W
    if isinstance(product, np.ndarray) and W.shape[1] <= _FEW_COLUMNS:
        product = np.asfortranarray(product)
    product += b
    return product


def zero_scores(X: Array, W: Array) -> Array:
    """Zeros, laid out as `scores` are."""
    xp, shape = namespace(W), (X.shape[0], W.shape[1])
    if xp is np and shape[1] <= _FEW_COLUMNS:
        return np.zeros(shape, W.dtype, order="F")
    return xp.zeros(shape, dtype=W.dtype, device=W.device)


class TransposedProduct:
    """Xᵀ·G, summed over runs of rows."""

    def __init__(self) -> None:
        self.total: Array = None

    def add(self, X: Array, G: Array) -> None:
        if is_sparse(X):
            if self.total is None:
                self.total = np.zeros((X.shape[1], G.shape[1]), G.dtype)
            X.add_transposed_times(G, self.total)
            return
        if slab := _slab_rows(X, G.shape[1]):
            slabs = np.ascontiguousarray(G).reshape(-1, slab, G.shape[1]).mT
            product = (slabs @ X.reshape(-1, slab, X.shape[1])).sum(axis=0).T
        else:
            product = X.T @ G
        if self.total is None:
            self.total = in_precision(product, 64)
        else:
            self.total += product


def some_rows(X: Array, rows: np.ndarray) -> Array:
    """A copy of these rows, stored as X is."""
    if is_sparse(X):
        return X.of(X.tocsr()[rows])
    xp = namespace(X)
    if xp is np and not X.flags.c_contiguous:  # `take` would copy all of it first
        return X[rows]
    return xp.take(X, like(rows, X, xp.int64), axis=0)


def dense_rows(X: Array, rows: np.ndarray, bits: int, columns: np.ndarray | None = None) -> Array:
    """A new dense array of these rows, and of all the columns or these."""
    if is_sparse(X):
        return X.dense_rows(rows, float_type(X, bits), columns)
    xp, X = namespace(X), some_rows(X, rows)
    return in_precision(X if columns is None else xp.take(X, like(columns, X, xp.int64), axis=1), bits)


def squared(X: Array) -> Array:
    """Each value's square."""
    return X.squared() if is_sparse(X) else X * X


def moments(X: Array, weights: Array, origin: np.ndarray) -> tuple[Array, Array]:
    """Σ w·(x − origin) and Σ w·(x − origin)² for each column."""
    if is_sparse(X):
        return X.moments(weights, origin)
    X = in_precision(X, 32 if X.dtype == float_type(X, 32) and n_values(X) > 100_000 else 64)
    offsets, weights = X - like(origin, X), like(weights, X)
    first = weights @ offsets
    offsets *= offsets
    return in_precision(first, 64), in_precision(weights @ offsets, 64)


def _slab_rows(X: Array, n_columns: int) -> int:
    """Rows in each of the equal slabs that X is best multiplied in, or 0 to multiply it whole."""
    if not (isinstance(X, np.ndarray) and X.flags.c_contiguous and 1 < n_columns <= _FEW_COLUMNS):
        return 0
    slab = min(128, 1 << (_UNPACKED_WORK // (X.shape[1] * n_columns) or 1).bit_length() - 1)
    return slab if slab >= 8 and X.shape[0] % slab == 0 and n_values(X) * n_columns > _UNPACKED_WORK else 0
