"""Scores, labels and probabilities from a model, for every kind of matrix."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models import identity_model
from scipy import sparse, special

from hingeline import InputError
from hingeline.model.predicting import (
    decision_scores,
    predicted_indices,
    predicted_probabilities,
    predicted_rows,
    probabilities,
)
from hingeline.recipes.base import Examples
from hingeline.recipes.matrix import MatrixRecipe


@pytest.mark.parametrize("n_rows", [0, 1, 3, 6000])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_scores_are_the_float64_product(n_rows, form, dtype):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((n_rows, 400)) < 0.02, 201, 0).astype(dtype)
    coef, intercept = rng.normal(size=(3, 400)), rng.normal(size=3)
    scores = decision_scores(form(X), coef, intercept)
    np.testing.assert_allclose(scores, X.astype(float) @ coef.T + intercept, atol=1e-10, strict=True)


def test_large_sparse_data_is_scored_in_blocks():
    X = sparse.random_array((6001, 500), density=0.2, rng=0, format="csr")
    coef = np.random.default_rng(0).normal(size=(20, 500))
    np.testing.assert_allclose(decision_scores(X, coef, np.ones(20), n_jobs=2), X @ coef.T + 1)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [5, 2**20])
def test_a_value_that_is_not_finite_is_located_even_under_a_zero_weight(bad, form, n_rows):
    X = np.zeros((n_rows, 2))
    X[3, 1] = bad
    with pytest.raises(InputError, match=r"X\[3\]"):
        decision_scores(form(X), np.array([[1.0, 0.0]]), np.zeros(1))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize(("n_rows", "n_outputs"), [(60_001, 1), (30_001, 7), (3001, 300)])
def test_many_rows_get_the_classes_and_probabilities_of_their_scores(form, n_rows, n_outputs):
    rng = np.random.default_rng(0)
    X, coef = rng.random((n_rows, 50), np.float32), rng.normal(size=(n_outputs, 50))
    intercept = -coef.sum(axis=1) / 2
    fitted = replace(identity_model().fitted, coef=coef, intercept=intercept, sharpness=0.5)
    scores = X @ coef.T + intercept
    logits = np.hstack([0 * scores, scores]) if n_outputs == 1 else scores
    np.testing.assert_array_equal(predicted_rows(form(X), coef, intercept, n_jobs=2), logits.argmax(axis=1))
    np.testing.assert_allclose(predicted_probabilities(form(X), fitted), special.softmax(logits / 2, axis=1))


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize(
    ("x_size", "w_size"), [(1, 1), (1e-25, 1e15), (1e15, 1e-44), (1e25, 1e25), (1, 1e45)]
)
def test_float32_rows_get_the_classes_of_float64_however_close(n_outputs, x_size, w_size):
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(5000, 32)) * x_size, 2).astype(np.float32)
    shared = rng.normal(size=32)  # cancels between X's two halves, and leaves less than float32 can see
    coef = (np.r_[shared, -shared] + 1e-7 * rng.normal(size=(n_outputs, 64))) * w_size
    found = predicted_rows(X, coef, np.zeros(n_outputs))
    np.testing.assert_array_equal(found, predicted_indices(X.astype(float) @ coef.T))


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_late_bad_value_in_float32_rows_is_located(bad):
    X = np.ones((50_000, 64), np.float32)
    X[40_001, 5] = bad
    with pytest.raises(InputError, match=r"X\[40001\]"):
        predicted_rows(X, np.eye(3, 64), np.arange(3.0))


def test_weights_that_a_user_set_as_integers_do_not_round_the_rows():
    assert decision_scores(np.array([[0.5, 0.25]]), np.array([[1, 2]]), np.zeros(1)) == 1


def test_two_classes():
    model = identity_model(("no", "yes"), sharpness=2.0)
    X = [[0, np.log(3) / 2], [1e4, 0], [0, 0]]
    assert model.predict(X).tolist() == ["yes", "no", "no"]
    assert model.decision_function(X).shape == (3,)
    np.testing.assert_allclose(model.predict_proba(X), [[0.25, 0.75], [1, 0], [0.5, 0.5]])


@pytest.mark.parametrize("scores", [[[1e-20], [-1e-20]], [[0, 1e-20, 0], [1e4, -1e4, 0]]])
def test_the_likeliest_class_is_the_predicted_one_despite_rounding(scores):
    scores = np.array(scores)
    result = probabilities(scores, identity_model().fitted)
    assert result.argmax(axis=1).tolist() == predicted_indices(scores).tolist() == [1, 0]
    np.testing.assert_allclose(result.sum(axis=1), 1)


def test_an_uncalibrated_svm_has_no_probabilities():
    with pytest.raises(InputError, match="no probabilities"):
        identity_model(sharpness=None).predict_proba(np.eye(3))


def test_unreadable_rows_are_masked():
    assert identity_model().predict(Examples(np.eye(3), unreadable={1: "empty"})).tolist() == ["a", None, "c"]


def test_frames_are_matched_by_name():
    model = identity_model(recipe=MatrixRecipe(3, ["x", "y", "z"]))
    frame = pd.DataFrame({"z": [9.5], "note": ["hi"], "x": [True], "y": [2]})
    assert model.decision_function(frame).tolist() == [[1, 2, 9.5]]
    with pytest.raises(InputError, match=r"lacks 1 column.*'y'"):
        model.predict(frame.drop(columns="y"))


def test_a_model_from_a_frame_reads_the_same_columns_from_a_file(tmp_path):
    model, path = identity_model(recipe=MatrixRecipe(3, ["x", "y", "z"])), tmp_path / "data.csv"
    path.write_text("z,note,x,y\n9.5,hi,1,2\n0,ho,3,-1\n")
    assert model.decision_function(path).tolist() == [[1, 2, 9.5], [3, -1, 0]]
    unnamed = tmp_path / "bare.csv"
    unnamed.write_text("1,2,9.5\n3,-1,0\n")
    assert identity_model().decision_function(unnamed).tolist() == [[1, 2, 9.5], [3, -1, 0]]
    path.write_text("z,note,x,y\n9.5,hi,1,2\n0,ho,,-1\n")
    with pytest.raises(InputError, match="column 'x', data row 2"):
        model.predict(path)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.eye(2), "2 columns"),
        ([1, 2, 3], "shaped"),
        ([["a"] * 3], "real numbers"),
        ([[1], [1, 2]], "matrix"),
    ],
)
def test_the_wrong_matrix(X, cause):
    with pytest.raises(InputError, match=cause):
        identity_model().predict(X)


def test_a_model_from_an_array_never_guesses_a_files_index_base(tmp_path):
    model, path = identity_model(recipe=MatrixRecipe(3)), tmp_path / "data.svm"
    for content, expected in (("0:1\n2:1\n", ["a", "c"]), ("3:1\n2:1\n", ["c", "b"])):
        path.write_text(content)
        assert model.predict(str(path)).tolist() == expected
    path.write_text("1:1\n2:1\n")
    with pytest.raises(InputError, match="start at 0 or 1"):
        model.predict(path)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e4, 1), (0, 7), (0, 20)])
def test_probabilities_of_float32_rows_in_many_classes_are_as_exact_as_the_rows(offset, scale):
    rng = np.random.default_rng(0)
    X, coef = (offset + rng.normal(size=(4200, 64))).astype(np.float32), rng.normal(0, 0.1 * scale, (100, 64))
    coef -= coef.mean(axis=1, keepdims=True)
    coef[1] = coef[0] + 1e-9 * rng.normal(size=64)
    fitted = replace(identity_model().fitted, coef=coef, intercept=np.zeros(100), sharpness=1.0)
    found, scores = predicted_probabilities(X, fitted), X.astype(float) @ coef.T
    np.testing.assert_allclose(found, special.softmax(scores, axis=1), rtol=3e-5)
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-13)
    np.testing.assert_array_equal(found.argmax(axis=1), scores.argmax(axis=1))
