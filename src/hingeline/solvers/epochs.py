"""Stochastic gradient descent as a solver: one epoch an iteration."""

from collections.abc import Iterator
from itertools import count

from hingeline.certificate import Point, Witness, certify
from hingeline.problem import Problem
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.sgd import Sgd

_EPOCHS_PER_CERTIFICATE = 8  # a certificate costs more than an epoch


def sgd_epochs(problem: Problem, start: Proposal | None, goal: Goal, seed: int) -> Iterator[Iterate]:
    whole = problem.whole
    assert whole is not None
    sgd = Sgd(problem.loss, problem.penalty, problem.shape[0], fit_intercept=problem.fit_intercept, seed=seed)
    if start is not None:
        sgd.start_from(start.point.W.T, start.point.b)

    def propose() -> Proposal:
        return Proposal(Point(sgd.coef.T, sgd.intercept))

    gap = 1.0  # true of any point
    for epoch in count(1):
        sgd.epoch(whole.X, whole.labels, whole.weights, new_rows=epoch == 1)
        objective = sgd.rough_objective
        if problem.is_small or epoch % _EPOCHS_PER_CERTIFICATE == 0:
            point = propose().point
            certificate = certify(problem, point, Witness(problem.rows, point))
            objective, gap = certificate.primal, certificate.gap
        yield Iterate(objective, gap, propose)
