"""Seeded damage to valid files. Every outcome must be a sound result or an `InputError`."""

import io
import json
import random
import struct
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
from models import identity_model

from hingeline import InputError, load
from hingeline.cli.summaries import model_json
from hingeline.model import file as model_file
from hingeline.readers import libsvm
from hingeline.readers.arrays import holds_images, read_arrays
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.results.evaluation import strongest_features

PIECES = [*(bytes([byte]) for byte in b" \t\r\n:#.e-+019\0\xff"), b"qid:", b"nan", b"9" * 19, b"\xff" * 4]
ODD_VALUES = [None, True, -1, 0, 2, 10**30, 0.5, float("nan"), "", "x", "V", [], [[]], [1, 1], {}, {"a": 1}]


def mutants(content, count):
    rng = random.Random(0)
    for _ in range(count):
        mutant = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mutant) + 1)
            piece = rng.choice([b"", rng.randbytes(1), rng.choice(PIECES), rng.choice(PIECES)])
            mutant[at : at + rng.choice([0, len(piece), len(piece), 3, 10**6])] = piece
        yield bytes(mutant)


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


def test_a_damaged_model_is_never_taken_for_another(tmp_path):
    path = tmp_path / "model.hl"
    identity_model().save(path)
    original, refused = path.read_bytes(), 0
    for content in mutants(original, 1000):
        path.write_bytes(content)
        try:
            model = load(path)
        except InputError:
            refused += 1
        else:
            model.save(path)
            assert path.read_bytes() == original
    assert refused > 800


def altered(value):
    """Copies of a JSON value, each with one part replaced."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        yield from ({**value, key: part} for key in value for part in altered(value[key]))
    elif isinstance(value, list) and value:
        yield from ([part, *value[1:]] for part in altered(value[0]))


def test_a_model_with_odd_contents_and_a_valid_checksum(tmp_path):
    path, refused = tmp_path / "model.hl", 0
    identity_model(recipe=MatrixRecipe(3, ["x", "y", "z"], index_base=1)).save(path)
    with safetensors.safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["hingeline"])
    del description["checksum"]
    arrays = safetensors.numpy.load(path.read_bytes())
    odd_arrays = [np.zeros(0), np.zeros((3, 0)), np.ones((3, 4)), np.array(1.0), np.ones(3, bool)]
    cases = [(odd, arrays) for odd in altered(description) if isinstance(odd, dict)]
    cases += [
        (description, arrays | {name: odd}) for name in [*arrays, "recipe.indices"] for odd in odd_arrays
    ]
    for odd, parts in cases:
        text = json.dumps(odd | {"checksum": model_file._checksum(odd, parts)})
        path.write_bytes(safetensors.numpy.save(parts, metadata={"hingeline": text}))
        try:
            model = load(path)
            json.dumps([model_json(model), strongest_features(model, 3)], allow_nan=False)
            assert model.predict(np.eye(3)).shape == (3,)
        except InputError:
            refused += 1
    assert refused > len(cases) / 2
