"""Tables against scikit-learn and the default readers of pandas: `python -m benchmarks.tables [job ...]`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.datasets import DATA
from benchmarks.timing import best_time, print_table
from hingeline.recipes.table import TableRecipe

TRAIN, TEST = DATA / "tables/adult-train.csv.gz", DATA / "tables/adult-test.csv.gz"

# What a scikit-learn user writes for the same job: read, encode, fit, save, score.
PEER_TRAIN = """
import sys, joblib, pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
train, test, target, model_path, tuned = sys.argv[1:]
X = pd.read_csv(train)
y = X.pop(target)
columns = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"),
)
classifier = (LogisticRegressionCV if tuned == "True" else LogisticRegression)(max_iter=1000)
model = make_pipeline(columns, classifier).fit(X, y)
joblib.dump(model, model_path)
X = pd.read_csv(test)
print((model.predict(X) == X[target]).mean())
"""
PEER_PREDICT = """
import sys, joblib, pandas as pd
predictions = joblib.load(sys.argv[1]).predict(pd.read_csv(sys.argv[2]))
pd.DataFrame({"prediction": predictions}).to_csv(sys.stdout, index=False)
"""


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True).stdout


def race(name, ours, peer, describe=lambda ours, peer: ""):
    ours()  # fills the compiler's cache and the disk's
    (our_time, our_result), (peer_time, peer_result) = best_time(ours, budget=2), best_time(peer, budget=2)
    return (
        name,
        f"{our_time:.3g}",
        f"{peer_time:.3g}",
        f"{peer_time / our_time:.1f}×",
        describe(our_result, peer_result),
    )


def train_and_predict(folder, name, train, test, target, *, tuned):
    """Whole processes, start-up included."""
    ours, peer = folder / "model.hl", folder / "model.joblib"
    options = ["--target", target, "--test", test, "-o", ours, "--json", *([] if tuned else ["-C", 1])]
    yield race(
        f"{name}: train {'and tune' if tuned else 'with C = 1'}, whole process",
        lambda: json.loads(python("-m", "hingeline", "train", train, *options))["test"]["accuracy"],
        lambda: float(python("-c", PEER_TRAIN, train, test, target, peer, tuned)),
        lambda ours, peer: f"accuracy {ours:.2%} against {peer:.2%}",
    )
    if not tuned:
        yield race(
            f"{name}: predict, whole process",
            lambda: python("-m", "hingeline", "predict", ours, test),
            lambda: python("-c", PEER_PREDICT, peer, test),
        )


def adult(folder):
    for tuned in (True, False):
        yield from train_and_predict(folder, "adult", TRAIN, TEST, "income", tuned=tuned)


def small(folder):
    path = DATA / "tables/penguins.csv"
    yield from train_and_predict(folder, "penguins, scored on itself", path, path, "species", tuned=False)


def peer_features(frame, text=()):
    numbers = list(frame.select_dtypes("number").columns)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        *((TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), name) for name in text),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return columns, columns.fit_transform(frame)


def file_to_matrix(name, frame, path, text=()):
    pd.set_option("io.excel.xlsx.reader", "openpyxl")
    suffix = path.suffix.removeprefix(".").replace("xlsx", "excel")
    getattr(frame, f"to_{suffix}")(path, index=False)
    return race(
        f"{name}: {path.suffix} to features",
        lambda: TableRecipe.learn(path, target="label")[1].X,
        lambda: peer_features(getattr(pd, f"read_{suffix}")(path).drop(columns="label"), text)[1],
        lambda ours, peer: f"{ours.shape[1]:,} features against {peer.shape[1]:,}",
    )


def reading(folder):
    frame = pd.read_csv(TRAIN).rename(columns={"income": "label"})
    yield file_to_matrix("adult", frame, folder / "t.csv")
    yield file_to_matrix("adult ten times", pd.concat([frame] * 10), folder / "t.csv")
    yield file_to_matrix("adult", frame, folder / "t.parquet")
    yield file_to_matrix("adult, 5,000 rows", frame[:5000], folder / "t.xlsx")


def wide(folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(10_000, 500)).round(5)).add_prefix("x")
    yield file_to_matrix(
        "10,000 × 500 numbers", frame.assign(label=rng.integers(3, size=10_000)), folder / "t.csv"
    )


def text(folder):
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("etaoinshrdlu"), 6)) for _ in range(30_000)])
    texts = [" ".join(row) + "." for row in words[rng.zipf(1.2, (50_000, 20)) % len(words)]]
    frame = pd.DataFrame({"text": texts, "label": rng.integers(3, size=len(texts))})
    yield file_to_matrix("50,000 made-up sentences", frame, folder / "t.csv", ["text"])


def row(folder):
    frame = pd.read_csv(TRAIN)
    recipe, peer = (
        TableRecipe.learn(frame, target="income")[0],
        peer_features(frame.drop(columns="income"))[0],
    )
    one = frame.drop(columns="income")[:1]
    yield race(
        "adult: one row of a frame to features", lambda: recipe.apply(one), lambda: peer.transform(one)
    )


JOBS = {job.__name__: job for job in (adult, small, reading, wide, text, row)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = (line for name in sys.argv[1:] or JOBS for line in JOBS[name](Path(scratch)))
        print_table(("job", "Hingeline (s)", "pandas and scikit-learn (s)", "ratio", "note"), rows)
