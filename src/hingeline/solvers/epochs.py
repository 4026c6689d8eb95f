"""Stochastic gradient descent as a solver: one epoch an iteration."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from hingeline.arrays import is_sparse
from hingeline.certificate import Point, Witness, certify
from hingeline.problem import Problem
from hingeline.solvers.iterate import Goal, Iterate, Proposal
from hingeline.solvers.sgd import Sgd


def sgd_epochs(problem: Problem, start: Proposal | None, goal: Goal, seed: int) -> Iterator[Iterate]:
    whole = problem.whole
    assert whole is not None
    X = whole.X.tocsr() if is_sparse(whole.X) else whole.X
    sgd = Sgd(problem.loss, problem.penalty, problem.shape[0], fit_intercept=problem.fit_intercept, seed=seed)
    if start is not None:
        sgd.start_from(start.point.W.T, start.point.b)
    for epoch in count():
        sgd.epoch(X, whole.labels, whole.weights, new_rows=epoch == 0)
        point = Point(sgd.coef.T, sgd.intercept)
        certificate = certify(problem, point, Witness(problem.rows, point))
        yield Iterate(certificate.primal, certificate.gap, partial(Proposal, point))
