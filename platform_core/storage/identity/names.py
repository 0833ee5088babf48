"""Suffixes that distinguish streams or learners of one name, as in `loans.csv [target=late]`."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

Attributes = dict[str, str]
"""The attributes that may distinguish a component, as strings."""
_ATTRIBUTE_ORDER = {"format": -3, "vary_streams": -2, "directory": -1, "rows": 1, "digest": 2, "variant": 3}
"""The priority of each attribute, lowest first. Parameters have priority 0."""


def compute_suffixes[K: Hashable](
    names: Mapping[K, str], get_attributes: Callable[[K], Attributes]
) -> dict[K, str]:
    """Return a suffix for each key of `names` that makes its name unique; empty if it already is."""
    suffixes = dict.fromkeys(names, "")
    while True:  # a suffixed name can equal another key's name
        keys_by_name = defaultdict(list)
        for key, name in names.items():
            keys_by_name[name + suffixes[key]].append(key)
        if len(keys_by_name) == len(names):
            return suffixes
        for keys in keys_by_name.values():
            if len(keys) > 1:
                for key, suffix in zip(
                    keys, _build_distinct_suffixes(list(map(get_attributes, keys))), strict=True
                ):
                    suffixes[key] += suffix


def flatten_parameters(resolved: Mapping[str, Any]) -> Attributes:
    """Return the parameters in a `Component.to_resolved_dict` result. Nested ones get dotted names."""
    return dict(_walk_parameters(resolved, ""))


def describe_location(path: str | Path | None) -> Attributes:
    return {"directory": str(Path(path).parent)} if path else {}


def _walk_parameters(resolved: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in resolved.get("parameters", {}).items():
        if isinstance(value, dict) and value.keys() == {"name", "parameters"}:
            yield prefix + name, value["name"]
            yield from _walk_parameters(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _build_distinct_suffixes(candidates: Sequence[Attributes]) -> list[str]:
    """Return a suffix per candidate, using each attribute only where earlier attributes are equal."""
    candidates = [
        attributes | {"variant": str(number)}
        for number, attributes in enumerate(_strip_common_parent(candidates), 1)
    ]
    names = dict.fromkeys(name for attributes in candidates for name in attributes)
    parts: list[tuple[str, ...]] = [()] * len(candidates)
    for name in sorted(names, key=lambda name: _ATTRIBUTE_ORDER.get(name, 0)):
        values_by_part = defaultdict(set)
        for part, attributes in zip(parts, candidates, strict=True):
            values_by_part[part].add(attributes.get(name))
        parts = [
            (*part, f"{name}={attributes[name]}")
            if name in attributes and len(values_by_part[part]) > 1
            else part
            for part, attributes in zip(parts, candidates, strict=True)
        ]
    return [f" [{', '.join(part)}]" if part else "" for part in parts]


def _strip_common_parent(candidates: Sequence[Attributes]) -> list[Attributes]:
    """Make each directory relative to the parent that all have in common."""
    parents = [Path(attributes["directory"]).parent for attributes in candidates if "directory" in attributes]
    if len({parent.anchor for parent in parents}) != 1:
        return list(candidates)
    root = os.path.commonpath(parents)
    return [
        attributes | {"directory": str(Path(attributes["directory"]).relative_to(root))}
        if "directory" in attributes
        else attributes
        for attributes in candidates
    ]
