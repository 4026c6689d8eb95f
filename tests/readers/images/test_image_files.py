"""A file decodes to the picture that a viewer shows, or to a cause."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from pictures_sample import stripes
from PIL import Image, ImageCms

from hingeline.readers.images.files import UnreadableImage, decode

PICTURE = stripes(2, np.random.default_rng(0), (24, 40))
SMOOTH = np.asarray(Image.fromarray(PICTURE[:2, :3]).resize((48, 32), Image.Resampling.BICUBIC))


def saved(tmp_path, name, image, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(tmp_path / name, **options)
    return str(tmp_path / name)


def raw_png(tmp_path, width, height, depth, colour_type, rows, key=None):
    """For the kinds of PNG that Pillow cannot write."""
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))]
    chunks += [(b"tRNS", key)] if key else []
    chunks += [(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows))), (b"IEND", b"")]
    body = b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )
    (tmp_path / "raw.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    return str(tmp_path / "raw.png")


def distance(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize("suffix", ["png", "bmp", "tiff", "ppm", "jp2", "jpg", "webp", "gif", "avif"])
def test_formats(tmp_path, suffix):
    assert distance(decode(saved(tmp_path, f"a.{suffix}", SMOOTH)), SMOOTH) < 3


def test_heic(tmp_path):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(SMOOTH)).save(
        tmp_path / "a.HEIC", quality=95
    )
    assert distance(decode(str(tmp_path / "a.HEIC")), SMOOTH) < 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, SMOOTH[:, ::-1]), (3, SMOOTH[::-1, ::-1]), (6, np.rot90(SMOOTH)), (8, np.rot90(SMOOTH, -1))],
)
def test_exif_rotation_is_applied_once(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert distance(decode(saved(tmp_path, f"a.{suffix}", stored, exif=exif)), SMOOTH) < 3


def test_transparency_is_laid_on_white(tmp_path):
    rgba = np.array([[[200, 0, 0, 255], [0, 0, 0, 0], [0, 0, 0, 51]]], np.uint8)
    assert decode(saved(tmp_path, "a.png", rgba)).tolist() == [[[200, 0, 0], [255] * 3, [204] * 3]]
    palette = Image.frombytes("P", (2, 1), b"\0\1")
    palette.putpalette([9, 9, 9, 0, 50, 0])
    for name in ("b.png", "b.gif"):
        assert decode(saved(tmp_path, name, palette, transparency=0)).tolist() == [[[255] * 3, [0, 50, 0]]]


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key"),
    [
        (4, 0, b"\x53", b"\0\5"),
        (16, 0, b"\x55\x55\x33\x33", b"\x55\x55"),
        (16, 2, b"\x55\x54" * 3 + b"\x33\x33" * 3, b"\x55\x54" * 3),
    ],
)
def test_colour_keys_at_other_depths(tmp_path, depth, colour_type, row, key):
    pixels = decode(raw_png(tmp_path, 2, 1, depth, colour_type, [row], key))
    assert pixels.reshape(2, -1)[:, 0].tolist() == [255, 0x33]


def test_deep_grey_is_scaled_not_clipped(tmp_path):
    grey = PICTURE[..., 0]
    for name, values in (("a.png", grey * np.uint16(257)), ("a.tiff", grey / np.float32(255))):
        np.testing.assert_array_equal(decode(saved(tmp_path, name, values)), grey)


def test_cmyk(tmp_path):
    assert distance(decode(saved(tmp_path, "a.jpg", Image.fromarray(SMOOTH).convert("CMYK"))), SMOOTH) < 3


def test_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    assert distance(decode(saved(tmp_path, "a.png", SMOOTH, icc_profile=swapped)), SMOOTH[..., ::-1]) < 1
    assert distance(decode(saved(tmp_path, "b.png", SMOOTH, icc_profile=b"nonsense")), SMOOTH) == 0


def test_tiny_jpegs_decode_as_pillow_decodes_them(tmp_path):
    path = saved(tmp_path, "a.jpg", PICTURE)
    with Image.open(path) as image:
        np.testing.assert_array_equal(decode(path), np.asarray(image))


def test_large_jpegs_decode_at_reduced_size(tmp_path):
    path = saved(tmp_path, "a.jpg", Image.fromarray(SMOOTH).resize((1600, 800)))
    assert decode(path, 150).shape == (200, 400, 3)
    assert decode(path).shape == (800, 1600, 3)


@pytest.mark.parametrize("side", [9_000, 12_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    with pytest.raises(UnreadableImage, match="over the limit of 80,000,000 pixels"):
        decode(raw_png(tmp_path, side, side, 8, 0, [b""]))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.gif", "a.bmp", "a.webp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.8])
def test_cut_files_are_unreadable(tmp_path, name, kept):
    path = saved(tmp_path, name, PICTURE)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(kept * len(data))])
    with pytest.raises(UnreadableImage):
        decode(path)


def test_postscript_is_never_interpreted(tmp_path):
    with pytest.raises(UnreadableImage, match="not an image"):
        decode(saved(tmp_path, "a.jpg", PICTURE, format="EPS"))


@pytest.mark.parametrize("size", [(3, 2), (100, 128), (131, 500), (333, 257)])
@pytest.mark.parametrize("least_side", [None, 1, 16, 40, 100])
@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"progressive": True}], ids=str)
def test_a_comment_in_the_metadata_changes_no_pixel(tmp_path, size, least_side, options):
    """A JPEG with no metadata has a faster decoder."""
    picture, exif = Image.fromarray(stripes(2, np.random.default_rng(0), size)), Image.Exif()
    exif[0x010E] = "a description"
    picture.save(tmp_path / "plain.jpg", **options)
    picture.save(tmp_path / "noted.jpg", exif=exif, **options)
    plain, noted = (decode(str(tmp_path / name), least_side) for name in ("plain.jpg", "noted.jpg"))
    np.testing.assert_array_equal(plain, noted)


@pytest.mark.parametrize(
    ("dtype", "white", "photometric"),
    [
        ("u2", 65535, "miniswhite"),
        ("u1", 255, "miniswhite"),
        ("i4", 255, "minisblack"),
        ("u4", 255, "minisblack"),
    ],
)
def test_deep_tiffs_look_as_in_a_viewer(tmp_path, dtype, white, photometric):
    shown = np.arange(256).reshape(16, 16)
    stored = (255 - shown if photometric == "miniswhite" else shown) * (white // 255)
    tifffile.imwrite(tmp_path / "a.tif", stored.astype(dtype), photometric=photometric)
    np.testing.assert_array_equal(decode(str(tmp_path / "a.tif")), shown)


@pytest.mark.parametrize("orientation", [None, 1, 6])
def test_a_jpeg_shrinks_no_further_than_either_side_allows(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation or 1
    size = (240, 320) if orientation == 6 else (320, 240)
    Image.new("RGB", size, "red").save(
        path := str(tmp_path / "a.jpg"), **({"exif": exif} if orientation else {})
    )
    assert [decode(path, least).shape[:2] for least in ((30, 40), (40, 30))] == [(30, 40), (60, 80)]
