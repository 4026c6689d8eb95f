"""Approximate inverse Hessians, from a diagonal to the whole thing, and the choice among them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hingeline.data.block import stacked
from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.class_means import about_class_means
from hingeline.solvers.curvature.costs import (
    factoring_price,
    gram_price,
    pairs_price,
    pass_cost,
    prefers_stored_rows,
    whole_price,
)
from hingeline.solvers.curvature.diagonal import from_moments, from_spreads
from hingeline.solvers.curvature.factors import Apply, Inverse, in_shares_of_classes
from hingeline.solvers.curvature.hessians import Curvatures, Detail, regulariser
from hingeline.solvers.curvature.ledger import Ledger, Price
from hingeline.solvers.curvature.modes import slow_modes
from hingeline.solvers.curvature.sketch import sketch_price, sketched
from hingeline.solvers.smoothed import Evaluation

if TYPE_CHECKING:
    from hingeline.solvers.curvature.fields import Fields

# What fits in memory: each limit is a few hundred megabytes.
_MOST_FACTOR_VALUES, _MOST_SHARED_FEATURES, _MOST_WHOLE_WEIGHTS = 1 << 25, 10_000, 3_000
_MOST_FACTORS = 2_000  # each is a visit to every block, so more would stall a fit for dozens of passes
_MANY_CLASSES = 32  # with fewer, L-BFGS soon learns each class's one stiff direction
_EIGEN_COST = 8  # for each of the width³
_MEANS_COST = 0.3  # in passes: one more product in the sweep
_SHARED_WAITS, _MEANS_WAITS = (3, 20), (2, 20)  # an average over the classes changes slowly
_SETTLED_EFFORT = 3  # a squared hinge's Hessian changes little once its rows are known, so repays more rows
_PAIRS_EFFORT = 10  # short sparse rows cost little beside the factor of a whole Hessian, so take many
_CORRELATED = 30  # times the curvature that a diagonal expects; independent columns give a few times
_ABRUPT_WAIT = 0.03  # over the cost: with few rows on the margin, an old Hessian misleads at once
_STACKED_VALUES = 1 << 17  # small factors are made and applied together, as the calls are their cost


class _Kind(NamedTuple):
    build: Callable[[Curvatures, np.ndarray], Apply]
    price: Price
    detail: Detail = "rows"
    n_moments: int = 0


class Preconditioner:
    def __init__(self, problem: Problem, earlier: "Preconditioner | None") -> None:
        """An `earlier` one, from a similar problem, serves until it is due for renewal."""
        self._shape, self.ledger = problem.shape, Ledger(problem.loss.has_margin, problem.rows.shape[0])
        self._diagonal = _MOMENTS if problem.is_sparse else _SPREADS
        if problem.is_sparse:  # its true diagonal often needs only a few steps
            self.ledger.credit = 0.0
        self._fields: Fields | None = None
        self._apply: Apply | None = None
        self._correlated = False
        if earlier is not None and earlier._shape == self._shape:
            self.ledger = replace(earlier.ledger, curved_rows=self.ledger.curved_rows)
            self._apply, self._correlated = earlier._apply, earlier._correlated
            self._fields = earlier._fields

    @property
    def is_diagonal(self) -> bool:
        return self.ledger.price is self._diagonal.price

    def note_curvature(self, seen: float) -> None:
        """`seen` is that along a step, over what was expected. Far more shows correlated columns."""
        if self.is_diagonal and not self._correlated and seen > _CORRELATED:
            self._correlated, self.ledger.age = True, np.inf

    def renew_if_due(self, here: Evaluation) -> bool:
        ledger = self.ledger
        if not (ledger.is_due() or (ledger.hurried and ledger.curved_rows < here.theta.size)):
            return False
        build, price, detail, n_moments = self._strongest(here.smooth.problem, bool(here.theta.any()))
        if not (ledger.is_due() or (price.exact and ledger.age >= _ABRUPT_WAIT * price.cost)):
            return False
        self._apply = None  # free the old factors first
        curvatures = Curvatures(here, detail, price.budget, n_moments)
        self._apply = build(curvatures, regulariser(here, here.gradient))
        if price is _MOMENTS.price and here.smooth.problem.whole is not None:
            self._apply = self._apart_from_fields(self._apply, here.smooth.problem)
        ledger.renewed(price, curvatures.curved_rows)
        return True

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        assert self._apply is not None
        return self._apply(gradient)

    def _apart_from_fields(self, apply: Apply, problem: Problem) -> Apply:
        from hingeline.solvers.curvature.fields import Fields

        if self._fields is None:
            self._fields = Fields(problem)
        return self._fields.apart(apply, problem.penalty.l2) if self._fields else apply

    def _strongest(self, problem: Problem, started: bool) -> _Kind:
        kinds = _kinds(problem, self.ledger.curved_rows)
        if self._correlated:
            kinds.insert(0, _Kind(sketched, sketch_price(problem)))
        if not started:  # every class has the same curvature
            kinds = [kind for kind in kinds if kind.build is _shared or kind.price.cost <= 1] or kinds
        return next(
            (kind for kind in kinds[::-1] if kind.price.cost <= self.ledger.allowance), self._diagonal
        )


def _kinds(problem: Problem, curved_rows: int) -> list[_Kind]:
    """Those that fit in memory, weakest first."""
    size, n_outputs, joint = problem.shape[0] + 1, problem.shape[1], problem.loss.joint
    kinds = []
    if n_outputs > 1 and size <= _MOST_SHARED_FEATURES:
        shared = gram_price(problem, curved_rows, 1, exact=False)
        kinds.append(_Kind(_shared, replace(shared, waits=_SHARED_WAITS)))
        if n_outputs >= _MANY_CLASSES:
            cost = shared.cost + _MEANS_COST + _EIGEN_COST * size**3 / pass_cost(problem)
            kinds.append(
                _Kind(about_class_means, Price(shared.budget, cost, waits=_MEANS_WAITS), n_moments=1)
            )
    fit_by_class = n_outputs * size**2 <= _MOST_FACTOR_VALUES and n_outputs <= _MOST_FACTORS
    if fit_by_class or (n_outputs == 1 and size <= _MOST_SHARED_FEATURES):
        effort = _SETTLED_EFFORT if n_outputs == 1 and problem.loss.degree == 2 else 1
        price = gram_price(problem, curved_rows, n_outputs, not joint, effort)
        kinds.append(
            _Kind(_by_class_and_mode, price, "links") if joint else _Kind(_by_class, price, "classes")
        )
    if joint and n_outputs * size <= _MOST_WHOLE_WEIGHTS:
        kinds.append(_cheaper_whole(problem, curved_rows, n_outputs * size))
    return kinds


def _cheaper_whole(problem: Problem, curved_rows: int, width: int) -> _Kind:
    kinds = [_Kind(partial(_whole, False), whole_price(problem, curved_rows, width), "links")]
    if prefers_stored_rows(problem):
        price = pairs_price(problem, curved_rows, width, _PAIRS_EFFORT)
        price = replace(price, cost=price.cost + factoring_price(problem, width))
        kinds.append(_Kind(partial(_whole, True), price, "links"))
    return min(kinds, key=lambda kind: kind.price.cost)


# Priced above its one sweep, as a renewal also drops the pairs.
_SPREADS = _Kind(from_spreads, Price(0, 5.0))
_MOMENTS = _Kind(from_moments, Price(0, 1.0, waits=(1, 4)), n_moments=2)


def _shared(curvatures: Curvatures, extra: np.ndarray) -> Apply:
    """One Gram matrix for all classes."""
    smooth, gram, n_outputs = curvatures.smooth, curvatures.gram(), extra.shape[1]
    extra = extra + curvatures.missed(gram.diagonal()[:, None]) / n_outputs
    gram /= n_outputs
    inverse = Inverse(gram, extra.mean(axis=1), smooth.free[:, 0])
    return in_shares_of_classes(smooth.problem.team, lambda gradient, _: inverse.times(gradient))


def _by_class(curvatures: Curvatures, extra: np.ndarray) -> Apply:
    """The Hessian's diagonal blocks, which for one-vs-rest is all of it."""
    team, free, classes = curvatures.smooth.problem.team, curvatures.smooth.free[:, 0], range(extra.shape[1])
    step = max(1, _STACKED_VALUES // len(extra) ** 2)
    grams = {
        k: stacked([curvatures.gram(each)[None] for each in classes[k : k + step]]) for k in classes[::step]
    }
    extra = extra + curvatures.missed(np.vstack([np.einsum("kii->ki", stack) for stack in grams.values()]).T)
    compiled = curvatures.smooth.problem.repays_kernels
    inverses = team.map(
        lambda k: Inverse(grams.pop(k), extra.T[k : k + step], free, compiled), classes[::step]
    )

    def solve(gradient: np.ndarray, k: int) -> np.ndarray:
        return inverses[k // step].times(gradient.T[k : k + step, :, None])[..., 0]

    return lambda gradient: np.vstack(team.map(partial(solve, gradient), classes[::step])).T


def _by_class_and_mode(curvatures: Curvatures, extra: np.ndarray) -> Apply:
    n_classes, modes = extra.shape[1], slow_modes(curvatures.links())
    curvatures.add_modes(modes)
    by_block = _by_class(curvatures, np.hstack([extra, extra @ modes**2]))

    def solve(gradient: np.ndarray) -> np.ndarray:
        steps = by_block(np.hstack([gradient, gradient @ modes]))
        return steps[:, :n_classes] + steps[:, n_classes:] @ modes.T

    return solve


def _whole(by_pairs: bool, curvatures: Curvatures, extra: np.ndarray) -> Apply:
    chosen = np.ones(extra.shape, bool)
    if by_pairs:
        curvatures.write_hessian_by_pairs(chosen, hessian := np.empty((extra.size, extra.size)))
    else:
        hessian = curvatures.hessian(chosen)
    extra = extra + curvatures.missed(hessian.diagonal().reshape(extra.T.shape).T)
    inverse = Inverse(hessian, extra.T.ravel(), np.tile(curvatures.smooth.free[:, 0], extra.shape[1]))
    return lambda gradient: inverse.times(gradient.T.reshape(-1, 1)).reshape(gradient.T.shape).T
