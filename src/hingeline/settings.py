"""What the user asks of a fit. Light enough for `--help` to import."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from hingeline.base.arguments import require, require_choice, require_count, require_number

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
            require_choice(name, getattr(self, name), choices)
        require_number("C", self.C)
        require_number("tol", self.tol)
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        if self.max_iter is not None:
            require_count("max_iter", self.max_iter)
        ratio, weights, n_jobs = self.l1_ratio, self.class_weight, self.n_jobs
        require("l1_ratio", ratio, isinstance(ratio, Real) and 0 <= ratio <= 1, "from 0 to 1")
        is_known = isinstance(weights, dict) or weights in (None, "balanced")
        require("class_weight", weights, is_known, "None, 'balanced' or a dict from class to weight")
        is_count = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
        require("n_jobs", n_jobs, is_count, "None or a whole number other than 0")
