"""Stochastic gradient descent as a solver: one epoch an iteration."""

from collections.abc import Iterator
from itertools import count

from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Iterate
from hingeline.solvers.sgd.minibatch import Sgd
from hingeline.solvers.state import State

_EPOCHS_PER_CERTIFICATE = 8  # a certificate costs more than an epoch


def sgd_epochs(problem: Problem, start: State | None) -> Iterator[Iterate]:
    whole, seed = problem.in_memory, problem.seed
    sgd = Sgd(problem.loss, problem.penalty, problem.shape[0], fit_intercept=problem.fit_intercept, seed=seed)
    if start is not None:
        sgd.start_from(start.point.W.T, start.point.b)

    def state() -> State:
        return State(problem.C, Point(sgd.coef.T, sgd.intercept))

    gap = 1.0  # true of any point
    for epoch in count(1):
        sgd.epoch(whole.X, whole.labels, whole.weights, new_rows=epoch == 1)
        objective = sgd.rough_objective
        if problem.is_small or epoch % _EPOCHS_PER_CERTIFICATE == 0:
            certificate = state().certificate(problem)
            objective, gap = certificate.primal, certificate.gap
        yield Iterate(objective, gap, state)
