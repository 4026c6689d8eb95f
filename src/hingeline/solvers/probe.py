"""What a block works out about the smoothed loss at one point. It runs where the rows are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hingeline.base.arrays import Array, like, namespace
from hingeline.data import matrix
from hingeline.data.block import Block, add_up, stacked
from hingeline.data.rows import Sums
from hingeline.objective.losses import Curvature, Loss

_SAFE_DISTANCE = 0.3  # past the margin; late in a fit, scores move less than this


@dataclass(frozen=True)
class Probe:
    loss: Loss
    W: np.ndarray  # in the working precision
    b: np.ndarray
    sigma: float
    compiled: bool = False
    is_scored: bool = False  # the blocks hold their scores at this point

    def chunks(self, block: Block) -> Iterator[Block]:
        """Each with its X ready for products."""
        for chunk in block.chunks(len(self.b)):
            X = matrix.in_precision(chunk.X, 8 * self.W.itemsize) if chunk.centred is None else chunk.centred
            yield chunk._replace(X=X)

    def scores(self, block: Block) -> Iterator[tuple[Block, Array]]:
        """Each of the `chunks`, and its scores."""
        dtype = matrix.float_type(block.X, 8 * self.W.itemsize)
        W, b = like(self.W, block.weights, dtype), like(self.b, block.weights, dtype)
        # Every fit starts at the origin, which needs no product.
        at_origin = not (self.is_scored or self.b.any() or self.W[:1].any() or self.W.any())
        for chunk in self.chunks(block):
            if self.is_scored:
                yield chunk, chunk.scores
            elif at_origin:
                yield chunk, matrix.zero_scores(chunk.X, W)
            else:
                yield chunk, matrix.scores(chunk.X, W, b, self.compiled)

    def by_rows(
        self, function: Callable[..., Any], chunk: Block, scores: Array, *more: Any
    ) -> tuple[Any, ...]:
        """`function` is like those at the end of this file."""
        anchor = chunk.anchors_like(scores) if self.sigma else None
        arguments = chunk.labels, like(chunk.weights, scores), anchor, self.sigma, *more
        return self.loss.by_rows(self.compiled, function, scores, *arguments)

    def curvatures(self, block: Block) -> Iterator[tuple[Block, Curvature]]:
        """Each chunk, ready for products, with its rows' weighted Hessians."""
        for chunk, scores in self.scores(block):
            yield chunk, Curvature(*self.by_rows(row_curvatures, chunk, scores))

    def sums(self, block: Block) -> Sums:
        product, terms = matrix.TransposedProduct(self.compiled), []
        for chunk, scores in self.scores(block):
            gradient, *sums = self.by_rows(_gradient_and_sums, chunk, scores)
            product.add(chunk.X, gradient)
            terms.append(tuple(matrix.in_precision(total, 64) for total in sums))
        return product.total, *add_up(terms)

    def scored_sums(self, scores_of: Callable[[Block], Array], block: Block) -> tuple[Block, Sums]:
        block = block._replace(scores=scores_of(block))
        return block, replace(self, is_scored=True).sums(block)

    def all_scores(self, block: Block) -> Array:
        return stacked([scores for _, scores in self.scores(block)])

    def noting_near_rows(self, block: Block) -> tuple[Block, Sums]:
        """Mark the rows that have an anchor, or are not safely past the margin."""
        closeness = np.concatenate(
            [self.by_rows(_closeness, *each)[0].max(axis=1) for each in self.scores(block)]
        )
        n_slabs = np.count_nonzero(closeness > -1 - _SAFE_DISTANCE) // matrix.SLAB + 1
        near = np.sort(np.argsort(-closeness)[: n_slabs * matrix.SLAB])  # whole slabs multiply faster
        return block._replace(near=near), (len(near),)

    def moved_anchors(self, block: Block) -> tuple[Block, Sums]:
        anchors = [self.by_rows(_multipliers, *each)[0] for each in self.scores(block)]
        return block._replace(anchor=stacked(anchors)), ()


# These treat each row alone, and may be compiled. `anchor` is None for a loss with no kink.


def smoothed_loss(scores: Array, loss: Loss, labels: Array, anchor: Array, sigma: float) -> tuple[Array, ...]:
    """The targets, excesses, smoothed costs and multipliers."""
    targets = loss.form.targets(labels, scores)
    excess = loss.form.excess(scores, targets)
    return (
        targets,
        excess,
        *(loss.shape.at(excess) if anchor is None else loss.shape.smoothed(excess, anchor, sigma)),
    )


def _gradient_and_sums(
    scores: Array, loss: Loss, labels: Array, weights: Array, anchor: Array, sigma: float
) -> tuple[Array, ...]:
    targets, excess, costs, a = smoothed_loss(scores, loss, labels, anchor, sigma)
    gradient = loss.form.gradient(a, targets, weights)
    kinked = [] if anchor is None else [loss.shape.at(excess)[0], loss.shape.dual(a), (a - anchor) ** 2]
    return gradient, namespace(scores).sum(gradient, axis=0), *(weights @ part for part in (costs, *kinked))


def row_curvatures(
    scores: Array, loss: Loss, labels: Array, weights: Array, anchor: Array, sigma: float
) -> tuple[Array, ...]:
    targets, _, _, a = smoothed_loss(scores, loss, labels, anchor, sigma)
    parts = loss.curvature(a, targets, weights if anchor is None else weights * sigma)
    return tuple(part for part in parts if part is not None)


def _multipliers(
    scores: Array, loss: Loss, labels: Array, _: Array, anchor: Array, sigma: float
) -> tuple[Array]:
    return (smoothed_loss(scores, loss, labels, anchor, sigma)[3],)


def _closeness(
    scores: Array, loss: Loss, labels: Array, _: Array, anchor: Array, sigma: float
) -> tuple[Array]:
    excess = loss.form.excess(scores, loss.form.targets(labels, scores))
    return (namespace(scores).where(anchor > 0, 0, excess),)
