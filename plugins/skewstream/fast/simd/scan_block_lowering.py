"""The numba type of `ScanBlock`, and the LLVM code of the primitives in `scan_blocks` and `dense.blocks`."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from skewstream.fast.compiler.vector_type import (
    VectorType,
    call_llvm,
    define_primitive,
    emit_broadcast,
    make_span_check,
    register_primitive,
)

BLOCK_SIZE = 32
WORD_BITS = 32
_SINGLES = ir.VectorType(ir.FloatType(), BLOCK_SIZE)
_WORDS = ir.VectorType(ir.IntType(WORD_BITS), BLOCK_SIZE)


class _BlockType(VectorType):
    pass


_block_type = _BlockType("Block")


@register_model(_BlockType)
class _BlockModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, block_type: _BlockType) -> None:
        super().__init__(manager, block_type, _SINGLES)


register_primitive(
    operator.add, _block_type, (_block_type, _block_type), lambda b, x, y: b.fadd(x, y, flags=["contract"])
)
register_primitive(operator.sub, _block_type, (_block_type, _block_type), lambda b, x, y: b.fsub(x, y))
register_primitive(
    operator.mul, _block_type, (_block_type, _block_type), lambda b, x, y: b.fmul(x, y, flags=["contract"])
)
register_primitive(operator.truediv, _block_type, (_block_type, _block_type), lambda b, x, y: b.fdiv(x, y))
register_primitive(
    operator.getitem,
    types.float32,
    (_block_type, types.Integer),
    lambda b, *operands: b.extract_element(*operands),
    make_span_check(1),
)


def _get_vector_pointer(builder: Any, data: Any, start: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


@define_primitive(_block_type, types.Float)
def emit_block_broadcast(builder: Any, value: Any) -> Any:
    return emit_broadcast(builder, builder.fptrunc(value, _SINGLES.element), _SINGLES)


@define_primitive(_block_type, types.Array, types.Integer, check=make_span_check(BLOCK_SIZE))
def emit_load(builder: Any, data: Any, start: Any) -> Any:
    return builder.load(_get_vector_pointer(builder, data, start, _SINGLES), align=4)


@define_primitive(types.none, types.Array, types.Integer, _block_type, check=make_span_check(BLOCK_SIZE))
def emit_store(builder: Any, data: Any, start: Any, values: Any) -> None:
    builder.store(values, _get_vector_pointer(builder, data, start, _SINGLES), align=4)


@define_primitive(_block_type, _block_type, _block_type)
def emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


@define_primitive(_block_type, _block_type, _block_type)
def emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


@define_primitive(types.int64, types.Integer)
def emit_popcount(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@define_primitive(_block_type, types.Array, types.Integer, types.Integer, check=make_span_check(BLOCK_SIZE))
def emit_missing_bit_counts(builder: Any, data: Any, start: Any, query_bits: Any) -> Any:
    words = builder.load(_get_vector_pointer(builder, data, start, _WORDS), align=4)
    query_bits = emit_broadcast(builder, builder.trunc(query_bits, _WORDS.element), _WORDS)
    missing_bits = builder.and_(builder.xor(words, _WORDS([-1] * BLOCK_SIZE)), query_bits)
    return builder.sitofp(
        call_llvm(builder, f"ctpop.v{BLOCK_SIZE}i{WORD_BITS}", _WORDS, missing_bits), _SINGLES
    )


@define_primitive(types.int64, _block_type, _block_type)
def emit_less_equal(builder: Any, values: Any, bounds: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered("<=", values, bounds), ir.IntType(BLOCK_SIZE))
    return builder.zext(mask, ir.IntType(64))


@define_primitive(_block_type, _block_type)
def emit_absolute(builder: Any, values: Any) -> Any:
    return call_llvm(builder, f"fabs.v{BLOCK_SIZE}f32", _SINGLES, values)


@define_primitive(_block_type, _block_type)
def emit_sqrt(builder: Any, values: Any) -> Any:
    return call_llvm(builder, f"sqrt.v{BLOCK_SIZE}f32", _SINGLES, values)


@define_primitive(types.float32, _block_type)
def emit_sum(builder: Any, values: Any) -> Any:
    zero = _SINGLES.element(-0.0)
    name = f"vector.reduce.fadd.v{BLOCK_SIZE}f32"
    return call_llvm(builder, name, zero.type, zero, values, flags=("reassoc",))


@define_primitive(_block_type, _block_type, _block_type, _block_type)
def emit_keep_if_greater(builder: Any, values: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), values, _SINGLES(None))


@define_primitive(_block_type, _block_type, _block_type, _block_type)
def emit_keep_if_equal(builder: Any, values: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", a, b), values, _SINGLES(None))
