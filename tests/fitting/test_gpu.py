"""Skipped without a GPU. `test_devices.py` runs the same code on a processor."""

import json

import numpy as np
import pytest
import torch
from networks_sample import save_network
from oracle import blobs
from pictures_sample import striped_set
from spread import PROBLEMS, assert_as_in_memory, assert_tuned_as_in_memory, sorted_blobs

from hingeline import InputError, LinearClassifier, load, train
from hingeline.cli import main
from hingeline.features import Backbone, ConvNet

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["torch", "cupy"])
def send(request):
    if request.param == "cupy":
        return pytest.importorskip("cupy").asarray
    return lambda values: torch.asarray(values, device="cuda")


@pytest.mark.parametrize("shape", [(240, 5, 2), (240, 5, 3), (600, 12, 33)], ids=str)
@pytest.mark.parametrize("options", PROBLEMS, ids=lambda options: options["loss"])
def test_every_loss_is_fitted_on_the_gpu(send, options, shape):
    X, y = blobs(*shape, separation=0.5)
    weights = 1.0 + np.arange(len(y)) % 3
    clf = LinearClassifier(C=0.01, **options).fit(send(X.astype("f4")), send(y), send(weights))
    assert_as_in_memory(clf, X, y, weights)
    np.testing.assert_allclose(clf.decision_function(send(X)), clf.decision_function(X), atol=1e-12)
    assert clf.score(send(X), send(y), send(weights)) == clf.score(X, y, weights)


@pytest.mark.parametrize("dtype", ["f2", "f8", "u1", "i8", "?"])
def test_every_real_type(send, dtype):
    X, y = sorted_blobs()
    X = (X > 0 if dtype == "?" else X + 9).astype(dtype)
    clf = LinearClassifier().fit(send(X), y)
    assert_as_in_memory(clf, X, y)
    np.testing.assert_allclose(clf.predict_proba(send(X)), clf.predict_proba(X), atol=1e-12)


def test_a_start_from_a_sample_and_a_sketch(send):
    tall, wide = blobs(60_000, 5, 2, separation=0.3), blobs(900, 1200, 2, separation=0.1)
    wide[0][:] += 3 * wide[0][:, :1]
    for X, y in (tall, wide):
        assert_as_in_memory(LinearClassifier(C=0.1).fit(send(X), y), X, y)


def test_tuning(send):
    assert_tuned_as_in_memory(send)


def test_a_bad_value_is_named(send):
    X, y = sorted_blobs()
    X[7, 2] = np.nan
    with pytest.raises(InputError, match="NaN in row 7, column 2"):
        LinearClassifier().fit(send(X), y)


@pytest.mark.parametrize("precision", ["highest", "high"])
def test_the_callers_precision_neither_spoils_the_proof_nor_is_changed(precision):
    X, y = blobs(3000, 64, 8, separation=0.3)
    tensor = torch.asarray(X, device="cuda").bfloat16()
    torch.set_float32_matmul_precision(precision)
    try:
        with torch.autocast("cuda"):
            clf = LinearClassifier().fit(tensor, y)
        assert torch.get_float32_matmul_precision() == precision
    finally:
        torch.set_float32_matmul_precision("highest")
    assert_as_in_memory(clf, tensor.double().cpu().numpy(), y)


def test_the_command_line(tmp_path, capsys):
    X, y = sorted_blobs()
    np.savez(tmp_path / "data.npz", X=X, y=y)
    paths = [str(tmp_path / "data.npz"), "-o", str(tmp_path / "model.hl")]
    assert main(["train", *paths, "-C", "1", "--device", "cuda", "--json"]) == 0
    best = LinearClassifier().fit(X, y).objective_
    assert json.loads(capsys.readouterr().out)["objective"] == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("family", ["vit", "resnet"])
def test_a_backbone_gives_the_processors_features(tmp_path, family):
    save_network(tmp_path, family)
    images, _ = striped_set(12, (16, 20))
    there, here = (Backbone(str(tmp_path), device=name).fit_transform(images) for name in ("cuda", None))
    np.testing.assert_allclose(there, here, atol=2e-5 * np.abs(here).max())


def test_a_convnet_gives_the_processors_features():
    images, labels = striped_set(12, (16, 20))
    network = ConvNet(epochs=5, device="cuda").fit(images, labels)
    there, here = network.transform(images), network.set_params(device=None).transform(images)
    np.testing.assert_allclose(there, here, atol=2e-5 * np.abs(here).max())


def test_a_model_from_the_gpu_predicts_on_a_processor(tmp_path):
    images, labels = striped_set(12, (16, 20))
    train(images, labels=labels, features="convnet:epochs=10:width=4", device="cuda").save(tmp_path / "m.hl")
    new_images, new_labels = striped_set(4, (16, 20), seed=1)
    assert (load(tmp_path / "m.hl").predict(new_images) == new_labels).mean() > 0.9
