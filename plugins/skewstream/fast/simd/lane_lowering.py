"""The LLVM implementations of the primitives in `skewstream.fast.lanes`."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from skewstream.fast.compiler.bounds import emit_bounds_check
from skewstream.fast.compiler.vector_type import (
    BITS,
    DOUBLES,
    LANES,
    WORDS,
    call_llvm,
    define_primitive,
    emit_broadcast,
    emit_store_fence,
    lanes_type,
    make_span_check,
    mask_type,
)

ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, LANES)


def _get_vector_pointer(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), DOUBLES.as_pointer())


def _shuffle_lanes(builder: Any, first: Any, second: Any, source: Callable[[int], int]) -> Any:
    """Set each lane to lane `source(lane)` of the concatenation of `first` and `second`."""
    return builder.shuffle_vector(first, second, _INDICES([source(lane) for lane in range(LANES)]))


def _shuffle_by_width(builder: Any, values: Any, width: Any, source: Callable[[int, int], int]) -> Any:
    """Select one shuffle per `width` below `LANES`, since a shuffle's pattern must be a constant."""
    result = values
    for case in (1, 2, 4):
        pattern = _INDICES([source(lane, case) for lane in range(LANES)])
        shuffled = builder.shuffle_vector(values, values, pattern)
        result = builder.select(builder.icmp_signed("==", width, width.type(case)), shuffled, result)
    return result


@define_primitive(lanes_type, lanes_type)
def emit_splat(_builder: Any, values: Any) -> Any:
    """Return `values`: a scalar passed for a `Lanes` operand has already been broadcast."""
    return values


@define_primitive(lanes_type, types.Array, types.Integer, check=make_span_check(LANES))
def emit_load(builder: Any, data: Any, start: Any) -> Any:
    return builder.load(_get_vector_pointer(builder, data, start), align=8)


@define_primitive(types.none, types.Array, types.Integer, lanes_type, check=make_span_check(LANES))
def emit_store(builder: Any, data: Any, start: Any, values: Any) -> None:
    builder.store(emit_store_fence(builder, values), _get_vector_pointer(builder, data, start), align=8)


def _load_gather_index(builder: Any, first: Any, lane: int) -> Any:
    word = WORDS.element
    return builder.and_(builder.load(builder.gep(first, [word(lane)])), word(2**32 - 1))


def _check_gather(context: Any, builder: Any, lengths: list[Any], values: list[Any]) -> None:
    _, indices, start = values
    emit_bounds_check(context, builder, start, lengths[1], LANES)
    for lane in range(LANES):
        index = _load_gather_index(builder, builder.gep(indices, [start]), lane)
        emit_bounds_check(context, builder, index, lengths[0])


@define_primitive(lanes_type, types.Array, types.Array, types.Integer, check=_check_gather)
def emit_gather(builder: Any, data: Any, indices: Any, start: Any) -> Any:
    values = DOUBLES(ir.Undefined)
    first = builder.gep(indices, [start])
    for lane in range(LANES):
        index = _load_gather_index(builder, first, lane)
        values = builder.insert_element(values, builder.load(builder.gep(data, [index])), _INDEX(lane))
    lane_indices = builder.load(builder.bitcast(first, WORDS.as_pointer()), align=8)
    return builder.select(
        builder.icmp_signed("<", lane_indices, WORDS(None)), DOUBLES([math.nan] * LANES), values
    )


@define_primitive(lanes_type, mask_type, lanes_type, lanes_type)
def emit_select(builder: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(mask, if_true, if_false)


@define_primitive(types.float64, lanes_type)
def emit_sum(builder: Any, values: Any) -> Any:
    zero = ir.DoubleType()(-0.0)
    return call_llvm(builder, f"vector.reduce.fadd.v{LANES}f64", zero.type, zero, values, flags=("reassoc",))


@define_primitive(lanes_type, lanes_type, lanes_type)
def emit_interleaved_sums(builder: Any, a: Any, b: Any) -> Any:
    interleaved = _shuffle_lanes(builder, a, b, lambda lane: lane + lane % 2 * LANES)
    sums = builder.fadd(
        interleaved, _shuffle_lanes(builder, a, b, lambda lane: (lane ^ 1) + lane % 2 * LANES)
    )
    sums = builder.fadd(sums, _shuffle_lanes(builder, sums, sums, lambda lane: lane ^ 2))
    return builder.fadd(sums, _shuffle_lanes(builder, sums, sums, lambda lane: lane ^ 4))


@define_primitive(lanes_type, lanes_type, types.Integer)
def emit_repeat(builder: Any, values: Any, width: Any) -> Any:
    return _shuffle_by_width(builder, values, width, operator.mod)


@define_primitive(lanes_type, lanes_type, types.Integer)
def emit_swap(builder: Any, values: Any, width: Any) -> Any:
    return _shuffle_by_width(builder, values, width, operator.xor)


@define_primitive(mask_type, types.Integer)
def emit_mask(builder: Any, bits: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, ir.IntType(LANES)), BITS)


@define_primitive(types.int64, mask_type)
def emit_true_count(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.ctpop(builder.bitcast(mask, ir.IntType(LANES))), ir.IntType(64))


@define_primitive(lanes_type, lanes_type)
def emit_sqrt(builder: Any, values: Any) -> Any:
    return call_llvm(builder, f"sqrt.v{LANES}f64", DOUBLES, values)


@define_primitive(lanes_type, lanes_type, types.UniTuple)
def emit_polynomial(builder: Any, values: Any, coefficients: Any) -> Any:
    """Use Estrin's scheme, whose dependency chain is shorter than Horner's."""
    terms = [
        emit_broadcast(builder, builder.extract_value(coefficients, i))
        for i in range(coefficients.type.count)
    ]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        paired = [call_llvm(builder, f"fmuladd.v{LANES}f64", DOUBLES, b, values, a) for a, b in pairs]
        terms = paired + terms[2 * len(paired) :]
        values = builder.fmul(values, values)
    return terms[0]


@define_primitive(lanes_type, lanes_type)
def emit_round(builder: Any, values: Any) -> Any:
    return call_llvm(builder, f"rint.v{LANES}f64", DOUBLES, values)


@define_primitive(lanes_type, lanes_type)
def emit_power_of_two(builder: Any, exponents: Any) -> Any:
    """Build the exponent bits. Adding 2**52 to a small integer puts it in the low bits of the float."""
    biased = builder.bitcast(builder.fadd(exponents, DOUBLES([2.0**52 + 1023] * LANES)), WORDS)
    return builder.bitcast(builder.shl(biased, WORDS([52] * LANES)), DOUBLES)


@define_primitive(lanes_type, lanes_type)
def emit_exponent(builder: Any, values: Any) -> Any:
    """Extract the exponent bits, by the inverse of `emit_power_of_two`."""
    biased = builder.add(builder.bitcast(values, WORDS), WORDS([(1023 << 52) - ROOT_HALF_BITS] * LANES))
    shifted = builder.or_(
        builder.lshr(biased, WORDS([52] * LANES)), builder.bitcast(DOUBLES([2.0**52] * LANES), WORDS)
    )
    return builder.fsub(builder.bitcast(shifted, DOUBLES), DOUBLES([2.0**52 + 1023] * LANES))


@define_primitive(lanes_type, lanes_type)
def emit_mantissa(builder: Any, values: Any) -> Any:
    bits = builder.bitcast(values, WORDS)
    excess = builder.and_(builder.sub(bits, WORDS([ROOT_HALF_BITS] * LANES)), WORDS([-(2**52)] * LANES))
    return builder.bitcast(builder.sub(bits, excess), DOUBLES)
