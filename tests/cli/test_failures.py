"""Mistakes and mishaps end in one line and lose nothing."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import identity_model

from hingeline import training


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent.svm -o new", "absent.svm: No such file"),
        ("train data.svm -o data.svm", "data.svm: is also an input"),
        ("train data.svm -o new --report new", "new: is also another output"),
        ("train data.svm -o no/new", "no/new: cannot be written"),
        ("train data.svm -o new --report no/r.html", "no/r.html: cannot be written"),
        ("train data.svm -o new --test absent", "absent: No such file"),
        ("train data.svm -o new --test cut.svm", "cut.svm, line 2"),
        ("train data.svm -o new --test X.npy", "X.npy: has no labels"),
        ("train data.svm -o new -C 0", "C must be a positive number"),
        ("train data.svm -o new -C 1 --cv 3", "-C turns off"),
        ("train data.svm -o new --features hog", "'features' does not apply"),
        ("train data.svm -o new --role a=colour", "is not COLUMN=ROLE"),
        ("train X.npy -o new", "X.npy: has no labels; give them with --labels"),
        ("train m -o new", "m: is a model file"),
        ("train photos.tar.gz -o new", "the archive is damaged"),
        ("train data.svm", "required: -o"),
        ("predict data.svm m", "data.svm: not a Hingeline model"),
        ("predict m data.svm -o m", "m: is also an input"),
        ("predict m data.svm --proba -o new", "m: this softmax model has no probabilities"),
        ("predict m X.npy -o new", "X.npy: X[1] holds NaN"),
        ("predict m photo.png", "trained on numbers"),
        ("evaluate m X.npy", "X.npy: has no labels"),
        ("features data.svm --model m --features hog -o new", "its own recipe"),
    ],
)
def test_refused_in_one_line_before_any_training(cli, monkeypatch, line, message):
    monkeypatch.setattr(training, "fit_model", lambda *_, **__: pytest.fail("training started"))
    identity_model(sharpness=None).save("m")
    Path("cut.svm").write_text("1 1:1\n1 2:")
    Path("photos.tar.gz").touch()
    Path("photo.png").touch()
    np.save("X.npy", [[1, 2, 3], [1, np.nan, 3]])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = cli(line)
    assert status in (1, 2)
    assert out == ""
    assert message in err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("arrays", "message"),
    [({"X": [[1.0], [np.nan]], "y": [0, 1]}, "nan"), ({"X": np.eye(2), "y": [1, 1]}, "class")],
)
def test_a_fault_found_while_fitting_names_the_file(cli, arrays, message):
    np.savez("bad.npz", **arrays)
    last = cli("train bad.npz -C 1 -o m").err.splitlines()[-1]
    assert last.startswith("hingeline: error: bad.npz: ")
    assert message in last.lower()


@pytest.mark.filterwarnings("default::hingeline.ConvergenceWarning")
def test_an_uncertified_fit_says_so(cli):
    status, out, err = cli("train data.svm -C 1000 --max-iter 1 -o m")
    assert status == 0
    assert "NOT certified" in out
    assert err.splitlines()[-1].startswith("warning: ")


ODD_NAMES = ["a [1] *.svm", "-dash", "naïve\n\x1b[2J", os.fsdecode(b"caf\xe9")]


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize(("suffix", "write"), [(".csv", "to_csv"), (".parquet", "to_parquet")])
def test_odd_names_of_tables(cli, blobs, name, suffix, write):
    X, y = blobs
    getattr(pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}), write)("plain", index=False)
    Path("plain").rename(name + suffix)
    assert cli("train -C 1 --target y -o m --json --", name + suffix).json["train"]["accuracy"] == 1


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_file_names(cli, name):
    Path("data.svm").rename(name)
    trained = cli("train -C 1", f"--output={name}.hl", "--", name)
    assert trained.status == 0
    assert "\x1b" not in trained.out + trained.err
    assert len(cli("predict --", f"{name}.hl", name).rows) == 60
