"""Seeded tables with every kind of column: a row's scores owe nothing to what is around it."""

import os
import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hingeline import InputError, load, train

SEEDS = range(int(os.environ.get("HINGELINE_FUZZ_ROUNDS", 150)) // 10)
WORDS = np.array(["great", "bad", "slow", "café", "parcel", "late", "total", '"so', 'so"', "a,b", "东京"])
SPOILT = [
    "2,5",
    "2.5",
    "1,250",
    "1.250",
    "13/01/2024",
    "01/13/2024",
    "Total",
    "pending",
    "kg",
    "5 kg",
    "9%",
    "",
]
DIALECTS = [
    {},
    {"sep": "\t", "date_format": "%m/%d/%Y"},
    {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y"},
    {"sep": ";", "date_format": "%d.%m.%y"},
]
KINDS = {
    "three decimals": lambda rng, n: rng.uniform(1, 9, n).round(3),
    "with gaps": lambda rng, n: np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(3, 2, n).round(2)),
    "count": lambda rng, n: rng.integers(3000, size=n),
    "weight": lambda rng, n: [f"{value} kg" for value in rng.integers(200, size=n)],
    "day": lambda rng, n: pd.to_datetime(
        [date(2022, 1, 1) + timedelta(int(k)) for k in rng.integers(900, size=n)]
    ),
    "wait": lambda rng, n: pd.to_timedelta(rng.integers(200_000, size=n), "s"),
    "shop": lambda rng, n: rng.choice(["Shell", "Total", "m", "NA", "1,2"], n),
    "zip": lambda rng, n: rng.choice(["00501", "01234", "90210"], n),
    "flag": lambda rng, n: rng.random(n) < 0.5,
    "comment": lambda rng, n: [" ".join(rng.choice(WORDS, 4)) for _ in range(n)],
    "order_id": lambda rng, n: rng.permutation(10**6)[:n],
}


def generated(rng, n_rows=80):
    names = [*list(KINDS)[:2], *rng.choice(list(KINDS)[2:], rng.integers(6), replace=False)]
    return pd.DataFrame({name: KINDS[name](rng, n_rows) for name in rng.permutation(names)})


def in_container(frame, kind, folder, dialect):
    if kind in ("csv", "headerless"):
        frame.to_csv(path := folder / "t.csv", index=False, header=kind == "csv", **dialect)
    elif kind == "xlsx":  # pandas would write durations as bare fractions of a day
        frame.astype({"wait": str} if "wait" in frame else {}).to_excel(
            path := folder / "t.xlsx", index=False
        )
    elif kind == "parquet":
        frame.to_parquet(path := folder / "t.parquet")
    else:
        return {"pandas": frame, "arrow": pa.table(frame), "polars": pl.from_pandas(frame)}[kind]
    return path


def scores_or_none(model, data, n_rows):
    try:
        scores = model.decision_function(model.read(data))
    except InputError as error:
        assert re.search("data row [0-9]|line [0-9]|lacks", str(error))
        return None
    assert len(scores) == n_rows
    return scores


@pytest.mark.parametrize("seed", SEEDS)
def test_a_row_keeps_its_scores(seed, tmp_path):
    rng = np.random.default_rng(seed)
    frame, dialect = generated(rng), DIALECTS[seed % len(DIALECTS)]
    labelled = frame.assign(label=rng.choice(["no", "yes"], len(frame)))
    source = in_container(labelled, rng.choice(["csv", "csv", "pandas", "xlsx"]), tmp_path, dialect)
    train(source, target="label", C=1).save(tmp_path / "model.hl")
    model = load(tmp_path / "model.hl")
    expected, answered = model.decision_function(frame), []
    for kind in ("csv", "headerless", "xlsx", "parquet", "pandas", "arrow", "polars"):
        whole = scores_or_none(model, in_container(frame, kind, tmp_path, dialect), len(frame))
        np.testing.assert_allclose(whole, expected, atol=1e-5)
        for size in (1, 2, 3, 12):
            rows = rng.permutation(len(frame))[:size]
            part = frame.iloc[rows].reset_index(drop=True)
            if kind != "headerless" and rng.random() < 0.5:
                part.insert(rng.integers(part.shape[1] + 1), "extra", rng.choice(SPOILT, size))
            answered.append(
                scores := scores_or_none(model, in_container(part, kind, tmp_path, dialect), size)
            )
            if scores is not None:
                np.testing.assert_allclose(scores, expected[rows], atol=1e-5)
    assert sum(scores is not None for scores in answered) > 0.7 * len(answered)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_spoilt_cell_changes_no_other_row(seed, tmp_path):
    rng = np.random.default_rng(1000 + seed)
    frame, dialect = generated(rng).assign(count=KINDS["count"](rng, 80)), DIALECTS[seed % len(DIALECTS)]
    labelled = frame.assign(label=rng.choice(["no", "yes"], len(frame)))
    model = train(
        in_container(labelled, rng.choice(["csv", "pandas"]), tmp_path, dialect), target="label", C=1
    )
    expected, separator, n_answered = model.decision_function(frame), dialect.get("sep", ","), 0
    cells = pd.read_csv(
        in_container(frame, "csv", tmp_path, dialect), sep=separator, dtype=str, na_filter=False
    )
    for word in SPOILT * 3:
        rows = rng.permutation(len(frame))[: rng.choice([2, 3, 5, 40])]
        part, row = cells.iloc[rows].copy(), rng.choice([0, len(rows) - 1])
        part.iloc[row, rng.integers(part.shape[1])] = word
        scores = scores_or_none(model, in_container(part, "csv", tmp_path, {"sep": separator}), len(rows))
        if scores is not None:
            n_answered += 1
            np.testing.assert_allclose(np.delete(scores, row), np.delete(expected[rows], row), atol=1e-5)
    assert n_answered > len(SPOILT) / 2
