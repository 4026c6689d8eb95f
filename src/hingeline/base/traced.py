"""Compiles a function of arrays, written in the array API, into one vector loop over their rows.

The function is run once on stand-ins that emit an instruction for each operation, so the formula that NumPy
and the devices run is also the kernel. It may use the operations of `stand_ins.py`, must treat each row
alone, and may branch only on arguments that are neither arrays nor floats.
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
from hingeline.base.stand_ins import Functions, StandIn, Sum

_REGISTER_BYTES = 64  # two of AVX2's, so that one long chain of operations hides the other's waits
_FEWEST_LANES = 4
_NARROW, _WIDE, _FLOAT = "<a value for each row>", "<for each row and column>", "<float>"


class _Trace(NamedTuple):
    function: Callable[..., Any]
    layout: tuple[Any, ...]  # the arguments, with a mark in place of each array and float
    lanes: int  # for a row's columns, so that one kernel serves many counts of them; 0 for one column


class _Results(NamedTuple):
    are_wide: list[bool]  # of the arrays
    sums: list[tuple[bool, bool]]  # whether each is wide, and whether it is a scalar


_TRACES: dict[str, _Trace] = {}


def by_rows(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
    """`function(*arguments)`. An array has a value for each row, or is shaped like the first.

    The first sets the precision. The results are such arrays, and then sums over the rows in float64.
    """
    (n_rows, n_columns), dtype = arguments[0].shape, arguments[0].dtype
    layout, arrays, floats = [], [], []
    for each in arguments:
        if isinstance(each, np.ndarray):
            arrays.append(each.ravel() if each.flags.writeable else each.flatten())  # one signature
            each = _WIDE if each.size > n_rows else _NARROW
        elif isinstance(each, float):
            floats.append(each)
            each = _FLOAT
        layout.append(each)
    lanes = max(_FEWEST_LANES, 1 << (n_columns - 1).bit_length()) if n_columns > 1 else 0
    run, results = _compiled(function, tuple(layout), lanes)
    outputs = tuple([np.empty((n_rows, n_columns if is_wide else 1), dtype) for is_wide in results.are_wide])
    sums = np.empty((len(results.sums), lanes or 1))
    run(tuple(arrays), np.array(floats, np.float64), outputs, sums, n_rows, n_columns)
    return *outputs, *[
        total[0] if is_scalar else total[: n_columns if is_wide else 1]
        for total, (is_wide, is_scalar) in zip(sums, results.sums, strict=True)
    ]


@cache
def _compiled(function: Callable[..., Any], layout: tuple[Any, ...], lanes: int) -> tuple[Any, _Results]:
    """The key tells cached kernels apart."""
    key = hashlib.sha256(pickle.dumps(trace := _Trace(function, layout, lanes))).hexdigest()
    _TRACES[key] = trace

    def traced(arrays: Any, floats: Any, outputs: Any, sums: Any, n_rows: int, n_columns: int) -> None:
        _loop(key, arrays, floats, outputs, sums, n_rows, n_columns)

    return kernel(traced, exact=True, allocates=False), _results_of(trace)


def _results_of(trace: _Trace) -> _Results:
    """From a run whose instructions are thrown away."""
    scratch = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "counted").append_basic_block()
    builder, wide, narrow = ir.IRBuilder(scratch), *_vectors(trace, ir.DoubleType())
    functions = Functions(builder, wide, _columns_mask(builder, trace, ir.IntType(64)(0)))
    vectors = {_WIDE: wide, _NARROW: narrow, _FLOAT: narrow}
    results = trace.function(
        *(StandIn(functions, vectors[each](None)) if each in vectors else each for each in trace.layout)
    )
    return _Results(
        [each.is_wide for each in results if isinstance(each, StandIn)],
        [(each.terms.is_wide, each.is_scalar) for each in results if isinstance(each, Sum)],
    )


def _vectors(trace: _Trace, element: Any) -> tuple[Any, Any]:
    """The types that stand for wide arrays and for narrow ones."""
    if trace.lanes:
        return ir.VectorType(element, trace.lanes), ir.VectorType(element, 1)
    vector = ir.VectorType(element, 8 * _REGISTER_BYTES // maths.bits_of(ir.VectorType(element, 1)))
    return vector, vector


def _columns_mask(builder: Any, trace: _Trace, n_columns: Any) -> Any:
    return maths.first_lanes(builder, n_columns, trace.lanes) if trace.lanes else None


@intrinsic(prefer_literal=True)
def _loop(
    _: Any, key: Any, arrays: Any, floats: Any, outputs: Any, sums: Any, rows: Any, columns: Any
) -> Any:
    trace = _TRACES[key.literal_value]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def opened(kind: Any, value: Any) -> Any:
            return context.make_array(kind)(context, builder, value)

        def place(array: Any, is_wide: bool) -> tuple[Any, Any]:
            """A wide row's vector runs on into the next rows, as a masked store can be slow."""
            offset = builder.mul(row, n_columns) if is_wide else row
            return builder.gep(array.data, [offset]), builder.sub(array.nitems, offset)

        def argument(mark: Any) -> Any:
            if mark == _FLOAT:
                value = maths.splat(builder, next(numbers), narrow.count)
            elif mark in (_WIDE, _NARROW):
                array, count = next(inputs), (wide if mark == _WIDE else narrow).count
                value = maths.read(
                    builder, *place(array, mark == _WIDE), ir.VectorType(array.data.type.pointee, count)
                )
            else:
                return mark
            return StandIn(functions, maths.to_floats(builder, value, wide if mark == _WIDE else narrow))

        inputs = iter(list(map(opened, arrays, cgutils.unpack_tuple(builder, values[1]))))
        targets = iter(list(map(opened, outputs, cgutils.unpack_tuple(builder, values[3]))))
        held, totals, (n_rows, n_columns) = opened(floats, values[2]), opened(sums, values[4]), values[5:]
        index, running = n_rows.type, []
        numbers = (builder.load(builder.gep(held.data, [index(at)])) for at in range(len(trace.layout)))
        wide, narrow = _vectors(trace, context.get_data_type(arrays[0].dtype))
        functions = Functions(builder, wide, _columns_mask(builder, trace, n_columns))
        with cgutils.for_range_slice(builder, index(0), n_rows, index(narrow.count)) as (row, _):
            for result in trace.function(*map(argument, trace.layout)):
                if isinstance(result, StandIn):
                    maths.write(builder, *place(next(targets), result.is_wide), result.value)
                    continue
                doubles = ir.VectorType(ir.DoubleType(), result.terms.value.type.count)
                term = maths.to_floats(builder, result.terms.value, doubles)
                if not trace.lanes:
                    is_row = maths.first_lanes(builder, builder.sub(n_rows, row), doubles.count)
                    term = builder.select(is_row, term, doubles(None))
                running.append(cgutils.alloca_once(builder, doubles))
                builder.store(builder.fadd(builder.load(running[-1]), term), running[-1])
        for at, lanes in enumerate(map(builder.load, running)):
            total = lanes if trace.lanes else maths.reduced(builder, "fadd", lanes)
            address = builder.gep(totals.data, [index(at * (trace.lanes or 1))])
            builder.store(total, builder.bitcast(address, total.type.as_pointer()), align=8)

    return types.void(key, arrays, floats, outputs, sums, rows, columns), generate
