"""Several labels a row. The judge is each label fitted alone as two classes, and for a few, cvxpy."""

import dask.array as da
import numpy as np
import pytest
import torch
from oracle import objective, optimum
from scipy import sparse
from sklearn.base import clone
from tags_sample import tagged

from hingeline import ConvergenceWarning, InputError, LinearClassifier, load, path, train
from hingeline.data.shards import Held, Shards
from hingeline.fitting.fit import fit
from hingeline.settings import Settings

PROBLEMS = [
    {"loss": "softmax"},
    {"loss": "squared_hinge", "C": 10},
    {"loss": "hinge"},
    {"loss": "squared_hinge", "l1_ratio": 1},
    {"loss": "softmax", "l1_ratio": 0.5, "fit_intercept": False},
    {"loss": "squared_hinge", "class_weight": "balanced"},
]


def reached(clf, X, Y, weights=None):
    """The objective at the weights that the classifier holds, by the oracle's formula."""
    coef, total = clf.coef_.toarray() if sparse.issparse(clf.coef_) else clf.coef_, 0
    for label, y in enumerate(Y.T):
        one = clone(clf)
        one.coef_, one.intercept_ = coef[[label]].astype(float), clf.intercept_[[label]]
        own = np.ones(len(y)) if weights is None else weights
        if clf.class_weight:
            own = own * (own.sum() / 2 / np.bincount(y, own))[y]
        total += objective(one, X, y, own)
    return total


def assert_certified(clf, X, Y, weights=None):
    best = sum(clone(clf).set_params(tol=1e-6).fit(X, y, weights).objective_ for y in Y.T)
    assert clf.objective_ == pytest.approx(reached(clf, X, Y, weights), rel=1e-9)
    assert 1 - best / clf.objective_ <= clf.gap_ + 1e-11
    assert clf.gap_ <= clf.tol


@pytest.fixture
def as_if_many(monkeypatch):
    """The weights are pruned, wait on disk, and stay sparse."""
    monkeypatch.setattr("hingeline.fitting.tags.MOST_DENSE_WEIGHTS", 0)
    monkeypatch.setattr("hingeline.model.file.MOST_DENSE_WEIGHTS", 0)
    monkeypatch.setattr("hingeline.fitting.tags.weights._MOST_HELD_WEIGHTS", 3000)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("options", PROBLEMS, ids=str)
def test_every_loss_reaches_the_optimum_of_each_label(options, dense):
    X, Y = tagged(200, 60, 19)
    X, weights = X.toarray() if dense else X, np.random.default_rng(0).uniform(0.5, 2, len(Y))
    assert_certified(LinearClassifier(**options).fit(X, Y, weights), X, Y, weights)


@pytest.mark.parametrize("solver", ["newton", "dual", "interior"])
@pytest.mark.parametrize("loss", ["softmax", "hinge"])
def test_the_gap_holds_against_cvxpy(solver, loss):
    X, Y = tagged(80, 20, 3)
    clf = LinearClassifier(loss, solver=solver, tol=1e-3).fit(X, Y)
    assert 1 - sum(optimum(clf, X, y) for y in Y.T) / reached(clf, X, Y) <= clf.gap_ + 1e-8 <= 1.01e-3


@pytest.mark.parametrize("options", PROBLEMS[:4], ids=str)
def test_the_certificate_is_for_the_sparse_weights_that_are_saved(as_if_many, options, tmp_path):
    X, Y = tagged(300, 400, 20)
    clf = LinearClassifier(**options).fit(X, sparse.csr_array(Y))
    assert sparse.issparse(clf.coef_) and clf.coef_.dtype == np.float32
    assert_certified(clf, X, Y)
    clf.save(tmp_path / "m.hl")
    saved = load(tmp_path / "m.hl").fitted
    assert sparse.issparse(saved.coef) and (saved.coef != clf.coef_).nnz == 0
    expected = X @ clf.coef_.toarray().T.astype(float) + clf.intercept_
    for rows in (X, X.toarray(), X[:1], X.tocsc()):
        np.testing.assert_allclose(clf.decision_function(rows), expected[: rows.shape[0]], atol=1e-12)
    assert np.array_equal(clf.predict(X).toarray(), expected > 0)


def test_a_looser_tol_drops_more_weights(as_if_many):
    X, Y = tagged(300, 400, 20)
    loose, tight = (LinearClassifier("squared_hinge", tol=tol).fit(X, Y) for tol in (1e-2, 1e-5))
    assert loose.coef_.nnz < 0.9 * tight.coef_.nnz


def test_a_bad_value_is_named_even_where_no_weight_meets_it(as_if_many):
    X, Y = tagged(100, 400, 5)
    clf, rows = LinearClassifier(l1_ratio=1, C=0.01).fit(X, Y), X[:3].toarray()
    rows[2, 7] = np.nan
    with pytest.raises(InputError, match=r"X\[2\]"):
        clf.predict(rows)


@pytest.mark.parametrize("loss", ["softmax", "squared_hinge", "hinge"])
def test_labels_that_are_always_on_always_off_or_seen_once(loss):
    X, Y = tagged(120, 60, 2)
    odd = np.c_[np.ones(120, int), np.zeros(120, int), np.arange(120) == 5]
    clf = LinearClassifier(loss).fit(X, np.c_[Y, odd])
    assert np.array_equal(clf.predict(X)[:, 2:4], odd[:, :2]) and not clf.coef_[2:4].any()
    assert clf.decision_function(X)[:, 4].argmax() == 5
    assert clf.gap_ <= clf.tol
    only = LinearClassifier(loss).fit(X, odd[:, :2])
    assert np.array_equal(only.predict(X), odd[:, :2]) and only.gap_ == 0


def test_threads_change_nothing():
    X, Y = tagged(300, 100, 70)
    one, two = (LinearClassifier("squared_hinge", n_jobs=n).fit(X, Y) for n in (1, 2))
    assert np.array_equal(one.coef_, two.coef_)
    assert [point.objective for point in one.history_] == [point.objective for point in two.history_]


@pytest.mark.parametrize("options", PROBLEMS[:4], ids=str)
def test_on_disk(no_memory, options):
    X, Y = tagged(150, 30, 50)
    there = fit(Shards([Held(X[:70]), Held(X[70:])], 30), Y, Settings(**options))
    assert there.gap <= 1e-4
    assert there.objective == pytest.approx(fit(X, Y, Settings(**options)).objective, rel=1e-4)


def test_on_a_cluster(client):
    X, Y = tagged(150, 10, 4)
    X = X.toarray()
    there = da.from_array(X, chunks=(40, 10))
    clf = LinearClassifier("squared_hinge").fit(there, da.from_array(Y, chunks=(50, 2)))
    assert_certified(clf, X, Y)
    assert np.array_equal(clf.predict(there).compute(), clf.predict(X))


def test_an_interrupted_fit_carries_on(tmp_path):
    X, Y = tagged(200, 60, 40)
    clf = LinearClassifier("squared_hinge", n_jobs=1, checkpoint=tmp_path / "fit.ckpt")

    def interrupt(progress):
        if progress.iteration == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clf.fit(X, Y, callback=interrupt)
    with pytest.raises(InputError, match="other data"):
        clf.fit(X, Y[::-1])
    assert clf.fit(X, Y).objective_ == pytest.approx(reached(clf, X, Y)) and clf.gap_ <= 1e-4
    assert not (tmp_path / "fit.ckpt").exists()


def test_a_path_and_a_warm_start():
    X, Y = tagged(150, 40, 5)
    for clf in path(X, Y, [3, 0.3], loss="squared_hinge"):
        assert_certified(clf, X, Y)
    assert_certified(clf.set_params(warm_start=True, C=1).fit(X, Y), X, Y)


def test_a_shortfall_warns_once_at_the_callers_line():
    X, Y = tagged(200, 60, 40)
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        LinearClassifier(max_iter=1).fit(X, Y)
    assert [each.filename for each in caught] == [__file__]


def test_refusals(monkeypatch, as_if_many):
    X, Y = tagged(50, 30, 4)
    with pytest.raises(InputError, match="only 0 and 1"):
        LinearClassifier().fit(X, 2 * Y)
    with pytest.raises(InputError, match="MultiLabelBinarizer"):
        LinearClassifier().fit(X[:2], [["a"], ["a", "b"]])
    with pytest.raises(InputError, match="labels for 49"):
        LinearClassifier().fit(X, Y[1:])
    with pytest.raises(InputError, match="class_weight"):
        LinearClassifier(class_weight={2: 1.0}).fit(X, Y)
    with pytest.raises(InputError, match="one label a row"):
        LinearClassifier().partial_fit(X, Y)
    monkeypatch.setattr("hingeline.fitting.tags.MAX_WEIGHTS", 20)
    monkeypatch.setattr("hingeline.fitting.tags.weights.MAX_WEIGHTS", 20)
    for loss in ("softmax", "squared_hinge"):
        with pytest.raises(InputError, match="the limit is 20 weights"):
            LinearClassifier(loss).fit(X, Y)


def test_on_a_device():
    X, Y = tagged(150, 10, 50)
    clf = LinearClassifier("squared_hinge").fit(torch.asarray(X.toarray()), torch.asarray(Y))
    assert clf.gap_ <= clf.tol
    assert clf.objective_ == pytest.approx(clone(clf).fit(X, Y).objective_, rel=1e-4)


def test_no_rows_get_no_tags():
    assert train(["a b", "b c"] * 3, labels=[["x"], ["x", "y"]] * 3, C=1).predict([]) == []
