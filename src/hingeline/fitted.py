"""What a fit returns: plain arrays and numbers, with no solver attached."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from hingeline.base.arrays import to_dense
from hingeline.settings import Settings

CLASS_WEIGHTED_NOTE = "class-weighted, not calibrated: they overstate the classes that the weights favour"
GIVEN = "given"  # in place of a solver's name
MOST_DENSE_WEIGHTS = 1 << 22  # 32 MB; a larger model of tags is kept without its zeros
CERTAIN_SCORE = float(-np.log(np.finfo(np.float64).eps))  # its probability is 1, to rounding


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
    coef: Any  # (1 or classes, features), float64; for many tags, a SciPy CSC array if that is smaller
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
    # If a row may have several labels, each has a score of its own, and this is the form they were given in.
    tag_form: Literal["lists", "dense", "sparse"] | None = None
    # For each score, the value above which its label (of two classes, the second) is predicted. None is 0.
    thresholds: np.ndarray | None = None
    # For tags, rising scores over their log-odds. It takes the place of `sharpness`, which is then 1.
    calibration: np.ndarray | None = None
    positive: int | None = None  # of two classes, the position of the one of interest
    # JSON values on how the model was made and validated, for people to read. Prediction uses none.
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def is_given(self) -> bool:
        """Whether the weights were fitted elsewhere. Then objective and gap are NaN, and C means nothing."""
        return self.solver == GIVEN

    @property
    def is_multilabel(self) -> bool:
        return self.tag_form is not None

    def weights_of(self, outputs: Any) -> np.ndarray:
        """These rows of `coef`, dense."""
        return to_dense(self.coef[np.asarray(outputs)])

    @property
    def n_nonzero(self) -> int:
        return int(np.count_nonzero(self.coef) if isinstance(self.coef, np.ndarray) else self.coef.nnz)

    @property
    def probabilities(self) -> str | None:
        """What the probabilities are, if there are any. Class-weighted ones do not match the true rates."""
        if self.sharpness is None:
            return None
        if self.calibration is not None:  # it is fitted to the rows' own weights
            return "calibrated"
        if self.settings.class_weight:
            return "class-weighted"
        return "uncalibrated" if self.sharpness == 1 or self.curve is None else "calibrated"
