"""Rockafellar's method of multipliers, for a loss with a kink.

The kink is smoothed about *anchors*: the current guess at the multipliers. Minimising that and moving the
anchors there converges to the true optimum, without σ having to go to infinity. A larger σ makes the anchors
converge faster, and L-BFGS, between their moves, slower.
"""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from hingeline.solvers.contract import Goal
from hingeline.solvers.smoothed import Evaluation

_SLACK_SHARE = 0.3  # of the goal; the rest is left for the gradient
_SOLVED = 0.03  # a step that promises less than this share of the anchors' move is not worth taking first
_FAST_FALL = 0.1  # a slack that falls so in one move needs no larger σ
_TINY_SLACK, _DWARFED = 1e-6, 1e-3  # of the objective and of the gap: σ would then only magnify rounding
_LARGEST_SIGMA = {32: 1e3, 64: 1e7}  # by working precision: half its digits
_NEWTON_GROWTH, _GROWTH = 4, 2  # of σ; Newton's method does not mind a sharp kink
_STIFF_SIGMA, _FEW_SOFT_STEPS, _FEW_STIFF_STEPS = 3, 12, 3  # after more steps, L-BFGS is struggling already
# Once the slack is this small, rows seldom cross the margin, so passes can skip those that are safely past.
_SETTLED_SLACK = 0.03
_FEWEST_SCREENED_VALUES, _MOST_KEPT_SHARE = 1 << 22, 0.65  # or gathering the others costs what it saves


class Anchors:
    _last_slack, _steps = 0.0, 0

    def are_due(self, here: Evaluation, direction: np.ndarray, goal: Goal) -> bool:
        """Whether the step on offer is worth less than moving the anchors. If not, it counts as taken."""
        needed = here.smooth.sigma > 0 and here.slack > _SLACK_SHARE * goal.gap * here.objective
        due = needed and -here.slope(direction).sum() / 2 < _SOLVED * here.moved
        self._steps += not due
        return due

    def moved(self, here: Evaluation, is_newton: bool) -> Evaluation:
        """The same point about the new anchors, with a larger σ if the slack is not falling fast without."""
        smooth, sigma, slack = here.smooth, here.smooth.sigma, here.slack / here.objective
        probe, problem, near = here.probe, smooth.problem, None
        rows, _ = here.rows.update(probe.moved_anchors)
        gatherable = problem.whole is not None and not problem.is_sparse
        if slack < _SETTLED_SLACK and gatherable and rows.n_values >= _FEWEST_SCREENED_VALUES:
            near, (kept,) = rows.update(probe.noting_near_rows)
            near = near if kept < _MOST_KEPT_SHARE * rows.shape[0] else None
        if here.slack > _FAST_FALL * self._last_slack and slack >= min(_DWARFED * here.gap, _TINY_SLACK):
            easy = self._steps <= (_FEW_SOFT_STEPS if sigma < _STIFF_SIGMA else _FEW_STIFF_STEPS)
            growth = _NEWTON_GROWTH if is_newton else _GROWTH if easy else 1
            sigma = min(sigma * growth, _LARGEST_SIGMA[smooth.bits])
        self._last_slack, self._steps = here.slack, 0
        smooth = replace(smooth, rows=rows, sigma=sigma, near_rows=near)
        return smooth.evaluate(here.theta, scores_of=attrgetter("scores"))
