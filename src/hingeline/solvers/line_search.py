"""A step along a direction that meets Wolfe's conditions, for each independent problem at once."""

import numpy as np

from hingeline.solvers.smoothed import Evaluation, Smoothed

_MOST_TRIALS = 25


def line_search(
    smooth: Smoothed, here: Evaluation, direction: np.ndarray, flatness: float
) -> tuple[Evaluation, int]:
    """The new point, and the passes it took. The slope there is at most `flatness` of the slope here.

    A step of 1 is nearly always taken, so each trial is a whole pass that also gives the next gradient.
    """
    slope = smooth.slope(here, direction)
    rounding = (3e-7 if smooth.bits == 32 else 1e-14) * np.abs(here.value)
    step = np.ones_like(slope)
    low = np.array([0 * step, here.value, slope])  # step, value and slope at each end of the bracket
    high = np.full_like(low, np.inf)
    for trial in range(1, _MOST_TRIALS + 1):
        there = smooth.evaluate(here.theta + step * direction)
        new_slope = smooth.slope(there, direction, behind=True)
        lower = there.value <= here.value + 1e-4 * step * slope + rounding
        found = lower & (np.abs(new_slope) <= -flatness * slope)
        if smooth.penalty.l1 and trial == 1:  # a longer step would carry the new zeros past 0
            found |= lower & (new_slope < 0)
        # Problems that are far nearer their optimum than the rest are not worth another pass.
        if found.all() or (lower.all() and slope[~found].sum() > 0.1 * slope.sum()):
            return there, trial
        if trial > 3 and lower.all() and (-slope * step <= rounding)[~found].all():
            return there, trial
        short = lower & (new_slope < 0)
        width = high[0] - low[0]
        low = np.where(short, [step, there.value, new_slope], low)
        high = np.where(short | found, high, [step, there.value, new_slope])
        guess = _next_trial(low, high, slope, rounding)
        if trial % 2 == 0:  # a model that only nibbles at the bracket gives way to bisection
            middle = np.sqrt(np.maximum(low[0], 1e-2 * high[0]) * high[0])
            guess = np.where(high[0] - low[0] > 0.7 * width, middle, guess)
        step = np.where(found | (slope >= 0), step, guess)
    return smooth.evaluate(here.theta + low[0] * direction), _MOST_TRIALS + 1


def _next_trial(
    low: np.ndarray, high: np.ndarray, first_slope: np.ndarray, rounding: np.ndarray
) -> np.ndarray:
    """The minimum of the cubic through both ends, or with no upper end yet, a longer step."""
    with np.errstate(all="ignore"):
        width = high[0] - low[0]
        mean_slope = (high[1] - low[1]) / width
        # Where the values differ by rounding alone, this turns the cubic into the secant rule on the slopes.
        mean_slope = np.where(np.abs(high[1] - low[1]) > 10 * rounding, mean_slope, (low[2] + high[2]) / 2)
        bend = low[2] + high[2] - 3 * mean_slope
        root = np.sqrt(bend * bend - low[2] * high[2])
        fraction = 1 - (high[2] + root - bend) / (high[2] - low[2] + 2 * root)
        # Where the slope rises late, a hinge's wall is met better by a straight line and then a parabola.
        rise = high[2] - low[2]
        wall = 2 * (mean_slope - low[2]) / rise
        fraction = np.where(wall < 1, 1 - wall - wall * low[2] / rise, fraction)
        inside = low[0] + width * np.clip(np.nan_to_num(fraction, nan=0.1), 1e-6, 1 - 1e-6)
        beyond = low[0] * np.clip(np.nan_to_num(first_slope / np.minimum(first_slope - low[2], -0.0)), 1.5, 8)
    return np.where(np.isfinite(high[0]), inside, beyond)
