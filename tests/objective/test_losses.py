"""One suite over every loss: derivatives against differences, and the duality behind the gap."""

import numpy as np
import pytest

from hingeline.objective import balance
from hingeline.objective.losses import make_loss
from hingeline.objective.penalty import Penalty
from hingeline.settings import LOSSES

FORMS = [("joint", 2), ("joint", 4), ("ovr", 4)]


@pytest.fixture(params=[(name, *form) for name in LOSSES for form in FORMS], ids=str)
def case(request):
    loss, random = make_loss(*request.param), np.random.default_rng(0)
    scores, labels = random.normal(size=(40, loss.n_outputs)), np.arange(40) % request.param[2]
    return loss, scores, labels, loss.form.targets(labels, scores), random


def test_gradient(case):
    loss, scores, labels, _, random = case
    step = 1e-7 * random.normal(size=scores.shape)
    change = loss.value(scores + step, labels) - loss.value(scores - step, labels)
    np.testing.assert_allclose(change, 2 * (loss.gradient(scores, labels) * step).sum(axis=1), atol=1e-13)


def test_smoothed_gradient_and_curvature(case):
    loss, scores, _, targets, random = case
    anchor = loss.feasible(random.random(scores.shape) / 3, targets)
    sigma = 0.4 if loss.shape.kinked else 1.0

    def at(z):
        costs, a = loss.shape.smoothed(loss.form.excess(z, targets), anchor, sigma)
        return costs.sum(axis=1), loss.form.gradient(a, targets), a

    step = 1e-6 * random.normal(size=scores.shape)
    (_, gradient, a), after, before = at(scores), at(scores + step), at(scores - step)
    np.testing.assert_allclose(after[0] - before[0], 2 * (gradient * step).sum(axis=1), atol=1e-12)
    h, m, c = loss.curvature(a, targets, np.full(len(a), sigma))
    bent = h * step
    if loss.joint:
        bent -= m * (c * step).sum(axis=1, keepdims=True) + c * (m * step).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(after[1] - before[1], 2 * bent, atol=1e-12)


def test_the_dual_is_a_lower_bound_that_the_slopes_attain(case):
    loss, scores, labels, targets, random = case
    excess = loss.form.excess(scores, targets)

    def bound(a):
        return (a * excess).sum(axis=1) + loss.shape.dual(a).sum(axis=1)

    np.testing.assert_allclose(bound(loss.shape.at(excess)[1]), loss.value(scores, labels), atol=1e-12)
    assert (
        bound(loss.feasible(random.normal(0, 2, scores.shape), targets)) <= loss.value(scores, labels) + 1e-12
    ).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_scores_stay_finite(case, dtype):
    loss, scores, labels, *_ = case
    scores = (1e4 * scores).astype(dtype)
    for result in (loss.value(scores, labels), loss.gradient(scores, labels)):
        assert result.dtype == dtype and np.isfinite(result).all()


@pytest.mark.parametrize("unevenness", [0.01, 1, 6])
def test_the_repair_balances_any_multipliers(case, unevenness):
    loss, _, labels, targets, random = case
    a = loss.feasible(0.1 * np.exp(unevenness * random.normal(size=(4, loss.n_outputs)))[labels], targets)
    factors = balance.balancing_factors(loss.form, balance.flows(loss.form, a, targets, np.ones(len(a))))
    repaired = balance.balanced(loss.form, a, targets, factors)
    assert (repaired >= 0).all() and (repaired <= a).all() and repaired.sum() > 0
    assert np.abs(loss.form.gradient(repaired, targets).sum(axis=0)).max() <= 1e-12 * repaired.sum()
    assert unevenness > 0.01 or repaired.sum() > (0.9 if loss.joint else 0.4) * a.sum()


@pytest.mark.parametrize("penalty", [Penalty(2, 0), Penalty(2, 0.5), Penalty(0, 0.5)], ids=str)
def test_the_penalty_meets_its_conjugate_at_its_gradient(penalty):
    W = np.random.default_rng(0).normal(size=(5, 3))
    V = penalty.gradient(W)
    assert penalty.value(W) + penalty.conjugate(V) == pytest.approx((V * W).sum())
    np.testing.assert_allclose(penalty.prox(W + 0.3 * V, 0.3), W)
