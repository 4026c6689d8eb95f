"""What a block works out about the smoothed loss at one point. It runs where the rows are."""

from collections.abc import Iterator
from dataclasses import dataclass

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

    def scores(self, block: Block) -> Iterator[tuple[Block, Array, Array]]:
        """Each chunk, its X ready for products, and its scores."""
        bits = 8 * self.W.itemsize
        dtype = matrix.float_type(block.X, bits)
        W, b = like(self.W, block.weights, dtype), like(self.b, block.weights, dtype)
        at_origin = not (self.W.any() or self.b.any())  # where every fit starts, and needs no product
        for chunk in block.chunks(len(self.b)):
            X = matrix.in_precision(chunk.X, bits) if chunk.centred is None else chunk.centred
            yield chunk, X, matrix.zero_scores(X, W) if at_origin else matrix.scores(X, W, b)

    def visit(self, block: Block) -> Iterator[tuple[Block, Array, Array, Array, Array]]:
        """Each chunk, ready for products, with its targets, excesses, smoothed costs and multipliers."""
        form = self.loss.form
        for chunk, X, scores in self.scores(block):
            targets = form.targets(chunk.labels, scores)
            excess = form.excess(scores, targets)
            anchor = chunk.anchors_like(scores) if self.sigma else None
            costs, multipliers = self.loss.shape.smoothed(excess, anchor, self.sigma)
            ready = Block(X, chunk.labels, like(chunk.weights, scores), None, anchor)
            yield ready, targets, excess, costs, multipliers

    def curvatures(self, block: Block) -> Iterator[tuple[Block, Curvature]]:
        """Each chunk, ready for products, with its rows' weighted Hessians."""
        for chunk, targets, _, _, a in self.visit(block):
            yield chunk, self.loss.curvature(a, targets, chunk.weights * (self.sigma or 1.0))

    def sums(self, block: Block) -> Sums:
        product, shape, xp = matrix.TransposedProduct(), self.loss.shape, namespace(block.weights)
        terms = []
        for chunk, targets, excess, costs, a in self.visit(block):
            gradient = self.loss.form.gradient(a, targets, chunk.weights)
            product.add(chunk.X, gradient)
            kinked = [shape.at(excess)[0], shape.dual(a), (a - chunk.anchor) ** 2] if self.sigma else []
            sums = (xp.sum(gradient, axis=0), *(chunk.weights @ part for part in (costs, *kinked)))
            terms.append(tuple(matrix.in_precision(total, 64) for total in sums))
        return product.total, *add_up(terms)

    def noting_near_rows(self, block: Block) -> tuple[Block, Sums]:
        """Mark the rows that have an anchor, or are not safely past the margin."""
        excesses = (np.where(chunk.anchor > 0, 0, u) for chunk, _, u, _, _ in self.visit(block))
        closeness = np.concatenate([excess.max(axis=1) for excess in excesses])
        n_slabs = np.count_nonzero(closeness > -1 - _SAFE_DISTANCE) // matrix.SLAB + 1
        near = np.sort(np.argsort(-closeness)[: n_slabs * matrix.SLAB])  # whole slabs multiply faster
        return block._replace(near=near), (len(near),)

    def moved_anchors(self, block: Block) -> tuple[Block, Sums]:
        return block._replace(anchor=stacked([a for *_, a in self.visit(block)])), ()
