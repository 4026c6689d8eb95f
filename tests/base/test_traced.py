"""A traced function gives what it gives in NumPy."""

import numpy as np
import pytest

from hingeline.base.arrays import namespace
from hingeline.base.traced import by_rows
from hingeline.objective.losses import make_loss
from hingeline.settings import LOSSES
from hingeline.solvers.probe import _gradient_and_sums


def functions(x, shift):
    xp = namespace(x)
    return xp.exp(shift - x), xp.log(x), xp.log1p(x), xp.log1p(-x / 100), xp.sqrt(x), xp.sum(x + 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementary_functions_keep_their_digits(dtype):
    x = np.geomspace(1e-30, 70, 1003, dtype=dtype)[:, None]
    for ours, theirs in zip(by_rows(functions, x, 0.5), functions(x, 0.5), strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=20 * np.finfo(dtype).eps)


def test_nan_passes_through():
    assert all(np.isnan(result).all() for result in by_rows(functions, np.full((3, 1), np.nan), 0.5))


def test_a_branch_on_a_value_is_refused():
    with pytest.raises(TypeError, match="cannot branch"):
        by_rows(branching, np.ones((3, 1)))


def branching(x):
    return (x if x > 0 else -x,)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("n_rows", [1, 8, 37])
def test_every_two_class_loss_compiles(name, n_rows):
    random, loss = np.random.default_rng(0), make_loss(name, "joint", 2)
    scores, labels, weights = (
        random.normal(0, 5, (n_rows, 1)),
        random.integers(2, size=n_rows),
        random.random(n_rows),
    )
    anchor = random.random((n_rows, 1)) if loss.shape.kinked else None
    arguments = scores, loss, labels, weights, anchor, 0.3
    for ours, theirs in zip(
        by_rows(_gradient_and_sums, *arguments), _gradient_and_sums(*arguments), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-13)
