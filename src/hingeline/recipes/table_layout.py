"""Which columns of X each of a table's columns makes, and what they are called."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from hingeline.base.wording import counted
from hingeline.features.tables.curves import Curve, can_bend
from hingeline.features.tables.encoder import Encoder
from hingeline.features.tables.text import TextEncoder
from hingeline.features.text.joined import TextFeatures

LEFT_OUT = {
    "id": "ID, left out and echoed beside predictions",
    "ignore": "left out",
    "target": "target",
    "weights": "each row's weight",
    "groups": "each row's group, left out",
    "time": "each row's time, left out",
}
_DENSE_FEATURES_PER_COLUMN = 10  # past this, a sparse row is quicker to multiply


class ColumnRecipe(NamedTuple):
    name: str
    role: str  # one of ROLES or of LEFT_OUT
    encoder: Encoder | None = None
    echoed: bool = False

    @property
    def width(self) -> int:
        return self.encoder.width if self.encoder else 0


@dataclass
class TableLayout:
    columns: list[ColumnRecipe]
    curves: dict[str, Curve] = field(default_factory=dict)  # their hats follow all the columns' features

    @property
    def used(self) -> list[tuple[str, Encoder]]:
        return [(name, encoder) for name, _, encoder, _ in self.columns if encoder and encoder.width]

    @property
    def lines(self) -> dict[int, Any]:
        """The encoders of the columns that could have a curve, by their first column of X."""
        return {first: column.encoder for first, column in self.placed if can_bend(column.encoder)}

    def with_curves(self, curves: Mapping[int, Curve]) -> Self:
        return replace(self, curves={each.name: curves[at] for at, each in self.placed if at in curves})

    def only(self, names: Container[str]) -> Self:
        """The other columns are left out, so that a later table does not need them."""
        columns = [
            each._replace(role="ignore", encoder=None) if each.width and each.name not in names else each
            for each in self.columns
        ]
        return replace(
            self, columns=columns, curves={at: each for at, each in self.curves.items() if at in names}
        )

    @property
    def placed(self) -> list[tuple[int, ColumnRecipe]]:
        """The columns in use, each with its first column of X."""
        firsts = accumulate((column.width for column in self.columns), initial=0)
        return [(first, column) for first, column in zip(firsts, self.columns, strict=False) if column.width]

    @property
    def spans(self) -> list[tuple[str, int]]:
        """The columns of X in runs, each with the name of the table's column and its length."""
        hats = [(name, len(curve.knots)) for name, curve in self.curves.items()]
        return [(name, encoder.width) for name, encoder in self.used] + hats

    @property
    def has_dense_rows(self) -> bool:
        """But for the hats."""
        widths = [encoder.width for _, encoder in self.used]
        return sum(widths) <= max(64, _DENSE_FEATURES_PER_COLUMN * len(widths))

    @property
    def target(self) -> str | None:
        return next((column.name for column in self.columns if column.role == "target"), None)

    @property
    def n_features(self) -> int:
        return sum(width for _, width in self.spans)

    @cached_property
    def sole_text(self) -> TextFeatures | None:
        """If the model's one input is a text."""
        return self.texts.get(0) if len(self.used) == 1 else None

    @property
    def texts(self) -> dict[int, TextFeatures]:
        """By their first column of X."""
        return {
            at: each.encoder.features for at, each in self.placed if isinstance(each.encoder, TextEncoder)
        }

    def with_texts(self, texts: dict[int, TextFeatures]) -> Self:
        firsts = accumulate((column.width for column in self.columns), initial=0)
        columns = [
            column._replace(encoder=TextEncoder(texts[first])) if column.width and first in texts else column
            for first, column in zip(firsts, self.columns, strict=False)
        ]
        return replace(self, columns=columns)

    def readable(self) -> np.ndarray:
        shown = np.ones(self.n_features, bool)
        for first, features in self.texts.items():
            shown[first : first + features.n_features] = features.readable()
        return shown

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        spans, encoders = self.spans, dict[str, Any](self.used)
        starts = np.cumsum([0, *(width for _, width in spans)])
        names = []
        for index, owner in zip(columns, np.searchsorted(starts, columns, side="right") - 1, strict=True):
            name, within = spans[owner][0], int(index - starts[owner])
            if owner < len(encoders):
                names.append(encoders[name].feature_name(name, within))
            else:
                names.append(f"{name} near {encoders[name].written(self.curves[name].knots[within])}")
        return names

    def describe(self) -> list[str]:
        lines = []
        for name, role, encoder, _ in self.columns:
            if encoder is None:
                lines.append(f"{name}: {LEFT_OUT[role]}")
            elif encoder.width:
                curve = self.curves.get(name)
                bends = f", a curve with {counted(len(curve.knots), 'knot')}" if curve else ""
                lines.append(f"{name}: {role} {encoder.describe()}".rstrip() + bends)
            else:
                lines.append(f"{name}: left out, as its values never vary or never repeat")
        return lines
