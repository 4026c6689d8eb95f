"""What is particular to sparse rows: one-hot fields, empty columns, any order of entries, shared sweeps."""

import numpy as np
import pytest
from oracle import assert_certified, blobs, objective, one_hot_fields
from scipy import sparse

from hingeline import LinearClassifier
from hingeline.fitting.fit import posed
from hingeline.settings import Settings
from hingeline.solvers.curvature.fields import Fields, Runs
from hingeline.solvers.curvature.hessians import Curvatures

LEVELS = (3, 10, 40, 300, 3000)
with_and_without_intercept = pytest.mark.parametrize("fit_intercept", [True, False])


def coverage(X, y):
    with posed(X, y, Settings()) as (problem, _):
        return Runs.of(problem).coverage, bool(Fields(problem))


def test_only_whole_fields_are_flat(as_if_large):
    X, y = one_hot_fields(2000, LEVELS)
    np.testing.assert_allclose(coverage(X * 0.3, y)[0], np.ones(5))
    shares, is_flat = coverage(X[:, 1:13], y)
    assert shares[0] < 0.9 and shares[1] == pytest.approx(1) and is_flat
    X.data = 1 + np.random.default_rng(0).random(X.nnz) / 100
    assert not coverage(X, y)[1]


@with_and_without_intercept
@pytest.mark.parametrize("n_classes", [2, 3])
def test_fields_take_few_steps(fit_intercept, n_classes, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.curvature.preconditioners._kinds", lambda *_: [])
    X, y = one_hot_fields(20_000, LEVELS, n_classes)
    clf = LinearClassifier(fit_intercept=fit_intercept, solver="newton", tol=1e-6)
    steps, best = clf.fit(X, y).n_iter_, clf.objective_
    assert clf.gap_ <= 1e-6 and objective(clf, X, y) == pytest.approx(best)
    clf.coef_ = clf.coef_ + np.repeat([1, -1, 0, 0, 0], LEVELS)  # only the penalty tells this apart
    assert clf.set_params(warm_start=True).fit(X, y).objective_ == pytest.approx(best)
    monkeypatch.setattr("hingeline.solvers.curvature.fields._ROUNDING", -1)
    assert clf.set_params(warm_start=False).fit(X, y).n_iter_ > 1.5 * steps


@with_and_without_intercept
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_fields_against_the_oracle(fit_intercept, l1_ratio, as_if_large, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.proximal.newton._block_step_cost", lambda *_: np.inf)
    X, y = one_hot_fields(300, (3, 6, 400))
    solver = "coordinate" if l1_ratio else "newton"
    clf = LinearClassifier(C=3, l1_ratio=l1_ratio, fit_intercept=fit_intercept, solver=solver).fit(X, y)
    assert_certified(clf, X, y)
    assert not clf.coef_[0, X.sum(axis=0) == 0].any()


@pytest.mark.parametrize(
    ("solver", "l1_ratio"), [("dual", 0), ("newton", 0), ("newton", 1), ("coordinate", 1)]
)
@pytest.mark.parametrize("repeated", [False, True])
def test_entries_may_be_unsorted_or_repeated(solver, l1_ratio, repeated, as_if_large):
    dense, y = blobs(60, 30, 2, density=0.15)
    dense[:, 7] = 2.0
    X = sparse.csr_array(dense[:, ::-1])
    times = 1 + repeated
    X = sparse.csr_array(
        (X.data.repeat(times) / times, (29 - X.indices).repeat(times), X.indptr * times), X.shape
    )
    clf = LinearClassifier(solver=solver, l1_ratio=l1_ratio).fit(X, y)
    assert_certified(clf, dense, y)
    assert clf.coef_[0, 7] == 0 and not X.has_sorted_indices


@pytest.mark.parametrize(("loss", "n_classes"), [("softmax", 2), ("softmax", 3), ("squared_hinge", 2)])
def test_threads_that_share_the_rows_are_repeatable(loss, n_classes, as_if_large, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.dual.ascent._VALUES_FOR_A_THREAD", 1)
    X, y = blobs(203, 60, n_classes, density=0.1)
    weights, clf = np.arange(203) % 3, LinearClassifier(loss, C=0.005, solver="dual")
    alone, first, second = (
        clf.set_params(n_jobs=n).fit(sparse.csr_array(X), y, weights).coef_ for n in (1, 4, 4)
    )
    assert_certified(clf, X, y, weights)
    assert (first == second).all() and (first != alone).any()


@pytest.mark.parametrize("loss", ["softmax", "squared_hinge", "hinge"])
def test_a_whole_hessian_by_pairs_of_classes(loss, as_if_large, monkeypatch):
    by_pairs, calls = Curvatures.write_hessian_by_pairs, []
    monkeypatch.setattr(Curvatures, "write_hessian_by_pairs", lambda *args: calls.append(by_pairs(*args)))
    monkeypatch.setattr("hingeline.solvers.curvature.costs._WHOLE", 1e9)
    monkeypatch.setattr("hingeline.solvers.curvature.ledger.Ledger.allowance", 1e6)
    monkeypatch.setattr("hingeline.solvers.curvature.ledger.Ledger.is_due", lambda _: True)
    X, y = one_hot_fields(300, (3, 10, 60), 3)
    assert_certified(LinearClassifier(loss, solver="newton").fit(X, y), X, y)
    assert calls
