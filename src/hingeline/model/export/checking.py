"""Rows made from a model's recipe, and the comparison of an export's answers on them with the model's."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hingeline.base.arrays import to_dense
from hingeline.errors import InputError
from hingeline.model.export.inputs import spellings
from hingeline.model.folded.functions import Lookup
from hingeline.model.folded.pieces import Columns, Pieces
from hingeline.objective.decisions import predicted_indices, probabilities
from hingeline.readers.tables.cells import DURATION
from hingeline.readers.tables.table import SECONDS_A_DAY, Column, Table, arrow_numbers, arrow_strings
from hingeline.recipes.base import Examples

if TYPE_CHECKING:
    from hingeline.model import Model

TOLERANCE = 1e-5
_ROWS, _MOST_CELLS = (256, 4096), 1 << 21
_ROUNDING = 4 * float(np.finfo(np.float32).eps)
_DAYS = (-700_000, 2_900_000)  # within the years 1 to 9999
_NEW = "\N{REPLACEMENT CHARACTER}new value"


class Probe:
    """Each category's values and a new one, and each curve's knots, the points between and beyond, and gaps.

    `cells` has texts, numbers, or dates as seconds since 1970, by column; or, with no columns, the matrix.
    """

    def __init__(self, model: "Model", columns: Columns | None, float32: bool = False) -> None:
        self._fitted, self._rng = model.fitted, np.random.default_rng(0)
        self.cells: Any
        if columns is None or model.recipe.kind != "table":
            X = self._matrix().astype(np.float32 if float32 else float)
            self.cells = X if columns is None else dict(zip(columns.functions, X.T, strict=True))
            examples, rounding = Examples(X), _ROUNDING * float32
        else:
            self.cells = self._table(columns)
            typed = [_typed(name, self.cells[name], each) for name, each in columns.functions.items()]
            examples, rounding = model.read(Table("the check's rows", typed, is_typed=True)), _ROUNDING
        self._scores = model.scores(examples)
        # The model's own features are float32, and an export owes nothing to their rounding.
        sizes = abs(examples.X) @ abs(self._fitted.coef).T
        self._slack = 1e-9 + rounding * to_dense(sizes)
        for name, pieces in columns.functions.items() if columns else ():
            if isinstance(pieces, Pieces) and pieces.encoder and len(pieces.edges):
                values = np.nan_to_num(self.cells[name] / (SECONDS_A_DAY if pieces.is_date else 1))
                reach = np.abs(values.clip(*pieces.edges[[0, -1]]) - pieces.encoder.means[0])
                steep, at = np.abs(pieces.slopes), np.searchsorted(pieces.edges, values)
                self._slack += (
                    rounding * reach[:, None] * (steep[at] + steep[np.minimum(at + 1, len(steep) - 1)])
                )

    def _matrix(self) -> np.ndarray:
        """Each column has an equal say in the scores, and together they can outvote the intercept."""
        coef, intercept = self._fitted.coef, self._fitted.intercept
        sizes = np.asarray(abs(coef).sum(axis=0)).ravel() / len(intercept)
        n_rows = int(np.clip(_MOST_CELLS // len(sizes), 8, _ROWS[0]))
        spreads = np.geomspace(0.5, 3 + np.abs(intercept).max(), n_rows)[:, None] / np.sqrt(len(sizes))
        return spreads * self._rng.normal(size=(n_rows, len(sizes))) / np.where(sizes > 1e-30, sizes, 1)

    def _table(self, columns: Columns) -> dict[str, np.ndarray]:
        values = {name: self._values(each) for name, each in columns.functions.items()}
        most = min(max(map(len, values.values())), _MOST_CELLS // len(values))
        n_rows = int(np.clip(most, *_ROWS))
        return {
            name: self._rng.permutation(np.resize(self._rng.permutation(own), n_rows))
            for name, own in values.items()
        }

    def _values(self, function: Any) -> np.ndarray:
        if isinstance(function, Lookup):
            texts = [*spellings(function.encoder), _NEW, ""]
            return np.array(texts + [f" {text}  " + "\r\n" * text.isprintable() for text in texts], object)
        encoder = function.encoder
        usual = encoder.median + (encoder.scales or [1.0])[0] * self._rng.normal(size=32)
        # The far ends of a straight line would drown every other column.
        knots = function.edges[np.abs(function.edges - encoder.median) < 1e3 * np.ptp(usual)]
        values = np.r_[knots, (knots[1:] + knots[:-1]) / 2, knots[:1] - 1, knots[-1:] + 1, usual]
        if function.is_date:
            values = np.rint(values.clip(*_DAYS) * SECONDS_A_DAY)
        elif encoder.spelling.unit == DURATION:
            values = values.clip(0, 1e12).round(3)
        return np.r_[values, [0.0] * any(term.part == "zero" for term in function.terms), np.nan]

    def compare(self, predicted: np.ndarray, numbers: np.ndarray, engine: str) -> str:
        """`predicted` has positions among the classes, or 0/1 for each tag. `numbers` has the probabilities
        or, if there are none, the scores. The result tells how well they agree.
        """
        fitted, scores, slack = self._fitted, self._scores, self._slack.max(axis=1, keepdims=True)
        if fitted.sharpness is None:
            noun, expected, allowed = "scores", scores, slack
        elif fitted.is_multilabel:
            noun, expected = "probabilities", probabilities(scores, fitted)
            allowed = np.abs(probabilities(scores + slack, fitted) - probabilities(scores - slack, fitted))
        else:
            noun, expected, allowed = "probabilities", probabilities(scores, fitted), fitted.sharpness * slack
        gaps = np.abs(numbers - expected)
        is_wrong = self._mislabelled(predicted, slack) | ~(gaps <= TOLERANCE + allowed).all(axis=1)
        if is_wrong.any():
            raise InputError(
                f"the export differs from the model on {is_wrong.sum():,} of {len(scores):,} rows in "
                f"{engine} ({noun} by up to {gaps.max():.1e}), so it was not written"
            )
        return f"{len(scores):,} rows in {engine}: the same labels, and {noun} within {gaps.max():.0e}"

    def _mislabelled(self, predicted: np.ndarray, slack: np.ndarray) -> np.ndarray:
        """A tie within the rounding may fall either way."""
        fitted, scores = self._fitted, self._scores
        margins = scores - (0 if fitted.thresholds is None else fitted.thresholds)
        if fitted.is_multilabel:
            return ((predicted != (margins > 0)) & (np.abs(margins) > slack)).any(axis=1)
        if scores.shape[1] == 1:
            lead = np.abs(margins[:, 0])
        else:
            lead = scores.max(axis=1) - scores[np.arange(len(scores)), predicted]
        differs = predicted != predicted_indices(scores, fitted.thresholds)
        return (predicted < 0) | (differs & (lead > 2 * slack[:, 0]))


def _typed(name: str, cells: np.ndarray, function: Any) -> Column:
    if isinstance(function, Lookup):
        return Column(name, arrow_strings(cells.tolist()))
    unit = function.encoder.spelling.unit
    if function.is_date or unit == DURATION:
        ticks = pa.array(np.rint(np.nan_to_num(cells) * 1000).astype(np.int64), mask=np.isnan(cells))
        return Column(name, ticks.cast(pa.timestamp("ms") if function.is_date else pa.duration("ms")))
    if unit == "%":  # bare numbers might be refused as fractions
        written = [f"{cell:.17e}%" if cell == cell else "" for cell in cells.tolist()]
        return Column(name, arrow_strings(written))
    return Column(name, arrow_numbers(cells))
