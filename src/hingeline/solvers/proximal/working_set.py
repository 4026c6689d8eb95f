"""Which weights a step may move: those in use, and those nearest to coming into use."""

import numpy as np

from hingeline.solvers.smoothed import Evaluation

_FIRST_WEIGHTS, _FEWEST_FEATURES = 1_000, 16  # in all, and in a class: so few cost less than Python's calls
_ROWS_A_FIRST_WEIGHT = 4  # more weights than rows make a block singular, and the optimum seldom needs as many
_NEARLY_IN_USE = 0.7  # a weight under less pressure seldom comes into use before the set is chosen again


def working_set(here: Evaluation, spare: float, padded: bool = True, growth: float = 1) -> np.ndarray:
    """A mask shaped like θ. Each class has its weights in use, its worst violators and a `spare` share more.

    Most violators go quiet once the worst have moved, so a set at most doubles, or grows by `spare`.
    A small one is `padded` with more, if it has to serve for several steps.
    """
    smooth, (n_places, n_outputs) = here.smooth, here.theta.shape
    first = min(_FIRST_WEIGHTS // n_outputs, smooth.problem.rows.shape[0] // _ROWS_A_FIRST_WEIGHT)
    fewest, chosen = max(_FEWEST_FEATURES, first), here.theta != 0
    chosen[-1] = True
    if padded and n_places <= fewest:
        return np.repeat(smooth.free, n_outputs, axis=1)
    pressure = smooth.problem.penalty.pressure(here.gradient)
    near = (pressure > _NEARLY_IN_USE) & ~chosen & smooth.free
    for output, used in enumerate(np.count_nonzero(chosen, axis=0)):
        places = np.flatnonzero(near[:, output])
        excess = (pressure[places, output] - 1) / smooth.scale[places, 0]
        wanted = max(np.count_nonzero(excess > 0) + spare * used, padded * (fewest - used))
        room = min(wanted, max(growth * used, growth * fewest - used))
        room = int(room)
        chosen[places if room >= len(places) else places[np.argpartition(-excess, room)[:room]], output] = (
            True
        )
    return chosen & smooth.free
