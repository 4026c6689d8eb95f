"""A 20-value L1 path of the logistic or softmax loss, against glmnet (R) and adelie.

A peer gets its loosest tolerance that is within 1e-4 of the best known objective at every C. Each runs in a
process of its own, which times only its call. adelie has no plain lasso for many classes.
"""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

import hingeline
from benchmarks.judge import Task, objective
from benchmarks.matrices import matrix
from benchmarks.race import ERROR
from benchmarks.timing import best_time, print_table

DATA = ("20news-halves", "sentences-pairs", "a9a", "clicks-100k", "letter", "satellite", "20news")
COUNT, RANGE = 20, 100  # glmnet's own range for wide data
TOLERANCES = 10.0 ** -np.arange(5, 14)
HERE = Path(__file__).parent


def race(name, commands, patience):
    X, y = matrix(name)
    task = Task(name, l1_ratio=1)
    Cs = hingeline.path(X, y, 1, l1_ratio=1)[0].C * np.geomspace(1, RANGE, COUNT)
    hingeline.path(X, y, Cs[::6], l1_ratio=1)  # load the kernels
    seconds, fits = best_time(lambda: hingeline.path(X, y, Cs, l1_ratio=1))
    assert all(fit.gap_ <= ERROR for fit in fits)
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), X, y, Cs)
        for peer, command in commands.items():
            if peer == "glmnet" or y.max() == 1:
                theirs, outcome = _climb(command, Path(folder), task, X, y, fits, 5 + patience * seconds)
                outcomes.append(f"{peer} {outcome}{theirs:.3g} s ({theirs / seconds:.1f}×)")
    return f"{name}, {y.max() + 1} classes", f"{seconds:.3g} s", "; ".join(outcomes)


def _write(folder, X, y, Cs):
    """Bare arrays, by column, which both peers prefer. They average the loss."""
    arrays = {"y": y, "lambdas": 1 / (Cs * len(y))}
    if sparse.issparse(X):
        X = sparse.csc_matrix(X)
        arrays |= {"values": X.data, "rows": X.indices, "starts": X.indptr}
    else:
        arrays["values"] = X.ravel("F")
    for name, values in arrays.items():
        values.astype(np.float64).tofile(folder / name)


def _climb(command, folder, task, X, y, fits, limit):
    for tol in TOLERANCES:
        try:
            run = subprocess.run(
                [*command, folder, str(tol)], capture_output=True, timeout=limit + 5, check=True
            )
        except subprocess.TimeoutExpired:
            return limit, "cut off after "
        # Each line is the place of a C, an output, a weight's place (the intercept is first) and its value.
        place, output, feature, value = np.fromfile(folder / "weights").reshape(4, -1)
        errors = []
        for at, fit in enumerate(fits):
            own, theta = place == at, np.zeros((len(fit.coef_), X.shape[1] + 1))
            theta[output[own].astype(int), feature[own].astype(int)] = value[own]
            errors.append(
                objective(replace(task, C=fit.C), X, y, theta[:, 1:], theta[:, 0]) / fit.objective_ - 1
            )
        if max(errors) <= ERROR:
            return float(run.stdout.split()[-1]), ""
    return float(run.stdout.split()[-1]), f"at {max(errors):.0e} after "


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=DATA)
    parser.add_argument("--adelie", metavar="PYTHON", help="the Python of an environment that has it")
    parser.add_argument("--patience", type=float, default=5, help="a peer's, in multiples of our time")
    args = parser.parse_args()
    commands = {"glmnet": ["Rscript", HERE / "path_glmnet.R"]}
    if args.adelie:
        commands["adelie"] = [args.adelie, "-P", HERE / "path_adelie.py"]
    print_table(["data", "ours", "peers"], (race(name, commands, args.patience) for name in args.data))


if __name__ == "__main__":
    main()
