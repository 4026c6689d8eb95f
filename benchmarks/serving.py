"""Serving, against scikit-learn and its ONNX export: `python -m benchmarks.serving [job ...]`."""

import gzip
import sqlite3
import subprocess
import sys
import tempfile
import timeit
import warnings
from functools import cache, partial
from itertools import product
from pathlib import Path

import duckdb
import joblib
import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hingeline
from benchmarks.datasets import DATA
from benchmarks.timing import print_table

TABLES = {
    "adult-train.csv.gz": "income",
    "bank-additional.csv": "y",
    "satellite.csv.gz": "last",
    "sonar.csv.gz": "last",
    "vehicle.csv.gz": "last",
    "pima.csv.gz": "last",
    "titanic.csv": "Survived",
    "penguins.csv": "species",
    "penguins_raw.csv": "Species",
}
PEER_PREDICT = """
import sys, joblib, pandas as pd
model, rows = joblib.load(sys.argv[1]), pd.read_csv(sys.argv[2])
if "--proba" in sys.argv:
    answers = pd.DataFrame(model.predict_proba(rows), columns=model.classes_)
    answers.insert(0, "prediction", model.classes_[answers.to_numpy().argmax(axis=1)])
else:
    answers = pd.DataFrame({"prediction": model.predict(rows)})
answers.to_csv(sys.argv[4], index=False)
"""
# From a small process, as a child's peak memory starts at its parent's.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def read(name):
    return pd.read_csv(DATA / "tables" / name, sep=";" if name.startswith("bank") else ",")


@cache
def fitted(name, curves=True):
    """The rows, our model, and the pipeline that a scikit-learn user writes."""
    X = read(name).rename(columns=lambda column: column.replace(".", "_").replace("-", "_"))  # for skl2onnx
    y = X.pop(X.columns[-1])
    numbers = list(X.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), [column for column in X if column not in numbers]),
    )
    pipeline = make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(X, y)
    return X, hingeline.train(X.assign(label=y), target="label", C=1, curves=curves), pipeline


def session(content):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # as under a web server; idle threads would also slow the next in turn
    return onnxruntime.InferenceSession(content, options)


def peer_session(name):
    X, _, pipeline = fitted(name)
    types = [(c, (FloatTensorType if X[c].dtype.kind in "if" else StringTensorType)([None, 1])) for c in X]
    return session(to_onnx(pipeline, initial_types=types, options={"zipmap": False}).SerializeToString())


def our_session(model, folder, **options):
    model.export(folder / "model.onnx", **options)
    return session(folder / "model.onnx")


def feed(runtime, frame):
    arrays = {}
    for each in runtime.get_inputs():
        cells = frame[each.name]
        if "date" in each.name.lower():
            cells = (pd.to_datetime(cells) - pd.Timestamp(0)).dt.total_seconds()
        if each.type == "tensor(string)":
            arrays[each.name] = cells.astype("string").fillna("").to_numpy(object)[:, None]
        else:
            arrays[each.name] = cells.to_numpy(np.float32 if each.type == "tensor(float)" else float)[:, None]
    return arrays


def microseconds(function):
    number = max(1, int(0.005 / min(timeit.repeat(function, number=1, repeat=2))))
    return min(timeit.repeat(function, number=number, repeat=15)) / number * 1e6


def record(_):
    """One record of 20 columns. ONNX Runtime is given its arrays ready made."""
    X, model, pipeline = fitted("bank-additional.csv")
    one, runtime = X[:1].to_dict("records")[0], peer_session("bank-additional.csv")
    as_text, arrays, row = {name: str(cell) for name, cell in one.items()}, feed(runtime, X[:1]), X[:1]
    times = {
        "`predict`": microseconds(lambda: model.predict(one)),
        "`predict_proba`": microseconds(lambda: model.predict_proba(one)),
        "`predict_proba`, every value as text": microseconds(lambda: model.predict_proba(as_text)),
        "scikit-learn's `predict_proba`, frame ready made": microseconds(lambda: pipeline.predict_proba(row)),
        "that pipeline in ONNX Runtime, arrays ready made": microseconds(lambda: runtime.run(None, arrays)),
    }
    print_table(["one record", "µs"], [(name, f"{time:,.1f}") for name, time in times.items()])


def command(folder):
    """Adult's rows again and again. The best of three runs."""
    X, model, pipeline = fitted("adult-train.csv.gz")
    model.save(folder / "model.hl")
    joblib.dump(pipeline, folder / "peer.joblib")
    body = gzip.decompress((DATA / "tables/adult-train.csv.gz").read_bytes()).partition(b"\n")[2]

    def measured(*arguments, runs=3):
        line = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
        results = [subprocess.run(line, check=True, capture_output=True).stdout for _ in range(runs)]
        seconds, megabytes = min(tuple(map(float, result.split())) for result in results)
        return f"{seconds:.2f} s, {megabytes:,.0f} MB"

    rows = []
    for copies, options, runs in ((31, [], 3), (31, ["--proba"], 3), (124, [], 1)):
        (folder / "rows.csv").write_bytes(",".join([*X, "label\n"]).encode() + body * copies)
        files = [folder / "rows.csv", "-o", folder / "out.csv", *options]
        ours = measured("-m", "hingeline", "predict", folder / "model.hl", *files, runs=runs)
        peer = measured("-c", PEER_PREDICT, folder / "peer.joblib", *files, runs=runs) if runs > 1 else ""
        rows.append((f"{copies * len(X):,} {' '.join(options)}", ours, peer))
    print_table(["rows", "`hingeline predict`", "pandas and scikit-learn"], rows)


def onnx(folder):
    rows = []

    def race(title, ours, peer, feeds):
        times = [
            microseconds(partial(each.run, None, own)) for each, own in zip((ours, peer), feeds, strict=True)
        ]
        rows.append((title, *(f"{time:,.0f}" for time in times)))

    for name, curves in product(
        ("bank-additional.csv", "adult-train.csv.gz", "satellite.csv.gz"), (True, False)
    ):
        X, model, _ = fitted(name) if curves else fitted(name, curves)
        pair = our_session(model, folder), peer_session(name)
        for count in (1, 4000):
            race(
                f"{name.split('.')[0]}{'' if curves else ', straight'}, {count:,}",
                *pair,
                [feed(each, X[:count]) for each in pair],
            )
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 384)).astype(np.float32)
    peer = LogisticRegression().fit(X[:200], np.arange(200) % 10)
    model = hingeline.Model.from_weights(peer.coef_, peer.intercept_)
    theirs = session(to_onnx(peer, X[:1], options={"zipmap": False}).SerializeToString())
    for kind in (np.float32, np.float64):
        ours = our_session(model, folder, float32=kind is np.float32)
        for count in (1, 4000):
            feeds = [{"X": X[:count].astype(kind)}, {"X": X[:count]}]
            race(f"384 × 10 matrix in {kind.__name__}, {count:,}", ours, theirs, feeds)
    print_table(["model, rows", "ours, µs", "skl2onnx's, µs"], rows)


def agreement(folder):
    """Models with no free text. Adult is scored on its test rows, the rest on their own."""
    rows = []
    for name, target in TABLES.items():
        roles = {"Name": "ignore"} if name == "titanic.csv" else {}
        model = hingeline.train(DATA / "tables" / name, target=target, roles=roles, C=1)
        later = name.replace("train", "test")
        frame, path = read(later), DATA / "tables" / later
        labels, chances, runtime = model.predict(path), model.predict_proba(path), our_session(model, folder)
        answers = [runtime.run(None, feed(runtime, frame))]
        stored = duckdb.sql("SELECT * FROM frame").df()  # names that differ in case gain a suffix
        stored.to_sql("stored", database := sqlite3.connect(":memory:"), index=False)
        for dialect, run in (("sqlite", lambda text: pd.read_sql(text, database)), ("duckdb", None)):
            model.export(folder / "model.sql", table="stored", dialect=dialect)
            text = (folder / "model.sql").read_text()
            found = run(text) if run else duckdb.sql(text).df()
            answers.append((found.prediction.to_numpy(), found.filter(regex=r"^p\(").to_numpy()))
        cells = [f"{(own != labels).sum()}, {np.abs(p - chances).max():.0e}" for own, p in answers]
        rows.append((name.split(".")[0], *cells))
    print_table(["labels that differ, largest gap in probability", "ONNX Runtime", "SQLite", "DuckDB"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in sys.argv[1:] or ("record", "command", "onnx", "agreement"):
        with tempfile.TemporaryDirectory() as scratch:
            {"record": record, "command": command, "onnx": onnx, "agreement": agreement}[job](Path(scratch))
        print()
