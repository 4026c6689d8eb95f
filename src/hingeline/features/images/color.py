"""Colour histograms, as square roots of frequencies, so that a dot product compares them well."""

from dataclasses import dataclass

import numpy as np

from hingeline.base.arguments import require_choice, require_count
from hingeline.base.jit import kernel
from hingeline.features.images.base import Batch, Votes
from hingeline.features.images.frames import TINY_SIDE, FramedExtractor, Size, survey
from hingeline.features.job import Job
from hingeline.readers.images.sources import Images

_DEFAULT_BINS = {"hue": 16, "hsv": 12, "rgb": 4}
_SHADES = 3  # levels of saturation, and of value, in the HSV histogram
_PALE = 0.1  # below this saturation a hue is mostly noise


@dataclass(eq=False, repr=False)
class ColorOptions:
    space: str = "hsv"
    bins: int | None = None
    grid: int = 1
    size: Size = None

    def learn(self, images: Images, job: Job) -> "ColorExtractor":
        require_choice("space", self.space, tuple(_DEFAULT_BINS))
        height, width, _ = survey(images, self.size).shape(self.size, TINY_SIDE)
        bins = _DEFAULT_BINS[self.space] if self.bins is None else self.bins
        return ColorExtractor((height, width, 3), self.space, bins, self.grid)


@dataclass(frozen=True, eq=False)
class ColorExtractor(FramedExtractor):
    """A histogram for each cell of a grid. Pale pixels have no hue, and are counted in bins of their own."""

    name = "color"
    share = 0.04

    space: str
    bins: int
    grid: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("space", self.space, tuple(_DEFAULT_BINS))
        require_count("bins", self.bins, 1, 32 if self.space == "rgb" else 360)
        require_count("grid", self.grid, 1, 16)
        require_choice("the number of channels", self.shape[2], (3,))

    @property
    def _shades(self) -> int:
        return _SHADES if self.space == "hsv" else 1

    @property
    def _greys(self) -> int:
        return self.bins if self.space == "hsv" else 1

    @property
    def _length(self) -> int:
        return self.bins**3 if self.space == "rgb" else self.bins * self._shades**2 + self._greys

    @property
    def n_features(self) -> int:
        return self.grid**2 * self._length

    def encode(self, batch: Batch, out: np.ndarray) -> None:
        slots, counts = self._slots(batch), np.zeros(out.shape, np.float32)
        _count(slots, counts)
        np.sqrt(counts / np.float32(slots.shape[1]), out=out)

    def votes(self, pixels: np.ndarray, weights: np.ndarray) -> Votes:
        """A bin's part of the score is shared by its pixels."""
        slots = self._slots([self.prepare(pixels)])[0]
        return Votes.of_grid(
            (weights[slots] / np.sqrt(np.bincount(slots)[slots] * len(slots))).reshape(self.shape[:2])
        )

    def _slots(self, batch: Batch) -> np.ndarray:
        """The feature that counts each pixel of each image."""
        height, width, _ = self.shape
        values = np.array(batch, order="C").reshape(-1)
        slots = np.empty((len(batch), height * width), np.int32)
        if self.space == "rgb":
            _rgb_bins(values, self.bins, slots.reshape(-1))
        else:
            _hsv_bins(values, self.bins, self._shades, self._greys, slots.reshape(-1))
        rows, columns = np.arange(height) * self.grid // height, np.arange(width) * self.grid // width
        slots += ((rows[:, None] * self.grid + columns).reshape(-1) * self._length).astype(np.int32)
        return slots

    def describe(self) -> str:
        cells = f" in each cell of a {self.grid}×{self.grid} grid" if self.grid > 1 else ""
        return (
            f"{'hue' if self.space == 'hue' else self.space.upper()} histogram of {self._length} bins{cells}"
        )

    def feature_name(self, column: int) -> str:
        cell, slot = divmod(column, self._length)
        place = f" in cell {cell // self.grid},{cell % self.grid}" if self.grid > 1 else ""
        if self.space == "rgb":
            levels = (np.array(np.unravel_index(slot, (self.bins,) * 3)) + 0.5) * 256 / self.bins
            return f"#{bytes(levels.astype(np.uint8)).hex()}{place}"
        hue, shade = divmod(slot, self._shades**2)
        if hue >= self.bins:
            return f"grey {slot - self.bins * self._shades**2 + 1}/{self._greys}{place}"
        saturation, value = divmod(shade, self._shades)
        tone = f" {('pale', 'medium', 'vivid')[saturation]} {('dark', 'mid', 'bright')[value]}"
        return f"hue {hue * 360 / self.bins:.0f}°{tone if self.space == 'hsv' else ''}{place}"


@kernel
def _rgb_bins(values: np.ndarray, bins: int, slots: np.ndarray) -> None:
    for i in range(len(slots)):
        red, green, blue = values[3 * i], values[3 * i + 1], values[3 * i + 2]
        slots[i] = ((red * bins >> 8) * bins + (green * bins >> 8)) * bins + (blue * bins >> 8)


@kernel
def _hsv_bins(values: np.ndarray, hues: int, shades: int, greys: int, slots: np.ndarray) -> None:
    """Hue bins are centred on red, so that it is not split. Written without branches, to vectorise."""
    real = np.float32
    # Many colours lie exactly on a bin's edge; the nudge keeps rounding from choosing their side.
    nudge = real(1e-4)
    n_hues, n_shades = real(hues), real(shades)
    for i in range(len(slots)):
        red, green, blue = real(values[3 * i]), real(values[3 * i + 1]), real(values[3 * i + 2])
        value = max(red, green, blue)
        chroma = value - min(red, green, blue)
        turn = red - green + real(4) * chroma
        turn = blue - red + real(2) * chroma if value == green else turn
        turn = green - blue + real(6) * chroma if value == red else turn
        hue = np.floor(turn * n_hues / (real(6) * max(chroma, real(1))) + real(0.5) + nudge)
        hue = hue - n_hues if hue >= n_hues else hue
        saturation = chroma / max(value, real(1)) + nudge
        shade = min(np.floor(saturation * n_shades), n_shades - real(1)) * n_shades
        coloured = hue * n_shades * n_shades + shade + np.floor(value * n_shades / real(256))
        grey = n_hues * n_shades * n_shades + np.floor(value * real(greys) / real(256))
        slots[i] = np.int32(grey if saturation < real(_PALE) else coloured)


@kernel
def _count(slots: np.ndarray, counts: np.ndarray) -> None:
    for image in range(slots.shape[0]):
        for i in range(slots.shape[1]):
            counts[image, np.uint32(slots[image, i])] += np.float32(1)
