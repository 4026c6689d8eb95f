"""Choosing C: the cases that go wrong silently elsewhere, and the promises about the final fit."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

from hingeline import InputError
from hingeline.fitting.fit import fit
from hingeline.model.predicting import decision_scores
from hingeline.objective.decisions import predicted_indices, probabilities
from hingeline.settings import LOSSES, Settings
from hingeline.tuning import tune
from hingeline.tuning.ladder import Range
from hingeline.tuning.search import Trial, walk

DEFAULT = Settings()


def blobs(n_rows, n_features=6, n_classes=3, apart=1.0, seed=0):
    """The classes' centres are the same for every seed."""
    centres = apart * np.random.default_rng(99).standard_normal((n_classes, n_features))
    y = np.arange(n_rows) % n_classes
    return centres[y] + np.random.default_rng(seed).standard_normal((n_rows, n_features)), y


def scores_of(fitted, X):
    return decision_scores(X, fitted.coef, fitted.intercept)


def predict(fitted, X):
    return fitted.classes[predicted_indices(scores_of(fitted, X))]


def best_score(fitted):
    return fitted.curve.scores.mean(axis=1).max()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_result_is_the_certified_fit_at_the_chosen_c(loss, l1_ratio):
    X, y = blobs(150)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    settings = Settings(loss=loss, l1_ratio=l1_ratio, class_weight={0: 2.0})
    tuned = tune(X, y, settings, sample_weight=weights)
    plain = fit(X, y, tuned.settings, weights)
    assert tuned.gap <= settings.tol
    assert tuned.objective == pytest.approx(plain.objective, rel=settings.tol)
    assert tuned.settings.C in tuned.curve.Cs[1:-1]
    assert (np.diff(tuned.curve.Cs) > 0).all()
    assert tuned.curve.scores.shape == (len(tuned.curve.Cs), 5)


@pytest.mark.parametrize("loss", ["softmax", "hinge"])
@pytest.mark.parametrize("solver", ["auto", "dual"])
def test_wide_rows_are_rotated_and_mapped_back(loss, solver):
    X, y = blobs(60, n_features=400, apart=0.3)
    X += 5 * (solver == "auto")  # an offset that the rotation must take out and put back
    tuned = tune(X, y, Settings(loss=loss, solver=solver, fit_intercept=solver == "auto"), cv=3)
    assert tuned.gap <= 1e-4
    assert tuned.objective == pytest.approx(fit(X, y, tuned.settings).objective, rel=1e-4)
    assert tuned.history[-1].gap == tuned.gap


def test_large_sparse_rows_are_tuned_on_threads_and_repeatably():
    random = np.random.default_rng(0)
    X = sparse.random_array((3000, 4000), density=0.02, format="csr", rng=random)
    y = (X @ (random.standard_normal((4000, 12)) * (random.random((4000, 1)) < 0.05))).argmax(axis=1)
    settings = Settings(loss="squared_hinge", multiclass="ovr", n_jobs=2)
    first, second = (tune(X, y, settings, Cs=[0.01, 0.1, 1], cv=3) for _ in range(2))
    assert first.objective == pytest.approx(fit(X, y, first.settings).objective, rel=1e-4)
    np.testing.assert_array_equal(first.coef, second.coef)


@pytest.mark.parametrize(
    ("settings", "smallest"),
    [(DEFAULT, 1e-4), (Settings(loss="hinge"), 0.003), (Settings(l1_ratio=1.0), 0.02)],
)
def test_the_curve_matches_exact_fits_on_copies_of_the_folds(settings, smallest):
    X, y = blobs(600, n_features=20, apart=0.3)
    rows = np.arange(600)
    pairs = [(rows[200:], rows[:200]), (rows[:350], rows[400:])]
    curve = tune(X, y, settings, Cs=[smallest, 0.03, 10], cv=pairs).curve
    for C, scores in zip(curve.Cs, curve.scores, strict=True):
        for (train, held), score in zip(pairs, scores, strict=True):
            exact = fit(X[train], y[train], replace(settings, C=C))
            assert score == pytest.approx((predict(exact, X[held]) == y[held]).mean(), abs=0.03)


@pytest.mark.filterwarnings("ignore:the model is no better")
def test_held_out_rows_never_reach_their_fold():
    X = np.random.default_rng(0).standard_normal((200, 150))
    assert best_score(tune(X, np.arange(200) % 2, DEFAULT, Cs=8)) < 0.6


@pytest.mark.parametrize("loss", ["softmax", "hinge"])
def test_a_rare_class_is_noticed(loss):
    def draw(seed, n_rare):
        y = np.r_[np.zeros(20_000, int), np.ones(n_rare, int)]
        return np.random.default_rng(seed).standard_normal((len(y), 5)) + 2.2 * y[:, None], y

    tuned = tune(*draw(0, 20), Settings(loss=loss))
    X, y = draw(1, 500)
    assert tuned.curve.scoring == "balanced_accuracy"
    assert predict(tuned, X[y == 1]).mean() > 0.7


def test_a_class_with_one_row_is_named_and_learnt():
    X, y = blobs(90, apart=3)
    X, y = np.vstack([X, np.full(6, 30.0)]), np.array([*map(str, y), "lonely"])
    with pytest.warns(UserWarning, match="'lonely'"):
        tuned = tune(X, y, DEFAULT)
    assert np.isfinite(tuned.curve.scores).all()
    assert best_score(tuned) > 0.95
    assert predict(tuned, X[-1:]) == "lonely"


def test_a_given_fold_that_lacks_a_class_trains_on_it():
    X, y = blobs(90, apart=3)
    held = np.flatnonzero((y == 2) | (np.arange(90) < 30))
    with pytest.warns(UserWarning, match="class 2"):
        tuned = tune(X, y, DEFAULT, cv=[(np.setdiff1d(np.arange(90), held), held)])
    assert best_score(tuned) > 0.95


def test_one_row_of_each_class_still_gives_a_model():
    with pytest.warns(UserWarning, match="too few rows"), pytest.warns(UserWarning, match="not tuned"):
        tuned = tune(np.eye(3), list("abc"), Settings(loss="hinge"))
    assert tuned.curve is None
    assert probabilities(scores_of(tuned, np.eye(3)), tuned).argmax(axis=1).tolist() == [0, 1, 2]


def test_the_order_of_the_rows_does_not_matter():
    X, y = blobs(150)
    order = np.argsort(y, kind="stable")
    shuffled, by_class = tune(X, y, DEFAULT), tune(X[order], y[order], DEFAULT)
    np.testing.assert_allclose(by_class.curve.scores, shuffled.curve.scores)


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
@pytest.mark.filterwarnings("ignore:the model is no better")
def test_copies_of_a_row_do_not_flatter_the_score(container):
    X, y = np.random.default_rng(0).standard_normal((101, 80)), np.arange(101) % 2
    assert best_score(tune(container(np.vstack([X, X])), np.r_[y, y], DEFAULT, Cs=8)) < 0.65


def test_categories_are_not_mistaken_for_copies():
    category = np.random.default_rng(0).integers(30, size=1500)
    tuned = tune(np.eye(30)[category], category % 3, DEFAULT)
    assert best_score(tuned) == 1


def test_the_range_is_extended_downwards():
    X, y = blobs(400, n_features=300, n_classes=2, apart=0.1)
    tuned = tune(X, y, Settings(loss="squared_hinge"), scoring="neg_log_loss")
    assert tuned.curve.Cs[0] < tuned.settings.C < 0.3 / X.var(axis=0).sum()


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("hiding", ["small column", "small difference"])
def test_the_range_is_extended_across_a_plateau(hiding, l1_ratio):
    noise, other, signal = np.random.default_rng(0).standard_normal((3, 500))
    columns = [1e4 * noise, 1e-3 * signal] if hiding == "small column" else [noise, noise + 1e-3 * signal]
    assert best_score(tune(np.c_[(*columns, other)], signal > 0, Settings(l1_ratio=l1_ratio))) > 0.95


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_small_columns_are_found_among_many_large_ones(container):
    X = np.random.default_rng(0).standard_normal((1500, 300))
    y = X[:, :3].sum(axis=1) > 0
    X[:, :3] *= 1e-5
    assert best_score(tune(container(X), y, DEFAULT, cv=[(range(1200), range(1200, 1500))])) > 0.8


def test_the_walk_goes_on_while_the_score_rises_within_a_tie():
    tried = []

    def attempt(C):
        tried.append(C)
        return Trial(C, 0.0015, 0.5, 0.001, 1.0, np.array([0.9 - 0.001 * abs(np.log10(C) - 2)]))

    walk(attempt, Range(0, 0), 1)
    assert max(tried) > 100


def test_the_walk_stops_past_the_peak():
    curve = tune(*blobs(600, n_features=40, apart=0.3), DEFAULT).curve
    assert 0 < curve.scores.mean(axis=1).argmax() < len(curve.Cs) - 1 <= 6


def test_the_units_of_x_and_of_the_weights_only_rescale_c():
    X, y = blobs(150)
    C = tune(X, y, DEFAULT).settings.C
    assert pytest.approx(C / 1e6) == tune(1000 * X, y, DEFAULT).settings.C
    assert pytest.approx(C * 1e4) == tune(X, y, DEFAULT, sample_weight=np.full(150, 1e-4)).settings.C


def test_rows_without_weight_change_nothing():
    X, y = blobs(150)
    kept = tune(X[:120], y[:120], DEFAULT)
    weighted = tune(X, np.r_[y[:120], 2 - y[120:]], DEFAULT, sample_weight=np.arange(150) < 120)
    np.testing.assert_allclose(weighted.curve.scores, kept.curve.scores)
    np.testing.assert_allclose(weighted.coef, kept.coef, atol=1e-6)


def test_the_seed_alone_decides_the_folds():
    X, y = blobs(150, apart=0.5)
    first, again, other = (tune(X, y, Settings(random_state=seed), Cs=[1]) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.curve.scores, again.curve.scores)
    assert not np.array_equal(first.curve.scores, other.curve.scores)


def test_large_data_has_one_hold_out_unless_folds_are_asked_for():
    X, y = blobs(8000, n_features=260, n_classes=10, apart=0.2)
    assert tune(X, y, DEFAULT, Cs=[0.01]).curve.scores.shape == (1, 1)
    assert tune(X, y, DEFAULT, Cs=[0.01], cv=2).curve.scores.shape == (1, 2)


def test_a_named_rule_picks_its_highest_score():
    tuned = tune(*load_digits(n_class=4, return_X_y=True), DEFAULT, Cs=6, scoring="neg_log_loss")
    assert len(tuned.curve.Cs) >= 6
    assert tuned.sharpness == 1
    assert tuned.curve.Cs[tuned.curve.scores.mean(axis=1).argmax()] == tuned.settings.C


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated_and_agree_with_the_prediction(loss, n_classes):
    tuned = tune(*blobs(1200, n_classes=n_classes, apart=0.6), Settings(loss=loss))
    X, y = blobs(10_000, n_classes=n_classes, apart=0.6, seed=1)
    chances, predicted = probabilities(scores_of(tuned, X), tuned), predict(tuned, X)
    np.testing.assert_array_equal(chances.argmax(axis=1), predicted)
    assert chances.max(axis=1).mean() == pytest.approx((predicted == y).mean(), abs=0.03)


@pytest.mark.parametrize("X", [np.ones((40, 2)), blobs(40, n_classes=2, apart=50)[0]])
@pytest.mark.filterwarnings("ignore:the model is no better")
def test_sharpness_is_finite_with_no_signal_and_with_no_errors(X):
    assert 0 < tune(X, np.arange(40) % 2, Settings(loss="hinge")).sharpness < 1e3


def test_an_interrupted_search_resumes_from_its_checkpoint(tmp_path):
    X, y = blobs(300, n_features=20, apart=0.3)
    path, whole, resumed = tmp_path / "checkpoint", [], []
    expected = tune(X, y, DEFAULT, Cs=6, callback=whole.append)
    countdown = iter(range(len(whole) * 2 // 3, -1, -1))

    def interrupt(_):
        if not next(countdown):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(X, y, DEFAULT, Cs=6, callback=interrupt, checkpoint=path)
    with pytest.raises(InputError, match="other data or settings"):
        tune(X, y, DEFAULT, Cs=6, cv=4, checkpoint=path)
    tuned = tune(X, y, DEFAULT, Cs=6, callback=resumed.append, checkpoint=path)
    assert tuned.objective == pytest.approx(expected.objective)
    assert len(resumed) < len(whole)
    assert not path.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": 2.5}, "cv must be"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": []}, "holds out no row"),
        ({"cv": [([0, 1], [99])]}, "indices into 30 rows"),
        ({"cv": [1, 2]}, "pairs"),
        ({"Cs": 0}, "Cs"),
        ({"Cs": 1.0}, "Cs"),
        ({"Cs": [1, -1]}, "positive"),
        ({"Cs": [np.nan]}, "positive"),
        ({"scoring": "acuracy"}, "scoring must be accuracy"),
        ({"scoring": ["accuracy"]}, "scoring must be"),
        ({"scoring": "roc_auc"}, "roc_auc"),
        ({"scoring": lambda *_: np.nan}, "NaN"),
        ({"groups": np.zeros(30)}, "in one group"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        tune(*blobs(30), DEFAULT, **options)


def test_small_problems_load_neither_numba_nor_scikit_learn():
    script = """
import sys, numpy as np
from scipy import sparse
from hingeline.settings import Settings
from hingeline.tuning import tune
tune(sparse.random_array((300, 2000), density=0.01, rng=0), np.arange(300) % 2, Settings())
print([name for name in ("numba", "sklearn") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("options", [{}, {"scoring": "neg_log_loss"}], ids=str)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_c_stops_climbing_on_separable_words(l1_ratio, options):
    random, y = np.random.default_rng(0), np.arange(200) % 2
    words = 5 * y[:, None] + random.integers(5, size=(200, 3))
    tuned = tune(np.eye(10)[words].sum(axis=1), y, Settings(l1_ratio=l1_ratio), **options)
    assert (tuned.curve.scores[-1] > -1e-3).all()
    assert tuned.curve.Cs[-1] <= (1e6 if options else 30)


@pytest.mark.parametrize(("skipped", "last"), [(0, 10**5.5), (10, 1e6)])
def test_a_loss_that_falls_for_ever_is_followed_only_while_it_beats_chance(skipped, last):
    tried = []

    def attempt(C):
        tried.append(C)
        return Trial(C, 0.002, 1 / np.log10(10 * C), 1e-4, 1.0, np.array([0.97]), loss_error=0.03)

    walk(attempt, Range(0, 1, skipped), 1)
    assert max(tried) == pytest.approx(last)


def test_c_stops_climbing_where_the_margin_widens_slowly():
    random, y = np.random.default_rng(0), np.arange(400) % 2
    X = np.c_[
        random.random((400, 300)) < 0.5 / np.arange(1, 301) ** 0.5, np.eye(40)[20 * y + np.arange(400) // 20]
    ]
    tuned = tune(sparse.csr_array(X), y, Settings(), cv=2)
    assert 100 < tuned.curve.Cs[-1] < 1e4
    assert tuned.gap <= tuned.settings.tol


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("rate", [0.5, 0.05])
@pytest.mark.parametrize("loss", ["softmax", "squared_hinge"])
def test_a_model_of_noise_is_no_better_than_the_baseline(loss, rate, class_weight):
    random = np.random.default_rng(0)
    X, y = random.standard_normal((600, 10)), random.random(600) < rate
    with pytest.warns(UserWarning, match="no better than the majority baseline"):
        tune(X, y, Settings(loss=loss, class_weight=class_weight))


def test_a_rare_class_that_is_ranked_but_never_predicted_beats_the_baseline():
    y = np.arange(4000) % 100 == 0
    X = np.random.default_rng(0).standard_normal((4000, 3)) + 0.6 * y[:, None]
    assert not predict(tune(X, y, DEFAULT), X).any()  # and a warning would be an error


@pytest.mark.parametrize(
    ("class_weight", "scoring", "name", "probabilities"),
    [
        (None, None, "accuracy", "calibrated"),
        (None, "accuracy", "accuracy", "uncalibrated"),
        ("balanced", None, "balanced_accuracy", "class-weighted"),
        ("balanced", "accuracy", "class_weighted_accuracy", "class-weighted"),
        ({1: 2.0}, None, "class_weighted_accuracy", "class-weighted"),
        ({1: 2.0}, "f1", "class_weighted_f1", "class-weighted"),
    ],
)
def test_scores_and_probabilities_have_their_true_names(class_weight, scoring, name, probabilities):
    X, y = blobs(300)
    tuned = tune(X, y == 1, Settings(class_weight=class_weight), Cs=[1], scoring=scoring)
    assert (tuned.curve.scoring, tuned.probabilities) == (name, probabilities)
