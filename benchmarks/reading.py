"""Each reader of numbers against its fastest peer: python -m benchmarks.reading [job ...]

Files are in the disk's cache, and the process has read enough to use the compiled LIBSVM scanner.
startup.py times a first read.
"""

import bz2
import gzip
import lzma
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from isal import igzip
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from benchmarks.datasets import DATA, FASHION, LIBSVM
from benchmarks.duel import SIZES, duel, main
from hingeline.readers.arrays import read_arrays
from hingeline.recipes.matrix import MatrixRecipe

CODECS = {"": None, ".gz": gzip, ".bz2": bz2, ".xz": lzma}
FOLDER = tempfile.TemporaryDirectory()


def scratch(name):
    return Path(FOLDER.name) / name


def title(name, path):
    return f"{name}, {path.stat().st_size / 1e6:.3g} MB"


def opened(path):
    return (CODECS.get(path.suffix) or Path).open(path, "rb")


def decompression(path):
    def read():
        with igzip.open(path) if path.suffix == ".gz" else opened(path) as file:
            while file.read(2**20):
                pass

    return ("decompression", read) if CODECS.get(path.suffix) else None


def same(ours, theirs):
    assert ours.shape == theirs.shape and not (ours != theirs).sum()


def race_libsvm(name, path):
    def peer():
        with opened(path) as file:
            return load_svmlight_file(file)[0]

    peers = {"load_svmlight_file": peer}
    return duel(title(name, path), lambda: MatrixRecipe.learn(path)[1].X, peers, same, decompression(path))


def libsvm():
    rng, plain = np.random.default_rng(0), scratch("rows.svm")
    words = sparse.random_array((4000, 30_000), density=0.002, rng=rng, format="csr")
    words.data = words.data.round(5)
    for name, X, suffixes in (("sparse", words, CODECS), ("16 digits", rng.normal(size=(800, 200)), [""])):
        dump_svmlight_file(X, np.arange(X.shape[0]) % 5, str(plain), zero_based=False)
        text = plain.read_bytes()
        for suffix in suffixes:
            content, path = CODECS[suffix].compress(text) if suffix else text, scratch(f"rows.svm{suffix}")
            for size in SIZES:
                path.write_bytes(content * size)  # compressed streams can be joined, too
                yield race_libsvm(f"LIBSVM{suffix}, {name}", path)


def race_array(name, path, peers, floor=None):
    """Each side then looks at every value, since mapping a file reads nothing."""

    def seen(read):
        X = read(path)
        X.max() if isinstance(X, np.ndarray) else X.data.max()
        return X

    peers = {name: partial(seen, read) for name, read in peers.items()}
    return duel(title(name, path), lambda: seen(lambda path: read_arrays(path)[0]), peers, same, floor)


def numpy():
    def load_npz(path):
        with np.load(path) as arrays:
            return arrays["X"]

    for size in SIZES:
        rng = np.random.default_rng(0)
        X = rng.random((10_000 * size, 300), np.float32)
        np.save(path := scratch("X.npy"), X)
        peers = {"np.load": np.load, "np.load, mapped": partial(np.load, mmap_mode="r")}
        yield race_array("npy", path, peers, ("looking at the values", X.max))
        np.savez(path := scratch("X.npz"), X=X)
        yield race_array("npz", path, {"np.load": load_npz}, ("a copy in memory", X.copy))
        np.savez_compressed(path, X=X[: 1500 * size])
        yield race_array("npz, compressed", path, {"np.load": load_npz})
        sparse.save_npz(
            path, sparse.random_array((2000 * size, 30_000), density=0.003, rng=rng, format="csr")
        )
        yield race_array("npz, sparse", path, {"load_npz": sparse.load_npz})


def race_idx(name, path, side):
    def by_hand(path):
        if path.suffix != ".gz":
            return np.fromfile(path, np.uint8, offset=16).reshape(-1, side, side)
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16).reshape(-1, side, side)

    return race_array(name, path, {"NumPy, by hand": by_hand}, decompression(path))


def idx():
    rng = np.random.default_rng(0)
    pixels = (rng.normal(size=(10_000, 24, 24)).cumsum(axis=2) * 30).clip(0, 255).astype(np.uint8).tobytes()
    for suffix, pack in (("", bytes), (".gz", partial(gzip.compress, compresslevel=6))):
        content, path = pack(pixels), scratch(f"images-ubyte{suffix}")
        for size in SIZES:
            header = np.array([0x0803, 10_000 * size, 24, 24], ">u4").tobytes()
            path.write_bytes(pack(header) + content * size)
            yield race_idx(f"IDX{suffix}", path, 24)


def real():
    for name in ("20news", "a9a", "letter"):
        with opened(DATA / "libsvm" / LIBSVM[name][0]) as file:
            scratch("rows.svm").write_bytes(file.read())
        yield race_libsvm(f"{name}, decompressed", scratch("rows.svm"))
    yield race_idx("Fashion-MNIST", FASHION / "train-images-idx3-ubyte.gz", 28)


if __name__ == "__main__":
    with FOLDER:
        main([libsvm, numpy, idx, real])
