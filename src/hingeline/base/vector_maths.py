"""Elementary functions of an LLVM vector of floats. LLVM's own would call the C library for each lane."""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

INT = ir.IntType(32)
# By precision: the bits of the mantissa, the exponent's bias, and the terms of each series that it needs.
_MANTISSA, _BIAS = {32: 23, 64: 52}, {32: 127, 64: 1023}
_EXP_TERMS, _LOG_TERMS = {32: 7, 64: 13}, {32: 5, 64: 11}


def splat(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, count), None), scalar, INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(INT, count), None))


def filled(vector: Any, value: float) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def call(builder: Any, name: str, vector: Any, result: Any, arguments: list[Any], suffix: str = "") -> Any:
    """Call the LLVM intrinsic that goes with this vector type."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}{suffix}"
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, arguments, fastmath=("reassoc", "nnan") if "reduce" in name else ())


def reduced(builder: Any, operation: str, values: Any) -> Any:
    """The "fadd" or "fmax" of all the lanes."""
    start = [values.type.element(-0.0)] if operation == "fadd" else []
    return call(builder, f"vector.reduce.{operation}", values.type, values.type.element, [*start, values])


def bits_of(vector: Any) -> int:
    return 32 if isinstance(vector.element, ir.FloatType) else 64


def exp(builder: Any, x: Any) -> Any:
    """2^n times a Taylor series. The result must be a normal number."""
    vector, bits = x.type, bits_of(x.type)
    # Adding this leaves the nearest whole number in the low bits: AVX2 cannot convert to 64-bit integers.
    shifter = filled(vector, 1.5 * 2.0 ** _MANTISSA[bits] + _BIAS[bits])
    n = call(builder, "rint", vector, vector, [builder.fmul(x, filled(vector, 1 / math.log(2)))])
    rest = call(builder, "fmuladd", vector, vector, [n, filled(vector, -math.log(2)), x])
    series = _polynomial(builder, rest, [1 / math.factorial(power) for power in range(_EXP_TERMS[bits])])
    exponent = builder.bitcast(builder.fadd(n, shifter), _integers(vector))
    scale = builder.shl(exponent, filled(exponent.type, _MANTISSA[bits]))
    return builder.fmul(series, builder.bitcast(scale, vector))


def log(builder: Any, x: Any) -> Any:
    """Of a positive normal number 2^n·m, with m near 1: log m = 2·artanh((m − 1)/(m + 1))."""
    vector, bits, integers = x.type, bits_of(x.type), _integers(x.type)
    mantissa, one = filled(integers, _MANTISSA[bits]), filled(vector, 1.0)
    raw = builder.bitcast(x, integers)
    n = builder.ashr(builder.sub(raw, builder.bitcast(filled(vector, 0.5**0.5), integers)), mantissa)
    m = builder.bitcast(builder.sub(raw, builder.shl(n, mantissa)), vector)
    ratio = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
    terms = [2 / (2 * power + 1) for power in range(_LOG_TERMS[bits])]
    rest = builder.fmul(ratio, _polynomial(builder, builder.fmul(ratio, ratio), terms))
    return call(
        builder, "fmuladd", vector, vector, [to_floats(builder, n, vector), filled(vector, math.log(2)), rest]
    )


def to_floats(builder: Any, values: Any, vector: Any) -> Any:
    """Floats of another precision, or integers that fit in 32 bits, as this type of vector."""
    if values.type == vector:
        return values
    if isinstance(values.type.element, ir.IntType):
        narrow = ir.VectorType(INT, vector.count)
        return builder.sitofp(values if values.type == narrow else builder.trunc(values, narrow), vector)
    return (builder.fptrunc if bits_of(vector) == 32 else builder.fpext)(values, vector)


def _integers(vector: Any) -> Any:
    return ir.VectorType(ir.IntType(bits_of(vector)), vector.count)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """By Estrin's scheme, whose products need not wait for each other as Horner's do."""
    terms = [filled(x.type, coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        joined = [call(builder, "fmuladd", x.type, x.type, [high, x, low]) for low, high in pairs]
        terms, x = joined + terms[2 * len(joined) :], builder.fmul(x, x)
    return terms[0]


def read(builder: Any, address: Any, room: Any, vector: Any) -> Any:
    """The vector at `address`, with 0 in the lanes past the first `room`."""
    address = builder.bitcast(address, vector.as_pointer())
    if vector.count == 1:
        return builder.load(address, align=4, typ=vector)
    # A masked load is one instruction on x86, but on ARM it is a test and a load for each lane.
    with builder.if_else(_is_whole(builder, room, vector), likely=True) as (plain, masked):
        with plain:
            whole, whole_block = builder.load(address, align=4, typ=vector), builder.block
        with masked:
            arguments = [address, INT(4), first_lanes(builder, room, vector.count), ir.Constant(vector, None)]
            part, part_block = call(builder, "masked.load", vector, vector, arguments, ".p0"), builder.block
    result = builder.phi(vector)
    result.add_incoming(whole, whole_block)
    result.add_incoming(part, part_block)
    return result


def write(builder: Any, address: Any, room: Any, values: Any) -> None:
    """The inverse of `read`."""
    vector, address = values.type, builder.bitcast(address, values.type.as_pointer())
    with builder.if_else(_is_whole(builder, room, vector), likely=True) as (plain, masked):
        with plain:
            builder.store(values, address, align=4)
        with masked:
            arguments = [values, address, INT(4), first_lanes(builder, room, vector.count)]
            call(builder, "masked.store", vector, ir.VoidType(), arguments, ".p0")


def first_lanes(builder: Any, room: Any, count: int) -> Any:
    """A mask."""
    positions = ir.Constant(ir.VectorType(INT, count), list(range(count)))
    return builder.icmp_signed("<", positions, splat(builder, builder.trunc(room, INT), count))


def _is_whole(builder: Any, room: Any, vector: Any) -> Any:
    return builder.icmp_signed(">=", room, room.type(vector.count)) if vector.count > 1 else cgutils.true_bit
