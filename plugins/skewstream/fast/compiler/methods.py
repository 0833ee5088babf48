"""Compiles record methods and the three kinds of call to them: direct, virtual and interpreted."""

import inspect
import typing
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import filelock
import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import signature
from numba.extending import lower_builtin, models, register_model

from platform_core.utils.timeout import suspend_timeout
from skewstream.fast.compiler.bounds import should_check_bounds
from skewstream.fast.compiler.callbacks import emit_callback
from skewstream.fast.compiler.diagnostics import StructError, add_location, make_typing_error
from skewstream.fast.compiler.layout import is_struct_class
from skewstream.fast.compiler.lowering import RecordType, emit_field_address
from skewstream.fast.compiler.pipeline import CalleeCompiler, ShortLoopCompiler
from skewstream.fast.compiler.vector_type import lanes_type
from skewstream.fast.jit import kernel

_SCALAR_TYPES = {None: types.none, float: types.float64, int: types.int64, bool: types.boolean}


def _to_numba_type(annotation: Any) -> Any:
    if annotation in _SCALAR_TYPES:
        return _SCALAR_TYPES[annotation]
    if hasattr(annotation, "_dtype"):
        return RecordType(annotation)
    ndim = 1
    if typing.get_origin(annotation) is typing.Annotated:
        annotation, ndim = typing.get_args(annotation)
    if ndim is lanes_type:
        return lanes_type
    [item] = typing.get_args(annotation)
    return types.Array(numba.from_dtype(np.dtype(item)), ndim, "C")


class _EntryPoint(typing.NamedTuple):
    address: int
    """For calls from compiled code."""
    function: Any
    """For calls from Python, if the method is an `@entry`."""


class RecordMethod:
    """A method of `owner`. `virtual_declaration` is the virtual method that it is or overrides, if any."""

    def __init__(self, owner: Any, function: Any, virtual_declaration: RecordMethod | None) -> None:
        self.owner = owner
        self.function = function
        self.name = function.__name__
        self.marks: set[str] = getattr(function, "marks", set())
        self.virtual_declaration = virtual_declaration or (self if "virtual" in self.marks else None)
        self._entry_points: dict[bool, _EntryPoint] = {}
        _methods_by_owner[owner, self.name] = self

    def __reduce__(self) -> Any:
        """Omit compiled code and addresses when a class from a notebook cell is pickled by value."""
        return _restore_method, (
            self.owner,
            self.function,
            None if self.virtual_declaration is self else self.virtual_declaration,
        )

    @cached_property
    def annotated_types(self) -> tuple[Any, tuple[Any, ...]]:
        """The types of the result and of the arguments after `self`."""
        function = (self.virtual_declaration or self).function
        hints = inspect.get_annotations(function, eval_str=True)
        names = list(inspect.signature(function).parameters)[1:]
        try:
            return _to_numba_type(hints.get("return")), tuple(_to_numba_type(hints[name]) for name in names)
        except KeyError, TypeError, ValueError:
            message = (
                f"Annotate each argument of {function.__qualname__}, and any result, as a float, int, bool, "
                "array or struct. A @virtual or @interpreted method needs that."
            )
            code = function.__code__
            raise StructError(add_location(message, code.co_filename, code.co_firstlineno)) from None

    @property
    def is_called_indirectly(self) -> bool:
        """Whether callers depend only on the method's annotations, and not on its body."""
        return bool(self.virtual_declaration) or "interpreted" in self.marks

    def get_dependencies(self) -> tuple[Any, ...]:
        """Return the objects that determine the code of a call to this method, for the cache key."""
        if not self.is_called_indirectly:
            return self.owner, self.dispatcher
        try:
            return self.owner, bool(self.virtual_declaration), self.annotated_types
        except StructError, NameError:  # only Python can call it
            return ()

    @cached_property
    def dispatcher(self) -> Any:
        is_called_by_address = self.virtual_declaration or "entry" in self.marks
        return kernel(
            self.function,
            _nrt="entry" not in self.marks,  # skip reference counting of arrays from Python
            pipeline_class=ShortLoopCompiler if is_called_by_address else CalleeCompiler,
            no_cpython_wrapper="entry" not in self.marks,
            forceinline="inlined" in self.marks,
        )

    def compile_overload(self, arguments: tuple[Any, ...], result: Any = None) -> Any:
        arguments = (RecordType(self.owner), *arguments)
        dispatcher = self.dispatcher.select_variant()
        if arguments not in dispatcher.overloads:
            dispatcher.compile(arguments if result is None else signature(result, *arguments))
        return dispatcher.overloads[arguments]

    def get_entry_point(self, blocking: bool = True) -> _EntryPoint:
        """Compile for the annotations, under a lock so that other processes wait for the cached code.

        Unless `blocking`, raise `filelock.Timeout` if another process holds the lock.
        """
        is_checked = should_check_bounds()
        if is_checked not in self._entry_points:
            result, arguments = self.annotated_types
            self._check_argument_count(len(arguments))
            with suspend_timeout(), self.dispatcher.select_variant().lock_cache(blocking):
                compile_result = self.compile_overload(arguments, result)
            address = compile_result.library.get_pointer_to_function(compile_result.fndesc.llvm_func_name)
            self._entry_points[is_checked] = _EntryPoint(int(address), compile_result.entry_point)
        return self._entry_points[is_checked]

    @suspend_timeout()
    def wait_for_entry_point(self) -> _EntryPoint:
        """Compile this method's callees, deepest first, until the process that holds its lock has finished.

        That process loads them from the cache. A callee's annotations predict its argument types, and a wrong
        prediction wastes only time that this process would have spent waiting.
        """
        result, arguments = self.annotated_types
        own_signature = signature(result, RecordType(self.owner), *arguments)
        for callee in reversed(self.dispatcher.select_variant().list_pending_callees(own_signature)):
            with suppress(filelock.Timeout):
                return self.get_entry_point(blocking=False)
            if not callee.is_called_indirectly:
                # The lock holder reports an error in a callee that it needs.
                with suppress(Exception), callee.dispatcher.select_variant().lock_cache(blocking=False):
                    callee.compile_overload(callee.annotated_types[1])
        return self.get_entry_point()

    def _check_argument_count(self, expected: int) -> None:
        code = self.function.__code__
        if self.virtual_declaration and code.co_argcount != 1 + expected:
            names = ", ".join(inspect.signature(self.virtual_declaration.function).parameters)
            message = f"{self.function.__qualname__} must take the arguments ({names})."
            raise StructError(add_location(message, code.co_filename, code.co_firstlineno))


def compile_virtual_methods(methods: Iterable[RecordMethod]) -> dict[str, int]:
    """Return the address of each virtual method in `methods`, by name.

    A method that another process is compiling is deferred, so that the processes divide the work.
    """
    addresses = {}
    locked_methods = []
    for method in methods:
        if method.virtual_declaration:
            try:
                addresses[method.name] = method.get_entry_point(blocking=False).address
            except filelock.Timeout:
                locked_methods.append(method)
    return addresses | {method.name: method.wait_for_entry_point().address for method in locked_methods}


_methods_by_owner: dict[tuple[Any, str], RecordMethod] = {}


def _restore_method(owner: Any, function: Any, virtual_declaration: RecordMethod | None) -> RecordMethod:
    return _methods_by_owner.get((owner, function.__name__)) or RecordMethod(
        owner, function, virtual_declaration
    )


class BoundMethodType(types.Callable):  # type: ignore[misc]
    def __init__(self, method: RecordMethod) -> None:
        self.method = method
        super().__init__(f"{method.owner.__qualname__}.{method.name}")

    @property
    def key(self) -> Any:
        return self.method

    def get_call_type(self, context: Any, argument_types: Any, keywords: Any) -> Any:
        method = self.method
        if keywords or len(argument_types) != method.function.__code__.co_argcount - 1:
            raise make_typing_error(f"Pass {self} each of its arguments, by position.")
        if method.is_called_indirectly:
            result, arguments = method.annotated_types
            if not all(map(context.can_convert, argument_types, arguments, strict=True)):
                raise make_typing_error(f"{self} takes {arguments}, not {argument_types}.")
            if not method.virtual_declaration and not all(
                map(_is_boxable, (RecordType(method.owner), *arguments))
            ):
                raise make_typing_error(
                    f"{self} is @interpreted, so it must belong to a struct and take only numbers "
                    "and structs. Pass an array through a field."
                )
        else:
            arguments = tuple(map(_generalise_type, argument_types))
            result = method.compile_overload(arguments).signature.return_type
        return signature(result, *arguments, recvr=self)

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, _signature: Any) -> Any:
        return BoundMethodType


def _generalise_type(argument_type: Any) -> Any:
    """Widen int32, as numba's arithmetic does, so that a callee is compiled once, as annotated."""
    plain_type = types.unliteral(argument_type)
    return types.int64 if plain_type == types.int32 else plain_type


def _is_boxable(numba_type: Any) -> bool:
    return numba_type in _SCALAR_TYPES.values() or is_struct_class(getattr(numba_type, "cls", None))


register_model(BoundMethodType)(models.OpaqueModel)


@lower_builtin(BoundMethodType, BoundMethodType, types.VarArg(types.Any))
def _lower_method_call(context: Any, builder: Any, call: Any, values: Any) -> Any:
    method = call.args[0].method
    call = signature(call.return_type, RecordType(method.owner), *call.args[1:])
    if method.virtual_declaration:
        return _call_virtual(context, builder, method, call, values)
    if "interpreted" in method.marks:
        return _call_python(context, builder, method, call, values)
    compile_result = method.compile_overload(call.args[1:])
    context.add_linking_libs([compile_result.library])
    return context.call_internal(builder, compile_result.fndesc, call, values)


def _call_virtual(context: Any, builder: Any, method: RecordMethod, call: Any, values: Any) -> Any:
    convention = context.call_conv
    pointer = convention.get_function_type(call.return_type, call.args).as_pointer()
    function = builder.load(emit_field_address(builder, method.owner, values[0], method.name, pointer))
    status, result = convention.call_function(builder, function, call.return_type, call.args, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


def _call_python(context: Any, builder: Any, method: RecordMethod, call: Any, values: Any) -> Any:
    receiver, *arguments = zip(call.args, values, strict=True)
    if call.return_type in _SCALAR_TYPES.values():
        return emit_callback(context, builder, receiver, method.name, arguments, call.return_type)
    arguments.insert(0, (types.StringLiteral(method.name), None))
    return emit_callback(context, builder, receiver, "_call_for_pointer", arguments, call.return_type)
