"""What the report says, and which rows it says it of."""

import math
from dataclasses import replace

import numpy as np
import pytest
from models import identity_model
from pages import CURVE, MARKUP, SCRIPT, one_mistake, page_of, text
from scipy.sparse import csc_array, csr_matrix

from hingeline.data.tags import Tags
from hingeline.recipes.base import Examples
from hingeline.report.wording import percent
from hingeline.results.evaluation import evaluate
from hingeline.settings import Settings

RECORD = {"data": "old.csv", "target": "<i>kind</i>", "rows": 9}


def test_many_classes(tmp_path):
    page = page_of(tmp_path, *one_mistake(provenance=RECORD), source=tmp_path / "new.csv")
    assert "<title>Predicting “&lt;i&gt;kind&lt;/i&gt;”" in page and "from 9 rows in “old.csv”" in page
    summary = text(page, "summary")
    assert "It picks the right class for 89% of rows. test rows" in summary
    assert "right for 33% of the test rows" in summary and "9 rows in “new.csv”" in summary
    assert "off by 32 points" in summary  # Wilson's interval for 8 of 9 starts at 56.5%
    assert f"precision {MARKUP} 3 66.7% 100.0%" in text(page, "classes")
    assert f"{MARKUP} 1 2 1 {SCRIPT} 2 3" in text(page, "confusion")
    assert f"{MARKUP}; it answers {SCRIPT}, with a chance of 58%. Because of <i>1</i>" in text(
        page, "costliest"
    )
    assert "Row 1 · " in text(page, "costliest") and ": <u>0</u>" in text(page, "costliest")
    assert f"{MARKUP} <i>0</i> 1" in text(page, "features")
    assert str(tmp_path) not in page


@pytest.mark.parametrize("positive", [0, 1])
def test_two_classes_go_by_the_positive_one_and_its_threshold(positive, tmp_path):
    """Log-odds from −4 to 5. Five rows are positive, and a cut-off of 2.5 flags two of them and one other."""
    sign, truth = 2 * positive - 1, np.array([0, 0, 0, 1, 0, 1, 1, 0, 1, 1])
    record = {"target": "sick", "threshold": {"goal": "recall=0.4"}}
    model = identity_model(
        ("no", "yes"), positive=positive, thresholds=np.array([2.5 * sign]), provenance=record
    )
    X = np.c_[np.zeros(10), sign * np.arange(-4.0, 6)]
    page = page_of(tmp_path, model, Examples(X, model.classes[truth if positive else 1 - truth]))
    name, summary = f"“sick = {model.classes[positive]}”", text(page, "summary")
    assert f"It finds 40% of the {name} rows. When it answers {name}, it is right 67% of the time" in summary
    assert "above 92%. That cut-off was chosen to find 40%" in summary and "0.840 for ranking" in summary
    assert "92.4% 30.0% 40.0% 66.7% in use 88.1% 40.0% 60.0% 75.0%" in text(page, "cutoffs")
    assert "40% found, 20% false alarms" in text(page, "roc")
    assert "40% found, 67% right" in text(page, "precision-recall")


def test_training_rows_give_way_to_held_out_ones(tmp_path):
    page = page_of(tmp_path, *one_mistake(), on_training_data=True)
    assert "for 90% of rows. held-out rows" in text(page, "summary")
    assert "accuracy training rows" in text(page, "summary") and "flatter" in text(page, "summary")
    assert "training held-out accuracy 88.9% 90.0%" in text(page, "measures")
    assert "test rows" not in page
    untuned = page_of(tmp_path, *one_mistake(curve=None), on_training_data=True)
    assert "for 89% of rows. training rows" in text(untuned, "summary") and "held-out rows" not in untuned


def test_a_training_curve_shows_the_held_out_point(tmp_path):
    held = {"rows": 6, "recall": 0.5, "precision": 0.25, "accuracy": 0.4, "roc_auc": None}
    model, examples = one_mistake(2, positive=1, provenance={"held_out": held})
    page = page_of(tmp_path, model, examples, on_training_data=True)
    assert "finds 50%" in text(page, "summary") and "held-out" in text(page, "precision-recall")
    model = replace(model, fitted=replace(model.fitted, curve=replace(CURVE, scoring="balanced_accuracy")))
    assert "balanced accuracy 83.3% 90.0%" in text(page_of(tmp_path, model, examples), "measures")
    moved = replace(model, fitted=replace(model.fitted, thresholds=np.array([0.1])))
    assert "balanced accuracy 83.3% –" in text(page_of(tmp_path, moved, examples), "measures")
    other = evaluate(model, examples, positive=MARKUP)
    page = page_of(tmp_path, model, examples, on_training_data=True, evaluation=other)
    assert "finds 50%" not in page and "held-out" not in text(page, "precision-recall")


@pytest.mark.parametrize(
    ("source", "basis"), [("old.csv", "training"), ("val.csv", "validation"), ("-", "test")]
)
def test_files_that_the_model_has_met_are_not_called_a_test(source, basis, tmp_path):
    record = RECORD | {"validation": {"kind": "data", "source": "val.csv"}}
    page = page_of(tmp_path, *one_mistake(provenance=record), source=source)
    assert text(page, "outcomes").startswith(f"Where it goes wrong {basis} rows")


@pytest.mark.parametrize(
    ("gap", "claim"), [(1e-9, "is certified"), (0.5, "is not certified"), (math.nan, "no optimum is claimed")]
)
def test_the_certificate(gap, claim, tmp_path):
    page = page_of(tmp_path, *one_mistake(gap=gap))
    assert claim in text(page, "certificate")
    assert ("duality gap" in page) == ("loss, C" in text(page, "making")) == (not math.isnan(gap))


def test_rows_with_no_loss_are_not_listed(tmp_path):
    page = page_of(tmp_path, *one_mistake(settings=Settings(loss="hinge"), sharpness=None))
    assert text(page, "costliest").count("Labelled") == 1 and "calibration" not in page


def test_data_of_unknown_classes_only(tmp_path):
    examples = Examples(np.eye(3), np.array(["new", "new", None], dtype=object))
    summary = text(page_of(tmp_path, identity_model(), examples), "summary")
    assert "for 0% of rows" in summary and "“new” (2 rows)" in summary and "unlabelled: 1 row" in summary


def test_two_classes_of_which_one_is_absent_or_never_answered(tmp_path):
    model, X = identity_model(("a", "b"), positive=1), np.array([[1.0, 0]] * 3)
    page = page_of(tmp_path, model, Examples(X, np.array(["a"] * 3)))
    assert "100% of rows" in text(page, "summary") and 'id="roc"' not in page
    summary = text(page_of(tmp_path, model, Examples(X, np.array(["a", "a", "b"]))), "summary")
    assert "never gives that answer" in summary and "no better than always" in summary


def test_doubtful_rows(tmp_path):
    model, examples = one_mistake()
    examples.X[1:] *= 3
    page = page_of(tmp_path, model, examples, evaluation=evaluate(model, examples, min_probability=0.8))
    assert "80% sure, it answers for 89% of the test rows, and 100% of its" in text(page, "summary")


@pytest.mark.parametrize("form", [np.asarray, csc_array])
def test_tags(form, tmp_path):
    model = identity_model(
        (MARKUP, "b", "c"), tag_form="lists", intercept=np.full(3, -0.5), coef=form(np.eye(3))
    )
    X = np.array([[1, 0.9, 0], [0, 1, 0], [0, 0.2, 1], [0, 0.9, 1]])
    y = Tags.of_pairs(np.array([0, 0, 1, 2, 3]), np.array([0, 1, 1, 1, 2]), 4, model.classes)
    page = page_of(tmp_path, model, Examples(X, y))
    assert "finds 80% of the right labels, and 67% of those it gives" in text(page, "summary")
    measures = "at 1 75.0% precision at 3 41.7% precision at 5 25.0% micro-F1 0.727 macro-F1 0.778"
    assert measures in text(page, "measures")
    assert text(page, "labels").endswith("added b 3 66.7% 66.7% 1 1 c 1 100.0% 50.0% 0 1")
    assert "Missed: b Wrongly added: c Row 3" in text(page, "costliest")


@pytest.mark.parametrize("tag_form", [None, "lists"])
def test_thousands_of_classes_make_a_small_page(tag_form, tmp_path):
    rng, n_classes = np.random.default_rng(0), 2000
    model = identity_model([f"{index:04}" + "<" * 500 for index in range(n_classes)])
    fitted = replace(model.fitted, tag_form=tag_form, coef=np.eye(n_classes) + 0.01)
    X = csr_matrix((np.ones(4000), (np.arange(4000), rng.integers(100, size=4000))), (4000, n_classes))
    page = page_of(
        tmp_path, replace(model, fitted=fitted), Examples(X, model.classes[rng.integers(100, size=4000)])
    )
    assert "the 120 commonest of 2,000" in text(page, "features") and len(page) < 900_000


def test_a_thousand_classes_with_ordinary_names(tmp_path):
    assert len(page_of(tmp_path, *one_mistake(1000))) < 400_000


def test_only_none_and_all_are_written_so():
    shares = (0, 1e-5, 0.5, 0.99999, 1, math.nan)
    assert list(map(percent, shares)) == ["0.0%", "<0.1%", "50.0%", "99.9%", "100.0%", "–"]
