"""The training objective as textbooks spell it."""

from typing import Any

import numpy as np

from hingeline.base.arguments import require_choice, require_number
from hingeline.base.arrays import is_sparse
from hingeline.data.checks import check_matrix, encode_labels, non_finite_error
from hingeline.data.matrix import product
from hingeline.errors import InputError
from hingeline.lab.losses import textbook_loss
from hingeline.lab.runs import Run
from hingeline.objective.decisions import predicted_indices
from hingeline.objective.penalty import Penalty
from hingeline.results.explanation import Explanation


class Objective:
    """The sum (or mean) of loss(W x_i + b, y_i), plus l2·‖W‖² + l1·‖W‖₁.

    W is shaped like `coef_`: a row for each class, or one row for two classes. `loss` is a name, or an
    object with `value(scores, labels)` and `gradient(scores, labels)`. A `Run` may stand for W and b.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        loss: Any = "hinge",
        *,
        l2: float = 0.0,
        l1: float = 0.0,
        margin: float = 1.0,
        reduction: str = "sum",
        multiclass: str = "joint",
        fit_intercept: bool = True,
        classes: Any = None,
    ) -> None:
        require_number("l2", l2, zero=True)
        require_number("l1", l1, zero=True)
        require_choice("reduction", reduction, ("sum", "mean"))
        self.X = floats(X)
        self.classes, self.labels = encode(y, self.X.shape[0], classes)
        self.loss = textbook_loss(loss, multiclass, len(self.classes), margin)
        self.loss_name = loss if isinstance(loss, str) else None
        self.penalty = Penalty(l2=2.0 * l2, l1=float(l1))  # the solvers' penalty has a half in it
        self.row_weight = 1.0 if reduction == "sum" else 1 / len(self.labels)
        self.margin, self.multiclass, self.fit_intercept = margin, multiclass, bool(fit_intercept)
        self.shape = (self.loss.n_outputs, self.X.shape[1])

    def value(self, W: Any, b: Any = 0.0) -> float:
        W, b = self.weights(W, b)
        return self.value_of_scores(product(self.X, W.T) + b, W)

    __call__ = value

    def value_of_scores(self, scores: np.ndarray, W: np.ndarray) -> float:
        return self.row_weight * float(self.loss.value(scores, self.labels).sum()) + self.penalty.value(W)

    def gradient(self, W: Any, b: Any = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The slopes in W and in b, by the chain rule. At a kink, a subgradient."""
        given, (W, b) = W, self.weights(W, b)
        d_scores = self.row_weight * self.loss.gradient(product(self.X, W.T) + b, self.labels)
        d_W = d_scores.T @ self.X + self.penalty.gradient(W)
        d_b = d_scores.sum(axis=0) if self.fit_intercept else np.zeros_like(b)
        return shaped_like(given, d_W), d_b

    def explain(self, W: Any, b: Any = 0.0) -> Explanation:
        """Each example's scores and cost, the data loss, the penalty and the total."""
        W, b = self.weights(W, b)
        scores = product(self.X, W.T) + b
        losses = self.loss.value(scores, self.labels)
        return Explanation(
            classes=self.classes,
            rows=np.arange(len(losses)),
            true=self.labels,
            scores=scores[:, 0] if len(W) == 1 else scores,
            losses=losses,
            data_loss=self.row_weight * float(losses.sum()),
            penalty=self.penalty.value(W),
        )

    def predict(self, W: Any, b: Any = 0.0, X: Any = None) -> np.ndarray:
        """The best-scoring class for each row of X, which defaults to the training rows."""
        W, b = self.weights(W, b)
        X = self.X if X is None else floats(X)
        if X.shape[1] != W.shape[1]:
            raise InputError(f"X has {X.shape[1]} columns, but the objective has {W.shape[1]}")
        return self.classes[predicted_indices(product(X, W.T) + b)]

    def zeros(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(self.shape), np.zeros(self.shape[0])

    def weights(self, W: Any, b: Any = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """W and b as float arrays of the full shapes. For two classes, a vector and a number will do."""
        if isinstance(W, Run):
            W, b = W.W, W.b
        W, b = np.atleast_2d(np.asarray(W, dtype=float)), np.asarray(b, dtype=float)
        if W.shape != self.shape:
            rows = "one row for two classes" if self.shape[0] == 1 else "a row for each class"
            raise InputError(f"W must have shape {self.shape}, {rows}, not {W.shape}")
        if b.shape not in ((), self.shape[:1]):
            raise InputError(f"b must be a number or have shape {self.shape[:1]}, not {b.shape}")
        return W, np.broadcast_to(b, len(W))

    def join(self, W: Any, b: Any = 0.0) -> np.ndarray:
        """One *point*: W, with b as its last column."""
        return np.column_stack(self.weights(W, b))

    @staticmethod
    def split(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return point[..., :-1], point[..., -1]

    def value_at(self, point: np.ndarray) -> float:
        return self.value(*self.split(point))

    def gradient_at(self, point: np.ndarray) -> np.ndarray:
        return self.join(*self.gradient(*self.split(point)))


def shaped_like(W: Any, slopes: np.ndarray) -> np.ndarray:
    """A vector of weights gets a vector of slopes."""
    return slopes if isinstance(W, Run) else slopes.reshape(np.shape(W))


def floats(X: Any) -> Any:
    """In float64, since a numerical gradient is a difference of nearly equal values."""
    X = check_matrix(X)
    X = X.astype(np.float64, copy=False) if is_sparse(X) else np.asarray(X, dtype=np.float64)
    if not np.isfinite(X.data if is_sparse(X) else X).all() and (error := non_finite_error(X)):
        raise error
    return X


def encode(y: Any, n_rows: int, classes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes, in the order given or else sorted, and each row's position among them."""
    found, labels = encode_labels(y, n_rows)
    classes = found if classes is None else _in_order(classes)
    if len(classes) < 2:
        raise InputError(f"y holds only the class {found.tolist()[0]!r}: name them all with classes=[...]")
    place = {name: position for position, name in enumerate(classes.tolist())}
    if unknown := [name for name in found.tolist() if name not in place]:
        raise InputError(f"y holds {unknown[0]!r}, which is not in classes")
    return classes, np.array([place[name] for name in found.tolist()])[labels]


def _in_order(classes: Any) -> np.ndarray:
    """A set has no order to keep, and nor has a list with repeats, such as the labels of a larger sample."""
    given = np.array(sorted(classes) if isinstance(classes, set | frozenset) else classes).ravel()
    distinct = np.unique(given)
    return given if len(given) == len(distinct) else distinct
