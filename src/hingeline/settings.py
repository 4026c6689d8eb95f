"""What the user asks of a fit. Light enough for `--help` to import."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from hingeline.errors import InputError

LOSSES = ("softmax", "hinge", "squared_hinge", "crammer_singer")
MULTICLASS_FORMS = ("joint", "ovr")
SOLVERS = ("auto", "newton", "dual", "coordinate", "interior", "sgd")


@dataclass(frozen=True)
class Settings:
    """The parameters of `LinearClassifier`, checked."""

    loss: str = "softmax"
    C: float = 1.0
    l1_ratio: float = 0.0
    multiclass: str = "joint"
    fit_intercept: bool = True
    class_weight: str | dict[Any, float] | None = None
    solver: str = "auto"
    tol: float = 1e-4
    max_iter: int | None = None
    n_jobs: int | None = None
    random_state: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("loss", LOSSES), ("multiclass", MULTICLASS_FORMS), ("solver", SOLVERS)):
            self._require(name, getattr(self, name) in choices, f"one of {', '.join(choices)}")
        for name in ("C", "tol"):
            value = getattr(self, name)
            self._require(name, isinstance(value, Real) and 0 < float(value) < math.inf, "a positive number")
        self._require("l1_ratio", isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1, "from 0 to 1")
        self._require("fit_intercept", self.fit_intercept in (True, False), "True or False")
        self._require(
            "class_weight",
            isinstance(self.class_weight, dict) or self.class_weight in (None, "balanced"),
            "None, 'balanced' or a dict from class to weight",
        )
        self._require(
            "max_iter",
            self.max_iter is None or (isinstance(self.max_iter, Integral) and self.max_iter > 0),
            "None or a positive whole number",
        )
        self._require(
            "n_jobs",
            self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0),
            "None or a whole number other than 0",
        )

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}")
