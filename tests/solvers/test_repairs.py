"""However the dual point is repaired, the bound is never above the optimum."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import assert_certified, blobs, objective, oracle_solution
from scipy import sparse

from hingeline import LinearClassifier
from hingeline.fitting.fit import posed
from hingeline.objective.certificate import Point
from hingeline.settings import LOSSES, Settings
from hingeline.solvers import projection, stopping
from hingeline.solvers.proximal import column_model
from hingeline.solvers.state import State


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(None) or function(*args))
    return calls


def with_timestamps(n_classes):
    """Two nearly equal ones in milliseconds, whose difference matters."""
    X, y = blobs(300, 6, n_classes, separation=0.5)
    placed = 1.7e12 + 5e9 * X[:, 0]
    return np.c_[placed, placed + 4e7 * X[:, 1], X[:, 2:]], y


def best_known(clf, X, y):
    """The objective at the oracle's weights for tamer units, which are nearly free of the penalty too."""
    change, shift = np.eye(X.shape[1]), np.r_[X[0, :2], np.zeros(X.shape[1] - 2)]
    change[:2, :2] = [[1e-7, -1e-5], [0, 1e-5]]
    oracle = oracle_solution(clf, (X - shift) @ change, y)
    oracle.coef_ = oracle.coef_ @ change.T
    return objective(oracle, X - shift, y)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("n_classes", "multiclass"), [(2, "joint"), (3, "joint"), (3, "ovr")])
def test_timestamps_are_certified(loss, l1_ratio, n_classes, multiclass, as_if_large):
    X, y = with_timestamps(n_classes)
    clf = LinearClassifier(loss, l1_ratio=l1_ratio, multiclass=multiclass, solver="newton").fit(X, y)
    best = best_known(clf, X, y)
    assert clf.gap_ <= clf.tol and clf.objective_ * (1 - clf.gap_) <= best <= clf.objective_ * 1.001


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_timestamps_need_the_projection(layout, as_if_large, monkeypatch):
    (X, y), calls = with_timestamps(3), counted(monkeypatch, stopping, "projected")
    assert LinearClassifier(l1_ratio=1).fit(layout(X), y).gap_ <= 1e-4 and calls


@pytest.mark.parametrize("loss", LOSSES)
def test_a_projection_far_from_the_optimum_proves_nothing_false(loss):
    X, y = with_timestamps(3)
    best = best_known(LinearClassifier(loss), X, y)
    with posed(X, y, Settings(loss=loss)) as (problem, _):
        start = State(1.0, Point(np.zeros(problem.shape), np.arange(3.0)))
        assert projection.projected(problem, start, np.arange(2)).certificate(problem).dual <= best


@pytest.mark.parametrize("loss", ["softmax", "squared_hinge", "hinge"])
@pytest.mark.parametrize(("n_classes", "multiclass"), [(2, "ovr"), (3, "ovr"), (3, "joint")])
def test_repaired_multipliers_prove_more_than_the_slopes(
    loss, n_classes, multiclass, as_if_large, monkeypatch
):
    for cost in ("_block_step_cost", "_sweep_ratio"):
        monkeypatch.setattr(f"hingeline.solvers.proximal.newton.{cost}", lambda *_: np.inf)
    monkeypatch.setattr("hingeline.solvers.proximal._suits_rows", lambda *_, **__: False)
    proving, gaps = column_model.ColumnModel.proving, []

    def noted(model, iterate, here):
        proved = proving(model, iterate, here)
        gaps.append((proved.gap, iterate.gap))
        return proved

    monkeypatch.setattr(column_model.ColumnModel, "proving", noted)
    X, y = blobs(150, 120, n_classes, density=0.15)
    weights = np.arange(150.0) % 3
    clf = LinearClassifier(loss, multiclass=multiclass, l1_ratio=1, solver="coordinate")
    assert_certified(clf.fit(sparse.csr_array(X), y, weights), X, y, weights)
    assert any(repaired < plain / 2 for repaired, plain in gaps)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("solver", ["newton", "dual"])
def test_many_classes_are_balanced_by_their_totals(loss, solver, as_if_large, monkeypatch):
    monkeypatch.setattr("hingeline.objective.balance._MOST_PAIRED_CLASSES", 2)
    monkeypatch.setattr("hingeline.objective.balance._circulation", None)
    X, y = blobs(70, 5, 6)
    assert_certified(LinearClassifier(loss, solver=solver).fit(X, y), X, y)


def test_a_proof_stays_with_its_point_and_problem():
    X, y = blobs(40, 3, 2)
    with posed(X, y, Settings()) as (problem, _):
        proved = State(1.0, Point(np.ones((3, 1)), np.zeros(1))).proved(problem)
        moved = replace(proved, point=Point(np.zeros((3, 1)), np.zeros(1)))
        assert moved.certificate(problem).primal == pytest.approx(40 * np.log(2))
        assert proved.certificate(problem.at(2.0)).primal < proved.certificate(problem).primal
