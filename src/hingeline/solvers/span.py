"""With more features than rows and an L2 penalty, the best W lies in the span of the rows.

Rotating into that span changes no score and no norm, and leaves at most as many features as rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hingeline.arrays import is_sparse
from hingeline.certificate import Point, Witness
from hingeline.data import matrix
from hingeline.data.block import stacked
from hingeline.data.rows import MemoryRows
from hingeline.problem import Problem, column_statistics
from hingeline.solvers.iterate import Goal, Iterate, Proposal, Solver
from hingeline.solvers.precision import has_offsets

_MOST_ROWS = 6_000
_MOST_SPARSE_ROWS = 2_000
_MOST_QR_WORK = 1e9
_GATHERED_VALUES = 1 << 22


def span_is_affordable(problem: Problem) -> bool:
    if problem.whole is None or problem.l1_ratio:
        return False
    n_rows, n_features = problem.rows.shape
    return n_features > 1.5 * n_rows and n_rows <= (
        _MOST_SPARSE_ROWS if is_sparse(problem.whole.X) else _MOST_ROWS
    )


def in_row_span(solver: Solver, problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    span = Span(problem)
    for iterate in solver(span.problem, start and Proposal(span.inward(start.point)), goal):
        yield iterate._replace(propose=partial(lambda inner: span.outward(inner.propose()), iterate))


def _is_well_scaled(problem: Problem) -> bool:
    """Whether half of float64's digits are plenty."""
    typical = problem.spread.mean()
    even = problem.spread.max() < 1e3 * np.median(problem.spread) and not has_offsets(problem)
    return bool(even and problem.C * typical * problem.shape[0] < 1e6)


class Span:
    """`problem` is the same problem on the rotated rows."""

    def __init__(self, original: Problem) -> None:
        whole = original.whole
        assert whole is not None
        self._original, self._X, self._basis = original, whole.X, None
        n_rows, n_features = original.rows.shape
        cheap = n_features * n_rows**2 <= _MOST_QR_WORK and n_features * n_rows <= _GATHERED_VALUES
        if cheap and not _is_well_scaled(original):
            # QR, largest columns first, keeps its digits at any scales. The faster Gram matrix loses half.
            order = np.argsort(-original.spread)
            centred = matrix.dense_rows(whole.X, np.arange(n_rows), 64) - original.centre
            basis, triangle = np.linalg.qr(centred.T[order])
            self._basis, self._rotated = basis[np.argsort(order)], triangle.T.copy()
        else:
            gram = self._row_products()
            gram[np.diag_indices(n_rows)] += 1e-14 * n_rows * gram.diagonal().max() or 1.0
            self._rotated = np.linalg.cholesky(gram)
        rows = MemoryRows.of(whole._replace(X=self._rotated), original.shape[1], original.team)
        self.problem = replace(original, rows=rows, columns=column_statistics(rows))

    def inward(self, point: Point) -> Point:
        offset = self._original.centre @ point.W
        if self._basis is not None:
            return Point(self._basis.T @ point.W, point.b + offset)
        scores = np.vstack([matrix.scores(X, point.W, -offset) for X, _ in self._runs()])
        return Point(np.linalg.solve(self._rotated, scores), point.b + offset)

    def outward(self, inner: Proposal) -> Proposal:
        assert inner.witness is not None and isinstance(inner.witness.rows, MemoryRows)
        rows, point = self._original.rows, self._outward(inner.point)
        anchors = [block.anchor for block in inner.witness.rows.blocks]
        if anchors[0] is not None:
            rows = rows.anchored(stacked(anchors))  # type: ignore[attr-defined]
        return Proposal(point, Witness(rows, inner.witness.point and point, inner.witness.sigma))

    def _outward(self, point: Point) -> Point:
        centre = self._original.centre
        if self._basis is not None:
            W = self._basis @ point.W
        else:
            mixture, product = np.linalg.solve(self._rotated.T, point.W), matrix.TransposedProduct()
            for X, rows in self._runs():
                product.add(X, mixture[rows])
            W = product.total - np.outer(centre, mixture.sum(axis=0))
        W = np.ascontiguousarray(W * (self._original.spread > 0)[:, None])
        return Point(W, point.b - centre @ W)

    def _runs(self) -> Iterator[tuple[np.ndarray, slice]]:
        """X in float64, a few rows at a time."""
        step = self._X.shape[0] if is_sparse(self._X) else max(1, _GATHERED_VALUES // self._X.shape[1])
        for start in range(0, self._X.shape[0], step):
            rows = slice(start, start + step)
            yield matrix.in_precision(self._X[rows], 64), rows

    def _row_products(self) -> np.ndarray:
        """The inner products of the centred rows."""
        X, centre, team = self._X, self._original.centre, self._original.team
        if is_sparse(X):
            sparse = X.tocsr().astype(np.float64)
            along = sparse @ centre
            return (sparse @ sparse.T).toarray() - along - along[:, None] + centre @ centre
        step = max(1, _GATHERED_VALUES // len(X))

        def share(thread: int) -> np.ndarray:
            total = np.zeros((len(X), len(X)))
            for start in range(thread * step, X.shape[1], team.size * step):
                columns = X[:, start : start + step] - centre[start : start + step]
                total += columns @ columns.T
            return total

        return sum(team.map(share, range(min(team.size, -(-X.shape[1] // step)))))  # type: ignore[return-value]
