"""Repair a dual point so that it meets the constraint that a free intercept adds.

The constraint is that the weighted gradients sum to zero in each column. Think of a multiplier as a flow from
the row's class to the column's: then as much must enter each class as leaves it. Scaling flows down keeps
every loss's multipliers feasible, so the repair finds the factors nearest 1 that balance them.
"""

import numpy as np

from hingeline.base.arrays import Array, namespace
from hingeline.objective.losses.forms import Form, Joint, one_hot

_ROUNDING = 1e-13
_MOST_STEPS = 50
_MOST_MULTIPLIED_CLASSES = 150  # with more, a product with the one-hot targets is slower than a loop


def flows(form: Form, weighted_multipliers: Array, targets: Array) -> Array:
    """Joint: from each class (row) to each other. One-vs-rest: a column's positives and its negatives."""
    xp = namespace(weighted_multipliers)
    if not isinstance(form, Joint):
        sides = [xp.astype(side, targets.dtype) for side in (targets < 0, targets > 0)]
        return xp.stack([xp.sum(weighted_multipliers * side, axis=0) for side in sides])
    if xp is np and len(form.classes) > _MOST_MULTIPLIED_CLASSES:
        flow = np.zeros((len(form.classes),) * 2)
        for label, row in zip(targets[1].tolist(), weighted_multipliers, strict=True):
            flow[label] += row
        return flow
    return one_hot(targets[1], form.classes, weighted_multipliers).T @ weighted_multipliers


def balanced(form: Form, multipliers: Array, targets: Array, factors: Array) -> Array:
    """The multipliers times the factors that `balancing_factors` gave, which must be on their device."""
    xp = namespace(multipliers)
    if isinstance(form, Joint):
        return multipliers * xp.take(factors, targets[1], axis=0)
    return multipliers * xp.where(targets < 0, factors[0, :], factors[1, :])


def balancing_factors(form: Form, flow: np.ndarray) -> np.ndarray:
    """A factor from 0 to 1 for each flow."""
    if isinstance(form, Joint):
        return _circulation(flow)
    return np.divide(flow.min(axis=0), flow, out=np.ones_like(flow), where=flow > 0)


def _circulation(flow: np.ndarray) -> np.ndarray:
    """Minimise Σ flow·(1 − factor)² over balanced flows, by Newton's method on a potential for each class.

    The best factors are 1 − max(0, p_from − p_to). A deep cut is made at once and the search begun afresh, so
    no factor goes below 0. If they do not balance to rounding error, the zero flow always does.
    """
    factors = np.ones_like(flow)
    potential = np.zeros(len(flow))
    for _ in range(_MOST_STEPS):
        drop = potential[:, None] - potential
        if drop.max() > 0.5:
            factors *= np.exp(-np.clip(drop, 0, 5))
            potential[:], drop[:] = 0, 0
        kept = factors * (1 - np.maximum(drop, 0))
        current = flow * kept
        surplus = current.sum(axis=1) - current.sum(axis=0)
        if np.abs(surplus).max() <= _ROUNDING * current.sum():
            return kept
        downhill = flow * factors * ((drop > 0) + 0.5 * (drop == 0))
        links = downhill + downhill.T
        degrees = links.sum(axis=1)
        laplacian = np.diag(degrees * (1 + 1e-10) + 1e-15 * current.sum()) - links
        potential += np.linalg.solve(laplacian, surplus)
    return np.zeros_like(flow)
