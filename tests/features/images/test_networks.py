"""The two networks, tiny and built on the spot."""

import json
import pickle
import sys

import numpy as np
import pytest
import torch
from networks_sample import PROCESSOR, save_network
from pictures_sample import striped_set
from PIL import Image

from hingeline import InputError, load
from hingeline.errors import MissingExtraError
from hingeline.features import Backbone, ConvNet
from hingeline.recipes.image import ImageRecipe
from hingeline.training import train

IMAGES, LABELS = striped_set(12, (16, 20))
NEW_IMAGES, NEW_LABELS = striped_set(4, (16, 20), seed=1)


@pytest.mark.parametrize("family", ["vit", "resnet"])
def test_backbone_gives_what_the_networks_own_classifier_sees(tmp_path, family):
    network, seen = save_network(tmp_path, family), []
    network.classifier.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1)))
    small = np.array([Image.fromarray(image).resize((16, 16), Image.Resampling.BILINEAR) for image in IMAGES])
    with torch.no_grad():
        network(torch.tensor(small).permute(0, 3, 1, 2) / 127.5 - 1)
    backbone = pickle.loads(pickle.dumps(Backbone(str(tmp_path)).fit(IMAGES)))
    np.testing.assert_allclose(backbone.transform(IMAGES), seen[0], atol=1e-4)
    assert np.isfinite(backbone.transform([IMAGES[0, :1, :1, 0], np.zeros((1, 5000), np.uint8)])).all()


@pytest.mark.parametrize("change", ["weights", "preprocessing"])
def test_a_changed_network_is_noticed(tmp_path, change):
    save_network(tmp_path / "net")
    train(IMAGES, labels=LABELS, features=[str(tmp_path / "net")], C=100).save(tmp_path / "model.hl")
    assert (load(tmp_path / "model.hl").predict(IMAGES) == LABELS).mean() > 0.9
    if change == "weights":
        save_network(tmp_path / "net", seed=1)
    else:
        (tmp_path / "net/preprocessor_config.json").write_text(
            json.dumps(PROCESSOR | {"image_mean": [0, 0, 0]})
        )
    with pytest.raises(InputError, match="have changed since"):
        load(tmp_path / "model.hl").predict(IMAGES)


def test_code_and_pickles_in_a_networks_folder_are_refused(tmp_path):
    network = save_network(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "aside")
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        Backbone(str(tmp_path)).fit(IMAGES)
    (tmp_path / "aside").rename(tmp_path / "model.safetensors")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="cannot be loaded"):
        Backbone(str(tmp_path)).fit(IMAGES)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("transformer", [Backbone("a/b"), ConvNet()], ids=repr)
def test_a_missing_extra_gives_its_install_command(monkeypatch, transformer):
    for module in ("networks", "pretrained", "images.pretrained", "images.convnet_torch"):
        monkeypatch.delitem(sys.modules, f"hingeline.features.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"\[torch\]"):
        transformer.fit(IMAGES, LABELS)


def spread_between_classes(X):
    means = np.array([X[label == NEW_LABELS].mean(axis=0) for label in np.unique(NEW_LABELS)])
    return means.var(axis=0).sum() / X.var(axis=0).sum()


@pytest.mark.parametrize("loss", ["softmax", "hinge", "squared_hinge", "crammer_singer"])
def test_each_loss_teaches_the_convnet_the_classes(loss):
    options = {"epochs": 30, "width": 4, "loss": loss, "n_jobs": 1, "precision": "float32"}
    grey, new = IMAGES[..., 0] // 2 + IMAGES[..., 1] // 2, NEW_IMAGES[..., 0] // 2 + NEW_IMAGES[..., 1] // 2
    taught = ConvNet(**options).fit(grey, LABELS).transform(new)
    misled = ConvNet(**options).fit(grey, np.arange(36) % 3).transform(new)
    assert spread_between_classes(taught) > spread_between_classes(misled) + 0.1


def test_a_convnet_is_saved_whole_and_repeats(tmp_path):
    for name in ("a.hl", "b.hl"):
        model = train(IMAGES, labels=LABELS, features="convnet:epochs=10:width=4:flip=true", C=1, n_jobs=1)
        model.save(tmp_path / name)
    assert (tmp_path / "a.hl").read_bytes() == (tmp_path / "b.hl").read_bytes()
    assert load(tmp_path / "a.hl").predict(NEW_IMAGES).tolist() == NEW_LABELS.tolist()


def test_the_convnet_never_sees_the_rows_that_tuning_validates_on():
    options = {"labels": LABELS, "features": "convnet:epochs=1:width=2", "n_jobs": 1}
    recipe, examples = ImageRecipe.learn(IMAGES, **options)
    assert set(LABELS[examples.held_out]) == set(LABELS)
    altered = IMAGES.copy()
    altered[examples.held_out] = 0
    np.testing.assert_array_equal(
        ImageRecipe.learn(altered, **options)[0].extractors[0].weights, recipe.extractors[0].weights
    )


def test_convnet_errors():
    with pytest.raises(InputError, match="learns from labels"):
        ConvNet().fit(IMAGES)
    with pytest.raises(InputError, match="device 'abacus'"):
        ConvNet(device="abacus").fit(IMAGES, LABELS)
