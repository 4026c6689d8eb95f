"""A model's certificate and scores, as lines for people and as JSON."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from hingeline.base.wording import counted
from hingeline.cli.terminal import print_table, say
from hingeline.data.labels import label_names
from hingeline.fitted import CLASS_WEIGHTED_NOTE
from hingeline.model import Model
from hingeline.results.evaluation import Evaluation, held_out_score

_MATRIX_CLASSES = 12  # with more, a confusion matrix is wider than a terminal
_CONFUSIONS_SHOWN = 10


def model_json(model: Model) -> dict[str, Any]:
    fitted, curve = model.fitted, model.fitted.curve
    settings = {name: value for name, value in asdict(fitted.settings).items() if name != "n_jobs"}
    tuning = curve and {
        "scoring": curve.scoring,
        "Cs": curve.Cs.tolist(),
        "scores": [_finite(score) for score in curve.scores.mean(axis=1).tolist()],
    }
    return {
        "input": model.recipe.kind,
        "recipe": model.recipe.describe(),
        "n_features": fitted.coef.shape[1],
        "classes": label_names(fitted.classes),
        **settings,
        "solver": fitted.solver,
        "n_iter": int(fitted.n_iter),
        "objective": _finite(fitted.objective),
        "gap": _finite(fitted.gap),
        "certified": bool(fitted.gap <= fitted.settings.tol),
        "nonzero_weights": int(np.count_nonzero(fitted.coef)),
        "has_probabilities": fitted.sharpness is not None,
        "probabilities": fitted.probabilities,
        "tuning": tuning,
    }


def print_fit(model: Model) -> None:
    fitted, settings = model.fitted, model.fitted.settings
    form = "" if len(fitted.classes) == 2 else f" ({settings.multiclass})"
    line = f"{settings.loss} loss{form}, {len(fitted.classes):,} classes, C = {settings.C:.4g}"
    if settings.l1_ratio > 0:
        line += f", L1 ratio {settings.l1_ratio:g}: {np.count_nonzero(fitted.coef):,} of {fitted.coef.size:,}"
        line += " weights are not zero"
    say(f"Model        {line}")
    if (curve := fitted.curve) is not None and (score := held_out_score(fitted)) is not None:
        n_folds = curve.scores.shape[1]
        held_out = counted(n_folds, "fold") if n_folds > 1 else "one hold-out"
        tried = f"{counted(len(curve.Cs), 'value')} of C from {curve.Cs[0]:.2g} to {curve.Cs[-1]:.2g}"
        say(f"Tuning       {curve.scoring} {score:.4f} on {held_out}; tried {tried}")
    if fitted.probabilities == "class-weighted":
        say(f"Probability  {CLASS_WEIGHTED_NOTE}")
    verdict = "certified" if fitted.gap <= settings.tol else f"NOT certified to {settings.tol:g}"
    say(
        f"Optimum      {verdict}: objective {fitted.objective:.8g}, gap {fitted.gap:.1e} "
        f"({fitted.solver}, {counted(fitted.n_iter, 'step')})"
    )


def print_scores(title: str, result: Evaluation) -> None:
    say(
        f"{title:<12} accuracy {result.accuracy:.2%}, balanced accuracy {result.balanced_accuracy:.2%}, "
        f"majority baseline {result.majority_baseline:.2%} ({counted(result.n_rows, 'row')})"
    )
    if result.new_classes:
        names = ", ".join(f"{name} ({rows:,})" for name, rows in list(result.new_classes.items())[:10])
        new = counted(len(result.new_classes), "new class", "new classes")
        say(f"{'':<12} {new}, not seen in training and scored as errors: {names}")
    if result.n_left_out:
        say(f"{'':<12} left out {counted(result.n_left_out, 'row')} with no label or unreadable")


def print_classes(result: Evaluation, data: str = "", limit: int | None = None) -> None:
    """Precision and recall. Of more than `limit` classes, those with the lowest recall."""
    shown = np.arange(len(result.classes))
    say()
    if limit is not None and len(shown) > limit:
        shown = np.argsort(result.recall, kind="stable")[:limit]
        say(f"The {limit} classes with the lowest recall:")
    precision, recall, support = result.precision, result.recall, result.support
    print_table(
        ["class", "precision", "recall", f"{data} rows".strip()],
        [(result.classes[k], _percent(precision[k]), _percent(recall[k]), f"{support[k]:,}") for k in shown],
    )


def print_confusion(result: Evaluation) -> None:
    classes = result.classes
    say()
    if len(classes) <= _MATRIX_CLASSES:
        rows = [(name, *counts) for name, counts in zip(classes, result.confusion.tolist(), strict=True)]
        print_table(["true \\ predicted", *classes], rows)
        return
    say("The commonest confusions (--json gives them all):")
    confusions = result.commonest_confusions(_CONFUSIONS_SHOWN)
    print_table(
        ["true", "predicted", "rows"], [(classes[i], classes[j], n) for i, j, n in confusions], left=2
    )


def _percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}"


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
