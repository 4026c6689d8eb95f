"""Curves for numbers: what they fit, what they may see, and what they cost."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse
from tables_sample import dense

from hingeline import load, train
from hingeline.features import TableFeatures
from hingeline.features.tables import curves
from hingeline.recipes import table_curves
from hingeline.recipes.table import TableRecipe


def frame_of(logit, n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(-40, 41, n_rows) / 10
    label = logit(x) + rng.logistic(size=n_rows) > 0
    return pd.DataFrame({"x": x, "kind": rng.choice(list("abc"), n_rows), "label": label})


def scores_at(model, *values):
    return model.decision_function({"x": values, "kind": ["a"] * len(values)})


def test_a_bend_is_found_unless_lines_are_asked_for(tmp_path):
    frame = frame_of(lambda x: 4 - x**2)
    train(frame, target="label").save(tmp_path / "m.hl")
    assert scores_at(load(tmp_path / "m.hl"), -2.5, 0, 2.5) == pytest.approx([-2.25, 4, -2.25], abs=1)
    assert np.diff(scores_at(train(frame, target="label", C=1, curves=False), -2, 0, 2), 2) == pytest.approx(
        0, abs=1e-5
    )


def test_a_straight_effect_keeps_its_line():
    assert not train(frame_of(lambda x: x, 600), target="label").recipe.curves


def test_the_labels_put_knots_round_one_odd_value_unless_they_are_hidden():
    _, examples = TableRecipe.learn(frame_of(lambda x: np.where(x == 1.7, 9, -3)), target="label")

    def knots(labels):
        return set(examples.variants[0](examples.X, labels).recipe.curves["x"].knots)

    labels = examples.y.astype(int)
    assert {1.6, 1.7, 1.8} <= knots(labels)
    assert not {1.6, 1.7, 1.8} <= knots(np.where(np.abs(examples.X[:, 0] - 0.7) < 0.2, -1, labels))


def test_wild_values_do_no_harm():
    frame = frame_of(lambda x: x)
    clean = train(frame, target="label", C=1)
    assert scores_at(clean, 1e30, -1e30).tolist() == scores_at(clean, 4, -4).tolist()
    frame.loc[0, "x"] = 9999999
    assert scores_at(train(frame, target="label", C=1), -2, 0, 2) == pytest.approx(
        scores_at(clean, -2, 0, 2), abs=0.3
    )


@pytest.mark.parametrize("most_dense", [0, 1 << 22])
def test_tuning_and_prediction_make_the_same_features(monkeypatch, most_dense):
    monkeypatch.setattr(curves, "_DENSE_VALUES", most_dense)
    frame = frame_of(np.abs, 200).assign(size=np.exp(np.linspace(-9, 20, 200)))
    frame.loc[:5, "x"] = np.nan
    _, examples = TableRecipe.learn(frame, target="label")
    refinement = examples.variants[0](examples.X, examples.y.astype(int))
    X = refinement(examples.X)
    assert issparse(X) == (most_dense == 0)
    np.testing.assert_array_equal(dense(X), dense(refinement.recipe.apply(frame).X))
    assert len(refinement.recipe.curves["size"].knots) >= 3


def test_a_long_table_has_one_matrix_with_three_values_a_number(monkeypatch):
    for module, name in (
        (table_curves, "_LONG_ROWS"),
        (table_curves, "_LONG_CELLS"),
        (curves, "_DENSE_VALUES"),
    ):
        monkeypatch.setattr(module, name, 0)
    recipe, examples = TableRecipe.learn(frame_of(np.sin), target="label")
    assert not examples.variants
    assert len(recipe.curves["x"].knots) > 5
    assert np.diff(examples.X.indptr).max() == 3 + 1


def test_in_a_wide_table_the_columns_that_tell_most_get_the_curves(monkeypatch):
    monkeypatch.setattr(curves, "_WIDE", 5)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 12))).add_prefix("x")
    frame["label"] = frame.x3.abs() + frame.x7 / 2 > 0.8
    chosen = set(train(frame, target="label", C=1).recipe.curves)
    assert {"x3", "x7"} <= chosen
    assert len(chosen) < 5


def test_the_transformer_keeps_one_form_of_matrix(monkeypatch):
    monkeypatch.setattr(curves, "_DENSE_VALUES", 100)
    frame = frame_of(np.abs, 100).drop(columns="label")
    features = TableFeatures()
    X = features.fit_transform(frame)
    assert X.shape[1] == len(features.get_feature_names_out()) > 4
    np.testing.assert_array_equal(features.transform(frame[:1]), X[:1])
    assert TableFeatures(curves=False).fit_transform(frame).shape[1] == 4


def test_damaged_curves_are_refused():
    values, arrays = train(frame_of(np.abs, 100), target="label", C=1).recipe.to_state()
    curve = values["curves"][0]
    for change in ({"knots": curve["knots"][::-1]}, {"height": np.nan}, {"column": "kind"}):
        with pytest.raises(ValueError, match="curve"):
            TableRecipe.from_state(values | {"curves": [curve | change]}, arrays)
