"""Estimates of the loss's Hessian in θ, from rows sampled in proportion to their curvature."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from hingeline.base.arrays import Array, like, namespace, row_sums, to_host
from hingeline.base.threads import even_runs
from hingeline.data import matrix
from hingeline.data.block import Block, add_up, stacked
from hingeline.data.grams import Design, square_zeros
from hingeline.data.rows import Sums
from hingeline.objective.losses import Curvature, Loss
from hingeline.solvers.curvature.costs import ROWS_A_COLUMN, prefers_stored_rows
from hingeline.solvers.curvature.joint import (
    add_joint_hessian,
    curvature_along,
    link,
    link_factors,
    summed_links,
    total_links,
)
from hingeline.solvers.probe import Probe, row_curvatures
from hingeline.solvers.smoothed import Evaluation

# What is noted of each row: its total curvature, that of each class, or the total and the link factors.
Detail = Literal["rows", "classes", "links"]

_MULTIPLIED_ROWS = 512  # copied at a time: enough to repay adding their product to a wide total
_PAIRS_A_ROW = 2  # a link is in two classes' curvature
_SHORT = 0.3  # a sampled diagonal below this share of the true one is more than chance
# Of what a column's spread suggests: the rows there are seldom as spread as the rest.
_SHORT_ON_A_MARGIN = 0.02
_LOST = 1e-6  # a smaller share of a sum of squares, left after centring, may be rounding error
_DAMPING = 0.01  # so no step moves a score by more than about 100, where nothing else curves


def regulariser(here: Evaluation, gradient: np.ndarray) -> np.ndarray:
    """What to add to the Hessian's diagonal: the ridge, and damping that fades with `gradient`."""
    smooth = here.smooth
    steepest = np.abs(gradient * smooth.free / np.where(smooth.free, smooth.scale, 1)).max(axis=0)
    if smooth.problem.loss.joint:
        steepest[:] = steepest.max()
    extra = _DAMPING * steepest * smooth.scale**2
    extra[:-1] += smooth.problem.penalty.l2
    return extra


class Curvatures:
    """One sweep that notes each row's curvature. Estimates are then made from about `budget` rows."""

    def __init__(self, here: Evaluation, detail: Detail, budget: int, n_moments: int = 0) -> None:
        """One moment gives `moments`, and two give `diagonal` too."""
        self._probe, self.smooth, self._detail, self._budget = here.probe, here.smooth, detail, budget
        self._rows, (self.class_totals, curved, *moments) = here.rows.update(
            partial(_note_curvature, self._probe, detail, n_moments)
        )
        self.curved_rows = int(curved)
        if n_moments > 0:  # Σ h·x over centred rows, for each class
            self.moments = moments[0] - self._shift * self.class_totals
        if n_moments > 1:  # the Hessian's, from all the rows
            self.diagonal = self._diagonal(self.class_totals, *moments)

    @property
    def _shift(self) -> np.ndarray | int:
        return 0 if self.smooth.shift is None else self.smooth.shift[:, None]

    def _diagonal(self, totals: np.ndarray, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        squares = seconds - self._shift * (2 * firsts - self._shift * totals)
        return np.vstack([np.where(squares > _LOST * seconds, squares, 0), totals])

    def links(self) -> np.ndarray:
        """Between each pair of classes, over all the rows. It needs the detail of "links"."""
        links = self._rows.sum(partial(_total_links, self._probe))[0]
        np.fill_diagonal(links, 0)
        return links

    def add_modes(self, modes: np.ndarray) -> None:
        """Go from the detail of "links" to that of "classes", with these mixtures of them as further ones."""
        self._rows, (self.class_totals,) = self._rows.update(partial(_note_modes, self._probe, modes))
        self._detail = "classes"

    def gram(self, output: int | None = None, places: np.ndarray | None = None) -> np.ndarray:
        """Σ h·x·xᵀ over centred rows with a 1 appended, for one class or summed over all.

        `places`, in rising order, are the only rows of θ to take.
        """
        total = self.class_totals.sum() if output is None else self.class_totals[output]
        return self._rows.sum(self._sampler((output or 0,), total, places).gram)[0]

    def missed(self, sampled: np.ndarray) -> np.ndarray:
        """What to add to the diagonal of a sample's matrix, as when no sampled row has a rare feature.

        Without it, steps along that feature would be far too long. `sampled` is (places, classes), or one
        column for their sum, and infinite where a place is not in the matrix.
        """

        def as_sampled(diagonal: np.ndarray) -> np.ndarray:
            return diagonal.reshape(len(diagonal), sampled.shape[1], -1).sum(axis=2)

        share = _SHORT_ON_A_MARGIN if self.smooth.problem.loss.has_margin else _SHORT
        suspect = (sampled < as_sampled(share * self.smooth.scale**2 * self.class_totals)) & self.smooth.free
        if self._budget >= self.curved_rows or not suspect.any():  # the true diagonal costs a sweep
            return np.zeros(sampled.shape)
        moments = self._rows.sum(partial(_moments_of_notes, self._probe, self._detail == "links"))
        true = self._diagonal(as_sampled(self.class_totals[None])[0], *moments)
        # A thin sample also understates the flattest directions. An ample one knows them, and is spoilt.
        thinness = np.minimum(ROWS_A_COLUMN * np.isfinite(sampled).sum(axis=0) / self._budget, 1) ** 2
        return np.maximum(true - sampled, 0) * np.where(sampled < _SHORT * true, 1, suspect.any(0) * thinness)

    def times(self, directions: np.ndarray) -> np.ndarray:
        """The `gram` of all the classes, times these directions. It needs the detail of "rows"."""
        sampler = self._sampler((0,), self.class_totals.sum(), None)
        return self.smooth.gradient_of(*self._rows.sum(partial(sampler.times, self.smooth.probe(directions))))

    def hessian(self, chosen: np.ndarray) -> np.ndarray:
        """A joint loss's Hessian in the `chosen` weights, class by class. It needs the detail of "links"."""
        places = np.flatnonzero(chosen.any(axis=1))
        sampler = self._sampler((0,), self.class_totals.sum(), places)
        return self._rows.sum(partial(sampler.hessian, chosen[places]))[0]

    def write_hessian_by_pairs(self, chosen: np.ndarray, out: np.ndarray) -> None:
        """The same, faster for many features: few of a row's links weigh much, so each pair picks rows."""
        runs = [slice(*run) for run in pairwise(np.append(0, chosen.sum(axis=0).cumsum()))]
        out[:] = 0
        for pair in combinations(range(len(runs)), 2):
            places = np.flatnonzero(chosen[:, pair].any(axis=1))
            gram = self._rows.sum(self._sampler(pair, self.class_totals.sum() / _PAIRS_A_ROW, places).gram)[0]
            (first, left), (second, right) = ((runs[k], np.flatnonzero(chosen[places, k])) for k in pair)
            left_rows, right_rows = gram[left], gram[right]
            out[first, first] += left_rows.take(left, axis=1)
            out[second, second] += right_rows.take(right, axis=1)
            out[first, second] -= left_rows.take(right, axis=1)
            out[second, first] -= right_rows.take(left, axis=1)

    def _sampler(self, classes: tuple[int, ...], total: float, places: np.ndarray | None) -> "_Sampler":
        smooth, problem = self.smooth, self.smooth.problem
        quantum = (
            0.0 if self._budget >= self.curved_rows and len(classes) == 1 else float(total) / self._budget
        )
        design = Design(np.arange(len(smooth.free)) if places is None else places, smooth.shift)
        as_stored = prefers_stored_rows(problem)
        return _Sampler(classes, quantum, design, smooth.bits, as_stored, problem.loss.shape.coupled)


def _note_curvature(probe: Probe, detail: Detail, n_moments: int, block: Block) -> tuple[Block, Sums]:
    notes, totals, moments = [], [], _Moments(probe, block, n_moments)
    for chunk, scores in probe.scores(block):
        h, whole, *factors, class_totals, curved = probe.by_rows(_noted, chunk, scores, detail == "links")
        if detail == "links":
            notes.append(namespace(h).concat([whole, *factors], axis=1))
        else:
            notes.append(h if detail == "classes" else whole)
        totals.append((matrix.in_precision(class_totals, 64), matrix.in_precision(curved, 64)))
        moments.add(chunk.X, h)
    return block._replace(notes=stacked(notes)), (*add_up(totals), *moments.totals)


def _noted(
    scores: Array, loss: Loss, labels: Array, weights: Array, anchor: Array, sigma: float, with_links: bool
) -> tuple[Array, ...]:
    xp, curvature = (
        namespace(scores),
        Curvature(*row_curvatures(scores, loss, labels, weights, anchor, sigma)),
    )
    h = curvature.diagonal()
    whole = h if loss.n_outputs == 1 else row_sums(h)
    factors = [link_factors(curvature.h, loss.shape.coupled)] if with_links else []
    # CuPy takes seconds to compile `count_nonzero`.
    return h, whole, *factors, xp.sum(h, axis=0), xp.sum(xp.astype(whole > 0, h.dtype))


class _Moments:
    """Σ h·x and Σ h·x² for each column of h, or the first `count` of those."""

    def __init__(self, probe: Probe, block: Block, count: int) -> None:
        self._count, distinct = count, min(count, 1 if matrix.is_binary(block.X) else 2)
        self._products = [matrix.TransposedProduct(probe.compiled) for _ in range(distinct)]

    def add(self, X: Array, h: Array) -> None:
        for power, product in enumerate(self._products, 1):
            product.add(X if power == 1 else matrix.squared(X), h)

    @property
    def totals(self) -> Sums:
        return tuple(product.total for product in (self._products * 2)[: self._count])


def _moments_of_notes(probe: Probe, are_links: bool, block: Block) -> Sums:
    moments = _Moments(probe, block, 2)
    for chunk in probe.chunks(block):
        moments.add(chunk.X, summed_links(*_noted_links(probe, chunk)) if are_links else chunk.notes)
    return moments.totals


def _noted_links(probe: Probe, chunk: Block) -> tuple[Array, Array | None]:
    return chunk.notes[:, 1:], None if probe.loss.shape.coupled else chunk.labels


def _total_links(probe: Probe, block: Block) -> Sums:
    chunks = block.chunks(len(probe.b))
    return add_up((matrix.in_precision(total_links(*_noted_links(probe, chunk)), 64),) for chunk in chunks)


def _note_modes(probe: Probe, modes: np.ndarray, block: Block) -> tuple[Block, Sums]:
    xp, notes = namespace(block.weights), []
    for chunk in block.chunks(len(probe.b)):
        links = _noted_links(probe, chunk)
        notes.append(
            xp.concat([summed_links(*links), curvature_along(like(modes, chunk.notes), *links)], axis=1)
        )
    totals = add_up((xp.sum(matrix.in_precision(each, 64), axis=0),) for each in notes)
    return block._replace(notes=stacked(notes)), totals


@dataclass(frozen=True)
class _Sampler:
    classes: tuple[int, ...]  # whose curvature counts: a column of the notes, or a pair of classes
    quantum: float  # a row with this much curvature is sure to be taken; 0 takes every row that has any
    design: Design
    bits: int
    as_stored: bool
    coupled: bool

    def gram(self, block: Block) -> Sums:
        rows, h, chance = self._choose(block)
        return (self.design.gram(block, rows, h / chance, self.bits, self.as_stored),)

    def times(self, directions: Probe, block: Block) -> Sums:
        (rows, h, chance), product, totals = self._choose(block), matrix.TransposedProduct(), []
        source = block._replace(X=block.working_X)
        for run in even_runs(len(rows), 1 + len(rows) // _MULTIPLIED_ROWS):
            for chunk, changes in directions.scores(source.sample(rows[run], h[run] / chance[run])):
                changes *= like(chunk.weights[:, None], changes)
                product.add(chunk.X, changes)
                totals.append((namespace(changes).sum(changes, axis=0),))
        return product.total, *add_up(totals)

    def hessian(self, chosen: np.ndarray, block: Block) -> Sums:
        (rows, _, chance), labels = self._choose(block), to_host(block.labels)
        order = np.argsort(labels[rows], kind="stable")
        rows, boosts = rows[order], chance[order, None] ** (-0.5 if self.coupled else -1)
        total = square_zeros(block, int(chosen.sum()), 64)
        for run, X in self.design.runs(block, rows, 64, total.shape[0]):
            factors = matrix.dense_rows(block.notes, rows[run], 64)[:, 1:] * like(boosts[run], X)
            full = X.T
            columns = [full if own.all() else matrix.some_rows(full, np.flatnonzero(own)) for own in chosen.T]
            add_joint_hessian(columns, factors, None if self.coupled else labels[rows[run]], total)
        return (total,)

    def _choose(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Systematic sampling: it needs no random numbers, and spreads the sample evenly."""
        if len(self.classes) == 1:
            h = to_host(block.notes[:, self.classes[0]])
        else:
            h = to_host(link(block.notes[:, 1:], None if self.coupled else block.labels, *self.classes))
        if not self.quantum:
            rows = np.flatnonzero(h > 0)
            return rows, h[rows], np.ones(len(rows))
        chance = np.minimum(h / np.float64(self.quantum), 1)
        counts = np.floor(np.cumsum(np.append(0.5, chance)))
        rows = np.flatnonzero(counts[1:] > counts[:-1])
        return rows, h[rows], chance[rows]
