"""The payload of format 1, and of format 2 for models that hold foreign objects: a pickle."""

import inspect
import io
import pickle
import pickletools
from collections.abc import Callable
from functools import partial
from sysconfig import get_python_version
from typing import Any
from weakref import WeakSet

import cloudpickle

from platform_core import StoreError
from skewstream.fast.compiler.layout import EmbeddedField, InlineField, PointerField
from skewstream.fast.structs import Record
from skewstream.serving.migrations import get_path
from skewstream.serving.state import StateRestorer, is_built_in, list_field_names

_classes_saved_by_value: WeakSet[type] = WeakSet()
"""The classes of this process, typically from a notebook's cell, whose code it has written to a file."""


def encode_pickle(model: object) -> tuple[bytes, dict[str, Any]]:
    """Return the payload for `model`, and its metadata.

    That has the field names of importable plugin classes and, if it holds bytecode, Python's version.
    """
    payload = io.BytesIO()
    pickler = _ModelPickler(payload)
    pickler.dump(model)
    python_version = get_python_version() if pickler.has_bytecode else None
    return payload.getvalue(), {"field_names": pickler.field_names, "python_version": python_version}


def decode_pickle(payload: bytes, restorer: StateRestorer) -> Any:
    """Unpickle `payload`, with the paths and states that `restorer` migrates."""
    return _ModelUnpickler(_redirect_build_opcodes(payload), restorer).load()


class _ModelPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.field_names: dict[str, list[str]] = {}
        self.has_bytecode = False

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        self.has_bytecode |= inspect.iscode(value)
        if isinstance(value, type) and not is_built_in(value):
            if reduced is not NotImplemented:
                _classes_saved_by_value.add(value)
            elif any(map(is_built_in, value.__mro__)):
                self.field_names[get_path(value)] = sorted(list_field_names(value))
        return reduced


def _redirect_build_opcodes(payload: bytes) -> bytes:
    """Make each `BUILD` call `persistent_load((instance, state))`: an unpickler has no hook for `BUILD`."""
    try:
        opcodes = [(opcode.name, start) for opcode, _, start in pickletools.genops(payload)]
    except ValueError as error:
        raise StoreError("It is damaged or truncated: its pickle cannot be parsed.") from error
    ends = [start for _, start in opcodes[1:]] + [len(payload)]
    replacements = {"BUILD": pickle.TUPLE2 + pickle.BINPERSID, "FRAME": b""}  # frame lengths would be stale
    return b"".join(
        replacements.get(name, payload[start:end]) for (name, start), end in zip(opcodes, ends, strict=True)
    )


class _ModelUnpickler(pickle.Unpickler):
    def __init__(self, payload: bytes, restorer: StateRestorer) -> None:
        super().__init__(io.BytesIO(payload))
        self._restorer = restorer
        self._empty_classes: list[type] = []
        self._stale_classes: list[type] = []
        """Classes from the file that have their attributes, but not yet today's layout."""

    def find_class(self, module: str, name: str) -> Any:
        definition = self._restorer.import_definition(self._restorer.plan.migrate_path(f"{module}:{name}"))
        if module.partition(".")[0] == "cloudpickle" and inspect.isfunction(definition):
            return partial(self._call_cloudpickle, definition)
        return definition

    def persistent_load(self, instance_and_state: Any) -> Any:
        instance, state = instance_and_state
        self._restorer.restore_state(instance, state)
        return instance

    def _call_cloudpickle(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call one of cloudpickle's functions, so that loading never modifies an existing class.

        cloudpickle would overwrite a class that it has seen before with the saved methods, whose globals are
        frozen. Instead, this process's own classes are used as they are, and a file gets a copy of any other.
        """
        bound = inspect.signature(function).bind(*arguments)
        if "class_tracker_id" in bound.arguments:  # it creates an empty class
            if (tracked_class := function(*arguments)) in _classes_saved_by_value:
                return tracked_class
            bound.arguments["class_tracker_id"] = None
            self._empty_classes.append(function(*bound.args))
            return self._empty_classes[-1]
        if len(arguments) != 2 or not isinstance(cls := arguments[0], type):
            return function(*arguments)
        if cls in self._empty_classes:  # it sets the attributes of `cls`
            function(*arguments)
            self._empty_classes.remove(cls)
            self._stale_classes.append(cls)
            while self._stale_classes and not self._empty_classes:
                _recompute_layout(self._stale_classes[0], self._stale_classes)
        return cls


def _recompute_layout(cls: Any, stale_classes: list[type]) -> None:
    """Lay out a `Record` class from the file anew, as the fields of its built-in bases may have changed."""
    if cls not in stale_classes:
        return
    stale_classes.remove(cls)
    if not issubclass(cls, Record):
        return
    fields = {
        name: field for name, field in vars(cls).items() if isinstance(field, InlineField | PointerField)
    }
    for dependency in (
        *cls.__bases__,
        *(field.item for field in fields.values() if isinstance(field, EmbeddedField)),
    ):
        _recompute_layout(dependency, stale_classes)
    for name in vars(cls).keys() & {"_fields", "_methods", "_dtype", *fields}:
        delattr(cls, name)
    vars(Record)["__init_subclass__"].__func__(cls)
