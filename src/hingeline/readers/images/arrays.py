"""Images held as arrays: their layout, and which values mean black and white."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hingeline.errors import InputError

_BYTES = (0.0, 255.0)
_UNIT = (0.0, 1.0)
_SIGNED = (-1.0, 1.0)
_WORDS = (0.0, 65535.0)
_USUAL_RANGES = (_UNIT, _SIGNED, _BYTES, _WORDS)
_OVERSHOOT = 0.25  # resampling and noise push some pixels past the ends of a range
_MANY = 5
_CHUNK = 1024


@dataclass(frozen=True)
class ArrayStyle:
    """How the training arrays spelled a picture."""

    black: float = 0.0
    white: float = 255.0
    bgr: bool = False

    def __post_init__(self) -> None:
        if not -np.inf < self.black < self.white < np.inf:
            raise InputError(f"{self.black} to {self.white} is not a range of pixel values")

    def is_plain(self, array: np.ndarray) -> bool:
        return array.dtype == np.uint8 and (self.black, self.white) == _BYTES

    def visible_pixels(self, array: np.ndarray) -> np.ndarray:
        """An array in the layout of `channels_last` as uint8 grey or RGB, on white."""
        if not self.is_plain(array):
            scaled = (array.astype(np.float32) - self.black) * (255 / (self.white - self.black))
            array = np.rint(scaled).clip(0, 255).astype(np.uint8)
        if array.ndim == 3 and array.shape[2] in (2, 4):
            opacity = array[..., -1:] / np.float32(255)
            array = np.rint(array[..., :-1] * opacity + 255 * (1 - opacity)).astype(np.uint8)
            array = array[..., 0] if array.shape[2] == 1 else array
        return array[..., ::-1] if self.bgr and array.ndim == 3 else array


def channels_last(image: np.ndarray, row: int) -> np.ndarray:
    """A view shaped (h, w) or (h, w, 2 to 4)."""
    if image.dtype.kind not in "buif":
        raise InputError(f"image {row}: pixels must be numbers, not {image.dtype}")
    if image.ndim == 3 and image.shape[2] > 4 and image.shape[0] in (1, 3, 4):
        image = np.moveaxis(image, 0, 2)
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.size == 0 or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] <= 4)):
        raise InputError(f"image {row}: the shape {image.shape} is not (height, width[, 1 to 4 channels])")
    return image


def learn_style(arrays: np.ndarray | Sequence[np.ndarray], bgr: bool = False) -> ArrayStyle:
    """The usual range that holds these values, or else their own."""
    return ArrayStyle(*_Values.of(arrays).likeliest_range(), bgr)


def match_style(arrays: np.ndarray | Sequence[np.ndarray], trained: ArrayStyle) -> ArrayStyle:
    """The style of later arrays: the trained one, unless they are plainly in another usual range."""
    values = _Values.of(arrays)
    known, found = (trained.black, trained.white), values.likeliest_range()
    if known in _USUAL_RANGES:
        if values.has_bytes:
            return ArrayStyle(*_BYTES, trained.bgr)
        if values.within(known) and not values.plainly_narrower(known):
            return trained
        if found in _USUAL_RANGES:
            return ArrayStyle(*found, trained.bgr)
    elif values.within(known):
        return trained
    raise InputError(
        f"the pixels run from {values.low:g} to {values.high:g}, but the model was trained on pixels from "
        f"{trained.black:g} to {trained.white:g}: scale them the same way"
    )


@dataclass
class _Values:
    low: float = np.inf
    high: float = -np.inf
    count: int = 0
    whole: bool = True
    has_bytes: bool = False
    has_words: bool = False

    @classmethod
    def of(cls, arrays: np.ndarray | Sequence[np.ndarray]) -> "_Values":
        values = cls()
        if isinstance(arrays, np.ndarray):
            for start in range(0, len(arrays), _CHUNK):
                values._add(arrays[start : start + _CHUNK], start)
        else:
            for row, array in enumerate(arrays):
                values._add(array[None], row)
        return values

    def _add(self, images: np.ndarray, first_row: int) -> None:
        self.count += len(images)
        self.has_bytes |= images.dtype == np.uint8
        self.has_words |= images.dtype == np.uint16
        low, high = _BYTES if images.dtype == np.uint8 else (float(images.min()), float(images.max()))
        if not np.isfinite([low, high]).all():
            row = first_row + int(np.argmin(np.isfinite(images).reshape(len(images), -1).all(axis=1)))
            raise InputError(f"image {row}: it has NaN or infinite pixels")
        self.low, self.high = min(self.low, low), max(self.high, high)
        if self.whole and images.dtype.kind == "f":
            self.whole = bool((images == np.rint(images)).all())
        self.whole &= images.dtype != bool

    def within(self, bounds: tuple[float, float]) -> bool:
        slack = _OVERSHOOT * (bounds[1] - bounds[0])
        return bounds[0] - slack <= self.low and self.high <= bounds[1] + slack

    def plainly_narrower(self, known: tuple[float, float]) -> bool:
        """Whether these values were scaled down. Dark or bright images must not be mistaken for that."""
        found = self.likeliest_range()
        if known == _SIGNED:  # many images that all stop at mid-grey exactly
            return self.count >= _MANY and 0 <= self.low < 0.02
        if known == _UNIT or found == known:
            return False
        if found == _BYTES:
            return not self.has_words
        return not self.whole and (found == _UNIT or self.low < 0)

    def likeliest_range(self) -> tuple[float, float]:
        if self.within(_UNIT):
            return _UNIT
        if self.low < 0 and max(-self.low, self.high) <= 1.05:
            return _SIGNED
        # Standardised pixels fit inside 0 to 255 too, but would use only its darkest levels.
        if self.within(_BYTES) and (self.high > 32 or (self.whole and self.low >= 0)):
            return _BYTES
        if self.low >= 0 and self.has_words:
            return _WORDS
        return self.low, max(self.high, self.low + 1)
