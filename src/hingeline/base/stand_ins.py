"""Stand-ins for arrays, which emit a vector instruction for each operation of the array API.

A vector's lanes are either several rows of one column, or one row's columns. In the second case an array
with one column is a vector of one lane, and lanes past the last column hold anything.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from hingeline.base import vector_maths as maths


def _operator(instruction: str, *leading: str, reflected: bool = False) -> Any:
    def apply(self: "StandIn", other: Any) -> "StandIn":
        operands = _alike(self, self.beside(other))
        emit = getattr(self.builder, instruction)
        return self.new(emit(*leading, *(operands[::-1] if reflected else operands)))

    return apply


class StandIn:
    """A vector of floats, or of truth values."""

    device, shape = None, (None,)

    def __init__(self, functions: "Functions", value: Any) -> None:
        self._functions, self.builder, self.value = functions, functions.builder, value

    @property
    def dtype(self) -> Any:
        return np.dtype(f"f{maths.bits_of(self.value.type) // 8}")

    @property
    def is_wide(self) -> bool:
        """Whether it has a value for each column."""
        return self._functions.is_column is not None and self.value.type.count > 1

    def new(self, value: Any) -> "StandIn":
        return StandIn(self._functions, value)

    def beside(self, other: Any) -> "StandIn":
        """`other`, which may be a number, as a stand-in."""
        return other if isinstance(other, StandIn) else self.new(maths.filled(self.value.type, float(other)))

    def through(self, function: Callable[[Any, Any], Any]) -> "StandIn":
        return self.new(function(self.builder, self.value))

    def clip(self, floor: Any, ceiling: Any) -> "StandIn":
        raised = self if floor is None else Functions.maximum(self, floor)
        return raised if ceiling is None else Functions.minimum(raised, ceiling)

    def traced_namespace(self) -> "Functions":
        return self._functions

    def __getitem__(self, index: Any) -> "StandIn":
        """An index can add or drop an axis of length 1, or pick a column in each row."""
        if not (isinstance(index, tuple) and isinstance(index[1], StandIn)):
            return self
        return self._functions.sum(Functions.where(self._is_at(index[1]), self, 0), axis=1)

    def __setitem__(self, index: Any, values: Any) -> None:
        self.value = Functions.where(self._is_at(index[1]), values, self).value

    def _is_at(self, columns: "StandIn") -> "StandIn":
        return self._functions.arange(0) == columns

    def __bool__(self) -> bool:
        raise TypeError("a traced function cannot branch on a value")

    def __neg__(self) -> "StandIn":
        return self.new(self.builder.fneg(self.value))

    def __pow__(self, power: int) -> "StandIn":
        return self if power == 1 else self * self ** (power - 1)

    def __matmul__(self, other: "StandIn") -> "Sum":
        return Sum(self * other)

    __add__, __radd__ = _operator("fadd"), _operator("fadd")
    __mul__, __rmul__ = _operator("fmul"), _operator("fmul")
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", reflected=True)
    __lt__, __le__ = _operator("fcmp_ordered", "<"), _operator("fcmp_ordered", "<=")
    __gt__, __ge__ = _operator("fcmp_ordered", ">"), _operator("fcmp_ordered", ">=")
    __eq__, __and__, __or__ = _operator("fcmp_ordered", "=="), _operator("and_"), _operator("or_")


def _alike(*operands: StandIn) -> list[Any]:
    """Their vectors, broadcast to as many lanes."""
    builder, count = operands[0].builder, max(each.value.type.count for each in operands)
    return [
        value
        if value.type.count == count
        else maths.splat(builder, builder.extract_element(value, maths.INT(0)), count)
        for value in (each.value for each in operands)
    ]


class Sum(NamedTuple):
    """Over the rows. It can only be a result."""

    terms: StandIn
    is_scalar: bool = False


class Functions:
    """The part of the array API that a `StandIn` has. As in NumPy, NaN passes through."""

    finfo = np.finfo

    def __init__(self, builder: Any, vector: Any, is_column: Any) -> None:
        """`is_column` is a mask of the lanes that hold a column, or None if lanes are rows."""
        self.builder, self._vector, self.is_column = builder, vector, is_column

    def arange(self, start: int | None, stop: int | None = None, **_: Any) -> Any:
        """Of the rows, for an index; or from `start` on, for the columns."""
        if start is None:
            return None
        step = self.is_column is not None
        return StandIn(self, self._vector([float(start + step * lane) for lane in range(self._vector.count)]))

    def sum(self, values: StandIn | Sum, axis: int | None = None, **_: Any) -> Any:
        if isinstance(values, Sum):
            return self.sum(values.terms)
        if axis == 0:
            return Sum(values)
        along_rows = self._reduced(values, "fadd", 0.0)
        return along_rows if axis == 1 else Sum(along_rows, is_scalar=True)

    def max(self, values: StandIn, axis: int, **_: Any) -> StandIn:
        """Along each row."""
        return self._reduced(values, "fmax", -np.inf)

    def _reduced(self, values: StandIn, operation: str, neutral: float) -> StandIn:
        if not values.is_wide:
            return values
        kept = self.where(values.new(self.is_column), values, neutral).value
        return values.new(maths.splat(self.builder, maths.reduced(self.builder, operation, kept), 1))

    @staticmethod
    def asarray(values: StandIn, **_: Any) -> StandIn:
        return values

    @staticmethod
    def astype(values: StandIn, dtype: Any) -> StandIn:
        kind = values.value.type
        vector = ir.VectorType(ir.FloatType() if dtype == np.float32 else ir.DoubleType(), kind.count)
        return values.new(values.value if kind == vector else values.builder.uitofp(values.value, vector))

    @staticmethod
    def zeros_like(values: StandIn) -> StandIn:
        return values.beside(0)

    @staticmethod
    def full_like(values: StandIn, number: float) -> StandIn:
        return values.beside(number)

    @staticmethod
    def where(condition: StandIn, left: Any, right: Any) -> StandIn:
        model = left if isinstance(left, StandIn) else right
        return model.new(model.builder.select(*_alike(condition, model.beside(left), model.beside(right))))

    @staticmethod
    def maximum(left: StandIn, right: Any) -> StandIn:
        return Functions.where(left < right, right, left)

    @staticmethod
    def minimum(left: StandIn, right: Any) -> StandIn:
        return Functions.where(left > right, right, left)

    @staticmethod
    def abs(values: StandIn) -> StandIn:
        return values.through(lambda builder, x: maths.call(builder, "fabs", x.type, x.type, [x]))

    @staticmethod
    def sqrt(values: StandIn) -> StandIn:
        return values.through(lambda builder, x: maths.call(builder, "sqrt", x.type, x.type, [x]))

    @staticmethod
    def exp(values: StandIn) -> StandIn:
        limit = float(-np.log(np.finfo(values.dtype).smallest_normal)) - 1
        return values.clip(-limit, limit).through(maths.exp)

    @staticmethod
    def log(values: StandIn) -> StandIn:
        return values.through(maths.log) + 0 * values

    @staticmethod
    def log1p(values: StandIn) -> StandIn:
        """The second term puts back what rounding took from the sum."""
        rounded = 1 + values
        return rounded.through(maths.log) + (values - (rounded - 1)) / rounded
