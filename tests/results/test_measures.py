"""Every measure of an evaluation, against scikit-learn's, with tied scores and weights."""

from dataclasses import replace

import numpy as np
import pytest
from models import identity_model
from scipy import sparse
from sklearn import metrics
from sklearn.calibration import calibration_curve

from hingeline import InputError
from hingeline.data.tags import Tags
from hingeline.recipes.base import Examples
from hingeline.results.evaluation import evaluate, strongest_features
from hingeline.results.explanation import costliest, penalty_of
from hingeline.results.tag_explanation import costliest_tagged

rng = np.random.default_rng(0)
X = rng.integers(-2, 3, size=(300, 7)).astype(float)
NOISY = X + 2 * rng.normal(size=X.shape)
WEIGHTS = pytest.mark.parametrize("weights", [None, rng.integers(0, 4, 300) / 2], ids=["plain", "weighted"])


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr("hingeline.model.predicting._BATCH_SCORES", 128)


@WEIGHTS
@pytest.mark.parametrize("positive", ["a", "b"])
def test_two_classes(weights, positive):
    model = identity_model(("a", "b"), n_features=7, thresholds=np.array([1.5]))
    y = np.where(NOISY[:, -1] - NOISY[:, 0] > 2, "b", "a")
    result = evaluate(model, Examples(X, y, weights=weights), positive=positive)
    chances, predicted = model.predict_proba(X), model.predict(X)
    assert predicted.tolist() == np.where(X[:, -1] - X[:, 0] > 1.5, "b", "a").tolist()
    pair, by = (y == positive, chances[:, result.positive]), {"sample_weight": weights}
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(*pair, **by))
    assert result.average_precision == pytest.approx(metrics.average_precision_score(*pair, **by))
    assert result.log_loss == pytest.approx(metrics.log_loss(y, chances, **by))
    assert result.f1 == pytest.approx(metrics.f1_score(y, predicted, average=None, **by))
    false_positive_rate, recall, _ = metrics.roc_curve(*pair, drop_intermediate=False, **by)
    assert result.curves.recall == pytest.approx(recall[1:])
    assert result.curves.false_positive_rate == pytest.approx(false_positive_rate[1:])
    assert result.top_5_accuracy is None


def test_the_calibration_curve_and_the_rarer_class():
    model, y = identity_model(("a", "b"), n_features=7), np.where(X[:, -1] - X[:, 0] < -1, "a", "b")
    result = evaluate(model, Examples(NOISY, y))
    observed, promised = calibration_curve(
        y == "a", model.predict_proba(NOISY)[:, 0], n_bins=10, strategy="quantile"
    )
    assert result.to_json()["positive"] == "a"
    assert result.calibration.observed == pytest.approx(observed)
    assert result.calibration.promised == pytest.approx(promised)


def test_data_of_one_class_has_no_curve():
    result = evaluate(identity_model(("a", "b")), Examples(np.eye(2), np.array(["a", "a"])))
    assert (result.roc_auc, result.average_precision, result.curves) == (None, None, None)


@WEIGHTS
def test_many_classes(weights):
    model, y, by = identity_model(range(7)), NOISY.argmax(axis=1), {"sample_weight": weights}
    result, chances = (
        evaluate(model, Examples(X, y, weights=weights), min_probability=0.4),
        model.predict_proba(X),
    )
    predicted, answered = X.argmax(axis=1), chances.max(axis=1) >= 0.4
    assert result.top_5_accuracy == pytest.approx(metrics.top_k_accuracy_score(y, X, k=5, **by))
    assert result.log_loss == pytest.approx(metrics.log_loss(y, chances, **by))
    assert result.macro_f1 == pytest.approx(metrics.f1_score(y, predicted, average="macro", **by))
    assert result.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, predicted, **by))
    each = np.ones(300) if weights is None else weights
    expected = np.average(answered, weights=each), np.average(predicted == y, weights=each * answered)
    assert result.coverage[1:] == pytest.approx(expected)
    assert model.predict(X, min_probability=0.4).mask.tolist() == (~answered).tolist()


def test_the_best_labels():
    top = identity_model().top(np.array([[0.0, 2, 1]]), 2)
    assert (top.labels.tolist(), top.scores.tolist()) == ([["b", "c"]], [[2, 1]])
    assert top.probabilities[0] == pytest.approx(np.exp([2, 1]) / np.exp([0, 1, 2]).sum())
    top = identity_model(("a", "b"), sharpness=None).top(np.array([[3.0, 0]]), 9)
    assert (top.labels.tolist(), top.scores.tolist(), top.probabilities) == ([["a", "b"]], [[3, -3]], None)


def tag_model(form="lists", **changes):
    return identity_model(list("abcdef"), tag_form=form, **changes)


@WEIGHTS
def test_tags_with_a_new_and_an_idle_label(weights):
    model = tag_model(thresholds=np.array([0.5, -0.5, 1, 0, 0, 9]))
    scores, Y = X[:, :6] + NOISY[:, :6] / 100, NOISY > 1.5
    Y[:, 5] = False
    tags = Tags.of_lists([np.array(list("abcdefg"))[row].tolist() for row in Y])
    result = evaluate(model, Examples(scores, tags, weights=weights))
    predicted = np.c_[scores > model.fitted.thresholds, np.zeros(300, bool)]
    for average in ("micro", "macro"):
        expected = metrics.f1_score(Y, predicted, average=average, sample_weight=weights, zero_division=0)
        assert result.to_json()[f"{average}_f1"] == pytest.approx(expected)
    for k in (1, 3, 5):
        hits = np.take_along_axis(Y, np.argsort(-scores)[:, :k], axis=1).mean(axis=1)
        assert result.to_json()[f"precision_at_{k}"] == pytest.approx(np.average(hits, weights=weights))
    assert result.new_classes == {"g": Y[:, 6].sum()}


def test_plain_labels_are_one_tag_a_row_but_tags_are_no_plain_labels():
    examples = Examples(np.eye(6)[[0, 1, 1]], np.array(["a", "c", None], dtype=object))
    result = evaluate(tag_model(), examples).to_json()
    assert (result["precision_at_1"], result["left_out"], result["worst_labels"]) == (0.5, 1, ["b", "c"])
    with pytest.raises(InputError, match="row 2 has 2 labels"):
        evaluate(identity_model(), Examples(np.eye(3)[:2], Tags.of_lists([["a"], ["a", "b"]])))


def test_tags_come_back_as_they_were_given():
    examples = Examples(np.array([[3.0, 0, 1, 0, 0, 0], [0] * 6, [1] * 6]), unreadable={2: "cut short"})
    assert tag_model().predict(examples) == [["a", "c"], [], None]
    assert tag_model().predict(examples, min_probability=0.9) == [["a"], [], None]
    assert tag_model("dense").predict(examples).tolist() == [[1, 0, 1, 0, 0, 0], [0] * 6, [None] * 6]
    assert tag_model("sparse").predict(examples).nonzero()[1].tolist() == [0, 2]


def test_the_costliest_tagged_row_and_sparse_weights():
    model = tag_model()
    model = replace(
        model, fitted=replace(model.fitted, settings=replace(model.fitted.settings, loss="hinge"))
    )
    scores = np.array([[1.0, -1, -1, -1, -1, -1], [0.5, -1, 3, -1, -1, -1]])
    found = costliest_tagged(model, Examples(scores, Tags.of_lists([["a"], ["a"]])), 1)
    assert (found.rows.tolist(), found.predicted, found.blamed, found.total) == (
        [1],
        [["a", "c"]],
        ["c"],
        4.5 + 3,
    )
    thin = tag_model(coef=sparse.csc_array(model.fitted.coef))
    assert strongest_features(thin, 2) == strongest_features(model, 2)


def test_an_explanation_follows_the_threshold_and_the_weights():
    model = identity_model(("a", "b"), thresholds=np.array([-2.0]))
    found = costliest(model, Examples(np.array([[1.0, 0]]), np.array(["a"]), weights=np.array([3.0])), 1)
    assert (found.predicted.tolist(), found.data_loss) == (["b"], pytest.approx(3 * np.log1p(np.exp(-1))))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hundreds_of_classes_on_threads(dtype, monkeypatch):
    monkeypatch.setattr("hingeline.model.predicting.reducing._FEW_SCORES", 0)
    scores = np.random.default_rng(1).normal(size=(5000, 120)).astype(dtype)
    scores[::7, 1] = scores[::7].max(axis=1) * (1 + 1e-7)  # too close for float32 products to call
    scores[5, 5] = -500
    model, y = identity_model(range(120)), np.argsort(-scores)[np.arange(5000), np.arange(5000) % 9]
    result = evaluate(model, Examples(scores, y, unreadable={0: "cut short"}), 2)
    exact, y, every = scores[1:].astype(float), y[1:], {"labels": range(120)}
    assert result.accuracy == pytest.approx(np.mean(exact.argmax(axis=1) == y))
    assert result.top_5_accuracy == pytest.approx(metrics.top_k_accuracy_score(y, exact, k=5, **every))
    assert result.log_loss == pytest.approx(metrics.log_loss(y, model.predict_proba(exact), **every))
    scores[4000, 0] = np.nan
    with pytest.raises(InputError, match=r"X\[4000\] holds NaN"):
        evaluate(model, Examples(scores, np.zeros(5000, int)))


def test_the_penalty_of_float32_weights_is_summed_in_float64():
    coef = sparse.csc_array(np.full((6, 50_000), 0.1, np.float32))
    expected = coef.nnz * float(coef.data[0]) ** 2 / 2
    assert penalty_of(tag_model(coef=coef).fitted) == pytest.approx(expected, rel=1e-10)
