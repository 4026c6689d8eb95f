"""The data that the benchmarks read. docs/benchmarks.md says where each set comes from."""

import bz2
import gzip
import lzma
import os
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("HINGELINE_DATA", "data"))
FASHION = Path(os.environ.get("HINGELINE_FASHION", "/usr/share/datasets/fashion-mnist"))
SCRATCH = Path(tempfile.gettempdir()) / "hingeline-benchmarks"

LIBSVM = {
    "20news": ("20news.train.svm.xz", "20news.test.svm.xz", 130_107),
    "banking77": ("banking77.train.svm.xz", "banking77.test.svm.xz", 23_608),
    "a9a": ("a9a.bz2", "a9a.t.bz2", 123),
    "letter": ("letter.scale.bz2", "letter.scale.t.bz2", 16),
    "svmguide1": ("svmguide1", "svmguide1.t", 4),
    "heart_scale": ("heart_scale", "heart_scale", 13),
}
WITH_TEST_SETS = {"fashion", "caltech", *LIBSVM} - {"heart_scale"}


@cache
def load(name, test=False):
    """X and y of "fashion", "caltech" (the embeddings) or a key of LIBSVM."""
    if name == "fashion":
        part = "t10k" if test else "train"
        pixels = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes())
        X = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784) / np.float32(255)
        return X, np.frombuffer(labels, np.uint8, offset=8).astype(int)
    if name == "caltech":
        with np.load(DATA / f"embeddings/caltech101-dinov2-{'test' if test else 'train'}.npz") as arrays:
            return arrays["X"], arrays["y"]
    from sklearn.datasets import load_svmlight_file

    path = DATA / "libsvm" / LIBSVM[name][test]
    with {".xz": lzma.open, ".bz2": bz2.open}.get(path.suffix, open)(path, "rb") as file:
        X, y = load_svmlight_file(file, n_features=LIBSVM[name][2])
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # the peers refuse int64
    return X, y.astype(int)


def unpacked(archive, kind="images"):
    """The folder of an archive in DATA/kind, unpacked once into a scratch folder."""
    folder = SCRATCH / archive.split(".")[0]
    if not folder.exists():
        with tarfile.open(DATA / kind / archive) as tar:
            tar.extractall(SCRATCH, filter="data")
    return folder
