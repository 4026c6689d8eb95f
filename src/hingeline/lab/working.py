"""From a table of scores to the loss, with the working shown as on a blackboard."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
from scipy.special import softmax

from hingeline.base.arguments import require_choice
from hingeline.base.wording import counted, plain
from hingeline.data.labels import label_names
from hingeline.errors import InputError
from hingeline.lab.losses import textbook_loss
from hingeline.lab.objective import encode, floats
from hingeline.results.explanation import Explanation
from hingeline.settings import LOSSES

_ROWS_WORKED = 10
_READABLE_EXPONENT = 12  # past it, exp(score) is a row of digits or of zeros, so scores are shifted first


@dataclass(frozen=True, eq=False, repr=False)
class Working(Explanation):
    """An explanation that prints how each example's cost comes from its scores."""

    loss: str = "hinge"
    margin: float = 1.0
    summing_up: str = ""

    def totals(self) -> str:
        return self.summing_up

    def __repr__(self) -> str:
        shown = range(min(len(self.rows), _ROWS_WORKED))
        lines = [line for at in shown for line in self._worked(at)]
        if hidden := len(self.rows) - len(shown):
            lines.append(f"... and {counted(hidden, 'more row')}; .costliest(count) picks the worst")
        alone = len(self.rows) == 1 and self.total == self.losses[0]  # there is nothing to add up
        return "\n".join(lines if alone else [*lines, self.totals()])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _worked(self, at: int) -> Iterator[str]:
        names, true = [plain(name) for name in label_names(self.classes)], self.true[at]
        # One signed score is the second class's, against 0 for the first.
        scores = self.scores[at] if self.scores.ndim == 2 else np.array([0.0, self.scores[at]])
        steps = _softmax_steps if self.loss == "softmax" else self._hinge_steps
        table, last_step = steps(scores, true, names)
        yield f"row {self.rows[at]}, {names[true]}:"
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for name, *cells in table:
            yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        yield f"  loss = {last_step}{_short(self.losses[at])}"

    def _hinge_steps(self, scores: np.ndarray, true: int, names: list[str]) -> tuple[list[list[str]], str]:
        rivals = np.delete(np.arange(len(scores)), true)
        # A rival's term is the two-class loss of the true class's lead over it.
        duel = textbook_loss(self.loss, "joint", 2, self.margin)
        leads = scores[true] - scores[rivals]
        terms = [_short(term) for term in duel.value(leads[:, None], np.ones(len(rivals), dtype=int))]
        own = _short(scores[true]) if scores[true] >= 0 else f"({_short(scores[true])})"
        power = "^2" if self.loss == "squared_hinge" else ""
        sums = [f"max(0, {_short(scores[k])} - {own} + {_short(self.margin)}){power}" for k in rivals]
        width = max(map(len, terms))
        table = [
            [names[k], f"{text} = {term:<{width}}"] for k, text, term in zip(rivals, sums, terms, strict=True)
        ]
        joined = f"max({', '.join(terms)})" if self.loss == "crammer_singer" else " + ".join(terms)
        return table, f"{joined} = " if len(terms) > 1 else ""


def _softmax_steps(scores: np.ndarray, true: int, names: list[str]) -> tuple[list[list[str]], str]:
    shift = scores.max() if abs(scores.max()) > _READABLE_EXPONENT else 0.0
    powers, shares = np.exp(scores - shift), softmax(scores)
    columns = [
        ["", *names, "sum"],
        ["score", *map(_short, scores), ""],
        *([["minus max", *map(_short, scores - shift), ""]] if shift else []),
        ["exp", *map(_short, powers), _short(powers.sum())],
        ["normalised", *map(_short, shares), "1"],
    ]
    share = _short(shares[true]) if shares[true] else f"exp({_short(scores[true] - scores.max())}) / sum"
    return [list(line) for line in zip(*columns, strict=True)], f"-log({share}) = "


def explain_scores(
    scores: Any,
    labels: Any,
    classes: Any = None,
    loss: str = "hinge",
    reduction: str = "sum",
    *,
    margin: float = 1.0,
) -> Working:
    """The loss of `scores`, which have a row for each example and a column for each of `classes`, in order.

    A label is a class or its column's number. One example may be a flat list with one label, and two classes
    may have one signed score an example.
    """
    require_choice("loss", loss, LOSSES)
    require_choice("reduction", reduction, ("sum", "mean"))
    table, labels = np.atleast_1d(np.asarray(scores, dtype=object)), np.atleast_1d(labels)
    if table.ndim == 1:
        table = table[None, :] if len(labels) == 1 else table[:, None]
    try:
        table = floats(table)
    except InputError as error:
        raise InputError(f"scores must be a table of finite numbers: {error}") from error
    if labels.shape != table.shape[:1]:
        raise InputError(f"scores has {counted(len(table), 'row')}, but labels has shape {labels.shape}")
    if classes is None and table.shape[1] > 1 and hasattr(scores, "columns"):
        classes = list(scores.columns)
    classes, true = _match(labels, classes, table.shape[1])

    signed = table[:, 1:] - table[:, :1] if table.shape[1] == 2 else table  # two classes' losses take one
    losses = textbook_loss(loss, "joint", len(classes), margin).value(signed, true)
    total = float(losses.sum() if reduction == "sum" else losses.mean())
    shown = table[:, 0] if table.shape[1] == 1 else table
    working = Working(classes, np.arange(len(true)), true, shown, losses, total, 0.0)
    return replace(working, loss=loss, margin=margin, summing_up=_summing_up(losses, total, reduction))


def _match(labels: np.ndarray, classes: Any, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each example's column."""
    numbered = labels.dtype.kind in "iufb"
    if classes is None and n_columns > 1:
        if not numbered:  # any guess, such as the alphabet's order, could give a wrong loss silently
            raise InputError("say which class each column of scores is for: classes=[...]")
        classes = range(n_columns)
    elif classes is None and numbered and len(np.unique(labels)) == 1:
        classes = [-1, 1] if labels[0] == -1 else [0, 1]
    if numbered and classes is not None and all(isinstance(name, str) for name in classes):
        labels = np.array(list(classes))[encode(labels, len(labels), range(len(classes)))[1]]
    found, true = encode(labels, len(labels), classes)
    if classes is not None and len(found) != len(classes):
        raise InputError("classes names a class twice")
    if len(found) != max(n_columns, 2):
        raise InputError(f"scores has {counted(n_columns, 'column')}, but there are {len(found)} classes")
    return found, true


def _summing_up(losses: np.ndarray, total: float, reduction: str) -> str:
    added = " + ".join(map(_short, losses)) if len(losses) <= _ROWS_WORKED else _short(losses.sum())
    if reduction == "mean" and len(losses) > 1:
        return f"mean = ({added}) / {len(losses)} = {_short(total)}"
    return f"{reduction} = {added} = {_short(total)}" if "+ " in added else f"{reduction} = {added}"


def _short(value: float) -> str:
    """As it would be written by hand: two decimals, or three digits of a small number."""
    return f"{value + 0.0:.3g}" if abs(value) < 1 else f"{round(value, 2):.8g}"
