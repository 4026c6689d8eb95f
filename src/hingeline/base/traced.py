"""Compiles a function of arrays, written in the array API, into one vector loop over their rows.

The function is run once on stand-ins that emit an instruction for each operation, so the formula that NumPy
and the devices run is also the kernel. It may use the operations of `_Column` and `_Functions`, must treat
each row alone, and may branch only on arguments that are neither arrays nor floats.
"""

import hashlib
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hingeline.base import vector_maths as maths
from hingeline.base.jit import kernel

_REGISTER_BYTES = 64  # two of AVX2's, so that one long chain of operations hides the other's waits
_ARRAY, _FLOAT = "<array>", "<float>"
_FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[Any, ...]]] = {}


def by_rows(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
    """`function(*arguments)`, where each array has one value a row and the first sets the precision.

    Its results are columns, and after them sums over the rows, which come in float64.
    """
    layout = tuple(
        _ARRAY if isinstance(each, np.ndarray) else _FLOAT if isinstance(each, float) else each
        for each in arguments
    )
    arrays = [
        np.require(each.reshape(-1), requirements=("C", "W"))
        for each in arguments
        if isinstance(each, np.ndarray)
    ]
    floats = np.array([each for each in arguments if isinstance(each, float)], np.float64)
    run, n_columns, sum_shapes = _compiled(function, layout)
    columns, sums = np.empty((n_columns, len(arrays[0])), arrays[0].dtype), np.empty((len(sum_shapes), 1))
    run(tuple(arrays), floats, columns, sums)
    return *columns[:, :, None], *map(np.reshape, sums, sum_shapes)


@cache
def _compiled(
    function: Callable[..., Any], layout: tuple[Any, ...]
) -> tuple[Any, int, list[tuple[int, ...]]]:
    """The kernel, its count of columns and its sums' shapes. The key tells cached kernels apart."""
    key = hashlib.sha256(pickle.dumps((function, layout))).hexdigest()
    _FUNCTIONS[key] = function, layout

    def traced(arrays: Any, floats: Any, columns: Any, sums: Any) -> None:
        _loop(key, arrays, floats, columns, sums)

    scratch = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "counted").append_basic_block()
    one = _Column(ir.IRBuilder(scratch), maths.filled(ir.VectorType(ir.DoubleType(), 2), 1.0))
    results = function(*(one if each in (_ARRAY, _FLOAT) else each for each in layout))
    shapes = [result.shape for result in results if isinstance(result, _Sum)]
    return kernel(traced, exact=True, allocates=False), len(results) - len(shapes), shapes


@intrinsic(prefer_literal=True)
def _loop(_: Any, key: Any, arrays: Any, floats: Any, columns: Any, sums: Any) -> Any:
    function, layout = _FUNCTIONS[key.literal_value]
    count = _REGISTER_BYTES * 8 // columns.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def opened(kind: Any, value: Any) -> Any:
            return context.make_array(kind)(context, builder, value)

        def vector_of(kind: Any) -> Any:
            return ir.VectorType(context.get_data_type(kind.dtype), count)

        inputs = list(map(opened, arrays, cgutils.unpack_tuple(builder, values[1])))
        numbers, out, totals = map(opened, signature.args[2:], values[2:])
        vector, wide, n_rows = vector_of(columns), vector_of(sums), inputs[0].nitems
        index, running = n_rows.type, []
        with cgutils.for_range_slice(builder, index(0), n_rows, index(count)) as (row, _):
            room = builder.sub(n_rows, row)
            read = (
                maths.read(builder, builder.gep(array.data, [row]), room, vector_of(kind))
                for array, kind in zip(inputs, arrays, strict=True)
            )
            spread = (
                maths.splat(builder, builder.load(builder.gep(numbers.data, [index(place)])), count)
                for place in range(len(layout))
            )
            sources = {_ARRAY: read, _FLOAT: spread}
            arguments = [
                _Column(builder, maths.to_floats(builder, next(sources[each]), vector))
                if each in sources
                else each
                for each in layout
            ]
            for place, result in enumerate(function(*arguments)):
                if isinstance(result, _Sum):
                    running.append(cgutils.alloca_once(builder, wide))
                    term = maths.to_floats(builder, result.terms.value, wide)
                    term = builder.select(maths.first_lanes(builder, room, count), term, wide(None))
                    builder.store(builder.fadd(builder.load(running[-1]), term), running[-1])
                else:
                    offset = builder.add(builder.mul(index(place), n_rows), row)
                    maths.write(builder, builder.gep(out.data, [offset]), room, result.value)
        for place, lanes in enumerate(running):
            total = maths.call(
                builder, "vector.reduce.fadd", wide, wide.element, [wide.element(0), builder.load(lanes)]
            )
            builder.store(total, builder.gep(totals.data, [index(place)]))

    return types.void(key, arrays, floats, columns, sums), generate


def _operator(instruction: str, *leading: str, reflected: bool = False) -> Any:
    def apply(self: "_Column", other: Any) -> "_Column":
        operands = self.value, self.beside(other).value
        emit = getattr(self.builder, instruction)
        return _Column(self.builder, emit(*leading, *(operands[::-1] if reflected else operands)))

    return apply


class _Column:
    """Stands for an array with one value a row: a vector of floats, or of truth values."""

    device = None

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    @property
    def dtype(self) -> Any:
        return np.dtype(f"f{maths.bits_of(self.value.type) // 8}")

    def beside(self, other: Any) -> "_Column":
        """`other`, which may be a number, as a column."""
        if isinstance(other, _Column):
            return other
        return _Column(self.builder, maths.filled(self.value.type, float(other)))

    def through(self, function: Callable[[Any, Any], Any]) -> "_Column":
        return _Column(self.builder, function(self.builder, self.value))

    def clip(self, floor: Any, ceiling: Any) -> "_Column":
        raised = self if floor is None else _Functions.maximum(self, floor)
        return raised if ceiling is None else _Functions.minimum(raised, ceiling)

    def traced_namespace(self) -> Any:
        return _Functions

    def __getitem__(self, _: Any) -> "_Column":
        """An index can only add or drop an axis of length 1."""
        return self

    def __bool__(self) -> bool:
        raise TypeError("a traced function cannot branch on a value")

    def __neg__(self) -> "_Column":
        return _Column(self.builder, self.builder.fneg(self.value))

    def __pow__(self, power: int) -> "_Column":
        return self if power == 1 else self * self ** (power - 1)

    def __matmul__(self, other: "_Column") -> "_Sum":
        return _Sum(self * other)

    __add__, __radd__ = _operator("fadd"), _operator("fadd")
    __mul__, __rmul__ = _operator("fmul"), _operator("fmul")
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", reflected=True)
    __lt__, __le__ = _operator("fcmp_ordered", "<"), _operator("fcmp_ordered", "<=")
    __gt__, __ge__ = _operator("fcmp_ordered", ">"), _operator("fcmp_ordered", ">=")
    __and__, __or__ = _operator("and_"), _operator("or_")


class _Sum(NamedTuple):
    terms: _Column
    shape: tuple[int, ...] = (1,)


class _Functions:
    """The part of the array API that a `_Column` has. As in NumPy, NaN passes through."""

    finfo = np.finfo

    @staticmethod
    def asarray(values: _Column, **_: Any) -> _Column:
        return values

    @staticmethod
    def astype(values: _Column, dtype: Any) -> _Column:
        vector = ir.VectorType(
            ir.FloatType() if dtype == np.float32 else ir.DoubleType(), values.value.type.count
        )
        return (
            values
            if values.value.type == vector
            else _Column(values.builder, values.builder.uitofp(values.value, vector))
        )

    @staticmethod
    def zeros_like(values: _Column) -> _Column:
        return values.beside(0)

    @staticmethod
    def sum(values: _Column | _Sum, axis: int | None = None) -> _Sum:
        return _Sum(values.terms if isinstance(values, _Sum) else values, () if axis is None else (1,))

    @staticmethod
    def where(condition: _Column, left: Any, right: Any) -> _Column:
        model = left if isinstance(left, _Column) else right
        chosen = model.builder.select(condition.value, model.beside(left).value, model.beside(right).value)
        return _Column(model.builder, chosen)

    @staticmethod
    def maximum(left: _Column, right: Any) -> _Column:
        return _Functions.where(left < right, right, left)

    @staticmethod
    def minimum(left: _Column, right: Any) -> _Column:
        return _Functions.where(left > right, right, left)

    @staticmethod
    def abs(values: _Column) -> _Column:
        return values.through(lambda builder, x: maths.call(builder, "fabs", x.type, x.type, [x]))

    @staticmethod
    def sqrt(values: _Column) -> _Column:
        return values.through(lambda builder, x: maths.call(builder, "sqrt", x.type, x.type, [x]))

    @staticmethod
    def exp(values: _Column) -> _Column:
        limit = float(-np.log(np.finfo(values.dtype).smallest_normal)) - 1
        return values.clip(-limit, limit).through(maths.exp)

    @staticmethod
    def log(values: _Column) -> _Column:
        return values.through(maths.log) + 0 * values

    @staticmethod
    def log1p(values: _Column) -> _Column:
        """The second term puts back what rounding took from the sum."""
        rounded = 1 + values
        return rounded.through(maths.log) + (values - (rounded - 1)) / rounded
