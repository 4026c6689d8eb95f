"""The solvers' losses with any margin, and a user's own loss behind the same two methods."""

from dataclasses import replace
from typing import Any

import numpy as np

from hingeline.base.arguments import require_choice, require_number
from hingeline.errors import InputError
from hingeline.fitted import output_count
from hingeline.objective.losses import Loss, make_loss
from hingeline.objective.losses.shapes import Shape
from hingeline.settings import LOSSES, MULTICLASS_FORMS


class WithMargin(Shape):
    """max(0, m + u) is max(0, 1 + u) with u moved by m − 1."""

    def __init__(self, shape: Shape, margin: float) -> None:
        self.shape, self.margin = shape, margin

    def at(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.shape.at(u + (self.margin - 1))


class OwnLoss:
    """Checks the shapes that a user's loss returns, which broadcasting would otherwise turn into nonsense."""

    def __init__(self, loss: Any, n_classes: int) -> None:
        if isinstance(loss, type) or not (hasattr(loss, "value") and hasattr(loss, "gradient")):
            raise InputError(
                f"loss must be one of {', '.join(LOSSES)}, or an instance of a class with the methods "
                f"value(scores, labels) and gradient(scores, labels), not {loss!r}"
            )
        self.loss = loss
        self.n_outputs = getattr(loss, "n_outputs", output_count(n_classes))

    def value(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._call("value", scores, labels, labels.shape)

    def gradient(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._call("gradient", scores, labels, scores.shape)

    def _call(
        self, method: str, scores: np.ndarray, labels: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        result = np.asarray(getattr(self.loss, method)(scores.copy(), labels.copy()), dtype=float)
        if result.shape not in (shape, scores.shape, labels.shape) or result.size != np.prod(shape):
            name = f"{type(self.loss).__name__}.{method}"
            raise InputError(
                f"{name} must return shape {shape} for scores {scores.shape}, not {result.shape}"
            )
        return result.reshape(shape)


def textbook_loss(loss: Any, multiclass: str, n_classes: int, margin: float) -> Loss | OwnLoss:
    require_choice("multiclass", multiclass, MULTICLASS_FORMS)
    require_number("margin", margin, zero=True)
    if not isinstance(loss, str):
        if margin != 1 or multiclass != "joint":
            raise InputError("margin and multiclass apply to the built-in losses: build them into your own")
        return OwnLoss(loss, n_classes)
    require_choice("loss", loss, LOSSES)
    return with_margin(make_loss(loss, multiclass, n_classes), margin)


def with_margin(built: Loss, margin: float) -> Loss:
    if margin == 1:
        return built
    if not built.has_margin:
        raise InputError("the softmax loss has no margin, so leave margin at 1")
    return replace(built, shape=WithMargin(built.shape, margin))
