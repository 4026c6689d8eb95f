"""Folders and arrays, as people keep them."""

import numpy as np
import pytest
from pictures_sample import decoded, striped_set, write_folder
from PIL import Image

from hingeline import InputError
from hingeline.readers.images.sources import open_images

IMAGES, LABELS = striped_set(2, (12, 16))
IMAGES[0, 0, 0] = 0


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "photos", IMAGES, LABELS)


def test_clutter_is_ignored_and_odd_names_are_read(folder):
    picture = (folder / "down/002.png").read_bytes()
    for name in (
        ".DS_Store",
        "down/._a.jpg",
        "down/Thumbs.db",
        ".ipynb_checkpoints/a.png",
        "__MACOSX/down/a.png",
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture)
    (folder / "down/002.png").rename(folder / "down/002.PNG")
    (folder / "down/003.png").rename(folder / "down/003")
    (folder / "down/notes.txt").write_text("taken in May")
    (folder / "down/loop").symlink_to(folder)
    images = open_images(folder)
    np.testing.assert_array_equal(decoded(images), IMAGES)
    assert images.labels.tolist() == LABELS.tolist()
    assert "left out: 1" in images.notes[0] and "notes.txt" in images.notes[0]


def test_wrapping_and_inner_folders(folder):
    (folder / "slanted/more").mkdir()
    (folder / "slanted/005.png").rename(folder / "slanted/more/005.png")
    assert open_images(folder.parent).labels.tolist() == LABELS.tolist()


def test_accents_name_one_class_however_they_are_stored(tmp_path):
    assert open_images(write_folder(tmp_path, IMAGES[:1], ["cafe\u0301"])).labels.tolist() == ["caf\u00e9"]


def test_a_folder_of_splits_is_refused(tmp_path):
    for split in ("train", "test"):
        write_folder(tmp_path / split, IMAGES, LABELS)
    with pytest.raises(InputError, match="splits, not classes"):
        open_images(tmp_path)


def test_a_flat_folder_or_one_file_has_no_labels(folder):
    assert open_images(folder / "down").labels is None
    np.testing.assert_array_equal(decoded(open_images(folder / "down/002.png")), IMAGES[2:3])


SPELLINGS = {
    "bytes": IMAGES,
    "unit": IMAGES / 255,
    "signed": IMAGES / 127.5 - 1,
    "floats": IMAGES.astype(np.float32),
    "integers": IMAGES.astype(int),
    "words": IMAGES * np.uint16(257),
    "channels first": IMAGES.transpose(0, 3, 1, 2),
    "opaque": np.concatenate([IMAGES, np.full_like(IMAGES[..., :1], 255)], axis=3),
    "pillow": [Image.fromarray(image) for image in IMAGES],
}


@pytest.mark.parametrize("later", SPELLINGS)
@pytest.mark.parametrize("first", ["bytes", "unit", "signed", "words"])
def test_every_spelling_is_the_same_picture(first, later):
    trained = open_images(SPELLINGS[first])
    np.testing.assert_array_equal(decoded(trained), IMAGES)
    np.testing.assert_array_equal(decoded(open_images(SPELLINGS[later], trained=trained.style)), IMAGES)


def test_a_dark_image_is_not_stretched():
    style = open_images(SPELLINGS["floats"]).style
    assert open_images(np.eye(8)[None], trained=style).pixels(0).max() == 1


def test_standardised_pixels_keep_their_own_range():
    standard = (IMAGES - IMAGES.mean()) / IMAGES.std()
    trained = open_images(standard)
    np.testing.assert_array_equal(
        open_images(standard[3:], trained=trained.style).pixels(0), trained.pixels(3)
    )
    for data, style in ((IMAGES, trained.style), (standard, open_images(IMAGES).style)):
        with pytest.raises(InputError, match="scale them the same way"):
            open_images(data, trained=style)


def test_bgr_applies_to_arrays_and_not_to_files(folder):
    style = open_images(IMAGES[..., ::-1], bgr=True).style
    for data in (IMAGES[..., ::-1], folder, SPELLINGS["pillow"]):
        np.testing.assert_array_equal(decoded(open_images(data, trained=style)), IMAGES)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((5, 9)), "must be shaped"),
        (np.zeros((32, 32, 3)), "one colour image"),
        (np.zeros((2, 9, 9, 7)), "1 to 4 channels"),
        ([np.zeros((9, 9)), np.full((9, 9), np.nan)], "image 1: it has NaN"),
        ([], "no images"),
        ("absent", "no such file"),
    ],
)
def test_bad_input_is_named(data, message):
    with pytest.raises(InputError, match=message):
        open_images(data)


def write_flat(folder, names):
    for name, image in zip(names, IMAGES, strict=False):
        Image.fromarray(image).save(folder / f"{name}.png")


@pytest.mark.parametrize("names", [["1", "2", "10"], ["a", "B", "c"]])
def test_labels_are_refused_for_a_folder_that_sorts_in_two_ways(names, tmp_path):
    write_flat(tmp_path, names)
    (tmp_path / "labels.txt").write_text("x\ny\nz\n")
    for labels in (list("xyz"), tmp_path / "labels.txt"):
        with pytest.raises(InputError, match="order of the labels is in doubt"):
            open_images(tmp_path, labels)
    listed = open_images([tmp_path / f"{name}.png" for name in names], list("xyz"))
    np.testing.assert_array_equal(decoded(listed), IMAGES[:3])


def test_labels_pair_with_padded_numbers(tmp_path):
    write_flat(tmp_path, ["01", "02", "10"])
    images = open_images(tmp_path, list("xyz"))
    np.testing.assert_array_equal(decoded(images), IMAGES[:3])
    assert images.labels.tolist() == list("xyz")


def test_labels_that_repeat_the_class_folders_are_in_no_doubt(tmp_path):
    write_folder(tmp_path, IMAGES[:2], ["10", "2"])
    assert open_images(tmp_path, [10, 2]).labels.tolist() == [10, 2]
