"""What is worked out once for every fold and every C: a rotation of wide rows, or a centred copy of X."""

from dataclasses import replace
from typing import Any

from hingeline.arrays import is_sparse
from hingeline.certificate import Point, certify
from hingeline.checkpoint import Checkpoint
from hingeline.data.checks import check_matrix
from hingeline.fit import resumed
from hingeline.problem import Problem
from hingeline.settings import Settings
from hingeline.solve import Solution, solve
from hingeline.solvers.iterate import Proposal
from hingeline.solvers.precision import with_working_copy, working_bits
from hingeline.solvers.span import Span, span_is_affordable
from hingeline.tuning.path import ROUGH, Callback

_MOST_DENSE_WORK = 3_000_000


def dense_if_small(X: Any, settings: Settings) -> Any:
    """Loading the sparse kernels takes longer than tuning on a small dense copy."""
    if settings.solver in ("auto", "newton") and not settings.l1_ratio and is_sparse(X):
        X = check_matrix(X)
        if X.shape[0] * X.shape[1] <= _MOST_DENSE_WORK:
            return X.toarray()
    return X


class Workspace:
    """`problem` has the same scores and objective as the original, and is quicker to solve."""

    def __init__(self, original: Problem, settings: Settings) -> None:
        self._original = original
        self._span = Span(original) if settings.solver != "sgd" and span_is_affordable(original) else None
        problem = self._span.problem if self._span else original
        rows, _ = with_working_copy(problem, problem.rows, working_bits(replace(problem, C=0.0), ROUGH))
        self.problem = replace(problem, rows=rows)

    def outward(self, proposal: Proposal) -> Point:
        """The weights on the original columns."""
        return (self._span.outward(proposal) if self._span else proposal).point

    def refit(
        self,
        C: float,
        settings: Settings,
        start: Proposal | None,
        callback: Callback,
        saved: Checkpoint | None,
    ) -> Solution:
        """The fit on all rows, with a certificate on the user's own X."""
        if self._span is None:
            return resumed(saved, self.problem.at(C), settings, start, callback)
        original, inner = self._original.at(C), solve(self.problem.at(C), settings, start, callback)
        proposal = self._span.outward(inner.proposal)
        assert proposal.witness is not None and inner.proposal.witness is not None
        source = inner.proposal.witness.point and proposal.point
        proof = certify(original, proposal.point, replace(proposal.witness, point=source))
        if proof.gap > settings.tol:
            return resumed(saved, original, settings, proposal, callback)
        if saved is not None:
            saved.finish()
        history = [*inner.history[:-1], inner.history[-1]._replace(objective=C * proof.primal, gap=proof.gap)]
        return replace(inner, proposal=proposal, objective=C * proof.primal, gap=proof.gap, history=history)
