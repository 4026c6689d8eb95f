"""`LinearClassifierCV` as scikit-learn's users meet it."""

import json

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from hingeline import LinearClassifier, LinearClassifierCV, load
from hingeline.cli import main


@pytest.mark.filterwarnings("ignore:too few rows to hold out", "ignore:no row could be held out")
@pytest.mark.filterwarnings("ignore:the model is no better")
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("loss", ["softmax", "squared_hinge"])
def test_scikit_learns_checks(loss):
    results = check_estimator(LinearClassifierCV(loss), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "neg_log_loss", "roc_auc", "f1_macro"])
def test_scores_are_those_of_a_grid_search(scoring):
    X, y = make_classification(600, weights=[0.7], random_state=0)
    options, Cs = {"cv": StratifiedKFold(3), "scoring": scoring}, [0.003, 0.1, 3]
    tuned = LinearClassifierCV(Cs=Cs, **options).fit(X, y)
    search = GridSearchCV(LinearClassifier(), {"C": Cs}, **options).fit(X, y)
    np.testing.assert_allclose(tuned.scores_.mean(axis=1), search.cv_results_["mean_test_score"], atol=0.01)
    assert (tuned.Cs_.tolist(), tuned.scoring_) == (Cs, scoring)


@pytest.mark.parametrize("n_features", [10, 300])
def test_a_scorer_sees_the_real_rows_and_weights_of_each_group(n_features):
    X, y = make_classification(90, n_features, random_state=0)
    X[:, 0] = groups = np.arange(90) % 3

    def smallness(classifier, X, y):
        assert len(set(X[:, 0])) == 1
        assert classifier.coef_.shape == (1, n_features)
        return -abs(classifier.coef_).sum()

    tuned = LinearClassifierCV(Cs=[0.01, 1], cv=GroupKFold(3), scoring=smallness).fit(X, y, groups=groups)
    assert (tuned.C_, tuned.scoring_) == (0.01, "smallness")


def test_a_saved_svm_keeps_its_curve_and_probabilities(tmp_path):
    X, y = load_iris(return_X_y=True)
    tuned = LinearClassifierCV("hinge").fit(X, y)
    tuned.save(tmp_path / "model.hl")
    model = load(tmp_path / "model.hl")
    np.testing.assert_array_equal(model.predict_proba(X), tuned.predict_proba(X))
    np.testing.assert_array_equal(model.fitted.curve.scores, tuned.scores_)


def plain_accuracy(classifier, X, y):
    return np.mean(classifier.predict(X) == y)


@pytest.mark.parametrize("scoring", [plain_accuracy, make_scorer(lambda y, found: np.mean(y == found))])
def test_a_scorer_that_takes_no_weights_is_given_none(scoring):
    X, y = make_classification(300, weights=[0.8], random_state=0)
    options = {"cv": StratifiedKFold(3), "scoring": scoring}
    tuned = LinearClassifierCV(Cs=[0.1], class_weight={1: 4}, **options).fit(X, y)
    expected = cross_validate(LinearClassifier(C=0.1, class_weight={1: 4}), X, y, **options)["test_score"]
    np.testing.assert_allclose(tuned.scores_[0], expected, atol=0.011)
    assert "weighted" not in tuned.scoring_


@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
def test_the_second_class_is_the_positive_one(scoring):
    X, y = make_classification(300, weights=[0.8], random_state=0)
    tuned = LinearClassifierCV(Cs=[0.1, 1], scoring=scoring)
    expected = tuned.fit(X, y).scores_
    np.testing.assert_array_equal(tuned.fit(X, np.where(y, "Yes", "No")).scores_, expected)


def test_metadata_routing_takes_groups_to_whichever_splitter_uses_them():
    X, y = make_classification(150, random_state=0)
    groups, inner = np.arange(150) % 5, LinearClassifierCV(Cs=[1], cv=GroupKFold(3))
    expected = inner.fit(X, y, groups=groups).scores_
    with config_context(enable_metadata_routing=True):
        np.testing.assert_array_equal(make_pipeline(inner).fit(X, y, groups=groups)[-1].scores_, expected)
        for estimator in (inner, LinearClassifierCV(Cs=[1])):
            found = cross_validate(estimator, X, y, cv=GroupKFold(5), params={"groups": groups})
            assert found["test_score"].mean() > 0.75


def test_the_terminal_and_the_report_name_class_weighted_results(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_classification(300, weights=[0.7], random_state=0)
    np.savez("data.npz", X=X, y=y)
    assert main(["train", "data.npz", "-o", "m.hl", "--class-weight", "balanced", "--report", "r.html"]) == 0
    printed, page = capsys.readouterr().out, (tmp_path / "r.html").read_text()
    assert (
        "Tuning       balanced_accuracy" in printed
        and "balanced accuracy" in page.partition('id="tuning"')[2]
    )
    assert "class-weighted, not calibrated" in printed and "class-weighted, not calibrated" in page
    assert main(["inspect", "m.hl", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["probabilities"] == "class-weighted"


@pytest.mark.filterwarnings("default:the model is no better")
def test_the_terminal_is_told_of_a_model_that_learnt_nothing(tmp_path, capsys):
    np.savez(tmp_path / "data.npz", X=np.random.default_rng(0).random((200, 3)), y=np.arange(200) % 4 == 0)
    assert main(["train", str(tmp_path / "data.npz"), "-o", str(tmp_path / "m.hl")]) == 0
    assert "warning: the model is no better than the majority baseline" in capsys.readouterr().err
