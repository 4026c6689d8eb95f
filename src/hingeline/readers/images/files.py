"""One image file to the picture that a viewer shows: upright, 8-bit, sRGB, on white."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import simplejpeg

from hingeline.errors import InputError, MissingExtraError, import_extra

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageCms import ImageCmsTransform

    from hingeline.readers.archives import Archive

# Above a 64-megapixel camera, and below the size at which Pillow itself starts to warn.
MAX_PIXELS = 80_000_000
HEIF_SUFFIXES = (".heic", ".heif")

# Raster formats only: Pillow would hand an EPS file, whatever its name, to Ghostscript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_SMALL_FILE_BYTES = 100_000
_SMALL_SIDE = 128
_BITS_TAG, _PHOTOMETRIC_TAG = 258, 262  # of a TIFF
_METADATA_MARKS = (b"Exif\0", b"ICC_PROFILE", b"ns.adobe.com/xap")
_ORIENTATION_TAG, _TURNED = 0x0112, (5, 6, 7, 8)  # these change height and width over
_START_OF_SCAN = 0xDA

Least = int | tuple[int, int] | None  # each way, or down and across


class UnreadableImage(InputError):
    """A file that is damaged, too large or not an image. The message is the cause, without the name."""


def decode(
    path: str, least: Least = None, archive: "Archive | None" = None, content: bytes | None = None
) -> np.ndarray:
    """uint8 pixels, (h, w) or (h, w, 3). A large JPEG may shrink, but keeps `least` pixels."""
    try:
        if content is None and archive is not None:
            content = archive.read(path)
        if content is None:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as a tiny JPEG)
                head = file.read(_SMALL_FILE_BYTES)
        else:
            head = content[:_SMALL_FILE_BYTES]
        if not head:
            raise UnreadableImage("the file is empty")
        pixels = _decode_plain_jpeg(head, least)
        return _decode_any(path, content, least) if pixels is None else pixels
    except (UnreadableImage, MissingExtraError, MemoryError):
        raise
    except Exception as error:  # decoders report damage with many unrelated exception types
        raise UnreadableImage(_cause(error)) from error


def has_image_header(path: str, archive: "Archive | None" = None) -> bool:
    """Whether a file whose name says nothing is an image."""
    try:
        with _open(path, archive.read(path) if archive else None):
            return True
    except Exception:
        return False


def visible_pixels(image: "Image") -> np.ndarray:
    """An open Pillow image as uint8 grey or RGB."""
    from PIL import Image, ImageOps

    image.load()
    tags = getattr(image, "tag_v2", {})
    if image.getexif().get(_ORIENTATION_TAG, 1) != 1:
        image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image, tags)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK") and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    shown_mode = "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == shown_mode else image.convert(shown_mode))


def _decode_plain_jpeg(data: bytes, least: Least) -> np.ndarray | None:
    """A small JPEG without metadata, where Pillow's own work would take much of the time. The same pixels."""
    if len(data) == _SMALL_FILE_BYTES or data[:2] != b"\xff\xd8":
        return None
    if _has_metadata(data):
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        if height * width > MAX_PIXELS or colours != "YCbCr":
            return None
        down, across = _shape_of(least) if least and max(height, width) > _SMALL_SIDE else (height, width)
        room = min(height // down, width // across)
        factor = next((factor for factor in (8, 4, 2) if factor <= room), 1)  # as Pillow's `draft` chooses
        shape = -(-height // factor), -(-width // factor)
        pixels = simplejpeg.decode_jpeg(data, min_height=shape[0], min_width=shape[1])
        return pixels if pixels.shape[:2] == shape else None
    except (ValueError, KeyError):  # Pillow decides whether it is damaged
        return None


def _has_metadata(jpeg: bytes) -> bool:
    """Only the segments before the picture are searched, as searching it takes a tenth of decoding it."""
    end = 2
    while end + 4 <= len(jpeg) and jpeg[end] == 0xFF and jpeg[end + 1] != _START_OF_SCAN:
        end += 2 + (jpeg[end + 2] << 8 | jpeg[end + 3])
    head = jpeg[:end] if jpeg[end : end + 2] == bytes([0xFF, _START_OF_SCAN]) else jpeg
    return any(mark in head for mark in _METADATA_MARKS)


def _shape_of(least: int | tuple[int, int]) -> tuple[int, int]:
    return least if isinstance(least, tuple) else (least, least)


def _decode_any(path: str, content: bytes | None, least: Least) -> np.ndarray:
    with _open(path, content) as image:
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise UnreadableImage(f"{height}×{width} is over the limit of {MAX_PIXELS:,} pixels")
        if least is not None and max(width, height) > _SMALL_SIDE and image.format in ("JPEG", "MPO"):
            down, across = _shape_of(least)
            is_turned = down != across and image.getexif().get(_ORIENTATION_TAG) in _TURNED
            image.draft(None, (down, across) if is_turned else (across, down))
        _narrow_colour_key(image)
        return visible_pixels(image)


def _open(path: str, content: bytes | None) -> "Image":
    from PIL import Image

    formats: tuple[str, ...] = _FORMATS
    if path.lower().endswith(HEIF_SUFFIXES):
        import_extra("pillow_heif", "heic").register_heif_opener()
        formats += ("HEIF",)
    return Image.open(path if content is None else io.BytesIO(content), formats=formats)


def _narrow_colour_key(image: "Image") -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves the transparent colour at the file's depth."""
    key = image.info.get("transparency")
    if image.format != "PNG" or key is None:
        return
    stored_as = image.tile[0].args  # type: ignore[attr-defined]
    if stored_as == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in key)
    elif stored_as in ("L;2", "L;4"):
        largest = 2 ** int(stored_as[-1]) - 1
        image.info["transparency"] = key * 255 // largest if key <= largest else key


def _deep_grey(image: "Image", tags: Any) -> np.ndarray:
    """Pillow's own conversion clips 16-bit and floating-point pixels where it should scale them."""
    values = np.asarray(image)
    if not np.isfinite(values).all():
        raise UnreadableImage("it has NaN or infinite pixels")
    low, high = min(0.0, float(values.min())), float(values.max())
    # 32 bits are a container for any range, so the first usual one that holds the values is meant.
    whites = (1.0, 255.0, 65535.0) if image.mode == "F" or tags.get(_BITS_TAG) == (32,) else (65535.0,)
    white = next((white for white in whites if high <= white), high)
    pixels = np.rint((values.astype(np.float32) - low) * (255 / (white - low))).astype(np.uint8)
    if "transparency" in image.info:
        pixels[values == image.info["transparency"]] = 255
    return 255 - pixels if tags.get(_PHOTOMETRIC_TAG) == 0 else pixels  # white is zero


def _to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    from PIL import ImageCms

    try:
        return _build_transform(profile, mode)
    except (OSError, ImageCms.PyCMSError):  # viewers ignore a broken profile too
        return None


@lru_cache(maxsize=16)
def _build_transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    from PIL import ImageCms

    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    if (source.profile.profile_description or "").startswith("sRGB"):
        return None
    # Without its one-pixel cache, a transform can be shared by threads.
    return ImageCms.buildTransform(
        source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
    )


def _cause(error: Exception) -> str:
    from PIL import Image, UnidentifiedImageError

    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return f"it is over the limit of {MAX_PIXELS:,} pixels"
    if isinstance(error, UnidentifiedImageError):
        return "it is not an image in a known format"
    return getattr(error, "strerror", None) or str(error) or "the file is damaged"
