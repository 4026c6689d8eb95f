"""Which values of C to try, when the peak has been passed, and which value to keep."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hingeline.errors import InputError
from hingeline.fitted import TuningCurve
from hingeline.tuning.ladder import Range, rung, step_of

_MOST_STEPS = 60
_STRIDE = 3  # steps at a time across a plateau
_SHORT_STEPS = 6
_MOST_VALUES = 1_000
PLATEAU = 3e-3  # a smaller relative fall in the log loss is no progress
_RISE = 0.25  # of the margin of a tie: the same rows judge both values, so a small rise is no chance


class Trial(NamedTuple):
    """How the folds did at one C."""

    C: float
    score_margin: float  # mean scores this close count as a tie
    log_loss: float  # after calibration: smooth in C, where accuracy moves in jumps
    loss_margin: float
    sharpness: float
    scores: np.ndarray  # one for each fold
    beats_baseline: bool = True
    loss_error: float = 0.0  # the standard error of the log loss

    @property
    def score(self) -> float:
        """The mean over the folds that the rule could score."""
        known = self.scores[~np.isnan(self.scores)]
        return float(known.mean()) if len(known) else -math.inf


def best_trial(trials: Sequence[Trial]) -> Trial:
    """Ties in the score go to the lowest log loss, and ties in that to the value tried first."""
    top = max(trials, key=lambda trial: trial.score)
    ties = [trial for trial in trials if not trial.score < top.score - top.score_margin]
    enough = min(trial.log_loss + trial.loss_margin for trial in ties)
    return next(trial for trial in ties if not trial.log_loss > enough)


def curve_of(trials: Sequence[Trial], scoring: str) -> TuningCurve:
    tried = sorted(trials, key=lambda trial: trial.C)
    Cs, scores = np.array([trial.C for trial in tried]), np.array([trial.scores for trial in tried])
    return TuningCurve(Cs, scores, scoring)


def checked_values(Cs: Any) -> int | list[float]:
    """The fewest values to try, or the values themselves in rising order."""
    if Cs is None:
        return 1
    if isinstance(Cs, Integral):
        if 1 <= int(Cs) <= _MOST_STEPS:
            return int(Cs)
        raise InputError(
            f"Cs as a count must be from 1 to {_MOST_STEPS}, not {Cs}; give values of C in a list"
        )
    values = np.asarray(Cs)
    numbers = values.ndim == 1 and values.dtype.kind in "iuf" and 0 < len(values) <= _MOST_VALUES
    if not (numbers and ((values > 0) & (values < np.inf)).all()):
        raise InputError(f"Cs must be None, a count, or a list of 1 to {_MOST_VALUES:,} positive numbers")
    return np.unique(values.astype(np.float64)).tolist()


def walk(attempt: Callable[[float], Trial], span: Range, count: int) -> None:
    """Try rising values of C until the peak is past, then falling ones if the peak was before the first."""
    start = span.first + span.skipped - (count - 1) // 4
    far = max(span.thawed, span.first + max(count, _SHORT_STEPS))
    trials: list[Trial] = []
    step = start
    while step < max(span.thawed, start) + _MOST_STEPS:
        trials.append(attempt(rung(step)))
        promising = len(trials) < count or _is_promising(trials[-1], trials)
        if (not promising and step >= span.thawed) or (
            len(trials) >= count and step >= far and _creeps(trials)
        ):
            break
        if promising:  # a curve that is still rising after so long rises slowly
            step += 1 if len(trials) < max(count, _SHORT_STEPS) else 2
        else:
            step = min(step + _STRIDE, span.thawed)
    lowest = trials[0]
    for step in range(start - 1, start - _MOST_STEPS, -1):
        if not _is_promising(lowest, trials):
            break
        trials.append(lowest := attempt(rung(step)))


def _is_promising(edge: Trial, trials: Sequence[Trial]) -> bool:
    """Whether to look beyond `edge`: it is the best, or the score or log loss still improves there."""
    others = [trial for trial in trials if trial is not edge]
    return (
        best_trial(trials) is edge
        or edge.score > max(trial.score for trial in others) + _RISE * edge.score_margin
        or edge.log_loss < min(trial.log_loss for trial in others) - edge.loss_margin
    )


def _creeps(trials: Sequence[Trial]) -> bool:
    """Whether the last tenfold rise in C gained less than the held-out rows can tell from chance.

    On separable rows the weights grow as log C, so the loss can fall a little for as long as C rises.
    """
    edge = trials[-1]
    below = [trial for trial in trials if step_of(trial.C) <= step_of(edge.C / 10)]
    return bool(below) and below[-1].log_loss - edge.log_loss < edge.loss_error
