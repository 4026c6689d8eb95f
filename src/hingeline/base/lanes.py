"""A vector register as a Numba type.

A row of W holds a few dozen classes, too few for the compiler to vectorise a loop over them well. Kernels
work on `Lanes` instead: a fixed number of floats with the arithmetic of one. The number is the length of a
tuple, `width`, so that it is part of a kernel's signature and each width is compiled and cached apart.
"""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hingeline.base import vector_maths as maths
from hingeline.base.jit import bare_inline
from hingeline.base.vector_maths import INT

_CACHE_LINE = 64
_NARROW_WIDTHS, _FULL_WIDTH = (1, 4, 8), 16  # idle lanes cost as much as the others, in time and in cache


def width_for(n_columns: int) -> tuple[int, ...]:
    return (0,) * next((width for width in _NARROW_WIDTHS if n_columns <= width), _FULL_WIDTH)


@bare_inline
def registers_of(array: Any, width: Any) -> Any:
    """Where each starts, in a row that is padded for `width_for`. The compiler can see when there is one."""
    return range(0, array.shape[1] if len(width) == _FULL_WIDTH else len(width), len(width))


def unchecked(width: tuple[int, ...]) -> tuple[bool, ...]:
    """The same width, for a `load` that is known to end within its row."""
    return (True,) * len(width)


def aligned_zeros(n_rows: int, n_columns: int, dtype: Any) -> np.ndarray:
    """Zeros with columns padded to whole registers, none of which straddles two cache lines."""
    step = len(width_for(n_columns))
    return _aligned(np.zeros, (n_rows, -(-n_columns // step) * step), dtype)


def aligned_empty(shape: tuple[int, int], dtype: Any) -> np.ndarray:
    return _aligned(np.empty, shape, dtype)


def _aligned(allocate: Callable[..., np.ndarray], shape: tuple[int, int], dtype: Any) -> np.ndarray:
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    raw = allocate(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


@cache
def register_bytes() -> int:
    """Of the processor that kernels are compiled for. ARM's are half as wide, but twice as many."""
    features = cpu_target.target_context.codegen().magic_tuple()[-1]
    return 64 if "+avx512f" in features else 32


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count)
        )


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    return maths.splat(builder, context.cast(builder, value, kind, lanes.dtype), lanes.count)


def _place(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, Any]:
    """The address of array[row, column], and how many values are left in that row."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[i], kinds[i], types.intp) for i in (1, 2))
    n_columns = builder.extract_value(array.shape, 1)
    address = builder.gep(array.data, [builder.add(builder.mul(row, n_columns), column)])
    return address, builder.sub(n_columns, column)


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any, width: Any) -> Any:
    """array[row, column : column + width] of a C-ordered array. Lanes past the row's end are 0."""
    lanes = Lanes(array.dtype, width.count)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, room = _place(context, builder, signature.args, values)
        room = room.type(width.count) if width.dtype == types.boolean else room
        return maths.read(builder, address, room, context.get_value_type(lanes))

    return (lanes(array, row, column, width), generate) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """The inverse of `load`. Lanes past the row's end are dropped."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        maths.write(builder, *_place(context, builder, signature.args, values), values[3])

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.void(array, row, column, lanes), generate) if fits else None


@intrinsic
def add_to(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """array[row, column : column + width] += lanes. Those past the row's end must be 0.

    They are added to the next row, as a masked store takes ten times as long on some processors.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, room = _place(context, builder, signature.args, values)
        opened = context.make_array(array)(context, builder, values[0])
        n_rows, n_columns = cgutils.unpack_tuple(builder, opened.shape)
        later = builder.sub(
            builder.sub(n_rows, context.cast(builder, values[1], row, types.intp)), n_rows.type(1)
        )
        room = builder.add(room, builder.mul(later, n_columns))
        held = maths.read(builder, address, room, values[3].type)
        maths.write(builder, address, room, builder.fadd(held, values[3], flags=["contract"]))

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.void(array, row, column, lanes), generate) if fits else None


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching the value at this flat offset into the cache. An offset past the end is harmless."""
    return types.void(array, offset), partial(_prefetch, 1)


@intrinsic
def prefetch_lanes(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """The same for `width` values."""
    return types.void(array, offset, width), partial(_prefetch, width.count)


def _prefetch(count: int, context: Any, builder: Any, signature: Any, values: Any) -> None:
    array, offset = signature.args[0], context.cast(builder, values[1], signature.args[1], types.intp)
    start = builder.gep(context.make_array(array)(context, builder, values[0]).data, [offset])
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT, INT, INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for line in range(0, count * array.dtype.bitwidth // 8, _CACHE_LINE):
        address = builder.gep(builder.bitcast(start, cgutils.voidptr_t), [INT(line)])
        builder.call(function, [address, INT(0), INT(3), INT(1)])


@intrinsic
def zeros(_: Any, array: Any, width: Any) -> Any:
    """Lanes of 0, in the dtype of `array`."""
    lanes = Lanes(array.dtype, width.count)
    return lanes(array, width), lambda context, *_: ir.Constant(context.get_value_type(lanes), None)


@intrinsic
def converted(_: Any, lanes: Any, array: Any) -> Any:
    """To the dtype of `array`."""
    result = Lanes(array.dtype, lanes.count)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return maths.to_floats(builder, values[0], context.get_value_type(result))

    return result(lanes, array), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    return lanes.dtype(lanes), lambda _, builder, __, values: maths.reduced(builder, "fadd", values[0])


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    return lanes.dtype(lanes), lambda _, builder, __, values: maths.reduced(builder, "fmax", values[0])


@intrinsic
def exp(_: Any, lanes: Any) -> Any:
    """e^x for x ≤ 0. It is 0 well before it would be subnormal, and slow."""
    lowest = -40.0 if lanes.dtype.bitwidth == 32 else -300.0

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, vector = values[0], values[0].type
        in_range = builder.fcmp_ordered(">", x, maths.filled(vector, lowest))
        return builder.select(in_range, maths.exp(builder, x), vector(None))

    return lanes(lanes), generate


def _define(function: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    """Give `function` a meaning for two Lanes, or Lanes and a number."""

    @type_callable(function)
    def _(context: Any) -> Any:
        return lambda left, right: next((kind for kind in (left, right) if isinstance(kind, Lanes)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(_as_lanes(context, builder, *pair, signature.return_type) for pair in pairs))

    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(generate)


def higher(left: Any, right: Any) -> Any:
    """The larger in each lane."""


def lower(left: Any, right: Any) -> Any:
    """The smaller in each lane."""


def exceeds(left: Any, right: Any) -> Any:
    """1 in the lanes where left > right, else 0."""


for _plain, _in_place, _name in (
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
):
    for _function in (_plain, _in_place):
        _define(_function, lambda b, x, y, name=_name: getattr(b, name)(x, y, flags=["contract"]))  # type: ignore[misc]
_define(higher, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(lower, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define(exceeds, lambda b, x, y: b.uitofp(b.fcmp_ordered(">", x, y), x.type))
