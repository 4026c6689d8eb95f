"""Weights, groups and times for embeddings and streamed Parquet, and weights wherever rows are summed."""

import numpy as np
import pandas as pd
import pytest

from hingeline import InputError, load, train
from hingeline.results.evaluation import evaluate
from hingeline.results.tag_explanation import costliest_tagged

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
y = np.where(X[:, 0] + rng.normal(size=200) / 3 > 0.2, "yes", "no")
SAMPLING = {
    "weights": rng.integers(0, 4, 200).astype(float),
    "groups": np.char.add("shop ", (10 + np.arange(200) % 30).astype(str)),
    "time": np.datetime64("2024-01-01", "ns") + rng.permutation(200) * np.timedelta64(1, "D"),
}


def numbers_in_files(folder, **columns):
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y, **columns)
    frame[:120].to_parquet(folder / "part-0.parquet", index=False)
    frame[120:].to_parquet(folder / "part-1.parquet", index=False)
    return folder


@pytest.mark.parametrize("use", SAMPLING)
@pytest.mark.parametrize("is_frame", [True, False])
def test_a_named_column_acts_as_its_array_and_is_no_feature(tmp_path, use, is_frame):
    data = pd.DataFrame({"vector": list(X), "y": y, "extra": SAMPLING[use]})
    data = data if is_frame else numbers_in_files(tmp_path, extra=SAMPLING[use])
    model, expected = train(data, target="y", **{use: "extra"}), train(X, labels=y, **{use: SAMPLING[use]})
    assert model.recipe.kind == "parquet"
    assert model.fitted.curve.scores == pytest.approx(expected.fitted.curve.scores)
    assert model.fitted.coef == pytest.approx(expected.fitted.coef, abs=0.02)


@pytest.mark.parametrize("use", SAMPLING)
def test_a_file_without_rows_changes_nothing(tmp_path, use):
    expected = train(numbers_in_files(tmp_path, extra=SAMPLING[use]), target="y", **{use: "extra"})
    pd.DataFrame(columns=[*"abc", "y", "extra"], dtype="string").to_parquet(tmp_path / "part-2.parquet")
    assert train(tmp_path, target="y", **{use: "extra"}).fitted.coef == pytest.approx(expected.fitted.coef)


def test_a_partition_can_be_the_time(tmp_path):
    frame = pd.DataFrame(
        {"vector": list(X), "y": y, "day": [f"2024-01-0{1 + row // 50}" for row in range(200)]}
    )
    frame.to_parquet(tmp_path, partition_cols=["day"], index=False)
    assert train(tmp_path, target="y", time="day").fitted.provenance["held_out"]["rows"] == 50


def test_later_rows_are_weighted_if_they_have_the_column(tmp_path):
    frame = pd.DataFrame({"vector": list(X), "y": y, "w": SAMPLING["weights"]})
    train(frame, target="y", weights="w", C=1).save(tmp_path / "m.hl")
    frame.to_parquet(tmp_path / "later.parquet")
    model = load(tmp_path / "m.hl")
    is_right = model.predict(frame) == y
    for data in (frame, tmp_path / "later.parquet"):
        assert evaluate(model, model.read(data)).accuracy == pytest.approx(np.average(is_right, 0, frame.w))
    assert evaluate(model, model.read(frame.drop(columns="w"))).accuracy == pytest.approx(is_right.mean())
    with pytest.raises(InputError, match="is not a weight"):
        train(frame.assign(w=-1.0), target="y", weights="w")
    with pytest.raises(InputError, match="is the target"):
        train(frame, target="y", groups="y")


@pytest.mark.parametrize("options", [{}, {"C": 1}])
def test_a_scorecard_takes_the_column_that_suits_the_heavy_rows(options, monkeypatch):
    monkeypatch.setattr("hingeline.training.scorecard._ROWS_A_CLASS", 60)
    is_heavy = np.arange(200) % 4 == 1
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=np.where(is_heavy, X[:, 1], X[:, 0]) > 0)
    for weights, expected in ((None, "a"), (1 + 30.0 * is_heavy, "b")):
        model = train(frame, target="y", weights=weights, max_columns=1, curves=False, **options)
        assert [column.name for _, column in model.recipe.placed] == [expected]


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.5, 1: 3}])
def test_the_total_of_tags_is_their_objective(class_weight):
    Y = np.c_[X + rng.normal(size=X.shape) > 1, np.ones(200)].astype(int)
    model = train(X, labels=Y, C=0.5, class_weight=class_weight, weights=SAMPLING["weights"])
    examples = model.read(X, labels=Y)
    examples.weights = SAMPLING["weights"]
    assert costliest_tagged(model, examples, 1).total == pytest.approx(model.fitted.objective)
