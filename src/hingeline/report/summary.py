"""The top of the page: what the model does and how well, in words that need no background."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.wording import counted
from hingeline.fitted import CLASS_WEIGHTED_NOTE
from hingeline.report.evidence import Basis, Evidence
from hingeline.report.outcomes import own_cutoff
from hingeline.report.wording import clipped, named, percent, rough_percent
from hingeline.results.tag_evaluation import RANKS

_NEW_CLASSES_NAMED = 8
_WIDE_MARGIN = 0.03
_Z = 1.96  # standard errors in a 95% interval

# Each measure's name, whether it is a share, and what it means.
_MEASURES = {
    "recall": ("recall", True, "of the {positive} {noun}s are found"),
    "precision": ("precision", True, "of its {positive} answers are right"),
    "accuracy": ("accuracy", True, "of all its answers are right"),
    "roc_auc": ("ROC AUC", False, "for ranking {positive} {noun}s first: 0.5 is a coin toss, 1 is perfect"),
    "top_5_accuracy": ("top-5 accuracy", True, "of {noun}s have the right class among its best five"),
    "balanced_accuracy": ("balanced accuracy", True, "of a class's {noun}s are found, on average"),
    "precision_at_1": ("precision at 1", True, "of its first suggestions are right"),
    "precision_at_3": ("precision at 3", True, "of its best three suggestions are right"),
    "precision_at_5": ("precision at 5", True, "of its best five suggestions are right"),
    "micro_f1": ("micro-F1", False, "for neither missing nor adding labels: 1 is perfect"),
    "macro_f1": (
        "macro-F1",
        False,
        "for neither missing nor adding a {kind}, with rare ones counting equally",
    ),
    "f1": ("F1", False, "for precision and recall together: 1 is perfect"),
    "average_precision": ("average precision", False, "for precision over all cut-offs: 1 is perfect"),
    "log_loss": ("log loss", False, "for its probabilities: 0 is perfect"),
    "majority_baseline": ("majority baseline", True, "would be right by always naming the commonest class"),
}
# The best few of hardly more classes say little.
_FEWEST_CLASSES = {"top_5_accuracy": 11, "precision_at_3": 4, "precision_at_5": 6}
_LEADING = {
    "two": ("recall", "precision", "accuracy", "roc_auc"),
    "many": ("accuracy", "top_5_accuracy", "balanced_accuracy", "majority_baseline"),
    "tags": ("precision_at_1", "precision_at_3", "precision_at_5", "micro_f1", "macro_f1"),
}


class Figure(NamedTuple):
    value: str
    name: str
    meaning: str
    basis: Basis


class Summary(NamedTuple):
    title: str
    task: str
    verdict: str
    verdict_basis: Basis
    details: list[str]
    tiles: list[Figure]
    cautions: list[str]


def summarise(evidence: Evidence) -> Summary:
    measured, held = _measured(evidence), evidence.held_out if evidence.basis == "training" else {}
    n_classes = len(evidence.scores.classes)
    leading = [name for name in _LEADING[_form(evidence)] if n_classes >= _FEWEST_CLASSES.get(name, 0)]
    # Held-out figures lead. Training figures join them only if they are too few to judge by.
    names = [name for name in leading if name in held] or list(held)[:1]
    tiles = [_figure(evidence, name, held[name], "held-out") for name in names]
    others = [name for name in leading if name in measured] if len(tiles) < 2 else []
    tiles += [_figure(evidence, name, measured[name], evidence.basis) for name in others]
    verdict = _verdict(evidence, held)
    details = {"two": _two_class_details, "many": _class_details, "tags": _tag_details}
    return Summary(
        title=_title(evidence),
        task=_task(evidence),
        verdict=verdict or _verdict(evidence, measured) or "",
        verdict_basis="held-out" if verdict else evidence.basis,
        details=[*details[_form(evidence)](evidence), *_coverage(evidence)],
        tiles=tiles,
        cautions=_cautions(evidence),
    )


def all_measures(evidence: Evidence) -> list[tuple[Figure, Figure]]:
    """Each on the page's rows, and as tuning found it."""
    measured, held = _measured(evidence), evidence.held_out
    return [
        (
            _figure(evidence, name, measured.get(name, math.nan), evidence.basis),
            _figure(evidence, name, held.get(name, math.nan), "held-out"),
        )
        for name in dict.fromkeys([*_MEASURES, *held])
        if name in measured or name in held
    ]


def _form(evidence: Evidence) -> str:
    if evidence.model.fitted.is_multilabel:
        return "tags"
    return "many" if evidence.scores.positive is None else "two"


def _measured(evidence: Evidence) -> dict[str, float]:
    scores, form = evidence.scores, _form(evidence)
    of_a_class = ("precision", "recall", "f1")
    found = {name: getattr(scores, name, None) for name in _MEASURES if name not in of_a_class}
    if form == "two":
        found |= {name: getattr(scores, name)[scores.positive] for name in of_a_class}
    if form == "tags":
        found |= {f"precision_at_{rank}": share for rank, share in scores.precision_at.items()}
    return {name: value for name, value in found.items() if value is not None and not math.isnan(value)}


def _figure(evidence: Evidence, key: str, value: float, basis: Basis) -> Figure:
    unlisted = clipped(key.replace("_", " ")), key.endswith("accuracy"), "by the measure that tuning used"
    name, is_share, meaning = _MEASURES.get(key, unlisted)
    kind = "label" if evidence.model.fitted.is_multilabel else "class"
    meaning = meaning.format(positive=evidence.positive, noun=evidence.noun, kind=kind)
    return Figure(percent(value) if is_share or math.isnan(value) else f"{value:.3f}", name, meaning, basis)


def _title(evidence: Evidence) -> str:
    if evidence.target:
        return f"Predicting {named(evidence.target)}"
    return f"{'Tagging' if evidence.model.fitted.is_multilabel else 'Classifying'} {evidence.noun}s"


def _task(evidence: Evidence) -> str:
    model, classes, noun = evidence.model, evidence.scores.classes, evidence.noun
    recipe: Any = model.recipe
    reads = {"image": "looks at an image", "text": "reads a text"}.get(noun)
    if reads is None and recipe.kind == "table":
        reads = f"reads {counted(len(recipe.placed), 'column')} of a table"
    reads = reads or f"reads {counted(recipe.n_features, 'number')} for each row"
    answers = {
        "two": f"answers {' or '.join(map(named, classes[:2]))}",
        "many": f"picks one of {len(classes):,} classes",
        "tags": f"picks any number of labels from a list of {len(classes):,}",
    }[_form(evidence)]
    record = model.fitted.provenance
    parts = [
        record.get("rows") and counted(record["rows"], noun),
        record.get("data") and named(record["data"]),
    ]
    learnt = f" It learnt from {' in '.join(filter(None, parts))}." if any(parts) else ""
    return f"This model {reads} and {answers}.{learnt}"


def _verdict(evidence: Evidence, figures: dict[str, float]) -> str | None:
    """From the most telling of these figures."""
    noun, said = evidence.noun, {name: rough_percent(value) for name, value in figures.items()}
    if "recall" in said:
        positive = evidence.positive
        if "precision" not in said:
            return f"It finds none of the {positive} {noun}s: it never gives that answer."
        found = f"It finds {said['recall']} of the {positive} {noun}s."
        return f"{found} When it answers {positive}, it is right {said['precision']} of the time."
    if "accuracy" in said:
        return f"It picks the right class for {said['accuracy']} of {noun}s."
    if "balanced_accuracy" in said:
        return f"On average over the classes, it recognises {said['balanced_accuracy']} of a class's {noun}s."
    if "precision_at_1" in said:
        return f"Its first suggestion is one of the right labels for {said['precision_at_1']} of {noun}s."
    if "micro_f1" in said:
        return f"The labels that it gives overlap the right ones by {said['micro_f1']} (micro-F1)."
    return None


def _two_class_details(evidence: Evidence) -> Iterator[str]:
    fitted, scores, positive = evidence.model.fitted, evidence.scores, evidence.positive
    rate = rough_percent(scores.tally.actual[scores.positive] / scores.tally.actual.sum())
    baseline = rough_percent(scores.majority_baseline)
    idle = f"always giving the commoner answer would be right {baseline} of the time"
    yield f"For comparison, {rate} of {_these(evidence)} are {positive}, so {idle}."
    if (chance := own_cutoff(fitted, scores.positive)) is not None:
        yield f"It answers {positive} when it puts the chance of that above {rough_percent(chance)}."
    goal, _, value = str(fitted.provenance.get("threshold", {}).get("goal")).partition("=")
    if goal in ("f1", "recall", "precision") and scores.positive == fitted.positive:
        wanted = f"{100 * float(value or 0):g}%"
        aim = {"recall": f"to find {wanted}", "precision": f"to be right {wanted} of the time"}
        yield f"That cut-off was chosen {aim.get(goal, 'to balance misses and false alarms')}."


def _class_details(evidence: Evidence) -> Iterator[str]:
    share = rough_percent(evidence.scores.majority_baseline)
    yield f"Always naming the commonest class would be right for {share} of {_these(evidence)}."


def _tag_details(evidence: Evidence) -> Iterator[str]:
    scores, tally, these = evidence.scores, evidence.scores.tally, _these(evidence)
    if tally.actual.any() and tally.predicted.any():
        found, right = (
            rough_percent(tally.right.sum() / each.sum()) for each in (tally.actual, tally.predicted)
        )
        yield f"On {these} it finds {found} of the right labels, and {right} of those it gives are right."
    elif not tally.predicted.any():
        yield f"It is never sure enough to give any of {these} a label."
    commonest = int(scores.support.argmax())
    share = rough_percent(scores.support[commonest] / scores.n_rows)
    yield f"The commonest label, {named(scores.classes[commonest])}, is on {share} of them."
    if (
        len(scores.classes)
        > max(RANKS)
        > (each := (scores.support.sum() + sum(scores.new_classes.values())) / scores.n_rows)
    ):
        yield f"With {each:.1f} labels each on average, not all of five suggestions can be right."


def _coverage(evidence: Evidence) -> Iterator[str]:
    if evidence.scores.coverage is not None:
        least, share, right = evidence.scores.coverage
        answered = f"it answers for {rough_percent(share)} of {_these(evidence)}"
        then = "" if right is None else f", and {rough_percent(right)} of its answers are right"
        yield f"If it keeps quiet when less than {100 * least:g}% sure, {answered}{then}."


def _these(evidence: Evidence) -> str:
    return f"the {evidence.basis} {evidence.noun}s"


def _cautions(evidence: Evidence) -> list[str]:
    scores, noun, cautions = evidence.scores, evidence.noun, []
    if _form(evidence) != "tags":
        n_present = np.count_nonzero(scores.tally.actual)
        is_idle = scores.accuracy <= scores.majority_baseline and scores.balanced_accuracy <= 1 / n_present
        if is_idle and n_present > 1:
            cautions.append("Its answers are no better than always naming the commonest class.")
        margin = _margin(scores.accuracy, scores.n_rows)
        if margin >= _WIDE_MARGIN and evidence.basis != "training":
            cautions.append(
                f"With only {counted(scores.n_rows, noun)}, the accuracy may be off by {100 * margin:.0f} "
                "points through luck alone, and figures for one class by more."
            )
    if evidence.model.fitted.probabilities == "class-weighted":
        cautions.append(f"The model's probabilities are {CLASS_WEIGHTED_NOTE}.")
    if new := list(scores.new_classes.items()):
        listed = ", ".join(
            f"{named(name)} ({counted(rows, noun)})" for name, rows in new[:_NEW_CLASSES_NAMED]
        )
        more = f" and {len(new) - _NEW_CLASSES_NAMED:,} more" * (len(new) > _NEW_CLASSES_NAMED)
        cautions.append(f"Labels that the model never saw count as errors: {listed}{more}.")
    if scores.n_left_out:
        cautions.append(f"Left out as unreadable or unlabelled: {counted(scores.n_left_out, noun)}.")
    if evidence.judge is evidence.model and evidence.basis != "training":
        cautions += [f"{line}." for line in evidence.caveats]
    return cautions


def _margin(share: float, n_rows: int) -> float:
    """The far end of Wilson's interval, which holds at 0 and 1 too."""
    pull = _Z**2 / n_rows
    spread = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (pull * abs(0.5 - share) + spread) / (1 + pull)
