"""How scores and a label become *excesses*: the amounts by which wrong answers outscore the right one.

Every loss is a rising function of the excesses. Its slopes in them, which are never negative, are the
*multipliers*: the dual variables. A form is linear, so it also carries multipliers back to a gradient.
"""

from dataclasses import dataclass

import numpy as np

from hingeline.base.arrays import Array, namespace, row_sums

# The true class is no rival of itself. This excess costs nothing under any loss, and stays finite.
NO_RIVAL = -1e30
MOST_PACKED = 48  # labels in the bits of one int64, in whole registers


def one_hot(labels: Array, classes: range, model: Array) -> Array:
    """1 where a row has the column's class, in the dtype and memory order of `model`."""
    xp = namespace(model)
    columns = xp.arange(classes.start, classes.stop, dtype=labels.dtype, device=labels.device)
    if getattr(getattr(model, "flags", None), "f_contiguous", False):
        return xp.astype(columns[:, None] == labels[None, :], model.dtype).T
    return xp.astype(labels[:, None] == columns[None, :], model.dtype)


def _packed_signs(labels: Array, count: int, model: Array) -> Array:
    """−1 where a row's label has the column's bit, else 1. Narrow integers make it several times as quick."""
    xp = namespace(model)
    labels = xp.astype(labels, xp.uint16) if xp is np and count <= 16 else labels
    bits = 1 << xp.arange(count, dtype=labels.dtype, device=labels.device)
    by_column = getattr(getattr(model, "flags", None), "f_contiguous", False)
    on = (bits[:, None] & labels[None, :] if by_column else labels[:, None] & bits[None, :]) != 0
    signs = xp.astype(1 - 2 * xp.astype(on, xp.int8), model.dtype)
    return signs.T if by_column else signs


@dataclass(frozen=True)
class OneVsRest:
    """Each column is a two-class problem with y = ±1, and its excess is −y·z."""

    classes: range  # those that have a column: with two classes, the second alone
    packed: bool = False  # a row may have several: bit k of its label says whether it has class k

    def targets(self, labels: Array, model: Array) -> Array:
        """−y."""
        if self.classes == range(1, 2):  # the labels are the one-hot column
            return 1 - 2 * namespace(model).astype(labels[:, None], model.dtype)
        if self.packed:
            return _packed_signs(labels, len(self.classes), model)
        return 1 - 2 * one_hot(labels, self.classes, model)

    def excess(self, scores: Array, targets: Array) -> Array:
        return targets * scores

    def gradient(self, multipliers: Array, targets: Array, weights: Array = None) -> Array:
        gradient = targets * multipliers
        if weights is not None:
            gradient *= weights[:, None]
        return gradient


@dataclass(frozen=True)
class Joint:
    """One problem for all classes. The excess of class k is z_k − z_y."""

    classes: range

    def targets(self, labels: Array, model: Array) -> Array:
        """The index of each row's true class. With many classes, one-hot rows would double a loss's work."""
        return namespace(model).arange(labels.shape[0], device=labels.device), labels

    def excess(self, scores: Array, targets: Array) -> Array:
        excess = scores - scores[targets][:, None]
        excess[targets] = namespace(scores).full_like(excess[:, 0], NO_RIVAL)
        return excess

    def gradient(self, multipliers: Array, targets: Array, weights: Array = None) -> Array:
        gradient = multipliers * (1.0 if weights is None else weights[:, None])
        gradient[targets] = -row_sums(gradient)[:, 0]
        return gradient


Form = OneVsRest | Joint
