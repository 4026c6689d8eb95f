"""Archives and parent folders of splits."""

import gzip
import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pictures_sample import decoded, striped_set, write_folder

from hingeline import InputError
from hingeline.readers import archives, file_kind
from hingeline.readers.images.files import UnreadableImage
from hingeline.readers.images.sources import open_images
from hingeline.readers.splits import find_splits

IMAGES, LABELS = striped_set(2, (12, 16))


def packed(folder, form="zip"):
    return Path(shutil.make_archive(folder, form, folder.parent, folder.name))


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "photos", IMAGES, LABELS)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_read_as_its_folder(folder, form):
    write_folder(folder / "__MACOSX", IMAGES, LABELS)
    (folder / "down/003.png").rename(folder / "down/003")
    path = packed(folder, form)
    shutil.rmtree(folder)
    images = open_images(path)
    np.testing.assert_array_equal(decoded(images), IMAGES)
    assert images.labels.tolist() == LABELS.tolist()
    np.testing.assert_array_equal(decoded(open_images(images.name(2))), IMAGES[2:3])
    assert list(path.parent.iterdir()) == [path]


def test_names_as_windows_and_macos_write_them(folder, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("cafXX\\1.png", (folder / "down/002.png").read_bytes())
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert open_images(path).labels.tolist() == ["café"]


def test_a_link_within_a_tar_is_its_photo(folder):
    (folder / "down/003.png").unlink()
    (folder / "down/003.png").symlink_to("../across/000.png")
    np.testing.assert_array_equal(open_images(packed(folder, "tar")).pixels(3), IMAGES[0])


@pytest.mark.parametrize("name", ["../a.png", "a/../../a.png", "/a.png", "C:\\a.png", "..\\a.png"])
def test_a_member_outside_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, b"")
    with pytest.raises(InputError, match="points outside"):
        open_images(tmp_path / "a.zip")


def test_endless_folders_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a/" * 3000 + "1.png", b"")
    with pytest.raises(InputError, match="over 100 folders deep"):
        open_images(tmp_path / "a.zip")


def test_a_link_outside_is_refused(folder):
    (folder / "down/1.png").symlink_to("../../../mine.png")
    with pytest.raises(InputError, match=r"1\.png' points outside"):
        open_images(packed(folder, "gztar"))


def test_growth_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1.png", bytes(1_000_000))
    (tmp_path / "a.tgz").write_bytes(gzip.compress(bytes(1_000_000)))
    for name in ("a.zip", "a.tgz"):
        with pytest.raises(InputError, match="past the limit of 100 times"):
            open_images(tmp_path / name)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("kept", [0.3, 0.5])
def test_a_download_that_was_cut_short_is_refused(folder, form, kept):
    content = (path := packed(folder, form)).read_bytes()
    path.write_bytes(content[: int(len(content) * kept) // 512 * 512])
    with pytest.raises(InputError, match="damaged or cut short"):
        open_images(path)


def test_a_damaged_member_costs_only_its_row(folder, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for name in ("down/002.png", "down/003.png"):
            archive.write(folder / name, name)
    path.write_bytes(path.read_bytes().replace(b"IDAT", b"idat", 1))
    images = open_images(path)
    np.testing.assert_array_equal(images.pixels(1), IMAGES[3])
    with pytest.raises(UnreadableImage, match="damaged"):
        images.pixels(0)


def test_other_data_must_be_unpacked(tmp_path):
    with tarfile.open(path := tmp_path / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("rows.csv"), io.BytesIO())
    for read in (file_kind, open_images):
        with pytest.raises(InputError, match="unpack"):
            read(path)


@pytest.mark.parametrize("is_packed", [False, True])
def test_the_parts_of_a_parent_folder(tmp_path, is_packed):
    for part in ("Train", "valid", "test/unknown", "masks"):
        write_folder(tmp_path / "set" / part, IMAGES, LABELS)
    data = packed(tmp_path / "set") if is_packed else tmp_path / "set"
    splits = find_splits(data)
    assert (splits.train.name, splits.validation.name, splits.test) == ("Train", "valid", None)
    assert len(splits.notes) == 2 and "masks: is not used" in splits.notes[0]
    assert open_images(splits.validation).labels.tolist() == LABELS.tolist()
    assert find_splits(data, ["test"]).test.name == "test"


@pytest.mark.parametrize("classes", [["train", "test"], ["train", "valid", "bus"]])
def test_classes_may_have_the_names_of_splits(tmp_path, classes):
    write_folder(tmp_path, IMAGES[: len(classes)], classes)
    assert find_splits(tmp_path) == (tmp_path, None, None, ())
