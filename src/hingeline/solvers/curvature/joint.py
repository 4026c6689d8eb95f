"""A joint loss's Hessian in the weights.

A row's Hessian in its scores is Σ w·(e_k − e_l)(e_k − e_l)ᵀ over the pairs of classes, and each *link* w ≥ 0
comes from a *factor* f for each class. For a coupled loss it is f_k·f_l. Otherwise the true class alone has
links: f_k with each rival k. A class's own block is a sum of links, as a difference would lose its digits.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from hingeline.base.arrays import Array, at_least, like, namespace, row_sums
from hingeline.objective.losses.forms import one_hot


def link_factors(h: Array, coupled: bool) -> Array:
    """From the weighted h of `Curvature`, which is (rows, classes)."""
    xp = namespace(h)
    return h / xp.sqrt(row_sums(h) + xp.finfo(h.dtype).smallest_normal) if coupled else h


def link(factors: Array, labels: Array | None, first: int, second: int) -> Array:
    """Each row's, between two classes. Here and below, `labels` is None for a coupled loss."""
    if labels is None:
        return factors[:, first] * factors[:, second]
    is_first, is_second = (namespace(labels).astype(labels == k, factors.dtype) for k in (first, second))
    return factors[:, first] * is_second + factors[:, second] * is_first


def add_joint_hessian(
    columns: Sequence[Array], factors: Array, labels: np.ndarray | None, out: Array
) -> None:
    """Class by class. `columns[k]` is Xᵀ in class k's own weights, and the labels are in rising order."""
    xp, classes = namespace(factors), range(len(columns))
    runs = [slice(*run) for run in pairwise([0, *accumulate(part.shape[0] for part in columns)])]
    if shared := all(part is columns[0] for part in columns):
        weighted = xp.reshape(factors.T[:, None, :] * columns[0], (runs[-1].stop, -1))
    else:
        weighted = xp.concat([part * factors[:, k] for k, part in enumerate(columns)], axis=0)
    if labels is None:
        links = weighted @ weighted.T
    else:
        rows = [slice(*run) for run in pairwise(np.searchsorted(labels, range(len(classes) + 1)).tolist())]
        links = xp.concat([columns[k][:, rows[k]] @ weighted[:, rows[k]].T for k in classes], axis=0)
        links = links + links.T
    roots = None if shared else xp.sqrt(summed_links(factors, labels))  # or sum the blocks
    for k, run in enumerate(runs):
        if roots is None:
            links[run, run] = 0.0
            blocks = xp.reshape(links[run, :], (run.stop - run.start, len(runs), -1))
            links[run, run] = -xp.sum(blocks, axis=1)
        else:
            scaled = columns[k] * roots[:, k]
            links[run, run] = -(scaled @ scaled.T)
    out -= links


def summed_links(factors: Array, labels: Array | None) -> Array:
    """Of each class with all the others."""
    n_classes = factors.shape[1]
    if labels is None:
        return factors * (factors @ like(1 - np.eye(n_classes), factors))
    is_true = one_hot(like(labels, factors, namespace(factors).int64), range(n_classes), factors)
    rivals = factors * (1 - is_true)
    return rivals + is_true * row_sums(rivals)


def total_links(factors: Array, labels: Array | None) -> Array:
    """Summed over the rows, between each class and each other. The diagonal means nothing."""
    if labels is None:
        return factors.T @ factors
    sent = one_hot(labels, range(factors.shape[1]), factors).T @ factors
    return sent + sent.T


def curvature_along(modes: Array, factors: Array, labels: Array | None) -> Array:
    """Each row's, along each column of `modes`, which is (classes, modes)."""
    totals, firsts, seconds = row_sums(factors), factors @ modes, factors @ (modes * modes)
    if labels is None:
        return at_least(totals * seconds - firsts * firsts, 0.0)
    own = namespace(factors).take(modes, labels, axis=0)
    return at_least(seconds - own * (2 * firsts - own * totals), 0.0)
