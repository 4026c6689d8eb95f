"""A step along a direction that meets Wolfe's conditions, for each independent problem at once."""

import numpy as np

from hingeline.solvers.smoothed import Evaluation, Smoothed

_MOST_TRIALS = 25


def line_search(smooth: Smoothed, here: Evaluation, direction: np.ndarray, flatness: float) -> tuple[Evaluation, int]:
    """The new point, and the passes it took. The slope there is at most `flatness` of the slope here.

    A step of 1 is nearly always taken, so each trial is a whole pass that also gives the next gradient.
    """
    slope = smooth.dot(here.gradient, direction)
    rounding = (3e-7 if smooth.bits == 32 else 1e-14) * np.abs(here.value)
    step = np.ones_like(slope)
    low = np.array([0 * step, here.value, slope])  # step, value and slope at each end of the bracket
    high = np.full_like(low, np.inf)
    for trial in range(1, _MOST_TRIALS + 1):
        there = smooth.evaluate(here.theta + step * direction)
        new_slope = smooth.dot(there.gradient, direction)
        lower = there.value <= here.value + 1e-4 * step * slope + rounding
        found = lower & (np.abs(new_slope) <= -flatness * slope)
        # Problems that are far nearer their optimum than the rest are not worth another pass.
        if found.all() or (lower.all() and slope[~found].sum() > 0.1 * slope.sum()):
            return there, trial
        if trial > 3 and lower.all() and (-slope * step <= rounding)[~found].all():
            return there, trial
        short = lower & (new_slope < 0)
        low = np.where(short, [step, there.value, new_slope], low)
        high = np.where(short | found, high, [step, there.value, new_slope])
        step = np.where(found | (slope >= 0), step, _next_trial(low, high, slope, rounding))
    return smooth.evaluate(here.theta + low[0] * direction), _MOST_TRIALS + 1


def _next_trial(low: np.ndarray, high: np.ndarray, first_slope: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """The minimum of the cubic through both ends, or with no upper end yet, a longer step."""
    with np.errstate(all="ignore"):
        width = high[0] - low[0]
        mean_slope = (high[1] - low[1]) / width
        # Where the values differ by rounding alone, this turns the cubic into the secant rule on the slopes.
        mean_slope = np.where(np.abs(high[1] - low[1]) > 10 * rounding, mean_slope, (low[2] + high[2]) / 2)
        bend = low[2] + high[2] - 3 * mean_slope
        root = np.sqrt(bend * bend - low[2] * high[2])
        fraction = 1 - (high[2] + root - bend) / (high[2] - low[2] + 2 * root)
        # A function that is linear soon after the low end is met better by its tangents than by a cubic.
        crossing = (high[2] - mean_slope) / (high[2] - low[2])
        fraction = np.where(crossing < 0.2, np.minimum(fraction, crossing), fraction)
        inside = low[0] + width * np.clip(np.nan_to_num(fraction, nan=0.1), 1e-3, 0.95)
        beyond = low[0] * np.clip(np.nan_to_num(first_slope / np.minimum(first_slope - low[2], -0.0)), 1.5, 8)
    return np.where(np.isfinite(high[0]), inside, beyond)
