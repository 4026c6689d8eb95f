"""The exact quadratic model of a loss on sparse columns, minimised with the L1 term by coordinate descent.

It forms no matrix: a visit to a weight walks that feature's column (Yuan, Ho and Lin 2012).
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.base.jit import bare_kernel
from hingeline.data.block import Block, stacked
from hingeline.objective.losses import Curvature
from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.hessians import regulariser
from hingeline.solvers.curvature.ledger import Ledger
from hingeline.solvers.loops import shrunk, shuffled_next
from hingeline.solvers.probe import Probe
from hingeline.solvers.proximal.working_set import working_set
from hingeline.solvers.smoothed import Evaluation
from hingeline.solvers.state import State

# After the first, longer steps halve the sweeps that correlated columns need.
_RELAXATION, _PLAIN_SWEEPS = 1.4, 2
_MOST_SWEEPS = 200  # Ctrl-C waits for them
_FORCING = 0.1  # of the violations, left by a step; the model is true no further
_SPARE = 0.1  # the set is chosen afresh at each step, so it needs little room


class ColumnModel:
    def __init__(self, problem: Problem) -> None:
        self.ledger, X = Ledger(False, problem.rows.shape[0]), problem.in_memory.X.tocsr()
        # A column far from 0 is nearly the intercept's, so it is centred. It is mostly full already.
        offsets = np.where(problem.centre**2 > problem.columns.variance, problem.centre, 0)
        self._rest_of_centre = problem.centre - offsets
        by_column, ones = X.tocsc(), np.ones(X.shape[0])
        if offsets.any():
            by_column = by_column - sparse.csc_array(ones[:, None]) @ sparse.csc_array(offsets[None])
        self._columns = (
            np.concatenate([by_column.data, ones]),
            np.concatenate([by_column.indices, np.arange(len(ones))], dtype=np.uint32, casting="unsafe"),
            np.append(by_column.indptr, by_column.nnz + len(ones)).astype(np.uint64),
        )

    def state(self, here: Evaluation) -> State:
        return here.state()

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        pass

    def forget(self) -> None:
        pass

    def direction(self, here: Evaluation) -> np.ndarray:
        smooth, joint, gradient = here.smooth, here.smooth.problem.loss.joint, here.gradient.copy()
        gradient[:-1] += np.outer(self._rest_of_centre, gradient[-1])
        here = here._replace(gradient=gradient)
        violation, wanted = here.violation(), working_set(here, _SPARE, padded=False)
        extra = regulariser(here, violation)
        thresholds = smooth.problem.penalty.thresholds(np.arange(len(gradient)) < len(gradient) - 1)
        theta, (n_rows, n_outputs) = here.theta.copy(), (smooth.rows.shape[0], gradient.shape[1])
        by_output = smooth.rows.each(partial(_curvatures, smooth.probe(theta))).T.astype(float, order="C")
        curvature = Curvature(*by_output.reshape(-1, n_outputs, n_rows))
        roots = np.sqrt(curvature.diagonal())

        def improve(group: slice) -> None:
            outputs, features = np.nonzero(wanted[:, group].T)
            places = features, outputs + group.start
            x, added = theta[places], extra[places]
            columns, squares = self._scaled(features, places[1], roots)
            coupling = None
            if joint:  # a row's other terms do not scale with its diagonal
                data, rows, starts = self._columns
                columns = data, rows, starts[features], starts[features + 1]
                coupling = (*curvature, *np.zeros((2, n_rows)))
            terms = (
                gradient[places] - added * x,
                added,
                added + squares + 1e-300,
                thresholds[features],
                outputs,
            )
            work = np.zeros((group.stop - group.start, n_rows)), np.arange(len(x))
            _descend(columns, coupling, terms, x, work, _FORCING * violation[:, group].sum())
            theta[places] = x

        groups = [slice(0, n_outputs)] if joint else [slice(k, k + 1) for k in range(n_outputs)]
        smooth.problem.team.map(improve, groups)
        theta[-1] += self._rest_of_centre @ (theta[:-1] - here.theta[:-1])
        return theta - here.theta

    def _scaled(self, features: np.ndarray, outputs: np.ndarray, roots: np.ndarray) -> tuple[Any, np.ndarray]:
        """These weights' columns, each row times its root and without the zeros, and their squared norms."""
        room = int(np.diff(self._columns[2])[features].sum()) + 1
        data, rows, starts = np.empty(room), np.empty(room, np.uint32), np.zeros(len(features) + 1, np.uint64)
        squares = np.zeros(len(features))
        _scale_columns(self._columns, features, outputs, roots, (data, rows, starts), squares)
        return (data, rows, starts[:-1], starts[1:]), squares


def _curvatures(probe: Probe, block: Block) -> np.ndarray:
    """The parts of each row's `Curvature`, side by side."""
    parts = ([part for part in curvature if part is not None] for _, curvature in probe.curvatures(block))
    return stacked([np.hstack(each) for each in parts])


@bare_kernel
def _scale_columns(columns: Any, features: Any, outputs: Any, roots: Any, out: Any, squares: Any) -> None:
    """Copy these columns, each row times its factor, without the zeros. `out` needs a spare entry."""
    data, rows, starts = columns
    new_data, new_rows, new_starts = out
    count = np.uint64(0)
    for place in range(len(features)):
        square, factors = 0.0, roots[outputs[place]]
        for entry in range(starts[features[place]], starts[features[place] + 1]):
            value = data[entry] * factors[rows[entry]]
            new_data[count], new_rows[count] = value, rows[entry]
            count += np.uint64(value != 0)
            square += value * value
        new_starts[place + 1] = count
        squares[place] = square


@bare_kernel
def _descend(columns: Any, coupling: Any, terms: Any, x: Any, work: Any, enough: float) -> None:
    """Sweep in new random orders, until a sweep's violations of optimality add up to `enough`.

    The gradient is slope + added·x + columnsᵀ·moved. For one class, `moved` is the scaled columns times the
    change of x. For a joint loss it is h·Δz, and `coupling` is the `Curvature` with each row's c·Δz and m·Δz.
    """
    data, rows, starts, stops = columns
    slope, added, diagonal, thresholds, outputs = terms
    all_moved, order = work
    random = np.uint64(0)
    for sweep in range(_MOST_SWEEPS):
        violations = 0.0
        for turn in range(len(x)):
            random, at = shuffled_next(random, order, turn, len(x))
            entries, moved = range(starts[at], stops[at]), all_moved[outputs[at]]
            gradient = slope[at] + added[at] * x[at]
            for entry in entries:
                gradient += data[entry] * moved[rows[entry]]
            if coupling is not None:
                h, m, c = coupling[0][outputs[at]], coupling[1][outputs[at]], coupling[2][outputs[at]]
                along_c, along_m = coupling[3], coupling[4]
                for entry in entries:
                    row = rows[entry]
                    gradient -= data[entry] * (m[row] * along_c[row] + c[row] * along_m[row])
            second = diagonal[at] / (1.0 if sweep < _PLAIN_SWEEPS else _RELAXATION)
            target = shrunk(x[at] - gradient / second, thresholds[at] / second)
            change, x[at] = target - x[at], target
            if change == 0:
                continue
            violations += abs(change) * second
            for entry in entries:
                row, shift = rows[entry], change * data[entry]
                if coupling is None:
                    moved[row] += shift
                else:
                    moved[row] += shift * h[row]
                    along_c[row] += shift * c[row]
                    along_m[row] += shift * m[row]
        if violations <= enough:
            break
