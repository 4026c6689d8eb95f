"""Scores against labels, and the strongest features."""

import numpy as np
import pytest
from models import identity_model
from sklearn import metrics

from hingeline import InputError
from hingeline.data.labels import class_indices
from hingeline.recipes.base import Examples
from hingeline.results.evaluation import evaluate, strongest_features


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), rng.choice(["a", "b", "c"], 200, p=[0.6, 0.3, 0.1])
    model = identity_model()
    result, predicted = evaluate(model, Examples(X, y)), model.predict(X)
    assert result.accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    assert result.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    assert result.precision == pytest.approx(metrics.precision_score(y, predicted, average=None))
    assert result.recall == pytest.approx(metrics.recall_score(y, predicted, average=None))
    assert result.confusion.tolist() == metrics.confusion_matrix(y, predicted).tolist()
    assert result.majority_baseline == np.mean(y == "a")


def test_many_classes_are_listed_by_the_pairs_that_occur(monkeypatch):
    monkeypatch.setattr("hingeline.results.evaluation._MOST_MATRIX_CLASSES", 2)
    result = evaluate(identity_model(), Examples(np.eye(3)[[0, 2, 2, 1]], np.array(["a", "a", "a", "b"])))
    assert result.to_json()["confusion"] is None
    assert result.to_json()["confusion_counts"] == [[0, 0, 1], [0, 2, 2], [1, 1, 1]]
    assert result.confusion_among(np.array([0, 2])).tolist() == [[1, 2], [0, 0]]


def test_new_absent_unlabelled_and_unreadable():
    y = np.array(["a", "new", "new", "c", None, "b"], dtype=object)
    examples = Examples(np.eye(3)[[0, 0, 2, 2, 1, 1]], y, unreadable={5: "empty"})
    result = evaluate(identity_model(), examples).to_json()
    assert (result["rows"], result["left_out"], result["new_classes"]) == (4, 2, {"new": 2})
    assert (result["accuracy"], result["balanced_accuracy"], result["majority_baseline"]) == (0.5, 2 / 3, 0.5)
    assert (result["precision"], result["recall"]) == ([0.5, None, 0.5], [1, None, 1])


def test_no_labels():
    with pytest.raises(InputError, match="no labels"):
        evaluate(identity_model(), Examples(np.eye(3)))


@pytest.mark.parametrize(
    ("classes", "y", "expected"),
    [
        ([-1, 1], [1.0, -1.0, 1.5], [1, 0, -1]),
        ([-1, 1], ["+1", "-1", "x"], [1, 0, -1]),
        (["1", "other"], [1, 2], [0, -1]),
        (["007", "7"], ["7", "007", "07"], [1, 0, -1]),
        (np.array([0.1, 2], np.float32), [0.1, 2], [0, 1]),
        ([False, True], ["TRUE", "false"], [1, 0]),
        (["a", "A", "Bee"], ["A", "a", "bee"], [1, 0, 2]),
    ],
)
def test_labels_match_across_types(classes, y, expected):
    assert class_indices(np.asarray(classes), y).tolist() == expected


def test_strongest_features():
    coef = np.array([[1.0, 0, 3], [-1, 0, -2], [0.5, 2, 1]])
    assert strongest_features(identity_model(coef=coef), 2) == {
        "a": [("feature 3", 3), ("feature 1", 1)],
        "b": [],
        "c": [("feature 2", 2), ("feature 3", 1)],
    }
    assert strongest_features(identity_model((0, 1)), 9) == {"0": [("feature 1", 1)], "1": [("feature 2", 1)]}
