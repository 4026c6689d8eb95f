"""SQL queries, run in SQLite, DuckDB and PostgreSQL."""

import json
import sqlite3

import databases
import duckdb
import numpy as np
import pandas as pd
import pytest
from serving_sample import HOSTILE, KINDS, RELEASED, hostile, later_customers, model_of, numbers_of

from hingeline import InputError, Model, load, train
from hingeline.cli import main
from hingeline.model.export import sql_scores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the rows have new values on purpose


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def engine(request):
    with databases.opened(request.param) as database:
        yield request.param, database


@pytest.fixture
def scored(engine, tmp_path):
    dialect, database = engine

    def rows(model, frame, table="customers", types=None):
        databases.store(database, table, frame, types)
        model.export(tmp_path / "m.sql", table=databases.quoted(table), dialect=dialect)
        return pd.DataFrame(database.rows((tmp_path / "m.sql").read_text(encoding="utf-8")))

    return rows


def assert_agree(rows, model, frame):
    if model.fitted.is_multilabel:
        assert list(map(json.loads, rows.prediction)) == model.predict(frame)
    else:
        assert rows.prediction.tolist() == model.predict(frame).tolist()
    numbers = rows.filter(regex=r"^p\(" if model.fitted.sharpness else r"^score\(").astype(float)
    np.testing.assert_allclose(numbers, numbers_of(model, frame), 1e-6, 1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_scores_as_in_the_model(kind, scored):
    frame = later_customers().replace(np.inf, 1e300).assign(key=range(60))
    rows = scored(model_of(kind), frame)
    assert_agree(rows, model_of(kind), frame)
    assert rows.key.tolist() == list(range(60))


def test_columns_of_text_as_a_csv_file_is_imported(scored):
    frame = later_customers().replace(np.inf, 5.0).astype(str).fillna("NA")
    frame.loc[3:6, "since"] = ["2023-05-06T23:30:00-05:00", "2023-05-06", "2023-05-06 10:00:00Z", ""]
    frame.loc[3:6, "plan"] = ["plus\r", "\tbasic ", "plus\n", "\r"]
    assert_agree(scored(model_of("two"), frame), model_of("two"), frame)


def test_a_category_of_numbers_in_a_decimal_column(scored):
    frame = later_customers()[3:].astype({"zip": int})
    assert_agree(scored(model_of("two"), frame, types={"zip": "DECIMAL(10, 2)"}), model_of("two"), frame)


def test_integers_of_over_53_bits(scored):
    model = Model.from_weights([1e-18], -1.7, feature_names=["nanoseconds"])
    frame = pd.DataFrame({"nanoseconds": [1_600_000_000_123_456_789, 1_800_000_000_123_456_789]})
    assert_agree(scored(model, frame), model, frame)


def test_instants_do_not_depend_on_the_sessions_zone(scored):
    frame = later_customers().replace(np.inf, 5.0)
    frame["since"] = frame.since.dt.tz_localize("-05:00")
    frame["zip"] = frame.zip.astype(int)
    assert_agree(scored(model_of("two"), frame, types={"since": "TIMESTAMPTZ"}), model_of("two"), frame)


def test_text_that_only_the_model_can_read_is_never_misread(scored, engine):
    frame = later_customers()[3:5].astype(str).assign(since=["01/02/2023", "2023-01-02"])
    assert scored(model_of("many"), frame).filter(regex="^p[r(]").isna().sum(axis=1).tolist() == [4, 0]
    frame["spend"] = ["1", "1,234"]
    if engine[0] == "sqlite":
        assert scored(model_of("two"), frame).prediction.isna().all()
    else:
        with pytest.raises((duckdb.Error, AssertionError), match="1,234"):
            scored(model_of("two"), frame)


def test_an_absent_column_is_an_error(scored):
    with pytest.raises((sqlite3.Error, duckdb.Error, AssertionError), match="plan"):
        scored(model_of("two"), later_customers()[3:].drop(columns="plan"))


def test_names_categories_and_labels_stay_text(scored):
    frame, model = hostile()
    rows = scored(model, frame[:40], table=f'{HOSTILE[2]}."')
    assert_agree(rows, model, frame[:40])
    np.testing.assert_allclose(rows["input prediction"], frame.prediction[:40])


def test_format_1(scored):
    frame = pd.read_csv(RELEASED / "table-numbers/input.csv", dtype=str).apply(pd.to_numeric, errors="coerce")
    model = load(RELEASED / "table-numbers/model.hl")
    assert_agree(scored(model, frame), model, frame)


def test_many_columns_and_classes_with_extreme_scores(scored):
    rng = np.random.default_rng(0)
    for n_classes, width in ((130, 2), (2, 120)):
        frame = pd.DataFrame(rng.normal(size=(4, width)) * [[1], [1], [1], [1e4]]).add_prefix("x")
        model = Model.from_weights(rng.normal(size=(n_classes, width)), feature_names=frame.columns)
        assert_agree(scored(model, frame), model, frame)


def test_names_that_differ_in_case(scored, engine):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["Axis", "axis"])
    model = train(frame.assign(y=frame.Axis > frame.axis), target="y", C=1)
    stored = frame if engine[0] == "postgresql" else frame.rename(columns={"axis": "axis_1"})
    assert_agree(scored(model, stored), model, frame)


def test_the_command(tmp_path, capsys):
    model_of("two").save(tmp_path / "m.hl")
    assert not main(
        ["export", str(tmp_path / "m.hl"), "-o", str(tmp_path / "m.sql"), "--table", "main.orders"]
    )
    assert "rows in SQLite" in capsys.readouterr().out
    query = (tmp_path / "m.sql").read_text()
    assert query.startswith("SELECT")
    assert 'FROM "main"."orders"' in query


def test_a_query_that_differs_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sql_scores, "_is_gap", lambda *_: "FALSE")
    with pytest.raises(InputError, match="differs from the model"):
        model_of("two").export(tmp_path / "m.sql", table="t")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"coef": [1.0]}, "needs a name for each number"),
        ({"coef": [1.0], "feature_names": ["a\0b"]}, "NUL"),
        ({"coef": [1.0], "feature_names": ["a\ud800"]}, "not valid Unicode"),
        ({"coef": np.ones((900, 1)), "feature_names": ["a"]}, "over 1,600 columns; export to ONNX"),
    ],
)
def test_what_sql_cannot_express_is_refused(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Model.from_weights(**arguments).export(tmp_path / "m.sql", table="t")
