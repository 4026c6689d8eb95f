"""A model as one SELECT. Inner queries add the scores to each row, and the outer one its answers."""

import csv
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from hingeline.base.arguments import require_choice
from hingeline.base.wording import quoted
from hingeline.data.labels import label_names
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model.export import sql_scores
from hingeline.model.export.inputs import number_meaning, written_name
from hingeline.model.export.sql_dialects import DIALECTS
from hingeline.model.export.sql_scores import GROUP, Lines, chained, indented
from hingeline.model.folded.functions import Lookup
from hingeline.model.folded.pieces import Columns, Pieces

_MOST_COLUMNS = 1600  # PostgreSQL's limit; SQLite's is 2,000
_MOST_LINES = 500_000
_REACH = 300.0  # of an exponent; PostgreSQL takes both overflow and underflow for errors

Layer = dict[str, Lines]  # the columns that one SELECT adds


class Query:
    def __init__(self, fitted: Fitted, recipe: Any, columns: Columns, dialect: str) -> None:
        require_choice("dialect", dialect, tuple(DIALECTS))
        self.fitted, self.recipe, self.columns, self.dialect = fitted, recipe, columns, dialect
        self._sql, self.names = DIALECTS[dialect], label_names(fitted.classes)
        self._check_size()
        known = [column.name for column in getattr(recipe, "columns", ())] or list(columns.functions)
        stored = self._sql.column_names([written_name(recipe, name) for name in columns.functions])
        self.stored = dict(zip(columns.functions, stored.values(), strict=True))
        self._taken = {name.lower() for name in (*known, *self.stored.values())}
        self.scores = self._new_names("score", self.names)[-len(fitted.intercept) :]
        self.chances = [] if fitted.sharpness is None else self._new_names("p", self.names)
        self.labels = fitted.classes.tolist() if fitted.classes.dtype.kind in "biuf" else self.names
        self._best_name = ""
        self._inner = self._score_layers()
        chances = self._probabilities()  # which may add inner layers
        self._answers = {"prediction": self._prediction(), **dict(zip(self.chances, chances, strict=True))}

    def _check_size(self) -> None:
        functions: list[Any] = list(self.columns.functions.values())
        size = sum(len(each.scores if isinstance(each, Lookup) else each.heights) for each in functions)
        if len(functions) + 2 * len(self.names) + 3 > _MOST_COLUMNS:
            raise InputError(f"the query would have over {_MOST_COLUMNS:,} columns; export to ONNX")
        if size * len(self.fitted.intercept) > _MOST_LINES:
            raise InputError(f"the query would have over {_MOST_LINES:,} lines; export to ONNX")

    def _new_names(self, kind: str, subjects: Sequence[str]) -> list[str]:
        """Such as `p(yes)`. Where a database would confuse those, `p(1)`, `p(2)` and so on."""
        names = [f"{kind}({subject})" for subject in subjects]
        while True:
            keys = {name.lower() for name in names if len(name.encode()) <= self._sql.longest_name}
            if len(keys - self._taken) == len(names):
                self._taken |= keys
                return names
            names, kind = [f"{kind}({place + 1})" for place in range(len(names))], kind + "_"

    def _cell(self, name: str) -> str:
        """With its table, or SQLite would take the name of an absent column for a text."""
        return f"t.{self._sql.name(self.stored.get(name, written_name(self.recipe, name)))}"

    def _score_layers(self) -> list[Layer]:
        sql, functions, n_scores = self._sql, self.columns.functions, len(self.scores)
        dates = [name for name, each in functions.items() if isinstance(each, Pieces) and each.is_date]
        days = dict(zip(dates, self._new_names("days", dates), strict=True))
        parts = [[[f"CAST({sql.number(value)} AS {sql.double})"] for value in self.columns.intercept]]
        for name, each in functions.items():
            cell, as_days = self._cell(name), self._cell(days[name]) if name in days else None
            if isinstance(each, Lookup):
                parts.append(sql_scores.category(sql, each, cell))
            elif isinstance(each, Pieces):
                parts.append([sql_scores.quantity(sql, each, cell, as_days, at) for at in range(n_scores)])
        sums = [chained("+", operands) for operands in zip(*parts, strict=True)]
        first = {days[name]: sql_scores.days(sql, self._cell(name)) for name in dates}
        return [*filter(None, [first]), dict(zip(self.scores, sums, strict=True))]

    def _label(self, label: Any) -> str:
        if isinstance(label, str):
            return self._sql.text(label)
        return self._sql.number(label) if isinstance(label, float) else str(label).upper()

    def _passes(self, output: int) -> str:
        thresholds, score = self.fitted.thresholds, self._cell(self.scores[output])
        limit = 0 if thresholds is None else np.clip(thresholds[output], -1e308, 1e308)
        return f"{score} > {self._sql.number(limit)}"

    def _best(self) -> str:
        """The column of each row's highest score."""
        if not self._best_name:
            (self._best_name,) = self._new_names("best", ["score"])
            operands = list(map(self._cell, self.scores))
            while len(operands) > 1:
                groups = [operands[at : at + GROUP] for at in range(0, len(operands), GROUP)]
                operands = [
                    f"{self._sql.greatest}({', '.join(each)})" if each[1:] else each[0] for each in groups
                ]
            self._inner.append({self._best_name: operands})
        return self._cell(self._best_name)

    def _prediction(self) -> Lines:
        scores, labels = list(map(self._cell, self.scores)), list(map(self._label, self.labels))
        if self.fitted.is_multilabel:
            items = [self._sql.text("," + json.dumps(label, ensure_ascii=False)) for label in self.labels]
            cases = [
                [f"CASE WHEN {self._passes(at)} THEN {item} ELSE '' END"] for at, item in enumerate(items)
            ]
            return [
                f"CASE WHEN {scores[0]} IS NOT NULL THEN '[' || SUBSTR(",
                *indented(chained("||", cases)),
                ", 2) || ']' END",
            ]
        if len(scores) == 1:
            return [
                f"CASE WHEN {self._passes(0)} THEN {labels[1]}",
                f"  WHEN {scores[0]} IS NOT NULL THEN {labels[0]} END",
            ]
        choices = [f"WHEN {score} THEN {label}" for score, label in zip(scores, labels, strict=True)]
        return [f"CASE {self._best()}", *indented(choices), "END"]

    def _exp(self, exponent: str) -> str:
        sql = self._sql
        return f"EXP({sql.greatest}({sql.least}({exponent}, {sql.number(_REACH)}), {sql.number(-_REACH)}))"

    def _probabilities(self) -> list[Lines]:
        sql, fitted, scores = self._sql, self.fitted, list(map(self._cell, self.scores))
        if (sharpness := fitted.sharpness) is None:
            return []
        if fitted.is_multilabel and fitted.calibration is not None:
            curve = Pieces.through(fitted.calibration[0], fitted.calibration[1][:, None])
            logits = [" ".join(map(str.strip, sql_scores.curve(sql, curve, score, 0))) for score in scores]
            chances = [f"1 / (1 + {self._exp(f'-({logit})')})" for logit in logits]
        elif fitted.is_multilabel:
            chances = [f"1 / (1 + {self._exp(f'-{score}')})" for score in scores]
        elif len(scores) == 1:
            exponents = [f"{sql.number(sign * sharpness)} * {scores[0]}" for sign in (1, -1)]
            chances = [f"1 / (1 + {self._exp(exponent)})" for exponent in exponents]
        else:
            odds = [self._exp(f"{sql.number(sharpness)} * ({score} - {self._best()})") for score in scores]
            (total,) = self._new_names("total", ["odds"])
            self._inner.append({total: chained("+", [[each] for each in odds])})
            chances = [f"{each} / {self._cell(total)}" for each in odds]
        return [[f"CASE WHEN {scores[0]} IS NOT NULL THEN {chance} END"] for chance in chances]

    def text(self, table: str) -> str:
        """A dot in the `table` parts it from its schema, except between double quotes."""
        parts = next(csv.reader([table], delimiter=".")) if table.isprintable() else [table]
        if not all(parts):
            raise InputError(f"{quoted(table)} is not the name of a table")
        source = [".".join(map(self._sql.name, parts))]
        for layer in self._inner:
            source = [
                "(",
                *indented([*self._select(layer, ["t.*"], source), *filter(None, [self._sql.fence])]),
                ")",
            ]
        return "\n".join(self._select(self._answers, self._passed_on(), source)) + "\n"

    def _passed_on(self) -> list[str]:
        """Everything, unless that is known to hold a second `prediction`."""
        if "prediction" not in self._taken:
            return ["t.*"]
        echoed = [column.name for column in getattr(self.recipe, "columns", ()) if column.echoed]
        names = dict.fromkeys([*self.scores, *echoed, *self.columns.functions])
        return [
            self._cell(name) + ' AS "input prediction"' * (name.lower() == "prediction") for name in names
        ]

    def _select(self, layer: Layer, others: list[str], source: Lines) -> Lines:
        """New columns come first, so that a database which renames a repeated name spares them."""
        items = [
            line
            for name, (*most, last) in layer.items()
            for line in (*most, f"{last} AS {self._sql.name(name)},")
        ]
        first, *rest = [*source[:-1], f"{source[-1]} AS t"]
        return ["SELECT", *indented([*items, ", ".join(others)]), f"FROM {first}", *rest]

    @property
    def inputs(self) -> list[tuple[str, str]]:
        return [(self.stored[name], _meaning(each)) for name, each in self.columns.functions.items()]

    @property
    def outputs(self) -> list[tuple[str, str]]:
        label = "the tags, as a JSON array" if self.fitted.is_multilabel else "the label"
        shown = [("prediction", label)]
        for names, noun in ((self.chances, "probability"), (self.scores, "score")):
            if names:
                shown.append(
                    (names[0] + ", ..." * (len(names) > 1), f"each {noun}" if names[1:] else f"the {noun}")
                )
        return [*shown, ("*", "the table's own columns")]


def _meaning(function: Any) -> str:
    if isinstance(function, Lookup):
        return "a category"
    return "a date or timestamp, or ISO 8601 text" if function.is_date else number_meaning(function)
