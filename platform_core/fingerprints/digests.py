"""Digests of components and their code, so that an edit invalidates stored results."""

import copy
import copyreg
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from platform_core.component import Component
from platform_core.fingerprints.module_versions import (
    ModuleVersions,
    cache_package_versions,
    collect_module_versions,
    get_file_state,
)
from platform_core.utils.cancellation import raise_if_cancelled

# Attributes set by Python and pickle, which can differ between equivalent classes.
_IGNORED_CLASS_ATTRIBUTES = {
    *("__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__module__"),
    *("_declared", "_docstring"),  # derived by `Component.__init_subclass__`
}
_NAME_FLAG_BITS = {
    dis.opmap["LOAD_GLOBAL"]: 1,
    dis.opmap["LOAD_NAME"]: 0,
    dis.opmap["IMPORT_NAME"]: 2 if sys.version_info >= (3, 15) else 0,
}
"""By opcode, the number of flag bits below the index into `co_names` in the instruction's argument."""


def compute_fingerprint(*values: object) -> str:
    """Return a digest of `values`. For a component it covers the parameters and all referenced code."""
    return compute_fingerprint_and_versions(*values)[0]


def compute_fingerprint_and_versions(*values: object) -> tuple[str, ModuleVersions]:
    """Return the digest of `values`, and the versions of the modules that it covers."""
    encoder = _ObjectEncoder()
    text = encoder.encode_value(values)
    with cache_package_versions():
        versions = {
            name: version
            for module in encoder.modules
            for name, version in collect_module_versions(module).items()
        }
    return _hash_bytes(f"{text}{sorted(versions.items())}".encode()), versions


def is_function(value: object) -> bool:
    """Return whether `value` is a Python function or a decorator's wrapper of one."""
    return isinstance(value, FunctionType) or "__wrapped__" in getattr(value, "__dict__", {})


def is_importable(definition: Any) -> bool:
    """Return whether another process can import the class or function `definition` by its name."""
    module_name = str(definition.__module__)
    path = getattr(definition, "__qualname__", "").split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(module_name))
    return module_name != "__main__" and found is definition


def get_file_digest(path: Path) -> str:
    """Return the digest of the file at `path`, cached until the file changes."""
    return _hash_file_cached(path.absolute(), get_file_state(path))


@lru_cache(maxsize=8192)
def _hash_file_cached(path: Path, _state: tuple[int, ...]) -> str:
    return hash_file(path)


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of the file at `path`. The read can be cancelled."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while data := file.read(2**20):
            raise_if_cancelled()
            digest.update(data)
    return digest.hexdigest()


def _hash_bytes(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class _ObjectEncoder:
    """Encodes an object graph as a worker receives it: importable code by name, all else by value."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._seen: dict[int, tuple[object, str]] = {}  # references each object, so that its id is not reused

    def encode_value(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str) or isinstance(value, Path):
            return repr(value)
        if type(value) is tuple:
            return f"({','.join(map(self.encode_value, value))})"
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "<cycle>"
            self._seen[id(value)] = value, _hash_bytes(self.encode_value(self._get_parts(value)).encode())
        return self._seen[id(value)][1]

    def _get_parts(self, value: Any) -> object:
        if type(value) is list:
            return tuple(value)
        if type(value) in (dict, MappingProxyType):
            return "dict", *value.items()
        if type(value) in (set, frozenset):
            return "set", *sorted(map(self.encode_value, value))
        if type(value) is bytes:
            return "bytes", _hash_bytes(value)
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            return value.shape, str(value.dtype), _hash_bytes(np.ascontiguousarray(value).view(np.uint8).data)
        if isinstance(value, Component):
            return type(value), value.identity()
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, CodeType):
            signature = value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, signature
        if inspect.isclass(value):
            return self._get_class_parts(value)
        if is_function(value) and self._record_if_importable(value):
            return value.__module__, value.__qualname__
        if isinstance(value, FunctionType):
            return self._get_function_parts(value)
        return _get_object_parts(value)

    def _get_class_parts(self, cls: type) -> object:
        if self._record_if_importable(cls):
            return cls.__module__, cls.__qualname__, cls.__bases__
        members = sorted(item for item in vars(cls).items() if item[0] not in _IGNORED_CLASS_ATTRIBUTES)
        return cls.__qualname__, cls.__bases__, members

    def _get_function_parts(self, function: FunctionType) -> object:
        referenced_globals: dict[str, object] = {}
        for operation, name in find_global_names(function.__code__):
            if operation == "IMPORT_NAME":
                self.modules.add(name.partition(".")[0])
            elif name in function.__globals__:
                referenced_globals[name] = function.__globals__[name]
        closure_values = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                closure_values.append(cell.cell_contents)
        return (
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            closure_values,
            referenced_globals,
        )

    def _record_if_importable(self, definition: Any) -> bool:
        module_name = str(definition.__module__)
        if module_name == "__main__" or module_name not in sys.modules:
            return False
        self.modules.add(module_name)
        if inspect.isclass(definition) and module_name.partition(".")[0] in sys.stdlib_module_names:
            return not hasattr(definition, "__dataclass_fields__") and not issubclass(definition, Component)
        return is_importable(definition)


def _get_object_parts(value: Any) -> object:
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return value.func
    attributes = getattr(value, "__dict__", {})
    if "py_func" in attributes:  # a numba dispatcher: ignore the signatures compiled so far
        return attributes["py_func"], attributes.get("targetoptions", {}).get("fastmath")
    cached_names = [name for name in attributes if _is_cached_property(type(value), name)]
    if isinstance(value, staticmethod | classmethod) or "__wrapped__" in attributes:
        settings = {
            name: item for name, item in attributes.items() if name[0] != "_" and name not in cached_names
        }
        return type(value), value.__wrapped__, settings
    try:
        if cached_names:  # derived state, present only after its first use
            value = copy.copy(value)
            for name in cached_names:
                vars(value).pop(name, None)
        reducer = copyreg.dispatch_table.get(type(value))
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a lock or an open file, which cannot be sent to a worker either
        return type(value)
    if isinstance(reduced, str):  # a library's function, by name
        return type(value), sys.modules.get(getattr(value, "__module__", "")), reduced
    return type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)


def _is_cached_property(cls: type, name: str) -> bool:
    attribute = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    return isinstance(attribute, cached_property)


def find_global_names(code: CodeType) -> Iterator[tuple[str, str]]:
    """Yield (opcode, name) for each global that `code` reads and each module that it imports.

    Attribute names are excluded: `self.data` does not read the global `data`.
    """
    argument = 0
    # `dis.get_instructions` is 20 times as slow, and each worker scans hundreds of compiled functions.
    for opcode, low_byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        argument |= low_byte
        if opcode in _NAME_FLAG_BITS and (name := code.co_names[argument >> _NAME_FLAG_BITS[opcode]]):
            yield dis.opname[opcode], name
        argument = argument << 8 if opcode == dis.EXTENDED_ARG else 0
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from find_global_names(constant)
