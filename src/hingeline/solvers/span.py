"""With more features than rows and an L2 penalty, the best W lies in the span of the rows.

Rotating into that span changes no score and no norm, and leaves at most as many features as rows.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.data import grams, matrix
from hingeline.data.rows import anchor_of, anchored
from hingeline.objective.certificate import Point, Witness
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run
from hingeline.solvers.state import State

WIDE = 1.5  # columns for each row, from which working on the rows repays getting there
_MOST_DENSE_ROWS, _MOST_SPARSE_ROWS = 6_000, 2_000  # beyond these, the rotation costs more than the fit
_MOST_QR_WORK, _MOST_QR_VALUES = 1e9, 1 << 22  # a tenth of a second, and a copy that nobody misses
_UNEVEN, _ILL_CONDITIONED = 1e3, 1e6  # ratios of curvatures, which leave a Gram matrix too few digits


def span_is_affordable(problem: Problem) -> bool:
    n_rows, n_features = problem.rows.shape
    if n_features <= WIDE * n_rows or problem.whole is None or problem.penalty.kinked:
        return False
    return n_rows <= (_MOST_SPARSE_ROWS if problem.is_sparse else _MOST_DENSE_ROWS)


def in_row_span(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    """`run` in the span if that is affordable, and else on the problem as it is."""
    if not span_is_affordable(problem):
        yield from run(problem, start, goal)
        return
    span = Span(problem)
    for iterate in run(span.problem, start and State(start.C, span.inward(start.point)), goal):
        yield iterate._replace(state=partial(lambda inner: span.outward(inner.state()), iterate))


class Span:
    """`problem` is the same problem on the rotated rows."""

    def __init__(self, original: Problem) -> None:
        whole, spread, (n_rows, n_features) = original.in_memory, original.spread, original.rows.shape
        self._original, self._basis = original, None
        cheap = n_features * n_rows**2 <= _MOST_QR_WORK and n_features * n_rows <= _MOST_QR_VALUES
        uneven = spread.max() >= _UNEVEN * np.median(spread) or original.has_offsets
        if cheap and (uneven or original.C * spread.sum() >= _ILL_CONDITIONED):
            # QR, largest columns first, keeps its digits at any scales. The faster Gram matrix loses half.
            order = np.argsort(-spread)
            basis, triangle = np.linalg.qr(matrix.centred(whole.X, original.centre, 64).T[order])
            self._basis, self._rotated = basis[np.argsort(order)], triangle.T.copy()
        else:
            gram = grams.row_products(whole.X, original.centre, original.team)
            gram[np.diag_indices(n_rows)] += 1e-14 * n_rows * gram.diagonal().max() or 1.0  # rounding error
            self._rotated = np.linalg.cholesky(gram)
        self.problem = original.on(whole._replace(X=self._rotated))

    def inward(self, point: Point) -> Point:
        offset = self._original.centre @ point.W
        if self._basis is not None:
            return Point(self._basis.T @ point.W, point.b + offset)
        scores = matrix.scores(self._original.in_memory.X, point.W, -offset)
        return Point(np.linalg.solve(self._rotated, scores), point.b + offset)

    def outward(self, inner: State) -> State:
        original, witness = self._original, inner.witness
        assert witness is not None
        W = np.ascontiguousarray(self._weights(inner.point.W) * (original.spread > 0)[:, None])
        point = Point(W, inner.point.b - original.centre @ W)
        rows = anchored(original.rows, anchor_of(witness.rows))
        return State(inner.C, point, Witness(rows, witness.point and point, witness.sigma))

    def _weights(self, rotated: np.ndarray) -> np.ndarray:
        if self._basis is not None:
            return self._basis @ rotated
        mixture, product = np.linalg.solve(self._rotated.T, rotated), matrix.TransposedProduct()
        for chunk in self._original.in_memory._replace(notes=mixture).chunks(mixture.shape[1]):
            product.add(matrix.in_precision(chunk.X, 64), chunk.notes)
        return product.total - np.outer(self._original.centre, mixture.sum(axis=0))
