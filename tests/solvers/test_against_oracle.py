"""Every solver meets every problem that it accepts."""

from functools import cache
from itertools import chain, product, repeat

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_certified, blobs, objective, optimum
from scipy import sparse

from hingeline import ConvergenceWarning, LinearClassifier
from hingeline.settings import LOSSES
from hingeline.solvers.curvature import preconditioners, sketch
from hingeline.solvers.curvature.ledger import Price

FORMS = {"two": (2, "joint"), "joint": (4, "joint"), "ovr": (4, "ovr")}
PROBLEMS = list(product(LOSSES, FORMS, [True, False], [True, False], [0.0, 0.5, 1.0]))


@cache
def posed(loss, form, intercept, weighted, l1_ratio):
    n_classes, multiclass = FORMS[form]
    X, y = blobs(70, 12, n_classes, density=0.4)
    weights = np.random.default_rng(1).integers(0, 4, len(y)) / 2 if weighted else None
    options = {
        "loss": loss,
        "multiclass": multiclass,
        "fit_intercept": intercept,
        "l1_ratio": l1_ratio,
        "C": 0.3,
    }
    return X, y, weights, options, optimum(LinearClassifier(**options), X, y, weights)


def solvers(options):
    return (
        ["newton", "interior"]
        + ["coordinate"] * (options["l1_ratio"] > 0)
        + ["dual"] * (options["l1_ratio"] < 1)
    )


def layouts(X):
    return [
        kind(X.astype(dtype)) for kind in (np.array, sparse.csr_array) for dtype in (np.float32, np.float64)
    ]


@pytest.mark.parametrize("case", PROBLEMS, ids=str)
def test_every_solver_and_layout_is_certified(case, request):
    X, y, weights, options, best = posed(*case)
    for data in layouts(X):
        clf = LinearClassifier(**options).fit(data, y, weights)
        assert_certified(clf, X, y, weights, best)
        assert clf.gap_ < 1e-9  # a small problem is solved to rounding error
        assert best <= clf.objective_ * (1 + 1e-6)  # so the oracle is a sharp judge
    request.getfixturevalue("as_if_large")
    for data, solver in product(layouts(X), solvers(options)):
        clf = LinearClassifier(**options, solver=solver, n_jobs=2).fit(data, y, weights)
        assert_certified(clf, X, y, weights, best)
        assert options["fit_intercept"] or not clf.intercept_.any()


@pytest.mark.parametrize("case", [case for case in PROBLEMS if case[2] and case[3]], ids=str)
@pytest.mark.parametrize("max_iter", [1, 3, 6])
@pytest.mark.filterwarnings("ignore::hingeline.ConvergenceWarning")
def test_the_gap_bounds_the_error_far_from_the_optimum(case, max_iter, as_if_large):
    X, y, weights, options, best = posed(*case)
    for solver in [*solvers(options), "sgd"]:
        clf = LinearClassifier(**options, solver=solver, max_iter=max_iter).fit(X, y, weights)
        reached = objective(clf, X, y, weights)
        assert (reached - best) / reached <= clf.gap_ + 1e-11 <= 1 + 1e-9


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(6, 50), st.integers(1, 30), st.integers(2, 5)),
    seed=st.integers(0, 1000),
    loss=st.sampled_from(LOSSES),
    multiclass=st.sampled_from(["joint", "ovr"]),
    exponent=st.integers(-3, 3),
    l1_ratio=st.sampled_from([0.0, 0.2, 1.0]),
    intercept=st.booleans(),
)
def test_random_problems(shape, seed, loss, multiclass, exponent, l1_ratio, intercept):
    X, y = blobs(*shape, seed=seed, density=0.7)
    X *= 10 ** np.random.default_rng(seed).uniform(-1, 1, X.shape[1])
    clf = LinearClassifier(
        loss, multiclass=multiclass, C=10.0**exponent, l1_ratio=l1_ratio, fit_intercept=intercept
    )
    assert_certified(clf.fit(X, y), X, y)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("multiclass", ["joint", "ovr"])
def test_more_classes_than_a_register_holds(loss, multiclass, as_if_large):
    X, y = blobs(60, 8, 19, density=0.4)
    clf = LinearClassifier(loss, multiclass=multiclass, C=0.1, solver="dual", n_jobs=2)
    assert_certified(clf.fit(sparse.csr_array(X), y), X, y)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("solver", ["newton", "coordinate"])
def test_l1_leaves_exact_zeros_on_noise(loss, solver):
    X, y = blobs(200, 3, 3, separation=3)
    noise = 0.1 * np.random.default_rng(5).normal(size=(200, 10))
    clf = LinearClassifier(loss, C=0.05, l1_ratio=1, solver=solver).fit(np.c_[X, noise], y)
    assert clf.coef_[:, :3].any() and not clf.coef_[:, 3:].any()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_l1_on_collinear_columns_takes_few_steps(loss, n_classes, as_if_large):
    random = np.random.default_rng(0)
    categories = random.integers(4, size=(3, 300))
    X, y = np.hstack(np.eye(4)[categories]), (categories[0] + random.integers(3, size=300)) // 2 % n_classes
    clf = LinearClassifier(loss, l1_ratio=1, fit_intercept=False, max_iter=100).fit(X, y)
    assert_certified(clf, X, y)


@pytest.mark.parametrize("loss", ["softmax", "squared_hinge"])
def test_a_weak_l1_on_wide_data_takes_few_steps(loss):
    X, y = np.random.default_rng(0).normal(size=(30, 200)), np.arange(30) % 3
    clf = LinearClassifier(loss, C=1000, l1_ratio=1, max_iter=60).fit(X, y)
    assert_certified(clf, X, y)
    assert np.count_nonzero(clf.coef_) <= 60


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("detail", ["rows", "pairs", "classes"])
def test_each_model_of_a_joint_l1_fit_with_float32_factors(loss, detail, as_if_large, monkeypatch):
    for kind, price in {"rows": "whole_price", "pairs": "pairs_price"}.items():
        if kind != detail:
            monkeypatch.setattr(f"hingeline.solvers.proximal.block_model.{price}", lambda *_: Price(1, 1e9))
    monkeypatch.setattr("hingeline.solvers.proximal.lasso_face._MOST_FLOAT64_WEIGHTS", 2)
    monkeypatch.setattr("hingeline.solvers.proximal.lasso._SWEEPS_A_FACTOR", 5)
    X, y, weights, options, best = posed(loss, "joint", True, True, 1.0)
    assert_certified(LinearClassifier(**options).fit(X, y, weights), X, y, weights, best)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("block_costs", [[0], [9], [0, 0, 9]], ids=["blocks", "columns", "outgrown"])
def test_both_models_of_a_joint_loss_on_columns(loss, block_costs, as_if_large, monkeypatch):
    costs = chain(block_costs, repeat(block_costs[-1]))
    monkeypatch.setattr("hingeline.solvers.proximal.newton._sweep_ratio", lambda *_: next(costs))
    X, y, weights, options, best = posed(loss, "joint", True, True, 1.0)
    clf = LinearClassifier(**options, solver="coordinate").fit(sparse.csr_array(X), y, weights)
    assert_certified(clf, X, y, weights, best)


@pytest.mark.parametrize("dtype", [np.float16, np.uint8, np.float64])
def test_a_dense_array_of_mostly_zeros_is_walked_by_columns(dtype, as_if_large):
    X, y = np.random.default_rng(0).random((60, 520)) < 0.02, np.arange(60) % 3
    clf = LinearClassifier(C=3, l1_ratio=1).fit(X.astype(dtype), y)
    assert clf.solver_ == "coordinate"
    assert_certified(clf, X.astype(float), y)


def test_stopping_early_warns_with_the_gap():
    X, y = blobs(70, 12, 3)
    with pytest.warns(ConvergenceWarning, match="gap of .* Raise max_iter"):
        clf = LinearClassifier(max_iter=2).fit(X, y)
    assert clf.gap_ > clf.tol and clf.n_iter_ == 2


@pytest.mark.parametrize("options", [{}, {"loss": "squared_hinge", "l1_ratio": 1}], ids=str)
@pytest.mark.parametrize("layout", [np.asfortranarray, sparse.csr_array])
def test_a_start_from_a_sample_keeps_a_rare_class(options, layout, as_if_large, monkeypatch):
    X, y = blobs(6000, 4, 2, density=0.3)
    y[:3], weights = 2, np.arange(len(y)) % 5 / 2
    cold = LinearClassifier(**options, tol=1e-6).fit(layout(X), y, weights)
    monkeypatch.setattr("hingeline.solvers.primal.sample_start._FEWEST_ROWS", 0)
    clf = LinearClassifier(**options).fit(layout(X), y, weights)
    assert_certified(clf, X, y, weights, cold.objective_)
    assert clf.history_[0].objective < 1.1 * clf.objective_ < cold.history_[0].objective


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_sketch_saves_steps_on_correlated_columns(fit_intercept, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 200)) / np.arange(1, 201) @ random.normal(size=(200, 1000))
    y = X[:, 0] + random.normal(size=800) > 0
    monkeypatch.setattr("hingeline.solvers.curvature.preconditioners._MOST_SHARED_FEATURES", 0)
    monkeypatch.setattr("hingeline.solvers.curvature.preconditioners._MOST_FACTOR_VALUES", 0)
    sketched = LinearClassifier(fit_intercept=fit_intercept).fit(X, y)
    monkeypatch.setattr("hingeline.solvers.curvature.preconditioners._CORRELATED", np.inf)
    plain = LinearClassifier(fit_intercept=fit_intercept).fit(X, y)
    assert_certified(sketched, X, y, best=plain.objective_)
    assert 3 * sketched.n_iter_ < plain.n_iter_


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_sketch_of_blocks_with_no_rows_in_the_sample(layout, n_classes, monkeypatch):
    (X, y), weights = blobs(6000, 300, n_classes, separation=0.1), np.arange(6000) >= 4000
    X = (X + 3 * X[:, :1]) * (np.random.default_rng(0).random((6000, 1)) < 0.3)
    best = LinearClassifier(tol=1e-7).fit(X[weights], y[weights]).objective_
    calls = []
    monkeypatch.setattr(preconditioners, "_MOST_SHARED_FEATURES", 0)
    monkeypatch.setattr(preconditioners, "_MOST_FACTOR_VALUES", 0)
    monkeypatch.setattr(preconditioners, "sketched", lambda *args: calls.append(1) or sketch.sketched(*args))
    clf = LinearClassifier(solver="newton", n_jobs=2).fit(layout(X), y, weights)
    assert_certified(clf, X, y, weights, best)
    assert calls


@pytest.mark.parametrize("n_classes", [2, 7])
def test_large_dense_rows_use_the_kernels(n_classes, as_if_large, monkeypatch):
    monkeypatch.setattr("hingeline.objective.problem._COMPILED_VALUES", 0)
    X, y = blobs(70, 19, n_classes)
    assert_certified(LinearClassifier(solver="newton").fit(X, y), X, y)
