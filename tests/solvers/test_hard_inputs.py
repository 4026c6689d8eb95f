"""Inputs on which other tools stop far from the optimum, or give a wrong model. All with the defaults."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from oracle import assert_certified, blobs, objective, oracle_solution
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine

from hingeline import ConvergenceWarning, InputError, LinearClassifier
from hingeline.settings import LOSSES

every_loss = pytest.mark.parametrize("loss", LOSSES)
both_penalties = pytest.mark.parametrize("l1_ratio", [0.0, 1.0])


@pytest.fixture(params=["small", "large"])
def any_size(request):
    if request.param == "large":
        request.getfixturevalue("as_if_large")


@every_loss
@both_penalties
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_unscaled_data(load, loss, l1_ratio, any_size):
    X, y = load(return_X_y=True)
    for dtype in (np.float64, np.float32):
        data = X.astype(dtype)
        assert_certified(LinearClassifier(loss, l1_ratio=l1_ratio).fit(data, y), data, y)


@every_loss
@both_penalties
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("offset", "spread"), [(2000, 10), (1.7e9, 3e7)], ids=["year", "timestamp"])
def test_an_offset_changes_nothing(offset, spread, layout, loss, l1_ratio, any_size):
    X, y = blobs(150, 8, 3, density=0.2)
    column = np.round(spread * (y + np.random.default_rng(0).normal(0, 0.5, len(y))))
    centred, shifted = np.c_[X, column], np.c_[X, column + offset, np.full(len(y), 1e6)]
    plain = LinearClassifier(loss, l1_ratio=l1_ratio).fit(centred, y)
    clf = LinearClassifier(loss, l1_ratio=l1_ratio).fit(layout(shifted), y)
    assert_certified(clf, shifted, y, best=objective(plain, centred, y))
    assert (clf.predict(shifted) == plain.predict(centred)).mean() > 0.99
    assert not clf.coef_[:, -1].any()


def awkward(kind):
    if kind == "separable":
        return blobs(60, 5, 3, separation=8)
    if kind == "wide":
        return blobs(15, 150, 3)
    X, y = blobs(30, 4, 3)
    return np.r_[X, X], np.r_[y, (y + (np.arange(30) % 2)) % 3]


@every_loss
@both_penalties
@pytest.mark.parametrize("C", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("kind", ["separable", "wide", "contradictory"])
def test_any_C(kind, C, loss, l1_ratio):
    X, y = awkward(kind)
    clf = LinearClassifier(loss, C=C, l1_ratio=l1_ratio).fit(X, y)
    # Clarabel fails on some at the largest C. The solution for a smaller one bounds the optimum too.
    nearby = LinearClassifier(loss, C=min(C, 1e3), l1_ratio=l1_ratio)
    assert_certified(clf, X, y, best=objective(oracle_solution(nearby, X, y).set_params(C=C), X, y))


@every_loss
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_wide_data_through_its_gram_matrix(layout, loss, as_if_large, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.span._MOST_QR_WORK", 0)
    X, y = blobs(20, 90, 3, density=0.3)
    clf = LinearClassifier(loss, solver="newton", warm_start=True).fit(layout(X), y)
    assert_certified(clf, X, y)
    assert_certified(clf.set_params(C=0.01).fit(layout(X), y), X, y)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("scale", "offset", "C"), [(1e20, 0, 1e300), (1, 1e14, 1)])
def test_no_proof_is_claimed_beyond_float64(scale, offset, C):
    X, y = blobs(60, 3, 2)
    with pytest.warns(ConvergenceWarning):
        assert LinearClassifier(C=C, max_iter=30).fit(X * scale + offset, y).gap_ > 1e-4


def test_a_tiny_C_leaves_the_log_odds():
    X = np.random.default_rng(0).normal(size=(10, 2))
    clf = LinearClassifier(C=1e-7).fit(X, [1] * 7 + [0] * 3)
    assert clf.intercept_[0] == pytest.approx(np.log(7 / 3), abs=1e-5)


@every_loss
@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_class_without_weight_is_as_if_absent(loss, n_classes):
    X, y = blobs(80, 4, n_classes)
    names = np.array(["ant", "bee", "cat", "dog"])[y]
    absent = LinearClassifier(loss).fit(X[y != 0], names[y != 0])
    for clf in (
        LinearClassifier(loss).fit(X, names, sample_weight=y != 0),
        LinearClassifier(loss, class_weight={"ant": 0}).fit(X, names),
    ):
        np.testing.assert_allclose(clf.coef_, absent.coef_, atol=1e-5)
        np.testing.assert_array_equal(clf.predict(X), absent.predict(X))


@every_loss
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 2.0, 2: 0.5}], ids=str)
def test_whole_weights_are_repeats(loss, class_weight):
    X, y = blobs(40, 4, 3)
    repeats = np.random.default_rng(0).integers(0, 4, 40)
    weighted = LinearClassifier(loss, class_weight=class_weight).fit(X, y, repeats)
    repeated = LinearClassifier(loss, class_weight=class_weight).fit(X.repeat(repeats, 0), y.repeat(repeats))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-5)
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=1e-9)


def test_balanced_weights_give_each_class_the_same_total():
    X, y = blobs(60, 3, 3)
    weights = (len(y) / (3 * np.bincount(y)))[y]
    assert_certified(LinearClassifier(class_weight="balanced").fit(X, y), X, y, weights)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("row", [0, 17])
def test_a_bad_feature_is_located(layout, value, word, row, any_size):
    X, y = blobs(30, 6, 2, density=0.3)
    X[row, 4] = value
    with pytest.raises(InputError, match=f"{word} in row {row}, column 4"):
        LinearClassifier().fit(layout(X), y)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_a_bad_weight_is_located(value):
    X, y = blobs(30, 2, 2)
    with pytest.raises(InputError, match="in row 3"):
        LinearClassifier().fit(X, y, np.where(np.arange(30) == 3, value, 1))
    with pytest.raises(InputError, match="for 1"):
        LinearClassifier(class_weight={1: value}).fit(X, y)


def test_bad_labels_are_named():
    X = np.eye(3)
    with pytest.raises(InputError, match="one class: 'a'"):
        LinearClassifier().fit(X, ["a"] * 3)
    with pytest.raises(InputError, match=r"no label .* in row 1"):
        LinearClassifier().fit(X, ["a", None, "b"])
    with pytest.raises(InputError, match="class_weight names 'c'"):
        LinearClassifier(class_weight={"c": 2}).fit(X, ["a", "a", "b"])


def test_a_damaged_sparse_matrix_never_reaches_a_kernel():
    X, y = blobs(30, 6, 2, density=0.3)
    X = sparse.csr_array(X)
    X.indices[5] = -7
    with pytest.raises(InputError, match="column index"):
        LinearClassifier().fit(X, y)


def test_arrays_as_people_hold_them(tmp_path, as_if_large, monkeypatch):
    monkeypatch.setattr("hingeline.solvers.precision._FREE_COPY_BYTES", 0)
    X, y = blobs(300, 10, 3, density=0.4)
    X = np.abs(20 * X).astype(np.uint8)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    wide_indices = sparse.csr_array(X.astype(np.float32))
    wide_indices.indices, wide_indices.indptr = (
        wide_indices.indices.astype(np.int64),
        wide_indices.indptr.astype(np.int64),
    )
    best = LinearClassifier(tol=1e-10).fit(X.astype(float), y).objective_
    for data in (
        X.copy(),
        X.astype(np.float16),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.asfortranarray(X, np.float32),
        np.repeat(X.astype(np.float32), 2, axis=1)[:, ::2],
        X.astype(">f4"),
        X.tolist(),
        wide_indices,
        sparse.coo_matrix(X),
    ):
        assert_certified(LinearClassifier().fit(data, y), X, y, best=best)
        np.testing.assert_array_equal(data.toarray() if sparse.issparse(data) else data, X)


def seeded_fit(seed):
    X, y = blobs(400, 700, 3, seed=seed, density=0.02)
    solver = ["dual", "newton"][seed % 2]
    return (
        LinearClassifier("squared_hinge", solver=solver, random_state=seed, n_jobs=2)
        .fit(sparse.csr_array(X), y)
        .coef_
    )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_give_the_same_fits():
    one_by_one = [seeded_fit(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(seeded_fit, range(4))), one_by_one)
    with multiprocessing.get_context("fork").Pool(2) as processes:
        np.testing.assert_array_equal(processes.map(seeded_fit, range(4)), one_by_one)


def test_chasing_the_last_digits_loses_no_ground():
    clf = LinearClassifier("hinge", C=1e6, l1_ratio=1).fit(*load_breast_cancer(return_X_y=True))
    assert clf.gap_ <= clf.tol and clf.history_[-1].gap == clf.gap_


@pytest.mark.parametrize(
    "classes",
    [np.int8([-128, 0, 127]), np.uint64([2**63 - 1, 2**63, 2**63 + 5]), np.int64([-(2**63), 0, 2**62])],
)
def test_whole_number_labels_at_the_ends_of_their_type(classes):
    X, y = blobs(30, 2, 3, separation=20)
    clf = LinearClassifier().fit(X, classes[y])
    assert clf.classes_.dtype == classes.dtype
    assert clf.predict(X).tolist() == classes[y].tolist()


@pytest.mark.parametrize(("n_classes", "multiclass"), [(2, "joint"), (4, "joint"), (4, "ovr")])
def test_a_rare_column_that_the_sampled_rows_lack_costs_few_steps(n_classes, multiclass):
    X, y = blobs(25_000, 8, n_classes, separation=0.5)
    X = np.c_[X, np.arange(len(X)) % 6000 == 17]
    assert LinearClassifier(multiclass=multiclass).fit(X / X.std(axis=0), y).n_iter_ < 30


def test_no_row_has_curvature():
    X = np.random.default_rng(0).integers(-20, 20, size=(2, 10))
    assert LinearClassifier("squared_hinge", l1_ratio=1, C=1e5).fit(X, [0, 1]).gap_ <= 1e-4


@pytest.mark.filterwarnings("ignore::hingeline.ConvergenceWarning")
def test_a_small_l1_fit_can_be_run_in_instalments():
    X, y = blobs(150, 10, 3)
    clf = LinearClassifier(l1_ratio=1, warm_start=True, max_iter=4)
    for _ in range(8):
        clf.fit(X, y)
    assert clf.gap_ <= clf.tol


def test_text_labels_in_an_arrow_array():
    X, y = blobs(40, 3, 2)
    names = np.array(["cat", "dog"])[y]
    clf = LinearClassifier().fit(X, pa.array(names))
    assert clf.score(X, pa.array(names)) == LinearClassifier().fit(X, names).score(X, names)
