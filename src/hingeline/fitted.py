"""What a fit returns: plain arrays and numbers, with no solver attached."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hingeline.settings import Settings

CLASS_WEIGHTED_NOTE = "class-weighted, not calibrated: they overstate the classes that the weights favour"


def output_count(n_classes: int) -> int:
    """Two classes share one score, which is the second's."""
    return 1 if n_classes == 2 else n_classes


class Progress(NamedTuple):
    """One certified point of a fit: an entry of `history_`, and what a progress callback receives."""

    iteration: int
    seconds: float
    objective: float
    gap: float


@dataclass(frozen=True)
class TuningCurve:
    """Held-out scores along the path of C."""

    Cs: np.ndarray  # ascending
    scores: np.ndarray  # (values of C, folds); higher is better
    scoring: str


@dataclass(frozen=True)
class Fitted:
    """A trained linear classifier with its certificate."""

    settings: Settings  # with the C that was chosen
    classes: np.ndarray
    coef: Any  # (1 or classes, features), float64
    intercept: Any  # (1 or classes,)
    objective: float
    gap: float
    n_iter: int
    solver: str  # the one that ran
    history: list[Progress] = field(default_factory=list)
    curve: TuningCurve | None = None
    # Probabilities are softmax(sharpness · scores), so the likeliest class is the predicted one.
    # Calibrated for a tuned model; otherwise 1 for softmax, and None for an SVM.
    sharpness: float | None = None
    n_rows: int | None = None  # of training data, which `partial_fit` weighs new rows against; not saved

    @property
    def probabilities(self) -> str | None:
        """What the probabilities are, if there are any. Class-weighted ones do not match the true rates."""
        if self.sharpness is None:
            return None
        if self.settings.class_weight:
            return "class-weighted"
        return "uncalibrated" if self.sharpness == 1 or self.curve is None else "calibrated"
