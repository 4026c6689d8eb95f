"""Where an objective's value comes from: each example's scores and cost, then the penalty."""

from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np

from hingeline.base.wording import counted, plain
from hingeline.data.checks import class_factors
from hingeline.data.labels import class_indices, label_names
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model import Model
from hingeline.objective.decisions import predicted_indices
from hingeline.objective.losses import make_loss
from hingeline.objective.penalty import Penalty
from hingeline.recipes.base import Examples
from hingeline.results.scored import Scored

_ROWS_PRINTED = 20
_SCORES_SHOWN = 10  # with more classes than this, a table shows only the two scores that matter


class Totals:
    """An objective's two parts."""

    data_loss: float
    penalty: float

    @property
    def total(self) -> float:
        return self.data_loss + self.penalty

    def totals(self) -> str:
        return f"data loss {self.data_loss:.6g} + penalty {self.penalty:.6g} = total {self.total:.6g}"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Totals):
    """Prints as a table in a terminal and in a notebook. The totals cover every example, listed or not."""

    classes: np.ndarray
    rows: np.ndarray  # positions in the data, from 0
    true: np.ndarray  # positions in `classes`
    scores: np.ndarray  # (rows,) for two classes, where positive means classes[1]; else (rows, classes)
    losses: np.ndarray
    data_loss: float
    penalty: float
    left_out: int = 0  # rows that are unreadable, unlabelled or of a class that the model never saw
    thresholds: np.ndarray | None = None

    @property
    def labels(self) -> np.ndarray:
        return self.classes[self.true]

    @property
    def predicted(self) -> np.ndarray:
        return self.classes[predicted_indices(self.scores.reshape(len(self.rows), -1), self.thresholds)]

    def costliest(self, count: int) -> "Explanation":
        """The `count` costliest examples, costliest first."""
        return self._keep(np.argsort(-self.losses, kind="stable")[:count])

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and a line for each example, as text that is not yet escaped."""
        if self.scores.ndim == 1:
            titles, scores = ["score"], self.scores[:, None]
        elif len(self.classes) <= _SCORES_SHOWN:
            titles, scores = [f"score {name}" for name in label_names(self.classes)], self.scores
        else:
            own = self.scores[np.arange(len(self.rows)), self.true]
            titles, scores = ["label's score", "top score"], np.column_stack([own, self.scores.max(axis=1)])
        numbers = np.column_stack([scores, self.losses])
        lines = zip(self.rows, label_names(self.labels), label_names(self.predicted), numbers, strict=True)
        return ["row", "label", "predicted", *titles, "cost"], [
            [str(row), label, predicted, *map(cost_text, values)] for row, label, predicted, values in lines
        ]

    def json_columns(self) -> dict[str, list[Any]]:
        return {
            "label": label_names(self.labels),
            "predicted": label_names(self.predicted),
            "scores": self.scores.reshape(len(self.rows), -1).tolist(),
            "cost": self.losses.tolist(),
        }

    def __repr__(self) -> str:
        lines, footer = self._printed()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(["  ".join(map(str.rjust, line, widths)) for line in lines] + footer)

    def _repr_html_(self) -> str:
        (header, *lines), footer = self._printed()

        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(row("td", line) for line in lines)
        notes = "".join(f"<p>{escape(line)}</p>" for line in footer)
        # The classes keep a notebook from reading labels such as "$5 to $9" as formulas.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{start}<thead>{row('th', header)}</thead><tbody>{body}</tbody></table>{notes}"

    def _printed(self) -> tuple[list[list[str]], list[str]]:
        header, lines = self._keep(slice(_ROWS_PRINTED)).table()
        hidden = len(self.rows) - len(lines)
        more = [f"... and {counted(hidden, 'more row')}; .costliest(count) picks the worst"] if hidden else []
        return [[plain(cell) for cell in line] for line in [header, *lines]], [*more, self.totals()]

    def _keep(self, chosen: np.ndarray | slice) -> "Explanation":
        listed = {name: getattr(self, name)[chosen] for name in ("rows", "true", "scores", "losses")}
        return replace(self, **listed)


def costliest(model: Model, examples: Examples, count: int, n_jobs: int | None = None) -> Explanation:
    """The examples that cost a model most. The totals are its training objective, taken on this data."""
    if examples.y is None:
        raise InputError("the data has no labels, so its examples have no cost")
    scored = Scored.of(model, examples, n_jobs)
    true = class_indices(model.classes, scored.labels())
    if (true < 0).all():
        raise InputError("no row has a label that the model was trained on")
    scored, true = scored.only(true >= 0), true[true >= 0]

    settings, n_classes = model.fitted.settings, len(model.classes)
    loss = make_loss(settings.loss, settings.multiclass, n_classes)
    losses, worst, scores = scored.costliest(lambda part, scores: loss.value(scores, true[part]), count)
    totals = np.bincount(true, scored.weights, n_classes)
    weights = class_factors(settings.class_weight, model.classes, totals)[true] * scored.weights
    return Explanation(
        classes=model.classes,
        rows=scored.rows[worst],
        true=true[worst],
        scores=scores[:, 0] if loss.n_outputs == 1 else scores,
        losses=losses[worst],
        data_loss=settings.C * float(weights @ losses),
        penalty=penalty_of(model.fitted),
        left_out=scored.n_left_out,
        thresholds=model.fitted.thresholds,
    )


def penalty_of(fitted: Fitted) -> float:
    coef, ratio = fitted.coef, fitted.settings.l1_ratio
    return Penalty(1 - ratio, ratio).value(
        coef if isinstance(coef, np.ndarray) else coef.data.astype(float)[:, None]
    )


def cost_text(value: float) -> str:
    """Three decimals, unless they would show a tiny cost as none."""
    return f"{value + 0.0:.3f}" if value == 0 or 5e-4 <= abs(value) < 1e6 else f"{value:.1e}"
