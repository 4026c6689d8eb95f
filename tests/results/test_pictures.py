"""Heat maps, words as patches, mirrors, and finding photos in the wrong folder."""

import json

import numpy as np
import pytest
import transformers
from networks_sample import save_network
from pictures_sample import striped_set, write_folder
from PIL import Image

from hingeline import load, train
from hingeline.cli import main
from hingeline.features import Pixels
from hingeline.results.pictures import class_weights, heat_maps, score_grid, strongest_words, template

IMAGES, LABELS = striped_set(11, (24, 28))
RNG = np.random.default_rng(0)


def noise(count, side=24):
    return RNG.integers(90, 160, (count, side, side, 3), np.uint8)


def marked():
    """Noise, half of it with red stripes in the top right corner."""
    images = noise(24)
    images[12:, 2:11:3, 14:23] = 255, 0, 0
    return images, np.repeat(["plain", "striped"], 12)


def require_adding_up(model):
    examples = model.read(IMAGES)
    expected = class_weights(model, 1) @ examples.X[5]
    assert score_grid(model, examples.images, 5, 1).sum() == pytest.approx(expected, rel=2e-3, abs=1e-4)


@pytest.mark.parametrize(
    "features",
    [
        "pixels,color,hog",
        "words:n_words=6:pyramid=1+2",
        "words:n_words=6:descriptor=layered,color",
        "words:n_words=6:coding=triangle",
        "words:n_words=6:coding=hard",
        "words:n_words=4:descriptor=sift:size=32:pyramid=1+2",
        "convnet:epochs=2:width=2",
    ],
)
def test_a_heat_map_adds_up_to_the_score(features):
    require_adding_up(train(IMAGES, labels=LABELS, features=features, mirror=True, C=1))


@pytest.mark.parametrize("family", ["resnet", "convnext", "vit"])
def test_a_network_has_a_heat_map_if_it_pools_places(tmp_path, family):
    save_network(tmp_path, family)
    if family == "convnext":
        config = transformers.ConvNextConfig(num_stages=1, hidden_sizes=[8], depths=[1])
        transformers.ConvNextModel(config).save_pretrained(tmp_path)
    model = train(IMAGES, labels=LABELS, features=str(tmp_path), C=1)
    if family == "vit":
        assert heat_maps(model, model.read(IMAGES).images, 0, [0]) == []
    else:
        require_adding_up(model)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("features", ["hog:cell=4", "words:n_words=8", "color"])
def test_the_heat_is_where_the_evidence_is(features, mirror):
    images, labels = marked()
    model = train(images, labels=labels, features=features, mirror=mirror, C=1)
    grid = score_grid(model, model.read(images).images, 20, 1)
    down, across = np.unravel_index(grid.argmax(), grid.shape)
    assert down < 24 and across > 24
    for_plain, for_striped = map(np.asarray, heat_maps(model, model.read(images).images, 20, [0, 1], 48))
    assert for_striped[down, across].argmax() == 0 and for_plain[down, across].argmax() == 2


def test_a_word_is_shown_by_patches_of_the_photos():
    images, labels = marked()
    model = train(images, labels=labels, features="words:n_words=8", mirror=False, C=1)
    word = strongest_words(model, model.read(images, labels=labels), 1)[0]
    assert {(np.asarray(patch) == (255, 0, 0)).all(axis=2).any() for patch in word.patches} == {True}


def test_a_hog_template_is_bright_enough_to_read():
    picture = np.asarray(template(train(IMAGES, labels=LABELS, features="hog", C=0.01), 0))
    assert max(picture.shape) == 224 and (picture > 128).mean() > 0.02


def blobs(count):
    """Each class is a faint pattern, which faces either way."""
    patterns, labels = RNG.normal(0, 7, (4, 8, 8)), np.arange(count) % 4
    images = 128 + patterns[labels] + RNG.normal(0, 20, (count, 8, 8))
    return images.clip(0, 255).astype(np.uint8), labels


def test_mirrors_are_used_where_they_help_and_harm_no_class(tmp_path):
    images, labels = blobs(400)
    either_way = np.where(RNG.random((400, 1, 1)) < 0.5, images, images[:, :, ::-1])
    train(either_way, labels=labels, features="pixels", C=1).save(tmp_path / "model.hl")
    model = load(tmp_path / "model.hl")
    assert model.recipe.mirror
    np.testing.assert_allclose(
        *(model.decision_function(each) for each in (images, images[:, :, ::-1])), atol=1e-5
    )
    arrows = np.tile(np.linspace(60, 200, 8).astype(np.uint8), (20, 8, 1)) + RNG.integers(
        9, size=(20, 8, 8), dtype=np.uint8
    )
    handed = np.concatenate([either_way, arrows[:10], arrows[10:, :, ::-1]])
    assert not train(handed, labels=[*labels, *[4] * 10, *[5] * 10], features="pixels", C=1).recipe.mirror


def test_a_transformer_averages_with_the_mirror_image():
    expected = (IMAGES / 255 + IMAGES[:, :, ::-1] / 255).reshape(len(IMAGES), -1) / 2
    for images in (IMAGES, list(IMAGES), IMAGES / 255):
        np.testing.assert_allclose(Pixels(mirror=True).fit_transform(images), expected, atol=1e-6)


def test_explain_finds_wrong_labels_that_the_model_has_learnt_by_heart(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    images, labels = striped_set(12, (16, 16))
    labels[[0, 13, 26]] = labels[[13, 26, 0]]
    write_folder(tmp_path / "photos", images, labels)
    write_folder(tmp_path / "new", *striped_set(2, (16, 16), seed=1))
    assert main(["train", "photos", "-o", "model.hl", "-C", "1000", "--features", "words:n_words=40"]) == 0
    assert "hint" not in capsys.readouterr().err
    assert main(["explain", "model.hl", "photos", "-n", "3", "--json", "--heat-maps", "heat.png"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert sorted(each["ids"]["file"][-7:-4] for each in found["examples"]) == ["000", "013", "026"]
    assert found["held_out"] and all(each["predicted"] != each["label"] for each in found["examples"])
    assert found["total"] == pytest.approx(load("model.hl").fitted.objective, rel=1e-3)
    with Image.open("heat.png") as sheet:
        assert sheet.width > 1000
    assert main(["explain", "model.hl", "new", "--json"]) == 0
    assert not json.loads(capsys.readouterr().out)["held_out"]


def test_default_features_end_with_a_hint_and_a_weak_model_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "photos", noise(12, 16), ["a", "b"] * 6)
    assert main(["train", "photos", "-o", "model.hl", "-C", "1"]) == 0
    assert capsys.readouterr().err.count("facebook/dinov2-small") == 1
    assert main(["explain", "model.hl", "photos"]) == 0
    assert "hard, not mislabelled" in capsys.readouterr().err
