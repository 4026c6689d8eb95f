"""A folder with one damaged shard gives a label a row and the sound shard's rows, or an `InputError`."""

import io
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fuzzing import ROUNDS, check_mutants
from scipy import sparse
from tables_sample import dense

from hingeline import InputError
from hingeline.readers.array_shards import read_matrix
from hingeline.recipes.parquet import ParquetRecipe

X, Y = np.arange(24, dtype=np.float32).reshape(8, 3), np.arange(8) % 2


def check_rows(shards, labels, sound_rows):
    rows = np.vstack([dense(block) for piece in shards.pieces for block in piece.read()])
    assert rows.shape == shards.shape
    assert labels is None or len(labels) == len(rows)
    assert rows[sound_rows].tolist() == X.tolist()


def save_arrays(folder, form):
    for number in range(2):
        path = folder / f"X_{number}.{'npy' if form == 'npy' else 'npz'}"
        if form == "tags":
            np.savez_compressed(path, X=X, y=np.eye(8, 3, dtype=int))
        else:
            np.save(path, X) if form == "npy" else sparse.save_npz(path, sparse.csr_array(X))
            np.save(folder / f"y_{number}.npy", Y)


@pytest.mark.filterwarnings("ignore:Reading `.npy`")  # NumPy's remark on a header that it can still read
@pytest.mark.parametrize(
    ("form", "name"), [("npy", "X_1.npy"), ("npy", "y_1.npy"), ("tags", "X_1.npz"), ("sparse", "X_1.npz")]
)
def test_arrays(tmp_path, form, name):
    save_arrays(tmp_path, form)
    path = tmp_path / name
    check_mutants(path, path.read_bytes(), lambda _: check_rows(*read_matrix(tmp_path, None), slice(8)))


@pytest.mark.parametrize(("form", "member"), [("tags", "y.npy"), ("sparse", "format.npy")])
def test_a_member_that_is_no_array(tmp_path, form, member):
    save_arrays(tmp_path, form)
    path = tmp_path / "X_1.npz"
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, b"text" if name == member else old.read(name))
    with pytest.raises(InputError, match=r"X_1\.npz"):
        check_rows(*read_matrix(tmp_path, None), slice(8))


def test_parquet(tmp_path):
    def check(_):
        examples = ParquetRecipe.learn(tmp_path, target="label")[1]
        check_rows(examples.X, examples.y, slice(-8, None))

    table = pa.table({"vector": list(X), "label": pa.array(map(str, Y)).dictionary_encode()})
    for number in range(2):
        pq.write_table(table, tmp_path / f"{number}.parquet", compression="none", store_schema=False)
    path = tmp_path / "0.parquet"
    check_mutants(path, path.read_bytes(), check, count=4 * ROUNDS)
