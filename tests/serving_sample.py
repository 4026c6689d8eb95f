"""Table models of every kind of answer, for the tests of records and exports."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from hingeline import Model, train

RELEASED = Path(__file__).parent / "data/version-1"
HOSTILE = ["it's", 'a "b"', "x'); DROP TABLE t; --", "back\\", "100%s :a ?", "/* Zürich", "m²", "a  b", "$1"]


def customers(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(40, 12, n_rows).round(1)),
            "spend": rng.lognormal(3, 1, n_rows).round(2),
            "plan": rng.choice(["basic", "plus", "Month-to-month", ""], n_rows),
            "zip": rng.choice(["00501", "01234", "90210"], n_rows),
            "active": rng.random(n_rows) < 0.5,
            "since": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(20_000, size=n_rows), "h"),
        }
    )


def labelled(frame, classes):
    noise = np.random.default_rng(1).logistic(size=len(frame))
    score = (
        (frame.age.fillna(40) - 40).abs() / 3 + 2 * (frame.plan == "plus") + frame.since.dt.day_of_week / 3
    )
    return frame.assign(label=np.array(classes)[pd.qcut(score + noise, len(classes), labels=False)])


@cache
def model_of(kind):
    frame = customers()
    if kind == "threshold":
        model = model_of("two")
        return Model(replace(model.fitted, thresholds=np.array([0.7]), sharpness=1.3), model.recipe)
    if kind == "tags":
        model = model_of("many")
        curve = np.array([[-3.0, -1, 0.5, 2], [-5, -1, -1, 3]])
        changes = {"tag_form": "lists", "thresholds": np.array([-0.5, 0.2, np.inf]), "calibration": curve}
        return Model(replace(model.fitted, **changes), model.recipe)
    classes, options = {
        "two": (["no", "yes"], {}),
        "many": ([3, 5, 8], {}),
        "straight": ([False, True], {"curves": False}),
        "svm": ([0.5, 1.5, 2.5], {"loss": "squared_hinge"}),
    }[kind]
    return train(labelled(frame, classes), target="label", C=1, **options)


KINDS = ["two", "threshold", "many", "straight", "svm", "tags"]


def later_customers():
    """With gaps, new and respelt values, and values far outside those of training."""
    frame = customers(60, seed=2)
    frame.loc[0, ["age", "spend", "plan", "since"]] = 500, np.nan, "new", pd.Timestamp("1960-05-01 23:30")
    frame.loc[1, ["age", "plan", "zip", "since"]] = -3, "PLUS", "501", pd.NaT
    frame.loc[2, ["spend", "plan", "since"]] = np.inf, " basic", pd.Timestamp("2031-01-04")
    return frame


@cache
def hostile():
    """A frame and its model, whose names, categories and labels would each break a careless export."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: rng.normal(size=200) for name in [*HOSTILE[:6], "prediction", "v0", "select"]}
    )
    frame["score(it's)"] = rng.choice(HOSTILE, 200)
    labels = rng.choice([*HOSTILE[:4], "two\nlines", "Yes", "yes", "long" * 30], 200)
    return frame, train(frame.assign(y=labels), target="y", C=1, roles={"score(it's)": "category"})


def numbers_of(model, data):
    """The probabilities or, lacking those, the scores."""
    return model.scores(model.read(data)) if model.fitted.sharpness is None else model.predict_proba(data)
