"""The first thing to check of any loss: with zero weights every score ties, so its value is known."""

import math
from dataclasses import dataclass

from hingeline.errors import InputError
from hingeline.lab.objective import Objective


@dataclass(frozen=True, repr=False)
class ZeroCheck:
    found: float  # the mean loss of an example
    expected: float

    @property
    def ok(self) -> bool:
        return math.isclose(self.found, self.expected, rel_tol=1e-6, abs_tol=1e-12)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        costs = f"an example costs {self.found:.6g} at zero weights, and should cost {self.expected:.6g}"
        return f"{'ok' if self.ok else 'bug'}: {costs}"


def check_zero_weights(cost: Objective, expected: float | None = None) -> ZeroCheck:
    """Expect K − 1 of a hinge and log K of softmax. For your own loss, say what to expect."""
    found = float(cost.explain(*cost.zeros()).losses.mean())
    return ZeroCheck(found, _cost_of_a_tie(cost) if expected is None else expected)


def _cost_of_a_tie(cost: Objective) -> float:
    if cost.loss_name is None:
        raise InputError("say what your own loss should cost when all scores tie: expected=...")
    n_classes = len(cost.classes)
    problems, rivals = (n_classes, 1) if cost.multiclass == "ovr" and n_classes > 2 else (1, n_classes - 1)
    by_loss = {
        "softmax": math.log(1 + rivals),
        "hinge": rivals * cost.margin,
        "squared_hinge": rivals * cost.margin**2,
        "crammer_singer": cost.margin,
    }
    return problems * by_loss[cost.loss_name]
