"""A model from coefficients that were fitted elsewhere."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from sklearn.linear_model import LogisticRegression

from hingeline import InputError, Model, load
from hingeline.cli import main


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_answers_as_the_model_that_the_weights_came_from(n_classes):
    X = np.random.default_rng(0).normal(size=(60, 4))
    peer = LogisticRegression().fit(X, np.array(list("abc"))[X[:, :n_classes].argmax(axis=1)])
    model = Model.from_weights(peer.coef_, peer.intercept_, peer.classes_)
    assert model.predict(X).tolist() == peer.predict(X).tolist()
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X))


def test_classes_keep_their_order_and_two_may_have_a_row_each():
    model = Model.from_weights([[1, 0], [0, 2]], [0, -1], ["z", "a"], feature_names=["x", "y"])
    assert model.predict([{"x": 1, "y": 0}, {"y": "3", "x": 1}]).tolist() == ["z", "a"]
    assert model.decision_function({"x": 1, "y": 3}).tolist() == [4]
    with pytest.raises(InputError, match=r"'y'.* is not a number"):
        model.predict({"x": 1, "y": None})


def test_tags_and_margins():
    assert Model.from_weights(np.eye(2), -1, ["a", "b"], multilabel=True).predict([[2, 2], [0, 2]]) == [
        ["a", "b"],
        ["b"],
    ]
    with pytest.raises(InputError, match="given for the hinge loss have no probabilities"):
        Model.from_weights([1.0], loss="hinge").predict_proba([[1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"coef": []}, "must be shaped"),
        ({"coef": [[1, 2], [3]]}, "real numbers"),
        ({"coef": ["1"]}, "real numbers"),
        ({"coef": [np.nan]}, "NaN"),
        ({"intercept": [1, 2]}, "one number for each"),
        ({"classes": [1, 2, 3]}, "1 row for 3 classes"),
        ({"classes": [1, 1]}, "different labels"),
        ({"feature_names": ["x"]}, "1 name for 2 features"),
        ({"feature_names": ["x", "x"]}, "'x' more than once"),
    ],
)
def test_bad_weights_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Model.from_weights(**{"coef": [1, 2], **arguments})


def test_it_claims_no_certificate_anywhere(tmp_path, capsys):
    path, data, page = (str(tmp_path / name) for name in ("m.hl", "data.svm", "report.html"))
    Model.from_weights([1.0, -1.0]).save(path)
    (tmp_path / "data.svm").write_text("1 0:2 1:1\n0 0:1 1:3\n1 0:1 1:2\n")
    assert repr(load(path)).endswith("given weights, no certificate>")
    with safe_open(path, "np") as file:
        saved = json.loads(file.metadata()["hingeline"])
    assert (saved["gap"], saved["objective"], saved["solver"]) == (None, None, "given")

    def output(*arguments):
        assert not main(list(arguments))
        return capsys.readouterr().out

    shown = json.loads(output("inspect", path, "--json"))
    assert [shown[name] for name in ("certified", "gap", "objective", "C")] == [False, None, None, None]
    summary = (
        output("inspect", path)
        + output("evaluate", path, data, "--report", page)
        + output("explain", path, data)
    )
    assert "no certificate" in summary
    assert [word for word in ("certified", "nan", "gap") if word in summary] == [], summary
