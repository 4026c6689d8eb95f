"""Thresholds, row weights and honest validation, from `train`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold, cross_val_score

from hingeline import InputError, LinearClassifier, load, train
from hingeline.objective.goals import Goal
from hingeline.objective.metrics import Ranking
from hingeline.tuning.folds import Census
from hingeline.tuning.holding import ByTime


def rare(n_rows, seed):
    """One row in five is "fraud", which sorts first."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(n_rows) < 0.2
    return rng.normal(size=(n_rows, 3)) + 0.8 * is_fraud[:, None], np.where(is_fraud, "fraud", "sound")


X, y = rare(3000, 0)
NEW_X, NEW_Y = rare(20_000, 1)


@pytest.mark.parametrize(
    ("options", "measure", "wanted"),
    [
        ({"threshold": "recall=0.8"}, metrics.recall_score, 0.8),
        ({"threshold": "recall=0.9", "positive": "sound", "C": 1}, metrics.recall_score, 0.9),
        ({"threshold": "precision=0.5", "class_weight": "balanced"}, metrics.precision_score, 0.5),
    ],
)
def test_a_goal_holds_on_new_rows_after_saving(tmp_path, options, measure, wanted):
    train(X, labels=y, **options).save(tmp_path / "m.hl")
    model = load(tmp_path / "m.hl")
    found = measure(NEW_Y, model.predict(NEW_X), pos_label=options.get("positive", "fraud"))
    assert found == pytest.approx(wanted, abs=0.04)
    record = model.fitted.provenance["threshold"]
    assert record[options["threshold"].partition("=")[0]] == pytest.approx(wanted, abs=0.01)


@pytest.mark.parametrize("options", [{"C": 1}, {"loss": "squared_hinge"}])
def test_a_number_is_a_probability_of_the_rarer_class(options):
    model = train(X, labels=y, threshold=0.3, **options)
    assert ((model.predict(NEW_X) == "fraud") == (model.predict_proba(NEW_X)[:, 0] > 0.3)).all()


@pytest.mark.parametrize(
    ("goal", "expected"),
    [("recall=0.25", 30.5), ("recall=1", 4.5), ("precision=0.6", 4.5), ("precision=0.9", 30.5)],
)
def test_a_threshold_takes_what_is_free_and_no_more(goal, expected):
    scores = np.arange(40.0, 0, -1)
    is_positive = (scores > 30) | ((scores > 4) & (scores < 20))
    assert Goal.parse(goal).threshold(Ranking.of(scores, is_positive, np.ones(40)), 1) == expected


def test_one_lucky_row_meets_no_precision():
    is_positive = np.arange(100) % 4 == 0
    with pytest.raises(InputError, match="cannot be met"):
        Goal.parse("precision=0.9").threshold(Ranking.of(-np.arange(100.0), is_positive, np.ones(100)), 1)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "f1", "recall"])
def test_tuning_scores_the_positive_class(scoring):
    folds = list(StratifiedKFold(2).split(X, y))
    found = train(X, labels=y, scoring=scoring, cv=folds).fitted
    expected = cross_val_score(
        LinearClassifier(C=found.curve.Cs[0]), X, y == "fraud", scoring=scoring, cv=folds
    )
    assert found.curve.scores[0] == pytest.approx(expected, abs=0.02)


def test_weights_are_repeated_rows():
    counts = np.where(y == "fraud", 6, 1)
    model = train(X, labels=y, weights=counts, C=1, tol=1e-9)
    repeated = train(X.repeat(counts, axis=0), labels=y.repeat(counts), C=1, tol=1e-9)
    assert model.fitted.coef == pytest.approx(repeated.fitted.coef, abs=1e-4)
    assert model.fitted.positive == repeated.fitted.positive == 1


def test_groups_expose_a_model_that_only_knows_its_customers():
    rng = np.random.default_rng(0)
    customers = np.arange(400) % 40
    features, labels = rng.normal(size=(40, 60))[customers] + rng.normal(size=(400, 60)) / 10, customers % 2
    assert train(features, labels=labels).fitted.provenance["held_out"]["accuracy"] > 0.95
    with pytest.warns(UserWarning, match="majority baseline"):
        record = train(features, labels=labels, groups=[f"c{each}" for each in customers]).fitted.provenance
    assert (record["held_out"]["accuracy"] < 0.7, record["validation"]["kind"]) == (True, "groups")


def test_time_exposes_a_rule_that_has_changed():
    days = np.random.default_rng(0).permutation(500)
    frame = pd.DataFrame({"x": X[:500, 0], "day": pd.Timestamp("2020") + pd.to_timedelta(days, "D")})
    frame["y"] = (frame.x > 0) ^ (days >= 400)
    with pytest.warns(UserWarning, match="majority baseline"):
        by_name = train(frame, target="y", time="day", C=1)
    with pytest.warns(UserWarning, match="majority baseline"):
        by_array = train(frame[["x", "y"]], target="y", time=frame.day, C=1)
    held_out = by_name.fitted.provenance["held_out"]
    assert (held_out["rows"], held_out["accuracy"] < 0.1) == (100, True)
    assert by_array.fitted.provenance["held_out"] == held_out
    assert by_name.predict({"x": 2.0}).tolist() == [True]


def test_periods_keep_equal_times_together():
    times = np.array([3, 1, 1, 1, 2, 2, 3, 2, 3])
    census = Census(np.arange(2), np.arange(9) % 2, np.ones(9), np.arange(9))
    splits = ByTime(times, 2).splits(census, None, 0)
    assert [[sorted(set(times[part])) for part in split] for split in splits] == [[[1], [2]], [[1, 2], [3]]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_validation_data_sets_the_threshold_and_is_never_learnt(form):
    later, labels = 2 * NEW_X[:1000], NEW_Y[:1000]
    model = train(
        form(X), labels=y, validation=form(later), validation_labels=labels, threshold="recall=0.8", tol=1e-9
    )
    plain = train(X, labels=y, C=model.fitted.settings.C, tol=1e-9)
    assert model.fitted.coef == pytest.approx(plain.fitted.coef, abs=1e-4)
    assert metrics.recall_score(labels, model.predict(later), pos_label="fraud") == pytest.approx(
        0.8, abs=0.02
    )


def test_copies_and_new_classes_are_not_validated_on():
    later, labels = np.r_[X[:100], NEW_X[:300]], np.r_[y[:100], NEW_Y[:299], ["other"]]
    with pytest.warns(UserWarning, match="100 of 399"), pytest.warns(UserWarning, match="1 validation row"):
        model = train(X, labels=y, validation=later, validation_labels=labels, C=1)
    assert model.fitted.provenance["held_out"]["rows"] == 299


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": "recall=80"}, "between 0 and 1"),
        ({"threshold": "precision=0.99"}, "cannot be met"),
        ({"threshold": 0.3, "loss": "hinge", "C": 1}, "has none"),
        ({"threshold": "f1", "labels": np.arange(3000) % 3}, "two classes"),
        ({"positive": "Yes"}, "'fraud' or 'sound'"),
        ({"weights": np.ones(5)}, "each of the 3,000 rows"),
        ({"weights": -np.ones(3000)}, "negative"),
        ({"groups": "customer"}, "does not apply"),
        ({"groups": y, "time": np.arange(3000)}, "give one"),
        ({"time": np.zeros(3000)}, "same time"),
        ({"time": y == "sound"}, "numbers or dates"),
        ({"time": np.where(y == "sound", np.arange(3000), 0)}, "all of class 'sound'"),
        ({"groups": [None, *y[1:]]}, "no value in row 0"),
        ({"time": y}, "numbers or dates"),
        ({"validation": X, "validation_labels": y}, "copies"),
        ({"validation": NEW_X}, "no labels"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        train(X, **{"labels": y} | options)


def test_rows_that_meet_by_chance_are_validated_on():
    coarse, later = X.round(1)[:, :2], NEW_X[:1000].round(1)[:, :2]
    model = train(coarse, labels=y, validation=later, validation_labels=NEW_Y[:1000], C=1)
    assert model.fitted.provenance["held_out"]["rows"] == 1000


@pytest.mark.parametrize("class_weight", [None, {"fraud": 1}])
def test_the_hinge_meets_a_goal_where_its_plain_optimum_has_no_weights(class_weight):
    weak, later = (each + np.random.default_rng(5).normal(size=each.shape) * 1.5 for each in (X, NEW_X))
    model = train(weak, labels=y, loss="hinge", C=1, threshold="recall=0.8", class_weight=class_weight)
    assert metrics.recall_score(NEW_Y, model.predict(later), pos_label="fraud") == pytest.approx(0.8, abs=0.1)
    assert (np.abs(model.fitted.coef).min() > 0.1) == (class_weight is None)


def test_luck_with_a_few_groups_does_not_beat_the_baseline():
    groups = np.arange(30).repeat(50)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        labels = (rng.permutation(30) % 2)[groups]
        noise = rng.normal(size=(30, 5))[groups] + 0.5 * rng.normal(size=(len(groups), 5))
        with pytest.warns(UserWarning, match="no better than the majority baseline"):
            train(noise, labels=labels, groups=groups)
    train(noise + 2 * labels[:, None], labels=labels, groups=groups)  # a warning would be an error


def test_given_folds_count_the_rows_that_have_no_label_too():
    frame = pd.DataFrame(X[:600], columns=list("abc")).assign(y=np.where(np.arange(600) < 100, None, y[:600]))
    with pytest.warns(UserWarning, match="left 100 rows out"):
        model = train(frame, target="y", cv=[(np.arange(300), np.arange(300, 500))], curves=False)
    held_out = model.fitted.provenance["held_out"]
    assert (held_out["rows"], held_out["positive_rows"]) == (200, np.sum(y[300:500] == "fraud"))


def test_with_a_threshold_the_log_loss_chooses_c():
    fitted, named = (train(X, labels=y, threshold="f1", scoring=rule).fitted for rule in (None, "log_loss"))
    assert (fitted.curve.scoring, fitted.settings.C) == ("neg_log_loss", named.settings.C)
    assert (fitted.probabilities, named.probabilities) == ("calibrated", "uncalibrated")
