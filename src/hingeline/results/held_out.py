"""Scores for training rows from models that never saw them.

With more features than rows, a model learns even the wrong labels by heart, and its own scores hide them.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hingeline.base.wording import counted
from hingeline.data.labels import class_indices
from hingeline.data.shards import Shards
from hingeline.fitted import Fitted
from hingeline.model import Model
from hingeline.model.predicting import decision_scores
from hingeline.objective.decisions import predicted_indices
from hingeline.recipes.base import Examples
from hingeline.results.scored import labels_of, scored_rows

_FOLDS = 5
_ROUGH = 1e-3  # a gap that moves scores by far less than the choice of folds does
_STRONG = 0.9  # under this accuracy, the model's own mistakes outnumber the usual share of wrong labels


@dataclass(frozen=True, eq=False)
class HeldOutModel(Model):
    """Stands in for a model on one set of examples, whose scores it holds."""

    held: np.ndarray
    fits: dict[int, Fitted]  # for each row that training had, the fit that was made without it

    def score_batches(self, examples: Examples, n_jobs: int | None = None) -> Iterator[np.ndarray]:
        yield self.held

    def reduced_scores(
        self, reduce: Callable[[int, Any], Any], examples: Examples, n_jobs: int | None
    ) -> list[Any]:
        return [reduce(0, self.held)]


def scorer_of(model: Model, row: int) -> Model:
    """The model that gave this row its scores."""
    fitted = model.fits.get(row) if isinstance(model, HeldOutModel) else None
    return model if fitted is None else Model(fitted, model.recipe)


def are_training_texts(model: Model, examples: Examples, name: str, objective: float) -> bool:
    """A model keeps no marks of its texts, but only they give its objective, unless some were relabelled."""
    record = model.fitted.provenance
    if examples.texts is None or record.get("rows") != len(scored_rows(examples)):
        return False
    return record.get("data") == name or math.isclose(objective, model.fitted.objective, rel_tol=1e-3)


def fair_judge(
    model: Model, examples: Examples, n_jobs: int | None = None, *, has_seen_all: bool = False
) -> tuple[Model, list[str]]:
    """A model whose scores on these examples owe nothing to their labels, and what the user should know.

    It is the model itself for new images and texts, and for other kinds of data.
    """
    recipe: Any = model.recipe
    if hasattr(recipe, "has_seen"):
        noun, is_seen = "image", recipe.has_seen(examples, n_jobs)
    else:
        noun, is_seen = "text", np.full(examples.X.shape[0], has_seen_all)
    if not is_seen.any():
        return model, []
    rows = scored_rows(examples)
    seen = counted(int(is_seen.sum()), noun)
    flattered = [f"the model was trained on {seen} here, so it may have learnt their wrong labels too"]
    if model.fitted.is_multilabel or isinstance(examples.X, Shards):
        return model, flattered
    true = class_indices(model.classes, labels_of(examples, rows))
    rows, true = rows[true >= 0], true[true >= 0]
    sizes = np.bincount(true, minlength=len(model.classes))
    # A small part of the training data would only give weak models.
    if 2 * is_seen.sum() < len(getattr(recipe, "seen", ())) or not sizes.all() or sizes.max() < 2:
        return model, [f"{flattered[0]}: explain all of the training data to score them as held-out {noun}s"]
    scores = model.scores(examples, n_jobs)
    X = examples.X if len(rows) == examples.X.shape[0] else examples.X[rows]
    held = scores[rows]
    fits: dict[int, Fitted] = {}
    for left_out, fitted in _fold_fits(model, X, true, n_jobs):
        held[left_out] = decision_scores(X[left_out], fitted.coef, fitted.intercept, n_jobs)
        fits |= dict.fromkeys(rows[left_out & is_seen[rows]].tolist(), fitted)
    scores[rows[is_seen[rows]]] = held[is_seen[rows]]
    accuracy = float(np.mean(predicted_indices(held, model.fitted.thresholds) == true))
    notes = [f"scores and costs of {seen} from training are held out: each is from a fit without that {noun}"]
    if any(extractor.name == "convnet" for extractor in getattr(recipe, "extractors", ())):
        notes.append("the convnet itself learnt from most of these labels, so wrong ones may still be hidden")
    if accuracy < _STRONG:
        notes.append(
            f"those fits get only {accuracy:.0%} of the labels, so many {noun}s listed will be hard, not "
            "mislabelled, and some wrong labels will be missed"
            + "; a pretrained network, such as --features facebook/dinov2-small, finds more"
            * bool(noun == "image" and recipe.advice())
        )
    return HeldOutModel(model.fitted, recipe, scores, fits), notes


def _fold_fits(
    model: Model, X: np.ndarray, true: np.ndarray, n_jobs: int | None
) -> Iterator[tuple[np.ndarray, Fitted]]:
    """Which rows each fit left out. The only row of a class never is."""
    from hingeline.fitting.fit import fit

    settings = replace(model.fitted.settings, tol=max(_ROUGH, model.fitted.settings.tol), n_jobs=n_jobs)
    shuffled = np.random.default_rng(0).permutation(len(true))
    folds = np.empty(len(true), int)
    folds[shuffled[np.argsort(true[shuffled], kind="stable")]] = np.arange(len(true)) % _FOLDS
    folds[np.bincount(true)[true] < 2] = -1
    for fold in np.unique(folds[folds >= 0]):
        with warnings.catch_warnings(action="ignore"):  # the model's own fit has given them
            fitted = fit(X, model.classes[true], settings, (folds != fold).astype(float))
        yield folds == fold, fitted
