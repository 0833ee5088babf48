"""The memory layout of a record's annotated fields, and the descriptors that access them from Python."""

import inspect
import math
import typing
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skewstream.fast.compiler.diagnostics import (
    INT_FIELD_REMEDY,
    StructError,
    add_location,
    make_struct_error,
)
from skewstream.fast.compiler.ownership import call_interpreted, is_linked, link_struct, retire_value
from skewstream.fast.compiler.vector_type import LANES, lanes_type

_CACHE_LINE_BYTES = 64
_FLOAT_TYPES = (float, np.floating)
_SCALARS: dict[Any, Any] = {float: np.float64, int: np.int64, bool: np.bool_}


def allocate_aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[Any, int]:
    """Return an array of zeros that is aligned to a cache line, and its address, which is slow to look up."""
    raw = np.zeros(math.prod(shape) * dtype.itemsize + _CACHE_LINE_BYTES, np.uint8)
    raw_address = raw.ctypes.data
    offset = -raw_address % _CACHE_LINE_BYTES
    return np.ndarray(shape, dtype, raw, offset), raw_address + offset


@dataclass(frozen=True)
class Fixed:
    """Marks an array field as stored inside its record, as in `Annotated[Floats, Fixed(40)]`.

    Args:
        length: The number of items.
    """

    length: int


def is_struct_class(value: Any) -> bool:
    return inspect.isclass(value) and getattr(value, "_is_struct", None) is True


def is_record_class(value: Any) -> bool:
    """Return whether `value` is a subclass of `Record` and not of `Struct`."""
    return inspect.isclass(value) and getattr(value, "_is_struct", None) is False


def _make_view[R](record: type[R], memory: Any) -> R:
    view = object.__new__(record)
    vars(view)["_memory"] = memory
    return view


def require_class(value: Any, expected: type, target: str) -> None:
    """Raise `StructError` unless `value` is an `expected`. Fixed-size records allow no subclass."""
    if not (isinstance(value, expected) if is_struct_class(expected) else type(value) is expected):
        raise make_struct_error(f"{target} holds {expected.__name__}, not {type(value).__name__}.")


class Pool[R]:
    """A contiguous array of records of one class, initialised to zeros.

    Indexing returns a view of a record, and assigning to an index copies one.

    Args:
        record: A subclass of `Record` that is not a `Struct`.
        length: The number of records.

    Raises:
        StructError: If `record` is not such a class.
    """

    def __init__(self, record: type[R], length: int) -> None:
        if not is_record_class(record):
            raise make_struct_error(
                f"Pool takes a Record subclass, not {record!r}. Keep structs in a list[...]."
            )
        self._record = record
        self._memory, self._address = allocate_aligned((length,), record._dtype)  # type: ignore[attr-defined]

    @property
    def record(self) -> type[R]:
        """The class of the records."""
        return self._record

    @property
    def memory(self) -> Any:
        """The records as a structured array. It cannot be replaced, since structs point into it."""
        return self._memory

    def __len__(self) -> int:
        return len(self._memory)

    def __getitem__(self, index: int) -> R:
        return _make_view(self._record, self._memory[index])

    def __setitem__(self, index: int, record: R) -> None:
        """Copy `record` to position `index`."""
        require_class(record, self._record, "This Pool")
        self._memory[index] = vars(record)["_memory"]

    def copy_enlarged(self, length: int) -> Pool[R]:
        """Return a copy that is padded with zeroed records to `length`."""
        enlarged = Pool(self.record, length)
        enlarged.memory.view(np.uint8)[: self.memory.nbytes] = self.memory.view(np.uint8)
        return enlarged

    def __reduce__(self) -> Any:
        return Pool, (self.record, len(self)), self.memory

    def __setstate__(self, memory: Any) -> None:
        self.memory[:] = memory


class MemberList(Sequence[Any]):
    """The Python view of a list field. Its items can be replaced, and its length is fixed.

    Its buffer holds this object's address, the addresses of the items, and those of the structs that it owns.
    Compiled code stores an owned struct directly, and calls `_store_item` for any other.
    """

    def __init__(self, item_class: type, label: str, items: list[Any]) -> None:
        self._item_class = item_class
        self._label = label
        buffer = np.full(1 + 2 * len(items), id(self), np.int64)
        self._addresses = buffer[1 : 1 + len(items)]
        self._owned_addresses = buffer[1 + len(items) :]
        self._owned: dict[int, Any] = {}
        self._store_items(items)

    def __len__(self) -> int:
        return len(self._addresses)

    def __iter__(self) -> Iterator[Any]:
        return iter([self._owned[address] for address in self._addresses.tolist()])

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index] if isinstance(index, slice) else self._owned[self._addresses[index]]

    def __setitem__(self, index: Any, value: Any) -> None:
        items = list(self)
        items[index] = value
        if len(items) != len(self):
            raise make_struct_error(f"{self._label} has {len(self)} items. To resize it, assign a new list.")
        for item in items:
            require_class(item, self._item_class, self._label)
            link_struct(item)
        PointerField.assignment_count += 1
        self._store_items(items)

    def _store_item(self, index: int, item: Any) -> None:
        items = list(self)
        items[index] = item
        self._store_items(items)

    def _store_items(self, items: list[Any]) -> None:
        previous = self._owned
        self._owned = {item._address: item for item in items}
        self._addresses[:] = [item._address for item in items]
        self._owned_addresses[:] = self._addresses
        for address in previous.keys() - self._owned.keys():
            retire_value(previous[address])

    _call_interpreted = call_interpreted

    def __reduce__(self) -> Any:
        return list, (list(self),)


def _get_label(record: Any, name: str) -> str:
    return f"{type(record).__name__}.{name}"


def _require_whole_numbers(record: Any, name: str, values: Any) -> None:
    """Reject fractional `values` for an integer field, which numpy would silently truncate."""
    if np.any(values != np.trunc(values)):
        label = _get_label(record, name)
        raise make_struct_error(f"{label} holds integers, but got a fraction. {INT_FIELD_REMEDY}")


class InlineField:
    """A field stored in the record itself: a number, `Lanes` or a `Fixed` array."""

    def __init__(self, name: str, dtype: Any, is_lanes: bool = False) -> None:
        self.name = name
        self.dtype = np.dtype(dtype)
        self.is_lanes = is_lanes

    def __get__(self, record: Any, owner: Any = None) -> Any:
        if record is None:
            return self
        value = record._memory[self.name]
        return value.copy() if self.is_lanes else value

    def __set__(self, record: Any, value: Any) -> None:
        if isinstance(value, _FLOAT_TYPES) and self.dtype.kind in "iu":
            _require_whole_numbers(record, self.name, value)
        record._memory[self.name] = value


class PointerField:
    """A field that stores the address and shape of memory owned by a Python object."""

    assignment_count = 0
    """Counts assignments to all pointer fields. While it is unchanged, no struct has changed size."""

    def __init__(self, name: str, item: Any, ndim: int) -> None:
        self.name = name
        self.item = item
        self.ndim = ndim
        self.dtype = np.dtype((np.int64, (1 + ndim,)))

    def __get__(self, struct: Any, owner: Any = None) -> Any:
        if struct is None:
            return self
        try:
            return struct.__dict__[self.name]
        except KeyError:
            raise _make_unset_error(type(struct), self.name) from None

    def get_structs(self, struct: Any) -> Iterable[Any]:
        """Return the structs that this field of `struct` refers to. Raise `StructError` if it is unset."""
        self.__get__(struct)
        return ()

    def store_pointer(self, struct: Any, value: Any, *words: int) -> None:
        """Make `struct` the owner of `value`, and write `words`: the value's address and shape."""
        attributes = struct.__dict__
        previous = attributes.get(self.name)
        attributes["_memory"][self.name] = words
        attributes[self.name] = value
        if previous is not None and is_linked(struct):
            retire_value(previous)

    def _assign_value(self, struct: Any, value: Any, *words: int) -> None:
        """Call `store_pointer` for an assignment from Python, which may change the size of `struct`."""
        PointerField.assignment_count += 1
        self.store_pointer(struct, value, *words)

    def _check_struct(self, struct: Any, other: Any) -> None:
        require_class(other, self.item, _get_label(struct, self.name))
        if is_linked(struct):
            link_struct(other)


def _make_unset_error(cls: Any, name: str) -> StructError:
    is_inherited = name not in vars(cls)
    message = f"{cls.__name__}.__init__ must set {name}{', or call super().__init__' * is_inherited}."
    code = getattr(vars(cls).get("__init__"), "__code__", None)
    return StructError(add_location(message, code.co_filename, code.co_firstlineno) if code else message)


class ArrayField(PointerField):
    """An array field. It stores an aligned copy, since vector access across cache lines is slow."""

    def __set__(self, struct: Any, value: Any) -> None:
        array = np.asarray(value)
        if array.ndim != self.ndim:
            raise make_struct_error(
                f"{_get_label(struct, self.name)} has {self.ndim} axes, not {array.ndim}. "
                "Floats, Ints and Bools have 1; Matrix and IntMatrix have 2."
            )
        if array.dtype.kind == "f" and np.dtype(self.item).kind in "iu":
            _require_whole_numbers(struct, self.name, array)
        aligned_copy, address = allocate_aligned(array.shape, np.dtype(self.item))
        aligned_copy[...] = array
        self._assign_value(struct, aligned_copy, address, *array.shape)


class PoolField(PointerField):
    def __set__(self, struct: Any, pool: Pool[Any]) -> None:
        if not isinstance(pool, Pool) or pool.record is not self.item:
            actual = f"Pool[{pool.record.__name__}]" if isinstance(pool, Pool) else type(pool).__name__
            label = _get_label(struct, self.name)
            raise make_struct_error(f"{label} holds Pool[{self.item.__name__}], not {actual}.")
        self._assign_value(struct, pool, pool._address, len(pool))


class ListField(PointerField):
    def __set__(self, struct: Any, values: Iterable[Any]) -> None:
        items = list(values)
        for item in items:
            self._check_struct(struct, item)
        references = MemberList(self.item, _get_label(struct, self.name), items)
        self._assign_value(struct, references, references._addresses.ctypes.data, len(items))

    def get_structs(self, struct: Any) -> Iterable[Any]:
        return list(self.__get__(struct))


class ReferenceField(PointerField):
    def __set__(self, struct: Any, other: Any) -> None:
        self._check_struct(struct, other)
        self._assign_value(struct, other, other._address)

    def get_structs(self, struct: Any) -> Iterable[Any]:
        return (self.__get__(struct),)


class EmbeddedField(InlineField):
    """A record that is stored inside another."""

    def __init__(self, name: str, record: Any) -> None:
        super().__init__(name, record._dtype)
        self.item = record

    def __get__(self, record: Any, owner: Any = None) -> Any:
        return self if record is None else _make_view(self.item, record._memory[self.name])

    def __set__(self, record: Any, value: Any) -> None:
        require_class(value, self.item, _get_label(record, self.name))
        record._memory[self.name] = value._memory


def iter_declared_fields(cls: type) -> Iterator[InlineField | PointerField]:
    for name, annotation in inspect.get_annotations(cls, eval_str=True).items():
        if getattr(annotation, "__origin__", None) is not typing.ClassVar:
            yield _make_field(cls, name, annotation)


def _make_field(cls: type, name: str, annotation: Any) -> InlineField | PointerField:
    marker: Any = None
    if hasattr(annotation, "__metadata__"):
        annotation, marker = typing.get_args(annotation)
    origin: Any = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if marker is lanes_type:
        return InlineField(name, (np.float64, (LANES,)), is_lanes=True)
    if origin is NDArray:
        [item] = arguments
        return (
            InlineField(name, (item, (marker.length,)))
            if isinstance(marker, Fixed)
            else ArrayField(name, item, marker or 1)
        )
    if origin is Pool and is_record_class(arguments[0]):
        return PoolField(name, arguments[0], 1)
    if origin is list and is_struct_class(arguments[0]):
        return ListField(name, arguments[0], 1)
    if annotation in _SCALARS:
        return InlineField(name, marker or _SCALARS[annotation])
    if hasattr(annotation, "_dtype"):
        return (
            ReferenceField(name, annotation, 0) if annotation._is_struct else EmbeddedField(name, annotation)
        )
    raise make_struct_error(
        f"{cls.__name__}.{name} cannot be {annotation}. A field is a float, int, bool, Floats, Ints, Matrix, "
        "Lanes, Record, Struct, Pool[Record] or list[Struct]. "
        "An attribute that only Python uses needs no annotation."
    )
