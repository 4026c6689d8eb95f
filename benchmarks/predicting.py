"""Labels and probabilities against scikit-learn: python -m benchmarks.predicting [job ...]

Both sides get the same random weights. The peer's have the precision of X, as after its own fit, so on
float32 data it works in float32, where our results are those of float64.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets import load
from benchmarks.duel import SIZES, duel, main
from hingeline.fitted import Fitted
from hingeline.model import Model
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.settings import Settings


def race(name, X, n_classes):
    rng, classes = np.random.default_rng(0), np.arange(n_classes)
    W = rng.normal(0, 0.1, (X.shape[1], 1 if n_classes == 2 else n_classes)).astype(X.dtype)
    b = rng.normal(0, 0.1, W.shape[1]).astype(X.dtype)
    peer = LogisticRegression()
    peer.classes_, peer.coef_, peer.intercept_ = classes, W.T, b
    fitted = Fitted(Settings(), classes, W.T.astype(float), b.astype(float), 0.0, 0.0, 0, "", sharpness=1.0)
    model = Model(fitted, MatrixRecipe(X.shape[1]))

    def same_labels(ours, theirs):
        assert np.mean(ours == theirs) > 0.999

    def same_probabilities(ours, theirs):
        np.testing.assert_allclose(ours[:1000], theirs[:1000], atol=1e-4)

    job = f"{name} {X.shape[0]:,} × {X.shape[1]:,} {X.dtype}, {n_classes:,} classes"
    for method, check in (("predict", same_labels), ("predict_proba", same_probabilities)):
        ours, theirs = (partial(getattr(side, method), X) for side in (model, peer))
        floor = ("the peer's product", lambda: X @ W)
        yield duel(f"{job}: {method}", ours, {"scikit-learn": theirs}, check, floor, budget=0.15)


def made_up(name, n_rows, n_features, dtype, n_classes):
    for size in SIZES:
        X = np.random.default_rng(0).random((n_rows * size, n_features), dtype)
        yield from race(name, X, n_classes)


def dense():
    yield from made_up("dense", 20_000, 300, np.float32, 12)
    yield from made_up("dense", 20_000, 200, np.float64, 7)
    yield from made_up("dense", 100_000, 40, np.float64, 2)


def many():
    yield from made_up("dense", 2_000, 512, np.float32, 600)
    yield from made_up("dense", 5_000, 128, np.float64, 150)


def sparse():
    n_features, row_length = 60_000, 80
    for n_classes in (2, 30):
        for size in SIZES:
            rng, n_values = np.random.default_rng(0), 10_000 * size * row_length
            words = rng.permutation(n_features).astype(np.int32)[rng.zipf(1.1, n_values) % n_features]
            starts = np.arange(0, n_values + 1, row_length, dtype=np.int32)
            X = csr_array((rng.random(n_values), words, starts), (len(starts) - 1, n_features))
            X.sum_duplicates()
            yield from race("sparse", X, n_classes)


def real():
    for name in ("letter", "fashion", "20news"):
        X, y = load(name, test=True)
        for rows in (1, None):
            yield from race(name, X[:rows], len(np.unique(y)))


if __name__ == "__main__":
    main([dense, many, sparse, real])
