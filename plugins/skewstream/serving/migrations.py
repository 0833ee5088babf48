"""The kinds of entry in the migration table, and how a sequence of entries is applied.

A path is "module:QualifiedName". A field is a struct field, a record field, a parameter or a plain attribute.
An entry for a class applies to its subclasses too.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

Fields = dict[str, Any]
"""An object's field values by name. For a pool, each value is an array with a row per record."""

REMOVED_CLASS_PATH = "types:SimpleNamespace"


def get_path(definition: Any) -> str:
    """Return the path of a class or function."""
    return f"{definition.__module__}:{definition.__qualname__}"


class PathMigration:
    """A change to the path of classes or functions."""

    def migrate_path(self, path: str) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class MoveModule(PathMigration):
    """Everything defined in `old_module` is now in `new_module`. Submodules need their own entries."""

    old_module: str
    new_module: str

    def migrate_path(self, path: str) -> str:
        module, _, name = path.partition(":")
        return f"{self.new_module}:{name}" if module == self.old_module else path


@dataclass(frozen=True)
class RenameClass(PathMigration):
    """The class or function at `old_path` is now at `new_path`."""

    old_path: str
    new_path: str

    def migrate_path(self, path: str) -> str:
        if f"{path}.".startswith(f"{self.old_path}."):  # a pickle may also name a method of the class
            return self.new_path + path.removeprefix(self.old_path)
        return path


@dataclass(frozen=True)
class RemoveClass(PathMigration):
    """Instances of the class at `old_path` load as a `SimpleNamespace`, which other entries can read."""

    old_path: str

    def migrate_path(self, path: str) -> str:
        return REMOVED_CLASS_PATH if path == self.old_path else path


@dataclass(frozen=True)
class FieldMigration:
    """A change to the fields of the class at `class_path`."""

    class_path: str

    def migrate_fields(self, fields: Fields) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class RenameField(FieldMigration):
    """The field `old_name` is now `new_name`."""

    old_name: str
    new_name: str

    def migrate_fields(self, fields: Fields) -> None:
        if self.old_name in fields:
            fields[self.new_name] = fields.pop(self.old_name)


@dataclass(frozen=True)
class RemoveField(FieldMigration):
    """The field `name` no longer exists."""

    name: str

    def migrate_fields(self, fields: Fields) -> None:
        fields.pop(self.name, None)


@dataclass(frozen=True)
class AddField(FieldMigration):
    """The field `name` is new, and older models get a copy of `default`."""

    name: str
    default: Any

    def migrate_fields(self, fields: Fields) -> None:
        if self.name not in fields:
            fields[self.name] = copy.deepcopy(self.default)


@dataclass(frozen=True)
class ComputeField(FieldMigration):
    """The field `name` is new, or has a new type or meaning. Older models get `compute(fields)`.

    The objects in `fields` are already migrated. If `compute` reads a field that the saved object lacks, as
    an untrained learner lacks its state, `name` is left unset.
    """

    name: str
    compute: Callable[[Fields], Any]

    def migrate_fields(self, fields: Fields) -> None:
        try:
            fields[self.name] = self.compute(_SavedFields(fields))
        except _AbsentFieldError:
            return


class _AbsentFieldError(KeyError):
    pass


class _SavedFields(dict[str, Any]):
    """Distinguishes an absent field from any other `KeyError` in a `compute` function."""

    def __missing__(self, name: str) -> Any:
        raise _AbsentFieldError(name)


Migration = PathMigration | FieldMigration


class MigrationPlan:
    """The `migrations` that one model file needs, in order."""

    def __init__(self, migrations: Sequence[Migration]) -> None:
        self._path_migrations = [entry for entry in migrations if isinstance(entry, PathMigration)]
        self._field_migrations = [
            (_migrate_path(entry.class_path, migrations[index:]), entry)
            for index, entry in enumerate(migrations)
            if isinstance(entry, FieldMigration)
        ]

    def migrate_path(self, path: str) -> str:
        """Return the current path of the class or function that was saved as `path`."""
        return _migrate_path(path, self._path_migrations)

    def select_field_migrations(self, class_paths: Iterable[str]) -> list[FieldMigration]:
        """Return the entries for the classes whose current paths are `class_paths`."""
        selected_paths = set(class_paths)
        return [entry for path, entry in self._field_migrations if path in selected_paths]


def _migrate_path(path: str, migrations: Iterable[Migration]) -> str:
    for entry in migrations:
        if isinstance(entry, PathMigration):
            path = entry.migrate_path(path)
    return path
