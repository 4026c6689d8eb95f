"""A table model as `intercept + Σ f(value)`, with a function for each column and the weights folded in.

Each function takes typed values and gives a row of scores for each. It equals the matrix route but for that
route's rounding to float32.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hingeline.base.arrays import to_dense
from hingeline.errors import InputError
from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.quantities import NumberEncoder
from hingeline.fitted import Fitted
from hingeline.model.folded.functions import Function, Lookup, Quantity, Words

if TYPE_CHECKING:
    from hingeline.recipes.base import Recipe


@dataclass(frozen=True)
class Folded:
    intercept: np.ndarray  # (outputs,)
    functions: dict[str, Function]  # by the name of each column that the model needs, in the table's order


def fold(fitted: Fitted, recipe: "Recipe") -> Folded:
    if recipe.kind != "table":
        raise InputError(
            f"only a model of a table has a function for each column; this one reads {recipe.kind}"
        )
    table: Any = recipe
    ends = np.cumsum([width for _, width in table.spans])
    blocks = [fitted.coef[:, end - width : end].T for end, (_, width) in zip(ends, table.spans, strict=True)]
    placed = table.placed
    hats = dict(zip(table.curves, map(to_dense, blocks[len(placed) :]), strict=True))
    functions: dict[str, Function] = {}
    for (_, (name, _, encoder, _)), weights in zip(placed, blocks, strict=False):
        if isinstance(encoder, CategoryEncoder):
            functions[name] = Lookup.of(encoder, to_dense(weights))
        elif isinstance(encoder, NumberEncoder):
            functions[name] = Quantity.of(encoder, to_dense(weights), table.curves.get(name), hats.get(name))
        else:
            functions[name] = Words(encoder, weights)
    return Folded(fitted.intercept, functions)
