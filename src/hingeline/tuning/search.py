"""Which values of C to try, and when the peak has been passed."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hingeline.problem import Problem

_STEPS_A_DECADE = 2
_MOST_STEPS = 60
_THAWED_COLUMNS = 100
_GAIN = 2e-3  # a smaller relative fall in the log loss is a plateau


class Trial(NamedTuple):
    """How the folds did at one C."""

    C: float
    scores: np.ndarray
    log_loss: float  # after calibration: smooth in C, where accuracy moves in jumps
    sharpness: float

    @property
    def merit(self) -> tuple[float, float]:
        score = float(self.scores.mean())
        return -math.inf if math.isnan(score) else round(score, 12), -self.log_loss


def natural_range(problem: Problem, unit_weight: float) -> tuple[float, float]:
    """The C at which the model begins to fit, and the C that frees the smaller columns from the penalty too."""
    spread = problem.spread[problem.spread > 0]
    if not len(spread):
        return 1.0, 1.0
    n_rows, l1 = problem.columns.total_weight / unit_weight, problem.l1_ratio
    small = -np.partition(-spread, place := min(_THAWED_COLUMNS, len(spread)) - 1)[place]
    first = (1 - l1) / spread.sum() + l1 / math.sqrt(n_rows * spread.max())
    thawed = 3 * ((1 - l1) / (n_rows * small) + l1 / math.sqrt(n_rows * small))
    return first / unit_weight, max(first, thawed) / unit_weight


def walk(attempt: Callable[[float], Trial], first: float, thawed: float, count: int = 1) -> None:
    """Try rising values of C until the peak is past, then falling ones if it was before the first."""
    start = round(_STEPS_A_DECADE * math.log10(first)) - (count - 1) // 3
    trials: list[Trial] = []
    for step in range(start, start + max(count, _MOST_STEPS)):
        trials.append(attempt(10 ** (step / _STEPS_A_DECADE)))
        if len(trials) >= count and trials[-1].C >= thawed and not _still_gaining(trials):
            break
    trials.reverse()
    for step in range(start - 1, start - _MOST_STEPS, -1):
        if not _still_gaining(trials):
            break
        trials.append(attempt(10 ** (step / _STEPS_A_DECADE)))


def _still_gaining(trials: list[Trial]) -> bool:
    *earlier, last = trials
    if not earlier:
        return True
    best_score = max(trial.merit[0] for trial in earlier)
    return last.merit[0] > best_score or last.log_loss < (1 - _GAIN) * min(trial.log_loss for trial in earlier)
