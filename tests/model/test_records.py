"""Records: the quick way must be the reader's way, in scores, warnings and errors."""

import copy
import json
import pickle
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from serving_sample import KINDS, RELEASED, customers, labelled, model_of

from hingeline import InputError, Model, load, train
from hingeline.model.folded.pieces import column_names

RECORD = {"age": 41, "spend": 12.5, "plan": "basic", "zip": "01234", "active": True, "since": "2023-05-06"}
MESSY = [
    *(None, float("nan"), "", " ", "NA", "?", pd.NA, pd.NaT, float("inf"), 1e200, 10**400, "inf", "9" * 200),
    *(0, 1, -7, 41, 501, 501.0, 0.4, 38.25, True, False, np.float32(2.5), np.int64(44), Decimal("41.5")),
    *("41", " 41.5 ", "-3", "+3", "1e2", ".5", "5.", "1.234", "1,234", "2,5", "1.234,5", "1,234.5"),
    *("٣", "1_0", 45000, "20230506", np.datetime64("2023")),
    *("$12", "12 kg", "40%", "(3)", "0 days 00:52:12", timedelta(minutes=52), "abc", [1], {"a": 1}, b"41"),
    *("basic", "BASIC", " plus\xa0", "Month to month", "gold", "501", "true", "TRUE", "1"),
    *("2023-05-06", "2023-05-06T10:00:00+02:00", "01/02/2023", "13/02/2023", "02/13/23", "15:05"),
    *(date(2023, 5, 6), datetime(2023, 5, 6, 7, tzinfo=UTC), pd.Timestamp("2023-05-07")),
]  # fmt: skip
OLD = ["numbers", "categories", "decimal-comma", "units", "dates-day-first", "text-with-pairs"]


def outcome(function):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return function(), sorted(str(each.message) for each in caught)
        except InputError as error:
            return None, str(error)


def usual_records(name):
    if name in KINDS:
        return model_of(name), [RECORD, *customers(9).to_dict("records")]
    folder = RELEASED / f"table-{name}"
    frame = pd.read_csv(folder / "input.csv", sep=None, engine="python", dtype=str, keep_default_na=False)
    return load(folder / "model.hl"), frame.to_dict("records")


@pytest.mark.parametrize("name", ["two", "many", "straight", *OLD])
def test_the_quick_way_equals_the_reader_on_messy_values(name):
    (model, usual), rng, n_quick = usual_records(name), np.random.default_rng(0), 0
    names = column_names(model.recipe)
    for _ in range(250):
        records = [dict(usual[at]) for at in rng.integers(len(usual), size=rng.choice([1, 1, 3]))]
        for _ in range(rng.integers(3)):
            records[rng.integers(len(records))][names[rng.integers(len(names))]] = MESSY[
                rng.integers(len(MESSY))
            ]
        quick, notes = outcome(lambda: model._records.scores(records))  # noqa: B023
        if quick is not None:
            n_quick += 1
            slow, slow_notes = outcome(lambda: model.scores(model.read(records).warn()))  # noqa: B023
            assert notes == slow_notes, records
            np.testing.assert_allclose(quick, slow, 1e-5, 5e-5, err_msg=str(records))
    assert n_quick > 50


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_of_record_gets_the_frames_answers(kind):
    model, frame = model_of(kind), customers(5, seed=3)
    as_json = json.loads(frame.to_json(orient="records", date_format="iso"))
    as_text = [{name: None if cell is None else str(cell) for name, cell in each.items()} for each in as_json]
    for data, rows in (
        (as_json, frame),
        (as_text, frame),
        (as_json[0], frame[:1]),
        (frame.iloc[1], frame[1:2]),
    ):
        assert model._records.scores(data) is not None
        assert list(model.predict(data)) == list(model.predict(rows))
        np.testing.assert_allclose(model.decision_function(data), model.decision_function(rows), atol=2e-5)
        assert model.top(data, 2).labels.tolist() == model.top(rows, 2).labels.tolist()
        np.testing.assert_allclose(model.reasons(data).amounts, model.reasons(rows).amounts, atol=1e-9)
        if kind != "svm":
            np.testing.assert_allclose(model.predict_proba(data), model.predict_proba(rows), atol=1e-5)
            assert str(model.predict(data, min_probability=0.7)) == str(
                model.predict(rows, min_probability=0.7)
            )


@pytest.mark.parametrize("method", ["predict", "predict_proba", "top", "reasons"])
def test_an_absent_field_is_named(method):
    call, without = (
        getattr(model_of("two"), method),
        {name: RECORD[name] for name in RECORD if name != "spend"},
    )
    for data, message in [
        (without, "the record lacks 'spend'; give an unknown value as None"),
        (without | {"spnd": 1}, r"lacks 'spend' \(is 'spnd' misspelt\?\)"),
        ([RECORD, without], "record 2 lacks 'spend'"),
        ([RECORD] * 1500 + [without], "record 1501 lacks 'spend'"),
        (defaultdict(float, without), "lacks 'spend'"),
        (pd.Series(without), "lacks 'spend'"),
        ({}, "lacks 'age', 'spend'"),
        (without | {"Spend": 1, "SPEND": 2}, "has 'spend' twice"),
        ([RECORD, 7], "record 2 is a int"),
        (RECORD | {"age": "old"}, "column 'age'.*'old' is not a number"),
    ]:
        with pytest.raises(InputError, match=message):
            call(data)


def test_fields_match_as_columns_do_and_may_be_nested():
    frame = labelled(customers(), ["no", "yes"]).rename(columns={"age": "user.age", "spend": "Total Spend"})
    model = train(frame, target="label", C=1)
    record = {"user": {"age": 41}, "total_spend": 12.5, "extra": [1]} | {
        name: RECORD[name] for name in list(RECORD)[2:]
    }
    np.testing.assert_allclose(model.predict_proba(record), model_of("two").predict_proba(RECORD), atol=1e-6)


def test_no_records_give_no_answers():
    assert model_of("many").predict_proba([]).shape == (0, 3)
    assert model_of("two").predict([]).tolist() == []


def test_a_new_value_warns_each_time_at_the_callers_line():
    for _ in range(2):
        with pytest.warns(UserWarning, match="ignored 1 new value of 'plan', such as 'gold'") as caught:
            model_of("two").predict(RECORD | {"plan": "gold"})
        assert caught[0].filename == __file__


def test_threads_share_a_model_from_its_first_call():
    model, frame = Model(model_of("many").fitted, model_of("many").recipe), customers(400, seed=4)
    with ThreadPoolExecutor(8) as pool:
        found = np.vstack(list(pool.map(model.predict_proba, frame.to_dict("records"))))
    np.testing.assert_allclose(found, model.predict_proba(frame), atol=1e-5)


def test_a_model_that_has_served_can_be_copied():
    expected = model_of("two").predict_proba(RECORD)
    for other in (pickle.loads(pickle.dumps(model_of("two"))), copy.deepcopy(model_of("two"))):
        assert other.predict_proba(RECORD).tolist() == expected.tolist()


def test_a_series_of_texts_is_still_a_column():
    texts = pd.Series(["good fine film", "bad dull film"] * 10)
    model = train(
        pd.DataFrame({"review": texts, "y": [1, 0] * 10}), target="y", C=1, roles={"review": "text"}
    )
    assert model.predict(texts[:2]).tolist() == [1, 0]
    assert model.predict(pd.Series({"review": "dull", "id": "fine"})).tolist() == [0]
