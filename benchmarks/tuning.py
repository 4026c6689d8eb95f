"""Tuning C, against scikit-learn's LogisticRegressionCV.

    python -m benchmarks.tuning [job ...]

Both sides try the same 10 values of C on 5 folds, then refit. A job named "default-..." lets Hingeline find
its own range instead. The peer takes minutes on fashion and 20news; "ours" among the jobs leaves it out.
"""

import sys
import warnings
from functools import cache

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import train_test_split

from benchmarks.datasets import load
from benchmarks.timing import best_time, print_table
from hingeline import LinearClassifierCV

DATA_SETS = ["digits", "a9a", "letter", "caltech", "fashion", "20news"]
JOBS = [prefix + name for name in DATA_SETS for prefix in ("", "default-")]
GRID = np.logspace(-4, 4, 10)  # the peer's default


def split(name):
    if name != "digits":
        return *load(name), *load(name, test=True)
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    return X, y, X_test, y_test


def measure(estimator, name):
    X, y, X_test, y_test = split(name)
    seconds, fitted = best_time(lambda: estimator.fit(X, y), budget=8, most=3)
    return seconds, fitted.score(X_test, y_test)


@cache
def peer(name):
    """With a process for each core. Its own limit of 100 steps a fit stands, though it then warns."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return measure(LogisticRegressionCV(Cs=GRID, cv=5, scoring="accuracy", n_jobs=-1), name)


def row(job, with_peer):
    name = job.removeprefix("default-")
    ours = LinearClassifierCV(Cs=GRID, cv=5) if job == name else LinearClassifierCV()
    seconds, accuracy = measure(ours, name)
    cells = [
        job,
        "{} × {}".format(*ours.scores_.shape),
        f"{ours.C_:.3g}",
        f"{seconds:.2f} s",
        f"{accuracy:.2%}",
    ]
    if not with_peer:
        return [*cells, "", "", ""]
    peer_seconds, peer_accuracy = peer(name)
    return [*cells, f"{peer_seconds:.2f} s", f"{peer_accuracy:.2%}", f"{peer_seconds / seconds:.1f}×"]


def main(arguments):
    jobs = [job for job in arguments if job != "ours"] or JOBS
    if unknown := set(jobs) - set(JOBS):
        sys.exit(f"no job is named {unknown.pop()}; choose from {', '.join(JOBS)}")
    header = [
        "job",
        "values × folds",
        "C",
        "Hingeline",
        "accuracy",
        "LogisticRegressionCV",
        "accuracy",
        "ratio",
    ]
    print_table(header, (row(job, "ours" not in arguments) for job in jobs))


if __name__ == "__main__":
    main(sys.argv[1:])
