"""How a model was made, and its certificate, as lines for people and as JSON."""

import math
from dataclasses import asdict
from typing import Any

from hingeline.base.wording import counted, quoted
from hingeline.cli.scores import listed
from hingeline.cli.terminal import say, say_titled
from hingeline.data.labels import label_names
from hingeline.fitted import CLASS_WEIGHTED_NOTE, Fitted
from hingeline.model import Model
from hingeline.results.evaluation import held_out_score

_HELD_OUT_SHARES = ("accuracy", "precision", "recall")


def model_json(model: Model) -> dict[str, Any]:
    fitted, curve = model.fitted, model.fitted.curve
    settings = {name: value for name, value in asdict(fitted.settings).items() if name != "n_jobs"}
    if fitted.is_given:
        settings = dict.fromkeys(settings) | {"loss": fitted.settings.loss}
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
        "nonzero_weights": fitted.n_nonzero,
        "has_probabilities": fitted.sharpness is not None,
        "probabilities": fitted.probabilities,
        "tuning": tuning,
        "multilabel": fitted.is_multilabel,
        "positive": None if fitted.positive is None else label_names(fitted.classes)[fitted.positive],
        "thresholds": None if fitted.thresholds is None else list(map(_finite, fitted.thresholds.tolist())),
        "provenance": fitted.provenance,
    }


def data_line(fitted: Fitted) -> str:
    """What the model learnt from, as far as it has kept that."""
    record = fitted.provenance
    parts = [record.get("data"), record.get("rows") and counted(record["rows"], "row")]
    parts.append(record.get("target") and f"target {quoted(record['target'])}")
    if weights := record.get("weights"):
        parts.append(f"weighted by {quoted(weights['source'])}" if weights["source"] else "weighted")
    return ", ".join(filter(None, parts))


def print_fit(model: Model) -> None:
    fitted, settings = model.fitted, model.fitted.settings
    form = "" if len(fitted.classes) == 2 or fitted.is_multilabel else f" ({settings.multiclass})"
    size = (
        f"{counted(len(fitted.classes), 'label')}, any number a row"
        if fitted.is_multilabel
        else f"{len(fitted.classes):,} classes"
    )
    if fitted.is_given:
        say(f"Model        {settings.loss} loss, {size}")
        say("Optimum      no certificate: the weights were given, not fitted here")
        return
    line = f"{settings.loss} loss{form}, {size}, C = {settings.C:.4g}"
    if settings.l1_ratio > 0:
        line += f", L1 ratio {settings.l1_ratio:g}: {fitted.n_nonzero:,} of {math.prod(fitted.coef.shape):,}"
        line += " weights are not zero"
    say(f"Model        {line}")
    if (curve := fitted.curve) is not None and (score := held_out_score(fitted)) is not None:
        line = f"{curve.scoring} {score:.4f} on {_validation(fitted, curve.scores.shape[1])}"
        tried = f"{counted(len(curve.Cs), 'value')} of C from {curve.Cs[0]:.2g} to {curve.Cs[-1]:.2g}"
        say(f"Tuning       {line}; tried {tried}" if len(curve.Cs) > 1 else f"Validated    {line}")
    if fitted.probabilities == "class-weighted":
        say(f"Probability  {CLASS_WEIGHTED_NOTE}")
    verdict = "certified" if fitted.gap <= settings.tol else f"NOT certified to {settings.tol:g}"
    say(
        f"Optimum      {verdict}: objective {fitted.objective:.8g}, gap {fitted.gap:.1e} "
        f"({fitted.solver}, {counted(fitted.n_iter, 'step')})"
    )
    _print_decision(fitted)


def _validation(fitted: Fitted, n_folds: int) -> str:
    record = fitted.provenance.get("validation", {})
    source, kind = record.get("source"), record.get("kind")
    if kind == "data":
        return source or "the validation data"
    by = f" by {quoted(source)}" if source else ""
    if kind == "time":
        return (counted(n_folds, "later period") if n_folds > 1 else "the latest rows") + by
    folds = counted(n_folds, "fold") if n_folds > 1 else "one hold-out"
    return f"{folds} of whole groups{by}" if kind == "groups" else folds


def _print_decision(fitted: Fitted) -> None:
    record = fitted.provenance
    threshold = record.get("threshold")
    if fitted.positive is None:
        if threshold and threshold["goal"] != "f1":
            say_titled("Threshold", [f"a label is given above a probability of {threshold['goal']}"])
        elif fitted.thresholds is not None:
            say_titled("Threshold", ["one for each label, chosen for F1 on held-out rows"])
        if held := record.get("held_out"):
            say_titled("Held out", [listed({"micro-F1": held["micro_f1"]})])
        return
    name = quoted(label_names(fitted.classes)[fitted.positive])
    say_titled("Positive", [name + (", the rarer class" if record.get("positive") == "rarer" else "")])
    if threshold:
        line = (
            f"{threshold['goal']}: {name} is predicted above a probability of {threshold['probability']:.4g}"
        )
    else:
        line = "none: the likelier class is predicted; training with --threshold moves that"
    say_titled("Threshold", [line])
    if held := record.get("held_out"):
        shares = [f"{name} {held[name]:.2%}" for name in _HELD_OUT_SHARES if held[name] is not None]
        size = f"{counted(held['rows'], 'row')}, {held['positive_rows']:,} of them {name}"
        ranks = {"ROC AUC": held["roc_auc"], "average precision": held["average_precision"], "F1": held["f1"]}
        say_titled("Held out", [f"{', '.join(shares)} ({size})", listed(ranks)])


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
