"""Processor hints. They change no result, and do nothing in Python."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from skewstream.fast.compiler.lowering import RecordType
from skewstream.fast.compiler.vector_type import call_llvm, register_primitive

_CACHE_LINE_BYTES = 64


def disable_if_conversion() -> None:
    """Keep the enclosing `if` a conditional jump, which the CPU can predict, instead of a select."""


def prefetch(item: Any) -> None:
    """Prefetch the record `item`, or both ends of the array `item`, into the CPU cache."""


def prefetch_at(array: Any, position: int) -> None:
    """Prefetch the item at the flat index `position` of `array`. Any position is safe."""


def _emit_empty_asm(builder: Any) -> None:
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


register_primitive(disable_if_conversion, types.none, (), _emit_empty_asm)
type_callable(prefetch)(lambda _context: lambda item: types.none)
type_callable(prefetch_at)(lambda _context: lambda array, position: types.none)


@lower_builtin(prefetch, types.Any)
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    [item_type] = signature.args
    [item] = arguments
    if isinstance(item_type, RecordType):
        addresses = [
            builder.gep(item, [cgutils.intp_t(offset)])
            for offset in range(0, item_type.cls._dtype.itemsize, _CACHE_LINE_BYTES)
        ]
    else:
        array = context.make_array(item_type)(context, builder, item)
        addresses = [array.data, builder.gep(array.data, [builder.sub(array.nitems, cgutils.intp_t(1))])]
    return _emit_prefetches(context, builder, addresses)


@lower_builtin(prefetch_at, types.Array, types.Integer)
def _lower_prefetch_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return _emit_prefetches(context, builder, [builder.gep(array.data, [arguments[1]])])


def _emit_prefetches(context: Any, builder: Any, addresses: list[Any]) -> Any:
    read_l1_data_flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
    for address in addresses:
        address = builder.bitcast(address, cgutils.voidptr_t)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), address, *read_l1_data_flags)
    return context.get_dummy_value()
