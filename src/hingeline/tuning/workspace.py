"""What is worked out once for every fold and every C: a rotation of wide rows, or a centred copy of X."""

from dataclasses import replace
from typing import Any

from hingeline.base.arrays import is_sparse
from hingeline.data.checks import check_matrix
from hingeline.fitting.checkpoint import Checkpoint
from hingeline.fitting.fit import resumed
from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.settings import Settings
from hingeline.solvers.driver import Callback, Solution, solve
from hingeline.solvers.precision import with_working_copy, working_bits
from hingeline.solvers.span import Span, span_is_affordable
from hingeline.solvers.state import State
from hingeline.tuning.fold_fits import ROUGH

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

    def __init__(self, original: Problem, settings: Settings, *, shared: bool = True) -> None:
        """Rotating sparse rows is repaid only if every fold and every variant has `shared` it."""
        self.original = original
        rotates = settings.solver != "sgd" and (shared or not original.is_sparse)
        self._span = Span(original) if rotates and span_is_affordable(original) else None
        problem = self._span.problem if self._span else original
        rows, _ = with_working_copy(problem, problem.rows, working_bits(replace(problem, C=0.0), ROUGH))
        self.problem = replace(problem, rows=rows)

    def outward(self, state: State) -> Point:
        """The weights on the original columns."""
        return (self._span.outward(state) if self._span else state).point

    def refit(
        self,
        C: float,
        settings: Settings,
        start: State | None,
        callback: Callback,
        saved: Checkpoint | None,
    ) -> tuple[Solution, State]:
        """The fit on all rows, with a certificate on the user's own X; and its state in the workspace."""
        if self._span is None:
            solution = resumed(saved, self.problem.at(C), settings, start, callback)
            return solution, solution.state
        original, inner = self.original.at(C), solve(self.problem.at(C), settings, start, callback)
        state = self._span.outward(inner.state)
        proof = state.certificate(original)
        if proof.gap > settings.tol:
            return resumed(saved, original, settings, state, callback), inner.state
        if saved is not None:
            saved.finish()
        objective, gap = C * proof.primal, proof.gap
        history = [*inner.history[:-1], inner.history[-1]._replace(objective=objective, gap=gap)]
        return replace(inner, state=state, history=history, objective=objective, gap=gap), inner.state
