"""Every loss and penalty on made-up data of five shapes, at a small and a large C, at two sizes.

    python -m benchmarks.grid [--only WORD ...] [--commands]

Cells are posed as LIBLINEAR can solve them: without an intercept, and with one-vs-rest hinges. A cell that no
peer can pose is still timed and certified. Rows come out as they are run, and again sorted by ratio.
"""

import argparse
import math
import sys
import tempfile
import warnings
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

from benchmarks.duel import SIZES, shown
from benchmarks.judge import Task
from benchmarks.race import ERROR, fastest_peer, race
from benchmarks.startup import HINGELINE, run
from benchmarks.tasks import correlated, text
from benchmarks.timing import best_time, print_table

SHAPES = {
    "tall": lambda size: correlated(10_000 * size, 40, 2, separation=0.2),
    "wide": lambda size: correlated(120 * size, 1_500, 2, separation=0.1),
    "sparse": lambda size: text(3_000 * size, 30_000, 2, length=50),
    "many-class": lambda size: correlated(1_500 * size, 48, 30, separation=0.6),
    "tiny": lambda size: correlated(150 * size, 8, 3, separation=0.8),
}
LOSSES = ("softmax", "hinge", "squared_hinge", "crammer_singer")
L1_RATIOS = (0, 0.5, 1)
CS = (0.1, 10)
PATIENCE = 3  # a peer is cut off after this many times our time

SCRIPT = """
import pickle, sys
import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
if sys.argv[1].endswith(".npz"):
    arrays = np.load(sys.argv[1])
    X, y = arrays["X"], arrays["y"]
else:
    X, y = load_svmlight_file(sys.argv[1])
    X.indices, X.indptr = X.indices.astype("i4"), X.indptr.astype("i4")
with open("model.pkl", "wb") as file:
    pickle.dump({model}.fit(X, y), file)
"""


def cells():
    for shape, size, loss, l1_ratio, C in product(SHAPES, SIZES, LOSSES, L1_RATIOS, CS):
        if loss != "crammer_singer" or shape in ("many-class", "tiny"):  # for two classes it is the hinge
            form = "ovr" if "hinge" in loss else "joint"
            yield Task(f"{shape}-{size}x", loss, C, form, False, l1_ratio)


@lru_cache(maxsize=1)
def data_for(name):
    shape, size = name.rsplit("-", 1)
    return SHAPES[shape](int(size.removesuffix("x")))


def in_python(task):
    with warnings.catch_warnings(action="ignore"):  # the row shows the gap
        result = race(task, *data_for(task.data), math.inf, patience=PATIENCE, budget=0.15)
    ours = shown(result["seconds"]) + f", NOT CERTIFIED ({result['gap']:.0e})" * (result["gap"] > ERROR)
    if not (peer := fastest_peer(result)):
        return math.inf, (task, ours, "none gets there" if result["peers"] else "none", "")
    name, seconds, arrived = peer
    ratio, over = seconds / result["seconds"], "over " * (not arrived)
    return ratio, (task, ours, f"{name}, {over}{shown(seconds)}", f"{over}{ratio:.1f}×")


def as_commands(task):
    """Whole processes. The script stops where scikit-learn's defaults do, however far from the optimum."""
    if not (model := scikit_learn_model(task)):
        return None
    X, y = data_for(task.data)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / ("data.npz" if isinstance(X, np.ndarray) else "data.svm")
        np.savez(path, X=X, y=y) if path.suffix == ".npz" else dump_svmlight_file(X, y, str(path))
        options = ["--loss", task.loss, "--multiclass", task.multiclass, "--no-intercept"]
        options += ["-C", str(task.C), "--l1-ratio", str(task.l1_ratio)]
        ours, _ = best_time(lambda: run(folder, HINGELINE, "train", path, "-o", "m.hl", *options), budget=0)
        script = ["timeout", str(PATIENCE * ours), sys.executable, "-c", SCRIPT.format(model=model), path]
        theirs, process = best_time(lambda: run(folder, *script, check=False), budget=0)
    if process.returncode not in (0, 124):
        raise RuntimeError(process.stderr.decode())
    over = "over " * (process.returncode == 124)
    return theirs / ours, (task, shown(ours), f"script, {over}{shown(theirs)}", f"{over}{theirs / ours:.1f}×")


def scikit_learn_model(task):
    common = f"C={task.C}, fit_intercept=False"
    if task.loss == "softmax":
        two_class = task.l1_ratio == 1 and len(np.unique(data_for(task.data)[1])) == 2
        solver = "liblinear" if two_class else "saga" if task.l1_ratio else "lbfgs"
        return f"LogisticRegression({common}, l1_ratio={task.l1_ratio}, solver={solver!r})"
    if task.l1_ratio:
        return task.l1_ratio == 1 and task.loss == "squared_hinge" and f"LinearSVC('l1', {common})"
    option = "multi_class" if task.loss == "crammer_singer" else "loss"
    return f"LinearSVC({option}={task.loss!r}, {common})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", default=[], help="the cells whose names contain all of these")
    parser.add_argument("--commands", action="store_true", help="time whole processes, from files")
    args = parser.parse_args()
    header, results = ("cell", "Hingeline", "fastest peer", "ratio"), []

    def rows():
        for task in (task for task in cells() if all(word in str(task) for word in args.only)):
            if result := (as_commands if args.commands else in_python)(task):
                results.append(result)
                yield result[1]

    print_table(header, rows())
    print()
    print_table(header, (row for _, row in sorted(results, key=lambda result: result[0])))


if __name__ == "__main__":
    main()
