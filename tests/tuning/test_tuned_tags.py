"""C, thresholds and calibration for several labels a row, judged on rows that tuning never saw."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from tags_sample import tagged

from hingeline import InputError, LinearClassifier, LinearClassifierCV, load
from hingeline.data.tags import Tags
from hingeline.fitting.tags.blocks import posed_tags
from hingeline.objective.decisions import top_indices
from hingeline.settings import Settings
from hingeline.tuning.folds import Census
from hingeline.tuning.tags.folds import tag_splits
from hingeline.tuning.tags.histograms import N_BINS, Bins, Histograms


@pytest.fixture(scope="module")
def tuned():
    X, Y = tagged(6000, 80, 40)
    return LinearClassifierCV("squared_hinge").fit(X[:3000], Y[:3000]), X, Y


def test_thresholds_raise_macro_f1_on_new_rows(tuned):
    clf, X, Y = tuned
    scores, predicted = clf.decision_function(X[3000:]), clf.predict(X[3000:])
    assert np.array_equal(predicted, scores > clf.thresholds_)
    for average, gain in (("micro", -0.01), ("macro", 0.02)):
        at_zero = f1_score(Y[3000:], scores > 0, average=average, zero_division=0)
        assert f1_score(Y[3000:], predicted, average=average, zero_division=0) > at_zero + gain
    assert clf.gap_ <= clf.tol and clf.Cs_[0] < clf.C_ < clf.Cs_[-1]


def test_probabilities_are_calibrated_and_rank_as_scores_do(tuned):
    clf, X, Y = tuned
    chances, scores = clf.predict_proba(X[3000:]), clf.decision_function(X[3000:])
    bins = np.digitize(chances, [0.01, 0.1, 0.3, 0.6])
    for place in range(5):
        promised, observed = chances[bins == place].mean(), Y[3000:][bins == place].mean()
        assert abs(promised - observed) < 0.002 + 0.2 * promised
    assert (np.diff(chances.ravel()[np.argsort(scores.ravel())]) >= 0).all()
    assert clf.probabilities_ == "calibrated"


def test_the_held_out_f1_is_near_that_of_new_rows(tuned):
    clf, X, Y = tuned
    promised = clf.as_model().fitted.provenance["held_out"]["micro_f1"]
    assert -0.03 < promised - f1_score(Y[3000:], clf.predict(X[3000:]), average="micro") < 0.01


def test_a_saved_model_decides_alike(tuned, tmp_path):
    clf, X, _ = tuned
    clf.save(tmp_path / "m.hl")
    model = load(tmp_path / "m.hl")
    assert np.array_equal(model.predict(X[:200]), clf.predict(X[:200]))
    np.testing.assert_allclose(model.predict_proba(X[:200]), clf.predict_proba(X[:200]), rtol=1e-12)


def test_the_final_fit_is_a_plain_one(tuned):
    clf, X, Y = tuned
    plain = LinearClassifier("squared_hinge", C=clf.C_).fit(X[:3000], Y[:3000])
    assert clf.objective_ == pytest.approx(plain.objective_, rel=1e-4)


def test_folds_spread_a_rare_label():
    X, Y = tagged(500, 30, 3)
    rare = np.isin(np.arange(500), [3, 4, 5, 6, 7])
    with posed_tags(X, Tags.of_matrix(np.c_[Y, rare]), Settings()) as tagging:
        splits = tag_splits(None, tagging, Census.of(tagging.shared, np.zeros(1)))
    assert [int(split.scored[rare].sum()) for split in splits] == [1] * 5


def test_a_rare_label_leans_on_the_shared_threshold():
    """Both odd labels are on from bin 200, and the others from 100. One has a single row to show for it."""
    counts = np.zeros((12, 2, N_BINS))
    counts[:10, 0, :100], counts[:10, 1, 100:] = 50, 2
    counts[10, 0, :200], counts[10, 1, 200:] = 25, 10
    counts[11, 0, :90], counts[11, 0, 150], counts[11, 1, 200] = 50, 1, 1
    *_, common, rare = Histograms(Bins(0, 1), counts).thresholds()
    assert common == 200 and rare == pytest.approx(100, abs=2)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": KFold(2), "scoring": "f1_macro"},
        {"loss": "hinge", "class_weight": "balanced", "scoring": "neg_log_loss"},
        {"l1_ratio": 1, "fit_intercept": False},
    ],
    ids=["splitter", "class weights", "L1"],
)
def test_options_and_odd_labels(options):
    X, Y = tagged(200, 20, 3)
    Y = np.c_[Y, np.ones(200, int), np.zeros(200, int), np.arange(200) == 9]
    if "class_weight" in options:
        Y = Y[:, [0, 3, 4]]
    clf = LinearClassifierCV(Cs=[0.01, 3], **options).fit(X, sparse.csr_array(Y))
    predicted = clf.predict(X).toarray()
    assert clf.gap_ <= clf.tol and f1_score(Y[:, 0], predicted[:, 0]) > 0.7
    assert predicted[:, Y.all(axis=0)].all() and not predicted[:, ~Y.any(axis=0)].any()


def test_too_few_rows_noise_and_unknown_rules_are_told():
    X, Y = tagged(400, 20, 4)
    with pytest.warns(UserWarning, match="not tuned"):
        assert LinearClassifierCV().fit(X[:3], np.eye(3, dtype=int)).thresholds_ is None
    with pytest.warns(UserWarning, match="no better than"):
        LinearClassifierCV("squared_hinge").fit(X, np.random.default_rng(1).permutation(Y))
    with pytest.raises(InputError, match="micro_f1"):
        LinearClassifierCV(scoring="accuracy").fit(X, Y)


@pytest.mark.parametrize("shape", [(7, 3), (20, 500)])
def test_the_top_scores_with_ties(shape):
    scores = np.random.default_rng(0).integers(0, 60, shape).astype(float)
    for count in (1, 5):
        assert np.array_equal(
            top_indices(scores, count), np.argsort(-scores, axis=1, kind="stable")[:, :count]
        )
