"""Each reader against its fastest peer: python -m benchmarks.reading [job ...]

Files are in the disk's cache, and the process has read enough to use the compiled LIBSVM scanner.
startup.py times a first read.
"""

import ast
import bz2
import gzip
import json
import lzma
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_files, load_svmlight_file
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.datasets import DATA, FASHION, LIBSVM
from benchmarks.duel import SIZES, duel, main
from hingeline.readers.arrays import read_arrays, read_labels
from hingeline.readers.tables import read_table
from hingeline.readers.text.sources import open_texts
from hingeline.recipes.image_labels import Labelling, labelled_images
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.recipes.parquet import ParquetRecipe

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


def race(name, ours, peers):
    """Each side gives the number of rows that it read."""

    def agree(found, theirs):
        assert found == theirs

    return duel(name, ours, peers, agree)


def sentences(count):
    words = np.random.default_rng(0).zipf(1.3, (count, 40)) % 30_000
    return [" ".join(map("w{}".format, row)) for row in words.tolist()]


def texts():
    def ours(path):
        return len(open_texts(path).texts)

    def by_hand(path):
        with path.open(encoding="utf-8") as file:
            labels, _ = zip(*(line.split(" ", 1) for line in file), strict=True)
        return len(np.array([label.removeprefix("__label__") for label in labels]))

    rows = [{"text": text, "label": f"c{row % 20}"} for row, text in enumerate(sentences(20_000))]
    for size in SIZES:
        lines, table, folder = scratch("lines.txt"), scratch("rows.jsonl"), scratch(f"texts{size}")
        lines.write_text("".join(map("__label__{label} {text}\n".format_map, rows)) * size)
        yield race(title("fastText lines", lines), partial(ours, lines), {"a loop": partial(by_hand, lines)})
        table.write_text("".join(json.dumps(row) + "\n" for row in rows) * size)
        peers = {
            f"pandas, {engine}": lambda e=engine, p=table: len(pd.read_json(p, lines=True, engine=e))
            for engine in ("ujson", "pyarrow")
        }
        yield race(title("JSON Lines", table), lambda p=table: read_table(p).n_rows, peers)
        for number, row in enumerate(rows[: 2000 * size]):
            (folder / row["label"]).mkdir(parents=True, exist_ok=True)
            (folder / row["label"] / f"{number}.txt").write_text(row["text"] * 8)
        peers = {"load_files": lambda p=folder: len(load_files(p, encoding="utf-8", shuffle=False).data)}
        yield race(f"{2000 * size:,} text files", partial(ours, folder), peers)


def tags():
    def binarised(lists):
        return MultiLabelBinarizer(sparse_output=True).fit_transform(lists).shape[0]

    for size in SIZES:
        rng, count = np.random.default_rng(0), 10_000 * size
        lists = [sorted(set(row)) for row in (rng.zipf(1.2, (count, 4)) % 3000).tolist()]
        pairs = " ".join(f"{7 * index}:0.25" for index in range(1, 40))
        (path := scratch("tags.svm")).write_text(
            "".join(f"{str(row)[1:-1].replace(' ', '')} {pairs}\n" for row in lists)
        )
        peers = {"load_svmlight_file": lambda p=path: binarised(load_svmlight_file(p, multilabel=True)[1])}
        yield race(title("LIBSVM with tags", path), lambda p=path: len(MatrixRecipe.learn(p)[1].y), peers)
        (path := scratch("tags.txt")).write_text("".join(f"{[f't{tag}' for tag in row]}\n" for row in lists))
        peers = {"literal_eval": lambda p=path: binarised(map(ast.literal_eval, p.read_text().splitlines()))}
        yield race(f"{count:,} lists of labels", lambda p=path, n=count: len(read_labels(p, n)), peers)


def shards():
    def ours(folder):
        return sum(map(len, ParquetRecipe.learn(folder, target="label")[1].X.read()))

    def arrow(folder):
        table = pq.read_table(folder)
        return len(table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1))

    values = np.random.default_rng(0).random(5000 * 384, np.float32)
    table = pa.table({"vector": pa.FixedSizeListArray.from_arrays(values, 384), "label": np.arange(5000) % 9})
    for size in SIZES:
        (folder := scratch(f"shards{size}")).mkdir()
        for number in range(2 * size):
            pq.write_table(table, folder / f"{number}.parquet")
        name = f"Parquet shards, {10_000 * size:,} × 384"
        yield race(name, partial(ours, folder), {"Arrow, all in memory": partial(arrow, folder)})


def photos():
    """Matching names with labels opens no photo, so these files are empty."""

    def merged(folder, path):
        return len(pd.DataFrame({"file": sorted(os.listdir(folder))}).merge(pd.read_csv(path)))  # noqa: PTH208

    def ours(folder, path):
        return len(labelled_images(folder, path, Labelling())[0])

    for size in SIZES:
        (folder := scratch(f"photos{size}")).mkdir()
        names = [f"img_{number}.jpg" for number in range(5000 * size)]
        for name in names:
            (folder / name).touch()
        pd.DataFrame({"file": names, "label": np.arange(len(names)) % 9}).to_csv(
            path := scratch("y.csv"), index=False
        )
        name = f"a table for {len(names):,} photos"
        yield race(name, partial(ours, folder, path), {"pandas, exact names": partial(merged, folder, path)})


def real():
    for name in ("20news", "a9a", "letter"):
        with opened(DATA / "libsvm" / LIBSVM[name][0]) as file:
            scratch("rows.svm").write_bytes(file.read())
        yield race_libsvm(f"{name}, decompressed", scratch("rows.svm"))
    yield race_idx("Fashion-MNIST", FASHION / "train-images-idx3-ubyte.gz", 28)


if __name__ == "__main__":
    with FOLDER:
        main([libsvm, numpy, idx, texts, tags, shards, photos, real])
