"""Running a NumPy formula on a stand-in, so that each export spells it and none restates it."""

from collections.abc import Callable
from typing import Any

from numpy.lib.mixins import NDArrayOperatorsMixin

from hingeline.features.tables.quantities import PARTS
from hingeline.model.folded.functions import Term

# Takes a NumPy function's name, or "float", and its operands, which are numbers or earlier results.
Spell = Callable[..., str]


class _StandIn(NDArrayOperatorsMixin):
    def __init__(self, spelt: str, spell: Spell) -> None:
        self.spelt, self._spell = spelt, spell

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any) -> Any:
        if ufunc.__name__ == "remainder":  # those of SQL and ONNX take the sign of the dividend
            dividend, divisor = operands
            whole = _StandIn(self._spell("floor", (dividend / divisor).spelt), self._spell)
            return dividend - divisor * whole
        spelt = [each.spelt if isinstance(each, _StandIn) else float(each) for each in operands]
        return _StandIn(self._spell(ufunc.__name__, *spelt), self._spell)

    def astype(self, _: type[float]) -> "_StandIn":
        return _StandIn(self._spell("float", self.spelt), self._spell)


def spelt_part(term: Term, value: str, spell: Spell) -> str:
    """The term's function of the `value`, before its weights."""
    formula: Any = PARTS[term.part]
    return formula(_StandIn(value, spell), term.size).spelt
