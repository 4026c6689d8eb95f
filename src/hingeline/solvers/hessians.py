"""Estimates of the loss's Hessian in θ, from rows sampled in proportion to their curvature."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hingeline.arrays import Array, like, namespace, to_host
from hingeline.data import matrix
from hingeline.data.block import Block, add_up, stacked
from hingeline.data.rows import Rows, Sums
from hingeline.solvers.probe import Probe
from hingeline.solvers.smoothed import Smoothed

_GATHERED_VALUES = 1 << 19


class Curvatures:
    """One sweep that notes each row's curvature: for each class apart, or summed over the classes."""

    def __init__(
        self, smooth: Smoothed, theta: np.ndarray, by_class: bool, with_moments: bool = False
    ) -> None:
        self._probe, self._shift, self._bits = smooth.probe(theta), smooth.shift, smooth.bits
        self._rows: Rows
        self._rows, (self.class_totals, curved, *moments) = smooth.rows.update(
            partial(_note_curvature, self._probe, by_class, with_moments)
        )
        smooth.curved_rows = self._curved = int(curved)
        if with_moments:  # Σ h·x over centred rows, for each class
            self.moments = moments[0] - (
                0 if self._shift is None else self._shift[:, None] * self.class_totals
            )
        self._totals = self.class_totals if by_class else self.class_totals.sum(keepdims=True)

    def gram(self, column: int, budget: int) -> np.ndarray:
        """Σ h·x·xᵀ over centred rows with a 1 appended, from about `budget` of them."""
        return self._rows.sum(self._sampler(column, budget).gram)[0]

    def hessian(self, budget: int) -> np.ndarray:
        """All of a joint loss's Hessian, with the weights ordered class by class."""
        return self._rows.sum(partial(self._sampler(0, budget).hessian, self._probe))[0]

    def _sampler(self, column: int, budget: int) -> "_Sampler":
        exact = budget >= self._curved
        return _Sampler(
            column, 0.0 if exact else float(self._totals[column]) / budget, self._shift, self._bits
        )


def _note_curvature(probe: Probe, by_class: bool, with_moments: bool, block: Block) -> tuple[Block, Sums]:
    xp = namespace(block.weights)
    notes, totals, moments = [], [], matrix.TransposedProduct()
    for chunk, targets, _, _, a in probe.visit(block):
        h = probe.loss.curvature(a, targets, chunk.weights * (probe.sigma or 1.0)).diagonal()
        notes.append(h if by_class else xp.sum(h, axis=1, keepdims=True))
        totals.append((matrix.in_precision(xp.sum(h, axis=0), 64), xp.count_nonzero(xp.sum(h, axis=1))))
        if with_moments:
            moments.add(chunk.X, h)
    return block._replace(notes=stacked(notes)), (*add_up(totals), *[moments.total] * with_moments)


@dataclass(frozen=True)
class _Sampler:
    column: int
    quantum: float  # a row with this much curvature is sure to be taken; 0 takes every row that has any
    shift: np.ndarray | None
    bits: int

    def gram(self, block: Block) -> Sums:
        rows, h, chance = self._choose(block)
        total = self._zeros(block, block.X.shape[1] + 1, self.bits)
        for run in _runs(len(rows), total.shape[0]):
            X = self._gather(block, rows[run], self.bits)
            X *= like(np.sqrt(h[run] / chance[run])[:, None], X)
            total += X.T @ X
        return (total,)

    def hessian(self, probe: Probe, block: Block) -> Sums:
        xp = namespace(block.weights)
        rows, _, chance = self._choose(block)
        size, n_outputs = block.X.shape[1] + 1, probe.loss.n_outputs
        total = self._zeros(block, size * n_outputs, 64)
        for run in _runs(len(rows), size * n_outputs):
            X = self._gather(block, rows[run], 64)
            h, m, c = self._curvature(probe, block, rows[run], X, chance[run])
            by_m, by_c = (xp.reshape(part[:, :, None] * X[:, None, :], (X.shape[0], -1)) for part in (m, c))
            cross = by_m.T @ by_c
            total -= cross + cross.T
            blocks = xp.reshape(h[:, :, None] * X[:, None, :], by_m.shape).T @ X
            for start in range(0, total.shape[0], size):
                total[start : start + size, start : start + size] += blocks[start : start + size, :]
        return (total,)

    def _curvature(self, probe: Probe, block: Block, rows: np.ndarray, X: Array, chance: np.ndarray) -> Array:
        """Worked out again in float64: the Hessian is a difference of nearly equal terms."""
        xp, loss = namespace(X), probe.loss
        picks = like(rows, block.labels, xp.int64)
        b = probe.b if self.shift is None else probe.b + self.shift @ probe.W
        scores = X @ like(np.vstack([probe.W, b]), X)
        targets = loss.form.targets(xp.take(block.labels, picks), scores)
        anchor = xp.zeros_like(scores) if block.anchor is None else matrix.dense_rows(block.anchor, rows, 64)
        _, a = loss.shape.smoothed(loss.form.excess(scores, targets), anchor, probe.sigma)
        return loss.curvature(
            a, targets, xp.take(block.weights, picks) * like((probe.sigma or 1.0) / chance, X)
        )

    def _choose(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Systematic sampling: it needs no random numbers, and spreads the sample evenly."""
        h = to_host(block.notes[:, self.column]).astype(np.float64)
        if not self.quantum:
            rows = np.flatnonzero(h > 0)
            return rows, h[rows], np.ones(len(rows))
        chance = np.minimum(h / self.quantum, 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
        return rows, h[rows], chance[rows]

    def _gather(self, block: Block, rows: np.ndarray, bits: int) -> Array:
        X = matrix.dense_rows(block.X if block.centred is None else block.centred, rows, bits)
        if self.shift is not None:
            X -= like(self.shift, X)
        return namespace(X).concat([X, namespace(X).ones_like(X[:, :1])], axis=1)

    @staticmethod
    def _zeros(block: Block, size: int, bits: int) -> Array:
        weights = block.weights
        return namespace(weights).zeros(
            (size, size), dtype=matrix.float_type(weights, bits), device=weights.device
        )


def _runs(n_rows: int, width: int) -> list[slice]:
    step = max(1024, _GATHERED_VALUES // width)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
