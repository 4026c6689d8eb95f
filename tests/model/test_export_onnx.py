"""ONNX files, run in ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from serving_sample import KINDS, RELEASED, hostile, later_customers, model_of, numbers_of

from hingeline import InputError, Model, load, train
from hingeline.cli import main
from hingeline.model.export import onnx as writer
from hingeline.model.export import onnx_columns

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the rows have new values on purpose


def answers(path, frame):
    session, feed = onnxruntime.InferenceSession(path), {}
    for each in session.get_inputs():
        cells = frame[each.name.removeprefix("input ")]
        if each.type == "tensor(string)":
            cells = cells.fillna("").astype(str).astype(object)
        elif cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp(0)).dt.total_seconds()
        feed[each.name] = cells.to_numpy(None if each.type == "tensor(string)" else float)[:, None]
    return session.run(None, feed)


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_scores_as_in_the_model(kind, tmp_path):
    model, frame, path = model_of(kind), later_customers(), tmp_path / "m.onnx"
    model.export(path)
    labels, numbers = answers(path, frame)
    found = [model.classes[row].tolist() for row in labels] if kind == "tags" else labels.tolist()
    assert repr(found) == repr(model.predict(frame) if kind == "tags" else model.predict(frame).tolist())
    np.testing.assert_allclose(numbers, numbers_of(model, frame), 1e-6, 1e-5)
    assert answers(path, frame[:0])[1].shape == (0, numbers.shape[1])
    graph = onnx.load(path).graph
    assert [each.name for each in graph.output] == [
        "prediction",
        "scores" if kind == "svm" else "probabilities",
    ]
    assert {node.domain for node in graph.node} == {"", "ai.onnx.ml"}
    assert "StringNormalizer" not in {node.op_type for node in graph.node}  # which needs a locale


@pytest.mark.parametrize("n_classes", [2, 3])
def test_padding_changes_no_category(n_classes, tmp_path):
    cells = ["New York", "New", "", "a\tb", "a"]
    frame = pd.DataFrame({"city": cells * 12, "y": np.resize(np.arange(5) % n_classes, 60)})
    model = train(frame, target="y", C=1)
    model.export(tmp_path / "m.onnx")
    padded = [
        pad.format(cell) for cell in [*cells[:3], "Oslo"] for pad in ("{}", "{}     ", "  {} \t", "{}\r\n")
    ]
    for later in (cells, padded, [" "], ["a\tc", "a\tb "]):
        rows = pd.DataFrame({"city": later})
        np.testing.assert_allclose(
            answers(tmp_path / "m.onnx", rows)[1], model.predict_proba(rows), atol=1e-6
        )


def test_names_categories_and_labels_stay_text(tmp_path):
    frame, model = hostile()
    model.export(tmp_path / "m.onnx")
    labels, chances = answers(tmp_path / "m.onnx", frame)
    assert labels.tolist() == model.predict(frame).tolist()
    np.testing.assert_allclose(chances, model.predict_proba(frame), atol=1e-5)
    assert json.loads(onnx.load(tmp_path / "m.onnx").metadata_props[0].value) == model.classes.tolist()


@pytest.mark.parametrize("name", ["numbers", "categories"])
def test_format_1(name, tmp_path):
    model = load(RELEASED / f"table-{name}/model.hl")
    frame = pd.read_csv(RELEASED / f"table-{name}/input.csv", dtype=str, keep_default_na=False)
    for column in (each.name for each in model.recipe.columns if each.role == "number"):
        frame[column] = pd.to_numeric(frame[column], errors="coerce")
    frame = frame.replace(r"^\s+|[\s.]+$", "", regex=True)
    model.export(tmp_path / "m.onnx")
    np.testing.assert_allclose(answers(tmp_path / "m.onnx", frame)[1], numbers_of(model, frame), atol=1e-5)


@pytest.mark.parametrize("float32", [False, True])
def test_a_matrix(float32, tmp_path):
    rng = np.random.default_rng(0)
    model = Model.from_weights(rng.normal(size=(4, 6)), rng.normal(size=4), list("abcd"))
    X = rng.normal(size=(50, 6)).astype(np.float32 if float32 else float)
    model.export(tmp_path / "m.onnx", float32=float32)
    labels, chances = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": X})
    assert labels.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(chances, model.predict_proba(X), atol=1e-5 if float32 else 1e-12)


@pytest.mark.parametrize(
    ("case", "named"), [("table-text-with-pairs", "text features of '"), ("image-hog", "image features")]
)
def test_what_it_cannot_reproduce_is_refused_with_the_way_out(case, named, tmp_path, capsys):
    command = ["export", str(RELEASED / case / "model.hl"), "-o", str(tmp_path / "m.onnx")]
    assert main(command) == 1
    error = capsys.readouterr().err
    assert named in error
    assert "--classifier-only" in error
    assert not list(tmp_path.iterdir())
    assert main([*command, "--classifier-only"]) == 0
    model = load(command[1])
    X = np.random.default_rng(0).random((5, model.recipe.n_features))
    labels = onnxruntime.InferenceSession(command[3]).run(None, {"X": X})[0]
    assert (
        labels.tolist()
        == Model.from_weights(model.fitted.coef, model.fitted.intercept, model.classes).predict(X).tolist()
    )


@pytest.mark.parametrize("fault", ["threshold", "gap"])
def test_an_export_that_differs_is_not_written(fault, tmp_path, monkeypatch):
    if fault == "gap":
        monkeypatch.setattr(onnx_columns, "_GAP", 0.0)
    else:
        original = writer.OnnxModel.__init__
        monkeypatch.setattr(
            writer.OnnxModel,
            "__init__",
            lambda self, fitted, *others: original(self, model_of("two").fitted, *others),
        )
    (path := tmp_path / "m.onnx").write_text("before")
    with pytest.raises(InputError, match="differs from the model"):
        model_of("threshold").export(path)
    assert path.read_text() == "before"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.pmml", {}, "must end in .onnx or .sql"),
        ("m.onnx", {"table": "t"}, "only to SQL"),
        ("m.onnx", {"float32": True}, "only to a model of a matrix"),
        ("m.sql", {}, "give --table"),
        ("m.sql", {"table": "a..b"}, "not the name of a table"),
        ("m.sql", {"table": "t", "dialect": "oracle"}, "dialect"),
        ("m.sql", {"table": "t", "classifier_only": True}, "only to ONNX"),
        ("absent/m.onnx", {}, "folder does not exist"),
    ],
)
def test_bad_options(name, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        model_of("two").export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
