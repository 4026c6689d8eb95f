"""The exact quadratic model of a loss on sparse columns, minimised with the L1 term by coordinate descent.

It forms no matrix: a visit to a weight walks that feature's column (Yuan, Ho and Lin 2012).
"""

from typing import Any

import numpy as np
from scipy import sparse

from hingeline.data.block import Block, stacked
from hingeline.jit import bare_kernel
from hingeline.solvers.costs import Ledger
from hingeline.solvers.loops import random_below, shrunk
from hingeline.solvers.smoothed import Evaluation, Smoothed

_RELAXATION = 1.4  # longer steps halve the sweeps that correlated columns need
_MOST_SWEEPS = 200
_NEARLY_IN_USE = 0.95  # of the gradient that would bring a weight into use


class ColumnModel:
    """For one-vs-rest, whose classes go to different threads."""

    def __init__(self, smooth: Smoothed, X: Any) -> None:
        self._smooth, self.ledger = smooth, Ledger(hurried=False)
        # A column far from 0 is nearly the intercept's, so it is centred. It is mostly full already.
        offsets = np.where(smooth.centre**2 > smooth.problem.columns.variance, smooth.centre, 0)
        self._rest_of_centre = smooth.centre - offsets
        by_column, ones = X.tocsc(), np.ones(X.shape[0])
        if offsets.any():
            by_column = by_column - sparse.csc_array(ones[:, None]) @ sparse.csc_array(offsets[None])
        self._columns = (
            np.concatenate([by_column.data, ones]),
            np.concatenate([by_column.indices, np.arange(len(ones))], dtype=np.uint32, casting="unsafe"),
            np.append(by_column.indptr, by_column.nnz + len(ones)).astype(np.uint64),
        )

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        pass

    def forget(self) -> None:
        pass

    def direction(self, here: Evaluation) -> np.ndarray:
        smooth, probe = self._smooth, self._smooth.probe(here.theta)
        gradient = here.gradient.copy()
        gradient[:-1] += np.outer(self._rest_of_centre, gradient[-1])
        violation = smooth.violation(here._replace(gradient=gradient)) * smooth.free
        extra = smooth.penalty_curvature(here.theta) + smooth.damping(violation)
        l1 = np.append(np.full(len(gradient) - 1, smooth.penalty.l1), 0)
        wanted = ((here.theta != 0) | (np.abs(gradient) >= _NEARLY_IN_USE * l1[:, None])) & smooth.free
        theta = here.theta.copy()

        def curvatures(block: Block) -> np.ndarray:
            return stacked(
                [
                    smooth.loss.curvature(a, targets, chunk.weights * (smooth.sigma or 1.0)).h
                    for chunk, targets, _, _, a in probe.visit(block)
                ]
            )

        roots = np.sqrt(smooth.rows.each(curvatures))

        def improve(output: int) -> None:
            features = np.flatnonzero(wanted[:, output])
            room = int(np.diff(self._columns[2])[features].sum()) + 1
            kept = np.empty(room), np.empty(room, np.uint32), np.zeros(len(features) + 1, np.uint64)
            x, slope, added = (part[features, output] for part in (theta, gradient, extra))
            diagonal = added + 1e-300
            _scale_columns(self._columns, features, roots[:, output].astype(float), kept, diagonal)
            work = np.zeros(len(roots)), np.arange(len(features))
            enough = 0.1 * violation[:, output].sum()
            _descend(kept, (slope - added * x, added, diagonal, l1[features]), x, work, enough)
            theta[features, output] = x

        smooth.problem.team.map(improve, range(theta.shape[1]))
        theta[-1] += self._rest_of_centre @ (theta[:-1] - here.theta[:-1])
        return theta - here.theta


@bare_kernel
def _scale_columns(columns: Any, features: Any, factors: Any, out: Any, squares: Any) -> None:
    """Copy these columns, each row times its factor, without the zeros. `out` needs a spare entry."""
    data, rows, starts = columns
    new_data, new_rows, new_starts = out
    count = np.uint64(0)
    for place in range(len(features)):
        square = 0.0
        for entry in range(starts[features[place]], starts[features[place] + 1]):
            value = data[entry] * factors[rows[entry]]
            new_data[count], new_rows[count] = value, rows[entry]
            count += np.uint64(value != 0)
            square += value * value
        new_starts[place + 1] = count
        squares[place] += square


@bare_kernel
def _descend(columns: Any, terms: Any, x: Any, work: Any, enough: float) -> None:
    """Sweep in new random orders, until a sweep's violations of optimality add up to `enough`.

    The gradient is slope + added·x + columnsᵀ·moved, where `moved` is the columns times the change of x.
    """
    data, rows, starts = columns
    slope, added, diagonal, l1 = terms
    moved, order = work
    random = np.uint64(0)
    for sweep in range(_MOST_SWEEPS):
        violations = 0.0
        for turn in range(len(x)):
            random, pick = random_below(random, len(x) - turn)
            at = order[turn + pick]
            order[turn + pick], order[turn] = order[turn], at
            entries, gradient = range(starts[at], starts[at + 1]), slope[at] + added[at] * x[at]
            for entry in entries:
                gradient += data[entry] * moved[rows[entry]]
            second = diagonal[at] / (1.0 if sweep < 2 else _RELAXATION)
            target = shrunk(x[at] - gradient / second, l1[at] / second)
            change, x[at] = target - x[at], target
            if change != 0:
                violations += abs(change) * second
                for entry in entries:
                    moved[rows[entry]] += change * data[entry]
        if violations <= enough:
            break
