"""Networks of other families, and models that move."""

import json
import shutil
import sys

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from networks_sample import PROCESSOR, save_network
from pictures_sample import striped_set
from PIL import Image

from hingeline import InputError, load, train
from hingeline.errors import MissingExtraError
from hingeline.features import Backbone
from hingeline.recipes.image import ImageRecipe

IMAGES, LABELS = striped_set(3, (16, 16))
INPUTS = torch.tensor(IMAGES).permute(0, 3, 1, 2) / 127.5 - 1
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
SIZES |= {"image_size": 16, "patch_size": 8}


def saved(folder, network, processor=PROCESSOR):
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return network.eval()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Publishes a network as me/net in a hub cache of its own, with the hub itself switched off."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    def publish(seed):
        repository, commit = tmp_path / "hub/models--me--net", str(seed) * 40
        save_network(repository / "snapshots" / commit, seed=seed)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(commit)

    return publish


def trained(features, path):
    model = train(IMAGES, labels=LABELS, features=[features], C=1)
    model.save(path)
    return model.decision_function(IMAGES)


def test_new_weights_upstream_do_not_strand_a_model(hub, tmp_path):
    hub(1)
    scores = trained("me/net", tmp_path / "model.hl")
    hub(2)
    model = load(tmp_path / "model.hl")
    assert "revision 111111111111" in model.recipe.describe()[0]
    np.testing.assert_array_equal(model.decision_function(IMAGES), scores)
    np.testing.assert_array_equal(trained(f"me/net:revision={'1' * 40}", tmp_path / "again.hl"), scores)
    values, arrays = model.recipe.to_state()
    del values["extractors"][0]["values"]["revision"]  # as in format 1
    np.testing.assert_array_equal(
        ImageRecipe.from_state(values, arrays).apply(IMAGES).X, model.read(IMAGES).X
    )


def test_offline_with_an_empty_cache_only_a_carried_network_predicts(hub, tmp_path):
    hub(1)
    trained("me/net", tmp_path / "named.hl")
    scores = trained("me/net:carry=true", tmp_path / "carrying.hl")
    shutil.rmtree(tmp_path / "hub")
    np.testing.assert_array_equal(load(tmp_path / "carrying.hl").decision_function(IMAGES), scores)
    with pytest.raises(InputError, match=r"me/net: is not in this computer's Hugging Face cache.*carry=true"):
        load(tmp_path / "named.hl").predict(IMAGES)


def test_a_folder_that_moves_with_the_model_is_found(tmp_path):
    save_network(tmp_path / "old/nets/vit")
    scores = trained(str(tmp_path / "old/nets/vit"), tmp_path / "old/model.hl")
    (tmp_path / "old").rename(tmp_path / "new")
    np.testing.assert_array_equal(load(tmp_path / "new/model.hl").decision_function(IMAGES), scores)
    shutil.rmtree(tmp_path / "new/nets")
    with pytest.raises(InputError, match="the network's folder is gone"):
        load(tmp_path / "new/model.hl").predict(IMAGES)


@pytest.mark.parametrize("name", ["../config.json", "1_/../../config.json", "/config.json", "own.py"])
def test_a_model_carries_only_a_networks_own_files(tmp_path, name):
    save_network(tmp_path)
    (tmp_path / "notes.json").write_text("{}")
    values, arrays = ImageRecipe.learn(IMAGES, features=f"{tmp_path}:carry=true")[0].to_state()
    names = values["extractors"][0]["values"]["file_names"]
    assert names == ["config.json", "model.safetensors", "preprocessor_config.json"]
    names[0] = name
    with pytest.raises(InputError, match="carries is damaged"):
        ImageRecipe.from_state(values, arrays)


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    network = saved(tmp_path, transformers.ViTMAEModel(transformers.ViTMAEConfig(**SIZES)))
    network.config.mask_ratio, backbone = 0.0, Backbone(str(tmp_path)).fit(IMAGES)
    np.testing.assert_array_equal(backbone.transform(IMAGES), backbone.transform(IMAGES))
    np.testing.assert_allclose(backbone.transform(IMAGES), network(INPUTS)[0][:, 0].detach(), atol=1e-4)


@pytest.mark.parametrize("family", ["Siglip", "CLIP"])
def test_a_fine_tuned_half_gives_what_its_classifier_sees(tmp_path, family):
    text = {name: SIZES[name] for name in list(SIZES)[:4]} | {
        "vocab_size": 8,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    config = getattr(transformers, f"{family}Config")(vision_config=SIZES, text_config=text)
    network, seen = saved(tmp_path, getattr(transformers, f"{family}ForImageClassification")(config)), []
    network.classifier.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach()))
    network(INPUTS)
    np.testing.assert_allclose(Backbone(str(tmp_path)).fit_transform(IMAGES), seen[0], atol=1e-4)


def test_dinov3_needs_no_torchvision(tmp_path):
    processor = {
        "image_processor_type": "DINOv3ViTImageProcessorFast",
        "size": PROCESSOR["size"],
        "crop_size": None,
    }
    network = saved(tmp_path, transformers.DINOv3ViTModel(transformers.DINOv3ViTConfig(**SIZES)), processor)
    wide = striped_set(1, (20, 40))[0]
    small = np.array([Image.fromarray(image).resize((16, 16), Image.Resampling.BILINEAR) for image in wide])
    inputs = torch.tensor((small / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(0, 3, 1, 2)
    expected = network(inputs.float()).pooler_output.detach()
    np.testing.assert_allclose(Backbone(str(tmp_path)).fit_transform(wide), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("architecture", "error", "message"),
    [
        ("resnet18", MissingExtraError, r"pip install .*\[timm\]"),
        ("hf-hub:a/b", InputError, "another repository"),
    ],
)
def test_what_a_timm_network_lacks_is_named(tmp_path, monkeypatch, architecture, error, message):
    monkeypatch.setitem(sys.modules, "timm", None)
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text(json.dumps({"architecture": architecture, "pretrained_cfg": {}}))
    with pytest.raises(error, match=message):
        Backbone(str(tmp_path)).fit(IMAGES)
