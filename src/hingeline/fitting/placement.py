"""From any kind of X to the back end that suits it: memory, a device, disk or a cluster."""

import mmap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.base.arrays import Array, is_tensor
from hingeline.base.threads import Team
from hingeline.data.block import Block
from hingeline.data.checks import check_matrix, non_finite_error
from hingeline.data.devices import plain_tensor
from hingeline.data.rows import BLOCK_SCORES, MOST_HELD_SCORES, LocalRows, Rows, for_products, in_blocks
from hingeline.data.scratch import fits_in_memory
from hingeline.data.shards import Held, Shards, batches
from hingeline.errors import InputError
from hingeline.fitted import output_count
from hingeline.objective.problem import memory_rows
from hingeline.settings import Settings

# Large enough to hide a block's fixed cost, and small enough that Ctrl-C, which waits for one, is prompt.
_BLOCK_VALUES = 1 << 25


def checked(X: Any, settings: Settings) -> Array | Shards:
    """X as a checked matrix, or as shards if it is to be streamed or lives on a cluster."""
    if isinstance(X, Shards):
        X = X if X.client else X.settled()
        return X if isinstance(X, Shards) else check_matrix(X)
    X = check_matrix(plain_tensor(X) if is_tensor(X) else X)
    # A solver that walks single rows would jump about the file, so it is used only if asked for.
    if settings.solver in ("auto", "newton") and _is_mapped(X) and not fits_in_memory(X.nbytes):
        return Shards([Held(X)], X.shape[1])
    return X


def placed_rows(
    X: Array | Shards, labels: np.ndarray, weights: np.ndarray, n_classes: int, team: Team
) -> Rows:
    if not isinstance(X, Shards):
        return memory_rows(X, labels, weights, n_classes, team)
    n_outputs = output_count(n_classes)
    if X.client:
        from hingeline.data.cluster import ClusterRows

        return ClusterRows.of(X, labels, weights, n_outputs)
    blocks, start = [], 0
    for matrix in X.read():
        rows = slice(start, start := start + matrix.shape[0])
        count = max(-(-matrix.size // _BLOCK_VALUES), -(-matrix.shape[0] * n_outputs // BLOCK_SCORES))
        if len(X.pieces) < 4 * team.size:  # too few to share out evenly as they are
            count = team.size * -(-count // team.size)
        blocks += in_blocks(Block(for_products(check_matrix(matrix)), labels[rows], weights[rows]), count)
    n_scores = X.shape[0] * n_outputs
    return LocalRows(blocks, team, spill=n_scores > MOST_HELD_SCORES or not fits_in_memory(16 * n_scores))


@contextmanager
def naming_bad_values(*forms: Any) -> Iterator[None]:
    """If any of these forms of X is in shards, an error about its values names the file and the row."""
    try:
        yield
    except InputError as error:
        shards = next((X for X in forms if isinstance(X, Shards)), None)
        raise (shards is not None and _first_bad_value(shards)) or error from None


def _first_bad_value(X: Shards) -> InputError | None:
    """The error that names the file and the row of the first NaN or infinity, if there is one."""
    rows_before: Counter[Path | None] = Counter()
    for piece in X.pieces:
        for matrix in piece.read():
            for batch in batches(matrix):
                if error := non_finite_error(batch, rows_before[piece.path]):
                    return error if piece.path is None else InputError(f"{piece.path}: {error}")
                rows_before[piece.path] += batch.shape[0]
    return None


def _is_mapped(X: Array) -> bool:
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)
