"""Roles, encodings, labels, and what happens when a later table differs."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tables_sample import HEADER, assert_same, dense, learn, sample_rows, saved

from hingeline import InputError, LinearClassifier, load
from hingeline.features import Ngrams, TableFeatures, to_model
from hingeline.readers.tables.cells import read_date, read_number
from hingeline.recipes.table import TableRecipe
from hingeline.training import train

ROWS = sample_rows()
RANDOM = np.random.default_rng(0).permutation(5000)[:40]


def one_column(name, values, labels="ab"):
    """With a column of numbers in front, so that there is always something to learn from."""
    rows = ([row % 3 / 2, value, labels[row % len(labels)]] for row, value in enumerate(values))
    return [["other", name, "label"], *rows]


def names_of(recipe):
    return recipe.feature_names(range(recipe.n_features))


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("n", range(40), "id"),
        ("n", np.argsort(RANDOM), "id"),
        ("patient", np.cumsum(1 + RANDOM % 5), "id"),
        ("customerID", RANDOM, "id"),
        ("ref", [f"C-{value}" for value in RANDOM], "id"),
        ("ref", [f"{value:06}" for value in RANDOM], "id"),
        ("salary", RANDOM, "number"),
        ("salary", sorted(RANDOM), "number"),
        ("steps per day", 10_000 + RANDOM, "number"),
        ("paid", RANDOM, "number"),
        ("weight", [f"{value} kg" for value in RANDOM], "number"),
        ("weight", ["about 3", *RANDOM], "number"),
        ("level", ["not measured"] * 40 + list(RANDOM), "number"),
        ("at", [f"{value % 24}:{value % 60:02}" for value in RANDOM], "date"),
        ("month", [f"{1990 + value % 30}-{1 + value % 12:02}" for value in RANDOM], "date"),
        ("shop_id", RANDOM % 4, "category"),
        ("agent", ["007", "12"] * 20, "category"),
        ("children", ["0", "1", "2", "3+"] * 10, "category"),
        ("age", ["18-25", "26-35"] * 20, "category"),
        ("job", ["works in a shop", "works on a farm"] * 20, "category"),
        ("review", [f"I paid {value} for it" for value in RANDOM], "text"),
        ("review", [f"这个东西很好{value}我喜欢" for value in RANDOM], "text"),
        ("seen", [f"2024-03-{1 + value % 28:02} 10:{value % 60:02}" for value in RANDOM], "date"),
    ],
)
def test_roles(name, values, role, tmp_path):
    assert learn(tmp_path, one_column(name, values))[0].columns[1].role == role


def test_an_id_in_a_sorted_file_is_left_out_said_so_and_echoed(tmp_path):
    rows = [["n", "x", "label"], *([row, row % 7, "ab"[row // 20]] for row in range(40))]
    recipe, _ = learn(tmp_path, rows)
    assert names_of(recipe) == ["x"]
    assert recipe.describe()[0].startswith("n: ID, left out")
    assert recipe.apply(saved(tmp_path, "x,n\n1,0077\n")).echo == {"n": ["0077"]}
    assert recipe.apply(saved(tmp_path, "x\n1\n")).echo == {}
    assert names_of(learn(tmp_path, rows, roles={"N": "number", "x": "ignore"})[0]) == ["n"]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"nope": "id"}, "no column is named 'nope'"),
        ({"city": "colour"}, "must be one of"),
        ({"label": "text"}, "is the target"),
        ({"city": "number"}, "'city', data row 1: .* is not a number"),
    ],
)
def test_wrong_roles(roles, message, tmp_path):
    with pytest.raises(InputError, match=message):
        learn(tmp_path, [HEADER, *ROWS], roles=roles)


@pytest.mark.parametrize("words", [["None", "NA"], ["no", "yes"], ["007", "7"], ["A", "a"], ["1.1", "1.10"]])
def test_labels_and_categories_are_kept_as_typed(words, tmp_path):
    recipe, examples = learn(tmp_path, one_column("x", words * 5, words), roles={"x": "category"})
    assert examples.y.tolist() == words * 5
    assert sorted(names_of(recipe)[1:]) == sorted(f"x = {word}" for word in words)


@pytest.mark.parametrize("labels", [[True, False], [3, -1], [0.5, 2.0], ["1", "2"]])
def test_a_frame_keeps_the_type_of_its_labels(labels):
    y = TableRecipe.learn(pd.DataFrame({"x": [1.5, 2.5], "y": labels}), target="y")[1].y
    assert [(label, type(label)) for label in y.tolist()] == [(label, type(label)) for label in labels]


def test_rows_without_a_label(tmp_path):
    recipe, examples = learn(tmp_path, "x,label\n1.5,0\n2.5,\n3.5,1\n4.5,1.0\n")
    assert list(examples.unreadable) == [1]
    later = recipe.apply(tmp_path / "table.csv")
    assert (later.y.tolist(), later.unreadable) == ([0, None, 1, 1], {})
    assert recipe.apply(saved(tmp_path, "x,label\n1,\n")).y is None


def test_marks_for_missing_numbers_take_the_median_and_a_flag(tmp_path):
    recipe, examples = learn(tmp_path, one_column("x", [1, 2, 6, "?", "NA", " ", "#DIV/0!"]))
    assert names_of(recipe)[1:] == ["x", "x (missing)"]
    np.testing.assert_allclose(
        examples.X[:, 1], (np.array([1, 2, 6, 2, 2, 2, 2]) - 2) / (14 / 3) ** 0.5, 1e-6
    )
    assert examples.X[:, 2].tolist() == [0, 0, 0, 1, 1, 1, 1]


def test_unreadable_numbers_are_named_and_other_units_refused(tmp_path):
    recipe, _ = learn(tmp_path, one_column("x", ["1 kg", "2 kg", "4 kg"]))
    examples = recipe.apply(saved(tmp_path, one_column("x", [1, 1e140, "heavy", "inf", 2])))
    assert np.isfinite(examples.X).all()
    assert re.search("data row 3: 'heavy' is not a number.*; 2 such cells", examples.notes[0])
    with pytest.raises(InputError, match=r"'1 lb' is not a number in the unit of training \(kg\)"):
        recipe.apply(saved(tmp_path, one_column("x", ["1 lb"])))


def test_fractions_are_not_taken_for_the_percentages_of_training(tmp_path):
    shares = one_column("x", [f"{value}%" for value in (5, 40, 40, 75, 120)])
    recipe, examples = learn(tmp_path, shares, roles={"other": "ignore"}, curves=False)
    np.testing.assert_array_equal(recipe.apply({"x": [5, 40]}).X, examples.X[:2])
    for small in ([3], [0], ["0.4%"]):
        assert recipe.apply({"x": small}).X[0, 0] < examples.X[0, 0]
    with pytest.raises(InputError, match=r"'1\.2' may be a fraction"):
        recipe.apply({"x": [0.05, None, 0.4, 1.2]})


def test_a_tables_own_mark_for_missing_is_known_later_but_other_words_are_refused(tmp_path):
    recipe, _ = learn(tmp_path, one_column("x", ["<0.5"] * 9 + list(RANDOM)), roles={"other": "ignore"})
    assert recipe.apply({"x": ["<0.5"]}).X[0, -1] == 1
    with pytest.raises(InputError, match="'red' is not a number"):
        recipe.apply({"x": ["red"]})


def test_pandas_types_that_arrow_has_no_text_for():
    frame = pd.DataFrame({"band": pd.cut([1, 2, 9], [0, 5, 10]), "mixed": [1.5, "?", None]})
    names = ["band = (0, 5]", "band = (5, 10]", "mixed (missing)"]
    assert TableFeatures().fit(frame).get_feature_names_out().tolist() == names


def test_columns_read_ahead_in_threads_give_the_same_features(tmp_path, monkeypatch):
    expected = learn(tmp_path, [HEADER, *ROWS])[1]
    monkeypatch.setattr("hingeline.features.tables.values._MANY_CELLS", 0)
    recipe, examples = learn(tmp_path, [HEADER, *ROWS], n_jobs=2)
    assert_same(examples, expected)
    assert_same(recipe.apply(tmp_path / "table.csv", n_jobs=2), expected)


def test_dates_give_trend_weekend_and_hour(tmp_path):
    recipe, examples = learn(tmp_path, one_column("t", ["2024-03-01 06:00", "2024-03-02T20:00+02:00"]))
    features = dict(zip(names_of(recipe), examples.X[0].tolist(), strict=True))
    assert features == {"other": -1, "t": -1, "t (weekend)": -1, "t (hour sin)": 1}


@pytest.mark.parametrize(
    ("text", "readings"),
    [("1,234", (1234, 1.234)), ("0,123", (None, 0.123)), ("1’234.5", (1234.5, None)),
     ("12,34,567", (1234567, None)), ("−1e3", (-1000, -1000)), ("4.5-", (-4.5, None)), ("１２", (12, 12))],
)  # fmt: skip
def test_numbers_under_each_decimal_mark(text, readings):
    assert read_number(text)[:2] == readings


@pytest.mark.parametrize("text", ["1.2.3", "11th", "3B", "1-2", "2024-02-30", "31/31/2024", "-"])
def test_neither_a_number_nor_a_date(text):
    assert (read_number(text), read_date(text)) == (None, None)


def test_a_text_column_has_the_features_of_ngrams(tmp_path):
    texts = [row[5] for row in ROWS] + ["", "GREAT!!! great/Great"]
    recipe, examples = learn(tmp_path, one_column("t", texts), roles={"other": "ignore"})
    alone = Ngrams().fit(texts)
    assert names_of(recipe) == [f"t: {term}" for term in alone.get_feature_names_out()]
    assert {"t: café", "t: thanks", "t: great !"} <= set(names_of(recipe))
    np.testing.assert_array_equal(dense(examples.X), alone.transform(texts).toarray())
    assert recipe.apply(saved(tmp_path, "t,label\nжук,a\n,b\n")).X.nnz == 0


def test_many_categories_are_sparse(tmp_path):
    X = learn(tmp_path, one_column("x", [f"k{row % 300}" for row in range(900)]))[1].X
    assert (X.format, X.shape, X[:, 1:].nnz) == ("csr", (900, 301), 900)


def test_among_many_categories_those_seen_once_share_a_feature_with_new_ones(tmp_path):
    values = [f"k{row % 60}" for row in range(120)] + ["once", "single"]
    recipe, examples = learn(tmp_path, one_column("x", values), roles={"x": "category", "other": "ignore"})
    assert (names_of(recipe)[-1], recipe.n_features) == ("x (rare or new)", 61)
    assert examples.X[:, -1].tolist() == [0] * 120 + [1, 1]
    assert recipe.apply({"x": ["never", "k1"]}).X[:, -1].tolist() == [1, 0]


def test_later_columns_are_matched_by_name(tmp_path):
    recipe, expected = learn(tmp_path, [HEADER, *ROWS])
    shuffled = [["extra", *row[::-1]] for row in [HEADER, *ROWS]]
    shuffled[0][0] = "note"
    assert_same(recipe.apply(saved(tmp_path, shuffled)), expected)
    with pytest.raises(InputError, match="lacks 1 column that the model needs: 'amount'"):
        recipe.apply(saved(tmp_path, [row[:2] + row[3:] for row in [HEADER, *ROWS]]))


def test_later_values_match_in_any_case_and_new_ones_are_counted(tmp_path):
    recipe, _ = learn(tmp_path, one_column("x", ["007", "NA", "Rome", "UK"] * 2), roles={"other": "ignore"})
    examples = recipe.apply({"x": [7, None, "ROME", "uk", "Oslo", "Oslo"]})
    assert [names_of(recipe)[row.argmax()] for row in examples.X[:4]] == [
        "x = 007",
        "x = NA",
        "x = Rome",
        "x = UK",
    ]
    assert not examples.X[4:].any()
    assert examples.notes == ["ignored 2 new values of 'x', such as 'Oslo'"]


def test_features_do_not_depend_on_the_labels(tmp_path):
    relabelled = [[*row[:-1], other[-1]] for row, other in zip(ROWS, ROWS[1:] + ROWS[:1], strict=True)]
    states = [learn(tmp_path, [HEADER, *rows])[0].to_state() for rows in (relabelled, ROWS)]
    np.testing.assert_equal(*states)


def test_a_damaged_recipe_is_refused(tmp_path):
    values, arrays = learn(tmp_path, [HEADER, *ROWS])[0].to_state()
    state = json.dumps(values)
    for old, new in [('"value"', '"exec"'), ('"scales": [', '"scales": [-'), ('_ends": [', '_ends": [-')]:
        with pytest.raises(ValueError, match=r"column's|its terms"):
            TableRecipe.from_state(json.loads(state.replace(old, new)), arrays)


def test_from_a_frame_to_a_saved_model_that_reads_files(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER).assign(label=lambda frame: frame["zip"])
    train(frame, target="label", C=100).save(tmp_path / "model.hl")
    path = saved(tmp_path, [row[:-1] for row in [HEADER, *ROWS]])
    assert load(tmp_path / "model.hl").predict(path).tolist() == frame["zip"].tolist()


def test_the_transformer_in_a_pipeline():
    frame = pd.DataFrame(ROWS, columns=HEADER)
    pipeline = clone(make_pipeline(TableFeatures(roles={"label": "ignore"}), LogisticRegression(C=100)))
    pipeline = pickle.loads(pickle.dumps(pipeline.fit(frame, frame["city"])))
    assert pipeline.score(frame[HEADER[::-1]], frame["city"]) == 1
    assert pipeline[0].roles_["day"] == "date"
    assert "zip = 00501" in pipeline[0].get_feature_names_out()
    with pytest.raises(InputError, match="data frame with named columns, not ndarray"):
        TableFeatures().fit(np.eye(3))


def test_a_pipeline_becomes_one_model(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER)
    X, y = frame.drop(columns="label"), frame["label"]
    pipeline = make_pipeline(TableFeatures(), LinearClassifier()).fit(X, y)
    to_model(pipeline).save(tmp_path / "model.hl")
    scores = load(tmp_path / "model.hl").decision_function(saved(tmp_path, [HEADER, *ROWS]))
    np.testing.assert_allclose(scores, pipeline.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(("step", "is_noted"), [(1, False), (7, True)])
def test_whole_amounts_as_labels_are_noted_before_any_fit(step, is_noted):
    frame = pd.DataFrame({"x": np.sin(np.arange(600)), "price": np.arange(600) % 100 * step})
    notes = TableRecipe.learn(frame, target="price")[1].notes
    assert any("does not predict amounts" in note for note in notes) == is_noted
