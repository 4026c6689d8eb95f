"""Turning one image's local descriptors into sums over a spatial pyramid, in terms of a vocabulary."""

from functools import lru_cache

import numpy as np

from hingeline.base.jit import inline_kernel, kernel
from hingeline.features.images.descriptors import unit_rows

# Saved models depend on the first three.
_FINE_STEPS = 3  # fine cells a side of each cell of the finest level, which soft pooling blends
_POOL_WIDTHS = {"triangle": 0.4, "threshold": 0.5}  # standard deviations, in cells
_THRESHOLD = 0.3  # in standard deviations of a point's product with a random word
_BLOCK = 256  # descriptors whose distances to every word fit in the cache together


class Codebook:
    """The words, with what every search among them needs."""

    def __init__(self, words: np.ndarray) -> None:
        self.words = words
        self._columns = np.ascontiguousarray(words.T)
        self._halves = np.einsum("ij,ij->i", words, words) / np.float32(2)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        nearest = np.empty(len(points), np.intp)
        for start in range(0, len(points), _BLOCK):
            block = points[start : start + _BLOCK]
            _find_nearest(block @ self._columns, block, self._halves, nearest[start : start + _BLOCK])
        return nearest

    def hard(self, points: np.ndarray, places: np.ndarray, pyramid: tuple[int, ...]) -> np.ndarray:
        """The classic histogram: the share of the descriptors that falls on each word in each cell."""
        nearest, count = self.nearest(points), len(self.words)
        levels = [
            np.bincount(self._slots(places, grid, nearest), minlength=grid**2 * count) for grid in pyramid
        ]
        return np.concatenate(levels) / len(points)

    def triangle(self, points: np.ndarray, places: np.ndarray, pyramid: tuple[int, ...]) -> np.ndarray:
        """Each word counts by how much nearer it is than the average word (Coates, Lee and Ng 2011)."""
        fine = _FINE_STEPS * max(pyramid)
        sums = self._triangles(points, _cells(places, fine), fine**2)
        return (_soft_pooling(pyramid, fine, "triangle") @ sums).reshape(-1) / np.float32(len(points))

    def threshold(self, points: np.ndarray, places: np.ndarray, pyramid: tuple[int, ...]) -> np.ndarray:
        """Each word and its opposite count by how far their product with a point passes a threshold."""
        fine = _FINE_STEPS * max(pyramid)
        sums = self.excesses(points, _cells(places, fine), fine**2)
        return (_soft_pooling(pyramid, fine, "threshold") @ sums).reshape(-1) / np.float32(len(points))

    def vlad(
        self,
        points: np.ndarray,
        places: np.ndarray,
        pyramid: tuple[int, ...],
        masses: np.ndarray | None = None,
    ) -> np.ndarray:
        """The direction in which each word's descriptors stray from it (Jégou and others 2010).

        Each word's sum has length 1, so that a repeated texture cannot drown the rest.
        """
        nearest = self.nearest(points)
        strays = np.concatenate(
            [self._strays(points, self._slots(places, grid, nearest), grid, masses) for grid in pyramid]
        )
        unit_rows(strays, 1.0)
        return strays.reshape(-1)

    def shares(
        self,
        coding: str,
        weights: np.ndarray,
        points: np.ndarray,
        places: np.ndarray,
        pyramid: tuple[int, ...],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's part of `weights @ code`, and the word that gives most of it. Not for VLAD."""
        if coding == "hard":
            nearest = self.nearest(points)
            slots = zip(self._level_starts(pyramid), pyramid, strict=False)
            levels = [weights[start + self._slots(places, grid, nearest)] for start, grid in slots]
            return np.sum(levels, axis=0) / len(points), nearest
        fine, rows = _FINE_STEPS * max(pyramid), np.arange(len(points))
        codes = (self._triangles if coding == "triangle" else self.excesses)(points, rows, len(points))
        by_cell = _soft_pooling(pyramid, fine, coding).T @ weights.reshape(-1, codes.shape[1])
        codes *= by_cell[_cells(places, fine)] / len(points)
        return codes.sum(axis=1), codes.argmax(axis=1)

    def vlad_shares(
        self,
        weights: np.ndarray,
        points: np.ndarray,
        places: np.ndarray,
        pyramid: tuple[int, ...],
        masses: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        nearest, shares = self.nearest(points), np.zeros(len(points))
        by_slot = weights.reshape(-1, points.shape[1])
        for start, grid in zip(self._level_starts(pyramid), pyramid, strict=False):
            slots = self._slots(places, grid, nearest)
            lengths = np.sqrt(1 + (self._strays(points, slots, grid, masses) ** 2).sum(axis=1))
            shares += (
                np.einsum("ij,ij->i", points - self.words[nearest], by_slot[start + slots]) / lengths[slots]
            )
        return shares if masses is None else shares * masses, nearest

    def _level_starts(self, pyramid: tuple[int, ...]) -> np.ndarray:
        return len(self.words) * np.cumsum([0, *np.square(pyramid)])

    def _slots(self, places: np.ndarray, grid: int, nearest: np.ndarray) -> np.ndarray:
        return _cells(places, grid) * len(self.words) + nearest

    def _strays(
        self, points: np.ndarray, slots: np.ndarray, grid: int, masses: np.ndarray | None
    ) -> np.ndarray:
        sums, sizes = sum_by_slot(points, slots, grid**2 * len(self.words), masses)
        return sums - sizes[:, None] * np.tile(self.words, (grid**2, 1))

    def _triangles(self, points: np.ndarray, cells: np.ndarray, n_cells: int) -> np.ndarray:
        sums = np.zeros((n_cells, len(self.words)), np.float32)
        for start in range(0, len(points), _BLOCK):
            block = points[start : start + _BLOCK]
            _add_triangles(block @ self._columns, block, self._halves, cells[start : start + _BLOCK], sums)
        return sums

    def excesses(self, points: np.ndarray, cells: np.ndarray, n_cells: int) -> np.ndarray:
        """A row for each cell: the words, then their opposites."""
        sums = np.zeros((n_cells, 2, len(self.words)), np.float32)
        threshold = np.float32(_THRESHOLD / np.sqrt(points.shape[1]))
        for start in range(0, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            _add_excesses(points[block] @ self._columns, threshold, cells[block], sums)
        return sums.reshape(n_cells, -1)


def sum_by_slot(
    points: np.ndarray, slots: np.ndarray, count: int, masses: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the number of the points in each of `count` slots. A point counts as often as its mass."""
    sums = np.zeros((count, points.shape[1]), np.float32)
    _add_rows(points, np.ones(len(points), np.float32) if masses is None else masses, slots, sums)
    return sums, np.bincount(slots, masses, count).astype(np.float32)


def _cells(places: np.ndarray, grid: int) -> np.ndarray:
    cells = (places * grid).astype(np.intp)
    return cells[:, 0] * grid + cells[:, 1]


@lru_cache(maxsize=8)
def _soft_pooling(pyramid: tuple[int, ...], fine: int, coding: str) -> np.ndarray:
    """Weights from fine cells to the pyramid's. They overlap, so a small shift changes little."""
    levels = []
    for grid in pyramid:
        apart = (np.arange(grid)[:, None] + 0.5) - (np.arange(fine) + 0.5) * grid / fine
        weights = np.exp(-0.5 * (apart / _POOL_WIDTHS[coding]) ** 2) if grid > 1 else np.ones((1, fine))
        weights *= fine / weights.sum(axis=1, keepdims=True)
        levels.append(np.kron(weights, weights))
    return np.concatenate(levels).astype(np.float32)


@kernel
def _add_rows(points: np.ndarray, masses: np.ndarray, slots: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(points)):
        slot, mass = np.uint64(slots[i]), masses[i]
        for k in range(points.shape[1]):
            sums[slot, k] += mass * points[i, k]


@inline_kernel
def _squared_distances(products: np.ndarray, point: np.ndarray, halves: np.ndarray, out: np.ndarray) -> None:
    own = np.float32(0)
    for k in range(len(point)):
        own += point[k] * point[k]
    for k in range(len(out)):
        out[k] = abs(own + np.float32(2) * (halves[k] - products[k]))


@kernel
def _find_nearest(products: np.ndarray, points: np.ndarray, halves: np.ndarray, nearest: np.ndarray) -> None:
    """Floats that are not negative sort as their bits do, and a minimum of integers vectorises."""
    squares = np.empty(len(halves), np.float32)
    bits, last = squares.view(np.int32), np.int32(len(halves) - 1)
    for i in range(len(points)):
        _squared_distances(products[i], points[i], halves, squares)
        least, first = bits[0], last
        for k in range(len(bits)):
            least = min(least, bits[k])
        for k in range(len(bits)):
            first = min(first, np.int32(k) if bits[k] == least else last)
        nearest[i] = first


@kernel
def _add_triangles(
    products: np.ndarray, points: np.ndarray, halves: np.ndarray, cells: np.ndarray, sums: np.ndarray
) -> None:
    distances = np.empty(len(halves), np.float32)
    for i in range(len(points)):
        _squared_distances(products[i], points[i], halves, distances)
        total, cell = np.float32(0), np.uint64(cells[i])
        for k in range(len(distances)):
            distances[k] = np.sqrt(distances[k])
            total += distances[k]
        mean = total / np.float32(len(distances))
        for k in range(len(distances)):
            sums[cell, k] += max(mean - distances[k], np.float32(0))


@kernel
def _add_excesses(products: np.ndarray, threshold: float, cells: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(products)):
        cell = np.uint64(cells[i])
        for k in range(products.shape[1]):
            sums[cell, 0, k] += max(products[i, k] - threshold, np.float32(0))
        for k in range(products.shape[1]):
            sums[cell, 1, k] += max(-products[i, k] - threshold, np.float32(0))
