"""Reading files and predicting, against scikit-learn. Run: python -m benchmarks.reading [job ...]"""

import gzip
import shutil
import sys
from functools import partial

import numpy as np
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets import DATA, FASHION, LIBSVM, SCRATCH, load
from benchmarks.timing import best_time, print_table
from hingeline.fitted import Fitted
from hingeline.model import Model
from hingeline.readers.files import open_input
from hingeline.readers.idx import read_idx
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.settings import Settings


def plain_file(name, copies=1):
    """Decompressed, so that the race is between parsers and not between calls to the same codec."""
    path = SCRATCH / f"{name}-{copies}.svm"
    SCRATCH.mkdir(exist_ok=True)
    with path.open("wb") as file:
        for _ in range(copies):
            with open_input(DATA / "libsvm" / LIBSVM[name][0]) as source:
                shutil.copyfileobj(source, file)
    return path


def race_libsvm(path):
    """In a process that has read enough to switch to the compiled scanner. startup.py times a first read."""
    ours, (_, examples) = best_time(lambda: MatrixRecipe.learn(path), budget=4, most=100)
    peer, (X, y) = best_time(lambda: load_svmlight_file(path))
    assert abs(X - examples.X).max() == 0 and (y == examples.y).all()
    path.unlink()
    return ours, "load_svmlight_file", peer


def libsvm(name, copies=1):
    return race_libsvm(plain_file(name, copies))


def long_numbers():
    """Dense rows with 16 digits a value, as scikit-learn writes them."""
    path = SCRATCH / "long-numbers.svm"
    SCRATCH.mkdir(exist_ok=True)
    dump_svmlight_file(np.random.default_rng(0).normal(size=(4000, 250)), np.arange(4000) % 5, str(path))
    return race_libsvm(path)


def idx():
    path = FASHION / "train-images-idx3-ubyte.gz"

    def by_hand():
        with gzip.open(path) as file:
            return np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 28, 28)

    ours, images = best_time(lambda: read_idx(path))
    peer, expected = best_time(by_hand)
    assert np.array_equal(images, expected)
    return ours, "gzip and frombuffer", peer


def predict(name, rows=None):
    """Both sides get the same weights. They are random, since their values do not change the time."""
    X, y = load(name, test=True)
    X, classes = X[:rows], np.unique(y)
    coef = np.random.default_rng(0).normal(size=(X.shape[1], len(classes))).astype(X.dtype).T
    intercept = np.zeros(len(classes), X.dtype)
    other = LogisticRegression()
    other.classes_, other.coef_, other.intercept_ = classes, coef, intercept
    fitted = Fitted(Settings(), classes, coef.astype(float), intercept.astype(float), 0.0, 0.0, 0, "none")
    model = Model(fitted, MatrixRecipe(X.shape[1]))
    most = 300 if rows == 1 else 30
    ours, labels = best_time(lambda: model.predict(X), most=most)
    peer, expected = best_time(lambda: other.predict(X), most=most)
    assert np.mean(labels == expected) > 0.999
    return ours, "LogisticRegression.predict", peer


JOBS = {
    **{f"read-{name}": partial(libsvm, name) for name in LIBSVM},
    "read-20news-x10": partial(libsvm, "20news", 10),
    "read-long-numbers": long_numbers,
    "read-idx": idx,
    **{f"predict-one-{name}": partial(predict, name, 1) for name in ("letter", "fashion", "20news")},
    **{f"predict-all-{name}": partial(predict, name) for name in ("letter", "fashion", "20news")},
}


def row(name):
    ours, peer_name, peer = JOBS[name]()
    return name, f"{1000 * ours:.3f} ms", peer_name, f"{1000 * peer:.3f} ms", f"{peer / ours:.1f}×"


if __name__ == "__main__":
    print_table(["job", "Hingeline", "peer", "its time", "ratio"], map(row, sys.argv[1:] or JOBS))
