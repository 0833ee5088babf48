"""Compares the state of built-in learners with `state_snapshot.json`, after applying the newer migrations.

Run this file to list the missing entries of the migration table or, if there are none, to renew the snapshot.
"""

import dataclasses
import hashlib
import importlib
import inspect
import io
import json
import pkgutil
import sys
import typing
from collections import defaultdict
from pathlib import Path

import numpy as np

from platform_core import Component
from skewstream.fast.structs import Pool, Record
from skewstream.serving.allow_list import PLAIN_TYPES, STATE_FUNCTIONS, STATE_MODULES
from skewstream.serving.locking import Synchronized
from skewstream.serving.migration_table import MIGRATIONS
from skewstream.serving.migrations import (
    REMOVED_CLASS_PATH,
    AddField,
    ComputeField,
    MigrationPlan,
    get_path,
)
from skewstream.serving.object_graph import encode_graph
from skewstream.serving.state import is_built_in, list_field_names

SNAPSHOT_PATH = Path(__file__).with_suffix(".json")
RENEW_COMMAND = "python tests/serving/state_snapshot.py"
UNDECLARED_TYPE = ""
MIGRATED_TYPE = "set by a migration"
# The compiler's classes and the streams are never part of a model.
EXCLUDED_MODULES = ("skewstream.fast.compiler", "skewstream.fast.simd", "skewstream.bridges.river.streams")


def list_state_classes():
    classes = []
    for name in STATE_MODULES:
        root = importlib.import_module(name)
        submodules = pkgutil.walk_packages(getattr(root, "__path__", []), f"{name}.")
        for module in [name, *(submodule.name for submodule in submodules)]:
            if not module.startswith(EXCLUDED_MODULES):
                members = inspect.getmembers(importlib.import_module(module), inspect.isclass)
                classes += [cls for _, cls in members if cls.__module__ == module]
    return classes


def format_annotation(annotation):
    """Describe a type by its structure. Built-in classes are not named, since they can be renamed."""
    if typing.get_origin(annotation) is typing.Annotated:
        return format_annotation(annotation.__origin__)
    if typing.get_origin(annotation) is typing.Literal:
        return " | ".join(map(repr, typing.get_args(annotation)))
    if typing.get_origin(annotation) is typing.Union:
        return " | ".join(map(format_annotation, typing.get_args(annotation)))
    if arguments := typing.get_args(annotation):
        origin = format_annotation(typing.get_origin(annotation))
        return f"{origin}[{', '.join(map(format_annotation, arguments))}]"
    if inspect.isclass(annotation) and is_built_in(annotation):
        return "object"
    return getattr(annotation, "__name__", str(annotation))


def format_record_field(field):
    item = getattr(field, "item", None)
    if item is None:
        return f"{field.dtype.base}{list(field.dtype.shape) or ''}"
    if issubclass(item, np.generic):
        return f"{np.dtype(item)} array of {field.ndim} axes"
    return "record" if field.dtype.names is not None else f"reference of {field.ndim} axes"


def describe_fields(cls):
    """Return the type of each field of `cls`, inherited ones included."""
    fields = dict.fromkeys(list_field_names(cls), UNDECLARED_TYPE)
    if issubclass(cls, Synchronized):
        fields = {name: hint for name, hint in fields.items() if name not in vars(Synchronized())}
    if issubclass(cls, Record):
        fields |= {name: format_record_field(field) for name, field in cls._fields.items()}
    elif issubclass(cls, Component):
        fields |= {name: format_annotation(annotation) for name, (annotation, _) in cls._declared.items()}
    elif dataclasses.is_dataclass(cls) or issubclass(cls, tuple):
        fields |= {name: format_annotation(hint) for name, hint in inspect.get_annotations(cls).items()}
    return dict(sorted(fields.items()))


def describe_classes(classes):
    return {
        get_path(cls): {
            "bases": [get_path(base) for base in cls.__mro__[1:] if is_built_in(base)],
            "fields": describe_fields(cls),
        }
        for cls in sorted(classes, key=get_path)
    }


def describe_built_in_state():
    """A pool's attributes are not saved: its state is its records."""
    path_only = {path: {"bases": [], "fields": {}} for path in (*STATE_FUNCTIONS, get_path(Pool))}
    return describe_classes(list_state_classes()) | path_only


def compute_table_digest(migrations):
    """Digest the kind and names of each entry. Files refer to entries by index, so they must not change."""
    names = [
        [type(entry).__name__, *(value for value in vars(entry).values() if isinstance(value, str))]
        for entry in migrations
    ]
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()


def list_missing_migrations(saved_classes, current_classes, migrations):
    """Return the entries needed after `migrations` to turn `saved_classes` into `current_classes`."""
    plan = MigrationPlan(migrations)
    migrated = {plan.migrate_path(path): description for path, description in saved_classes.items()}
    migrated.pop(REMOVED_CLASS_PATH, None)
    new_paths = current_classes.keys() - migrated.keys()
    missing = [suggest_path_entry(path, new_paths) for path in migrated if path not in current_classes]
    differences = {}
    for path in sorted(migrated.keys() & current_classes.keys()):
        current = current_classes[path]
        fields = dict(migrated[path]["fields"])
        for entry in plan.select_field_migrations([path, *current["bases"]]):
            if isinstance(entry, ComputeField):
                fields[entry.name] = MIGRATED_TYPE
            elif isinstance(entry, AddField):
                fields.setdefault(entry.name, MIGRATED_TYPE)
            else:
                entry.migrate_fields(fields)
        differences[path] = suggest_field_entries(fields, current["fields"])
    for path, entries in differences.items():
        inherited = {name for base in current_classes[path]["bases"] for name in differences.get(base, ())}
        missing += [
            entry.replace("PATH", f'"{path}"') for name, entry in entries.items() if name not in inherited
        ]
    return list(dict.fromkeys(missing))


def suggest_path_entry(old_path, new_paths):
    name = old_path.partition(":")[2]
    matches = [path for path in new_paths if path.partition(":")[2] == name]
    new_path = matches[0] if len(matches) == 1 else "<new path>"
    return f'm.RenameClass("{old_path}", "{new_path}"),  # or m.MoveModule, or m.RemoveClass'


def suggest_field_entries(saved_fields, current_fields):
    """Return an entry for each field that differs, by field name. `PATH` stands for the class."""
    added = [name for name in current_fields if name not in saved_fields]
    entries = {name: f'm.AddField(PATH, "{name}", <default>),  # or m.ComputeField' for name in added}
    for name, saved_type in saved_fields.items():
        if name not in current_fields:
            entries[name] = f'm.RemoveField(PATH, "{name}"),'
            if candidates := [new for new in added if current_fields[new] == saved_type]:
                new_names = " or ".join(f'"{new}"' for new in candidates)
                entries[name] = f'm.RenameField(PATH, "{name}", {new_names}),  # or m.RemoveField, m.AddField'
            if len(candidates) == 1:
                entries.pop(candidates[0], None)
        elif saved_type != MIGRATED_TYPE and not is_widened(saved_type, current_fields[name]):
            change = f"{saved_type or 'attribute'} became {current_fields[name] or 'attribute'}"
            entries[name] = f'm.ComputeField(PATH, "{name}", lambda fields: <value>),  # {change}'
    return entries


def is_widened(saved_type, current_type):
    """Whether every alternative of the union `saved_type` is still valid."""
    return set(saved_type.split(" | ")) <= set(current_type.split(" | "))


def collect_attribute_types(model):
    """Return the types of the attributes of the built-in objects in `model`, by class path and name."""
    attribute_types = defaultdict(set)

    def visit_node(node):
        state = node.get("state")
        if isinstance(state, dict) and str(node.get("path")).startswith("skewstream."):
            for name, value in state.get("fields", {}).items():
                attribute_types[node["path"], name].update(describe_node(value))
        return node

    json.loads(encode_graph(model, io.BytesIO()), object_hook=visit_node)
    return attribute_types


def describe_node(node):
    """Return the type of a node of the object graph as a set, which is empty if the node does not tell."""
    if not isinstance(node, dict):
        return set() if node is None else {"str" if isinstance(node, str) else "number"}
    if node["kind"] == "reference":
        return set()
    if node["kind"] in ("new", "call"):  # one library's estimator may stand in for another
        return {node["path"] if node["path"] in PLAIN_TYPES else "object"}
    return {node["kind"].replace("fields", "dict")}


def list_type_migrations(migrated_model, new_model):
    """Return an entry for each attribute whose type differs. Unlike a field, an attribute declares none."""
    old_types = collect_attribute_types(migrated_model)
    return [
        f'm.ComputeField("{path}", "{name}", lambda fields: <value>),  # was {old_types[path, name]}'
        for (path, name), types in collect_attribute_types(new_model).items()
        if types and old_types[path, name] and types.isdisjoint(old_types[path, name])
        if (old_types[path, name], types) != ({"number"}, {"array"})  # NumPy broadcasts a number
    ]


def find_snapshot_problem(snapshot, current_classes):
    """Return a message that lists the missing entries of the migration table, or None."""
    count = snapshot["migration_count"]
    if compute_table_digest(MIGRATIONS[:count]) != snapshot["migration_digest"]:
        return f"The first {count} entries of MIGRATIONS have changed. Restore them, and append new entries."
    if missing := list_missing_migrations(snapshot["classes"], current_classes, MIGRATIONS[count:]):
        advice = "Saved models need these entries at the end of skewstream/serving/migration_table.py:"
        return "\n    ".join([advice, *missing])
    return None


def write_snapshot(classes):
    """Write one class per line, so that diffs and merges stay small."""
    lines = ",\n".join(f"{json.dumps(path)}: {json.dumps(fields)}" for path, fields in classes.items())
    SNAPSHOT_PATH.write_text(
        f'{{"migration_count": {len(MIGRATIONS)}, "migration_digest": "{compute_table_digest(MIGRATIONS)}",\n'
        f'"classes": {{\n{lines}\n}}}}\n'
    )


if __name__ == "__main__":
    built_in_state = describe_built_in_state()
    if problem := find_snapshot_problem(json.loads(SNAPSHOT_PATH.read_text()), built_in_state):
        sys.exit(problem)
    write_snapshot(built_in_state)
