"""Proximal Newton for L1, on blocks of the Hessian for a working set of weights, mended by BFGS updates.

It needs only sums over blocks of rows, so it runs wherever the rows live.
"""

import math
from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.problem import Problem
from hingeline.solvers import lasso
from hingeline.solvers.costs import Ledger, Price, blocks_price, entries_cost, pairs_price, whole_price
from hingeline.solvers.descent import descent
from hingeline.solvers.hessians import Curvatures, Detail
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.smoothed import Evaluation, Smoothed

_FIRST_WEIGHTS = 1_000  # in the working set, over all classes
_FEWEST_FEATURES = 16  # in a class's working set
_MOST_ENTRIES = 1 << 26
_MOST_PAIRS = 20
_FIRST_ALLOWANCE = 25  # passes that a whole Hessian may cost, to make and to factor


def proximal_newton(problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    smooth = Smoothed(problem, start, goal)
    model = BlockModel(smooth, start and start.memory)
    for here, error, _ in descent(smooth, smooth.begin(start), model):
        yield Iterate(here.objective, here.gap, partial(smooth.propose, here.theta, model.ledger), error)


class BlockModel:
    def __init__(self, smooth: Smoothed, earlier: object = None) -> None:
        self._smooth = smooth
        self.ledger = Ledger(hurried=True)
        if isinstance(earlier, Ledger):  # from a similar problem, so this one may be as hard
            self.ledger.passes = earlier.passes / 2
        self._parts: list[_Part] = []
        self._chosen = np.zeros((0, 0), bool)
        self._pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MOST_PAIRS)

    def forget(self) -> None:
        self._pairs.clear()

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        self._pairs.append((step.ravel(), change.ravel()))

    def direction(self, here: Evaluation) -> np.ndarray:
        smooth = self._smooth
        violation = smooth.violation(here)
        if self.ledger.is_due() or self._misses(violation):
            self._renew(here)
        extra = (smooth.penalty_curvature(here.theta) + smooth.damping(violation)).ravel()
        share = 0.01 if self.ledger.is_newton else 0.1
        theta = here.theta.copy()

        def improve(part: _Part) -> float:
            places = part.places
            theta.ravel()[places], work = lasso.minimum(
                part.quadratic(extra[places], self._pairs),
                part.faces,
                here.theta.ravel()[places],
                here.gradient.ravel()[places],
                smooth.penalty.l1 * (places < theta.size - theta.shape[1]),
                share * violation.ravel()[places].sum(),
            )
            return work

        self.ledger.spend(entries_cost(smooth.problem, sum(smooth.problem.team.map(improve, self._parts))))
        return theta - here.theta

    def _misses(self, violation: np.ndarray) -> bool:
        """Whether the working set leaves out about as much as it has left to mend."""
        missed, held = violation[~self._chosen], violation[self._chosen]
        assert self.ledger.price is not None
        repaid = self.ledger.age > 0.3 * self.ledger.price.cost
        return missed.sum() > held.sum() or (repaid and missed.max(initial=0) > 0.7 * held.max(initial=0))

    def _renew(self, here: Evaluation) -> None:
        smooth = self._smooth
        self._parts = []  # free the old blocks first
        detail, price, self._chosen = self._whole(here) or self._by_class(here)
        curvatures = Curvatures(smooth, here.theta, detail, n_moments=0 if price.exact else 2)
        build = _class_blocks if detail == "classes" else _whole_block
        self._parts = build(smooth, curvatures, self._chosen, price.budget)
        for part in self._parts:
            part.settle(None if price.exact else curvatures.diagonal.ravel())
        self._pairs = deque([] if price.exact else list(self._pairs)[-_MOST_PAIRS // 2 :], _MOST_PAIRS)
        self.ledger.renewed(price)

    @property
    def _effort(self) -> float:
        """Passes to spend on the sample of rows: a long fit repays a better one."""
        return 3 + 0.3 * self.ledger.passes

    def _whole(self, here: Evaluation) -> tuple[Detail, Price, np.ndarray] | None:
        """A joint loss's whole Hessian, made in the cheaper way, once blocks by class have cost as much.

        They soon get near the optimum, but the last digits hide in how the classes offset each other.
        """
        problem, curved = self._smooth.problem, self._smooth.curved_rows
        if not problem.loss.joint:
            return None
        chosen = _working_set(self._smooth, here, spare=0.1)
        size = int(chosen.sum()) or 1
        if size**2 > _MOST_ENTRIES:
            return None
        options: list[tuple[Detail, Price]] = [
            ("rows", whole_price(problem, curved, size, self._effort)),
            ("pairs", pairs_price(problem, curved, size, self._effort)),
        ]
        detail, price = min(options, key=lambda option: option[1].cost / (1 + option[1].exact))
        allowance = max(_FIRST_ALLOWANCE, 0.7 * self.ledger.passes) if here.theta.any() else 1
        affordable = problem.is_small or price.cost + entries_cost(problem, size**3 / 15) <= allowance
        return (detail, price, chosen) if affordable else None

    def _by_class(self, here: Evaluation) -> tuple[Detail, Price, np.ndarray]:
        """These blocks are cheap enough for a working set with more room."""
        smooth = self._smooth
        chosen = _working_set(smooth, here, spare=1)
        exact = not smooth.loss.joint and chosen.sum() * chosen.sum(axis=0).max() <= _MOST_ENTRIES
        return (
            "classes",
            blocks_price(smooth.problem, smooth.curved_rows, chosen, exact, self._effort),
            chosen,
        )


def _working_set(smooth: Smoothed, here: Evaluation, spare: float) -> np.ndarray:
    """For each class, the weights in use, and up to as many more: violators, then a `spare` share."""
    n_places, n_outputs = here.theta.shape
    excess = (np.abs(here.gradient) - smooth.penalty.l1) / np.where(smooth.free, smooth.scale, 1)
    excess[here.theta != 0] = excess[-1] = np.inf
    excess[~smooth.free[:, 0]] = -np.inf
    used, wanted = np.count_nonzero(here.theta, axis=0), np.count_nonzero(excess > 0, axis=0)
    counts = np.minimum(2 * used, wanted + (spare * used).astype(int))
    # More weights than rows make a block singular, and the optimum seldom needs as many.
    fewest = max(_FEWEST_FEATURES, min(_FIRST_WEIGHTS // n_outputs, smooth.problem.rows.shape[0] // 4))
    counts = np.minimum(n_places, np.maximum(counts, fewest))
    chosen = np.zeros(here.theta.shape, bool)
    for output, count in enumerate(counts):
        chosen[np.argpartition(excess[:, output], -count)[-count:], output] = True
    return chosen & smooth.free


def _whole_block(smooth: Smoothed, curvatures: Curvatures, chosen: np.ndarray, budget: int) -> list["_Part"]:
    outputs, features = np.nonzero(chosen.T)
    by_rows = curvatures.detail == "rows"
    part = _Part([features * chosen.shape[1] + outputs], 64 if by_rows else smooth.bits)
    if by_rows:
        part.faces[0].block[:] = curvatures.hessian(budget, chosen)
    else:
        curvatures.write_hessian_by_pairs(budget, chosen, part.faces[0].block)
    return [part]


def _class_blocks(smooth: Smoothed, curvatures: Curvatures, chosen: np.ndarray, budget: int) -> list["_Part"]:
    """A class's weights are split among several blocks if one would be too large."""
    n_outputs, largest = chosen.shape[1], max(_FEWEST_FEATURES, _MOST_ENTRIES // int(chosen.sum() or 1))
    runs = [
        [run * n_outputs + output for run in np.array_split(kept, -(-len(kept) // largest))]
        for output, kept in enumerate(map(np.flatnonzero, chosen.T))
        if len(kept)
    ]
    groups = [[run for each in runs for run in each]] if smooth.loss.joint else runs
    parts = [_Part(group, smooth.bits) for group in groups if group]
    for part in parts:
        for face in part.faces:
            features, outputs = np.divmod(part.places[face.run], n_outputs)
            face.block[:] = curvatures.gram(outputs[0], budget, features)
    return parts


class _Part:
    """An independent problem's blocks. `places` are its weights' positions in the flattened θ."""

    def __init__(self, runs: list[np.ndarray], bits: int) -> None:
        sizes = np.array([len(run) for run in runs])
        self.places, self._bounds = np.concatenate(runs), np.append(0, sizes.cumsum())
        self._entries = np.empty((sizes**2).sum(), f"f{bits // 8}")
        self.faces = lasso.faces_of(self._entries, self._bounds)

    def settle(self, diagonal: np.ndarray | None) -> None:
        """Raise the diagonal above rounding, and towards the true one: a sample can miss a rare feature."""
        for face in self.faces:
            block = face.block
            floor = 0 if diagonal is None else diagonal[self.places[face.run]] * 0.3
            np.fill_diagonal(
                block, np.maximum(block.diagonal(), floor) * (1 + 50 * np.finfo(block.dtype).eps)
            )

    def quadratic(self, extra: np.ndarray, pairs: deque[tuple[np.ndarray, np.ndarray]]) -> lasso.Quadratic:
        """The blocks, with a BFGS update for each pair of a step and the change of gradient that it made."""
        low, signs, rank = np.empty((2 * len(pairs), len(extra))), np.tile([1.0, -1.0], len(pairs)), 0
        if pairs:
            steps = np.array([step[self.places] for step, _ in pairs])
            rounded = steps.astype(self._entries.dtype)
            products = np.hstack([rounded[:, face.run] @ face.block for face in self.faces]) + extra * steps
            for step, product, (_, change) in zip(steps, products, pairs, strict=True):
                change = change[self.places]
                product += (low[:rank] @ step * signs[:rank]) @ low[:rank]
                seen, expected = step @ change, step @ product
                if seen > 1e-4 * expected > 0:
                    low[rank], low[rank + 1] = change / math.sqrt(seen), product / math.sqrt(expected)
                    rank += 2
        return lasso.Quadratic(self._entries, self._bounds, extra, low[:rank].T.copy(), signs[:rank])
