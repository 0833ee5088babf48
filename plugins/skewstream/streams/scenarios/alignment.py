"""Alignment of streams whose features, categories and classes are ordered differently."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from platform_core import NO_LABEL, Block, Feature, Schema, Stream
from skewstream.streams.scenarios.base import require_no_metadata


def merge_schemas(streams: Sequence[Stream]) -> Schema:
    """Return the first stream's features with the union of all categories and classes, matched by name."""
    schemas = [stream.schema for stream in streams]
    first = schemas[0]
    for stream, schema in zip(streams, schemas, strict=True):
        require_no_metadata(stream)
        if mismatches := _get_feature_types(schema) ^ _get_feature_types(first):
            name, kind = min(mismatches)
            raise ValueError(
                f"{streams[0].label} and {stream.label} must have the same features, "
                f"but only one of them has a {kind} feature {name!r}."
            )
    category_maps = [
        {feature.name: feature.categories or () for feature in schema.features} for schema in schemas
    ]
    features = tuple(
        feature
        if feature.categories is None
        else Feature(feature.name, _merge_names(categories[feature.name] for categories in category_maps))
        for feature in first.features
    )
    classes = _merge_names(schema.classes for schema in schemas)
    return Schema(features, classes, first.target, any(schema.has_missing for schema in schemas))


def iter_aligned_blocks(stream: Stream, schema: Schema, size: int) -> Iterator[Block]:
    """Yield the blocks of `stream`, recoded to the merged `schema`."""
    source_schema = stream.schema
    if (source_schema.features, source_schema.classes) == (schema.features, schema.classes):
        yield from stream.blocks(size)
        return
    columns = _find_indices([f.name for f in schema.features], [f.name for f in source_schema.features])
    label_lookup = np.array([*_find_indices(source_schema.classes, schema.classes), NO_LABEL])
    category_lookups = {
        j: np.array(
            [*_find_indices(source_schema.features[columns[j]].categories or (), feature.categories), np.nan]
        )
        for j, feature in enumerate(schema.features)
        if feature.categories is not None
    }
    for X, y in stream.blocks(size):
        X = X.take(columns, axis=1)
        for j, lookup in category_lookups.items():
            X[:, j] = lookup[np.nan_to_num(X[:, j], nan=-1).astype(np.int64)]
        yield Block(X, label_lookup[y])


def _get_feature_types(schema: Schema) -> set[tuple[str, str]]:
    return {(f.name, "numeric" if f.categories is None else "nominal") for f in schema.features}


def _merge_names(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in lists for name in names))


def _find_indices(names: Sequence[str], all_names: Sequence[str]) -> list[int]:
    index = {name: position for position, name in enumerate(all_names)}
    return [index[name] for name in names]
