"""Seeded damage to valid files. Every outcome must be a sound result or an `InputError`."""

import io
import struct
from contextlib import suppress

import numpy as np
import pytest
from fuzzing import mutants

from hingeline import InputError
from hingeline.readers import libsvm
from hingeline.readers.arrays import holds_images, read_arrays


def libsvm_outcome(path):
    try:
        (rows,), _ = libsvm.read_runs(path, n_jobs=1)
    except InputError:
        return None
    return rows.indptr.tolist(), rows.indices.tolist(), rows.values.tolist()


def naive_libsvm(content):
    lines = [line.partition(b"#")[0].split() for line in content.splitlines()]
    rows = [
        [pair.split(b":") for pair in line if b":" in pair and pair[:4] != b"qid:"] for line in lines if line
    ]
    pairs = [pair for row in rows for pair in sorted((int(index), float(value)) for index, value in row)]
    return np.cumsum([0, *map(len, rows)]).tolist(), [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def test_libsvm(tmp_path, monkeypatch):
    """Interpreted, the scanner is bounds-checked, which shows that the compiled one stays in bounds."""
    path, accepted = tmp_path / "data.svm", 0
    for content in mutants(b"+1 qid:3 1:0.5 30:-2e-3 # note\n-1 7:1 2:12345.678\r\n\ncat\n", 1500):
        path.write_bytes(content)
        monkeypatch.setattr(libsvm, "INTERPRETED_BYTES", 2**40)
        outcome = libsvm_outcome(path)
        monkeypatch.setattr(libsvm, "INTERPRETED_BYTES", 0)
        assert libsvm_outcome(path) == outcome, content
        if outcome is not None:
            accepted += 1
            indptr, indices, values = naive_libsvm(content)
            assert outcome == (indptr, indices, pytest.approx(values, rel=3e-16, abs=0)), content
    assert 200 < accepted < 1300


def array_file(name):
    file, X = io.BytesIO(), np.arange(6, dtype=np.uint8).reshape(3, 2)
    if name == "data.npy":
        np.save(file, X)
    elif name == "data.npz":
        np.savez_compressed(file, X=X, y=[1, 2, 1])
    else:
        file.write(b"\0\0\x08\x02" + struct.pack(">2I", 3, 2) + X.tobytes())
    return file.getvalue()


@pytest.mark.filterwarnings("ignore:Reading `.npy`")  # NumPy's remark on a header that it can still read
@pytest.mark.parametrize("name", ["data-idx", "data.npy", "data.npz"])
def test_array_files(tmp_path, name):
    path, accepted = tmp_path / name, 0
    for content in mutants(array_file(name), 600):
        path.write_bytes(content)
        with suppress(InputError):
            holds_images(path)
        with suppress(InputError):
            X, y = read_arrays(path)
            accepted += 1
            assert 0 < X.nbytes < len(content)
            assert y is None or len(y) == len(X)
            del X  # unmap it before the file is rewritten
    assert 0 < accepted < 500
