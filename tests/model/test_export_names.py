"""Exports name their columns as the user's table does."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from hingeline import load, train

NAMES = ["area m²", "two  spaces", "no\N{NO-BREAK SPACE}break"]


@pytest.mark.parametrize("kind", ["frame", "csv", "parquet"])
def test_names_that_the_model_normalises(kind, tmp_path):
    data = frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=NAMES)
    frame["y"] = frame.sum(axis=1) > 0
    if kind != "frame":
        getattr(frame, f"to_{kind}")(data := tmp_path / f"rows.{kind}", index=False)
    train(data, target="y", C=1).save(tmp_path / "m.hl")
    model = load(tmp_path / "m.hl")
    assert [name for name, _ in model.export(tmp_path / "m.onnx").inputs] == NAMES
    model.export(tmp_path / "m.sql", table="rows")
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("rows", database)
        scored = pd.read_sql((tmp_path / "m.sql").read_text(encoding="utf-8"), database)
    np.testing.assert_allclose(scored.iloc[:, 1:3], model.predict_proba(frame), atol=1e-5)
