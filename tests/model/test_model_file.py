"""The model file: exact round trips, equal bytes, and clear refusals."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from models import identity_model

from hingeline import InputError, load
from hingeline.fitted import Progress, TuningCurve
from hingeline.model import file as model_file
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.settings import Settings


@pytest.fixture
def path(tmp_path):
    identity_model().save(tmp_path / "model.hl")
    return tmp_path / "model.hl"


def test_everything_comes_back(path):
    coef = np.arange(9.0).reshape(3, 3).T  # a transposed array is the one that safetensors scrambles
    settings = Settings(loss="hinge", C=np.float32(0.5), class_weight={np.int64(1): 2.0, 2: 1.0})
    curve = TuningCurve(np.array([0.1, 0.5]), np.array([[0.7, 0.8], [0.9, 0.8]]), "accuracy")
    history = [Progress(1, 0.2, 9.0, 0.5)]
    recipe = MatrixRecipe(3, ["x", "é", "z"])
    identity_model((1, 2, 3), recipe, coef=coef, settings=settings, curve=curve, history=history).save(path)
    model = load(str(path))
    fitted = model.fitted
    assert fitted.coef.tolist() == coef.tolist()
    assert fitted.settings == settings
    assert (fitted.objective, fitted.gap, fitted.n_iter, fitted.solver) == (2.5, 1e-9, 3, "newton")
    assert (fitted.curve.scores.tolist(), fitted.curve.scoring) == (curve.scores.tolist(), "accuracy")
    assert [(point.iteration, point.objective, point.gap) for point in fitted.history] == [(1, 9.0, 0.5)]
    assert model.recipe.feature_names([1]) == ["é"]


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([3, 200], np.uint8),
        np.array([-1, 2**62 + 1]),
        np.array([0.1, 1.5], np.float32),
        np.array(["007", "naïve\n"]),
        np.array(["no", "yes"], object),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-06-01"], "datetime64[D]"),
    ],
    ids=lambda classes: classes.dtype.name,
)
def test_classes_keep_their_type(path, classes):
    identity_model(classes).save(path)
    np.testing.assert_array_equal(load(path).predict(np.eye(2)), classes, strict=True)


def test_labels_that_cannot_be_stored_are_refused(path):
    with pytest.raises(InputError, match="cannot be saved"):
        identity_model(np.array([Path("a"), Path("b")])).save(path)
    assert load(path).classes.tolist() == ["a", "b", "c"]


def test_a_recipe_too_large_to_load_is_not_saved(path):
    recipe = MatrixRecipe(3, ["x" * model_file.MAX_HEADER_BYTES, "y", "z"])
    with pytest.raises(InputError, match="cannot be saved"):
        identity_model((1, 2, 3), recipe).save(path)
    assert load(path).classes.tolist() == ["a", "b", "c"]


def test_bytes_do_not_depend_on_timing_or_threads(tmp_path):
    for seconds in (1, 2):
        model = identity_model(history=[Progress(1, seconds, 9.0, 0.5)], settings=Settings(n_jobs=seconds))
        model.save(tmp_path / str(seconds))
    load(tmp_path / "1").save(tmp_path / "3")
    assert len({file.read_bytes() for file in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize(
    "content",
    [b"1 1:0.5\n-1 2:1\n", b"x", pickle.dumps({"coef": 1}), safetensors.numpy.save({"coef": np.eye(2)})],
)
def test_foreign_files(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"model\.hl: not a Hingeline model"):
        load(path)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        load(tmp_path / "absent")
    with pytest.raises(InputError, match="Is a directory"):
        load(tmp_path)


def test_a_newer_file_asks_for_an_upgrade(path):
    path.write_bytes(safetensors.numpy.save({}, metadata={"hingeline": json.dumps({"version": 99})}))
    with pytest.raises(InputError, match=r"format version 99.*upgrade"):
        load(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-1],
        lambda content: content[:100],
        lambda content: content[:-1] + b"\1",
        lambda content: content.replace(b'\\"b\\"', b'\\"d\\"'),
    ],
    ids=["cut weights", "cut header", "changed weight", "changed label"],
)
def test_damage_is_noticed(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        load(path)


@pytest.mark.parametrize(
    "changes",
    [
        {"coef": np.ones((2, 3))},
        {"coef": np.ones((3, 4))},
        {"intercept": np.full(3, np.nan)},
        {"sharpness": -1.0},
    ],
)
def test_a_sound_checksum_does_not_excuse_nonsense(path, changes):
    identity_model(**changes).save(path)
    with pytest.raises(InputError, match="damaged"):
        load(path)


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(OSError(28, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch, failure, seen):
    def fail(_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(seen):
        identity_model((1, 2)).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_other_tools_can_read_the_weights(path):
    with safetensors.safe_open(path, "numpy") as file:
        assert file.get_tensor("coef").tolist() == np.eye(3).tolist()
        assert json.loads(file.metadata()["hingeline"])["version"] == model_file.FORMAT_VERSION
