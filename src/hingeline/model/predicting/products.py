"""Any kind of matrix, cut into runs of rows and made ready for X·W, with no compiled kernel to load."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse, like, namespace

_FEW_VALUES = 2**16  # too few to repay a copy of W
_RUN_SCORES = 2**17
_RUN_VALUES = 2**22  # short tasks, so that Ctrl-C is prompt
_LEAST_RUN = 450  # rows, to repay BLAS's copy of W
_THREADED_WORK = 2**25  # less takes about as long as starting threads
_SPARSE_COST = 4  # of a stored value, in dense ones
_DEVICE_BLOCK_VALUES = 2**25


def by_runs(work: Callable[[Any, int], np.ndarray], X: Any, n_outputs: int, n_jobs: int | None) -> np.ndarray:
    """`work(run, its first row)` for runs of X's rows, joined. A run's scores fit in the cache."""
    n_rows, on_host = X.shape[0], isinstance(X, np.ndarray) or is_sparse(X)
    if not on_host:
        X = X.detach() if hasattr(X, "detach") else X
        step = max(1, _DEVICE_BLOCK_VALUES // (X.shape[1] + n_outputs))
        return np.concatenate([work(rows_of(X, start, step), start) for start in range(0, n_rows, step)])
    n_values = X.size * (_SPARSE_COST if is_sparse(X) else 1)
    # Handling a row costs about as much as 16 values, and reading a value as much as 8 outputs.
    if (n_values + 16 * n_rows) * (n_outputs + 8) < _THREADED_WORK:
        return work(X, 0)
    from hingeline.base.threads import team

    blank = work(rows_of(X, 0, 0), 0)
    result = np.empty((n_rows, *blank.shape[1:]), blank.dtype)
    with team(n_jobs) as threads:
        longest = max(_LEAST_RUN, min(_RUN_SCORES // n_outputs, n_rows * _RUN_VALUES // max(n_values, 1)))
        step = -(-n_rows // (threads.size * -(-n_rows // (threads.size * longest))))  # equal shares

        def fill(start: int) -> None:
            result[start : start + step] = work(rows_of(X, start, step), start)

        threads.map(fill, range(0, n_rows, step))
    return result


def rows_of(X: Any, start: int, count: int) -> Any:
    """Up to `count` rows, of a CSR matrix if X is sparse."""
    stop = min(start + count, X.shape[0])
    if not is_sparse(X):
        return X[start:stop, :]
    # Slicing, and the constructor too, would copy the values.
    run, indptr = type(X)((stop - start, X.shape[1]), dtype=X.dtype), X.indptr[start : stop + 1]
    stored = slice(indptr[0], indptr[-1])
    run.data, run.indices, run.indptr = X.data[stored], X.indices[stored], indptr - indptr[0]
    return run


def operands(X: Any, coef: Any) -> tuple[Any, Any]:
    """X, and W = coefᵀ, as `matrix.product` wants them."""
    if is_sparse(coef):
        return X.tocsr() if is_sparse(X) else X, coef.T.tocsr()
    coef = np.asarray(coef, np.float64)
    if isinstance(X, np.ndarray):
        return X, coef.T if X.size <= _FEW_VALUES else np.ascontiguousarray(coef.T)
    if not is_sparse(X):
        return X, like(np.array(coef.T), X, namespace(X).float64)
    X = X.tocsr()
    if X.shape[0] == 1:
        return X.data[None], coef.T[X.indices]
    if X.nnz < X.shape[1] // 8:  # few rows: gather their weights instead of transposing all of them
        X, coef = type(X)((X.data, np.arange(X.nnz), X.indptr), (X.shape[0], X.nnz)), coef[:, X.indices]
    return X, np.ascontiguousarray(coef.T)
