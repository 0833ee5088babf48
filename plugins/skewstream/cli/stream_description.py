"""Print the output of `skewstream describe` for a stream."""

from collections.abc import Iterator

import numpy as np

from platform_core import Feature, Stream
from platform_core.utils.terminal_text import escape_control_characters
from skewstream.reporters.export.terminal import format_table

_MAX_LISTED = 50


def describe_stream(stream: Stream) -> None:
    """Print the size, class counts, feature types and notes of `stream`."""
    schema = stream.schema
    class_counts = np.zeros(schema.n_classes + 1, dtype=np.int64)  # index 0 counts unlabelled rows
    missing_counts = np.zeros(schema.n_features, dtype=np.int64)
    for X, y in stream.blocks(schema.block_rows):
        class_counts += np.bincount(y + 1, minlength=len(class_counts))
        missing_counts += np.isnan(X).sum(axis=0)
    nominal_count = np.count_nonzero(schema.cardinalities)
    lines = [
        stream.label,
        f"Rows: {class_counts.sum():,}"
        + (f" ({class_counts[0]:,} without a label)" if class_counts[0] else ""),
        f"Features: {schema.n_features - nominal_count:,} numeric, {nominal_count:,} nominal",
        f"Target: {schema.target}",
        *([f"Positive class: {schema.positive}"] if schema.positive is not None else []),
        *_format_metadata_columns(stream, int(class_counts.sum())),
    ]
    print(*map(escape_control_characters, lines), sep="\n")
    shares = class_counts[1:] / max(1, int(class_counts[1:].sum()))
    classes = zip(schema.classes, class_counts[1:], shares, strict=True)
    _print_truncated_table(
        ["class", "rows", "share"],
        [(label, f"{count:,}", f"{share:.2%}") for label, count, share in classes],
        1,
    )
    features = [
        (feature.name, _format_feature_type(feature), f"{count:,}")
        for feature, count in zip(schema.features, missing_counts, strict=True)
    ]
    _print_truncated_table(["feature", "type", "missing"], features, 2)
    for note in stream.notes():
        print(f"\nNote: {escape_control_characters(note)}")


def _format_metadata_columns(stream: Stream, row_count: int) -> Iterator[str]:
    for attribute, name in stream.schema.metadata_columns.items():
        yield f"{attribute.replace('_', ' ').capitalize()} column: {name}"
    times = [stream.read_metadata(index, index + 1).time for index in (0, row_count - 1) if row_count]
    if dates := [str(np.datetime64(int(time[0]), "s")) for time in times if time is not None]:
        yield f"Period: {' to '.join(dates)} UTC"


def _format_feature_type(feature: Feature) -> str:
    if feature.categories is not None:
        return f"nominal ({len(feature.categories):,} values)"
    type_names = {"number": "numeric", "date": "date (seconds since 1970)", "duration": "duration (seconds)"}
    return type_names[feature.text_format.quantity]


def _print_truncated_table(header: list[str], rows: list[tuple[str, str, str]], text_columns: int) -> None:
    print()
    print(format_table(header, rows[:_MAX_LISTED], text_columns))
    if len(rows) > _MAX_LISTED:
        print(f"... and {len(rows) - _MAX_LISTED:,} more")
