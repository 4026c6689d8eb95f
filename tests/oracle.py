"""The objective written twice more, with none of the library's code: in NumPy, and for cvxpy to minimise."""

import warnings

import numpy as np
from scipy import sparse
from scipy.special import logsumexp


def _parts(X, y, sample_weight):
    X = X.toarray() if sparse.issparse(X) else np.asarray(X)
    classes, labels = np.unique(y, return_inverse=True)
    weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
    return X.astype(np.float64), np.eye(len(classes))[labels], weights


def objective(clf, X, y, sample_weight=None):
    """P at the classifier's weights."""
    X, hot, weights = _parts(X, y, sample_weight)
    W = clf.coef_
    z = X @ W.T + clf.intercept_
    if hot.shape[1] == 2 or clf.multiclass == "ovr":
        margins = (2 * hot[:, -len(W) :] - 1) * z
        costs = np.logaddexp(0, -margins) if clf.loss == "softmax" else np.maximum(0, 1 - margins)
    else:
        z = z - (z * hot).sum(axis=1, keepdims=True)
        costs = (
            logsumexp(z, axis=1, keepdims=True) if clf.loss == "softmax" else np.maximum(0, 1 + z) * (1 - hot)
        )
        if clf.loss == "crammer_singer":
            costs = costs.max(axis=1, keepdims=True)
    costs = costs**2 if clf.loss == "squared_hinge" else costs
    penalty = (1 - clf.l1_ratio) / 2 * (W**2).sum() + clf.l1_ratio * np.abs(W).sum()
    return clf.C * weights @ costs.sum(axis=1) + penalty


def optimum(clf, X, y, sample_weight=None):
    """P at Clarabel's solution: never below the true optimum."""
    return objective(oracle_solution(clf, X, y, sample_weight), X, y, sample_weight)


def oracle_solution(clf, X, y, sample_weight=None):
    """A copy of the classifier with the weights that Clarabel finds for its problem."""
    import cvxpy as cp  # here, so that the GPU tests run without it

    dense, hot, weights = _parts(X, y, sample_weight)
    n_rows, n_classes = hot.shape
    n_outputs = 1 if n_classes == 2 else n_classes
    W, b = cp.Variable((n_outputs, dense.shape[1])), cp.Variable((1, n_outputs))
    z = dense @ W.T + (np.ones((n_rows, 1)) @ b if clf.fit_intercept else 0)
    if n_classes == 2 or clf.multiclass == "ovr":
        margins = cp.multiply(2 * hot[:, -n_outputs:] - 1, z)
        costs = cp.logistic(-margins) if clf.loss == "softmax" else cp.pos(1 - margins)
    else:
        z = z - cp.multiply(z, hot) @ np.ones((n_classes, n_classes))
        costs = cp.log_sum_exp(z, axis=1, keepdims=True) if clf.loss == "softmax" else cp.pos(1 - hot + z)
        if clf.loss == "crammer_singer":
            costs = cp.max(costs, axis=1, keepdims=True)
    costs = cp.square(costs) if clf.loss == "squared_hinge" else costs
    penalty = (1 - clf.l1_ratio) / 2 * cp.sum_squares(W) + clf.l1_ratio * cp.sum(cp.abs(W))
    problem = cp.Problem(cp.Minimize(clf.C * cp.sum(weights @ costs) + penalty))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # an inexact solution only weakens the bound
        problem.solve(solver="CLARABEL", tol_gap_rel=1e-10, tol_gap_abs=1e-12, tol_feas=1e-10)
    solution = type(clf)(**clf.get_params())
    solution.coef_, solution.intercept_ = W.value, b.value[0] if clf.fit_intercept else 0
    return solution


def assert_certified(clf, X, y, sample_weight=None, best=None):
    """The objective is reported truly, the error is at most the gap, and the gap is at most tol."""
    reached = objective(clf, X, y, sample_weight)
    best = optimum(clf, X, y, sample_weight) if best is None else best
    rounding = 1e-14 * clf.C * len(y) / reached  # of the scores, which a hinge at a large C magnifies
    assert abs(clf.objective_ - reached) / reached <= 1e-9 + rounding
    assert (reached - best) / reached <= clf.gap_ + 1e-11 + rounding
    assert clf.gap_ <= clf.tol


def blobs(n_rows, n_features, n_classes, seed=0, density=1.0, separation=1.0):
    """Overlapping classes of unequal sizes, in values that float32 holds exactly."""
    random = np.random.default_rng(seed)
    y = np.r_[np.arange(n_classes), (n_classes * random.random(n_rows - n_classes) ** 1.5).astype(int)]
    X = separation * random.normal(size=(n_classes, n_features))[y] + random.normal(
        0.5, 1.5, (n_rows, n_features)
    )
    X *= random.random(X.shape) < density
    return X.astype(np.float32).astype(np.float64), y


def one_hot_fields(n_rows, levels, n_classes=2, seed=0):
    """Sparse rows with one of each field's levels, the first of which are by far the commonest."""
    random = np.random.default_rng(seed)
    values = np.column_stack([(count * random.random(n_rows) ** 4).astype(int) for count in levels])
    columns, starts = values + np.cumsum([0, *levels[:-1]]), np.arange(n_rows + 1) * len(levels)
    X = sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (n_rows, sum(levels)))
    scores = X @ random.normal(0, 0.5, (X.shape[1], n_classes))
    return X, (scores - scores.mean(axis=0) + random.gumbel(size=scores.shape)).argmax(axis=1)


def word_counts(n_rows, n_words, n_classes=2):
    """Texts of 200 words by Zipf's law, so a few common words are most of each row's norm."""
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    shares = random.lognormal(0, 0.2, (n_classes, n_words)) / np.arange(1, n_words + 1)
    return sparse.csr_array(random.multinomial(200, (shares / shares.sum(1, keepdims=True))[y]) * 1.0), y
