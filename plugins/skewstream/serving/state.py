"""Restores saved objects: migrates their fields, and refuses any that do not match today's classes."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np

from platform_core import Component, StoreError
from skewstream.fast.compiler.layout import ArrayField, EmbeddedField, InlineField
from skewstream.fast.compiler.lowering import PYTHON_OBJECT
from skewstream.fast.structs import Pool, Record, Struct
from skewstream.serving.migrations import (
    FieldMigration,
    Fields,
    Migration,
    MigrationPlan,
    RemoveField,
    RenameField,
    get_path,
)


def is_built_in(definition: Any) -> bool:
    """Whether a class or function is part of Skewstream."""
    return str(definition.__module__).partition(".")[0] in ("skewstream", "platform_core")


def list_field_names(cls: type) -> set[str]:
    """Return the fields that `cls` and its bases declare, or assign to `self`."""
    assigned = {name for base in cls.__mro__ for name in vars(base).get("__static_attributes__", ())}
    return assigned | _list_required_fields(cls)


def _list_required_fields(cls: type) -> set[str]:
    if issubclass(cls, Record):
        return cls._fields.keys() - {PYTHON_OBJECT}
    if issubclass(cls, Component):
        return set(cls._declared)
    if dataclasses.is_dataclass(cls):
        return {field.name for field in dataclasses.fields(cls) if not hasattr(cls, field.name)}
    return set()


class StateRestorer:
    """Applies `migrations` to the objects of one file.

    `saved_field_names` has the fields that each plugin class had when the file was written, by class path.
    """

    def __init__(
        self, migrations: Sequence[Migration], saved_field_names: Mapping[str, Collection[str]]
    ) -> None:
        self.plan = MigrationPlan(migrations)
        self._saved_field_names = saved_field_names
        self._migrations_by_class: dict[type, list[FieldMigration]] = {}

    def import_definition(self, current_path: str) -> Any:
        """Import the class or function at `current_path`."""
        try:
            return resolve_name(current_path)
        except (ImportError, AttributeError) as error:
            raise StoreError(f"The model needs {current_path}, which cannot be imported: {error}.") from error

    def restore_state(self, instance: Any, state: Any) -> None:
        """Give a newly created `instance` the `state` that its `__reduce__` returned."""
        cls = type(instance)
        if isinstance(instance, Pool):
            self._copy_records(instance.record, state, instance.memory)
            return
        if isinstance(instance, Record) and not isinstance(instance, Struct):
            record = np.zeros((), instance._dtype)
            self._copy_records(cls, np.asarray(state["_memory"]), record)
            state = {"_memory": record[()]}
        elif isinstance(state, dict) and any(map(is_built_in, cls.__mro__)):
            state = self._migrate_fields(cls, dict(state))
            # A plugin that defines `__setstate__` migrates its own fields.
            if is_built_in(getattr(cls, "__setstate__", Component)):
                self._check_fields(cls, state)
        _set_state(instance, state)

    def _migrate_fields(self, cls: type, fields: Fields) -> Fields:
        if cls not in self._migrations_by_class:
            self._migrations_by_class[cls] = self.plan.select_field_migrations(map(get_path, cls.__mro__))
        for migration in self._migrations_by_class[cls]:
            migration.migrate_fields(fields)
            if "_given" in fields and isinstance(migration, RenameField | RemoveField):
                given_parameters = dict.fromkeys(fields["_given"])
                migration.migrate_fields(given_parameters)
                fields["_given"] = tuple(given_parameters)
        return fields

    def _check_fields(self, cls: type, fields: Fields, *, is_columnar: bool = False) -> None:
        missing = _list_required_fields(cls) - fields.keys()
        saved_names = fields.keys() if is_columnar else self._saved_field_names.get(get_path(cls), ())
        removed = (fields.keys() & saved_names) - list_field_names(cls) if saved_names else set()
        problems = [f"the file lacks the field {name!r}" for name in sorted(missing)]
        problems += [f"the class no longer has the field {name!r}" for name in sorted(removed)]
        if issubclass(cls, Record) and not problems:
            problems = [
                f"the field {name!r} was saved with another type or length"
                for name, field in cls._fields.items()
                if name in fields and not _is_assignable(field, fields[name], is_columnar)
            ]
        if problems:
            raise StoreError(f"{get_path(cls)} has changed since the model was saved: {'; '.join(problems)}.")

    def _copy_records(self, record_class: Any, saved: Any, target: Any) -> None:
        """Copy the structured array `saved` to `target` by field name. NumPy would copy by position."""
        columns = {name: saved[name] for name in saved.dtype.names if name not in record_class._methods}
        columns = self._migrate_fields(record_class, columns)
        for name, field in record_class._fields.items():
            if name in columns and np.ndim(columns[name]) == 0:  # a default, the same for every record
                columns[name] = np.broadcast_to(columns[name], saved.shape + field.dtype.shape)
        self._check_fields(record_class, columns, is_columnar=True)
        for name, field in record_class._fields.items():
            if isinstance(field, EmbeddedField) and columns[name].dtype.names is not None:
                self._copy_records(field.item, columns[name], target[name])
            else:
                target[name] = columns[name]


def _is_assignable(field: Any, value: Any, is_columnar: bool) -> bool:
    """Whether a numeric `field` can hold `value` unchanged. Other fields check their values when assigned."""
    if isinstance(field, EmbeddedField) or not isinstance(field, InlineField | ArrayField):
        return True
    array = np.asarray(value)
    if isinstance(field, InlineField):
        shape = array.shape[array.ndim - field.dtype.ndim :] if is_columnar else array.shape
        if shape != field.dtype.shape:
            return False
    dtype = field.dtype.base if isinstance(field, InlineField) else field.item
    with np.errstate(invalid="ignore"):
        return np.can_cast(array.dtype, dtype) or np.array_equal(array.astype(dtype), array)


def _set_state(instance: Any, state: Any) -> None:
    """Set `state` as the pickle protocol specifies."""
    if hasattr(type(instance), "__setstate__"):
        instance.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(instance).update(attributes)
    for name, value in slots.items():
        setattr(instance, name, value)
