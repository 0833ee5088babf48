"""Bounds checks, and Python traceback entries for the compiled frames through which an error passes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.callconv import RETCODE_EXC

from platform_core.utils.bounds_checks import is_bounds_checking_enabled
from skewstream.fast.compiler.callbacks import call_c_function

_POINTER = cgutils.voidptr_t
_VOID = ir.VoidType()


def should_check_bounds() -> bool:
    return is_bounds_checking_enabled() or bool(numba.config.BOUNDSCHECK)


def emit_bounds_check(context: Any, builder: Any, index: Any, length: Any, width: int = 1) -> None:
    """In checked code, raise `IndexError` unless the `width` items from `index` on lie within `length`."""
    if not context.enable_boundscheck:
        return
    is_negative = builder.icmp_signed("<", index, index.type(0))
    is_past_end = builder.icmp_signed(">", index, builder.sub(length, length.type(width)))
    items = "index %lld is" if width == 1 else f"the {width} items from index %lld are"
    with cgutils.if_unlikely(builder, builder.or_(is_negative, is_past_end)):
        template = context.insert_const_string(builder.module, f"{items} out of bounds for length %lld")
        _call_shared_function(context, builder, _set_index_error, template, index, length)
        context.call_conv.return_exc(builder)


def emit_traceback_entry(context: Any, builder: Any, status_code: Any, function_name: str, loc: Any) -> None:
    """If `status_code` indicates a Python exception, add the source location `loc` to its traceback."""
    filename = context.insert_const_string(builder.module, loc.filename)
    name = context.insert_const_string(builder.module, function_name)
    line_number = cgutils.int32_t(loc.line)
    _call_shared_function(context, builder, _add_traceback_entry, status_code, filename, name, line_number)


def _call_shared_function(context: Any, builder: Any, emit: Callable[..., None], *arguments: Any) -> None:
    """Call a function whose body is `emit`, run under the GIL. It is emitted once, not at each call site."""
    signature = ir.FunctionType(_VOID, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"skewstream{emit.__name__}")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        function.attributes.add("cold")
        body = ir.IRBuilder(function.append_basic_block())
        python = context.get_python_api(body)
        gil_state = python.gil_ensure()
        emit(python, body, *function.args)
        python.gil_release(gil_state)
        body.ret_void()
    builder.call(function, arguments)


def _set_index_error(python: Any, _builder: Any, template: Any, index: Any, length: Any) -> None:
    python.err_format("PyExc_IndexError", template, index, length)


def _add_traceback_entry(python: Any, builder: Any, status_code: Any, *location: Any) -> None:
    call_c_api = partial(call_c_function, builder)
    with builder.if_then(builder.icmp_signed("==", status_code, RETCODE_EXC)):
        error = call_c_api("PyErr_GetRaisedException", _POINTER)
        code = call_c_api("PyCode_NewEmpty", _POINTER, *location)
        namespace = python.dict_new()
        thread = call_c_api("PyThreadState_Get", _POINTER)
        frame = call_c_api("PyFrame_New", _POINTER, thread, code, namespace, _POINTER(None))
        call_c_api("PyErr_SetRaisedException", _VOID, error)
        call_c_api("PyTraceBack_Here", cgutils.int32_t, frame)
        for reference in (frame, namespace, code):
            python.decref(reference)
