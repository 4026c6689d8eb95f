"""Tables against pandas and scikit-learn: `python -m benchmarks.tables [job ...]`.

The job `ebm` needs interpret-core and takes minutes, so it runs only by name.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hingeline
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
PEER_BOOSTING = """
import json, sys, time, joblib, pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
train, test, target, model_path = sys.argv[1:]
X = pd.read_csv(train)
y = X.pop(target)
kinds = {name: X[name].astype("category").dtype for name in X.select_dtypes(exclude="number")}
X = X.astype(kinds)
started = time.perf_counter()
model = HistGradientBoostingClassifier(random_state=0).fit(X, y)
seconds = time.perf_counter() - started
joblib.dump(model, model_path)
X = pd.read_csv(test).astype(kinds)
y = X.pop(target)
chances = model.predict_proba(X)[:, 1]
accuracy = (model.classes_[(chances > 0.5) * 1] == y).mean()
print(json.dumps({"accuracy": accuracy, "roc_auc": roc_auc_score(y, chances), "fit": seconds}))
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


def scores(result):
    return f"{result['accuracy']:.2%} and AUC {result['roc_auc']:.4f}"


def whole_process(*arguments):
    """Seconds, peak bytes and the JSON that it prints."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    return time.perf_counter() - started, 1024 * usage.ru_maxrss, json.loads(output)


def both_commands(folder, train, test, target):
    ours = [
        "-m",
        "hingeline",
        "train",
        train,
        "--target",
        target,
        "--test",
        test,
        "--json",
        "-o",
        folder / "model.hl",
    ]
    return ours, ["-c", PEER_BOOSTING, train, test, target, folder / "model.joblib"]


def boosting(folder):
    ours, peer = both_commands(folder, TRAIN, TEST, "income")
    yield race(
        "adult: tuned against one boosting fit, whole process",
        lambda: json.loads(python(*ours))["test"],
        lambda: json.loads(python(*peer)),
        lambda ours, peer: f"{scores(ours)} against {scores(peer)}",
    )


def ebm(folder):
    from interpret.glassbox import ExplainableBoostingClassifier

    train, test = pd.read_csv(TRAIN), pd.read_csv(TEST)
    X, is_rich = test.drop(columns="income"), test.income == max(test.income)

    def judged(model):
        chances = model.predict_proba(X)[:, 1]
        return scores(
            {"accuracy": ((chances > 0.5) == is_rich).mean(), "roc_auc": roc_auc_score(is_rich, chances)}
        )

    additive = ExplainableBoostingClassifier(interactions=0, n_jobs=-1)
    yield race(
        "adult: tuned against InterpretML's additive EBM, from a frame",
        lambda: hingeline.train(train, target="income"),
        lambda: additive.fit(train.drop(columns="income"), train.income),
        lambda ours, peer: f"{judged(ours)} against {judged(peer)}",
    )


def write_mixed(train, test, n_rows=1_000_000, n_later=50_000):
    """35 numbers, whose effects are straight, V-shaped, S-shaped or none, and 15 categories. All add."""
    rng, total = np.random.default_rng(0), n_rows + n_later
    columns, score = {}, np.zeros(total)
    for place in range(35):
        z = rng.normal(size=total)
        score += 0.3 * rng.normal() * [z, np.abs(z), np.tanh(2 * z), 0][place % 4]
        columns[f"x{place}"] = [z.round(4), np.exp(3 + z).round(2), (40 + 12 * z).round().astype(int)][
            place % 3
        ]
    for place, size in enumerate([3, 8, 20, 50, 200] * 3):
        codes = (size * rng.random(total) ** 2).astype(int)
        score += 0.3 * rng.normal(size=size)[codes]
        columns[f"c{place}"] = pa.array([f"type{code}" for code in range(size)]).take(codes)
    table = pa.table(columns | {"label": (score - score.mean() + rng.logistic(size=total) > 1) * 1})
    for path, rows in ((train, table[:n_rows]), (test, table[n_rows:])):
        pyarrow.csv.write_csv(rows, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def million(folder):
    train, test = folder / "train.csv", folder / "test.csv"
    # Elsewhere, as a child's peak memory starts from its parent's.
    python(
        "-c", "import sys; from benchmarks.tables import write_mixed; write_mixed(*sys.argv[1:])", train, test
    )
    commands = both_commands(folder, train, test, "label")
    (ours, peak, result), (peer, peer_peak, theirs) = (whole_process(*command) for command in commands)
    size = train.stat().st_size
    note = (
        f"{scores(result['test'])} against {scores(theirs)}; its fit alone {theirs['fit']:.3g} s; "
        f"peak memory {peak / size:.1f}× the file's {size / 1e6:.0f} MB against {peer_peak / size:.1f}×"
    )
    name = "a million rows × 50: tuned against one boosting fit, whole process"
    yield name, f"{ours:.3g}", f"{peer:.3g}", f"{peer / ours:.1f}×", note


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


JOBS = {job.__name__: job for job in (adult, boosting, million, small, reading, wide, text, row)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = (line for name in sys.argv[1:] or JOBS for line in (JOBS | {"ebm": ebm})[name](Path(scratch)))
        print_table(("job", "Hingeline (s)", "peer (s)", "ratio", "note"), rows)
