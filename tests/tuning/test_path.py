import numpy as np
import pandas as pd
import pytest
import torch
from oracle import assert_certified, blobs
from scipy import sparse

from hingeline import ConvergenceWarning, InputError, LinearClassifier, path
from hingeline.settings import LOSSES


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", [(70, 8, 3), (20, 60, 3)], ids=["tall", "wide"])
def test_every_fit_is_certified_and_in_the_order_given(loss, l1_ratio, shape, as_if_large):
    (X, y), Cs = blobs(*shape), [1, 0.03, 3, 0.3]
    weights = 1.0 + np.arange(len(y)) % 3
    fits = path(X, y, Cs, loss=loss, l1_ratio=l1_ratio, sample_weight=weights)
    assert [clf.C for clf in fits] == Cs
    for clf in fits:
        assert_certified(clf, X, y, weights)


@pytest.mark.parametrize(
    ("solver", "l1_ratio"), [("newton", 0), ("dual", 0), ("newton", 1), ("coordinate", 1)]
)
def test_it_takes_fewer_steps_than_separate_fits(solver, l1_ratio, as_if_large):
    X, y = blobs(300, 100, 3, density=0.05)
    fits = path(sparse.csr_array(X), y, solver=solver, l1_ratio=l1_ratio)
    separate = [LinearClassifier(**clf.get_params()).fit(sparse.csr_array(X), y) for clf in fits]
    assert [clf.objective_ for clf in fits] == pytest.approx([clf.objective_ for clf in separate], rel=1e-4)
    assert sum(clf.n_iter_ for clf in fits) < sum(clf.n_iter_ for clf in separate)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize("convert", [np.array, torch.asarray])
def test_a_default_l1_path_starts_where_the_first_weight_comes_into_use(convert, l1_ratio, n_classes):
    X, y = blobs(200, 6, n_classes)
    fits = path(convert(X + 5), y, l1_ratio=l1_ratio)
    assert len(fits) == 20 and pytest.approx(1000) == fits[-1].C / fits[0].C
    assert np.abs(fits[0].coef_).max() < 1e-4 < np.abs(fits[1].coef_).max()


def test_the_fits_are_ordinary_classifiers():
    X, y = blobs(60, 3, 2, separation=5)
    frame, names = pd.DataFrame(X, columns=list("abc")), np.array(["no", "yes"])[y]
    *_, last = fits = path(frame, names, 3)
    assert len(fits) == 3 and last.feature_names_in_.tolist() == list("abc")
    assert last.score(frame, names) > 0.9


def test_a_fit_that_falls_short_warns_at_the_caller():
    with pytest.warns(ConvergenceWarning) as caught:
        path(*blobs(60, 3, 2), [1], max_iter=1)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "message"),
    [({"C": 1}, "C does not apply"), ({"Cs": [1, -1]}, "positive"), ({"Cs": []}, "Cs must")],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        path(*blobs(20, 2, 2), **options)
