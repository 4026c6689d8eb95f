"""A model from weights that were fitted elsewhere."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hingeline.base.arguments import require_choice
from hingeline.base.wording import counted, quoted
from hingeline.errors import InputError
from hingeline.fitted import GIVEN, Fitted, output_count
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.settings import Settings


def from_known(
    coef: Any, intercept: Any, classes: Any, feature_names: Sequence[str] | None, loss: str, multilabel: bool
) -> tuple[Fitted, MatrixRecipe]:
    settings = Settings(loss=loss)
    require_choice("multilabel", multilabel, (True, False))
    weights = np.atleast_2d(_numbers("coef", coef.toarray() if hasattr(coef, "toarray") else coef))
    if weights.ndim != 2 or not weights.size:
        raise InputError(f"coef must be shaped (classes, features) or (features,), not {weights.shape}")
    offsets = _numbers("intercept", intercept)
    if offsets.shape not in ((), (len(weights),)):
        raise InputError(f"intercept must have one number for each of coef's {counted(len(weights), 'row')}")
    offsets = offsets + np.zeros(len(weights))
    labels = _classes(
        np.arange(max(len(weights), 2 - multilabel)) if classes is None else classes, multilabel
    )
    if len(weights) not in (len(labels), len(labels) if multilabel else output_count(len(labels))):
        counts = f"{counted(len(weights), 'row')} for {counted(len(labels), 'class', 'classes')}"
        raise InputError(f"coef has {counts}; it must be shaped (classes, features)")
    if not multilabel and len(weights) == 2:  # two classes share the second's lead as their score
        weights, offsets = np.diff(weights, axis=0), np.diff(offsets)
    fitted = Fitted(
        settings,
        labels,
        weights,
        offsets,
        objective=math.nan,
        gap=math.nan,
        n_iter=0,
        solver=GIVEN,
        sharpness=1.0 if loss == "softmax" else None,
        tag_form="lists" if multilabel else None,
    )
    recipe = MatrixRecipe(weights.shape[1], _names(feature_names, weights.shape[1]))
    recipe.label_separator = [","] if multilabel else None
    return fitted, recipe


def _numbers(name: str, values: Any) -> np.ndarray:
    """A copy, so that the caller's array may change."""
    try:
        numbers = np.asarray(values).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers, in rows of equal length") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} holds NaN or infinity")
    return numbers


def _classes(classes: Any, multilabel: bool) -> np.ndarray:
    labels = np.array(classes)
    if labels.ndim != 1 or len(labels) < 2 - multilabel or len(set(labels.tolist())) < len(labels):
        raise InputError("classes must be a list of different labels, two or more unless they are tags")
    return labels


def _names(names: Sequence[str] | None, n_features: int) -> list[str] | None:
    if names is None:
        return None
    given = [names] if isinstance(names, str) else list(map(str, names))
    if len(given) != n_features:
        raise InputError(
            f"feature_names has {counted(len(given), 'name')} for {counted(n_features, 'feature')}"
        )
    if len(set(given)) < len(given):
        raise InputError(f"feature_names has {quoted(max(given, key=given.count))} more than once")
    return given
