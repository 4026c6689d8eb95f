"""How scores and a label become *excesses*: the amounts by which wrong answers outscore the right one.

Every loss is a rising function of the excesses. Its slopes in them, which are never negative, are the
*multipliers*: the dual variables. A form is linear, so it also carries multipliers back to a gradient.
"""

from dataclasses import dataclass

from hingeline.base.arrays import Array, namespace, row_sums

# The true class is no rival of itself. This excess costs nothing under any loss, and stays finite.
NO_RIVAL = -1e30


def one_hot(labels: Array, classes: range, model: Array) -> Array:
    """1 where a row has the column's class, in the dtype and memory order of `model`."""
    xp = namespace(model)
    columns = xp.arange(classes.start, classes.stop, dtype=labels.dtype, device=labels.device)
    if getattr(getattr(model, "flags", None), "f_contiguous", False):
        return xp.astype(columns[:, None] == labels[None, :], model.dtype).T
    return xp.astype(labels[:, None] == columns[None, :], model.dtype)


@dataclass(frozen=True)
class OneVsRest:
    """Each column is a two-class problem with y = ±1, and its excess is −y·z."""

    classes: range  # those that have a column: with two classes, the second alone

    def targets(self, labels: Array, model: Array) -> Array:
        """−y."""
        if self.classes == range(1, 2):  # the labels are the one-hot column
            return 1 - 2 * namespace(model).astype(labels[:, None], model.dtype)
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
