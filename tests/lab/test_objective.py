import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.special import logsumexp

from hingeline import InputError, LinearClassifier
from hingeline.lab import Objective, check_zero_weights, exact
from hingeline.settings import LOSSES

POINTS, SIGNS = [[1.2, 0.7], [-0.3, 0.5], [3, 2.5]], [1, -1, 1]
SCORES = np.array([[3.2, 5.1, -1.7], [1.3, 4.9, 2.0], [2.2, 2.5, -3.1]])


def costs(scores, true, loss="hinge", **options):
    scores = np.array(scores, dtype=float)
    cost = Objective(np.eye(len(scores)), true, loss, classes=range(scores.shape[1]), **options)
    return cost.explain(scores.T).losses


def blobs(n_classes=3):
    y = np.arange(60) % n_classes
    return np.random.default_rng(0).normal(size=(60, 4)) + 1.5 * np.eye(4)[y], y


def test_the_three_points():
    cost = Objective(POINTS, SIGNS, loss="hinge", l2=0.1)
    found = cost.explain([0.1, 0.2], 0.3)
    assert_allclose(found.scores, [0.56, 0.37, 1.1])
    assert_allclose(found.losses, [0.44, 1.37, 0])
    assert_allclose([found.data_loss, found.penalty, found.total], [1.81, 0.005, 1.815])
    assert cost([[0.1, 0.2]], [0.3]) == pytest.approx(1.815)
    d_w, d_b = cost.gradient([0.1, 0.2], 0.3)
    assert_allclose([*d_w, *d_b], [-1.2 - 0.3 + 0.02, -0.7 + 0.5 + 0.04, 0])


def test_three_classes_worked_by_hand():
    true = [0, 1, 2]
    assert_allclose(costs(SCORES, true), [2.9, 0, 12.9])
    assert_allclose(costs(SCORES, true, "squared_hinge"), [2.9**2, 0, 6.3**2 + 6.6**2])
    assert_allclose(costs(SCORES, true, "crammer_singer"), [2.9, 0, 6.6])
    assert_allclose(costs(SCORES, true, "softmax"), logsumexp(SCORES, axis=1) - SCORES.diagonal())
    assert_allclose(costs(SCORES, true, multiclass="ovr"), [6.1, 5.3, 10.8])
    assert_allclose(costs(SCORES, true, margin=3), [4.9, 0.1, 16.9])
    assert_allclose(costs(SCORES, true, margin=0), [1.9, 0, 10.9])


def test_mean_and_l1():
    cost = Objective(POINTS, SIGNS, l2=0.1, l1=2, reduction="mean")
    assert cost([0.1, 0.2], 0.3) == pytest.approx(1.81 / 3 + 0.005 + 0.6)


def test_a_safe_score_moves_softmax_but_not_the_hinge():
    safe = [[1.3, 4.9, 2.0], [1.3, 5.0, 2.0]]
    assert costs(safe, [1, 1]).tolist() == [0, 0]
    before, after = costs(safe, [1, 1], "softmax")
    assert 0 < after < before


def test_the_penalty_picks_between_weights_with_no_loss():
    cost = Objective(POINTS, SIGNS, l2=0.1)
    once, twice = cost.explain([2, 0], -1), cost.explain([4, 0], -2)
    assert once.data_loss == twice.data_loss == 0
    assert twice.total == pytest.approx(4 * once.total) == 1.6


@pytest.mark.parametrize(("loss", "degree"), [("hinge", 1), ("squared_hinge", 2), ("crammer_singer", 1)])
def test_a_margin_only_rescales_the_solution(loss, degree):
    X, y = blobs()
    plain = Objective(X, y, loss, l2=2)
    wide = Objective(X, y, loss, l2=2 * 5.0 ** (degree - 2), margin=5)
    W = np.random.default_rng(1).normal(size=(3, 4))
    assert wide(5 * W, 5 * W[:, 0]) == pytest.approx(5**degree * plain(W, W[:, 0]))
    assert_allclose(exact(wide).W, 5 * exact(plain).W, atol=1e-4)


def test_counting_the_true_class_would_add_one():
    counted = np.maximum(0, 1 + SCORES - SCORES.diagonal()[:, None]).sum(axis=1)
    assert_allclose(counted - costs(SCORES, [0, 1, 2]), 1)


def test_the_squared_hinge_punishes_large_errors_more():
    scores = [[0.5, 0, -9], [-9, 0, -99]]
    assert_allclose(costs(scores, [0, 0], "squared_hinge") / costs(scores, [0, 0]), [0.5, 10])


@pytest.mark.parametrize("multiclass", ["joint", "ovr"])
def test_softmax_is_never_zero_and_never_infinite(multiclass):
    scores = [[50, -50, -50], [1e4, -1e4, -1e4], [-1e4, 1e4, -1e4]]
    found = costs(scores, [0, 0, 0], "softmax", multiclass=multiclass)
    assert (found > 0).all()
    assert found[2] == pytest.approx(2e4)


def test_l1_zeroes_weights_where_l2_spreads_them():
    X, y = blobs(2)
    X = np.column_stack([X[:, 1], 0.8 * X[:, 1]])
    spread, picked = (exact(Objective(X, y, "softmax", **penalty)).W[0] for penalty in ({"l2": 3}, {"l1": 3}))
    assert spread[1] == pytest.approx(0.8 * spread[0])
    assert picked[0] > 0 and picked[1] == 0


@pytest.mark.parametrize("loss", LOSSES)
def test_it_is_the_estimators_objective(loss):
    X, y = blobs()
    model = LinearClassifier(loss=loss, C=1 / (2 * 0.7)).fit(X, y)
    for data in (X, csr_array(X)):
        value = Objective(data, y, loss, l2=0.7)(model.coef_, model.intercept_)
        assert value == pytest.approx(2 * 0.7 * model.objective_)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("multiclass", ["joint", "ovr"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_zero_weights_cost_what_they_should(loss, multiclass, n_classes):
    margin = 1 if loss == "softmax" else 3
    assert check_zero_weights(Objective(*blobs(n_classes), loss, multiclass=multiclass, margin=margin, l2=1))


def test_the_zero_weight_check_knows_the_values_and_can_fail():
    X, y = blobs(4)
    assert check_zero_weights(Objective(X, y, "hinge")).found == 3
    assert check_zero_weights(Objective(X, y, "softmax")).found == pytest.approx(math.log(4))

    class CountsTheTrueClass:
        gradient = None

        def value(self, scores, labels):
            return np.maximum(0, 1 + scores - np.take_along_axis(scores, labels[:, None], 1)).sum(axis=1)

    check = check_zero_weights(Objective(X, y, CountsTheTrueClass()), expected=3)
    assert not check and "costs 4 at zero weights, and should cost 3" in repr(check)


def test_labels_stay_text_in_a_terminal_and_a_notebook():
    found = Objective(np.eye(30), ["<b>x</b>", "\x1b[31m"] * 15).explain(np.ones(30))
    assert "\x1b" not in repr(found) and "10 more rows" in repr(found)
    assert "<b>" not in found._repr_html_() and "&lt;b&gt;x" in found._repr_html_()
    assert found.costliest(2).rows.tolist() == [1, 3]
    assert found.costliest(2).total == found.total == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "hing"}, "loss must be one of"),
        ({"loss": dict}, "an instance"),
        ({"loss": "softmax", "margin": 2}, "has no margin"),
        ({"l2": -1}, "l2 must be"),
        ({"margin": math.nan}, "margin must be"),
        ({"reduction": "avg"}, "reduction must be"),
        ({"X": [[1, 2], [3, math.nan], [5, 6]]}, "NaN in row 1, column 1"),
        ({"y": [1, 1, 1]}, "only the class 1"),
        ({"classes": [0, 1]}, "-1, which is not in classes"),
        ({"y": [0, 1, 2]}, r"W must have shape \(3, 2\)"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        Objective(**{"X": POINTS, "y": SIGNS, **options})([0.1, 0.2])


def test_a_loss_that_returns_the_wrong_shape_is_named():
    class Broadcasts:
        gradient = None

        def value(self, scores, labels):
            return (scores - labels) ** 2

    with pytest.raises(InputError, match=r"Broadcasts.value must return shape \(3,\)"):
        Objective(POINTS, SIGNS, Broadcasts())([0.1, 0.2])


@pytest.mark.parametrize("container", [list, tuple, np.array])
def test_classes_keep_the_order_given(container):
    names, W = ["cat", "car", "frog"], np.array([[3.2, 5.1, -1.7], [1.3, 4.9, 2.0], [2.2, 2.5, -3.1]]).T
    cost = Objective(np.eye(3), names, classes=container(names), reduction="mean")
    assert cost(W) == pytest.approx(15.8 / 3)
    assert cost.predict(W).tolist() == ["car"] * 3 and cost.explain(W).labels.tolist() == names


@pytest.mark.parametrize("classes", [None, {"b", "c", "a"}, ["c", "a", "c", "b"]])
def test_classes_with_no_order_are_sorted(classes):
    assert Objective(np.eye(3), ["c", "a", "b"], classes=classes).classes.tolist() == ["a", "b", "c"]
