import numpy as np
import pytest
from oracle import blobs
from spread import assert_as_in_memory

from hingeline import LinearClassifier
from hingeline.fitting.fit import posed
from hingeline.settings import Settings
from hingeline.solvers.curvature.class_means import about_class_means
from hingeline.solvers.curvature.hessians import Curvatures
from hingeline.solvers.smoothed import Smoothed


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_preconditioner_inverts_the_blocks_that_it_describes(fit_intercept):
    X, y = blobs(90, 4, 5)
    random = np.random.default_rng(0)
    theta, gradient = random.normal(size=(2, 5, 5))
    theta[-1] *= fit_intercept
    with posed(X, y, Settings(multiclass="ovr", fit_intercept=fit_intercept)) as (problem, _):
        curvatures = Curvatures(Smoothed.of(problem, None, 64).evaluate(theta), "rows", 90, n_moments=1)
        step = about_class_means(curvatures, np.full((5, 5), 0.7))(gradient)
    rows = np.c_[X - problem.centre, np.ones(90)]
    h = 1 / (2 + 2 * np.cosh(rows @ theta))
    totals = h.sum(axis=0)
    means = rows.T @ h / totals
    within = ((rows.T * h.sum(axis=1)) @ rows - (means * totals) @ means.T) / totals.sum()
    free = slice(4 + fit_intercept)
    for k in range(5):
        block = totals[k] * (within + np.outer(means[:, k], means[:, k])) + 0.7 * np.eye(5)
        np.testing.assert_allclose(
            step[free, k], np.linalg.solve(block[free, free], gradient[free, k]), atol=1e-3
        )
    assert fit_intercept or not step[-1].any()


@pytest.mark.parametrize("loss", ["softmax", "squared_hinge"])
def test_many_classes_certify_without_a_factor_for_each(loss, monkeypatch):
    X, y = blobs(800, 6, 160)
    X[:, 2] = 1e3  # constant
    for limit in ("_MOST_FACTOR_VALUES", "_MOST_WHOLE_WEIGHTS"):
        monkeypatch.setattr(f"hingeline.solvers.curvature.preconditioners.{limit}", 0)
    clf = LinearClassifier(loss, C=0.1, solver="newton").fit(X, y)
    assert not clf.coef_[:, 2].any()
    monkeypatch.setattr("hingeline.objective.balance._MOST_MULTIPLIED_CLASSES", 1000)
    assert_as_in_memory(clf, X, y)
