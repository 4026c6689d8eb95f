"""Tiny softmax fits against scikit-learn's `LogisticRegression`, each with its defaults."""

import warnings
from functools import partial

from sklearn.linear_model import LogisticRegression

from benchmarks.judge import Task, objective
from benchmarks.matrices import matrix
from benchmarks.timing import best_time, print_table
from hingeline import LinearClassifier

DATA = ("caltech-5-shot", "heart_scale", "sonar", "pima", "penguins", "vehicle")


def race(name):
    X, y = matrix(name)
    ours, fit = best_time(partial(LinearClassifier().fit, X, y))
    with warnings.catch_warnings(action="ignore"):
        theirs, peer = best_time(partial(LogisticRegression().fit, X, y))
    error = objective(Task(name), X, y, peer.coef_, peer.intercept_) / fit.objective_ - 1
    return name, f"{1e3 * ours:.1f} ms", f"{1e3 * theirs:.1f} ms", f"{theirs / ours:.1f}×", f"{error:.0e}"


if __name__ == "__main__":
    print_table(["data", "ours", "scikit-learn", "ratio", "its error"], map(race, DATA))
