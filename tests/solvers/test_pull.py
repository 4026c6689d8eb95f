"""Dual ascent under a pull: on sparse rows, under L1, and on the principal axes of dense rows."""

import numpy as np
import pytest
from oracle import assert_certified, blobs, one_hot_fields, optimum, word_counts
from scipy import sparse

import hingeline
from hingeline import LinearClassifier
from hingeline.settings import LOSSES
from hingeline.solvers.dual.pull import Pull
from hingeline.solvers.proximal import growing, newton
from hingeline.solvers.stopping import Certified
from hingeline.solvers.subset import Subset

with_and_without_intercept = pytest.mark.parametrize("fit_intercept", [True, False])
on_two_and_three_classes = pytest.mark.parametrize("n_classes", [2, 3])


@pytest.fixture
def calls(as_if_large, monkeypatch):
    """The names of what has run. Small problems take the paths of large ones."""
    names = []

    def noting(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **more: names.append(name) or function(*args, **more))

    for owner, name in ((Pull, "move"), (Pull, "release"), (newton, "proximal_newton")):
        noting(owner, name)
    monkeypatch.setattr("hingeline.solvers.dual.ascent._VALUES_FOR_A_THREAD", 1)
    monkeypatch.setattr("hingeline.solvers.dual.pulled_part._ROUND_VISITS", 1)
    monkeypatch.setattr("hingeline.solvers.curvature.costs._CHEAP_GRAM", 0)
    monkeypatch.setattr("hingeline.solvers.choice._WEAK", np.inf)
    return names


@pytest.mark.parametrize("loss", LOSSES)
@on_two_and_three_classes
@with_and_without_intercept
def test_tall_sparse_rows(loss, n_classes, fit_intercept, calls):
    (X, y), weights = one_hot_fields(600, (3, 8, 30), n_classes), np.arange(600.0) % 4
    clf = LinearClassifier(loss, C=5, fit_intercept=fit_intercept, solver="dual", n_jobs=2)
    assert_certified(clf.fit(X, y, weights), X, y, weights)
    assert "move" in calls and not clf.coef_[:, weights @ X == 0].any()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("l1_ratio", [0.95, 1])
@on_two_and_three_classes
@with_and_without_intercept
def test_l1_by_rows(loss, l1_ratio, n_classes, fit_intercept, calls):
    (X, y), weights = blobs(400, 60, n_classes, density=0.1), np.arange(400.0) % 3
    clf = LinearClassifier(loss, C=0.1, l1_ratio=l1_ratio, fit_intercept=fit_intercept, n_jobs=2)
    assert_certified(clf.fit(sparse.csr_array(X), y, weights), X, y, weights)
    assert "move" in calls and 0 < np.count_nonzero(clf.coef_) < clf.coef_.size


def test_a_release_proves_pure_l1_with_no_descent_on_the_columns(calls):
    X, y = one_hot_fields(5000, (10, 100, 1000))
    assert LinearClassifier(l1_ratio=1).fit(X, y).gap_ <= 1e-4
    assert "release" in calls and "proximal_newton" not in calls


def test_the_columns_take_over_from_rows_that_cannot_prove_it(calls, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.dual.ascent._is_hopeless", lambda *_: True)
    X, y = one_hot_fields(600, (3, 8, 200))
    assert_certified(LinearClassifier(l1_ratio=1, tol=1e-8).fit(X, y), X, y)
    assert calls.index("move") < calls.index("proximal_newton")


@pytest.mark.parametrize("max_iter", [20, 100])
def test_a_low_max_iter_is_not_spent_on_sweeps(max_iter, calls):
    X, y = one_hot_fields(600, (3, 8, 200))
    assert LinearClassifier(C=3, l1_ratio=1, tol=1e-7, max_iter=max_iter).fit(X, y).gap_ <= 1e-7
    assert ("move" in calls) == (max_iter == 100)


def test_a_pull_saves_most_of_the_sweeps(monkeypatch):
    X, y = one_hot_fields(20_000, (3, 5, 10, 20, 40, 300))
    clf = LinearClassifier("hinge", solver="dual")
    n_iter, best = clf.fit(X, y).n_iter_, clf.objective_
    monkeypatch.setattr("hingeline.solvers.dual.relief.repays_a_pull", lambda _: False)
    assert clf.fit(X, y).n_iter_ > 2 * n_iter and clf.objective_ == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("loss", ["softmax", "squared_hinge", "hinge"])
@on_two_and_three_classes
@with_and_without_intercept
def test_wide_rows_of_raw_counts(loss, n_classes, fit_intercept, calls):
    X, y = word_counts(100, 400, n_classes)
    assert_certified(LinearClassifier(loss, fit_intercept=fit_intercept, solver="dual").fit(X, y), X, y)
    assert "move" in calls


def test_a_pull_saves_most_of_the_sweeps_on_raw_counts(monkeypatch):
    (X, y), clf = word_counts(1000, 20_000), LinearClassifier()
    n_iter = clf.fit(X, y).n_iter_
    monkeypatch.setattr("hingeline.solvers.dual.relief.repays_a_pull", lambda _: False)
    assert clf.solver_ == "dual" and clf.set_params(solver="dual").fit(X, y).n_iter_ > 3 * n_iter


def test_wide_rows_with_no_common_column_are_left_unpulled(calls):
    X, y = sparse.random_array((300, 20_000), density=0.002, rng=0, format="csr"), np.arange(300) % 2
    clf = LinearClassifier("squared_hinge", C=100).fit(X, y)
    assert clf.solver_ == "dual" and clf.gap_ <= clf.tol and not calls


def test_momentum_carries_the_weights_along_flat_directions(monkeypatch):
    X, y = one_hot_fields(4000, (3, 5, 10, 20, 40))
    near_copy = X.multiply(np.random.default_rng(0).random((4000, 1)) > 0.002)
    X, clf = sparse.hstack([X, near_copy], "csr"), LinearClassifier(C=10, solver="dual")
    n_iter = clf.fit(X, y).n_iter_
    monkeypatch.setattr("hingeline.solvers.dual.pulled_part._KEEPING_UP", 0)
    assert clf.fit(X, y).n_iter_ > 1.3 * n_iter


@pytest.mark.parametrize(("loss", "l1_ratio"), [("softmax", 0), ("hinge", 0), ("hinge", 1)])
@on_two_and_three_classes
def test_a_year_beside_sparse_columns_changes_only_the_intercept(loss, l1_ratio, n_classes, calls):
    X, y = one_hot_fields(900, (3, 8, 200), n_classes)
    X = X.multiply(np.arange(900)[:, None] % 5 > 0)
    numbers = (np.arange(900) % 7 + y)[:, None] - 3.5
    near, far = (sparse.hstack([X, numbers + offset], "csr") for offset in (0, 2000))
    clf, untouched = LinearClassifier(loss, C=0.3, l1_ratio=l1_ratio, warm_start=True), far.copy()
    best = optimum(clf, near, y)
    for _ in range(2):
        assert_certified(clf.fit(far, y), far, y, None, best)
    assert "move" in calls and (untouched != far).nnz == 0 and clf.solver_ != "newton"


def test_rows_of_very_unequal_lengths():
    random = np.random.default_rng(0)
    X = sparse.random_array((2500, 13_000), density=0.001, rng=0, format="csr")
    X, y = sparse.diags_array(random.lognormal(0, 1, 2500)) @ X, random.integers(2, size=2500)
    clf = LinearClassifier("squared_hinge").fit(X, y)
    assert clf.solver_ == "dual" and clf.gap_ <= clf.tol and clf.n_iter_ < 30


def test_rows_sorted_by_a_field_take_no_more_sweeps():
    X, y = one_hot_fields(20_000, (3, 10, 300))
    order, clf = np.lexsort((y, X.indices[2::3])), LinearClassifier("squared_hinge", solver="dual")
    assert clf.fit(X[order], y[order]).n_iter_ <= 1.5 * clf.fit(X, y).n_iter_


@pytest.mark.parametrize("loss", ["softmax", "squared_hinge", "hinge"])
@pytest.mark.parametrize("sign", [1, -1])
def test_rows_that_are_nearly_parallel_do_not_step_at_once(loss, sign, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.dual.relief.repays_a_pull", lambda _: False)
    X, y = one_hot_fields(3000, (5, 100))
    X = sparse.hstack([X / 3, 2.0 * sign ** np.arange(3000)[:, None]], "csr")
    assert LinearClassifier(loss, solver="dual", fit_intercept=False, n_jobs=1).fit(X, y).gap_ <= 1e-4


@pytest.mark.parametrize(("loss", "l1_ratio"), [("hinge", 0), ("softmax", 1)])
def test_warm_starts_and_repeats(loss, l1_ratio, calls):
    X, y = one_hot_fields(600, (3, 8, 60))
    first, second = (hingeline.path(X, y, [0.5, 2], loss=loss, l1_ratio=l1_ratio, n_jobs=2) for _ in range(2))
    for fit, again in zip(first, second, strict=True):
        assert_certified(fit, X, y)
        assert (fit.coef_ == again.coef_).all()
    assert "move" in calls


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@on_two_and_three_classes
@with_and_without_intercept
@pytest.mark.parametrize("n_leading", [1, 256], ids=["only the leading axis", "all axes"])
def test_principal_axes(dtype, n_classes, fit_intercept, n_leading, calls, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.dual.axes._LEADING", n_leading)
    X, y = blobs(500, 6, n_classes, separation=0.6)
    X = np.c_[(10 * X.cumsum(axis=1)).round(), np.zeros(500), np.full(500, 3)].astype(dtype)
    weights, untouched = np.arange(500.0) % 3, X.copy()
    clf = LinearClassifier("hinge", C=0.1, multiclass="ovr", fit_intercept=fit_intercept, warm_start=True)
    best = optimum(clf, X, y, weights)
    for _ in range(2):
        assert_certified(clf.fit(X, y, weights), X, y, weights, best)
        assert not clf.coef_[:, -2].any() and clf.coef_[:, -1].any() != fit_intercept
    assert "move" in calls and (untouched == X).all()


@pytest.mark.parametrize("n_rows", [3, 40, 300])
def test_wide_rows_along_a_few_axes(n_rows, calls, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.choice._STIFF_COLUMN", 0)
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 4)) @ random.normal(size=(4, 120)) + 5  # fewer than are looked for
    y = np.arange(n_rows) % 2
    assert_certified(LinearClassifier("hinge").fit(X, y), X, y)
    assert "move" in calls


def test_rows_with_no_weight_may_hold_anything(calls):
    (X, y), weights = blobs(600, 5, 2, separation=0.3), np.arange(600.0) % 10
    best = optimum(clf := LinearClassifier("hinge"), X, y, weights)
    X[weights == 0, :3] = 1e25
    assert clf.fit(X, y, weights).objective_ == pytest.approx(best, rel=1e-4) and "move" in calls


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 0.9])
def test_few_curved_rows_among_many_columns(l1_ratio):
    X, _ = one_hot_fields(3000, (10, 100, 1000, 1500))
    y = X[:, :110] @ np.random.default_rng(0).normal(size=110) > 0
    assert LinearClassifier("squared_hinge", C=3, l1_ratio=l1_ratio, solver="dual").fit(X, y).gap_ <= 1e-4


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_columns_that_say_nothing(layout, calls):
    X, y = np.zeros((300, 4)), np.arange(300) % 3 == 0
    clf = LinearClassifier("hinge").fit(layout(X), y)
    assert clf.gap_ <= clf.tol and clf.objective_ == pytest.approx(200, rel=1e-4) and not clf.coef_.any()


def test_a_hinge_under_l1_asks_for_no_proof_that_fails(calls, monkeypatch):
    gaps, judged = [], Certified._judged

    def noting(policy, state):
        gaps.append((verdict := judged(policy, state)).gap)
        return verdict

    monkeypatch.setattr(Certified, "_judged", noting)
    LinearClassifier("hinge", C=3, l1_ratio=1).fit(*one_hot_fields(20_000, (4, 10, 30, 100, 400)))
    assert "release" in calls and max(gaps) < 2e-4


@pytest.mark.parametrize(("C", "is_cut"), [(0.0005, True), (1, False)])
def test_columns_are_cut_out_only_if_that_leaves_much_of_x(C, is_cut, monkeypatch):
    cuts, (X, y) = [], one_hot_fields(20_000, (10, 100, 1000))
    monkeypatch.setattr(growing, "Subset", lambda *args: cuts.append(args) or Subset(*args))
    ours, other = (LinearClassifier(C=C, l1_ratio=1, solver=name) for name in ("coordinate", "newton"))
    assert ours.fit(X, y).objective_ == pytest.approx(other.fit(X, y).objective_, rel=2e-4)
    assert ours.gap_ <= 1e-4 and bool(cuts) == is_cut
