"""Loss + penalty + data: what a solver minimises and the certificate judges."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hingeline.base.arrays import Array, is_sparse, like, namespace
from hingeline.base.threads import Team
from hingeline.data.block import Block
from hingeline.data.checks import MAX_WEIGHTS
from hingeline.data.rows import MemoryRows, Rows, for_products, in_host_memory
from hingeline.errors import InputError
from hingeline.fitted import output_count
from hingeline.objective.columns import Columns
from hingeline.objective.losses import Loss, make_loss
from hingeline.objective.penalty import Penalty
from hingeline.settings import Settings

# Up to this many multiplications in a pass, and this many weights, solving to rounding error costs nothing.
_SMALL_PASS = 250_000
_SMALL_MODEL = 2_000
_COMPILED_VALUES = 1 << 24


@dataclass(frozen=True)
class Problem:
    """Σ s·loss(X·W + b) + penalty(W), which is the user's objective over C. W is (features, outputs)."""

    rows: Rows
    loss: Loss
    fit_intercept: bool
    columns: Columns
    C: float
    l1_ratio: float
    team: Team
    seed: int = 0

    @cached_property
    def penalty(self) -> Penalty:
        return Penalty(l2=(1 - self.l1_ratio) / self.C, l1=self.l1_ratio / self.C)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The shape of W."""
        return self.rows.shape[1], self.loss.n_outputs

    @property
    def n_weights(self) -> int:
        return self.rows.shape[1] * self.loss.n_outputs

    @property
    def has_a_kink(self) -> bool:
        """In the loss or in the penalty."""
        return self.loss.shape.kinked or self.penalty.kinked

    @cached_property
    def is_sparse(self) -> bool:
        """Whether a pass skips zeros. That changes what things cost; how they are done is up to `data/`."""
        if self.whole is not None:
            return is_sparse(self.whole.X)
        return self.rows.n_values < self.rows.shape[0] * self.rows.shape[1]

    @cached_property
    def repays_kernels(self) -> bool:
        """Whether a fit saves more by them than it takes to load Numba. Sparse rows need it anyway."""
        return self.is_sparse or self.rows.n_values >= _COMPILED_VALUES

    @property
    def is_sparse_with_one_output(self) -> bool:
        """And in memory. Scores then cost little beside the products, and solvers keep them."""
        return self.whole is not None and self.is_sparse and self.loss.n_outputs == 1

    @cached_property
    def has_offsets(self) -> bool:
        """Whether a column that matters lies far from 0, for its spread."""
        return len(far := self.columns.far) > 0 and bool(self.spread[far].any())

    @cached_property
    def is_small(self) -> bool:
        return _is_small(self.rows.shape, self.loss.n_outputs)

    @cached_property
    def centre(self) -> np.ndarray:
        """What can be taken from each column without changing the problem."""
        return self.columns.mean if self.fit_intercept else np.zeros(self.shape[0])

    @cached_property
    def spread(self) -> np.ndarray:
        """Each column's mean square about `centre`. Where it is 0 the best weight is 0."""
        return self.columns.variance if self.fit_intercept else self.columns.variance + self.columns.mean**2

    @cached_property
    def whole(self) -> Block | None:
        """All the rows, if they are in this computer's memory."""
        return self.rows.whole if in_host_memory(self.rows) else None  # type: ignore[attr-defined]

    @property
    def in_memory(self) -> Block:
        """`whole`, for a solver that has declared that it needs it."""
        assert self.whole is not None
        return self.whole

    def dot(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The inner product within each independent problem: one if the loss is joint, else each output."""
        if self.loss.joint or left.shape[1] == 1:
            return (left.ravel() @ right.ravel())[None]
        return np.einsum("jk,jk->k", left, right)

    def at(self, C: float) -> "Problem":
        return replace(self, C=C)

    def on(self, block: Block, columns: Columns | None = None) -> "Problem":
        """The same loss and penalty on other data in memory. Its `columns` are worked out unless given."""
        rows = MemoryRows.of(block, self.loss.n_outputs, self.team)
        return replace(self, rows=rows, columns=columns or Columns.of(rows))


def make_problem(rows: Rows, n_classes: int, settings: Settings, team: Team) -> Problem:
    loss = make_loss(settings.loss, settings.multiclass, n_classes)
    if rows.shape[1] * loss.n_outputs > MAX_WEIGHTS:
        sizes = f"{rows.shape[1]:,} features × {loss.n_outputs:,} outputs"
        raise InputError(f"the model would have {sizes}, and the limit is {MAX_WEIGHTS:,} weights")
    fit_intercept, C, l1_ratio = bool(settings.fit_intercept), float(settings.C), float(settings.l1_ratio)
    return Problem(rows, loss, fit_intercept, Columns.of(rows), C, l1_ratio, team, settings.random_state)


def memory_rows(X: Array, labels: np.ndarray, weights: np.ndarray, n_classes: int, team: Team) -> MemoryRows:
    """Rows from a checked X. A sparse one is made dense if it is small, which spares loading any kernel, or
    so full that it takes no more room that way."""
    n_outputs = output_count(n_classes)
    if is_sparse(X):
        full = 2 * X.nnz >= X.shape[0] * X.shape[1]
        X = X.toarray() if full or _is_small(X.shape, n_outputs) else for_products(X, team)
    xp = namespace(X)
    return MemoryRows.of(Block(X, like(labels, X, xp.int64), like(weights, X, xp.float64)), n_outputs, team)


def _is_small(shape: tuple[int, int], n_outputs: int) -> bool:
    n_rows, n_features = shape
    return n_rows * (n_features + 4) * n_outputs <= _SMALL_PASS and min(shape) * n_outputs <= _SMALL_MODEL
