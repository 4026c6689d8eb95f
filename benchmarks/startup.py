"""Whole processes on small files, against scikit-learn. Run: python -m benchmarks.startup [job ...]"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.datasets import DATA, LIBSVM
from benchmarks.timing import best_time, print_table

HINGELINE = Path(sys.executable).with_name("hingeline")

TRAIN = """
import pickle, sys
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
X, y = load_svmlight_file(sys.argv[1])
model = LogisticRegression(C=1).fit(X, y)
with open("model.pkl", "wb") as file:
    pickle.dump(model, file)
print(model.score(X, y))
"""
PREDICT = """
import pickle, sys
from sklearn.datasets import load_svmlight_file
with open("model.pkl", "rb") as file:
    model = pickle.load(file)
X, _ = load_svmlight_file(sys.argv[1], n_features=model.n_features_in_)
print(*model.predict(X), sep="\\n")
"""


def run(folder, *command, check=True, **options):
    return subprocess.run(command, cwd=folder, check=check, capture_output=True, **options)


def seconds(folder, *command):
    run(folder, *command)  # warms the caches
    return best_time(lambda: run(folder, *command), budget=3, most=10)[0]


def show_help(folder):
    return seconds(folder, HINGELINE, "--help"), None


def train(name, folder):
    data = DATA.resolve() / "libsvm" / LIBSVM[name][0]
    ours = seconds(folder, HINGELINE, "train", data, "-C", "1", "-o", "model.hl")
    return ours, seconds(folder, sys.executable, "-c", TRAIN, data)


def predict(name, folder):
    data, test = (DATA.resolve() / "libsvm" / file for file in LIBSVM[name][:2])
    run(folder, HINGELINE, "train", data, "-C", "1", "-o", "model.hl")
    run(folder, sys.executable, "-c", TRAIN, data)
    ours = seconds(folder, HINGELINE, "predict", "model.hl", test)
    return ours, seconds(folder, sys.executable, "-c", PREDICT, test)


def first_run(folder):
    """The time that an empty Numba cache adds to training on sparse text."""
    command = (
        HINGELINE,
        "train",
        DATA.resolve() / "libsvm" / LIBSVM["banking77"][0],
        "-C",
        "1",
        "-o",
        "model.hl",
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": folder}
    cold, warm = (best_time(lambda: run(folder, *command, env=environment), most=1)[0] for _ in range(2))
    return cold - warm, None


JOBS = {
    "help": show_help,
    **{
        f"{job.__name__}-{name}": partial(job, name)
        for name in ("heart_scale", "svmguide1", "letter", "a9a")
        for job in (train, predict)
    },
    "first-run-compiling": first_run,
}


def row(name):
    with tempfile.TemporaryDirectory() as folder:
        ours, peer = JOBS[name](folder)
    return name, f"{ours:.3f} s", *((f"{peer:.3f} s", f"{peer / ours:.1f}×") if peer else ("", ""))


if __name__ == "__main__":
    print_table(["job", "Hingeline", "scikit-learn script", "ratio"], map(row, sys.argv[1:] or JOBS))
