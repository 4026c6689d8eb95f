"""Dense rows times a few columns, and the transpose. BLAS spends half of such a product on repacking X.

Both kernels keep ten registers of sums, for five columns at a time, and read X where it lies.
"""

from typing import Any

import numpy as np

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.lanes import (
    aligned_empty,
    converted,
    load,
    prefetch_lanes,
    register_bytes,
    store,
    total,
    unchecked,
    zeros,
)

_GROUP = 5
_SLAB = 32  # rows that stay in the nearest caches while each group of columns passes over them


def times(X: np.ndarray, W: np.ndarray, b: np.ndarray) -> np.ndarray:
    """X·W + b, in the precision of W. X is in C order."""
    width, out = (0,) * (register_bytes() // W.itemsize), np.empty((len(X), W.shape[1]), W.dtype)
    _times(_read_only(X), _padded(W.T), b.astype(W.dtype), out, width, unchecked(width))
    return out


def transposed_times(X: np.ndarray, G: np.ndarray) -> np.ndarray:
    """Xᵀ·G, in the precision of G."""
    width, out = (
        (0,) * (2 * register_bytes() // G.itemsize),
        _padded(np.zeros((G.shape[1], X.shape[1]), G.dtype)),
    )
    _add_transposed_times(_read_only(X), np.ascontiguousarray(G), out, width, unchecked(width))
    return out[: G.shape[1]].T


def _groups(count: int) -> int:
    return -(-count // _GROUP) * _GROUP


def _padded(rows: np.ndarray) -> np.ndarray:
    padded = aligned_empty((_groups(len(rows)), rows.shape[1]), rows.dtype)
    padded[: len(rows)], padded[len(rows) :] = rows, 0
    return padded


def _read_only(X: np.ndarray) -> np.ndarray:
    """One signature for the kernels, whatever the user's array allows."""
    view = np.asarray(X).view()
    view.flags.writeable = False
    return view


@bare_inline
def _group_at(array: Any, first: int, column: int, width: Any) -> Any:
    return (
        load(array, first, column, width),
        load(array, first + 1, column, width),
        load(array, first + 2, column, width),
        load(array, first + 3, column, width),
        load(array, first + 4, column, width),
    )


@bare_inline
def _plus(sums: Any, x: Any, w: Any) -> Any:
    return sums[0] + x * w[0], sums[1] + x * w[1], sums[2] + x * w[2], sums[3] + x * w[3], sums[4] + x * w[4]


@bare_inline
def _plus_rows(sums: Any, X: Any, rows: Any, W: Any, first: int, column: int, width: Any) -> Any:
    """A pair of rows shares the loads of W."""
    x, other, w = (
        converted(load(X, rows[0], column, width), W),
        converted(load(X, rows[1], column, width), W),
        _group_at(W, first, column, width),
    )
    return _plus(sums[0], x, w), _plus(sums[1], other, w)


@bare_kernel
def _times(X: Any, W: Any, b: Any, out: Any, width: Any, whole: Any) -> None:
    """W is transposed."""
    (n_rows, n_features), zero = X.shape, zeros(W, width)
    rest = n_features - n_features % len(width)
    pace = -(-len(width) * _GROUP // len(W))  # so that memory is busy during every group
    for row in range(0, n_rows, 2):
        rows, ahead = (row, min(row + 1, n_rows - 1)), (row + _SLAB) * n_features
        for first in range(0, len(W), _GROUP):
            sums = (zero, zero, zero, zero, zero), (zero, zero, zero, zero, zero)
            for column in range(0, rest, len(width)):
                prefetch_lanes(X, ahead, width)
                prefetch_lanes(X, ahead + n_features, width)
                ahead += pace
                sums = _plus_rows(sums, X, rows, W, first, column, whole)
            if rest < n_features:
                sums = _plus_rows(sums, X, rows, W, first, rest, width)
            for side in range(2):
                s0, s1, s2, s3, s4 = sums[1] if side else sums[0]
                scores, totals = (
                    out[rows[1] if side else rows[0]],
                    (total(s0), total(s1), total(s2), total(s3), total(s4)),
                )
                for place in range(min(_GROUP, len(b) - first)):
                    scores[np.uint64(first + place)] = totals[place] + b[np.uint64(first + place)]


@bare_inline
def _add_strip(X: Any, G: Any, rows: Any, out: Any, first: int, column: int, width: Any) -> None:
    """Two registers' worth of X's columns, over some rows. G's last column stands in for those it lacks."""
    sums, ahead = _group_at(out, first, column, width), rows[1] * X.shape[1] + column * _SLAB
    k0, last = np.uint64(first), G.shape[1] - 1
    k1, k2 = np.uint64(min(first + 1, last)), np.uint64(min(first + 2, last))
    k3, k4 = np.uint64(min(first + 3, last)), np.uint64(min(first + 4, last))
    for row in range(rows[0], rows[1]):
        prefetch_lanes(X, ahead, width)
        g = G[np.uint64(row)]
        sums = _plus(sums, converted(load(X, row, column, width), out), (g[k0], g[k1], g[k2], g[k3], g[k4]))
        ahead += len(width)
    store(out, first, column, sums[0])
    store(out, first + 1, column, sums[1])
    store(out, first + 2, column, sums[2])
    store(out, first + 3, column, sums[3])
    store(out, first + 4, column, sums[4])


@bare_kernel
def _add_transposed_times(X: Any, G: Any, out: Any, width: Any, whole: Any) -> None:
    """`out` is transposed."""
    n_rows, n_features = X.shape
    rest = n_features - n_features % len(width)
    for start in range(0, n_rows, _SLAB):
        rows = start, min(start + _SLAB, n_rows)
        for column in range(0, n_features, len(width)):
            for first in range(0, len(out), _GROUP):
                if column < rest:
                    _add_strip(X, G, rows, out, first, column, whole)
                else:
                    _add_strip(X, G, rows, out, first, column, width)
