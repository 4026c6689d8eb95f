import numpy as np
import pytest
from oracle import assert_certified, blobs, oracle_solution
from sklearn.datasets import load_wine

from hingeline import InputError, LinearClassifier
from hingeline.solvers.curvature.factors import Inverse

SOLVERS = ("interior", "newton")
KINKED = [("hinge", "ovr"), ("hinge", "joint"), ("crammer_singer", "joint")]


@pytest.mark.parametrize(("loss", "multiclass"), KINKED)
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize("shape", [(80, 25, 3), (20, 90, 3)], ids=["tall", "wide"])
def test_it_finds_the_oracles_zeros_exactly(loss, multiclass, l1_ratio, shape):
    X, y = blobs(*shape, separation=0.5)
    clf = LinearClassifier(loss, multiclass=multiclass, l1_ratio=l1_ratio, solver="interior").fit(X, y)
    assert clf.gap_ < 1e-9 and clf.n_iter_ < 30
    sizes = np.abs(oracle_solution(clf, X, y).coef_)  # its own zeros are only small
    assert (sizes < 1e-7).any() and not clf.coef_[sizes < 1e-7].any()
    assert clf.coef_[sizes > 1e-4].all()


def test_a_joint_l1_fit_has_a_zero_for_each_feature_though_any_median_would_do():
    clf = LinearClassifier("hinge", C=10, l1_ratio=1, solver="interior").fit(*blobs(200, 6, 4))
    assert (clf.coef_ == 0).any(axis=0).all()


@pytest.mark.parametrize("C", [1e-6, 1e6])
def test_unscaled_columns_at_an_extreme_penalty(C):
    X, y = load_wine(return_X_y=True)
    ours, other = (LinearClassifier("hinge", C=C, l1_ratio=1, solver=name).fit(X, y) for name in SOLVERS)
    assert_certified(ours, X, y, best=other.objective_)


def test_a_weak_l1_penalty_takes_few_steps_by_default(as_if_large):
    X, y = blobs(300, 20, 6, separation=0.7)
    clf = LinearClassifier("crammer_singer", C=10, l1_ratio=1).fit(X, y)
    assert_certified(clf, X, y)
    assert clf.n_iter_ < 40


def test_a_matrix_too_large_is_refused():
    with pytest.raises(InputError, match="too much memory"):
        LinearClassifier("hinge", l1_ratio=1, solver="interior").fit(*blobs(30, 2000, 5))


@pytest.mark.parametrize("size", [1, 49, 60, 97, 256, 257, 384])
@pytest.mark.parametrize("compiled", [False, True])
def test_stacked_inverses_of_any_size(size, compiled):
    random = np.random.default_rng(0)
    roots, extra, b = (random.random((2, size, width)) for width in (size, 1, 3))
    matrices = roots @ roots.mT
    expected = np.linalg.solve(matrices + (1 + extra) * np.eye(size), b)
    np.testing.assert_allclose(
        Inverse(matrices, 1 + extra[..., 0], compiled=compiled).times(b), expected, atol=1e-9
    )
