"""A loss is a shape (hinge, softmax, …) over a form (joint or one-vs-rest). It sees scores, never X."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.arrays import Array, at_least, at_most, namespace, row_sums
from hingeline.data.matrix import by_columns_if_few
from hingeline.fitted import output_count
from hingeline.objective.losses.forms import Form, Joint, OneVsRest, one_hot
from hingeline.objective.losses.shapes import SHAPES, Shape

_MOST_TRACED_OUTPUTS = 128  # a longer row keeps NumPy's own loops busy


class Curvature(NamedTuple):
    """Each row's Hessian in its scores: diag(h) − m cᵀ − c mᵀ. One-vs-rest has only h."""

    h: Array
    m: Array | None = None
    c: Array | None = None

    def diagonal(self) -> Array:
        return self.h if self.m is None else at_least(self.h - 2 * self.m * self.c, 0.0)


@dataclass(frozen=True)
class Loss:
    shape: Shape
    form: Form

    @property
    def n_outputs(self) -> int:
        return len(self.form.classes)

    @property
    def joint(self) -> bool:
        return isinstance(self.form, Joint)

    @property
    def packed(self) -> bool:
        return isinstance(self.form, OneVsRest) and self.form.packed

    @property
    def degree(self) -> int | None:
        return self.shape.degree

    @property
    def has_margin(self) -> bool:
        """Whether rows past some margin cost nothing, so that curvature comes and goes abruptly."""
        return self.shape.degree is not None

    def by_rows(self, compiled: bool, function: Callable[..., Any], scores: Array, *others: Any) -> Any:
        """`function(scores, self, *others)`, which treats each row alone.

        With few scores for a row, NumPy's many sweeps would cost as much as the products.
        """
        if compiled and self._traced and isinstance(scores, np.ndarray):
            from hingeline.base import traced

            return traced.by_rows(function, scores, self._traced, *others)
        return function(by_columns_if_few(scores), self, *others)

    @cached_property
    def _traced(self) -> "Loss | None":
        """The same for any count of classes, so that they share a kernel."""
        if self.packed or self.shape.branches or self.n_outputs > _MOST_TRACED_OUTPUTS:
            return None
        return self if self.n_outputs == 1 else Loss(self.shape, replace(self.form, classes=range(0)))

    def value(self, scores: Array, labels: Array) -> Array:
        """Each row's cost."""
        costs, _ = self.shape.at(self.form.excess(scores, self.form.targets(labels, scores)))
        return namespace(scores).sum(costs, axis=1)

    def gradient(self, scores: Array, labels: Array) -> Array:
        """Each row's gradient in its scores; a subgradient at a kink."""
        targets = self.form.targets(labels, scores)
        _, multipliers = self.shape.at(self.form.excess(scores, targets))
        return self.form.gradient(multipliers, targets)

    def feasible(self, multipliers: Array, targets: Array) -> Array:
        """Multipliers from a solver, forced into the dual's domain."""
        a = at_least(multipliers, 0.0)
        if self.joint:
            a[targets] = 0.0
        if self.shape.coupled:
            return a / at_least(row_sums(a), 1.0)
        return at_most(a, self.shape.steepest)

    def score_curvatures(self, multipliers: Array, targets: Array) -> Array:
        """The h of `curvature`, not weighted."""
        if self.shape.coupled:
            own, multipliers = at_least(1 - row_sums(multipliers), 0.0), multipliers * 1.0
            multipliers[targets] = own[:, 0]
        return self.shape.curvature(multipliers)

    def curvature(self, multipliers: Array, targets: Array, weights: Array) -> Curvature:
        """Each row's Hessian, times its weight.

        A joint loss ignores a shift of all scores, so its Hessian is Σ_k h_k (e_k − c)(e_k − c)ᵀ about a
        centre c: the true class, or for a coupled loss the h-weighted mean of the classes.
        """
        h = self.score_curvatures(multipliers, targets)
        if not self.joint:
            return Curvature(h * weights[:, None])
        centre = h / row_sums(h) if self.shape.coupled else one_hot(targets[1], self.form.classes, h)
        h = h * weights[:, None]
        return Curvature(h, h - centre * (row_sums(h) / 2), centre)


def make_loss(name: str, multiclass: str, n_classes: int) -> Loss:
    two_class, joint = SHAPES[name]
    classes = range(n_classes - output_count(n_classes), n_classes)
    if len(classes) == 1 or multiclass == "ovr":
        return Loss(two_class, OneVsRest(classes))
    return Loss(joint, Joint(classes))


def packed_loss(name: str, n_labels: int) -> Loss:
    """For several labels a row, as the bits of one number. One bit is the label of two classes."""
    if n_labels == 1:
        return make_loss(name, "ovr", 2)
    return Loss(SHAPES[name][0], OneVsRest(range(n_labels), packed=True))
