"""Scores from weights that are mostly 0, as those of many tags are."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hingeline.base.arrays import is_sparse, to_host
from hingeline.base.jit import bare_kernel
from hingeline.data.checks import check_matrix
from hingeline.data.csr_kernels import entries_of


def sparse_product(X: Any, W: Any) -> np.ndarray:
    """X·W in float64, for a CSR W. SciPy would convert all of W, and give a sparse result that is full."""
    X = check_matrix(X) if is_sparse(X) and X.shape[0] else csr_array(X if is_sparse(X) else to_host(X))
    rows = np.array(X.data, np.float64), X.indices.astype(np.uint64), X.indptr.astype(np.int64)
    scores = np.zeros((X.shape[0], W.shape[1]))
    _add_products(rows, (W.data, W.indices.view(f"u{W.indices.itemsize}"), W.indptr), scores)
    scores[np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(rows[0])), "right") - 1] = np.nan
    return scores


@bare_kernel
def _add_products(rows: Any, W: Any, scores: Any) -> None:
    (values, features, starts), (weights, outputs, firsts) = rows, W
    for row in range(len(scores)):
        line = scores[row]
        for entry in entries_of(starts, row):
            value = values[entry]
            for place in entries_of(firsts, np.int64(features[entry])):
                line[outputs[place]] += value * weights[place]
