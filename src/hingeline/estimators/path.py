"""`hingeline.path`: a `LinearClassifier` for each C."""

from collections.abc import Callable
from copy import copy
from typing import Any

from hingeline.errors import InputError
from hingeline.estimators.classifier import LinearClassifier
from hingeline.fitted import Progress
from hingeline.tuning.path import fit_path


def path(
    X: Any,
    y: Any,
    Cs: Any = None,
    *,
    sample_weight: Any = None,
    callback: Callable[[Progress], object] | None = None,
    **parameters: Any,
) -> list[LinearClassifier]:
    """A fitted and certified `LinearClassifier` for each of `Cs`, in the order given.

    They are fitted from the smallest C up, each started from the last. `Cs` may also be a count, 20 by
    default, of values over three decades from a nearly empty model. `parameters` are `LinearClassifier`'s.
    """
    if unused := {"C", "warm_start", "checkpoint"} & parameters.keys():
        raise InputError(f"{min(unused)} does not apply to path, which fits each of Cs from the one before")
    return _classifiers(
        LinearClassifier(**parameters), X, y, Cs=Cs, sample_weight=sample_weight, callback=callback
    )


def _classifiers(template: LinearClassifier, X: Any, y: Any, **options: Any) -> list[LinearClassifier]:
    """It is as deep in the stack as `LinearBase._learn`, so a warning points at the user's line."""
    settings, y, classifiers = template._settings(), template._checked_labels(y), []
    for fitted in fit_path(template._checked(X, reset=True), y, settings, **options):
        classifiers.append(copy(template).set_params(C=fitted.settings.C))
        classifiers[-1]._adopt(fitted)
    return classifiers
