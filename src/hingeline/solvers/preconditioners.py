"""Approximate inverse Hessians, from a diagonal to the whole thing, and the rule that picks among them.

The rule is to spend on curvature about what has been spent on passes. An easy problem ends before it pays
for a costly preconditioner, and a hard one gets the strongest that fits in memory. Costs are counted, in
multiply-adds, and never timed, so that a fit is repeatable.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hingeline.problem import Problem
from hingeline.solvers.class_means import about_class_means
from hingeline.solvers.factors import Inverse
from hingeline.solvers.hessians import Curvatures
from hingeline.solvers.smoothed import Evaluation, Smoothed

Apply = Callable[[np.ndarray], np.ndarray]

_CALL_COST = 5e6  # Python's own time in a pass
_SCORE_COST = 300  # the loss's arithmetic on one score
_READ_COST = 20  # fetching one value of X, whatever is then done with it
_EIGEN_COST = 8
_MANY_CLASSES = 32
_MOST_FACTOR_VALUES = 1 << 25
_MOST_SHARED_FEATURES = 10_000
_MOST_WHOLE_WEIGHTS = 3_000


@dataclass(frozen=True)
class _Kind:
    build: Callable[[Smoothed, np.ndarray, np.ndarray, int], Apply]
    budget: int  # rows in each sample
    cost: float  # in passes
    exact: bool = False
    shortest_wait: float = 0.4
    longest_wait: float = 2.5  # between renewals, in multiples of the cost


class Preconditioner:
    def __init__(self, problem: Problem, earlier: object = None) -> None:
        """An `earlier` one, from a similar problem, serves until it is due for renewal."""
        self._shape, self._kind = problem.shape, _DIAGONAL
        self._newton_cost = 12 if problem.loss.degree or problem.l1_ratio else 5
        self._passes = self._age = 0.0
        self._apply: Apply | None = None
        if isinstance(earlier, Preconditioner) and earlier._shape == self._shape:
            self._kind, self._apply = earlier._kind, earlier._apply
            self._passes, self._age = earlier._passes, earlier._age

    @property
    def is_newton(self) -> bool:
        """Whether it is the Hessian itself, and cheap enough to renew at every step."""
        return self._kind.exact and self._kind.cost < self._newton_cost

    def spend(self, passes: float) -> None:
        self._passes += passes
        self._age += passes

    def renew_if_due(self, smooth: Smoothed, here: Evaluation) -> bool:
        # Curvature changes fastest in the first steps, or for a smoothed kink, all the time.
        wait = self._kind.shortest_wait * self._kind.cost
        wait = max(wait, min(0.8 * self._passes, self._kind.longest_wait * self._kind.cost))
        allowance = 25 + self._passes * (5 if smooth.smooth_l1 or smooth.loss.degree else 1)
        kinds = _kinds(smooth.problem, smooth.curved_rows)
        if not here.theta.any():  # at the start every class has the same curvature
            kinds = [kind for kind in kinds if kind.build is _shared or kind.cost <= 1] or kinds
        kind = [_DIAGONAL, *(kind for kind in kinds if kind.cost <= allowance)][-1]
        # With few rows on the margin, or under L1, the Hessian changes abruptly and an old one misleads.
        if kind.exact and (smooth.smooth_l1 or (smooth.loss.degree and smooth.curved_rows < here.theta.size)):
            wait = min(wait, 0.03 * kind.cost)
        if self._apply is not None and not self.is_newton and self._age < wait:
            return False
        self._kind = kind
        self._apply = None  # free the old factors first
        extra = smooth.penalty_curvature(here.theta) + smooth.damping(here.gradient)
        self._apply = self._kind.build(smooth, here.theta, extra, self._kind.budget)
        self._age = 0
        return True

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        assert self._apply is not None
        return self._apply(gradient)


def _kinds(problem: Problem, curved_rows: int) -> list[_Kind]:
    """Those that fit in memory, weakest first."""
    n_rows, size, n_outputs = problem.rows.shape[0], problem.shape[0] + 1, problem.shape[1]
    sparse = problem.rows.n_values < n_rows * (size - 1)
    per_value = (8 if sparse else 2) * n_outputs + _READ_COST * (4 if sparse else 1)
    one_pass = _CALL_COST + problem.rows.n_values * per_value + _SCORE_COST * n_outputs * (n_rows + size)

    def kind(build: Callable[..., Apply], count: int, width: int, slowness: float, exact: bool) -> _Kind:
        """`count` matrices of `width`², each from a sample of its own."""
        per_row = count * slowness * (width * width / 2 + 5 * _READ_COST * width)
        budget = (
            n_rows
            if problem.is_small
            else min(
                n_rows,
                int(
                    max(
                        3.5 * width,
                        (3 if count == slowness == 1 and problem.loss.degree == 2 else 1)
                        * one_pass
                        / per_row,
                    )
                ),
            )
        )
        factoring = count * (min(slowness, 2) * 0.8 * width**3 + _CALL_COST * (0.3 + width / 50))
        cost = 0.7 + (min(budget, curved_rows) * per_row + factoring) / one_pass
        return _Kind(
            build, budget, 1.0 if problem.is_small and width < 500 else cost, exact and budget >= curved_rows
        )

    kinds = []
    if n_outputs > 1 and size <= _MOST_SHARED_FEATURES:
        kinds.append(replace(kind(_shared, 1, size, 1, exact=False), shortest_wait=3, longest_wait=20))
        if n_outputs >= _MANY_CLASSES:
            cost = kinds[-1].cost + 0.3 + _EIGEN_COST * size**3 / one_pass
            kinds.append(_Kind(about_class_means, kinds[-1].budget, cost, shortest_wait=2, longest_wait=20))
    if n_outputs * size**2 <= _MOST_FACTOR_VALUES or (n_outputs == 1 and size <= _MOST_SHARED_FEATURES):
        kinds.append(kind(_by_class, n_outputs, size, 1, exact=not problem.loss.joint))
    if problem.loss.joint and n_outputs * size <= _MOST_WHOLE_WEIGHTS:
        kinds.append(kind(_whole, 1, n_outputs * size, 5, exact=True))
    return kinds


def _diagonal(smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, _: int) -> Apply:
    """As if the columns were uncorrelated, and unrelated to the curvature."""
    diagonal = smooth.scale**2 * Curvatures(smooth, theta, by_class=False).class_totals + extra
    inverse = np.divide(smooth.free, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    return lambda gradient: gradient * inverse


_DIAGONAL = _Kind(_diagonal, 0, 5.0)


def _shared(smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, budget: int) -> Apply:
    """One Gram matrix for all classes."""
    gram = Curvatures(smooth, theta, by_class=False).gram(0, budget)
    gram /= theta.shape[1]
    return Inverse(gram, extra.mean(axis=1), smooth.free[:, 0]).times


def _by_class(smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, budget: int) -> Apply:
    """The Hessian's diagonal blocks, which for one-vs-rest is all of it."""
    curvatures, team = Curvatures(smooth, theta, by_class=True), smooth.problem.team
    run = team.map if len(theta) > 200 else lambda function, items: list(map(function, items))
    classes = range(theta.shape[1])
    inverses: list[Inverse] = []
    for first in classes[:: team.size]:
        grams = {k: curvatures.gram(k, budget) for k in classes[first : first + team.size]}
        inverses += run(lambda item: Inverse(item[1], extra[:, item[0]], smooth.free[:, 0]), grams.items())
    return lambda gradient: np.hstack(run(lambda k: inverses[k].times(gradient[:, k : k + 1]), classes))


def _whole(smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, budget: int) -> Apply:
    hessian = Curvatures(smooth, theta, by_class=False).hessian(budget)
    inverse = Inverse(hessian, extra.T.ravel(), np.tile(smooth.free[:, 0], theta.shape[1]))
    return lambda gradient: inverse.times(gradient.T.reshape(-1, 1)).reshape(gradient.T.shape).T
