"""Values decide a role, an index is never a feature, and every container gives the same model."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables_sample import learn, saved, values_of

from hingeline import InputError, LinearClassifier, train

RNG = np.random.default_rng(0)
COUNTS = RNG.integers(5000, size=400)
DISTINCT = RNG.permutation(10**6)[:400]
NOISE = pd.DataFrame({"x": RNG.normal(size=400), "label": np.repeat([0, 1], 200)})


def with_labels(name, cells):
    return [[name, "label"], *([cell, "ab"[row % 2]] for row, cell in enumerate(cells))]


@pytest.mark.parametrize(
    ("name", "numbers", "form"),
    [
        *((name, COUNTS, "{}") for name in ("lines_of_code", "views_per_id", "error code", "key")),
        *((name, DISTINCT, "{}") for name in ("views_per_id", "price index", "number of visits")),
        ("speed", COUNTS / 100, "{}mph"),
        ("amount", COUNTS, "{:06}"),
        ("amount", DISTINCT, "{:08}"),
        ("revenue_to_date", 15_000 + 12 * COUNTS, "{}"),
        ("date revenue", 15_000.37 + 7 * COUNTS, "{:.2f}"),
    ],
)
def test_quantities_are_numbers_under_any_name(name, numbers, form, tmp_path):
    recipe, examples = learn(tmp_path, with_labels(name, map(form.format, numbers)))
    assert recipe.columns[0].role == "number"
    assert values_of(recipe, examples) == pytest.approx(numbers, abs=0.1)


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("Unnamed: 0", COUNTS, "id"),
        ("customer_id", [*DISTINCT, DISTINCT[0]], "id"),
        ("order_number", DISTINCT, "id"),
        ("id", COUNTS // 10, "number"),
        ("ship_to_zip", 90_000 + COUNTS % 4, "category"),
        ("valid_to_date", 45_000 + COUNTS, "date"),
        ("timestamp", 45_000 + DISTINCT / 86_400, "date"),
        ("zip", [f"{count // 10:05}" for count in COUNTS], "category"),
        ("drive", ["2WD", "4WD"] * 9, "category"),
    ],
)
def test_a_name_breaks_a_tie(name, cells, role, tmp_path):
    rows = [[*row, at % 3 if at else "x"] for at, row in enumerate(with_labels(name, cells))]
    assert learn(tmp_path, rows)[0].columns[0].role == role


def test_an_id_that_recurs_is_still_echoed(tmp_path):
    examples = learn(tmp_path, with_labels("customer_id", COUNTS // 10))[1]
    assert examples.echo == {"customer_id": list(map(str, COUNTS // 10))}


@pytest.mark.parametrize("n_wild", [1, 12])
@pytest.mark.parametrize("wild", [9999999, -9999999])
def test_a_wild_value_does_not_flatten_its_column(wild, n_wild):
    frame = pd.DataFrame(np.random.default_rng(1).normal(50, 5, size=(600, 211))).add_prefix("x")
    frame["label"] = frame["x0"] > 50
    spoilt = frame.copy()
    spoilt.loc[: n_wild - 1, "x0"] = wild + np.arange(n_wild)
    model = train(spoilt, target="label", C=0.3, l1_ratio=1)
    assert np.mean(model.predict(frame) == frame["label"]) > 0.9


def test_an_index_is_never_a_feature(tmp_path):
    named = NOISE.set_axis(pd.Index(np.arange(400) * 1.5, name="when"))
    named.to_parquet(tmp_path / "named.parquet")
    named.rename_axis(None).to_csv(tmp_path / "unnamed.csv")
    dd.from_pandas(NOISE, 3).to_parquet(tmp_path / "dask")
    dd.from_pandas(named, 3).to_parquet(tmp_path / "named")
    sources = [
        named,
        pa.Table.from_pandas(named),
        *tmp_path.iterdir(),
        next((tmp_path / "dask").glob("*.1.*")),
    ]
    for source in sources:
        recipe = train(source, target="label", C=1).recipe
        assert {name.split()[0] for name in recipe.feature_names(range(recipe.n_features))} == {"x"}


def test_streamed_columns_go_by_their_values_too(tmp_path):
    NOISE.assign(views_per_id=COUNTS, key=COUNTS, serial=range(400)).to_parquet(tmp_path / "0.parquet")
    recipe = train(tmp_path, target="label", C=1).recipe
    assert (list(recipe.widths), recipe.ids) == (["x", "views_per_id", "key"], ["serial"])


def test_a_shuffled_dask_frame_keeps_its_rows_together():
    frame = NOISE.assign(label=NOISE["x"] > 0)
    model = train(dd.from_pandas(frame, 8).shuffle("x"), target="label", C=1)
    assert model.fitted.coef == pytest.approx(train(frame, target="label", C=1).fitted.coef, rel=1e-3)


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "17", "0,1", "0,1,17"],
        ["a|b", "b|c", "a|b|c"],
    ],
)
def test_lists_of_labels_are_refused(labels, tmp_path):
    with pytest.raises(InputError, match=r"looks like lists of labels.* --label-separator"):
        learn(tmp_path, [["x", "label"], *enumerate(labels * 3)])


@pytest.mark.parametrize(
    "labels",
    [
        ["1", "1,5", "2", "2,5", "5"],
        ["red, small", "red, large", "blue, small", "blue, large"],
        ["No", "Yes, once", "Yes, often"],
        ["Agree, fully", "Agree, partly", "Disagree, fully", "Disagree, partly", "Neutral"],
        ["500", "1,000", "1,500", "2,000", "2,500"],
    ],
)
def test_labels_with_commas_need_not_be_lists(labels, tmp_path):
    rows = [["x", "label"], *([row % 4 / 2, label] for row, label in enumerate(labels * 3))]
    assert learn(tmp_path, rows)[1].y.tolist() == labels * 3


def test_arrow_and_polars_for_a_model_of_numbers():
    frame = pd.DataFrame({"p": NOISE["x"], "q": COUNTS / 5000})
    model = LinearClassifier().fit(frame, frame["p"] > frame["q"]).as_model()
    for later in (pa.table(frame[["q", "p"]]), pl.DataFrame(frame[["q", "p"]].to_dict("list"))):
        np.testing.assert_allclose(model.decision_function(later), model.decision_function(frame))


def test_a_streamed_model_matches_a_csv_by_name(tmp_path):
    frame = NOISE.assign(z=COUNTS / 5000)
    frame.to_parquet(tmp_path / "0.parquet")
    model = train(tmp_path, target="label", C=1)
    later = saved(tmp_path, frame[["z", "x"]].to_csv(index=False))
    np.testing.assert_allclose(model.decision_function(later), model.decision_function(frame))


EMBEDDED = pd.DataFrame({"doc_id": DISTINCT, "vector": list(RNG.normal(size=(400, 3)))})
EMBEDDED["label"] = [int(vector[0] > 0) for vector in EMBEDDED["vector"]]


def test_an_embedding_column_in_any_container(tmp_path):
    EMBEDDED.to_parquet(tmp_path / "t.parquet")
    sources = [EMBEDDED, pa.table(EMBEDDED), pl.from_pandas(EMBEDDED), tmp_path / "t.parquet"]
    expected = (
        LinearClassifier().fit(X := np.stack(EMBEDDED["vector"]), EMBEDDED["label"]).decision_function(X)
    )
    for source in sources:
        model = train(source, target="label", C=1)
        for later in sources:
            np.testing.assert_allclose(model.decision_function(later), expected, atol=1e-6)


def test_one_record_with_an_embedding():
    model = train(EMBEDDED, target="label", C=1)
    assert model.predict({"vector": [3.0, 0.0, 0.0]}).tolist() == [1]
    assert model.predict({"vector": [[3.0, 0.0, 0.0], [-3.0, 0.0, 0.0]]}).tolist() == [1, 0]


def test_partitions_are_columns(tmp_path):
    frame = NOISE.assign(city=["São Paulo", "a/b"] * 200).sort_values(
        ["label", "city"], ascending=[True, False]
    )
    frame.to_parquet(tmp_path / "table", partition_cols=["label", "city"], index=False)
    model, expected = train(tmp_path / "table", target="label", C=1), train(frame, target="label", C=1)
    assert model.classes.tolist() == [0, 1]
    np.testing.assert_allclose(model.decision_function(frame), expected.decision_function(frame), atol=1e-5)
    EMBEDDED.to_parquet(tmp_path / "vectors", partition_cols=["label"], index=False)
    model = train(tmp_path / "vectors", target="label", C=100)
    assert np.mean(model.predict(EMBEDDED) == EMBEDDED["label"]) > 0.98


def test_a_misspelt_keyword_is_named():
    with pytest.raises(InputError, match="'taget' is an unknown option of train; did you mean 'target'"):
        train(NOISE, taget="label")
