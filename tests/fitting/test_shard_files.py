import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from spread import sorted_blobs

from hingeline import LinearClassifier, load, train
from hingeline.data.shards import Shards
from hingeline.errors import InputError
from hingeline.results.evaluation import evaluate

X, y = sorted_blobs(density=0.4)
PARTS = list(zip([1, 2, 3, 10], np.split(X, [7, 7, 150]), np.split(y, [7, 7, 150]), strict=True))


def npz_shards(folder):
    for number, rows, labels in PARTS:
        (np.savez if number % 2 else np.savez_compressed)(folder / f"part-{number}.npz", X=rows, y=labels)
    return folder, {}


def npy_pairs(folder):
    for number, rows, labels in PARTS:
        np.save(folder / f"X_{number}.npy", rows.astype("f4" if number % 2 else "f8"))
        np.save(folder / f"y_{number}.npy", labels)
    (folder / "_SUCCESS").touch()
    (folder / "._X_1.npy").write_text("left by macOS")
    return folder, {}


def sparse_shards_with_one_label_file(folder):
    for number, rows, _ in PARTS:
        sparse.save_npz(folder / f"{number:02}.npz", sparse.csr_array(rows))
    (folder / "answers.txt").write_text("\n".join(map(str, y)))
    return folder, {"labels": folder / "answers.txt"}


def embedding_shards(folder):
    for number, rows, labels in PARTS:
        kind = pa.list_(pa.float32(), 5) if number % 2 else pa.large_list(pa.float64())
        columns = {"id": pa.array(labels * 1000), "label": labels, "vector": pa.array(rows.tolist(), kind)}
        pq.write_table(pa.table(columns), folder / f"part-{number}.parquet", row_group_size=40)
    return folder, {"target": "label"}


def column_shards(folder):
    for number, rows, labels in PARTS:
        columns = [*zip("abcde", rows.T, strict=True), ("label", labels), ("row_id", labels)]
        pq.write_table(pa.table(dict(columns if number < 5 else columns[::-1])), folder / f"{number}.parquet")
    return folder, {"target": "label"}


def one_npz(folder):
    np.savez_compressed(folder / "all.npz", X=X, y=y)
    return folder / "all.npz", {}


def libsvm(folder):
    pairs = [" ".join(f"{at}:{value}" for at, value in enumerate(row, 1) if value) for row in X]
    lines = [f"{label} {text}\n" for label, text in zip(y, pairs, strict=True)]
    (folder / "all.svm.gz").write_bytes(gzip.compress("".join(lines).encode()))
    return folder / "all.svm.gz", {}


LAYOUTS = [
    npz_shards,
    npy_pairs,
    sparse_shards_with_one_label_file,
    embedding_shards,
    column_shards,
    one_npz,
    libsvm,
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("streamed", [False, True])
def test_every_layout_gives_the_model_of_the_plain_matrix(layout, streamed, folder, request, monkeypatch):
    plain = LinearClassifier(tol=1e-9).fit(X, y)
    if streamed:
        request.getfixturevalue("no_memory")
        monkeypatch.setattr("hingeline.readers.libsvm.CHUNK_BYTES", 90)
        monkeypatch.setattr("hingeline.readers.array_shards.BATCH_VALUES", 300)
        monkeypatch.setattr("hingeline.readers.parquet_shards.BATCH_VALUES", 300)
    path, options = layout(folder)
    train(path, C=1, tol=1e-9, **options).save(folder.parent / "model.hl")
    model = load(folder.parent / "model.hl")
    np.testing.assert_allclose(model.fitted.coef, plain.coef_, atol=1e-3)
    np.testing.assert_allclose(model.predict_proba(path), plain.predict_proba(X), atol=1e-3)
    examples = model.read(path, labels=options.get("labels"))
    assert evaluate(model, examples).accuracy == plain.score(X, y)
    if streamed:
        assert isinstance(examples.X, Shards)
        assert np.array_equal(examples.X[199], X[199])


def test_an_embedding_model_names_its_features_and_takes_frames_and_arrays(folder):
    model = train(embedding_shards(folder)[0], target="label", C=1)
    assert model.recipe.feature_names([4]) == ["vector[4]"]
    frame = pq.read_table(folder / "part-10.parquet").to_pandas()
    assert np.array_equal(model.predict(frame), model.predict(X[150:]))
    assert model.read(folder).echo["id"][238:] == ["2000", "2000"]


def test_a_parquet_row_without_a_label_is_predicted_but_not_scored(folder):
    model = train(embedding_shards(folder)[0], target="label", C=1)
    pq.write_table(pa.table({"vector": X[:3].tolist(), "label": [0, None, 0]}), folder / "part-11.parquet")
    result = evaluate(model, model.read(folder / "part-11.parquet"))
    assert (result.n_rows, result.n_left_out, result.new_classes) == (2, 1, {})
    with pytest.raises(InputError, match=r"part-11\.parquet, row 2: the label is missing"):
        train(folder, target="label", C=1)


def parquet(vectors):
    return lambda path: pq.write_table(pa.table({"vector": vectors, "label": [0] * len(vectors)}), path)


def shard(rows, **more):
    return lambda path: np.savez(path, X=rows, **more)


FAULTS = [
    (
        npz_shards,
        "part-4.npz",
        shard(np.ones((2, 6)), y=[0, 1]),
        "part-4.npz: has 6 columns, but part-1.npz has 5",
    ),
    (npz_shards, "part-4.npz", shard(np.ones((2, 5))), "part-4.npz: has no labels, but other shards do"),
    (npz_shards, "part-4.npz", shard(np.ones((2, 5)), y=[0]), "part-4.npz: has 1 label for 2 rows"),
    (
        npz_shards,
        "part-4.npz",
        shard([[0] * 5, [np.inf] * 5], y=[0, 1]),
        "part-4.npz: X has infinity in row 1,",
    ),
    (npz_shards, "part-4.npz", shard(np.ones((1, 5), object), y=[0]), "part-4.npz: must hold rows of real"),
    (npz_shards, "part-4.npz", lambda path: path.write_bytes(b"PK\3\4"), "part-4.npz: .* damaged"),
    (npz_shards, "test.npz", shard(np.ones((1, 5)), y=[0]), "test.npz looks like another split"),
    (npz_shards, "more/a.npz", shard(np.ones((1, 5)), y=[0]), "more: has shards too"),
    (npz_shards, "a.parquet", parquet([[1.0]]), "mixes Parquet and NumPy"),
    (
        npz_shards,
        "labels.npy",
        lambda path: np.save(path, y),
        "labels.npy: the order of its rows is in doubt",
    ),
    (npy_pairs, "X_4.npy", lambda path: np.save(path, X), "do not pair"),
    (
        embedding_shards,
        "part-4.parquet",
        parquet([[1.0] * 5, [1.0] * 4]),
        "part-4.parquet, row 2: 'vector' has 4",
    ),
    (embedding_shards, "part-4.parquet", parquet([[1.0] * 5, None]), "part-4.parquet, row 2: 'vector' has 0"),
    (
        embedding_shards,
        "part-4.parquet",
        parquet([[1.0] * 4 + [None]]),
        "row 1: a value of 'vector' is missing",
    ),
    (embedding_shards, "part-4.parquet", lambda path: path.write_text("x"), "part-4.parquet: not a readable"),
    (column_shards, "4.parquet", parquet([[1.0]]), "4.parquet: lacks 5 columns"),
]


@pytest.mark.parametrize(("layout", "name", "write", "message"), FAULTS)
def test_a_bad_shard_is_named(layout, name, write, message, folder):
    _, options = layout(folder)
    (folder / name).parent.mkdir(exist_ok=True)
    write(folder / name)
    with pytest.raises(InputError, match=message):
        train(folder, C=1, **options)
