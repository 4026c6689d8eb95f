import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from oracle import assert_certified, blobs
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

from hingeline import InputError, LinearClassifier, load
from hingeline.fitting.fit import fit
from hingeline.settings import LOSSES, Settings


@pytest.mark.parametrize("loss", LOSSES)
def test_check_estimator(loss):
    results = check_estimator(LinearClassifier(loss), on_skip=None, on_fail=None)
    assert [
        (result["check_name"], result["exception"]) for result in results if result["status"] == "failed"
    ] == []
    assert len(results) > 50


def test_agrees_with_logistic_regression():
    X, y = blobs(100, 5, 3)
    ours, theirs = (
        LinearClassifier(C=2).fit(X, y),
        LogisticRegression(C=2, solver="newton-cg", tol=1e-12).fit(X, y),
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert ours.intercept_.sum() == pytest.approx(0, abs=1e-12)


def test_in_a_grid_search_over_a_pipeline():
    X, y = blobs(90, 4, 3, separation=3)
    grid = {"linearclassifier__C": [1e-6, 1.0], "linearclassifier__loss": ["softmax", "hinge"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LinearClassifier()), grid, cv=3).fit(X, y)
    assert search.best_params_["linearclassifier__C"] == 1.0 and search.best_score_ > 0.8


def test_a_frame_survives_pickling_and_saving(tmp_path):
    X, y = blobs(60, 3, 3)
    frame, labels = pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(np.array(["x", "y", "z"])[y])
    clf = LinearClassifier().fit(frame, labels)
    clf.save(tmp_path / "model.hl")
    expected = clf.predict(frame)
    assert list(clf.feature_names_in_) == ["a", "b", "c"] and set(expected) == {"x", "y", "z"}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(clf)).predict(frame), expected)
    np.testing.assert_array_equal(load(tmp_path / "model.hl").predict(frame[["c", "a", "b"]]), expected)
    with pytest.raises(ValueError, match="feature names"):
        clf.predict(frame[["c", "a", "b"]])


@pytest.mark.parametrize(("solver", "l1_ratio"), [("newton", 0), ("dual", 0), ("coordinate", 1)])
def test_a_warm_start_saves_iterations(solver, l1_ratio, as_if_large):
    X, y = blobs(200, 30, 3, density=0.2)
    clf = LinearClassifier(C=0.1, solver=solver, l1_ratio=l1_ratio, warm_start=True)
    cold = clf.fit(X, y).n_iter_
    assert clf.fit(X, y).n_iter_ < cold
    assert_certified(clf.set_params(C=0.2).fit(X, y), X, y)
    assert clf.fit(X[:, :5], y).coef_.shape == (3, 5)


def test_the_callback_sees_the_history_with_blas_at_one_thread():
    X, y = blobs(60, 3, 3)
    before, seen, blas = threadpool_info(), [], []

    def watch(progress):
        seen.append(progress)
        blas.append(min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"))

    clf = LinearClassifier(n_jobs=1).fit(X, y, callback=watch)
    assert seen[-1] == clf.history_[-1] and seen[-1].gap == clf.gap_ and seen[0].gap > 0.1
    assert len(clf.history_) == clf.n_iter_ and set(blas) == {1} and threadpool_info() == before


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "huber"},
        {"C": 0},
        {"C": "1"},
        {"l1_ratio": 2},
        {"tol": -1},
        {"n_jobs": 0},
        {"solver": "coordinate"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        LinearClassifier(**options).fit(*blobs(20, 2, 2))


def test_an_svm_has_no_probabilities():
    assert hasattr(LinearClassifier(), "predict_proba") and not hasattr(
        LinearClassifier("hinge"), "predict_proba"
    )


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_partial_fit_learns_a_stream(layout, tmp_path):
    X, y = blobs(3000, 10, 3, density=0.5, separation=2)
    clf = LinearClassifier()
    with pytest.raises(InputError, match="classes must be passed"):
        clone(clf).partial_fit(X, y)
    for batch in np.array_split(np.arange(3000), 30):
        clf = pickle.loads(pickle.dumps(clf.partial_fit(layout(X[batch]), y[batch], classes=[0, 1, 2])))
    assert clf.score(X, y) > LinearClassifier().fit(X, y).score(X, y) - 0.02
    with pytest.raises(InputError, match="not among classes"):
        clf.partial_fit(X[:1], [7])
    clf.save(tmp_path / "model.hl")
    np.testing.assert_array_equal(load(tmp_path / "model.hl").predict(X), clf.predict(X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_bagging_with_a_class_that_some_samples_lack(n_classes):
    X, y = blobs(100, 3, 2, separation=2)
    y = np.where(np.arange(100) == 0, n_classes - 1, y % (n_classes - 1))
    ours, theirs = (
        BaggingClassifier(model, random_state=0).fit(X, y)
        for model in (LinearClassifier(), LogisticRegression(tol=1e-8))
    )
    assert any(0 not in rows for rows in ours.estimators_samples_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.predict_proba(X)[:, -1], theirs.predict_proba(X)[:, -1], atol=0.03)


def test_select_from_model_keeps_the_features_that_an_l1_fit_uses():
    X, y = blobs(200, 40, 2, separation=0.3)
    selector = SelectFromModel(LinearClassifier(C=0.2, l1_ratio=1)).fit(X, y)
    used = selector.estimator_.coef_[0] != 0
    assert 10 < used.sum() < 40
    np.testing.assert_array_equal(selector.get_support(), used)


@pytest.mark.parametrize(
    "change",
    [
        {"C": 1e-4},
        {"C": 0.001, "l1_ratio": 1},
        {"loss": "squared_hinge"},
        {"class_weight": {1: 10}},
    ],
    ids=str,
)
def test_partial_fit_follows_set_params(change):
    X, y = blobs(6000, 5, 2, separation=0.7)
    X += 1
    clf, unchanged, from_the_start = LinearClassifier(), LinearClassifier(), LinearClassifier(**change)
    for batch in np.array_split(np.arange(6000), 20):
        for model in (clf, unchanged, from_the_start):
            model.partial_fit(X[batch], y[batch], classes=[0, 1])
        clf.set_params(**change)
    wanted = from_the_start.decision_function(X)
    error, before = (np.abs(model.decision_function(X) - wanted).mean() for model in (clf, unchanged))
    assert error < before / 2
    assert clf.as_model().fitted.settings == Settings(**change)


def test_partial_fit_drops_the_intercept_when_asked():
    X, y = blobs(600, 5, 2)
    clf = LinearClassifier().partial_fit(X + 1, y, classes=[0, 1])
    assert clf.intercept_.all()
    assert not clf.set_params(fit_intercept=False).partial_fit(X + 1, y).intercept_.any()


class ImmutableArray:
    """What matters of JAX's array: its library, and that it converts to NumPy."""

    __module__ = "jaxlib._jax"

    def __init__(self, values):
        self.dtype, self.__dlpack__, self.values = values.dtype, values.__dlpack__, values

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values, dtype)


@pytest.mark.parametrize(
    ("matrix", "column"),
    [
        (xr.DataArray, xr.DataArray),
        (ImmutableArray, ImmutableArray),
        (pl.DataFrame, pl.Series),
        (lambda X: pa.table(list(X.T), names=list("abc")), pa.array),
    ],
    ids=["xarray", "jax", "polars", "arrow"],
)
def test_other_libraries_arrays_give_the_same_fit(matrix, column):
    X, y = blobs(60, 3, 3)
    weights = 1.0 + np.arange(60) % 3
    expected, given = LinearClassifier().fit(X, y, weights), (matrix(X), column(y), column(weights))
    clf = LinearClassifier().fit(*given)
    np.testing.assert_allclose(clf.coef_, expected.coef_, atol=1e-6)
    np.testing.assert_allclose(fit(*given[:2], Settings(), given[2]).coef, expected.coef_, atol=1e-6)
    np.testing.assert_array_equal(clf.predict(given[0]), expected.predict(X))
    assert clf.score(*given) == expected.score(X, y, weights)
