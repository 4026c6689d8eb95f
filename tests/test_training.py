"""`train` from Python."""

import numpy as np
import pandas as pd
import pytest

from hingeline import InputError, tuning
from hingeline.fitting.fit import fit
from hingeline.recipes.base import Examples
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.settings import Settings
from hingeline.training import Plan, fit_model, train

y = np.array(["a", "b"] * 15)
X = np.random.default_rng(0).uniform(size=(30, 2)) + 3 * (y == "b")[:, None]


def test_an_array_with_a_fixed_C_is_a_plain_fit():
    model = train(X, labels=y, C=0.5, loss="squared_hinge", fit_intercept=False)
    expected = fit(X, y, Settings(C=0.5, loss="squared_hinge", fit_intercept=False))
    assert model.fitted.coef.tolist() == expected.coef.tolist()
    assert model.fitted.curve is None


def test_a_frame_is_tuned():
    frame = pd.DataFrame({"width": X[:, 0], "height": X[:, 1], "kind": y})
    model = train(frame, target="kind", cv=3)
    assert model.fitted.curve.scores.shape[1] == 3
    assert model.predict(frame[["height", "width"]]).tolist() == y.tolist()


def test_images_in_memory():
    images = np.zeros((30, 8, 8), np.uint8)
    images[y == "b", :4] = 255
    assert train(images, labels=y, features=["pixels"], C=1).predict(images).tolist() == y.tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no labels"),
        ({"labels": ["3", "0,1,17"] * 15}, "looks like a list of labels"),
        ({"labels": y, "los": "hinge"}, "'los'"),
        ({"labels": y, "C": 1, "cv": 3}, "fixed C"),
    ],
)
def test_misplaced_options(options, cause):
    with pytest.raises(InputError, match=cause):
        train(X, **options)


def test_a_regression_target_is_refused():
    with pytest.raises(InputError, match="200 different numbers"):
        train(np.eye(200), labels=np.arange(200) / 7)


def test_held_out_rows_are_the_only_validation_and_unreadable_rows_are_dropped(monkeypatch):
    seen = {}
    fitted = fit(X, y, Settings())
    monkeypatch.setattr(tuning, "tune", lambda X, y, settings, cv, **_: seen.update(X=X, cv=cv) or fitted)
    examples = Examples(X, y, unreadable={0: "empty", 5: "empty"}, held_out=np.array([4, 5, 6]))
    fit_model(MatrixRecipe(2), examples, Settings(), Plan())
    ((training, validation),) = seen["cv"]
    assert seen["X"][validation].tolist() == X[[4, 6]].tolist()
    assert seen["X"][training].tolist() == np.delete(X, [0, 4, 5, 6], axis=0).tolist()
