"""Estimates of the loss's Hessian in θ, from rows sampled in proportion to their curvature."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from hingeline.arrays import Array, is_sparse, like, namespace, row_sums, to_host
from hingeline.data import matrix
from hingeline.data.block import Block, add_up, device_rows, stacked
from hingeline.data.rows import Rows, Sums
from hingeline.solvers.probe import Probe
from hingeline.solvers.smoothed import Smoothed

Detail = Literal["rows", "classes", "pairs"]

_GATHERED_VALUES = 1 << 19
_PAIRS_A_ROW = 2
_SUSPECT = 0.3  # of the diagonal that a column's spread suggests; the true one costs a sweep
_SUSPECT_ON_A_MARGIN = 0.02  # the rows there are seldom as spread as the rest
_LOST = 1e-6  # a smaller share of a sum of squares, left after centring, may be rounding error


class Curvatures:
    """One sweep that notes each row's curvature, in the detail that the estimates to be made from it need."""

    def __init__(self, smooth: Smoothed, theta: np.ndarray, detail: Detail, n_moments: int = 0) -> None:
        """One moment gives `moments`, and two give `diagonal` too."""
        self._probe, self._smooth, self.detail = smooth.probe(theta), smooth, detail
        self._theta = theta
        self._rows: Rows
        self._rows, (self.class_totals, curved, *moments) = smooth.rows.update(
            partial(_note_curvature, self._probe, detail, n_moments)
        )
        smooth.curved_rows = int(curved)
        shift = 0 if smooth.shift is None else smooth.shift[:, None]
        if n_moments > 0:  # Σ h·x over centred rows, for each class
            self.moments = moments[0] - shift * self.class_totals
        if n_moments > 1:  # the Hessian's, from all the rows
            squares = moments[1] - shift * (moments[0] + self.moments)
            self.diagonal = np.vstack([np.where(squares > _LOST * moments[1], squares, 0), self.class_totals])
        self._totals = self.class_totals if detail == "classes" else self.class_totals.sum(keepdims=True)

    def gram(self, column: int, budget: int, places: np.ndarray | None = None) -> np.ndarray:
        """Σ h·x·xᵀ over centred rows with a 1 appended, from about `budget` of them.

        `places`, in rising order, are the only rows of θ to take.
        """
        sampler = self._sampler((column,), self._totals[column], budget)
        return self._rows.sum(partial(sampler.gram, places))[0]

    def missed(self, sampled: np.ndarray, budget: int, classes: slice = slice(None)) -> np.ndarray:
        """What the diagonal of a sample's matrix lacks, as when no sampled row has a rare feature.

        Without it, steps along that feature would be far too long. `sampled` is (places, classes), or one
        column for their sum.
        """
        smooth = self._smooth
        if budget >= smooth.curved_rows:
            return np.zeros(sampled.shape)

        def as_sampled(diagonal: np.ndarray) -> np.ndarray:
            return diagonal.reshape(*sampled.shape, -1).sum(axis=2)

        share = _SUSPECT if smooth.loss.degree is None else _SUSPECT_ON_A_MARGIN
        suspect = as_sampled(share * smooth.scale**2 * self.class_totals[classes])
        if not (sampled < suspect)[smooth.free[:, 0]].any():
            return np.zeros(sampled.shape)
        return np.maximum(as_sampled(self._true_diagonal[:, classes]) - sampled, 0)

    @cached_property
    def _true_diagonal(self) -> np.ndarray:
        return Curvatures(self._smooth, self._theta, "rows", n_moments=2).diagonal

    def times(self, directions: np.ndarray) -> np.ndarray:
        """The `gram` of all the rows, times these directions. It needs the detail of "rows"."""
        smooth = self._smooth
        pull, total = self._rows.sum(partial(_curvature_times, smooth.probe(directions)))
        return smooth.gradient_of(pull, total)

    def hessian(self, budget: int, chosen: np.ndarray) -> np.ndarray:
        """A joint loss's Hessian in the `chosen` weights, class by class. The others must be 0."""
        sampler = self._sampler((0,), self._totals[0], budget)
        return self._rows.sum(partial(sampler.hessian, self._probe, chosen))[0]

    def write_hessian_by_pairs(self, budget: int, chosen: np.ndarray, out: np.ndarray) -> None:
        """The same, faster for many features. A row's Hessian is Σ w·(e_k − e_l)(e_k − e_l)ᵀ over pairs of
        classes, and few of its pairs have much weight. So each pair has a Gram matrix of its own rows."""
        runs = [slice(*run) for run in pairwise(np.append(0, chosen.sum(axis=0).cumsum()))]
        out[:] = 0
        for pair in combinations(range(len(runs)), 2):
            places = np.flatnonzero(chosen[:, pair].any(axis=1))
            sampler = self._sampler(pair, self._totals[0] / _PAIRS_A_ROW, budget)
            gram = self._rows.sum(partial(sampler.gram, places))[0]
            (first, left), (second, right) = ((runs[k], np.flatnonzero(chosen[places, k])) for k in pair)
            left_rows, right_rows = gram[left], gram[right]
            out[first, first] += left_rows.take(left, axis=1)
            out[second, second] += right_rows.take(right, axis=1)
            out[first, second] -= left_rows.take(right, axis=1)
            out[second, first] -= right_rows.take(left, axis=1)

    def _sampler(self, classes: tuple[int, ...], total: float, budget: int) -> "_Sampler":
        smooth = self._smooth
        quantum = 0.0 if budget >= smooth.curved_rows and len(classes) == 1 else float(total) / budget
        return _Sampler(classes, quantum, smooth.shift, smooth.bits, smooth.sparse_grams)


def _note_curvature(probe: Probe, detail: Detail, n_moments: int, block: Block) -> tuple[Block, Sums]:
    xp = namespace(block.weights)
    notes, totals, moments = [], [], [matrix.TransposedProduct() for _ in range(n_moments)]
    for chunk, curvature in probe.curvatures(block):
        h = curvature.diagonal()
        whole = row_sums(h)
        notes.append(
            xp.concat(curvature[1:], axis=1) if detail == "pairs" else h if detail == "classes" else whole
        )
        curved = xp.sum(xp.sign(whole))  # CuPy takes seconds to compile `count_nonzero`
        totals.append(tuple(matrix.in_precision(total, 64) for total in (xp.sum(h, axis=0), curved)))
        for power, moment in enumerate(moments, 1):
            moment.add(chunk.X if power == 1 else matrix.squared(chunk.X), h)
    return block._replace(notes=stacked(notes)), (*add_up(totals), *(moment.total for moment in moments))


def _curvature_times(directions: Probe, block: Block) -> Sums:
    pull, totals = matrix.TransposedProduct(), []
    for chunk, X, changes in directions.scores(block):
        changes *= like(chunk.notes, changes)
        pull.add(X, changes)
        totals.append((namespace(changes).sum(changes, axis=0),))
    return pull.total, *add_up(totals)


@dataclass(frozen=True)
class _Sampler:
    classes: tuple[int, ...]  # whose curvature counts: a column of the notes, or a pair
    quantum: float  # a row with this much curvature is sure to be taken; 0 takes every row that has any
    shift: np.ndarray | None
    bits: int
    sparse: bool  # multiply sparse rows as they are

    def gram(self, places: np.ndarray | None, block: Block) -> Sums:
        rows, h, chance = self._choose(block)
        if self.sparse and is_sparse(block.X):
            return (self._sparse_gram(places, block.X, rows, h / chance),)
        total = self._zeros(block, block.X.shape[1] + 1 if places is None else len(places), self.bits)
        for run in _runs(len(rows), total):
            X = self._gather(block, rows[run], places, self.bits)
            X *= like(np.sqrt(h[run] / chance[run])[:, None], X)
            total += X.T @ X
        return (total,)

    def _sparse_gram(
        self, places: np.ndarray | None, X: Array, rows: np.ndarray, h: np.ndarray
    ) -> np.ndarray:
        features = np.arange(X.shape[1]) if places is None else places[places < X.shape[1]]
        gram = X.gram(rows, h, features)
        if self.shift is not None:
            centre = np.append(self.shift[features], 0)
            gram -= np.outer(centre, gram[-1])
            gram -= np.outer(gram[:, -1], centre)
        return gram if places is None else gram[: len(places), : len(places)]

    def hessian(self, probe: Probe, chosen: np.ndarray, block: Block) -> Sums:
        xp = namespace(block.weights)
        rows, _, chance = self._choose(block)
        places = np.flatnonzero(chosen.any(axis=1))
        outputs, columns = (like(part, block.labels, xp.int64) for part in np.nonzero(chosen[places].T))
        total = self._zeros(block, outputs.shape[0], 64)
        bounds = np.append(0, chosen.sum(axis=0).cumsum()).tolist()
        for run in _runs(len(rows), total):
            X = self._gather(block, rows[run], places, 64)
            curvature = self._curvature(probe, block, rows[run], X, places, chance[run])
            X = xp.take(X.T, columns, axis=0)
            by_h, by_m, by_c = (xp.take(part.T, outputs, axis=0) * X for part in curvature)
            cross = by_m @ by_c.T
            total -= cross + cross.T
            for start, stop in pairwise(bounds):
                total[start:stop, start:stop] += by_h[start:stop, :] @ X[start:stop, :].T
        return (total,)

    def _curvature(
        self, probe: Probe, block: Block, rows: np.ndarray, X: Array, places: np.ndarray, chance: np.ndarray
    ) -> Array:
        """Worked out again in float64: the Hessian is a difference of nearly equal terms."""
        xp, loss = namespace(X), probe.loss
        picks = like(rows, block.labels, xp.int64)
        b = probe.b if self.shift is None else probe.b + self.shift @ probe.W
        scores = X @ like(np.vstack([probe.W, b])[places], X)
        targets = loss.form.targets(xp.take(block.labels, picks), scores)
        anchor = xp.zeros_like(scores) if block.anchor is None else matrix.dense_rows(block.anchor, rows, 64)
        _, a = loss.shape.smoothed(loss.form.excess(scores, targets), anchor, probe.sigma)
        return loss.curvature(
            a, targets, xp.take(block.weights, picks) * like((probe.sigma or 1.0) / chance, X)
        )

    def _choose(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Systematic sampling: it needs no random numbers, and spreads the sample evenly."""
        h = to_host(self._noted(block.notes)).astype(np.float64)
        if not self.quantum:
            rows = np.flatnonzero(h > 0)
            return rows, h[rows], np.ones(len(rows))
        chance = np.minimum(h / self.quantum, 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
        return rows, h[rows], chance[rows]

    def _noted(self, notes: Array) -> Array:
        """Each row's curvature. For a pair of classes, the notes are m and c side by side."""
        if len(self.classes) == 1:
            return notes[:, self.classes[0]]
        (first, second), half = self.classes, notes.shape[1] // 2
        m, c = notes[:, :half], notes[:, half:]
        return m[:, first] * c[:, second] + c[:, first] * m[:, second]

    def _gather(self, block: Block, rows: np.ndarray, places: np.ndarray | None, bits: int) -> Array:
        n_features = block.X.shape[1]
        features = None if places is None or len(places) > n_features else places[places < n_features]
        X = matrix.dense_rows(block.X if block.centred is None else block.centred, rows, bits, features)
        if self.shift is not None:
            X -= like(self.shift if features is None else self.shift[features], X)
        if places is not None and len(places) == X.shape[1]:  # no intercept
            return X
        xp = namespace(X)
        return xp.concat([X, xp.ones((len(rows), 1), dtype=X.dtype, device=X.device)], axis=1)

    @staticmethod
    def _zeros(block: Block, size: int, bits: int) -> Array:
        weights = block.weights
        return namespace(weights).zeros(
            (size, size), dtype=matrix.float_type(weights, bits), device=weights.device
        )


def _runs(n_rows: int, total: Array) -> list[slice]:
    """Of the rows to be gathered and added to the matrix `total`."""
    width = total.shape[0]
    step = max(1024, _GATHERED_VALUES // width) if namespace(total) is np else device_rows(8 * width)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
