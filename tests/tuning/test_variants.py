"""Choosing among variants of the features."""

import numpy as np
import pytest

from hingeline.settings import Settings
from hingeline.tuning import tune

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2))
y = (abs(X[:, 0]) > 0.7).astype(int)


def squares(X, labels):
    return np.square


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_the_best_variant_is_fitted(scoring):
    adopted = []
    variants = [None, squares, lambda X, labels: np.negative]
    fitted = tune(
        X, y, Settings(), scoring=scoring, variants=variants, adopt=lambda *both: adopted.append(both)
    )
    ((learnt, features),) = adopted
    assert learnt is np.square
    assert np.mean((features @ fitted.coef[0] + fitted.intercept > 0) == y) > 0.97


def test_a_tie_goes_to_the_earlier():
    adopted = []
    tune(
        X**2,
        y,
        Settings(),
        Cs=[1],
        variants=[None, lambda X, labels: np.copy],
        adopt=lambda *both: adopted.append(both),
    )
    assert not adopted


def test_a_variant_never_sees_the_labels_that_score_it():
    shown = []

    def cheat(X, labels):
        shown.append(labels >= 0)
        return lambda X: np.c_[X, labels]

    with pytest.warns(UserWarning, match="no better than the majority"):
        tune(X, RNG.permutation(y), Settings(), cv=4, variants=[cheat])
    assert np.sum(shown[:4], axis=0).tolist() == [3] * 200
    assert shown[4].all()


def test_a_checkpoint_keeps_each_variants_trials_apart(tmp_path):
    def interrupt(learnt, X):
        raise KeyboardInterrupt

    def tuned(**options):
        return tune(X, y, Settings(), Cs=[1, 10], variants=[lambda X, labels: np.sin, squares], **options)

    with pytest.raises(KeyboardInterrupt):
        tuned(checkpoint=tmp_path / "c", adopt=interrupt)
    np.testing.assert_allclose(tuned(checkpoint=tmp_path / "c").coef, tuned().coef, rtol=1e-6)


def test_each_fold_may_learn_its_own_number_of_columns():
    def powers(X, labels):
        count = 2 + int(np.argmax(labels < 0)) % 3 + 3 * (labels.min() >= 0)
        return lambda X: np.hstack([X**power for power in range(1, count + 1)])

    assert tune(X, y, Settings(), Cs=[1], variants=[None, powers]).coef.shape == (1, 10)
