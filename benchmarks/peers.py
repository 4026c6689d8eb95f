"""The peers, each spelt so that it minimises exactly a task's objective, or left out if it cannot.

A peer's `prepare(X, y)` is not timed and puts the data in the form that it likes best. Its `fit(X, y, tol)`
is timed and gives coef and intercept. `tols` runs from loose to tight.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from hingeline.base.threads import thread_count

CORES = thread_count(None)


def ladder(loosest, tightest):
    return [10 ** (-step / 2) for step in range(2 * loosest, 2 * tightest + 1)]


def as_given(X, y):
    return X, y


def as_float64(X, y):
    return X.astype(np.float64), y


@dataclass(frozen=True)
class Peer:
    name: str
    fit: Callable
    tols: list
    prepare: Callable = as_given


def peers_for(task, X, n_classes):
    """Those likeliest to win come first, so that the rest can be cut off at the winner's time."""
    separate = n_classes == 2 or task.multiclass == "ovr"
    peers = []
    if task.loss == "softmax" and (n_classes == 2 or task.multiclass == "joint"):
        few_weights = X.shape[1] * n_classes < 2000
        solvers = ["saga"] if task.l1_ratio else ["newton-cholesky"] * few_weights + ["newton-cg", "lbfgs"]
        peers += [
            Peer(f"scikit-learn {name}", partial(_logistic, task, name), ladder(2, 8)) for name in solvers
        ]
    if not task.fit_intercept and task.l1_ratio in (0, 1):  # LIBLINEAR penalises an intercept
        for code in _liblinear_solvers(task, separate):
            fit = partial(_liblinear, task, code)
            peers.insert(0, Peer(f"LIBLINEAR -s {code}", fit, ladder(0, 6), _liblinear_problem))
            if code not in (0, 6, 7):
                peers.append(
                    Peer(
                        f"LinearSVC {'primal' if code in (2, 5) else 'dual'}",
                        partial(_svc, task, code),
                        ladder(0, 7),
                    )
                )
    if n_classes == 2 and task.l1_ratio == 1 and task.loss == "softmax":
        peers += [Peer("skglm", partial(_skglm, task), ladder(3, 8), _by_column)]
    if not task.l1_ratio and (task.loss == "softmax" or (task.loss == "squared_hinge" and separate)):
        peers.append(Peer("cyanure", partial(_cyanure, task, separate), ladder(1, 6)))
    return peers


def _logistic(task, solver, X, y, tol, max_iter=100_000):
    options = {"C": task.C, "l1_ratio": task.l1_ratio, "fit_intercept": task.fit_intercept}
    model = LogisticRegression(**options, solver=solver, tol=tol, max_iter=max_iter, random_state=0).fit(X, y)
    return model.coef_, model.intercept_


def _liblinear_solvers(task, separate):
    if not separate:
        return [4] if task.loss == "crammer_singer" and not task.l1_ratio else []
    by_loss = (
        {"softmax": [6], "squared_hinge": [5]}
        if task.l1_ratio
        else {"softmax": [7, 0], "squared_hinge": [1, 2]}
    )
    return by_loss.get(task.loss, [] if task.l1_ratio else [3])


def _svc(task, code, X, y, tol):
    options = (
        {"multi_class": "crammer_singer"}
        if code == 4
        else {"loss": "hinge" if code == 3 else "squared_hinge"}
    )
    options |= {"penalty": "l1" if code == 5 else "l2", "dual": code not in (2, 5), "fit_intercept": False}
    return LinearSVC(C=task.C, tol=tol, random_state=0, **options).fit(X, y).coef_, 0.0


def _liblinear_problem(X, y):
    """Its Python interface is fastest from a SciPy matrix of float64, which it then converts itself."""
    return sparse.csr_matrix(X, dtype=np.float64), y.astype(np.float64)


def _liblinear(task, code, X, y, tol):
    from liblinear.liblinearutil import train

    threads = f" -m {CORES}" if code not in (4, 7) and X.nnz > 50_000 else ""
    model = train(y, X, f"-s {code} -c {task.C} -e {tol} -q{threads}")
    labels = model.get_labels()
    n_outputs = 1 if len(labels) == 2 and code != 4 else len(labels)
    seen = np.ctypeslib.as_array(model.w, (model.nr_feature, n_outputs)).T
    coef = np.zeros((n_outputs, X.shape[1]))
    coef[:, : seen.shape[1]] = (
        seen[np.argsort(labels)] if n_outputs > 1 else seen * (1 if labels[0] == 1 else -1)
    )
    return coef, 0.0


def _by_column(X, y):
    return (
        sparse.csc_matrix(X, dtype=np.float64) if sparse.issparse(X) else np.asfortranarray(X, np.float64)
    ), y


def _skglm(task, X, y, tol):
    from skglm import SparseLogisticRegression

    model = SparseLogisticRegression(
        1 / (task.C * len(y)), tol=tol, max_iter=200, fit_intercept=task.fit_intercept
    )
    model.fit(X, y)
    return model.coef_, model.intercept_


def _cyanure(task, separate, X, y, tol):
    """It averages the loss, and halves the squared hinge."""
    from cyanure.estimators import Classifier

    squared = task.loss == "squared_hinge"
    loss = "sqhinge" if squared else "logistic" if separate else "multiclass-logistic"
    strength = 1 / (task.C * len(y) * (2 if squared else 1))
    options = {"fit_intercept": task.fit_intercept, "multi_class": "ovr" if separate else "multinomial"}
    model = Classifier(
        loss, "l2", lambda_1=strength, tol=tol, max_iter=5000, verbose=False, n_threads=CORES, **options
    )
    model.fit(sparse.csr_matrix(X) if sparse.issparse(X) else X, y)
    return np.reshape(model.coef_, (X.shape[1], -1)).T, np.ravel(
        model.intercept_
    ) if task.fit_intercept else 0.0
