"""A quadratic model from blocks of the Hessian for a working set of weights, mended by BFGS updates."""

import math
from collections import deque

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.costs import blocks_price, entries_cost, pairs_price, whole_price
from hingeline.solvers.curvature.hessians import Curvatures, regulariser
from hingeline.solvers.curvature.ledger import FIRST_ALLOWANCE, Ledger, Price
from hingeline.solvers.primal.descent import MOST_PAIRS
from hingeline.solvers.proximal import lasso
from hingeline.solvers.proximal.lasso_face import Face
from hingeline.solvers.proximal.working_set import working_set
from hingeline.solvers.smoothed import Evaluation
from hingeline.solvers.state import State

_MOST_ENTRIES = 1 << 26  # of all the blocks: a few hundred megabytes
_SMALLEST_BLOCK = 16  # a class that is split to save memory still gets blocks worth a call
_WHOLE_SPARE, _BLOCK_SPARE = 0.1, 1  # blocks by class are cheap enough for a working set with more room
# Passes to spend on the sample of rows: a long fit repays a better one.
FIRST_EFFORT, _EFFORT_GROWTH = 3, 0.3
_WHOLE_SHARE = 0.7  # of the passes so far, that a whole Hessian may cost
FACTOR_ENTRIES = 1 / 15  # factoring it takes as long as reading this many entries, for each of the width³
# Of the violations, left by a step: only an exact model repays more work.
_EXACT_FORCING, _FORCING = 0.01, 0.1
# After that share of its cost, a set gives way to one violator this near its worst.
_REPAID, _RIVAL = 0.3, 0.7
_LEAST_CURVATURE = 1e-4  # of what the model expects; a pair with less would make it nearly singular
_ROUNDING = 50  # in units of the last place, added to the diagonal so that rounding leaves it definite


class BlockModel:
    def __init__(self, problem: Problem, start: State | None) -> None:
        self._problem = problem
        self.ledger = Ledger(True, problem.rows.shape[0], passes=start.passes / 2 if start else 0.0)
        self._parts: list[_Part] = []
        self._chosen = np.zeros((0, 0), bool)
        self._pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MOST_PAIRS)

    def state(self, here: Evaluation) -> State:
        return here.state(passes=self.ledger.passes)

    def forget(self) -> None:
        self._pairs.clear()

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        self._pairs.append((step.ravel(), change.ravel()))

    def direction(self, here: Evaluation) -> np.ndarray:
        problem, violation, theta = self._problem, here.violation(), here.theta.copy()
        if self.ledger.is_due() or self._misses(violation):
            self._renew(here)
        extra = regulariser(here, violation).ravel()
        forcing = _EXACT_FORCING if self.ledger.is_newton else _FORCING

        def improve(part: _Part) -> float:
            places = part.places
            theta.ravel()[places], work = lasso.minimum(
                part.quadratic(extra[places], self._pairs),
                part.faces,
                here.theta.ravel()[places],
                here.gradient.ravel()[places],
                problem.penalty.thresholds(places < problem.n_weights),
                forcing * violation.ravel()[places].sum(),
            )
            return work

        self.ledger.spend(entries_cost(problem, sum(problem.team.map(improve, self._parts))))
        return theta - here.theta

    def _misses(self, violation: np.ndarray) -> bool:
        """Whether the working set leaves out about as much as it has left to mend."""
        missed, held = violation[~self._chosen], violation[self._chosen]
        assert self.ledger.price is not None
        repaid = self.ledger.age > _REPAID * self.ledger.price.cost
        return missed.sum() > held.sum() or (repaid and missed.max(initial=0) > _RIVAL * held.max(initial=0))

    def _renew(self, here: Evaluation) -> None:
        self._parts = []  # free the old blocks first
        effort = FIRST_EFFORT + _EFFORT_GROWTH * self.ledger.passes
        price, curvatures = self._renew_whole(here, effort) or self._renew_by_class(here, effort)
        faces = [(part.places[face.run], face.block) for part in self._parts for face in part.faces]
        diagonal = np.full(here.theta.shape, np.inf)
        for places, block in faces:
            diagonal.flat[places] = block.diagonal()
        diagonal += curvatures.missed(diagonal)
        for places, block in faces:
            np.fill_diagonal(
                block, np.maximum(diagonal.flat[places], 0) * (1 + _ROUNDING * np.finfo(block.dtype).eps)
            )
        self._pairs = deque([] if price.exact else list(self._pairs)[-MOST_PAIRS // 2 :], MOST_PAIRS)
        self.ledger.renewed(price, curvatures.curved_rows)

    def _renew_whole(self, here: Evaluation, effort: float) -> tuple[Price, Curvatures] | None:
        """A joint loss's whole Hessian, made in the cheaper way, once blocks by class have cost as much.

        They soon get near the optimum, but the last digits hide in how the classes offset each other.
        """
        problem, curved = self._problem, self.ledger.curved_rows
        if not problem.loss.joint:
            return None
        self._chosen = chosen = working_set(here, _WHOLE_SPARE)
        size = int(chosen.sum()) or 1
        whole, pairs = whole_price(problem, curved, size, effort), pairs_price(problem, curved, size, effort)
        price = min(whole, pairs, key=lambda price: price.cost / (1 + price.exact))
        allowance = max(FIRST_ALLOWANCE, _WHOLE_SHARE * self.ledger.passes) if here.theta.any() else 1
        cost = price.cost + entries_cost(problem, FACTOR_ENTRIES * size**3)
        if size**2 > _MOST_ENTRIES or not (problem.is_small or cost <= allowance) or not chosen.any():
            return None
        curvatures, (outputs, features) = Curvatures(here, "links", price.budget), np.nonzero(chosen.T)
        self._parts = [
            _Part([features * chosen.shape[1] + outputs], 64 if price is whole else here.smooth.bits)
        ]
        if price is whole:
            self._parts[0].faces[0].block[:] = curvatures.hessian(chosen)
        else:
            curvatures.write_hessian_by_pairs(chosen, self._parts[0].faces[0].block)
        return price, curvatures

    def _renew_by_class(self, here: Evaluation, effort: float) -> tuple[Price, Curvatures]:
        """A class's weights are split among several blocks if one would be too large."""
        joint, n_outputs = self._problem.loss.joint, here.theta.shape[1]
        self._chosen = chosen = working_set(here, _BLOCK_SPARE)
        largest = max(_SMALLEST_BLOCK, _MOST_ENTRIES // int(chosen.sum() or 1))
        exact = not joint and chosen.sum(axis=0).max() <= largest
        price = blocks_price(self._problem, self.ledger.curved_rows, chosen, exact, effort)
        curvatures = Curvatures(here, "classes", price.budget)
        runs = [
            [run * n_outputs + output for run in np.array_split(kept, -(-len(kept) // largest))]
            for output, kept in enumerate(map(np.flatnonzero, chosen.T))
            if len(kept)
        ]
        groups = [[run for each in runs for run in each]] if joint else runs
        self._parts = [_Part(group, here.smooth.bits) for group in groups if group]
        for part in self._parts:
            for face in part.faces:
                features, outputs = np.divmod(part.places[face.run], n_outputs)
                face.block[:] = curvatures.gram(outputs[0], features)
        return price, curvatures


class _Part:
    """An independent problem's blocks. `places` are its weights' positions in the flattened θ."""

    def __init__(self, runs: list[np.ndarray], bits: int) -> None:
        sizes = np.array([len(run) for run in runs])
        self.places, self._bounds = np.concatenate(runs), np.append(0, sizes.cumsum())
        self._entries = np.empty((sizes**2).sum(), f"f{bits // 8}")
        blocks = np.split(self._entries, (sizes**2).cumsum()[:-1])
        self.faces = [
            Face(slice(stop - size, stop), block.reshape(size, size))
            for size, stop, block in zip(sizes, self._bounds[1:], blocks, strict=True)
        ]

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
                if seen > _LEAST_CURVATURE * expected > 0:
                    low[rank], low[rank + 1] = change / math.sqrt(seen), product / math.sqrt(expected)
                    rank += 2
        return lasso.Quadratic(self._entries, self._bounds, extra, low[:rank].T.copy(), signs[:rank])
