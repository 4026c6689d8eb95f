"""Each descriptor against an independent statement of it."""

import colorsys
import pickle

import numpy as np
import pytest
from pictures_sample import striped_set
from skimage.feature import hog
from sklearn.base import clone

from hingeline import InputError
from hingeline.base.threads import Team
from hingeline.features import HOG, BagOfWords, ColorHistogram, Pixels
from hingeline.features.images.catalogue import parse_features
from hingeline.features.images.coding import Codebook
from hingeline.features.images.descriptors import dense_sift, patches
from hingeline.features.images.flattening import Flattening
from hingeline.features.images.frames import resized, resized_together
from hingeline.features.images.gradients import shared_cells

RNG = np.random.default_rng(0)
IMAGES, LABELS = striped_set(4)
NOISE = RNG.integers(0, 256, (3, 27, 34, 3), np.uint8)
TRANSFORMERS = [
    Pixels(),
    ColorHistogram(),
    HOG(interpolate=True),
    BagOfWords(n_words=12),
    BagOfWords(n_words=5, descriptor="sift", size=40, pyramid=(1, 2)),
    BagOfWords(n_words=12, coding="hard"),
    BagOfWords(n_words=6, descriptor="layered"),
]


@pytest.mark.parametrize(("orientations", "cell", "block"), [(9, 8, 2), (8, 4, 3), (12, 5, 1)])
@pytest.mark.parametrize(
    "images",
    [NOISE, NOISE // 64, NOISE[..., 0], list(RNG.random((3, 27, 34))), np.zeros((1, 27, 34), np.uint8)],
    ids=["colour", "ties", "grey", "floats", "flat"],
)
def test_hog_equals_scikit_image(images, orientations, cell, block):
    axis = -1 if images[0].ndim == 3 else None
    expected = [hog(image, orientations, (cell, cell), (block, block), channel_axis=axis) for image in images]
    np.testing.assert_allclose(HOG(orientations, cell, block).fit_transform(images), expected, atol=1e-6)


@pytest.mark.parametrize("signed", [False, True])
def test_shared_votes_are_trilinear(signed):
    image, cell, bins = NOISE[0, :24, :32, 0], 4, 9
    dy, dx = np.zeros((2, *image.shape))
    dy[1:-1], dx[:, 1:-1] = image[2:] - 1.0 * image[:-2], image[:, 2:] - 1.0 * image[:, :-2]
    turns = np.arctan2(dy, dx)[..., None] / (np.pi * (1 + signed)) * bins - 0.5 - np.arange(bins)
    votes = np.hypot(dy, dx)[..., None] * (1 - np.abs((turns + bins / 2) % bins - bins / 2)).clip(0)
    down, across = (
        (1 - np.abs((np.arange(side)[:, None] + 0.5) / cell - 0.5 - np.arange(side // cell))).clip(0)
        for side in image.shape
    )
    expected = np.einsum("yxb,yr,xc->rcb", votes, down, across)
    np.testing.assert_allclose(shared_cells(image[None], cell, bins, signed=signed)[0], expected, atol=0.05)


def test_hue_histogram_follows_colorsys():
    hue, saturation, _ = np.array([colorsys.rgb_to_hsv(*pixel / 255) for pixel in NOISE[0].reshape(-1, 3)]).T
    slots = np.where(saturation < 0.1 - 1e-9, 7, np.floor(hue * 7 + 0.5 + 1e-9) % 7).astype(int)
    found = ColorHistogram("hue", bins=7).fit_transform(NOISE)[0] ** 2
    np.testing.assert_allclose(found, np.bincount(slots) / len(slots), atol=1e-6)


def test_rgb_histogram_follows_numpy():
    counts, _ = np.histogramdd(NOISE[0].reshape(-1, 3), 4, [(0, 256)] * 3)
    found = ColorHistogram("rgb").fit_transform(NOISE)[0] ** 2
    np.testing.assert_allclose(found, counts.ravel() / counts.sum(), atol=1e-6)


def test_hsv_bins_are_named_for_their_colours():
    image = np.array([[[255, 0, 0], [0, 0, 60]], [[255, 255, 255], [150, 110, 150]]], np.uint8)
    colours = ColorHistogram(grid=2).fit([image])
    assert colours.get_feature_names_out()[colours.transform([image])[0] > 0].tolist() == [
        "color hue 0° vivid bright in cell 0,0",
        "color hue 240° vivid dark in cell 0,1",
        "color grey 12/12 in cell 1,0",
        "color hue 300° pale mid in cell 1,1",
    ]


def test_patches_lose_brightness_and_contrast():
    found, places = patches(NOISE[0])
    patch = NOISE[0, 2:8, 3:9].ravel()
    np.testing.assert_allclose(
        found[2 * 29 + 3], (patch - patch.mean()) / np.sqrt(patch.var() + 10), atol=1e-4
    )
    np.testing.assert_allclose(places[2 * 29 + 3], [2.5 / 22, 3.5 / 29])


def test_sift_ignores_brightness_and_tells_directions_apart():
    ramp = np.add.outer(np.arange(48), 3 * np.arange(48)).astype(np.uint8)
    first, brighter, reverse = (dense_sift(image)[0][40] for image in (ramp, ramp + 50, 255 - ramp))
    np.testing.assert_array_equal(first, brighter)
    assert first @ first > 0.8 and first @ reverse < 0.01


def test_codings_follow_their_formulas():
    points, words = RNG.normal(size=(300, 5)).astype(np.float32), RNG.normal(size=(7, 5)).astype(np.float32)
    places = RNG.random((300, 2), np.float32)
    distances = np.linalg.norm(points[:, None] - words, axis=2)
    nearest, corner, book = distances.argmin(axis=1), (places < 0.5).all(axis=1), Codebook(words)
    counts = [np.bincount(nearest[rows], minlength=7) / 300 for rows in (slice(None), corner)]
    np.testing.assert_allclose(book.hard(points, places, (1, 2))[:14], np.concatenate(counts))
    triangles = (distances.mean(axis=1, keepdims=True) - distances).clip(0).mean(axis=0)
    np.testing.assert_allclose(book.triangle(points, places, (1,)), triangles, atol=1e-5)
    excesses = (np.hstack([points @ words.T, -points @ words.T]) - 0.3 / 5**0.5).clip(0).mean(axis=0)
    np.testing.assert_allclose(book.threshold(points, places, (1,)), excesses, atol=1e-5)
    strays = np.array([(points[nearest == k] - word).sum(axis=0) for k, word in enumerate(words)])
    strays /= np.sqrt(1 + (strays**2).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(book.vlad(points, places, (1,)), strays.ravel(), atol=1e-5)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_any_image_gives_a_finite_row_whatever_its_company(transformer):
    fitted = clone(transformer).fit(IMAGES)
    odd = [np.zeros((1, 1), np.uint8), np.full((50, 50, 3), 9, np.uint8), NOISE[0, :1], NOISE[0, :, :, 0]]
    X = pickle.loads(pickle.dumps(fitted)).transform([*odd, *IMAGES])
    assert X.dtype == np.float32 and np.isfinite(X).all()
    assert X.shape[1] == len(set(fitted.get_feature_names_out()))
    np.testing.assert_array_equal(X[4:], clone(transformer).set_params(n_jobs=1).fit_transform(IMAGES))
    np.testing.assert_allclose(
        X[4:], fitted.transform(IMAGES / 255), atol=0.1 * isinstance(fitted, HOG) + 1e-6
    )


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_learning_from_blank_specks_stays_finite(transformer):
    assert np.isfinite(clone(transformer).fit_transform(np.zeros((2, 1, 1), np.uint8))).all()


def test_words_follow_the_image_size():
    assert BagOfWords(4).fit(IMAGES).extractor_.descriptor == "patches"
    assert BagOfWords(4).fit(striped_set(1, (70, 90))[0]).extractor_.coding == "vlad"


def test_the_hog_picture_draws_edges_along_the_stripes():
    picture = np.asarray(HOG().fit(IMAGES).picture(IMAGES[0]), float)[:80, :80]
    assert picture[38:42].sum() > 4 * picture[:, 38:42].sum()


@pytest.mark.parametrize("words", TRANSFORMERS[3:5], ids=repr)
def test_the_vocabulary_picture_shows_different_words(words):
    picture = np.asarray(clone(words).fit(IMAGES).picture())
    pitch = 32 if words.descriptor is None else 46
    assert (picture[2:30, 2:30] != picture[2:30, 2 + pitch : 30 + pitch]).any()


@pytest.mark.parametrize(
    "transformer",
    [
        HOG(cell=0),
        HOG(size=8),
        Pixels(size=10**6),
        ColorHistogram("lab"),
        BagOfWords(pyramid=(0,)),
        BagOfWords(0),
    ],
    ids=repr,
)
def test_bad_options_are_refused(transformer):
    with pytest.raises(InputError):
        clone(transformer).fit(IMAGES)


def test_a_printed_size_can_be_passed_back():
    printed = HOG(size=(40, 100)).fit(IMAGES).extractor_.describe().split()[0]
    assert parse_features(f"hog:size={printed.replace('×', 'x')}")[0].size == (40, 100)


@pytest.mark.parametrize("shape", [(9, 11, 3), (40, 20, 3), (27, 50, 1), (4, 4, 3), (27, 34, 3)])
def test_resizing_together_changes_no_pixel(shape):
    for pictures in (list(NOISE), list(NOISE[..., 0])):
        np.testing.assert_array_equal(
            resized_together(pictures, shape), [resized(each, shape) for each in pictures]
        )


def test_flattening_caps_the_leading_spreads_and_keeps_the_rest():
    spreads = np.array([300, 100, 30, 10, *[1] * 60])
    X = (RNG.normal(size=(2000, 64)) * spreads @ np.linalg.qr(RNG.normal(size=(64, 64)))[0]).astype(
        np.float32
    )
    flat = Flattening.learn(X, np.arange(2000), Team())(X)
    before, after = (np.linalg.svd(each - each.mean(axis=0), compute_uv=False) for each in (X, flat))
    np.testing.assert_allclose(after, np.minimum(before, before[3]), rtol=1e-2)
    assert Flattening.learn(np.tile(X[:2], (100, 1)), np.arange(200), Team()) is None
