"""The few things done to a block's X. Only here do dense and sparse differ."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline.base.arrays import Array, is_sparse, like, namespace
from hingeline.base.threads import Team

# With this few classes, NumPy's sums along a row are slow unless the scores are stored by column.
FEW_COLUMNS = 32
# OpenBLAS multiplies without first repacking X, at twice the speed, below this many multiplications.
_UNPACKED_WORK = 900_000
SLAB = 128  # rows; runs of a multiple of this divide into equal slabs for those products
_CACHED_VALUES = 1 << 16  # a converted copy of this many stays in the cache
_MOSTLY_ZEROS = 0.1  # a stored value costs about ten dense ones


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


def product(X: Array, W: Array) -> Array:
    """X·W in the precision of W, where X lives. A large X on the host is never converted whole."""
    if isinstance(X, np.ndarray) and X.size <= min(_CACHED_VALUES, _UNPACKED_WORK // W.shape[1]):
        return np.asarray(X, dtype=W.dtype) @ W
    if is_sparse(X):
        return X @ W
    if not isinstance(X, np.ndarray):
        return namespace(X).astype(X, W.dtype, copy=False) @ W
    if X.dtype == W.dtype and (slab := _slab_rows(X, W.shape[1])):
        return (X.reshape(-1, slab, X.shape[1]) @ W).reshape(X.shape[0], -1)
    step = min(_UNPACKED_WORK // W.size, _CACHED_VALUES // len(W) if X.dtype != W.dtype else len(X))
    if step < FEW_COLUMNS or (W.shape[1] > 2 * FEW_COLUMNS and X.dtype == W.dtype):
        # BLAS will copy W, so take enough rows to repay that
        step = len(X) if X.dtype == W.dtype else max(FEW_COLUMNS, 2 * W.shape[1])
    result = np.empty((len(X), W.shape[1]), W.dtype)
    for start in range(0, len(X), step):
        np.matmul(np.asarray(X[start : start + step], dtype=W.dtype), W, out=result[start : start + step])
    return result


def scores(X: Array, W: Array, b: Array, compiled: bool = False) -> Array:
    """X·W + b, laid out for the losses. `compiled` says that the whole job repays loading kernels."""
    if compiled and _is_thin_product(X, W.shape[1]):
        from hingeline.data import thin_products

        return thin_products.times(X, W, b)
    result = product(X, W) if compiled else by_columns_if_few(product(X, W))
    result += b
    return result


def by_columns_if_few(scores: Array) -> Array:
    is_few = isinstance(scores, np.ndarray) and scores.shape[1] <= FEW_COLUMNS
    return np.asfortranarray(scores) if is_few else scores


def ready(X: Array, bits: int, n_columns: int, compiled: bool) -> Array:
    """X for its products with so many columns in that precision. Kernels convert as they go."""
    return X if compiled and _is_thin_product(X, n_columns) else in_precision(X, bits)


def scores_of_rows(X: Array, rows: np.ndarray, W: Array, b: Array) -> Array:
    """Picking sparse rows costs more than scoring them all."""
    return scores(X, W, b)[rows] if is_sparse(X) else product(some_rows(X, rows), W) + b


def zero_scores(X: Array, W: Array) -> Array:
    return namespace(W).zeros((X.shape[0], W.shape[1]), dtype=W.dtype, device=W.device)


class TransposedProduct:
    """Xᵀ·G, summed over runs of rows."""

    def __init__(self, compiled: bool = False) -> None:
        self.total: Array = None
        self._compiled = compiled

    def add(self, X: Array, G: Array) -> None:
        if is_sparse(X):
            if self.total is None:
                self.total = np.zeros((X.shape[1], G.shape[1]), G.dtype)
            X.add_transposed_times(G, self.total)
            return
        if self._compiled and _is_thin_product(X, G.shape[1]):
            from hingeline.data import thin_products

            term = thin_products.transposed_times(X, G)
        elif slab := _slab_rows(X, G.shape[1]):
            slabs = np.ascontiguousarray(G).reshape(-1, slab, G.shape[1]).mT
            term = (slabs @ X.reshape(-1, slab, X.shape[1])).sum(axis=0).T
        else:
            term = X.T @ G
        if self.total is None:
            self.total = in_precision(term, 64)
        else:
            self.total += term


def some_rows(X: Array, rows: np.ndarray) -> Array:
    """A copy of these rows, stored as X is."""
    if is_sparse(X):
        return X.take(rows)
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


def some_columns(X: Array, columns: np.ndarray) -> Array:
    """A dense copy in float64."""
    if is_sparse(X):
        return X.dense_rows(np.arange(X.shape[0]), np.float64, columns)
    xp = namespace(X)
    return in_precision(xp.take(X, like(columns, X, xp.int64), axis=1), 64)


def centred(X: Array, centre: np.ndarray, bits: int) -> np.ndarray:
    """X less `centre`, dense and in C order on the host. It is X itself if that is already so."""
    dtype = np.dtype(f"f{bits // 8}")
    if is_sparse(X):
        X = dense_rows(X, np.arange(X.shape[0]), 64)
    elif X.dtype == dtype and X.flags.c_contiguous and not centre.any():
        return X
    return np.subtract(X, centre, out=np.empty(X.shape, dtype), casting="same_kind")


def walkable(
    X: Array, centre: Callable[[], np.ndarray], bits: int
) -> tuple[Array, tuple[Any, Any, Any], np.ndarray | None]:
    """X for a kernel that walks its rows, as a matrix and as CSR's three arrays, and what was taken from it.

    Dense rows are centred, and have None for indices.
    """
    if is_sparse(X):
        return X, X.lean_arrays, None
    X = np.require(centred(X, centre(), bits), requirements=("W", "E"))  # one signature for the kernels
    return X, (X.reshape(-1), None, np.arange(len(X) + 1) * X.shape[1]), centre()


def sparse_columns(X: Array, columns: np.ndarray, team: Team) -> Array:
    """A sparse copy of these columns of an X on the host."""
    if is_sparse(X):
        return X.columns(columns, team)
    from scipy.sparse import csr_array

    from hingeline.data.csr import Csr

    return Csr.of(csr_array(X[:, columns].astype(float)))


def is_mostly_zeros(X: Array) -> bool:
    """Of an X on the host. A dense one is judged by a few hundred of its rows."""
    if is_sparse(X):
        return True
    sample = X[:: 1 + len(X) // 256]
    return bool(np.count_nonzero(sample) < _MOSTLY_ZEROS * sample.size)


def is_binary(X: Array) -> bool:
    """Whether X is known to be its own square."""
    return is_sparse(X) and X.is_binary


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


def _is_thin_product(X: Array, n_columns: int) -> bool:
    on_host = isinstance(X, np.ndarray) and X.flags.c_contiguous and X.flags.aligned
    return on_host and X.dtype in (np.float32, np.float64) and 1 < n_columns <= FEW_COLUMNS


def _slab_rows(X: Array, n_columns: int) -> int:
    """Rows in each of the equal slabs that X is best multiplied in, or 0 to multiply it whole."""
    if not (isinstance(X, np.ndarray) and X.flags.c_contiguous and 1 < n_columns <= FEW_COLUMNS):
        return 0
    slab = min(SLAB, 1 << (_UNPACKED_WORK // (X.shape[1] * n_columns) or 1).bit_length() - 1)
    return slab if slab >= 8 and X.shape[0] % slab == 0 and n_values(X) * n_columns > _UNPACKED_WORK else 0
