"""The scan that validates a whole table and writes its encoded rows to the cache."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from platform_core import NO_LABEL, DataError, Floats, Ints
from platform_core.errors import format_suggestion
from platform_core.utils.cancellation import raise_if_cancelled
from skewstream.streams.encoding import diagnosis
from skewstream.streams.encoding.diagnosis import format_names
from skewstream.streams.encoding.inference import FeatureEncoder, collect_proven_parsers
from skewstream.streams.encoding.labels import TargetEncoder
from skewstream.streams.encoding.scanned import FEATURES_FILE, LABEL_TYPE, LABELS_FILE, ScanSummary
from skewstream.streams.metadata.label_latency import generate_late_date_notes, generate_latency_notes
from skewstream.streams.metadata.renumbering import renumber_categories
from skewstream.streams.metadata.writer import MetadataWriter
from skewstream.streams.readers.parameters import TableParameters
from skewstream.streams.readers.table import (
    BATCH_CELLS,
    TARGET_NAMES,
    Batch,
    RawTable,
    format_option,
    to_repr,
)
from skewstream.streams.sources.template import EncodingTemplate

_MAX_TOTAL_CATEGORIES = 1_000_000
_SAMPLE_CELLS = 2_000_000
_Encoders = dict[int, FeatureEncoder]


def scan_table(
    table: RawTable, options: TableParameters, entry: Path, template: EncodingTemplate | None
) -> None:
    """Write `table` to the cache `entry`. A column type that is resolved late costs another pass."""
    table = template.add_absent_features(table) if template else table
    indices = {name: _find_columns(table, [each]).pop() for name, each in options.metadata_columns.items()}
    metadata = MetadataWriter(table, options, indices, entry, template.parsers if template else {})
    target, notes = _choose_target(table, options)
    if template:
        encoders = template.create_encoders(table, options)
        labels = template.create_target_encoder(table, target, options.missing_tokens)
    else:
        encoders = _create_encoders(table, options, target, indices)
        labels = TargetEncoder(table.columns[target], table.format_location, options.missing_tokens)
    _validate_columns(table, target, indices, encoders)
    all_encoders = [*encoders.values(), *metadata.encoders.values()]
    while True:
        with metadata.start_pass() as write_metadata:
            _write_rows(table, encoders, target, labels, entry, write_metadata, {*indices.values()})
        evidence = collect_proven_parsers(all_encoders)
        for encoder in all_encoders:
            encoder.resolve_parser(evidence, table.default_decimal)
        if not any(encoder.is_stale for encoder in all_encoders):
            break
    if metadata.finish_files(labels.row_count):
        renumber_categories(entry, list(encoders.values()), labels)
    classes, sizes, lookup = labels.resolve_classes(target in _find_columns(table, options.nominal))
    features = tuple(encoder.to_feature() for encoder in encoders.values())
    positive = table.positive if target == len(table.columns) - 1 else None
    positive = template.schema.positive if template else positive
    summary = ScanSummary(features, labels.column.name, classes, sizes, lookup, positive, labels.row_count)
    step = 1 + summary.n_rows * len(features) // _SAMPLE_CELLS
    X, y = _sample_rows(summary, entry, step)
    is_id, repeated_row_count = diagnosis.find_id_columns(list(encoders.values()), X, y)
    is_feature = [not flag for flag in is_id]
    if ids := [feature.name for feature, is_used in zip(features, is_feature, strict=True) if not is_used]:
        remedy = f"To use one as a feature, pass {format_option('keep', ids[:1])}."
        if not any(is_feature):
            raise DataError(f"the table has no features besides ID columns: {format_names(ids)}. {remedy}")
        notes.append(f"ID columns are excluded, as they can leak the label: {format_names(ids)}. {remedy}")
        notes += diagnosis.generate_repeat_notes(repeated_row_count, is_exact=step == 1)
        _select_columns(entry, is_feature)
    used = list(compress(encoders.values(), is_feature))
    notes += metadata.generate_notes()
    if options.time_column is None:
        notes += diagnosis.generate_order_notes(diagnosis.select_time_columns(encoders.values(), X))
        notes += diagnosis.generate_order_notes(table.read_time_indices())
    elif options.label_time_column is None:
        notes += generate_late_date_notes(summary, X, entry, step)
    else:
        notes += generate_latency_notes(summary, entry)
    notes += diagnosis.generate_feature_notes(used, X[:, is_feature], y)
    notes += diagnosis.generate_one_hot_notes(used, X[:, is_feature], y, summary.target)
    notes += diagnosis.generate_class_notes(classes, np.array(sizes), y, labels.row_count)
    notes += table.collect_notes()
    has_missing = any(encoder.missing_count for encoder in used)
    has_missing |= template is not None and template.schema.has_missing
    features = tuple(compress(features, is_feature))
    summary = replace(summary, features=features, has_missing=has_missing, notes=notes)
    replace(summary, metadata=metadata.describe_columns()).write_to(entry)


def _choose_target(table: RawTable, options: TableParameters) -> tuple[int, list[str]]:
    if options.target is not None:
        return _find_columns(table, [options.target]).pop(), []
    if table.target is not None:
        return table.target, []
    dropped = _find_columns(table, [*options.drop, *options.metadata_columns.values()])
    names = {index: column.name for index, column in enumerate(table.columns) if index not in dropped}
    last = max(names, default=0)
    named = {index: name for index, name in names.items() if name.lower() in TARGET_NAMES}
    remedy = format_option("target", "COLUMN")
    if len(named) > 1:
        raise DataError(f"the target is ambiguous: {format_names([*named.values()])}. Pass {remedy}.")
    target = min(named, default=last)
    note = f"The target was guessed to be {to_repr(table.columns[target].name)}. To choose it, pass {remedy}."
    return target, [] if last in named else [note]


def _create_encoders(
    table: RawTable, options: TableParameters, target: int, metadata_indices: dict[str, int]
) -> _Encoders:
    name = table.columns[target].name
    dropped = _find_columns(table, options.drop)
    nominal = _find_columns(table, options.nominal) | {*table.codes}
    if target in dropped:
        raise DataError(f"{to_repr(name)} is the target, so it cannot be dropped.")
    non_features = {index for attribute, index in metadata_indices.items() if attribute != "cost"}
    dropped |= {*table.unused} | non_features - _find_columns(table, options.keep)
    missing = options.missing_tokens
    encoders = {
        index: FeatureEncoder(
            column,
            table.format_location,
            missing,
            options.select_parsers("nominal" if index in nominal else column.kind),
        )
        for index, column in enumerate(table.columns)
        if index != target and index not in dropped
    }
    kept = _find_columns(table, [*options.keep, *options.nominal, *options.metadata_columns.values()])
    for index in kept & encoders.keys():
        encoders[index].is_kept = True
    if not encoders:
        raise DataError(f"the table has no features besides the target, {to_repr(name)}.")
    return encoders


def _validate_columns(
    table: RawTable, target: int, metadata_indices: dict[str, int], encoders: _Encoders
) -> None:
    """Check that the target has no other role, and that every part of `table` has the columns in use."""
    roles = {index: f"the {name}_column" for name, index in metadata_indices.items()}
    if role := roles.get(target) or (target in encoders and "a feature"):
        raise DataError(f"{to_repr(table.columns[target].name)} is the target, so it cannot be {role}.")
    if absent := table.absent.keys() & {target, *roles, *encoders}:
        index = min(absent)
        name = table.columns[index].name
        remedy = f" To exclude it, pass {format_option('drop', [name])}." if index in encoders else ""
        raise DataError(f"{table.absent[index]} has no column {to_repr(name)}.{remedy}")


def _find_columns(table: RawTable, columns: list[str | int]) -> set[int]:
    """Return the indices of `columns`: names, or positions, which the command line passes as text."""
    count = len(table.columns)
    names = {column.name: index for index, column in enumerate(table.columns)}
    indices = {str(position): position % count for position in range(-count, count)} | names
    for column in map(str, columns):
        if column not in indices:
            raise DataError(f"the table has no column {to_repr(column)}. {format_suggestion(column, names)}")
    return {indices[str(column)] for column in columns}


def _sample_rows(summary: ScanSummary, entry: Path, step: int) -> tuple[Floats, Ints]:
    """Return every `step`-th row of the whole table."""
    width = len(summary.features)
    blocks = summary.iter_blocks(entry, step * max(1, BATCH_CELLS // width // step), tuple(summary.classes))
    X, y = zip(*((X[::step].copy(), y[::step].copy()) for X, y in blocks), strict=True)
    return np.concatenate(X), np.concatenate(y)


def _select_columns(entry: Path, mask: list[bool]) -> None:
    """Compact the cached features in place, which is faster than parsing the table again."""
    with (entry / FEATURES_FILE).open("rb") as source, (entry / FEATURES_FILE).open("r+b") as destination:
        while len(cells := np.fromfile(source, np.float64, BATCH_CELLS // len(mask) * len(mask))):
            destination.write(cells.reshape(-1, len(mask)).compress(mask, axis=1).data)
        destination.truncate()


def _write_rows(
    table: RawTable,
    encoders: _Encoders,
    target: int,
    labels: TargetEncoder,
    entry: Path,
    write_metadata: Callable[[Batch], None],
    text_columns: set[int],
) -> None:
    table.footer.clear()
    for encoder in (labels, *encoders.values()):
        encoder.start_pass()
    with (entry / FEATURES_FILE).open("wb") as features_file, (entry / LABELS_FILE).open("wb") as labels_file:
        batches = table.read_batches(
            lambda: {i for i, each in encoders.items() if each.accepts_floats} - text_columns
        )
        for cells, lines in batches:
            raise_if_cancelled()
            if not len(lines):
                continue
            write_metadata(Batch(cells, lines))
            y = np.nan_to_num(labels.encode_cells(cells[target], lines), nan=NO_LABEL)
            columns = np.array([encoder.encode_cells(cells[i], lines) for i, encoder in encoders.items()])
            if sum(len(encoder.indices) for encoder in encoders.values()) > _MAX_TOTAL_CATEGORIES:
                raise DataError(f"the table exceeds the limit of {_MAX_TOTAL_CATEGORIES:,} categories.")
            features_file.write(np.ascontiguousarray(columns.T).data)
            labels_file.write(y.astype(LABEL_TYPE).data)
