"""Sentence encoders, on tiny networks with random weights."""

import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from networks_sample import save_bert
from sklearn.pipeline import make_pipeline, make_union
from texts_sample import reviews

from hingeline import InputError, LinearClassifier, load, train
from hingeline.features import Ngrams, SentenceEncoder, to_model
from hingeline.features.cache import feature_cache
from hingeline.recipes.text import TextRecipe

TEXTS, LABELS = reviews(40)
VARIED = ["dull", "", *TEXTS[:4], "dull", "very " * 30]
MOST_TOKENS = 14


def save_encoder(folder, pooling=None, steps=(), seed=0):
    """Gives each text's states, worked out one text at a time."""
    network, tokeniser = save_bert(folder, TEXTS, seed)
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": MOST_TOKENS}))
    if pooling:
        (folder / "Pooling").mkdir(exist_ok=True)
        (folder / "Pooling/config.json").write_text(json.dumps(pooling))
        modules = [("Transformer", ""), *((name, name) for name in ("Pooling", *steps))]
        listed = [{"type": f"sentence_transformers.models.{name}", "path": path} for name, path in modules]
        (folder / "modules.json").write_text(json.dumps(listed))
    inputs = [
        tokeniser(text, truncation=True, max_length=MOST_TOKENS, return_tensors="pt") for text in VARIED
    ]
    return [network(**each).last_hidden_state[0].detach().numpy() for each in inputs]


@pytest.mark.parametrize(
    ("pooling", "pooled"),
    [
        (None, lambda states: states.mean(axis=0)),
        (
            {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True},
            lambda s: [*s[0], *s.max(axis=0)],
        ),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode": ["weightedmean"]}, lambda s: np.average(s, 0, np.arange(len(s)) + 1)),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda s: s.sum(axis=0) / len(s) ** 0.5),
    ],
)
def test_each_pooling_is_unchanged_by_batching(tmp_path, pooling, pooled):
    expected = [pooled(states) for states in save_encoder(tmp_path, pooling)]
    np.testing.assert_allclose(SentenceEncoder(tmp_path).fit_transform(VARIED), expected, atol=2e-5)


def test_a_dense_layer_and_normalisation(tmp_path):
    states = save_encoder(tmp_path, {"pooling_mode": "cls"}, ["Dense", "Normalize"])
    weight, dense = torch.randn(5, 12), tmp_path / "Dense"
    dense.mkdir()
    config = {"in_features": 12, "out_features": 5, "bias": False, "activation_function": "torch.nn.Tanh"}
    (dense / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="Dense has no safetensors weights"):
        SentenceEncoder(tmp_path).fit(VARIED)
    safetensors.torch.save_file({"linear.weight": weight}, dense / "model.safetensors")
    expected = np.tanh([weight.numpy() @ each[0] for each in states])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(SentenceEncoder(tmp_path).fit_transform(VARIED), expected, atol=2e-5)


def test_an_unknown_step_is_refused(tmp_path):
    save_encoder(tmp_path, {"pooling_mode": "mean"}, ["Custom"])
    with pytest.raises(InputError, match="cannot be loaded as a sentence encoder: its step Custom"):
        SentenceEncoder(tmp_path).fit(VARIED)


@pytest.mark.parametrize("change", [{"seed": 1}, {"pooling": {"pooling_mode": "cls"}}], ids=str)
def test_joined_with_ngrams_and_saved(tmp_path, change):
    save_encoder(folder := tmp_path / "encoder")
    model = train(TEXTS, labels=LABELS, features=f"{folder},ngrams:weighting=ratio", C=100)
    model.save(tmp_path / "m")
    np.testing.assert_allclose(np.linalg.norm(model.read(TEXTS).X[:, :12].toarray(), axis=1), 1, atol=1e-6)
    assert load(tmp_path / "m").predict(TEXTS).tolist() == LABELS.tolist()
    assert model.predict(TEXTS[:1]).tolist() == ["good"]
    save_encoder(folder, **change)
    with pytest.raises(InputError, match="have changed since"):
        load(tmp_path / "m").predict(TEXTS)


def test_a_union_becomes_a_model(tmp_path):
    save_encoder(tmp_path)
    pipeline = make_pipeline(make_union(Ngrams(), SentenceEncoder(tmp_path)), LinearClassifier()).fit(
        TEXTS, LABELS
    )
    to_model(pipeline).save(tmp_path / "m")
    np.testing.assert_allclose(
        load(tmp_path / "m").decision_function(TEXTS), pipeline.decision_function(TEXTS), atol=1e-5
    )


def test_only_new_texts_are_encoded_again(tmp_path, monkeypatch):
    monkeypatch.setenv("HINGELINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HINGELINE_CACHE_MB", raising=False)

    def encoded(texts, is_cached=True):
        totals = [0]
        with feature_cache(is_cached):
            options = {"features": str(tmp_path / "net"), "progress": lambda *told: totals.append(told[2])}
            return TextRecipe.learn(texts, **options)[1].X, totals[-1]

    save_encoder(tmp_path / "net", {"pooling_mode": "mean"})
    encoded(TEXTS)
    X, count = encoded(texts := ["a new one", *TEXTS[::-1]])
    np.testing.assert_allclose(X, encoded(texts, False)[0], atol=1e-5)
    assert count == 1
    (tmp_path / "net/Pooling/config.json").write_text(json.dumps({"pooling_mode": "max"}))
    np.testing.assert_allclose(encoded(texts)[0], encoded(texts, False)[0], atol=1e-5)


def test_a_model_can_carry_its_encoder(tmp_path):
    save_encoder(tmp_path / "net", {"pooling_mode": "max"})
    model = train(TEXTS, labels=LABELS, features=f"{tmp_path / 'net'}:carry=true", C=1)
    model.save(tmp_path / "model.hl")
    shutil.rmtree(tmp_path / "net")
    np.testing.assert_array_equal(
        *(each.decision_function(VARIED) for each in (load(tmp_path / "model.hl"), model))
    )
