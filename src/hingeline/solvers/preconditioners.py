"""Approximate inverse Hessians, from a diagonal to the whole thing, and the choice among them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hingeline.problem import Problem
from hingeline.solvers.class_means import about_class_means
from hingeline.solvers.costs import Ledger, Price, gram_price, pass_cost, sketch_price, whole_price
from hingeline.solvers.factors import Inverse, in_shares_of_classes
from hingeline.solvers.hessians import Curvatures
from hingeline.solvers.sketch import sketched
from hingeline.solvers.smoothed import Evaluation, Smoothed

Apply = Callable[[np.ndarray], np.ndarray]
Build = Callable[[Smoothed, np.ndarray, np.ndarray, int], Apply]

_EIGEN_COST = 8
_MANY_CLASSES = 32
_MOST_FACTOR_VALUES = 1 << 25
_MOST_SHARED_FEATURES = 10_000
_MOST_WHOLE_WEIGHTS = 3_000
_CORRELATED = 30  # times the curvature that a diagonal expects
_DIAGONAL_PRICE = Price(0, 5.0)


class Preconditioner:
    def __init__(self, problem: Problem, earlier: object = None) -> None:
        """An `earlier` one, from a similar problem, serves until it is due for renewal."""
        self._shape, self.ledger = problem.shape, Ledger(hurried=problem.loss.degree is not None)
        self._apply: Apply | None = None
        self._correlated = False
        if isinstance(earlier, Preconditioner) and earlier._shape == self._shape:
            self.ledger, self._apply = replace(earlier.ledger), earlier._apply
            self._correlated = earlier._correlated

    def note_step(self, step: np.ndarray, change: np.ndarray) -> None:
        """Far more curvature along a step than the diagonal expects shows correlated columns."""
        if self.ledger.price is _DIAGONAL_PRICE and not self._correlated:
            self._correlated = bool(np.vdot(change, self(change)) > _CORRELATED * np.vdot(step, change))
            if self._correlated:
                self.ledger.age = np.inf

    def renew_if_due(self, smooth: Smoothed, here: Evaluation) -> bool:
        # With few rows on the margin the Hessian changes abruptly, and an old one misleads.
        abrupt = smooth.loss.degree is not None and smooth.curved_rows < here.theta.size
        if not (abrupt or self.ledger.is_due()):
            return False
        build, cost = self._strongest(smooth, started=bool(here.theta.any()))
        if not (self.ledger.is_due() or (cost.exact and self.ledger.age >= 0.03 * cost.cost)):
            return False
        self._apply = None  # free the old factors first
        extra = smooth.penalty_curvature(here.theta) + smooth.damping(here.gradient)
        self._apply = build(smooth, here.theta, extra, cost.budget)
        self.ledger.renewed(cost)
        return True

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        assert self._apply is not None
        return self._apply(gradient)

    def _strongest(self, smooth: Smoothed, started: bool) -> tuple[Build, Price]:
        kinds = _kinds(smooth.problem, smooth.curved_rows)
        if self._correlated:
            kinds.insert(0, (sketched, sketch_price(smooth.problem)))
        if not started:  # every class has the same curvature
            kinds = [(build, cost) for build, cost in kinds if build is _shared or cost.cost <= 1] or kinds
        affordable = [(build, cost) for build, cost in kinds if cost.cost <= self.ledger.allowance]
        return affordable[-1] if affordable else (_diagonal, _DIAGONAL_PRICE)


def _kinds(problem: Problem, curved_rows: int) -> list[tuple[Build, Price]]:
    """Those that fit in memory, weakest first."""
    size, n_outputs, joint = problem.shape[0] + 1, problem.shape[1], problem.loss.joint
    kinds: list[tuple[Build, Price]] = []
    if n_outputs > 1 and size <= _MOST_SHARED_FEATURES:
        shared = gram_price(problem, curved_rows, 1, size, exact=False)
        kinds.append((_shared, replace(shared, shortest_wait=3, longest_wait=20)))
        if n_outputs >= _MANY_CLASSES:
            cost = shared.cost + 0.3 + _EIGEN_COST * size**3 / pass_cost(problem)
            kinds.append((about_class_means, Price(shared.budget, cost, shortest_wait=2, longest_wait=20)))
    if n_outputs * size**2 <= _MOST_FACTOR_VALUES or (n_outputs == 1 and size <= _MOST_SHARED_FEATURES):
        # A squared hinge's Hessian changes little once its rows are known, so it repays a larger sample.
        effort = 3 if n_outputs == 1 and problem.loss.degree == 2 else 1
        kinds.append((_by_class, gram_price(problem, curved_rows, n_outputs, size, not joint, effort)))
    if joint and n_outputs * size <= _MOST_WHOLE_WEIGHTS:
        kinds.append((_whole, whole_price(problem, curved_rows, n_outputs * size)))
    return kinds


def _diagonal(smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, _: int) -> Apply:
    """As if the columns were uncorrelated, and unrelated to the curvature."""
    diagonal = smooth.scale**2 * Curvatures(smooth, theta, "rows").class_totals + extra
    inverse = np.divide(smooth.free, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    return lambda gradient: gradient * inverse


def _shared(smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, budget: int) -> Apply:
    """One Gram matrix for all classes."""
    curvatures = Curvatures(smooth, theta, "rows")
    gram = curvatures.gram(0, budget)
    extra = extra + curvatures.missed(gram.diagonal()[:, None], budget) / theta.shape[1]
    gram /= theta.shape[1]
    inverse = Inverse(gram, extra.mean(axis=1), smooth.free[:, 0])
    return in_shares_of_classes(smooth.problem.team, lambda gradient, _: inverse.times(gradient))


def _by_class(smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, budget: int) -> Apply:
    """The Hessian's diagonal blocks, which for one-vs-rest is all of it."""
    curvatures, team = Curvatures(smooth, theta, "classes"), smooth.problem.team
    run = team.map if len(theta) > 200 else lambda function, items: list(map(function, items))
    classes = range(theta.shape[1])
    inverses: list[Inverse] = []
    for first in classes[:: team.size]:
        grams = {k: curvatures.gram(k, budget) for k in classes[first : first + team.size]}
        for k, gram in grams.items():
            extra[:, k] += curvatures.missed(gram.diagonal()[:, None], budget, slice(k, k + 1))[:, 0]
        inverses += run(lambda item: Inverse(item[1], extra[:, item[0]], smooth.free[:, 0]), grams.items())
    return lambda gradient: np.hstack(run(lambda k: inverses[k].times(gradient[:, k : k + 1]), classes))


def _whole(smooth: Smoothed, theta: np.ndarray, extra: np.ndarray, budget: int) -> Apply:
    curvatures = Curvatures(smooth, theta, "rows")
    hessian = curvatures.hessian(budget, np.ones(theta.shape, bool))
    extra = extra + curvatures.missed(hessian.diagonal().reshape(theta.T.shape).T, budget)
    inverse = Inverse(hessian, extra.T.ravel(), np.tile(smooth.free[:, 0], theta.shape[1]))
    return lambda gradient: inverse.times(gradient.T.reshape(-1, 1)).reshape(gradient.T.shape).T
