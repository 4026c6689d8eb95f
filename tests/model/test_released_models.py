"""Models saved by earlier releases give the answers that they gave then. `data/keep_models.py` made them."""

import json
from pathlib import Path

import numpy as np
import pytest
from released_inputs import MOST_NAMES, predictions, read_input

from hingeline import InputError, load

DATA = Path(__file__).parents[1] / "data"
CASES = sorted(path.parent.relative_to(DATA).as_posix() for path in DATA.glob("version-*/*/expected.json"))


def expected_of(case):
    return json.loads((DATA / case / "expected.json").read_text(encoding="utf-8"))


def test_no_case_is_lost():
    assert sum(case.startswith("version-1/") for case in CASES) == 56
    assert sum(case.startswith("version-2/") for case in CASES) == 26


@pytest.mark.filterwarnings("ignore::UserWarning")  # the inputs have gaps and new values on purpose
@pytest.mark.parametrize(
    ("case", "name"), [(case, name) for case in CASES for name in expected_of(case)["answers"]]
)
def test_answers_are_unchanged(case, name, monkeypatch):
    monkeypatch.chdir(DATA / case)  # a pretrained network's folder is named from here
    model, data, expected = load("model.hl"), read_input(Path(name)), expected_of(case)["answers"][name]
    # Image features are long sums in float32, whose order depends on the processor.
    tolerance = 1e-3 if "/image-" in case else 1e-5
    np.testing.assert_allclose(model.decision_function(data), expected["scores"], tolerance, tolerance)
    assert repr(predictions(model, data)) == repr(expected["predictions"])  # 1, 1.0 and True differ
    if expected["probabilities"] is None:
        with pytest.raises(InputError, match="probabilities"):
            model.predict_proba(data)
    else:
        np.testing.assert_allclose(model.predict_proba(data), expected["probabilities"], 0, tolerance)


@pytest.mark.parametrize("case", CASES)
def test_classes_and_features_are_unchanged(case):
    model, expected = load(DATA / case / "model.hl"), expected_of(case)
    assert repr(model.classes.tolist()) == repr(expected["classes"])
    assert (
        model.recipe.feature_names(range(model.fitted.coef.shape[1])[:MOST_NAMES])
        == expected["feature_names"]
    )


@pytest.mark.parametrize("case", CASES)
def test_the_description_has_the_same_subjects(case):
    """Each line opens with a column or an extractor. The wording after that is free to change."""
    now, then = load(DATA / case / "model.hl").recipe.describe(), expected_of(case)["description"]
    assert [line.split()[0] for line in now] == [line.split()[0] for line in then]


def test_chosen_weights_give_exact_scores():
    model = load(DATA / "version-1" / "chosen-weights.hl")
    X = np.array([[1.0, 0.0], [0.0, 1.0]])
    assert model.decision_function(X).tolist() == [[1.5, -1.0, -0.5], [-1.5, 3.0, -1.5]]
    assert model.predict(X).tolist() == ["ant", "bee"]
    assert model.recipe.feature_names([0, 1]) == ["legs", "wings"]
    assert (model.fitted.settings.loss, model.fitted.sharpness) == ("hinge", 2.0)
