"""Base classes whose methods are compiled by numba.

A subclass annotates its fields and defines ordinary methods. Python and compiled code share the fields'
memory. `__init__` runs in Python; every other method runs compiled when compiled code calls it, and in Python
when Python does. In compiled code, neither a struct nor its arrays are reference-counted.
"""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numba
import numpy as np
from numpy.typing import NDArray

from platform_core import Floats, Ints
from skewstream.fast.compiler.diagnostics import make_struct_error
from skewstream.fast.compiler.layout import (
    Fixed,
    InlineField,
    PointerField,
    Pool,
    allocate_aligned,
    iter_declared_fields,
    require_class,
)
from skewstream.fast.compiler.lowering import PYTHON_OBJECT, RecordType
from skewstream.fast.compiler.methods import BoundMethodType, RecordMethod, compile_virtual_methods
from skewstream.fast.compiler.ownership import (
    LINKED_ADDRESS,
    call_interpreted,
    link_struct,
    retire_value,
    walk_structs,
)

__all__ = ["Fixed", "Pool"]

Matrix = Annotated[Floats, 2]
"""The annotation of a two-dimensional float64 array."""
IntMatrix = Annotated[Ints, 2]
"""The annotation of a two-dimensional int64 array."""
Bools = NDArray[np.bool_]
"""The annotation of a one-dimensional boolean array."""
Index = Annotated[int, np.uint32]
Indices = NDArray[np.uint32]
"""Unsigned indices, which are faster because they need no negative-index wraparound."""
_INTERNAL_ATTRIBUTES = {"_memory", "_address", LINKED_ADDRESS}


def _make_marker[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    def add_marker(function: F) -> F:
        vars(function).setdefault("marks", set()).add(name)
        return function

    return add_marker


virtual = _make_marker("virtual")
"""Decorator for a method that subclasses may override. Its arguments and result need annotations.

Calls go through a function pointer, so callers are compiled once for all subclasses.
"""
interpreted = _make_marker("interpreted")
"""Decorator for a method that always runs in Python, for example to grow an array or use a library.

Its arguments need annotations, and must be numbers or structs.
"""
inlined = _make_marker("inlined")
"""Decorator for a method that is inlined into its compiled callers."""
specialised = _make_marker("specialised")
"""Decorator for a method of a `Struct` that subclasses may override, and that is bound at compile time.

Each subclass compiles its own copy, in which `self` has that class. So one such method calls another without
a function pointer, and the override of an `@inlined` one is inlined too.
"""
entry = _make_marker("entry")
"""Decorator for an annotated method that Python can call through `get_compiled_method`."""


class _ReservedAttribute:
    """A descriptor that rejects assignment. Without `__get__`, reads use the instance's `__dict__`."""

    def __set_name__(self, _owner: type, name: str) -> None:
        self._name = name

    def __set__(self, record: Any, _value: Any) -> None:
        raise make_struct_error(f"{type(record).__name__}.{self._name} is reserved. Use another name.")


class Record:
    """A fixed-size value type with methods, stored in a `Pool` or embedded in another record or struct.

    Its fields are numbers, `Lanes`, `Fixed` arrays and other records. They start as zeros, and there is no
    constructor.
    """

    _fields: ClassVar[dict[str, InlineField | PointerField]] = {}
    _pointer_fields: ClassVar[list[PointerField]] = []
    _methods: ClassVar[dict[str, RecordMethod]] = {}
    _dtype: ClassVar[Any] = np.dtype([])
    _is_struct: ClassVar[bool] = False
    _memory = _ReservedAttribute()
    _address = _ReservedAttribute()
    __class__: ClassVar[Any] = property(type)  # read-only, since the class fixes the layout

    def __init_subclass__(cls) -> None:
        own_fields = {field.name: field for field in iter_declared_fields(cls)}
        _check_bases(cls)
        for field in own_fields.values():
            _check_field(cls, field)
        columns = [(name, cls._dtype[name]) for name in cls._dtype.names]
        columns += [(name, field.dtype) for name, field in own_fields.items()]
        cls._fields = cls._fields | own_fields
        cls._methods = dict(cls._methods)
        cls._pointer_fields = [field for field in cls._fields.values() if isinstance(field, PointerField)]
        for name, field in own_fields.items():
            setattr(cls, name, field)
        for name, function in vars(cls).items():
            if inspect.isfunction(function) and not name.startswith("__"):
                overridden = cls._methods.get(name)
                if overridden and not overridden.virtual_declaration:
                    if "specialised" in overridden.marks:
                        vars(function).setdefault("marks", set()).update(overridden.marks)
                    elif "interpreted" not in overridden.marks:
                        raise make_struct_error(
                            f"{cls.__name__} cannot override {name}, which is not @virtual."
                        )
                method = cls._methods[name] = RecordMethod(
                    cls, function, overridden and overridden.virtual_declaration
                )
                if method.virtual_declaration is method:
                    columns.append((name, np.dtype(np.int64)))
        cls._dtype = np.dtype(columns, align=True)

    def __init__(self, *_arguments: Any, **_keywords: Any) -> None:
        if not self._is_struct:
            name = type(self).__name__
            raise make_struct_error(
                f"{name} is a Record, which is stored in its owner and needs no constructor. Annotate a "
                f"field as `{name.lower()}: {name}`, which starts as zeros, and use it without assigning it"
                f"{f': self.{name.lower()}.seed(draw_seed(rng))' * hasattr(self, 'seed')}."
            )

    @classmethod
    def _get_bound_method_type(cls, name: str) -> BoundMethodType:
        return BoundMethodType(cls._methods[name])


def _check_bases(cls: type[Record]) -> None:
    """Require each base's layout to be a prefix of that of `cls`, as its methods use fixed offsets."""
    for base in cls.__mro__[1:]:
        if issubclass(base, Record) and not all(
            (cls._dtype.fields or {}).get(name) == column and cls._fields.get(name) is base._fields.get(name)
            for name, column in (base._dtype.fields or {}).items()
        ):
            raise make_struct_error(
                f"{cls.__name__} cannot inherit fields from two classes. Hold {base.__name__} in a field."
            )


def _check_field(cls: type[Record], field: InlineField | PointerField) -> None:
    label = f"{cls.__name__}.{field.name}"
    if field.name in cls._fields or field.name in _INTERNAL_ATTRIBUTES:
        raise make_struct_error(f"{label} is already defined by a base class. Remove or rename the field.")
    if isinstance(field, PointerField) and not cls._is_struct:
        raise make_struct_error(
            f"{label} is a pointer, which a Record cannot hold. Derive {cls.__name__} from Struct, "
            "or annotate an array as Annotated[Floats, Fixed(length)]."
        )
    if np.any(vars(cls).get(field.name)):
        raise make_struct_error(f"{label} cannot have a default value. Set it in __init__.")


class Struct(Record):
    """An object that Python and compiled code share.

    In addition to the field types of a `Record`, it may hold arrays, pools, structs and lists of structs.
    `__init__` must set each of those.

    Example:
        >>> class Counter(Struct):
        ...     total: float
        ...
        ...     def add(self, value):
        ...         self.total += value
        >>> counter = Counter()
        >>> counter.add(2.5)
        >>> float(counter.total)
        2.5
    """

    _is_struct = True
    python_object: int

    def __new__(cls, *_arguments: Any, **_keywords: Any) -> Self:
        self = super().__new__(cls)
        memory, address = allocate_aligned((1,), cls._dtype)
        vars(self).update(_memory=memory[0], _address=address)
        memory[0][PYTHON_OBJECT] = id(self)
        # Not in `__init_subclass__`, which a class pickled by value runs before it has its own methods.
        for name, method in cls._methods.items():
            if "specialised" in method.marks and method.owner is not cls:
                cls._methods[name] = RecordMethod(cls, method.function, method.virtual_declaration)
        if not numba.config.DISABLE_JIT:
            for name, address in compile_virtual_methods(cls._methods.values()).items():
                memory[0][name] = address
        return self

    _linked_address = cached_property(link_struct)
    _call_interpreted = call_interpreted

    def _store_field(self, name: str, other: Struct) -> None:
        """Assign the struct `other` to the field `name`, on behalf of compiled code."""
        field: Any = self._fields[name]
        field.store_pointer(self, other, vars(other)["_address"])

    def _call_for_pointer(self, name: str, *arguments: Any) -> Any:
        """Call the `@interpreted` method `name`, and validate and retain the struct or array it returns."""
        result = getattr(self, name)(*arguments)
        expected = self._methods[name].annotated_types[0]
        label = f"The result of {type(self).__name__}.{name}"
        if isinstance(expected, RecordType):
            require_class(result, expected.cls, label)
        else:
            result = np.ascontiguousarray(result, str(expected.dtype))
            if result.ndim != expected.ndim:
                raise make_struct_error(f"{label} must have {expected.ndim} axes, not {result.ndim}.")
        retire_value(result)
        return result

    def __getstate__(self) -> dict[str, Any]:
        names = {*self._fields, *vars(self)} - _INTERNAL_ATTRIBUTES - {PYTHON_OBJECT}
        return {name: getattr(self, name) for name in sorted(names)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    @interpreted
    def copy_state_from(self, other: Self) -> None:
        """Replace this struct's state with that of `other`, keeping its address."""
        self.__setstate__(other.__getstate__())

    def __reduce__(self) -> Any:
        return _new, (type(self),), self.__getstate__()


setattr(Struct, PYTHON_OBJECT, property(id))  # read-only, since compiled code dereferences it


def _new(cls: type[Struct]) -> Struct:
    """Return an uninitialised instance of `cls`. Model files refer to this function by name."""
    return cls.__new__(cls)


def get_compiled_method(cls: type[Struct], name: str) -> Callable[..., Any]:
    """Return the `@entry` method `name` of `cls` as a function that does not check argument types."""
    method = cls._methods[name]
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(method.function)  # type: ignore[no-any-return]
    return method.get_entry_point().function  # type: ignore[no-any-return]


class MemoryFootprint:
    """Measures the memory of a struct and everything reachable from it."""

    def __init__(self, root: Struct) -> None:
        self._root = root
        self._measured_at = -1

    def size_bytes(self) -> int:
        if self._measured_at != PointerField.assignment_count:
            self._measured_at = PointerField.assignment_count
            values = (value for struct in walk_structs(self._root) for value in vars(struct).values())
            buffers = (value.memory if isinstance(value, Pool) else value for value in values)
            self._bytes = sum(buffer.nbytes for buffer in buffers if isinstance(buffer, np.ndarray | np.void))
        return self._bytes

    def __reduce__(self) -> Any:
        return MemoryFootprint, (self._root,)


def copy_enlarged(array: Any, length: int) -> Any:
    """Return a copy of `array` that is padded with zeros to `length` rows."""
    enlarged = np.zeros((length, *array.shape[1:]), array.dtype)
    enlarged[: len(array)] = array
    return enlarged
