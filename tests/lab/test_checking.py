import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

from hingeline import InputError
from hingeline.lab import Objective, check_gradient, numerical_gradient
from hingeline.settings import LOSSES

X, y = load_wine(return_X_y=True)  # unscaled: its columns run from 0.1 to 1,700
THREE_POINTS = Objective([[1.2, 0.7], [-0.3, 0.5], [3, 2.5]], [1, -1, 1], l2=0.1)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("multiclass", ["joint", "ovr"])
@pytest.mark.parametrize("labels", [y, y == 0], ids=["three", "two"])
def test_every_built_in_gradient_is_right(loss, multiclass, labels):
    margin = 1 if loss == "softmax" else 0.5
    cost = Objective(X, labels, loss, l2=0.3, l1=0.2, margin=margin, multiclass=multiclass, reduction="mean")
    check = check_gradient(cost)
    assert check.verdict == "ok" and check.relative_error < 1e-5
    assert check_gradient(cost, *cost.zeros()).ok  # on the kinks of L1, and of ties


@pytest.mark.parametrize("loss", ["hinge", "softmax"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda W, d_W, d_b: (-d_W, d_b),
        lambda W, d_W, d_b: (d_W / len(y), d_b / len(y)),
        lambda W, d_W, d_b: (d_W - 5 * W, d_b),
        lambda W, d_W, d_b: (d_W, 0 * d_b),
        lambda W, d_W, d_b: (d_W * 1.001, d_b),
        lambda W, d_W, d_b: (d_W * np.nan, d_b),
    ],
    ids=["sign", "mean for sum", "half the penalty", "no intercept", "a thousandth", "NaN"],
)
def test_planted_bugs_are_caught(loss, spoil):
    cost = Objective(X, y, loss, l2=5)
    check = check_gradient(cost, gradient=lambda W, b: spoil(W, *cost.gradient(W, b)))
    assert not check and check.verdict == "bug"


def test_the_worst_coordinate_is_named():
    def spoilt(x):
        slopes = np.cos(x)
        slopes[1, 2] *= 2
        return slopes

    check = check_gradient(lambda x: np.sin(x).sum(), np.arange(6).reshape(2, 3), gradient=spoilt)
    assert check.worst.index == (1, 2) and "x[1, 2]" in repr(check) and "1 of 6" in repr(check)
    assert check.relative_error == pytest.approx(0.5)


@pytest.mark.parametrize("offset", [0, 1e-12, -3e-8, 2e-6])
def test_a_kink_is_not_a_bug(offset):
    check = check_gradient(THREE_POINTS, [0.1, 0.2], 0.2 + offset)
    assert check.verdict == "kink" and check.ok and check.relative_error > 0.01


def test_a_bug_cannot_hide_at_or_beside_a_kink():
    assert check_gradient(abs, 0.0, gradient=0.3).verdict == "kink"
    assert check_gradient(abs, 0.0, gradient=1.2).verdict == "bug"
    assert check_gradient(abs, 1e-6, gradient=1.0).verdict == "kink"
    assert check_gradient(abs, 1e-6, gradient=0.3).verdict == "bug"


@pytest.mark.parametrize(
    ("function", "gradient", "point"),
    [
        (lambda x: x**3, lambda x: 3 * x**2, 0.0),
        (lambda x: np.exp(3000 * x), lambda x: 3000 * np.exp(3000 * x), 0.0),
        (lambda x: 1e9 + x @ x, lambda x: 2 * x, [1e-3, 2.0]),
        (lambda x: np.sin(x.astype(np.float32)).sum(), np.cos, [0.3, 1.5, 4.0]),
        (lambda x: np.square(x, out=x).sum(), lambda x: 2 * x, [1, 2]),
    ],
    ids=["flat", "steep", "large", "float32", "in place"],
)
def test_awkward_but_right_functions_pass(function, gradient, point):
    assert check_gradient(function, point, gradient=gradient).verdict == "ok"


def test_samples_are_seeded():
    cost = Objective(X, y)
    first, again, other = (check_gradient(cost, samples=5, seed=seed).coordinates for seed in (0, 0, 1))
    assert len(first) == 5 and first == again != other


def test_centred_differences_beat_forward_ones():
    assert_allclose(numerical_gradient(lambda x: x @ x, [3.0], h=0.1, method="forward"), [6.1])
    assert_allclose(numerical_gradient(lambda x: x @ x, [3.0], h=0.1), [6.0])
    d_w, d_b = numerical_gradient(THREE_POINTS, [0.1, 0.2], 0.3)
    assert_allclose([*d_w, *d_b], [-1.48, -0.16, 0], atol=1e-8)


def test_misuse_is_named():
    with pytest.raises(InputError, match="gradient="):
        check_gradient(np.sum, [1.0])
    with pytest.raises(InputError, match="one finite number"):
        check_gradient(np.sin, [1.0, 2.0], gradient=np.cos)
    with pytest.raises(InputError, match="has shape"):
        check_gradient(np.sum, [1.0, 2.0], gradient=[1.0])


def test_a_function_may_return_its_gradient():
    x = np.array([1.0, -2.0])
    assert check_gradient(lambda x: (x @ x, 2 * x), x).verdict == "ok"
    assert check_gradient(lambda x: (x @ x, x), x).verdict == "bug"
    slopes = numerical_gradient(lambda x: (x @ x, 0 * x), x, method="centered")
    np.testing.assert_allclose(slopes, 2 * x)
