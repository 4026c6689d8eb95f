"""A traced function gives what it gives in NumPy."""

from itertools import product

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
@pytest.mark.parametrize(("form", "counts"), [("ovr", [2]), ("ovr", [3, 4]), ("joint", [9, 16])])
def test_a_loss_gives_what_it_gives_in_numpy(name, form, counts):
    random = np.random.default_rng(0)
    for n_classes, n_rows in product(counts, [1, 8, 37]):
        loss = make_loss(name, form, n_classes)
        scores, labels = (
            random.normal(0, 5, (n_rows, loss.n_outputs)),
            random.integers(n_classes, size=n_rows),
        )
        anchor = random.random(scores.shape) / n_classes if loss.shape.kinked else None
        arguments = _gradient_and_sums, scores, labels, random.random(n_rows), anchor, 0.3
        for ours, theirs in zip(loss.by_rows(True, *arguments), loss.by_rows(False, *arguments), strict=True):
            assert ours.shape == theirs.shape
            np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-14)
