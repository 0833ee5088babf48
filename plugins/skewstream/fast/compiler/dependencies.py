"""Finds everything that determines a function's machine code, whose fingerprint is the cache key.

numba compiles objects in memory, not files, and freezes each global as a constant. So this module traverses
objects: the globals that a function reads, the functions that it calls, and the attributes of modules and
structs whose names it uses. Each value is digested by `fingerprint`. An object that cannot be traversed is
identified as in a run's key: by the source of its package and of that package's imports.
"""

import enum
import sys
from collections import deque
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from numba.core.typing.templates import Signature, builtin_registry

from platform_core.fingerprints.digests import (
    compute_fingerprint,
    find_global_names,
    get_file_digest,
    is_importable,
)
from platform_core.fingerprints.module_versions import cache_package_versions, has_edits_since_import

_TOOLCHAIN_SUBPACKAGES = ("compiler", "simd")
_TOOLCHAIN_FILES = sorted(
    path for name in _TOOLCHAIN_SUBPACKAGES for path in (Path(__file__).parents[1] / name).glob("*.py")
)
_TOOLCHAIN = compute_fingerprint(
    [get_file_digest(path) for path in _TOOLCHAIN_FILES],
    get_file_digest(Path(__file__).parents[1] / "jit.py"),
    (numba.__version__, llvmlite.__version__, np.__version__, sys.version),
)
_TOOLCHAIN_PACKAGES = sys.stdlib_module_names | {"numba", "llvmlite", "numpy"}
_first_digests: dict[tuple[object, str], str] = {}
"""By owner and name, the digest of each value when this process first needed code that reads it."""


class _CodeSummary(NamedTuple):
    digest: str
    global_names: list[str]
    used_names: set[str]
    """Its globals, attributes and string constants, any of which may name an attribute."""


@cache
def _summarize_code(code: CodeType) -> _CodeSummary:
    used_names = {*code.co_names, *(constant for constant in code.co_consts if isinstance(constant, str))}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            used_names |= _summarize_code(constant).used_names
    return _CodeSummary(
        compute_fingerprint(code), sorted({name for _, name in find_global_names(code)}), used_names
    )


@cache
def _digest_layout(cls: Any) -> str:
    fields = [
        (name, type(field).__name__, str(getattr(field, "item", "")), getattr(field, "is_lanes", False))
        for name, field in cls._fields.items()
    ]
    return compute_fingerprint(str(cls.__mro__), str(cls._dtype), fields)


def _is_toolchain_module(name: object) -> bool:
    """Return whether `_TOOLCHAIN` already covers the module `name`."""
    return str(name).partition(".")[0] in _TOOLCHAIN_PACKAGES or str(name).startswith(
        tuple(f"skewstream.fast.{subpackage}." for subpackage in _TOOLCHAIN_SUBPACKAGES)
    )


@cache
def _get_plugin_overload(template: Any) -> tuple[str, FunctionType] | None:
    """Return the implemented name and the function of `template`, if it is a plugin's numba `overload`."""
    function = getattr(template, "_overload_func", None)
    module = getattr(function, "__module__", None)
    if function and module and not module.startswith(("numba.", "skewstream.fast.")):
        return getattr(template, "_attr", None) or getattr(template.key, "__name__", ""), function
    return None


class Dependencies:
    """The dependencies of `dispatcher` for `signature`. Bounds-checked code also embeds source locations."""

    def __init__(self, dispatcher: Any, signature: Any, include_locations: bool) -> None:
        function = dispatcher.py_func
        self.is_importable = function.__module__ in sys.modules and function.__module__ != "__main__"
        """Whether another process can find the function's module and each struct class by name."""
        self.has_changed = False
        """Whether a callee in this process may have been compiled from other values than those in the key."""
        self.methods: list[Any] = []
        """The record methods that the function may call, in breadth-first order."""
        self._include_locations = include_locations
        self._parts: list[object] = []
        self._visited: dict[int, tuple[int, object]] = {}
        self._pending_functions: deque[FunctionType] = deque()
        self._namespaces: list[tuple[Any, set[str]]] = []
        """Each module and struct class, with the names that have been looked up in it."""
        self._used_names = {"__len__", "__getitem__"}
        with cache_package_versions():
            self._parts.append(self._describe_value((dispatcher, signature)))
            self._traverse_dependencies()

    def compute_key(self) -> str:
        return compute_fingerprint(_TOOLCHAIN, repr(self._parts))

    def _traverse_dependencies(self) -> None:
        templates = (*builtin_registry.functions, *builtin_registry.attributes)
        overloads = list(filter(None, map(_get_plugin_overload, templates)))
        while self._pending_functions:
            while self._pending_functions:
                self._visit_function(self._pending_functions.popleft())
            for namespace, followed_names in self._namespaces:  # it grows during the loop
                for name in sorted(self._used_names - followed_names):
                    self._visit_attribute(namespace, name)
                followed_names |= self._used_names
            self._parts += [
                self._describe_value(function) for name, function in overloads if name in self._used_names
            ]

    def _visit_function(self, function: FunctionType) -> None:
        code = function.__code__
        summary = _summarize_code(code)
        self._used_names |= summary.used_names
        self._parts.append(
            (sorted(getattr(function, "marks", ())), self._describe_value(function.__defaults__))
        )
        if self._include_locations:
            self._parts.append((code.co_filename, code.co_firstlineno, code.co_linetable))
        for name in summary.global_names:
            if name in function.__globals__:
                self._add_binding(function, name, function.__globals__[name])
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                self._add_binding(function, name, cell.cell_contents)

    def _visit_attribute(self, namespace: Any, name: str) -> None:
        if isinstance(namespace, ModuleType):
            if hasattr(namespace, name):
                self._add_binding(namespace, name, getattr(namespace, name))
        elif name in namespace._fields:
            if hasattr(item := getattr(namespace._fields[name], "item", None), "_dtype"):
                self._parts.append((name, self._describe_value(item)))
        elif name in namespace._methods:
            self.methods.append(namespace._methods[name])
            self._parts.append((name, self._describe_value(namespace._methods[name].get_dependencies())))

    def _add_binding(self, owner: object, name: str, value: object) -> None:
        digest = self._describe_value(value)
        self.has_changed |= _first_digests.setdefault((owner, name), digest) != digest
        # The visit order tells apart two closures that have one name and one code object.
        self._parts.append((name, digest, self._visited.get(id(value), (None,))[0]))

    def _describe_value(self, value: Any) -> str:
        """Return a description of `value` itself, and queue the objects that it refers to."""
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if type(value) is tuple:
            return f"({','.join(map(self._describe_value, value))})"
        if isinstance(value, Signature):
            return self._describe_value((value.return_type, value.args))
        if isinstance(value, numba.types.Type):
            return self._describe_type(value)
        if isinstance(value, ModuleType):
            if not _is_toolchain_module(value.__name__) and self._is_first_visit(value):
                self._namespaces.append((value, set()))
            return value.__name__
        if isinstance(value, type) and hasattr(value, "_is_struct"):
            if self._is_first_visit(value):
                self._namespaces.append((value, set()))
                self.is_importable &= is_importable(value)
            return _digest_layout(value)
        if isinstance(value, numba.core.dispatcher.Dispatcher):
            fixed_signatures = () if value._can_compile else value.nopython_signatures
            options = compute_fingerprint(
                sorted(value.targetoptions.items()), str(value.locals), str(fixed_signatures)
            )
            return self._describe_function(value.py_func) + options
        if isinstance(value, FunctionType) and hasattr(value, "marks"):
            return self._describe_function(value)
        if isinstance(value, FunctionType) and _is_toolchain_module(value.__module__):
            return f"{value.__module__}.{value.__qualname__}"
        return self._describe_opaque_value(value)

    def _describe_type(self, numba_type: Any) -> str:
        """Describe `numba_type`, including the types and struct classes in its key."""
        keys = numba_type.key if isinstance(numba_type.key, tuple) else (numba_type.key,)
        nested = tuple(key for key in keys if isinstance(key, numba.types.Type) or hasattr(key, "_is_struct"))
        return f"{numba_type}{self._describe_value(nested)}"

    def _describe_function(self, function: FunctionType) -> str:
        if self._is_first_visit(function):
            self._pending_functions.append(function)
            self._used_names.add(function.__name__)
        return f"{function.__module__}.{function.__qualname__} {_summarize_code(function.__code__).digest}"

    def _describe_opaque_value(self, value: Any) -> str:
        """Describe data, or code that was registered with numba other than by `skewstream.fast` or `njit`."""
        if isinstance(value, np.ndarray | np.generic):
            return compute_fingerprint(np.shape(value), str(value.dtype), value.tobytes())
        self.has_changed |= has_edits_since_import()
        function = getattr(value, "__wrapped__", value)
        if isinstance(function, FunctionType) and not _is_toolchain_module(function.__module__):
            return self._describe_function(function) + compute_fingerprint(value)
        return compute_fingerprint(value, list(value) if isinstance(value, enum.EnumType) else None)

    def _is_first_visit(self, value: object) -> bool:
        is_new = id(value) not in self._visited
        self._visited.setdefault(id(value), (len(self._visited), value))
        return is_new
