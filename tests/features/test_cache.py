"""Features are extracted once, and never served stale."""

import errno
import os

import numpy as np
import pytest
from networks_sample import save_network
from pictures_sample import striped_set, write_folder
from PIL import Image

from hingeline import load, train
from hingeline.features.cache import FeatureCache, digest, feature_cache
from hingeline.features.images import extraction
from hingeline.features.images.backbone import BackboneExtractor
from hingeline.recipes.image import ImageRecipe

IMAGES, LABELS = striped_set(4, (16, 20))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HINGELINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HINGELINE_CACHE_MB", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "photos", IMAGES, LABELS, ".bmp")


def learn(data, features="hog,color", is_cached=True, **options):
    """The features, and how many images had to be extracted."""
    totals = {}

    def note(stage, done, total):
        totals[stage] = total

    with feature_cache(is_cached):
        examples = ImageRecipe.learn(data, features=features, progress=note, n_jobs=1, **options)[1]
    return examples.X, sum(totals.values())


@pytest.mark.parametrize("features", ["hog,color", "words:n_words=4", "convnet:epochs=1:width=2"])
def test_a_second_run_learns_and_extracts_nothing(folder, features):
    fresh, _ = learn(folder, features, False, mirror=True)
    (first, work), (second, more) = (learn(folder, features, mirror=True) for _ in range(2))
    np.testing.assert_array_equal([first, second], [fresh, fresh])
    assert work >= 12 and more == 0


def test_only_a_changed_photo_is_extracted_again(folder):
    learn(folder)
    before = (path := folder / "down/005.bmp").stat()
    Image.fromarray(255 - IMAGES[5]).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "down/004.bmp").rename(folder / "slanted/renamed.bmp")
    X, work = learn(folder)
    np.testing.assert_array_equal(X, learn(folder, is_cached=False)[0])
    assert path.stat().st_size == before.st_size and work == 1


@pytest.mark.parametrize("held_bytes", [0, 100_000])
def test_a_photo_that_changes_while_it_is_read_is_not_kept(folder, monkeypatch, held_bytes):
    monkeypatch.setattr("hingeline.features.images.identity._HELD_BYTES", held_bytes)
    path, load_batches = folder / "down/005.bmp", extraction.load_batches
    original = path.read_bytes()

    def interrupted(*arguments):
        Image.fromarray(IMAGES[0, :9]).save(path)
        return load_batches(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(extraction, "load_batches", interrupted)
        learn(folder)
    path.write_bytes(original)
    np.testing.assert_array_equal(learn(folder)[0], learn(folder, is_cached=False)[0])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"features": "hog:interpolate=true"}, {"features": "hog:interpolate=false"}),
        ({"features": "words:n_words=4"}, {"features": "words:n_words=4:random_state=1"}),
        ({"features": "words:n_words=4"}, {"features": "words:n_words=4", "bgr": True}),
        (
            {"features": "convnet:epochs=1:width=2"},
            {"features": "convnet:epochs=1:width=2", "labels": LABELS[::-1]},
        ),
    ],
)
def test_a_changed_option_is_not_served_stale(folder, first, second):
    data = folder if "hog" in first["features"] else IMAGES
    old, new = (learn(data, **{"labels": LABELS} | options)[0] for options in (first, second))
    np.testing.assert_array_equal(new, learn(data, is_cached=False, **{"labels": LABELS} | second)[0])
    assert not np.array_equal(old, new)


def test_a_cached_network_is_not_even_loaded_until_it_changes(folder, tmp_path, monkeypatch):
    save_network(net := tmp_path / "net")
    (folder / "down/bad.png").write_bytes(b"?")
    old, _ = learn(folder, str(net))
    with monkeypatch.context() as patch:
        patch.setattr(BackboneExtractor, "load", pytest.fail)
        np.testing.assert_array_equal(learn(folder, str(net))[0], old)
    save_network(net, seed=1)
    assert not np.allclose(learn(folder, str(net))[0], old)


def test_an_interrupted_run_keeps_what_it_had_done(folder, monkeypatch):
    def stop(stage, done, total):
        if done >= 8:
            raise KeyboardInterrupt

    monkeypatch.setattr("hingeline.features.images.frames._BATCH_PIXELS", 4 * 16 * 20)
    with pytest.raises(KeyboardInterrupt), feature_cache():
        ImageRecipe.learn(folder, features="pixels", progress=stop, n_jobs=1)
    assert learn(folder, "pixels")[1] == 4


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-50], lambda content: content[:900] + b"????" + content[904:]]
)
def test_a_damaged_entry_is_extracted_again(folder, cache, damage):
    X, _ = learn(folder, "pixels")
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    again, work = learn(folder, "pixels")
    assert work == 12 and np.array_equal(again, X)


def test_a_full_disk_costs_only_the_cache(folder, cache, monkeypatch):
    def full(*arguments, **arrays):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    with pytest.warns(UserWarning, match="not cached: No space left") as warned:
        X, _ = learn(folder)
    assert len(warned) == 1 and not list(cache.iterdir())
    np.testing.assert_array_equal(X, learn(folder, is_cached=False)[0])


def test_what_was_used_longest_ago_makes_room(cache):
    def is_held(name):
        with FeatureCache(100_000).shelf([name], [digest(0)]) as shelf:
            if not (held := shelf.fetch(lambda rows, features: None)[0]):
                shelf.add(np.arange(1), np.zeros((1, 10_000), np.float32))
        for entry in cache.glob("*.npz"):  # a clock may be too coarse to order them
            os.utime(entry, (0, entry.stat().st_mtime - 60))
        return held

    assert [is_held(name) for name in "abacab"] == [False, False, True, False, True, False]
    assert sum(entry.stat().st_size for entry in cache.iterdir()) <= 100_000


def test_making_room_spares_the_users_own_files(cache):
    cache.mkdir()
    (own := cache / "train.features.npz").write_bytes(bytes(200_000))
    FeatureCache(100_000).remembered(["a"], lambda: ({}, {}))
    assert own.exists() and len(list(cache.iterdir())) == 2


def test_the_switches_and_prediction_leave_no_trace(folder, cache, tmp_path, monkeypatch):
    train(folder, features="hog", C=1, cache=False).save(tmp_path / "off.hl")
    load(tmp_path / "off.hl").predict(folder)
    with monkeypatch.context() as patch:
        patch.setenv("HINGELINE_CACHE_MB", "0")
        train(folder, features="hog", C=1)
    assert not cache.exists()
    for _ in range(2):
        train(folder, features="hog", C=1).save(tmp_path / "on.hl")
        assert (tmp_path / "on.hl").read_bytes() == (tmp_path / "off.hl").read_bytes()
    assert list(cache.iterdir())
