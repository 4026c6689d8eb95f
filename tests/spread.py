"""What the tests of the back ends share: the problems, and the in-memory fit as the judge."""

import numpy as np
import pytest
from oracle import blobs, objective
from sklearn.base import clone

from hingeline import LinearClassifierCV

PROBLEMS = [
    {"loss": "softmax"},
    {"loss": "hinge"},
    {"loss": "squared_hinge", "multiclass": "ovr", "l1_ratio": 0.5},
    {"loss": "crammer_singer", "fit_intercept": False},
]


def sorted_blobs(n_classes=3, **options):
    """Sorted by class, so that most blocks hold one class."""
    X, y = blobs(240, 5, n_classes, **options)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def assert_as_in_memory(clf, X, y, sample_weight=None):
    """The objective is reported truly, and is within the gap of a far tighter fit in memory."""
    best = clone(clf).set_params(tol=1e-7).fit(X, y, sample_weight).objective_
    reached = objective(clf, X, y, sample_weight)
    assert abs(clf.objective_ - reached) <= 1e-9 * reached
    assert (reached - best) / reached <= clf.gap_ + 1e-11
    assert clf.gap_ <= clf.tol


def assert_tuned_as_in_memory(place):
    """`place(X)` puts X on a back end."""
    X, y = sorted_blobs()
    there, here = (LinearClassifierCV(Cs=[1e-4, 1.0], cv=2).fit(data, y) for data in (place(X), X))
    assert there.C_ == here.C_
    assert there.objective_ == pytest.approx(here.objective_, rel=1e-4)
