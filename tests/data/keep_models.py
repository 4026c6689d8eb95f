"""Saves a small model of every kind, with made-up inputs and its answers, for later releases to match.

Run it with a release's code, before the model format changes:

    PYTHONPATH=path/to/release/src python tests/data/keep_models.py [CASE ...]

It writes `version-N/<case>/` for that release's format. A case that is there already is never rewritten.
"""

import json
import shutil
import sys
from contextlib import chdir
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from sklearn.pipeline import make_pipeline, make_union

sys.path.insert(0, str(Path(__file__).parents[1]))

from networks_sample import save_bert, save_network
from pictures_sample import striped_set
from released_inputs import MOST_NAMES, predictions, read_input
from texts_sample import reviews

from hingeline import LinearClassifier, LinearClassifierCV, Model, train
from hingeline.features import HOG, ColorHistogram, TableFeatures, to_model
from hingeline.model.file import FORMAT_VERSION
from hingeline.recipes.matrix import MatrixRecipe

N_ROWS, N_NEW = 160, 10
TWO, THREE = ("no", "yes"), ("high", "low", "middle")
# Each is called in its own folder, writes files named input*, and returns the model.
CASES = {}


def case(function):
    CASES[function.__name__.replace("_", "-")] = function
    return function


def labels_of(signal, classes=TWO):
    """Equal classes that follow the signal, bar some noise."""
    signal = np.asarray(signal, float)
    ranks = (signal + np.random.default_rng(1).normal(0, 0.3 * signal.std(), len(signal))).argsort().argsort()
    return np.asarray(classes)[ranks * len(classes) // len(signal)]


def with_marks(cells, *marks):
    """The marks in turn at every seventh row, so that the new rows have one too."""
    return [marks[row // 7 % len(marks)] if row % 7 == 3 else cell for row, cell in enumerate(cells)]


# Matrices


def numbers(rng, classes):
    X = rng.normal(size=(N_ROWS, 4)).round(3)
    return X, labels_of(X @ [1, -2, 0.5, 0], classes)


def array_model(rng, scratch, classes, **options):
    X, y = numbers(rng, classes)
    np.save("input.npy", X[:N_NEW])
    np.savez("input.npz", X=X[:N_NEW])
    return train(X, labels=y, **options)


for name, (classes, options) in {
    "two-classes": ((False, True), {"C": 1}),
    "tuned": ((-1, 1), {}),
    "tuned-hinge": (THREE, {"loss": "hinge"}),
    "squared-hinge-l1": ((0, 1, 2, 3), {"loss": "squared_hinge", "l1_ratio": 1, "C": 0.1}),
    "crammer-singer": ((0.5, 1.5, 2.5), {"loss": "crammer_singer", "C": 1, "fit_intercept": False}),
    "class-weights": ((1, 2, 3), {"class_weight": {1: 2.0, 3: 0.5}, "C": 1}),
}.items():
    CASES[f"array-{name}"] = partial(array_model, classes=classes, **options)


@case
def matrix_named_frame(rng, scratch):
    X, y = numbers(rng, THREE)
    frame = pd.DataFrame(X, columns=["length", "width", "Body Mass", "höhe"])
    reordered = frame.iloc[:N_NEW, ::-1]
    reordered.to_feather("input.feather")
    reordered.to_csv("input.csv", index=False)
    return LinearClassifierCV().fit(frame, y).as_model()


def libsvm_model(rng, scratch, indices, classes):
    X, y = numbers(rng, classes)
    lines = [
        " ".join([str(label), *(f"{at}:{x}" for at, x in zip(indices, row, strict=True) if abs(x) > 0.3)])
        for label, row in zip(y, X, strict=True)
    ]
    (scratch / "train.svm").write_text("\n".join(lines) + "\n")
    unseen = f"{lines[0]} {indices[-1] + 5}:1"
    Path("input.svm").write_text("\n".join([*lines[:N_NEW], unseen]) + "\n")
    return train(scratch / "train.svm", C=1)


CASES["libsvm-base-0"] = partial(libsvm_model, indices=(0, 1, 2, 5), classes=(-1, 1))
CASES["libsvm-base-1"] = partial(libsvm_model, indices=(1, 2, 3, 6), classes=(1, 2, 3))
CASES["libsvm-hashed"] = partial(libsvm_model, indices=(17, 90_001, 2**31 + 5, 2**40), classes=TWO)


# Streamed Parquet


@case
def parquet_numbers(rng, scratch):
    X, y = numbers(rng, (0, 1))
    frame = pd.DataFrame({"row_id": np.arange(N_ROWS), "a": X[:, 0], "b": X[:, 1].astype(np.float32)})
    frame = frame.assign(c=(10 * X[:, 2]).astype(np.int16), d=X[:, 3], label=y)
    frame[:80].to_parquet(scratch / "part-0.parquet", index=False)
    frame[80:].to_parquet(scratch / "part-1.parquet", index=False)
    frame[:N_NEW].to_parquet("input.parquet")
    frame[:N_NEW].to_feather("input.feather")
    return train(scratch, target="label", roles={"d": "ignore"}, C=1)


@case
def parquet_embedding(rng, scratch):
    X, y = numbers(rng, THREE)
    frame = pd.DataFrame({"id": [f"doc{row}" for row in range(N_ROWS)], "size": X[:, 3], "label": y})
    frame["embedding"] = list(X.astype(np.float32))
    frame.to_parquet(scratch / "train.parquet")
    frame[:N_NEW].to_parquet("input.parquet")
    frame[:N_NEW].to_feather("input.feather")
    np.save("input.npy", X[:N_NEW].astype(np.float32))
    return train(scratch / "train.parquet", target="label")


# Tables of written cells


def csv_model(scratch, columns, labels, *, written=None, new=None, **options):
    """The input is the first rows without their labels, with the cells in `new` put in its last row."""
    frame, written = pd.DataFrame(columns, dtype=object), {"index": False} | (written or {})
    frame.assign(label=labels).to_csv(scratch / "train.csv", **written)
    later = frame[:N_NEW].copy()
    for name, cell in (new or {}).items():
        later.loc[N_NEW - 1, name] = cell
    later.to_csv("input.csv", **written)
    return train(scratch / "train.csv", **{"target": "label", "C": 1} | options)


@case
def table_numbers(rng, scratch):
    x, tail = rng.normal(size=N_ROWS), rng.lognormal(3, 1.5, (2, N_ROWS))
    columns = {
        "plain": x.round(3),
        "whole": rng.integers(18, 70, N_ROWS),
        "exponent": [f"{value:.2e}" for value in rng.normal(0, 1e-5, N_ROWS)],
        "long tail": tail[0].round(2),
        "often zero": (tail[1] * (rng.random(N_ROWS) < 0.5)).round(2),
        "gaps": with_marks(rng.normal(50, 9, N_ROWS).round(1), "", "NA", "?"),
        "own marks": with_marks(rng.normal(5, 1, N_ROWS).round(2), "pending", "not measured"),
        "only gaps vary": with_marks([4.5] * N_ROWS, ""),
        "constant": [3] * N_ROWS,
    }
    return csv_model(scratch, columns, labels_of(x + np.log(tail[0])), new={"plain": ""})


@case
def table_units(rng, scratch):
    x = rng.uniform(1, 9, (6, N_ROWS))
    columns = {
        "weight": [f"{value:.1f} kg" for value in x[0]],
        "share": [f"{10 * value:.1f}%" for value in x[1]],
        "price": [f"${500 * value:,.2f}" for value in x[2]],
        "balance": [f"({value:.2f})" if value < 4 else f"{value:.2f}" for value in x[3]],
        "heat": [f"{value:.1f}°C" for value in x[4]],
        "visitors": [f"{900 * value:,.0f}" for value in x[5]],
    }
    return csv_model(scratch, columns, labels_of(x.sum(axis=0), THREE), C=None)


@case
def table_decimal_comma(rng, scratch):
    x = rng.uniform(1, 9, (3, N_ROWS))
    commas = str.maketrans(",.", ".,")
    columns = {
        "Länge": [f"{value:.2f}".translate(commas) for value in x[0]],
        "Dichte": [f"{value:.3f}".translate(commas) for value in x[1]],
        "Preis": [f"{500 * value:,.2f} €".translate(commas) for value in x[2]],
    }
    return csv_model(scratch, columns, labels_of(x.sum(axis=0)), written={"sep": ";"})


@case
def table_given_conventions(rng, scratch):
    x = rng.uniform(1, 9, N_ROWS)
    columns = {
        "amount": [f"{value:.3f}" for value in x],
        "due": [f"{day:02}/{month:02}/2023" for day, month in rng.integers(1, 13, (N_ROWS, 2))],
    }
    return csv_model(scratch, columns, labels_of(x), written={"sep": ";"}, decimal="comma", dates="mdy")


def moments(rng, start="2021-01-01", days=1200):
    return pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, days * 1440, N_ROWS), unit="min")


def date_model(rng, scratch, patterns, **span):
    when = [moments(rng, **span) for _ in patterns]
    columns = {name: at.strftime(patterns[name]) for name, at in zip(patterns, when, strict=True)}
    return csv_model(scratch, columns, labels_of(when[0].asi8))


CASES["table-dates-iso"] = partial(
    date_model,
    patterns={
        "opened": "%Y-%m-%d",
        "seen": "%Y-%m-%dT%H:%M:%S",
        "sent": "%Y-%m-%d %H:%M:%S+05:30",
        "month": "%Y-%m",
        "named": "%b %d, %Y",
    },
)
CASES["table-dates-day-first"] = partial(
    date_model, patterns={"opened": "%d/%m/%Y", "seen": "%d.%m.%Y %H:%M"}
)
CASES["table-dates-month-first"] = partial(
    date_model, patterns={"opened": "%m/%d/%Y", "seen": "%m/%d/%Y %I:%M %p"}, days=200
)
CASES["table-dates-two-digit-years"] = partial(
    date_model, patterns={"born": "%d/%m/%y"}, start="1975-01-01", days=16_000
)
CASES["table-times-alone"] = partial(date_model, patterns={"start": "%H:%M", "end": "%H:%M:%S"})


@case
def table_dates_as_numbers(rng, scratch):
    serial = rng.integers(44_000, 45_500, N_ROWS)
    columns = {
        "order date": serial,
        "timestamp": rng.uniform(44_000, 45_500, N_ROWS).round(4),
        "ship_date": moments(rng).strftime("%Y%m%d"),
        "closed": with_marks(moments(rng).strftime("%Y-%m-%d"), "", "never"),
    }
    return csv_model(scratch, columns, labels_of(serial))


@case
def table_categories(rng, scratch):
    def drawn(*values):
        return rng.choice(values, N_ROWS)

    plan = rng.integers(0, 3, N_ROWS)
    columns = {
        "plan": np.array(["Basic", "Month-to-month", "Two year"])[plan],
        "agent": drawn("007", "012", "100", "250"),
        "zip": drawn(10115, 20095, 80331),
        "shop_id": drawn(11, 12, 13, 14),
        "grade": drawn("a", "A", "b", "B"),
        "cover": drawn("None", "NA", "", "full"),
        "member": drawn("True", "False"),
        "children": drawn("0", "1", "2", "3+"),
        "town": [f"town{row if row % 4 == 2 else row % 40}" for row in range(N_ROWS)],
        "floor": drawn(1.0, 2.0, 2.5),
        "one value": ["same"] * N_ROWS,
    }
    new = {"plan": "BASIC", "agent": "7", "town": "elsewhere", "zip": 99999, "floor": 2}
    roles = {"floor": "category", "town": "category"}
    return csv_model(scratch, columns, labels_of(plan, ("007", "NA", "yes")), new=new, roles=roles)


def sentences(rng, words, length, joiner=" "):
    """Texts, and how much each leans to the later words."""
    places = rng.integers(0, len(words), (N_ROWS, length))
    return [joiner.join(words[place] for place in row) for row in places], places.mean(axis=1)


@case
def table_text_with_pairs(rng, scratch):
    words = ["not", "Bad,", "slow", "don't", "e-mail", "42", "Straße", "ﬁne", "good", "GREAT!"]
    texts, signal = sentences(rng, words, 5)
    columns = {"review": with_marks(texts, ""), "stars": rng.integers(1, 6, N_ROWS)}
    return csv_model(
        scratch, columns, labels_of(signal), new={"review": 'not "good"\nand unheard of'}, C=None
    )


@case
def table_text_without_pairs(rng, scratch):
    texts, signal = sentences(rng, [first + second for first in "bdfgk" for second in "aeiou"], 60)
    return csv_model(scratch, {"essay": texts}, labels_of(signal, THREE), written={"sep": "\t"})


@case
def table_text_of_many_scripts(rng, scratch):
    chinese, signal = sentences(rng, ["很差", "太慢", "服务", "すごい", "很好"], 5, "")
    columns = {
        "chinese": chinese,
        "hindi": sentences(rng, ["बहुत", "अच्छा", "नहीं", "सेवा", "ख़राब"], 5)[0],
        "emoji": sentences(rng, ["😀", "👍🏽", "so😡", "❤️", "ok"], 5)[0],
    }
    return csv_model(scratch, columns, labels_of(signal, ("差", "好")))


@case
def table_ids_and_ignored(rng, scratch):
    x = rng.normal(size=N_ROWS).round(2)
    columns = {
        "row": np.arange(N_ROWS) + 1,
        "customer_id": [f"C{value:x}" for value in rng.integers(2**20, 2**24, N_ROWS)],
        "x": x,
        "leak": labels_of(x),
        "ticket": rng.integers(0, 50, N_ROWS),
    }
    pd.DataFrame({"extra": "unused", "X": x[:N_NEW]}).to_csv("input-needed-columns.csv", index=False)
    return csv_model(scratch, columns, labels_of(x), roles={"leak": "ignore", "ticket": "id"})


def shoppers(rng):
    x = rng.normal(40, 9, N_ROWS).round(1)
    return {"âge": x, "café": rng.choice(["crème", "très serré", "décaféiné", "cœur €"], N_ROWS)}, x


@case
def table_cp1252(rng, scratch):
    columns, x = shoppers(rng)
    pd.DataFrame(columns)[:N_NEW].to_csv("input-utf-8.csv", index=False)
    return csv_model(scratch, columns, labels_of(x, ("fidèle", "résilié")), written={"encoding": "cp1252"})


@case
def table_given_encoding(rng, scratch):
    x = rng.normal(size=N_ROWS).round(2)
    columns = {"доход": x, "город": rng.choice(["Москва", "Казань", "Омск"], N_ROWS)}
    return csv_model(scratch, columns, labels_of(x), written={"encoding": "cp1251"}, encoding="cp1251")


@case
def table_headerless(rng, scratch):
    columns, x = shoppers(rng)
    columns["count"], y = rng.integers(0, 9, N_ROWS), labels_of(x, (1, 2, 3))
    pd.DataFrame(columns).assign(label=y)[:N_NEW].to_csv("input-labelled.csv", index=False, header=False)
    return csv_model(scratch, columns, y, written={"header": False}, target="last")


@case
def table_workbook(rng, scratch):
    columns, x = shoppers(rng)
    frame = pd.DataFrame(columns).assign(
        joined=moments(rng).normalize(),
        seen=moments(rng),
        calls_at=moments(rng).time,
        member=rng.random(N_ROWS) < 0.5,
        zip=rng.choice([10115, 20095], N_ROWS),
        label=labels_of(x),
    )
    for path, rows in ((scratch / "train.xlsx", frame), ("input.xlsx", frame[:N_NEW])):
        with pd.ExcelWriter(path) as book:
            frame[-4:].to_excel(book, sheet_name="Last year", index=False)
            rows.to_excel(book, sheet_name="This year", index=False)
    frame[:N_NEW].to_csv("input.csv", index=False)
    return train(scratch / "train.xlsx", target="label", sheet="This year", C=1)


# Tables of typed cells


def typed_instants(rng):
    when = moments(rng)
    columns = {
        "naive ns": when.as_unit("ns"),
        "naive s": moments(rng).as_unit("s"),
        "utc": moments(rng).tz_localize("UTC"),
        "zoned": moments(rng).tz_localize("UTC").tz_convert("America/New_York"),
        "gaps": moments(rng).where(np.arange(N_ROWS) % 7 != 3),
        "day": moments(rng).date,
        "clock": moments(rng).time,
    }
    return columns, labels_of(when.asi8)


def typed_durations(rng):
    seconds = rng.integers(60, 7200, (2, N_ROWS))
    columns = {
        "wait ns": seconds[0].astype("timedelta64[s]").astype("timedelta64[ns]"),
        "wait s": seconds[1].astype("timedelta64[s]"),
    }
    return columns, labels_of(seconds.sum(axis=0), (False, True))


def typed_numbers(rng):
    x = rng.normal(size=N_ROWS)
    columns = {
        "float32": x.astype(np.float32),
        "decimal": [Decimal(int(cents)).scaleb(-2) for cents in rng.integers(100, 99_999, N_ROWS)],
        "nullable": pd.array(with_marks(rng.integers(0, 40, N_ROWS), None), "Int64"),
        "uint8": rng.integers(0, 99, N_ROWS).astype(np.uint8),
        "flag": rng.random(N_ROWS) < 0.5,
        "nullable flag": pd.array(with_marks(rng.random(N_ROWS) < 0.5, None), "boolean"),
        "written": [f"{value:.1f} kg" for value in rng.uniform(1, 9, N_ROWS)],
    }
    return columns, labels_of(x, (10, 20, 30))


def typed_categories(rng):
    def drawn(values):
        return pd.Categorical(pd.Index(values)[rng.integers(0, len(values), N_ROWS)])

    quarters = pd.to_datetime(["2024-01-01 00:00", "2024-04-01 00:00", "2024-07-01 12:30"])
    columns = {
        "words": drawn(["red", "green", None]),
        "whole": drawn([1, 2, 30]),
        "fractions": drawn([0.1, 2.0, 1e-7]),
        "float32": drawn(np.array([0.1, 0.7], np.float32)),
        "long code": drawn([400_123_456_789, 400_987_654_321]),
        "quarter": drawn(quarters.as_unit("ns")),
        "zoned quarter": drawn(quarters.as_unit("us").tz_localize("Europe/Berlin")),
        "day": drawn(quarters.date),
        "term": drawn(pd.to_timedelta([30, 90], unit="D").as_unit("ns")),
    }
    return columns, labels_of(columns["whole"].codes)


def typed_periods(rng):
    when = moments(rng)
    columns = {
        "month": when.to_period("M"),
        "day": moments(rng).to_period("D"),
        "quarter": moments(rng).to_period("Q"),
    }
    return columns, labels_of(when.asi8)


def frame_model(rng, scratch, make, **options):
    columns, y = make(rng)
    frame = pd.DataFrame(columns)
    # Feather drops the time zone of a categorical column.
    zoned = {"zoned quarter": "datetime64[us, Europe/Berlin]"} if "zoned quarter" in frame else {}
    frame[:N_NEW].astype(zoned).to_feather("input.feather")
    return train(frame.assign(label=y), target="label", C=1, **options)


def parquet_table_model(rng, scratch, make, index=None):
    columns, y = make(rng)
    frame = pd.DataFrame(columns).assign(label=y)
    frame = frame.set_index(index) if index else frame
    frame.to_parquet(scratch / "train.parquet")
    frame[:N_NEW].to_parquet("input.parquet")
    return train(scratch / "train.parquet", target="label", C=1)


def indexed(rng):
    columns, x = shoppers(rng)
    customers = [f"C{value:x}" for value in rng.integers(2**20, 2**24, N_ROWS)]
    return columns | {"customer": customers, "joined": moments(rng)}, labels_of(x)


for make in (typed_instants, typed_durations, typed_numbers, typed_categories, typed_periods):
    CASES[make.__name__.replace("typed_", "table-frame-")] = partial(frame_model, make=make)
for make in (typed_instants, typed_durations, typed_numbers):
    CASES[make.__name__.replace("typed_", "table-parquet-")] = partial(parquet_table_model, make=make)
CASES["table-frame-dates-as-categories"] = partial(
    frame_model, make=typed_categories, roles=dict.fromkeys(["quarter", "zoned quarter", "day"], "category")
)
CASES["table-parquet-index-of-ids"] = partial(parquet_table_model, make=indexed, index="customer")
CASES["table-parquet-index-of-dates"] = partial(parquet_table_model, make=indexed, index="joined")


@case
def table_pipeline(rng, scratch):
    columns, x = shoppers(rng)
    frame = pd.DataFrame(columns)
    frame[:N_NEW].to_feather("input.feather")
    frame[:N_NEW].to_csv("input.csv", index=False)
    return to_model(make_pipeline(TableFeatures(), LinearClassifier()).fit(frame, labels_of(x)))


# Images


def pictures(size=(16, 20), n_classes=3, grey=False):
    """Training images and their labels. One new image of each class is saved, in an array and as a file."""
    (images, labels), (new, _) = striped_set(12, size), striped_set(1, size, seed=1)
    if grey:
        images, new = images[..., 0], new[..., 0]
    np.save("input.npy", new)
    Path("input").mkdir()
    for row, image in enumerate(new):
        Image.fromarray(image).save(f"input/{row}.png")
    return images[: 12 * n_classes], labels[: 12 * n_classes]


def image_model(rng, scratch, features, C=10, **kind):
    images, labels = pictures(**kind)
    return train(images, labels=labels, features=features, C=C, n_jobs=1)


for name, options in {
    "pixels": {"features": "pixels:size=6x8"},
    "chosen-features": {"features": None, "size": (8, 8), "grey": True, "n_classes": 2, "C": None},
    "color": {"features": "color:bins=4,color:space=hue:grid=1,color:space=rgb:bins=2"},
    "hog": {"features": "hog:cell=8:size=16x24", "C": None},
    "hog-plain": {"features": "hog:cell=4:block=1:orientations=6:interpolate=false", "grey": True},
    "words-triangle": {"features": "words:n_words=6", "n_classes": 2},
    "words-hard": {"features": "words:n_words=6:coding=hard:pyramid=1+2", "grey": True},
    "words-sift-vlad": {"features": "words:n_words=2:descriptor=sift:size=48", "size": (32, 32)},
    "convnet": {"features": "convnet:epochs=10:width=2:precision=float32", "C": None},
}.items():
    CASES[f"image-{name}"] = partial(image_model, **options)


@case
def image_standardised_bgr(rng, scratch):
    images, labels = pictures(size=(6, 6))

    def standardised(pixels):
        return (pixels[..., ::-1].astype(np.float32) - 120) / 50

    np.save("input.npy", standardised(np.load("input.npy")))
    shutil.rmtree("input")  # files cannot hold pixels on this scale
    return train(standardised(images), labels=labels, features="pixels", bgr=True, C=1)


@case
def image_pipeline(rng, scratch):
    union = make_union(HOG(), ColorHistogram(space="hue"))
    return to_model(make_pipeline(union, LinearClassifier()).fit(*pictures()))


def network_model(rng, scratch, family):
    save_network(Path("network"), family)
    model = image_model(rng, scratch, ["network"], C=100)
    # The recipe holds the folder's full path, which no other computer has.
    extractor = replace(model.recipe.extractors[0], model="network")
    return replace(model, recipe=replace(model.recipe, extractors=(extractor,)))


CASES["image-network-vit"] = partial(network_model, family="vit")
CASES["image-network-resnet"] = partial(network_model, family="resnet")


# From format 2 on


@case
def array_tags(rng, scratch):
    X = rng.normal(size=(N_ROWS, 4)).round(3)
    np.save("input.npy", X[:N_NEW])
    return train(X, labels=(X[:, :3] + 0.5 * rng.normal(size=(N_ROWS, 3)) > 0.5).astype(int))


@case
def array_threshold(rng, scratch):
    return array_model(rng, scratch, TWO, positive="no", threshold="recall=0.95")


@case
def array_sparse_weights(rng, scratch):
    X = (rng.random((N_ROWS, 700)) < 0.2).astype(np.uint8)
    np.save("input.npy", X[:N_NEW])
    return train(X, labels=labels_of(X[:, :9].sum(axis=1), THREE), C=0.3, l1_ratio=1)


@case
def array_given_weights(rng, scratch):
    np.save("input.npy", rng.normal(size=(N_NEW, 2)).round(3))
    return Model.from_weights([[1, -2], [0.5, 0], [0, 3]], [0, 1, -1], THREE, feature_names=["legs", "wings"])


@case
def libsvm_tags_sparse_weights(rng, scratch):
    """Wide enough for the weights to stay sparse once loaded."""
    lines = [f"{row % 8},{8 + row % 5} {row % 8 + 1}:1 {row % 5 + 9}:1" for row in range(N_ROWS)]
    (scratch / "train.svm").write_text("\n".join(lines) + "\n")
    Path("input.svm").write_text("\n".join([*lines[:N_NEW], "0 1:1 400000:2"]) + "\n")
    model, width = train(scratch / "train.svm", label_separator=",", C=1), 400_000
    coef = sparse.csc_array(model.fitted.coef.astype(np.float32))
    coef.resize(coef.shape[0], width)
    recipe = MatrixRecipe(width, index_base=1)
    recipe.label_separator = [","]
    return Model(replace(model.fitted, coef=coef), recipe)


@case
def table_curves(rng, scratch):
    columns, age = shoppers(rng)
    columns |= {"spent": rng.lognormal(3, 1, N_ROWS).round(2), "weight": rng.integers(1, 4, N_ROWS)}
    labels, new = labels_of(abs(age - 40)), {"âge": 120}
    return csv_model(scratch, columns, labels, new=new, C=None, weights="weight", threshold="f1")


@case
def table_tags(rng, scratch):
    columns, age = shoppers(rng)
    tags = [f"{one}|{other}" for one, other in zip(labels_of(age, THREE), columns["café"], strict=True)]
    return csv_model(scratch, columns, tags, label_separator="|", C=None)


def text_model(rng, scratch, classes=("good", "bad"), are_tags=False, **options):
    texts, labels = reviews(60, classes)
    new = [*reviews(N_NEW - 3, classes, seed=1)[0], "", "GRAET Café!! 很好 👍", "dull dull dull"]
    Path("input.txt").write_text("\n".join(new) + "\n", encoding="utf-8")
    if are_tags:
        labels = [[label, *["music"] * ("music" in text)] for text, label in zip(texts, labels, strict=True)]
    return train(texts, labels=labels, **options)


for name, options in {
    "tuned": {},
    "ratio": {"features": "ngrams:characters=0:weighting=ratio", "C": 1},
    "counted-words": {"features": "ngrams:words=3:characters=0:counts=true:punctuation=false", "C": 1},
    "tags": {"features": "ngrams:words=1", "classes": ("good", "bad", "odd"), "are_tags": True},
}.items():
    CASES[f"text-{name}"] = partial(text_model, **options)


@case
def text_carried_encoder(rng, scratch):
    save_bert(scratch / "encoder", reviews(60)[0])
    model = text_model(
        rng, scratch, features=f"ngrams:words=1:characters=0,{scratch}/encoder:carry=true", C=1
    )
    ngrams, encoder = model.recipe.features.extractors
    features = replace(model.recipe.features, extractors=(ngrams, replace(encoder, model="encoder")))
    return replace(model, recipe=replace(model.recipe, features=features))


@case
def image_mirrored_tags(rng, scratch):
    images, labels = pictures()
    tags = [[label, *["odd"] * (row % 2)] for row, label in enumerate(labels)]
    return train(images, labels=tags, features="hog:cell=8,color:bins=4", mirror="yes", C=10, n_jobs=1)


@case
def image_flattened_words(rng, scratch):
    model = image_model(rng, scratch, "words:n_words=16:pyramid=2")
    assert model.recipe.flattening is not None
    return model


CASES["image-layered-words"] = partial(
    image_model, features="words:n_words=4:descriptor=layered", size=(32, 32)
)


def answers(model, path):
    data = read_input(path)
    has_probabilities = model.fitted.sharpness is not None
    return {
        "scores": model.decision_function(data).round(8).tolist(),
        "predictions": predictions(model, data),
        "probabilities": model.predict_proba(data).round(8).tolist() if has_probabilities else None,
    }


def keep(make):
    with TemporaryDirectory() as scratch:
        model = make(np.random.default_rng(0), Path(scratch))
    model.save("model.hl")
    expected = {
        "classes": model.classes.tolist(),
        "description": model.recipe.describe(),
        "feature_names": model.recipe.feature_names(range(model.recipe.n_features)[:MOST_NAMES]),
        "answers": {path.name: answers(model, path) for path in sorted(Path().glob("input*"))},
    }
    Path("expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        folder = Path(__file__).resolve().parent / f"version-{FORMAT_VERSION}" / name
        if not (folder / "expected.json").exists():
            print(name)
            folder.mkdir(parents=True)
            with chdir(folder):
                keep(CASES[name])
