"""Compiles a call from compiled code to a method of a Python object."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

TypedValue = tuple[Any, Any]
"""A numba type and an LLVM value. A `StringLiteral` needs no value."""


def emit_callback(
    context: Any,
    builder: Any,
    receiver: TypedValue,
    name: str,
    arguments: Sequence[TypedValue],
    result_type: Any = types.none,
) -> Any:
    """Call `receiver._call_interpreted(name, *arguments)` under the GIL, and propagate any exception."""
    python = context.get_python_api(builder)
    gil_state = python.gil_ensure()

    def emit_error_return(is_error: Any) -> None:
        with cgutils.if_unlikely(builder, is_error):
            python.gil_release(gil_state)
            context.call_conv.return_exc(builder)

    objects = [
        _convert_to_object(python, *argument)
        for argument in (receiver, (types.StringLiteral(name), None), *arguments)
    ]
    returned = python.call_method(objects[0], "_call_interpreted", objects[1:])
    for argument in objects:
        python.decref(argument)
    emit_error_return(cgutils.is_null(builder, returned))
    result = python.to_native_value(result_type, returned)
    python.decref(returned)
    emit_error_return(result.is_error)
    python.gil_release(gil_state)
    return result.value


def call_c_function(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _convert_to_object(python: Any, numba_type: Any, value: Any) -> Any:
    """Return a new reference."""
    if isinstance(numba_type, types.StringLiteral):
        text = python.context.insert_const_string(python.module, numba_type.literal_value)
        return call_c_function(python.builder, "PyUnicode_InternFromString", python.pyobj, text)
    if numba_type == types.pyobject:
        python.incref(value)
        return value
    return python.from_native_value(numba_type, value)
