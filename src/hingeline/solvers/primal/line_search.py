"""A step along a direction that meets Wolfe's conditions, for each independent problem at once."""

import numpy as np

from hingeline.solvers.primal.lines import ByPasses, ByScores
from hingeline.solvers.smoothed import Evaluation

_MOST_TRIALS = 25  # by then the bracket is rounding error
# The textbook's, but a costly step earns a closer search.
_ARMIJO, _FLATNESS, _NEWTON_FLATNESS = 1e-4, 0.9, 0.5
_AMPLE = 0.3  # of the fall that the first slope promises for a whole step; an exact model gives half
_CLOSE_FLATNESS = 0.1  # when a trial costs far less than a pass
_TRUSTED = 0.5  # of the first slope: from a trial this flat, the secant is seldom far out
_ROUNDING = {32: 3e-7, 64: 1e-14}  # of a value, by working precision
# Problems that hold less of the slope are far nearer their optimum, and worth no more passes.
_NEGLIGIBLE = 0.1
_TRIALS_AT_ROUNDING = 3  # slopes still guide a search when values no longer do, but not for long
_NIBBLE, _DEEPEST_CUT = 0.7, 1e-2  # a bracket that keeps so much of its width is bisected, on a log scale
_FAR = 0.01  # of the value, as a slope: no fit ends with such a step
_LONGER = 1.5, 8  # limits on how a step that fell short grows, as the secant rule can give anything


def line_search(here: Evaluation, direction: np.ndarray, is_newton: bool) -> tuple[Evaluation, int]:
    """The new point, and the passes it took."""
    smooth, slope = here.smooth, here.slope(direction)
    line = ByScores(here, direction) if here.scored else ByPasses(here, direction)
    # Only a whole step lands on the zeros. Far from the optimum, an exact model soon finds them again.
    is_far = is_newton and bool(here.scored) and not smooth.sigma and -slope.sum() > _FAR * here.value.sum()
    keeps_zeros = smooth.problem.penalty.kinked and not is_far
    close = here.scored and not keeps_zeros
    flatness = _CLOSE_FLATNESS if close else _NEWTON_FLATNESS if is_newton else _FLATNESS
    rounding = _ROUNDING[smooth.bits] * np.abs(here.value)
    step = np.ones_like(slope)
    low = np.array([0 * step, here.value, slope])  # step, value and slope at each end of the bracket
    high = np.full_like(low, np.inf)
    for trial in range(1, _MOST_TRIALS + 1):
        there = line.at(step)
        new_slope = there.slope
        lower = there.value <= here.value + _ARMIJO * step * slope + rounding
        found = lower & (np.abs(new_slope) <= -flatness * slope)
        if keeps_zeros:  # the least value may lie at a kink, where no slope is flat
            found |= lower & (((new_slope < 0) & (step == 1)) | (there.value <= here.value + _AMPLE * slope))
        if found.all() or (lower.all() and slope[~found].sum() > _NEGLIGIBLE * slope.sum()):
            break
        if close and lower.all() and abs(new_slope) <= -_TRUSTED * slope:
            # The new point's own value will tell, so the secant's root needs no trial.
            guess = step - new_slope * (step - low[0]) / (new_slope - low[2])
            if (end := line.end(guess)).value <= there.value + rounding:
                return end, line.passes
            return line.end(step), line.passes + 1
        if trial > _TRIALS_AT_ROUNDING and lower.all() and (-slope * step <= rounding)[~found].all():
            break
        short = lower & (new_slope < 0)
        width = high[0] - low[0]
        low = np.where(short, [step, there.value, new_slope], low)
        high = np.where(short | found, high, [step, there.value, new_slope])
        guess = _next_trial(low, high, slope, rounding)
        if trial % 2 == 0:
            middle = np.sqrt(np.maximum(low[0], _DEEPEST_CUT * high[0]) * high[0])
            guess = np.where(high[0] - low[0] > _NIBBLE * width, middle, guess)
        step = np.where(found | (slope >= 0), step, guess)
    else:
        step = low[0]
    return line.end(step), line.passes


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
        beyond = low[0] * np.clip(
            np.nan_to_num(first_slope / np.minimum(first_slope - low[2], -0.0)), *_LONGER
        )
    return np.where(np.isfinite(high[0]), inside, beyond)
