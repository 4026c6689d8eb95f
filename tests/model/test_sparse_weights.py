"""Weights that are mostly 0 take little room in the file, and come back exactly."""

from dataclasses import replace

import numpy as np
import pytest
from models import identity_model
from safetensors.numpy import load_file
from scipy import sparse

from hingeline import InputError, load
from hingeline.model import Model, file
from hingeline.model.weights import weights_state
from hingeline.recipes.matrix import MatrixRecipe


def model_of(coef, **more):
    n_outputs = coef.shape[0]
    classes, intercept = np.arange(max(2, n_outputs)), np.zeros(n_outputs)
    fitted = replace(identity_model().fitted, coef=coef, classes=classes, intercept=intercept, **more)
    return Model(fitted, MatrixRecipe(coef.shape[1]))


@pytest.mark.parametrize(("shape", "density"), [((1, 50_000), 0.01), ((300, 200), 0.05), ((3, 9000), 0)])
def test_an_l1_model_is_small_and_opens_whole(shape, density, tmp_path):
    coef = sparse.random_array(shape, density=density, rng=0).toarray()
    model_of(coef).save(path := tmp_path / "m.hl")
    assert path.stat().st_size < coef.nbytes / 8
    assert np.array_equal(load(path).fitted.coef, coef)
    tensors = load_file(path)  # as docs/model-format.md does
    rebuilt = np.zeros(tensors["coef.shape"])
    rebuilt[tensors["coef.outputs"], np.repeat(tensors["coef.features"], tensors["coef.lengths"])] = tensors[
        "coef.values"
    ]
    assert np.array_equal(rebuilt, coef)


@pytest.mark.parametrize("tag_form", [None, "lists"])
def test_inconsistent_weights_with_a_sound_checksum_are_refused_or_harmless(tag_form, tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MOST_DENSE_WEIGHTS", 0)
    model = model_of(sparse.random_array((5, 2000), density=0.01, rng=0).toarray(), tag_form=tag_form)
    random, n_refused = np.random.default_rng(0), 0
    for _ in range(120):
        arrays = weights_state(model.fitted.coef)
        name = random.choice(list(arrays))
        spoilt = arrays[name].astype(random.choice([arrays[name].dtype, np.int64, np.uint64, np.float32]))
        spoilt[random.integers(len(spoilt))] = np.array(random.choice([0, 5, 2000, 2**40, -1])).astype(
            spoilt.dtype
        )
        arrays[name] = [spoilt, spoilt, spoilt[1:], spoilt[None]][random.integers(4)]
        monkeypatch.setattr(file, "weights_state", lambda _, arrays=arrays: arrays)
        model.save(tmp_path / "m.hl")
        try:
            opened = load(tmp_path / "m.hl")
        except InputError:
            n_refused += 1
            continue
        coef = opened.fitted.weights_of(np.arange(5))
        np.testing.assert_allclose(
            opened.decision_function(np.ones((1, 2000)))[0], coef.sum(axis=1), rtol=1e-6
        )
    assert 60 < n_refused < 120
