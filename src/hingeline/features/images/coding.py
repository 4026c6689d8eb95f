"""Turning one image's local descriptors into sums over a spatial pyramid, in terms of a vocabulary."""

from functools import lru_cache

import numpy as np

from hingeline.base.jit import inline_kernel, kernel
from hingeline.features.images.descriptors import unit_rows

_FINE_STEPS = 3  # fine cells a side of each cell of the finest level, which soft pooling blends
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
            np.bincount(_cells(places, grid) * count + nearest, minlength=grid**2 * count) for grid in pyramid
        ]
        return np.concatenate(levels) / len(points)

    def triangle(self, points: np.ndarray, places: np.ndarray, pyramid: tuple[int, ...]) -> np.ndarray:
        """Each word counts by how much nearer it is than the average word (Coates, Lee and Ng 2011)."""
        fine = _FINE_STEPS * max(pyramid)
        cells = _cells(places, fine)
        sums = np.zeros((fine**2, len(self.words)), np.float32)
        for start in range(0, len(points), _BLOCK):
            block = points[start : start + _BLOCK]
            _add_triangles(block @ self._columns, block, self._halves, cells[start : start + _BLOCK], sums)
        return (_soft_pooling(pyramid, fine) @ sums).reshape(-1) / np.float32(len(points))

    def vlad(self, points: np.ndarray, places: np.ndarray, pyramid: tuple[int, ...]) -> np.ndarray:
        """The direction in which each word's descriptors stray from it (Jégou and others 2010).

        Each word's sum has length 1, so that a repeated texture cannot drown the rest.
        """
        nearest, count = self.nearest(points), len(self.words)
        levels = []
        for grid in pyramid:
            sums, sizes = sum_by_slot(points, _cells(places, grid) * count + nearest, grid**2 * count)
            strays = sums - sizes[:, None] * np.tile(self.words, (grid**2, 1))
            unit_rows(strays, 1.0)
            levels.append(strays.reshape(-1))
        return np.concatenate(levels)


def sum_by_slot(points: np.ndarray, slots: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the number of the points in each of `count` slots."""
    sums = np.zeros((count, points.shape[1]), np.float32)
    _add_rows(points, slots, sums)
    return sums, np.bincount(slots, minlength=count).astype(np.float32)


def _cells(places: np.ndarray, grid: int) -> np.ndarray:
    cells = (places * grid).astype(np.intp)
    return cells[:, 0] * grid + cells[:, 1]


@lru_cache(maxsize=8)
def _soft_pooling(pyramid: tuple[int, ...], fine: int) -> np.ndarray:
    """Weights from fine cells to the pyramid's. They overlap, so a small shift changes little."""
    levels = []
    for grid in pyramid:
        apart = (np.arange(grid)[:, None] + 0.5) - (np.arange(fine) + 0.5) * grid / fine
        weights = np.exp(-0.5 * (apart / 0.4) ** 2) if grid > 1 else np.ones((1, fine))
        weights *= fine / weights.sum(axis=1, keepdims=True)
        levels.append(np.kron(weights, weights))
    return np.concatenate(levels).astype(np.float32)


@kernel
def _add_rows(points: np.ndarray, slots: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(points)):
        slot = np.uint64(slots[i])
        for k in range(points.shape[1]):
            sums[slot, k] += points[i, k]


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
