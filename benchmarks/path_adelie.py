"""adelie's side of path.py: reads a folder's arrays, writes the weights there and prints the seconds."""

import os
import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse

folder, tol = Path(sys.argv[1]), float(sys.argv[2])
y, lambdas, values = (np.fromfile(folder / name) for name in ("y", "lambdas", "values"))
if (folder / "rows").exists():
    rows, starts = (np.fromfile(folder / name).astype(np.int32) for name in ("rows", "starts"))
    X, wrap = sparse.csc_matrix((values, rows, starts), (len(y), len(starts) - 1)), adelie.matrix.sparse
else:
    X, wrap = values.reshape(-1, len(y)).T, adelie.matrix.dense
times = []
for threads in {1, os.cpu_count()}:
    began = time.perf_counter()
    options = {"tol": tol, "irls_tol": tol, "early_exit": False, "progress_bar": False, "n_threads": threads}
    state = adelie.grpnet(wrap(X, n_threads=threads), adelie.glm.binomial(y), lmda_path=lambdas, **options)
    times.append(time.perf_counter() - began)
theta = sparse.hstack([sparse.csr_matrix(state.intercepts[:, None]), state.betas]).tocoo()
np.array([theta.row, 0 * theta.row, theta.col, theta.data], float).tofile(folder / "weights")
print(min(times))
