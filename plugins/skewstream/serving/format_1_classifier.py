"""Computes the fields of a `SkewstreamClassifier` from those that model format 1 holds."""

from collections.abc import Hashable

from skewstream.bridges.river.encoding import RowEncoder
from skewstream.bridges.river.member import is_supported
from skewstream.serving.discovery import SchemaDiscovery
from skewstream.serving.generations import Generation
from skewstream.serving.labels import convert_class_names
from skewstream.serving.migrations import Fields


def compute_class_ids(fields: Fields) -> dict[Hashable, int]:
    """With a schema, format 1 has only the labels that were learnt so far."""
    class_ids: dict[Hashable, int] = fields["_labels"]
    if fields["schema"] is None or not class_ids:
        return class_ids
    labels = convert_class_names(fields["schema"].classes, next(iter(class_ids)))
    return class_ids | {label: i for i, label in enumerate(labels) if i not in class_ids.values()}


def compute_accepts_missing(fields: Fields) -> bool:
    return is_supported(fields["learner"], has_missing=True)


def build_generations(fields: Fields) -> list[Generation]:
    if fields["model"] is None:
        return []
    encoder = RowEncoder(fields["_encoding"].keys, fields["_encoding"].codes)
    class_count = fields["schema"].n_classes if fields["schema"] else max(2, len(fields["_labels"]))
    return [Generation(fields["model"], encoder, range(class_count))]


def build_discovery(fields: Fields) -> SchemaDiscovery | None:
    if fields["schema"] is not None:
        return None
    discovery = SchemaDiscovery(fields["memory"])
    for row, label, weight in fields["_recent"]:
        if weight > 0:
            discovery.add_row(row, fields["_labels"][label], float(weight))
    discovery.row_count = fields["_rows_learnt"]
    return discovery
