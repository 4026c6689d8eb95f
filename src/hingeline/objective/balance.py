"""Repair a dual point so that it meets the constraint that a free intercept adds.

The constraint is that the weighted gradients sum to zero in each column. Think of a multiplier as a flow from
the row's class to the column's: then as much must enter each class as leaves it. Scaling flows down keeps
every loss's multipliers feasible, so the repair finds the factors nearest 1 that balance them.

With thousands of classes a flow for each pair would outgrow the data. So flows are added instead, from every
class that receives too much to every class that receives too little. That costs more of the gap.
"""

from functools import partial

import numpy as np

from hingeline.base.arrays import Array, namespace, to_host
from hingeline.objective.losses.forms import Form, Joint, one_hot

_ROUNDING = 1e-13
_MOST_STEPS = 50
_MOST_PAIRED_CLASSES = 1_500  # each array of the pairs then takes 18 MB
_ADDED_FLOW_COST = 5  # it goes both ways, and to classes that score about twice as far behind
_MOST_MULTIPLIED_CLASSES = 150  # with more, a product with the one-hot targets is slower than a loop


def _goes_by_totals(form: Form) -> bool:
    return isinstance(form, Joint) and len(form.classes) > _MOST_PAIRED_CLASSES


def likely_cost(form: Form, imbalance: np.ndarray, objective: float, total_weight: float) -> float:
    """What the repair will add to the gap, from the intercepts' gradient."""
    if not _goes_by_totals(form):
        return float(imbalance @ imbalance) / objective**2
    sizes = np.abs(imbalance)
    return float(sizes.sum() * _ADDED_FLOW_COST / objective + sizes.max() * len(sizes) / total_weight)


def flows(form: Form, multipliers: Array, targets: Array, weights: Array) -> Array:
    """Joint: from each class (row) to each other, or by totals, each class's net gain and its weight.

    One-vs-rest: a column's positives and its negatives.
    """
    xp = namespace(multipliers)
    if not isinstance(form, Joint):
        positives = multipliers * (0.5 - 0.5 * targets)
        return xp.stack([weights @ positives, weights @ (multipliers - positives)])
    weighted_multipliers = multipliers * weights[:, None]
    if _goes_by_totals(form):
        by_class = partial(np.bincount, to_host(targets[1]), minlength=len(form.classes))
        received, sent = (to_host(xp.sum(weighted_multipliers, axis=axis)) for axis in (0, 1))
        return np.stack([received - by_class(sent), by_class(to_host(weights))])
    if xp is np and len(form.classes) > _MOST_MULTIPLIED_CLASSES:
        flow = np.zeros((len(form.classes),) * 2)
        for label, row in zip(targets[1].tolist(), weighted_multipliers, strict=True):
            flow[label] += row
        return flow
    return one_hot(targets[1], form.classes, weighted_multipliers).T @ weighted_multipliers


def balanced(form: Form, multipliers: Array, targets: Array, factors: Array) -> Array:
    """The multipliers times the factors that `balancing_factors` gave, which must be on their device."""
    xp = namespace(multipliers)
    if _goes_by_totals(form):
        return (multipliers + xp.take(factors[0, :], targets[1])[:, None] * factors[1, :]) * factors[2, 0]
    if isinstance(form, Joint):
        return multipliers * xp.take(factors, targets[1], axis=0)
    # `where` would mispredict a branch for many rows.
    return multipliers * ((1 - targets) * (factors[0, :] / 2) + (1 + targets) * (factors[1, :] / 2))


def balancing_factors(form: Form, flow: np.ndarray) -> np.ndarray:
    """A factor from 0 to 1 for each flow.

    By totals: what each class's rows send, each class's share of that, and the scale that makes room for it.
    """
    if _goes_by_totals(form):
        sent, lacking = np.maximum(flow[0], 0) / (flow[1] + 1e-100), np.maximum(-flow[0], 0)
        return np.stack([sent, lacking / (lacking.sum() or 1), np.full(len(sent), 1 / (1 + sent.max()))])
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
