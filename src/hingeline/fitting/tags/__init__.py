"""Several labels a row: a certified one-vs-rest fit, a block of labels at a time."""

import os
import threading
import time
import warnings
import zlib
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.threads import Team
from hingeline.data.checks import MAX_WEIGHTS
from hingeline.data.tags import MAX_TAG_FEATURES, Tags
from hingeline.errors import ConvergenceWarning, InputError
from hingeline.fitted import CERTAIN_SCORE, MOST_DENSE_WEIGHTS, Fitted, Progress
from hingeline.fitting.checkpoint import Checkpoint, checkpointed
from hingeline.fitting.tags.blocks import Tagging, posed_tags
from hingeline.fitting.tags.weights import DenseWeights, SparseWeights, too_many_weights
from hingeline.objective.certificate import Point
from hingeline.objective.losses import packed_loss
from hingeline.settings import SOLVERS, Settings
from hingeline.solvers.driver import Callback, shortfall, solve
from hingeline.solvers.state import State


class _Outcome(NamedTuple):
    objective: float
    gap: float
    n_iter: int
    solver: int  # its place in SOLVERS
    out_of_iterations: bool


def fit_tags(
    X: Any,
    tags: Tags,
    settings: Settings,
    sample_weight: Any = None,
    callback: Callback = None,
    start: Fitted | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Fitted:
    """The arguments are those of `fit`. Each block is certified on its own, and so then is their sum."""
    with posed_tags(X, tags, settings, sample_weight) as tagging:
        return fit_blocks(tagging, settings.C, callback, start, checkpoint)


def refuse_too_many_weights(tagging: Tagging) -> None:
    """Only a margin or L1 leaves weights at 0."""
    settings, n_labels, n_features = tagging.settings, len(tagging.tags.classes), tagging.shared.shape[0]
    if n_features > MAX_TAG_FEATURES:
        raise InputError(f"X has {n_features:,} features, and the limit for tags is {MAX_TAG_FEATURES:,}")
    can_be_sparse = tagging.shared.is_sparse and packed_loss(settings.loss, 1).has_margin
    if n_labels * n_features > MAX_WEIGHTS and not (can_be_sparse or settings.l1_ratio):
        raise too_many_weights(f"would have {n_features:,} features × {n_labels:,} labels")


def fit_blocks(
    tagging: Tagging,
    C: float,
    callback: Callback,
    start: Fitted | None,
    checkpoint: str | os.PathLike[str] | None,
) -> Fitted:
    refuse_too_many_weights(tagging)
    tags, settings = tagging.tags, replace(tagging.settings, C=C)
    shape = len(tags.classes), tagging.shared.shape[0]
    blocks = tagging.blocks(tagging.open_labels(tagging.weights))
    # Twice the margin, so that no rounding gives a certain label a cost.
    certain = 2.0 if packed_loss(settings.loss, 1).has_margin else CERTAIN_SCORE
    intercept = certain * tagging.answers(tagging.weights)
    is_like = start is not None and start.is_multilabel and start.coef.shape == shape
    job = checkpoint and [
        C,
        len(blocks),
        repr(settings.class_weight),
        zlib.crc32(tags.indices.data, zlib.crc32(tags.indptr.data)),
    ]
    with checkpointed(checkpoint, tagging.shared, job) as saved, ExitStack() as stack:
        is_dense = shape[0] * shape[1] <= MOST_DENSE_WEIGHTS or not (
            tagging.shared.is_sparse or settings.l1_ratio
        )
        model = DenseWeights(shape) if is_dense else SparseWeights(shape, stack), intercept
        fits = _BlockFits(tagging, settings, blocks, model, start if is_like else None, saved, callback)
        outcomes = tagging.map(fits.fit, range(len(blocks)))
        history = _history(outcomes)
        if not history[-1].gap <= settings.tol:
            worst = max(outcomes, key=lambda outcome: outcome.gap)
            words = shortfall(worst.n_iter, history[-1].gap, worst.out_of_iterations, settings)
            warnings.warn(words, ConvergenceWarning, stacklevel=6)
        elif saved is not None:
            saved.finish()
    solvers = np.bincount([outcome.solver for outcome in outcomes], minlength=1)
    return Fitted(
        settings=replace(settings, multiclass="ovr"),
        classes=tags.classes,
        coef=model[0].joined(),
        intercept=intercept,
        objective=history[-1].objective,
        gap=history[-1].gap,
        n_iter=max((outcome.n_iter for outcome in outcomes), default=0),
        solver=SOLVERS[solvers.argmax()] if outcomes else "constant",
        history=[
            point._replace(seconds=seconds)
            for point, seconds in zip(history, fits.times or [0.0], strict=True)
        ],
        sharpness=1.0 if settings.loss == "softmax" else None,
        n_rows=len(tags),
        tag_form=tags.form,
    )


class _BlockFits:
    """Fills in the model's weights and intercept. Threads may fit blocks at the same time."""

    def __init__(
        self,
        tagging: Tagging,
        settings: Settings,
        blocks: list[np.ndarray],
        model: tuple[DenseWeights | SparseWeights, np.ndarray],
        start: Fitted | None,
        saved: Checkpoint | None,
        callback: Callback,
    ) -> None:
        self._tagging, self._settings, self._blocks = tagging, settings, blocks
        self._weights, self._intercept = model
        self._start, self._saved, self._callback = start, saved, callback
        self._lock, self._began = threading.Lock(), time.perf_counter()
        self._objective, self._excess = 0.0, 0.0
        self.times: list[float] = []

    def fit(self, place: int, threads: Team) -> _Outcome:
        labels, settings = self._blocks[place], self._settings
        problem = self._tagging.problem(labels, self._tagging.weights, threads).at(settings.C)
        pruning = None
        if isinstance(self._weights, SparseWeights):
            from hingeline.fitting.tags.pruning import Pruning

            pruning = Pruning(problem, settings.tol)
        solution = solve(problem, settings, self._start_of(place), finished=pruning)
        W, self._intercept[labels] = solution.state.point
        self._weights.put(place, labels, W)
        solver, n_iter = SOLVERS.index(solution.solver), len(solution.history)
        outcome = _Outcome(solution.objective, solution.gap, n_iter, solver, solution.out_of_iterations)
        with self._lock:
            self._note(outcome)
            if self._saved is not None:
                used = np.flatnonzero(W)
                arrays = {"used": used, "weights": W.ravel()[used], "intercept": self._intercept[labels]}
                self._saved.keep(**{f"{place} {name}": array for name, array in arrays.items()})
        return outcome

    def _note(self, outcome: _Outcome) -> None:
        self.times.append(time.perf_counter() - self._began)
        self._objective += outcome.objective
        self._excess += outcome.objective * outcome.gap
        if self._callback is not None:
            point = _progress(len(self.times), len(self._blocks), self._objective, self._excess)
            self._callback(point._replace(seconds=self.times[-1]))

    def _start_of(self, place: int) -> State | None:
        labels, kept = self._blocks[place], self._saved.arrays if self._saved else {}
        if (b := kept.get(f"{place} intercept")) is not None:
            W = np.zeros((self._tagging.shared.shape[0], len(labels)))
            W.ravel()[kept[f"{place} used"]] = kept[f"{place} weights"]
            return State(self._settings.C, Point(W, np.array(b, np.float64)))
        if self._start is None:
            return None
        W = np.array(self._start.weights_of(labels).T, np.float64, order="C")
        return State(self._start.settings.C, Point(W, np.array(self._start.intercept[labels], np.float64)))


def _history(outcomes: list[_Outcome]) -> list[Progress]:
    """In the blocks' order, whichever thread finished first."""
    objectives = np.cumsum([outcome.objective for outcome in outcomes]).tolist()
    excesses = np.cumsum([outcome.objective * outcome.gap for outcome in outcomes]).tolist()
    pairs = enumerate(zip(objectives, excesses, strict=True), 1)
    return [_progress(done, len(outcomes), *sums) for done, sums in pairs] or [Progress(0, 0.0, 0.0, 0.0)]


def _progress(n_done: int, n_blocks: int, objective: float, excess: float) -> Progress:
    """A block that is still to be fitted counts as a gap of 1."""
    done, gap = n_done / n_blocks, excess / objective if objective else 0.0
    return Progress(n_done, 0.0, objective, gap * done + (1 - done))
