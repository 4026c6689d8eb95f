"""The folded form, effects, reasons and scorecards."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from hingeline import InputError, load, train
from hingeline.cli import main
from hingeline.features.tables.values import ValueReader
from hingeline.model.folded import fold
from hingeline.model.folded.functions import Lookup
from hingeline.readers.tables.table import Table

RELEASED = Path(__file__).parents[1] / "data/version-1"


def orders(n_classes=2, n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(40, 12, n_rows)),
            "noise": rng.lognormal(0, 2, n_rows),
            "plan": rng.choice(["basic", "plus", "gold"], n_rows),
            "day": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(20_000, size=n_rows), "h"),
        }
    )
    score = (frame.age.fillna(40) - 40).abs() / 2 + 2 * (frame.plan == "gold") + rng.logistic(size=n_rows) / 2
    return frame.assign(label=pd.qcut(score, n_classes, labels=False))


def folded_scores(model, data):
    folded, cells = fold(model.fitted, model.recipe), model.read(data).cells
    reader, total = ValueReader(Table("", list(cells.values()))), folded.intercept
    for name, function in folded.functions.items():
        encoder = function.encoder
        if isinstance(function, Lookup):
            total = total + function(np.array(list(map(encoder.place, cells[name].texts()))))
        else:
            total = total + function(reader.read(cells[name], encoder.role, encoder.spelling))
    return total


@pytest.mark.parametrize(("n_classes", "curves"), [(2, True), (3, True), (3, False)])
def test_the_folded_form_gives_the_models_scores(n_classes, curves):
    model = train(orders(n_classes), target="label", C=1, curves=curves)
    later = orders(seed=1)
    later.loc[0, ["age", "noise", "plan", "day"]] = 500, np.nan, "new", pd.Timestamp("2031-05-05")
    np.testing.assert_allclose(folded_scores(model, later), model.scores(model.read(later)), atol=2e-5)


@pytest.mark.parametrize("name", ["numbers", "categories", "dates-iso", "units"])
def test_so_it_does_for_format_1(name):
    model, data = load(RELEASED / f"table-{name}/model.hl"), RELEASED / f"table-{name}/input.csv"
    np.testing.assert_allclose(folded_scores(model, data), model.scores(model.read(data)), 1e-6, 2e-5)
    assert all(np.isfinite(effect.scores).all() for effect in model.effects())
    assert model.effects()[0].size > 0


def test_effects_are_in_the_columns_units_and_ranked_by_their_spread():
    frame = orders()
    model = train(frame, target="label", C=1)
    age, plan, *others = model.effects()
    assert (age.name, plan.name) == ("age", "plan")
    assert {each.name for each in others} == {"noise", "day", "day (season)", "day (weekend)", "day (hour)"}
    assert 35 < age.points[age.scores.argmin()] < 45
    assert plan.values[plan.scores.argmax()] == "gold"
    assert plan.shares == pytest.approx(frame.plan.value_counts(normalize=True)[plan.values])
    varied = model.decision_function(frame.iloc[[0] * len(frame)].assign(age=frame.age.to_numpy()))
    assert age.size == pytest.approx(varied.std(), rel=0.02)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_all_of_a_tables_reasons_leave_no_remainder(n_classes):
    frame = orders(n_classes)
    model = train(frame, target="label", C=1)
    reasons, best = model.reasons(frame, 9), model.top(frame, 1)
    assert reasons.labels.tolist() == model.predict(frame).tolist()
    np.testing.assert_allclose(reasons.scores, best.scores[:, 0])
    np.testing.assert_allclose(reasons.base + reasons.amounts.sum(axis=1), reasons.scores, atol=1e-9)
    assert (np.diff(np.abs(reasons.amounts)) <= 0).all()
    assert f"plan = {frame.plan[0]}" in reasons.names[0]
    first = model.reasons(frame, 1, label=1)
    assert first.scores.mean() == pytest.approx(first.base[0], abs=0.05)
    with pytest.raises(InputError, match="'7' is not one"):
        model.reasons(frame, label=7)


def test_the_reasons_of_a_matrix_are_its_features():
    X = np.array([[3.0, 0, 1], [0, 2, 0], [0, 0, 0]])
    model = train(X, labels=np.array([1, 0, 0]), C=10)
    for form in (np.asarray, csr_matrix):
        reasons = model.reasons(form(X), 2, label=1)
        assert reasons.names.tolist() == [["feature 0", "feature 2"], ["feature 1", ""], ["", ""]]
        np.testing.assert_allclose(reasons.amounts[0], (X[0] * model.fitted.coef[0])[[0, 2]])


def test_the_reasons_of_tags_are_words():
    texts = ["bake the bread", "fry the fish", "bake the fish", "fry the bread"] * 5
    model = train(texts, labels=[text.split()[::2] for text in texts], C=1)
    reasons = model.reasons(["bake some fish"], 1, label="fish")
    assert reasons.names.tolist() == [["fish"]]
    assert reasons.scores[0] == pytest.approx(model.decision_function(["bake some fish"])[0, 2])


@pytest.mark.parametrize("C", [1, None])
def test_a_scorecard_needs_only_its_columns(C, tmp_path):
    frame = orders()
    train(frame, target="label", max_columns=2, C=C).save(tmp_path / "m.hl")
    assert (load(tmp_path / "m.hl").predict(frame[["plan", "age"]]) == frame.label).mean() > 0.85


def test_a_scorecard_needs_a_table():
    with pytest.raises(InputError, match="applies to a table"):
        train(np.eye(4), labels=np.array([0, 1, 0, 1]), max_columns=1)


def test_the_commands(tmp_path, capfd):
    data, model = str(tmp_path / "t.csv"), str(tmp_path / "m.hl")
    orders().to_csv(data, index=False)

    def output(*arguments):
        assert not main(list(arguments))
        return capfd.readouterr().out

    output("train", data, "--target", "label", "-o", model, "-C", "1", "--max-columns", "2")
    assert [each["column"] for each in json.loads(output("inspect", model, "--json"))["effects"]] == [
        "age",
        "plan",
    ]
    assert "(missing)" in output("inspect", model)
    row = next(csv.DictReader(io.StringIO(output("predict", model, data, "--reasons", "1"))))
    assert sum(float(row[name]) for name in ("base", "amount_1", "remainder")) == pytest.approx(
        float(row["score"])
    )
