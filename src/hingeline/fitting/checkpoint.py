"""A file that lets an interrupted fit carry on. Its point is only started from, never trusted."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from hingeline.base.output import atomic_write, check_writable
from hingeline.errors import InputError
from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Iterate
from hingeline.solvers.state import State

_KEY = "hingeline checkpoint 1"
_TIME_PER_WRITE = 30  # work for this many times as long as the last write took, before the next


class Checkpoint:
    """`arrays` is what has been saved for this job: the latest point, and whatever tuning adds."""

    def __init__(self, path: Path, problem: Problem, job: Any) -> None:
        check_writable(path)
        self._path, self._problem = path, problem
        self._identity = _identity(problem, job)
        self.arrays = self._read() if path.exists() and path.stat().st_size else {}
        self._due, self._unsaved = 0.0, False

    def start(self) -> State | None:
        W, b = self.arrays.get("W"), self.arrays.get("b")
        if W is None or b is None:
            return None
        if (W.shape, b.shape) != (self._problem.shape, W.shape[1:]) or not np.isfinite(W.sum() + b.sum()):
            raise InputError(f"{self._path}: the checkpoint is damaged; delete it to start afresh")
        multipliers = self.arrays.get("multipliers")
        if multipliers is not None and multipliers.shape != (self._problem.rows.shape[0], len(b)):
            multipliers = None
        point = Point(np.array(W, np.float64), np.array(b, np.float64))
        return State(self._problem.C, point, multipliers=multipliers)

    def watch(self, iterate: Iterate) -> None:
        state = iterate.state()
        # The dual solver's progress is in its multipliers, which a hinge's weights do not reveal.
        multipliers = np.zeros(0) if state.multipliers is None else state.multipliers
        self.keep(W=state.point.W, b=state.point.b, multipliers=multipliers)

    def keep(self, **arrays: Any) -> None:
        self.arrays |= {name: np.array(array, order="C") for name, array in arrays.items()}
        self._unsaved = True
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if not self._unsaved:
            return
        began = time.monotonic()
        arrays = self.arrays | {"columns": self._columns()}
        with atomic_write(self._path) as file:
            file.write(safetensors.numpy.save(arrays, metadata={_KEY: self._identity}))
        self._due, self._unsaved = began + _TIME_PER_WRITE * (time.monotonic() - began), False

    def finish(self) -> None:
        self._path.unlink(missing_ok=True)
        self._unsaved = False

    def _columns(self) -> np.ndarray:
        return np.stack([self._problem.columns.mean, np.sqrt(self._problem.columns.variance)])

    def _read(self) -> dict[str, np.ndarray]:
        """Whatever else is at the path may be someone's work, so it is never overwritten."""
        try:
            with safetensors.safe_open(self._path, "numpy") as file:
                identity = (file.metadata() or {})[_KEY]
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            saved = arrays.pop("columns")
        except (safetensors.SafetensorError, OSError, KeyError, TypeError) as error:
            raise InputError(
                f"{self._path}: is not a checkpoint, or is damaged; choose another name"
            ) from error
        # The sums behind these depend a little on the threads or workers, which may change between runs.
        columns = self._columns()
        same = (
            saved.shape == columns.shape and (abs(saved - columns) <= 1e-3 * abs(columns).sum(axis=0)).all()
        )
        if identity != self._identity or not same:
            raise InputError(
                f"{self._path}: is the checkpoint of other data or settings; delete it to start afresh"
            )
        return arrays


@contextmanager
def checkpointed(
    path: str | os.PathLike[str] | None, problem: Problem, job: Any
) -> Iterator[Checkpoint | None]:
    """Unless `finish` is called, the latest state is written however the block ends. `job` is JSON values."""
    checkpoint = None if path is None else Checkpoint(Path(path), problem, job)
    try:
        yield checkpoint
    finally:
        if checkpoint is not None:
            checkpoint.flush()


def _identity(problem: Problem, job: Any) -> str:
    loss = problem.loss
    settings = [job, problem.rows.shape, loss.shape.name, loss.joint, problem.l1_ratio, problem.fit_intercept]
    digest = hashlib.sha256(json.dumps(settings).encode())
    digest.update(problem.rows.each(lambda block: block.labels).astype(np.int64).data)
    digest.update(problem.rows.each(lambda block: block.weights).data)
    return digest.hexdigest()
