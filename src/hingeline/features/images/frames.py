"""Bringing images of any size to one shape, and choosing that shape."""

import math
from dataclasses import dataclass

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.errors import InputError
from hingeline.features.images.base import Batch, Extractor
from hingeline.features.images.extraction import sample
from hingeline.readers.images.sources import Images

MAX_SIDE = 4096
TINY_SIDE = 64

Shape = tuple[int, int, int]  # height, width, and 1 or 3 channels
Size = int | tuple[int, int] | None

_GAP = 3.0  # Pillow first shrinks by a whole factor, which leaves at least this much to the filter
_SURVEYED = 48
_SURVEY_SIDE = 256
_BATCH_PIXELS = 2**18


@dataclass(frozen=True)
class Survey:
    """What a sample of the images looks like. The size is the median; large photos report a reduced one."""

    height: int
    width: int
    colour: bool
    one_size: bool

    @property
    def side(self) -> float:
        return math.sqrt(self.height * self.width)

    @property
    def tiny(self) -> bool:
        return self.side <= TINY_SIDE

    def shape(self, size: Size, largest_side: float) -> Shape:
        """The `size` asked for, or the images' own, shrunk to the area of a square of `largest_side`."""
        if size is None:
            shrink = min(1.0, largest_side / self.side)
            size = (max(1, round(self.height * shrink)), max(1, round(self.width * shrink)))
        sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
        if len(sides) != 2:
            raise InputError(f"size must be a number or (height, width), not {size!r}")
        shape = (sides[0], sides[1], 3 if self.colour else 1)
        require_shape(shape)
        return shape


def survey(images: Images, size: Size = None) -> Survey:
    """If the `size` is settled, only colour is in question, and one coloured image answers that."""

    def look(pixels: np.ndarray) -> tuple[int, int, bool]:
        colour = pixels.ndim == 3 and any((pixels[..., 0] != pixels[..., band]).any() for band in (1, 2))
        return pixels.shape[0], pixels.shape[1], colour

    seen = [] if size is None else sample(images, 1, look, _SURVEY_SIDE)
    if not any(colour for *_, colour in seen):
        seen = sample(images, _SURVEYED, look, _SURVEY_SIDE)
    heights, widths, colours = zip(*seen, strict=True)
    one_size = len(set(heights)) == len(set(widths)) == 1
    return Survey(int(np.median(heights)), int(np.median(widths)), any(colours), one_size)


def resized(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    """uint8 in `array_shape(shape)`. The whole picture is kept, stretched if need be."""
    height, width, channels = shape
    if pixels.shape[:2] != (height, width) or (channels == 1 and pixels.ndim == 3):
        from PIL import Image

        image = Image.fromarray(pixels)
        image = image.convert("L") if channels == 1 else image
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=_GAP))
    return np.repeat(pixels[..., None], 3, axis=2) if channels == 3 and pixels.ndim == 2 else pixels


def resized_together(pictures: list[np.ndarray], shape: Shape) -> Batch:
    """`resized` of pictures of one shape, to the bit. For small ones, Pillow's calls cost more than its work.

    It resizes across and then down, so they can lie one above another, and then side by side.
    """
    height, width, channels = shape
    count, old = len(pictures), pictures[0].shape if pictures else ()
    is_plain = count > 1 and len(old) == len(array_shape(shape)) and old != array_shape(shape)
    if not is_plain or max(old[0] / height, old[1] / width) >= 2 * _GAP:
        return [resized(pixels, shape) for pixels in pictures]
    tall = resized(np.concatenate(pictures), (count * old[0], width, channels))
    wide = resized(np.hstack(np.split(tall, count)), (height, count * width, channels))
    return wide.reshape(height, count, *array_shape(shape)[1:]).swapaxes(0, 1)


def array_shape(shape: Shape) -> tuple[int, ...]:
    return shape[:2] if shape[2] == 1 else shape


def require_shape(shape: Shape) -> None:
    height, width, channels = shape
    require_count("the image height", height, 1, MAX_SIDE)
    require_count("the image width", width, 1, MAX_SIDE)
    require_count("the number of channels", channels, 1, 3)
    require_choice("the number of channels", channels, (1, 3))


@dataclass(frozen=True, eq=False)
class FramedExtractor(Extractor):
    """An extractor that sees every image at one size."""

    shape: Shape

    def __post_init__(self) -> None:
        require_shape(self.shape)

    @property
    def least_side(self) -> int:
        return max(self.shape[:2])

    @property
    def batch_size(self) -> int:
        return min(256, max(1, _BATCH_PIXELS // (self.shape[0] * self.shape[1])))

    @property
    def frame(self) -> str:
        """Height first, as `size` takes it."""
        return f"{self.shape[0]}×{self.shape[1]} {'colour' if self.shape[2] == 3 else 'grey'}"

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        return resized(pixels, self.shape)

    def prepare_all(self, pictures: list[np.ndarray]) -> Batch:
        return resized_together(pictures, self.shape)

    def takes_as_is(self, shape: tuple[int, ...], plain_bytes: bool) -> bool:
        return plain_bytes and shape == array_shape(self.shape)
