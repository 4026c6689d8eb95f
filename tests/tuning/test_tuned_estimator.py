"""`LinearClassifierCV` as scikit-learn's users meet it."""

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.utils.estimator_checks import check_estimator

from hingeline import LinearClassifier, LinearClassifierCV, load


@pytest.mark.filterwarnings("ignore:too few rows to hold out", "ignore:no row could be held out")
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("loss", ["softmax", "squared_hinge"])
def test_scikit_learns_checks(loss):
    results = check_estimator(LinearClassifierCV(loss), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "neg_log_loss", "roc_auc", "f1_macro"])
def test_scores_are_those_of_a_grid_search(scoring):
    X, y = make_classification(600, weights=[0.7], random_state=0)
    options, Cs = {"cv": StratifiedKFold(3), "scoring": scoring}, [0.003, 0.1, 3]
    tuned = LinearClassifierCV(Cs=Cs, **options).fit(X, y)
    search = GridSearchCV(LinearClassifier(), {"C": Cs}, **options).fit(X, y)
    np.testing.assert_allclose(tuned.scores_.mean(axis=1), search.cv_results_["mean_test_score"], atol=0.01)
    assert (tuned.Cs_.tolist(), tuned.scoring_) == (Cs, scoring)


@pytest.mark.parametrize("n_features", [10, 300])
def test_a_scorer_sees_the_real_rows_and_weights_of_each_group(n_features):
    X, y = make_classification(90, n_features, random_state=0)
    X[:, 0] = groups = np.arange(90) % 3

    def smallness(classifier, X, y):
        assert len(set(X[:, 0])) == 1
        assert classifier.coef_.shape == (1, n_features)
        return -abs(classifier.coef_).sum()

    tuned = LinearClassifierCV(Cs=[0.01, 1], cv=GroupKFold(3), scoring=smallness).fit(X, y, groups=groups)
    assert (tuned.C_, tuned.scoring_) == (0.01, "smallness")


def test_a_saved_svm_keeps_its_curve_and_probabilities(tmp_path):
    X, y = load_iris(return_X_y=True)
    tuned = LinearClassifierCV("hinge").fit(X, y)
    tuned.save(tmp_path / "model.hl")
    model = load(tmp_path / "model.hl")
    np.testing.assert_array_equal(model.predict_proba(X), tuned.predict_proba(X))
    np.testing.assert_array_equal(model.fitted.curve.scores, tuned.scores_)
