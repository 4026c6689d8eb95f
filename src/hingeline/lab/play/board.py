"""The playground's points, weights and choices. Every number comes from an `Objective` and from `exact`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hingeline.base.arguments import require_choice, require_number
from hingeline.base.arrays import is_sparse
from hingeline.errors import InputError
from hingeline.lab.objective import Objective
from hingeline.lab.optimisers import exact
from hingeline.settings import LOSSES

PENALTIES = ("l2", "l1", "none")
MOST_POINTS, MOST_CLASSES = 200, 5  # more could be neither told apart nor redrawn as fast as a hand moves
_RUNAWAY = 1e6  # a weight this large has left every picture

_A = [(-1.9, 0.6), (-1.2, -0.5), (-0.6, -1.6), (-2.0, -1.4), (-0.7, 0.3), (0.4, -1.9)]
_B = [(0.9, 0.5), (1.8, 1.5), (0.2, 1.7), (2.0, -0.2), (1.3, -0.6), (0.9, 2.2)]
_C = [(0.3, -1.9), (1.2, -1.2), (1.9, -2.0), (0.3, -0.7)]
SAMPLES = {
    "apart": (_A + _B, "AAAAAABBBBBB"),
    "overlapping": ([*_A, (1.2, 1.2), *_B, (-0.4, -0.7)], "AAAAAAABBBBBBB"),
    "three classes": ([*_A[:2], (-2.0, -1.4), (-1.1, 1.3), *_B[:4], *_C], "AAAABBBBCCCC"),
}


@dataclass(frozen=True)
class Choices:
    loss: str
    penalty: str
    strength: float

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, LOSSES)
        require_choice("penalty", self.penalty, PENALTIES)
        require_number("strength", self.strength)

    def objective(self, X: Any, y: Any) -> Objective:
        l2, l1 = (self.strength * (self.penalty == name) for name in ("l2", "l1"))
        return Objective(X, y, self.loss, l2=l2, l1=l1, reduction="mean")


class Board:
    """`path` and `values` are the steps since anything was last changed by hand. A point is W beside b."""

    def __init__(self, X: Any, y: Any, choices: Choices, step: float) -> None:
        require_number("step", step)
        self.choices, self.step = choices, step
        self.lay_out(X, y)

    @property
    def point(self) -> np.ndarray:
        return self.path[-1]

    @property
    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        return self.cost.split(self.point)

    @property
    def gradient(self) -> np.ndarray:
        return self.cost.gradient_at(self.point)

    @property
    def optimum(self) -> np.ndarray | None:
        """None without a penalty, where the best weights may be many, or infinite."""
        if self.best is None:
            return None
        W, b = self.best.W, self.best.b
        # Adding one number to every class's intercept changes nothing, so take the optimum nearest to us.
        return self.cost.join(W, b + (self.weights[1] - b).mean() * (len(b) > 1))

    def take_step(self) -> bool:
        """False, with no move, once the weights are running away."""
        point = self.point - self.step * self.gradient
        self.ran_away = not abs(point).max() < _RUNAWAY
        if not self.ran_away:
            self.path.append(point)
            self.values.append(self.cost.value_at(point))
        return not self.ran_away

    def start_at(self, point: np.ndarray) -> None:
        self.path, self.values, self.ran_away = [point], [self.cost.value_at(point)], False

    def reset(self) -> None:
        """A poor guess, and not zero, so that there is a boundary to see and an arrow to take hold of."""
        angles = np.linspace(0, 2 * np.pi, self.cost.shape[0], endpoint=False) + 2.0
        W = 0.8 * np.column_stack([np.cos(angles), np.sin(angles)]) / (abs(self.cost.X).mean() or 1.0)
        self.start_at(self.cost.join(W))

    def lay_out(self, X: Any, y: Any) -> None:
        cost = self.choices.objective(X, y)
        (n_points, n_columns), n_classes = cost.X.shape, len(cost.classes)
        if n_columns != 2 or n_points > MOST_POINTS or n_classes > MOST_CLASSES:
            raise InputError(
                f"the playground takes 2 columns, up to {MOST_POINTS} rows and up to {MOST_CLASSES} classes, "
                f"not {n_columns:,} columns, {n_points:,} rows and {n_classes:,} classes"
            )
        self._solve(cost.X.toarray() if is_sparse(cost.X) else cost.X.copy(), cost.classes[cost.labels])
        self.reset()

    def choose(self, **choices: Any) -> None:
        self.choices = replace(self.choices, **choices)
        self._change(self.cost.X, self.cost.labels)

    def move_example(self, row: int, place: np.ndarray) -> None:
        X = self.cost.X.copy()
        X[row] = place
        self._change(X, self.cost.labels)

    def move_weights(self, row: int, place: np.ndarray) -> None:
        W, _ = self.cost.split(point := self.point.copy())
        W[row] = place
        self.start_at(point)

    def move_intercept(self, row: int, value: float) -> None:
        _, b = self.cost.split(point := self.point.copy())
        b[row] = value
        self.start_at(point)

    def add_example(self, place: np.ndarray) -> None:
        """It takes its nearest neighbour's class."""
        X, labels = self.cost.X, self.cost.labels
        if len(X) < MOST_POINTS:
            nearest = np.linalg.norm(X - place, axis=1).argmin()
            self._change(np.vstack([X, place]), np.append(labels, labels[nearest]))

    def relabel(self, row: int) -> None:
        """Give an example the next class, unless it is the last of its own."""
        labels = self.cost.labels.copy()
        if np.count_nonzero(labels == labels[row]) > 1:
            labels[row] = (labels[row] + 1) % len(self.cost.classes)
            self._change(self.cost.X, labels)

    def _change(self, X: np.ndarray, labels: np.ndarray) -> None:
        self._solve(X, self.cost.classes[labels])
        self.start_at(self.point)

    def _solve(self, X: np.ndarray, y: np.ndarray) -> None:
        self.cost = self.choices.objective(X, y)
        self.best = None if self.choices.penalty == "none" else exact(self.cost)
