"""A dual point for pure L1, from the multipliers that a quadratic model expects after its step.

Every gradient has to be within a fraction of the threshold, yet a common column's is a sum over very many
rows. The loss's own slopes miss by the model's error for several more steps, where these can be put right.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from hingeline.data import matrix
from hingeline.data.block import Block
from hingeline.data.rows import Sums, anchor_of, anchored
from hingeline.objective.certificate import Witness
from hingeline.objective.losses import Loss
from hingeline.solvers.curvature.factors import reciprocal
from hingeline.solvers.proximal.column_descent import push_into_bounds
from hingeline.solvers.proximal.scaled_columns import ScaledColumns
from hingeline.solvers.proximal.working_set import working_set
from hingeline.solvers.smoothed import Evaluation

_PUSHING_SWEEPS = 25  # by then a new model is worth more; and Ctrl-C waits for them
_SPARE = 0.1  # pushes are small, and seldom break a constraint that was further off
_UNBOUNDED = 1e30


def repaired_witness(
    columns: ScaledColumns, before: Evaluation, change: np.ndarray, after: Evaluation, slack: float
) -> Witness:
    """`change` is the model's, in the rows' weighted slopes. No gradient is left `slack` beyond its bound."""
    smooth, problem = before.smooth, before.smooth.problem
    loss, whole = problem.loss, problem.in_memory
    targets = loss.form.targets(whole.labels, change)
    rates = reciprocal(whole.weights)[:, None] * (1 if loss.joint else targets)  # multipliers over slopes
    a = anchor_of(before.rows.update(before.probe.moved_anchors)[0])
    a = loss.feasible(a + rates * change, targets)
    sums = anchored(problem.rows, a).sum(partial(_gradient_sums, loss))
    gradient = replace(smooth, copied=False).gradient_of(*sums)
    after = after._replace(gradient=columns.uncentred(gradient))
    wanted, nothing = working_set(after, _SPARE, padded=False), np.zeros(gradient.shape)

    def push(group: slice) -> None:
        (lasso, coupling, _), limits = columns.lasso(group, wanted, after, nothing), None
        if not loss.joint:  # a squared hinge's multipliers come and go with the smallest change
            effects = rates[:, group] * columns.roots[group].T
            ends = np.hstack([-a[:, group], min(loss.shape.steepest, _UNBOUNDED) - a[:, group]])
            ends *= effects * reciprocal(effects**2)
            limits = np.where(effects > 0, ends, ends[:, ::-1])
        order = np.argsort(lasso.diagonal)  # a long column's push disturbs a short one least, so comes later
        push_into_bounds(lasso, coupling, limits, order, slack, _PUSHING_SWEEPS)
        a[:, group] += rates[:, group] * columns.change_of_slopes(group, lasso, coupling)

    problem.team.map(push, columns.groups)
    return Witness(anchored(problem.rows, a), None, smooth.sigma)


def _gradient_sums(loss: Loss, block: Block) -> Sums:
    slopes = loss.form.gradient(block.anchor, loss.form.targets(block.labels, block.anchor), block.weights)
    product = matrix.TransposedProduct()
    product.add(block.X, slopes)
    return product.total, slopes.sum(axis=0)
