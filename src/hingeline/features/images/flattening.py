"""Capping the few directions in which visual words vary most.

Words rise and fall together with a picture's texture and light. Those directions say little of its class, yet
cost the penalty least to use, so a classifier leans on them. Capping them also spares the solver many steps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hingeline.base.threads import Team

_MOST_DIRECTIONS = 128  # each takes as much room in the model as a class does
_ROWS_A_DIRECTION = 16
_SAMPLED_ROWS = 3000
_ROUNDS = 2
_RUN = 256  # rows at once


@dataclass(frozen=True, eq=False)
class Flattening:
    """The symmetric map x − x Dᵀ D. The rows of D are orthogonal, and shorter than 1."""

    directions: np.ndarray

    @classmethod
    def learn(cls, X: np.ndarray, rows: np.ndarray, threads: Team) -> Self | None:
        """Bring the leading principal axes down to the variance of the last of them."""
        count = min(_MOST_DIRECTIONS, len(rows) // _ROWS_A_DIRECTION, X.shape[1] // _ROWS_A_DIRECTION)
        if count < 2:
            return None
        rng = np.random.default_rng(0)
        sample = X[np.sort(rng.permutation(rows)[:_SAMPLED_ROWS])]
        sample -= sample.mean(axis=0)
        runs = [slice(start, start + _RUN) for start in range(0, len(sample), _RUN)]

        def mixed(basis: np.ndarray) -> np.ndarray:
            return np.sum(threads.map(lambda run: basis[run].T @ sample[run], runs), axis=0)

        # Subspace iteration (Halko, Martinsson and Tropp 2011).
        axes = mixed(rng.standard_normal((len(sample), count), np.float32))
        for _ in range(_ROUNDS):
            products = threads.map(lambda run, axes=axes: sample[run] @ axes.T, runs)  # type: ignore[misc]
            axes = mixed(np.linalg.qr(np.concatenate(products))[0])
        axes = axes.astype(np.float64)
        variances, turns = np.linalg.eigh(axes @ axes.T)
        if not variances[0] > 1e-8 * variances[-1]:  # the pictures span fewer directions, as copies do
            return None
        lengths = np.sqrt((1 - np.sqrt(variances[0] / variances)) / variances)
        return cls(((turns * lengths).T @ axes)[1:].astype(np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Of features; or of weights, which then give their scores on unflattened features."""
        return rows - rows @ self.directions.T @ self.directions

    def apply(self, X: np.ndarray, threads: Team) -> None:
        def flatten(start: int) -> None:
            X[start : start + _RUN] = self(X[start : start + _RUN])

        threads.map(flatten, range(0, len(X), _RUN))
