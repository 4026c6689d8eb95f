"""An evaluation as lines and tables for people."""

import math

import numpy as np

from hingeline.base.wording import counted, quoted
from hingeline.cli.terminal import print_table, say, say_titled
from hingeline.results.evaluation import Evaluation
from hingeline.results.tag_evaluation import TagEvaluation

_MATRIX_CLASSES = 12  # with more, a confusion matrix is wider than a terminal
_CONFUSIONS_SHOWN = 10


def print_scores(title: str, result: Evaluation | TagEvaluation) -> None:
    first, *lines = _tag_lines(result) if isinstance(result, TagEvaluation) else _class_lines(result)
    size = counted(result.n_rows, "weighted row" if result.is_weighted else "row")
    if result.coverage:
        least, share, right = result.coverage
        accuracy = "" if right is None else f", and {right:.2%} of the answers are right"
        lines.append(f"with a probability of at least {least:g}: coverage {share:.2%}{accuracy}")
    if result.new_classes:
        names = ", ".join(f"{name} ({rows:,})" for name, rows in list(result.new_classes.items())[:10])
        new = counted(len(result.new_classes), "new class", "new classes")
        lines.append(f"{new}, not seen in training and scored as errors: {names}")
    if result.n_left_out:
        lines.append(f"left out {counted(result.n_left_out, 'row')} with no label or unreadable")
    say_titled(title, [f"{first} ({size})", *lines])


def _class_lines(result: Evaluation) -> list[str]:
    measures: dict[str, float | None] = {"macro-F1": result.macro_f1}
    if result.positive is not None:
        measures = {"ROC AUC": result.roc_auc, "average precision": result.average_precision}
        measures["F1"] = result.f1[result.positive]
    second = listed(measures | {"log loss": result.log_loss})
    if result.top_5_accuracy is not None:
        second += f", top-5 accuracy {result.top_5_accuracy:.2%}"
    if result.positive is not None:
        second += f"; {quoted(result.classes[result.positive])} is the positive class"
    first = f"accuracy {result.accuracy:.2%}, balanced accuracy {result.balanced_accuracy:.2%}"
    return [f"{first}, majority baseline {result.majority_baseline:.2%}", second.removeprefix("; ")]


def _tag_lines(result: TagEvaluation) -> list[str]:
    ranks = ", ".join(f"at {rank} {share:.2%}" for rank, share in result.precision_at.items())
    second = listed({"micro-F1": result.micro_f1, "macro-F1": result.macro_f1})
    if idle := int(np.isnan(result.f1).sum()):
        second += f", counting 0 for {counted(idle, 'label')} that no row has or is given"
    return [f"precision {ranks}", second]


def listed(measures: dict[str, float | None]) -> str:
    """Those that are defined."""
    known = {name: value for name, value in measures.items() if value is not None and not math.isnan(value)}
    return ", ".join(f"{name} {value:.4f}" for name, value in known.items())


def print_classes(result: Evaluation | TagEvaluation, data: str = "", limit: int | None = None) -> None:
    """Precision, recall and F1. Of more than `limit` classes, the worst."""
    shown, is_tags = np.arange(len(result.classes)), isinstance(result, TagEvaluation)
    say()
    if limit is not None and len(shown) > limit:
        if isinstance(result, TagEvaluation):
            if not len(shown := result.worst(limit)):
                say("None of the model's labels is missed or wrongly given.")
                return
            say("The worst labels, by misses and false alarms:")
        else:
            shown = np.argsort(result.recall, kind="stable")[:limit]
            say(f"The {limit} classes with the lowest recall:")
    shares, support = (result.precision, result.recall, result.f1), result.support
    print_table(
        ["label" if is_tags else "class", "precision", "recall", "F1", f"{data} rows".strip()],
        [(result.classes[k], *(_percent(each[k]) for each in shares), f"{support[k]:,}") for k in shown],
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
