"""A solver's estimate of the duality gap: the certificate's bound, from sums that the solver has anyway."""

import numpy as np

from hingeline.objective.certificate import SCALES, Certificate, dual_bound
from hingeline.objective.penalty import Penalty

_BEND = 10  # how soon a smooth loss's dual leaves its tangent; too much only delays the certificate


def estimated_gap(
    penalty: Penalty, objective: float, dual: float, gradient: np.ndarray, rate: float | None = None
) -> float:
    """`gradient` is the loss's in W, and `dual` is the Lagrangian's part that does not involve W.

    As the multipliers are scaled down, `dual` falls at this `rate` at first; by default, in proportion.
    """
    duals = [dual]
    if penalty.kinked:
        rate = dual if rate is None else min(dual, max(0.0, rate))
        duals = list(dual - (1 - SCALES) * rate - _BEND * (1 - SCALES) ** 2 * (dual - rate))
    return Certificate(objective, dual_bound(penalty, duals, gradient)).gap
