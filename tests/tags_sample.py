import numpy as np
from scipy import sparse


def tagged(n_rows, n_features, n_labels, seed=0):
    """Sparse rows of unit length, and a 0/1 matrix whose labels run from common to rare."""
    random = np.random.default_rng(seed)
    X = sparse.random_array((n_rows, n_features), density=min(0.4, 8 / n_features), rng=random).toarray()
    X[:, 0] += 0.1
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    scores = X @ random.standard_normal((n_features, n_labels)) + 0.3 * random.standard_normal(
        (n_rows, n_labels)
    )
    counts = np.maximum(2, 0.4 * n_rows / np.arange(1, n_labels + 1))
    return sparse.csr_array(X), (np.argsort(np.argsort(-scores, axis=0), axis=0) < counts).astype(int)
