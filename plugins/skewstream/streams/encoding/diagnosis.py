"""Detection of ID columns, label leakage and other properties of a table that distort results."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from platform_core import Floats, Ints
from platform_core.utils.text_format import format_count, format_list
from skewstream.streams.encoding.inference import FeatureEncoder
from skewstream.streams.readers.table import BATCH_CELLS, MAX_CATEGORIES, TimeColumn, format_option, to_repr
from skewstream.streams.readers.tokens import MAX_CODES, NUMERIC_NAS, find_variants
from skewstream.streams.readers.value_parsing import to_numbers

_MIN_ROWS = 20
_SAMPLE_ROWS_PER_CLASS = 500
_LEAKAGE_THRESHOLD = 0.15
"""The largest ratio of class changes, in a feature's sort order, to those expected in random order."""
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|(?i:row[._ ]?names?)")
_TIME_NAME = re.compile(r"(?i:timestamp|(^|[\W_])date(time)?($|[\W_]))|[a-z]Date$")
_ID_NAME = re.compile(r"(?i:(^|[\W_])((uu)?id|key|no|nr|number)$|^id[\W_]|^(index|idx)$)|[a-z]I[dD]$")


def format_names(names: Sequence[str]) -> str:
    return format_list(map(to_repr, names), 5)


def find_id_columns(encoders: Sequence[FeatureEncoder], X: Floats, y: Ints) -> tuple[list[bool], int]:
    """Return whether each column is an ID, and the number of rows that repeat an earlier row and its ID.

    `X` and `y` are an evenly spaced sample of the rows. Repeated rows, as after an append that overlaps
    the table, do not count against the uniqueness of a column.
    """
    is_id = np.array([_is_id(encoder, values) for encoder, values in zip(encoders, X.T, strict=True)])
    hashes = _hash_cells(np.column_stack([X, y]))
    row_hashes = hashes.sum(axis=1, where=np.append(~is_id, True))
    distinct_rows = np.sort(np.unique(row_hashes, return_index=True)[1])
    # With one feature, or mostly repeats, the rows may be equal by chance.
    if np.count_nonzero(~is_id) > 1 and len(y) / 2 <= len(distinct_rows) < len(y):
        for index in np.flatnonzero(~is_id).tolist():
            is_id[index] = _is_id(encoders[index], X[distinct_rows, index], len(distinct_rows) / len(y))
    repeat_counts = [
        len(y) - len(np.unique(row_hashes + hashes[:, index]))
        for index in np.flatnonzero(is_id).tolist()
        if len(encoders[index].indices) <= MAX_CATEGORIES  # further keys are not encoded
    ]
    return is_id.tolist(), max(repeat_counts, default=0)


def _hash_cells(cells: Floats) -> NDArray[np.uint64]:
    """Return a hash of each of `cells` that depends on its column, so that their sum is a hash of the row."""
    hashes = cells.view(np.uint64)
    for multipliers in np.random.default_rng(0).integers(2**64, size=(2, cells.shape[1]), dtype=np.uint64):
        hashes = (hashes ^ (hashes >> 32)) * (multipliers | 1)
    return hashes


def generate_repeat_notes(row_count: int, is_exact: bool) -> Iterator[str]:
    if row_count:
        yield (
            f"The table repeats {'' if is_exact else 'at least '}{format_count(row_count, 'row')}, including "
            "the ID, so learners are tested on rows that they have learnt. Remove the duplicates."
        )


def _is_id(encoder: FeatureEncoder, values: Floats, distinct_share: float = 1.0) -> bool:
    """Return whether the column of `encoder` identifies rows. `values` is an evenly spaced sample of it."""
    if encoder.is_kept:
        return False
    if (values[:_MIN_ROWS] % 1 > 0).any() and not encoder.is_date:
        return False
    if encoder.column.is_index or _INDEX_NAME.fullmatch(encoder.column.name):
        return True  # even with duplicates, as after pandas.concat
    if not encoder.parsers:
        return encoder.has_unique_text(distinct_share)
    if encoder.is_date or len(set(values[:1000].tolist())) < max(_MIN_ROWS, len(values[:1000]) / 2):
        return False
    duplicate_count = len(values) - len(np.unique(values))
    if duplicate_count > 0.05 * len(values) or (values % 1 > 0).any():
        return False
    # A counter fills its range, in which a quantity would repeat at least `expected_count` times.
    span = np.nanmax(values) - np.nanmin(values)
    expected_count = len(values) ** 2 / (2 * span)
    is_counter = span < 2 * encoder.row_count and expected_count > max(10, 5 * duplicate_count)
    return bool(is_counter or _ID_NAME.search(encoder.column.name))


def select_time_columns(encoders: Iterable[FeatureEncoder], X: Floats) -> Iterator[TimeColumn]:
    for encoder, values in zip(encoders, X.T, strict=True):
        if encoder.is_date or (encoder.parsers and _TIME_NAME.search(encoder.column.name)):
            name = encoder.column.name
            yield TimeColumn(f"column {to_repr(name)}", name, values[~np.isnan(values)])


def generate_order_notes(time_columns: Iterable[TimeColumn]) -> Iterator[str]:
    """Note dates that descend between adjacent rows, or distant ones, as in files joined newest first."""
    for description, name, values in time_columns:
        steps = (values[lag:] - values[:-lag] for lag in (1, len(values) // 2 + 1))
        if any(np.count_nonzero(step < 0) > 9 * np.count_nonzero(step > 0) + 2 for step in steps):
            option = "" if name is None else f", or pass {format_option('time_column', name)}"
            remedy = f"Sort the rows by date, oldest first{option}."
            yield f"The dates in {description} run backwards, so learners train on the future. {remedy}"


def generate_feature_notes(encoders: Sequence[FeatureEncoder], X: Floats, y: Ints) -> Iterator[str]:
    """Yield notes on the features. `X` and `y` are an evenly spaced sample of the rows."""
    names = [encoder.column.name for encoder in encoders]
    for name, encoder in zip(names, encoders, strict=True):
        yield from encoder.notes
        if len(encoder.indices) > 0.95 * max(encoder.row_count, _MIN_ROWS) and not encoder.is_kept:
            yield f"Column {to_repr(name)} is free text. It is read as categories, few of which recur."
        if variants := find_variants(encoder.indices):
            yield f"Column {to_repr(name)} has both {format_names(variants)}, as two categories."
    if counts := {each.column.name: each.infinite_count for each in encoders if each.infinite_count}:
        yield f"Infinite values in {format_names([*counts])} ({sum(counts.values()):,}) are read as missing."
    if empty := [each.column.name for each in encoders if each.missing_count == each.row_count]:
        yield f"Column {format_names(empty)} has no values."
    for index in np.flatnonzero((np.abs(X) > 1e15).any(axis=0)).tolist():
        largest, *others = sorted(set(np.nan_to_num(X[:, index]).tolist()), key=abs, reverse=True)
        if others and 0 < abs(others[0]) < abs(largest) / 1e9:  # a fill value, such as 1e30
            remedy = f"If it means missing, pass {format_option('missing', [largest])}."
            yield f"Column {to_repr(names[index])} has the value {largest!r}, an extreme outlier. {remedy}"
    if leaks := list(compress(names, _detect_leakage(X, y))):
        yield (
            f"Column {format_names(leaks)} nearly determines the class. If it is unknown at prediction time, "
            f"it leaks the label and inflates every score: pass {format_option('drop', leaks[:5])}."
        )


def generate_one_hot_notes(encoders: list[FeatureEncoder], X: Floats, y: Ints, target: str) -> Iterator[str]:
    """Note binary columns that share the prefix of `target` and exclude one of its two values."""
    prefix = target.rpartition("_")[0] + "_"
    columns = [(e.column.name, X[:, j]) for j, e in enumerate(encoders) if e.column.name.startswith(prefix)]
    siblings = [name for name, x in columns if set(x) == {0, 1} and len(set((x + 2 * y)[y >= 0])) == 3]
    if siblings and y.max() == 1:
        remedy = format_option("drop", siblings[:10])
        yield f"Column {format_names(siblings)} may be one-hot encoded with the target. If so, pass {remedy}."


def _detect_leakage(X: Floats, y: Ints) -> list[bool]:
    """Flag columns whose sort order groups the classes, or that are nonzero in most of one class only."""
    rng = np.random.default_rng(0)
    size = min(_SAMPLE_ROWS_PER_CLASS, max(_MIN_ROWS, BATCH_CELLS // 4 // X.shape[1]))
    samples = [rng.permutation(np.flatnonzero(y == label))[:size] for label in range(y.max(initial=0) + 1)]
    if len(rows := rng.permutation(np.concatenate(samples))) < _MIN_ROWS:
        return []
    changes = np.count_nonzero(np.diff(y[rows][np.argsort(X[rows].T)]), axis=1)
    counts = np.array([np.count_nonzero(np.nan_to_num(X[sample]), axis=0) for sample in samples])
    sizes = np.array([[len(sample)] for sample in samples])
    is_exclusive = (counts == counts.sum(axis=0)) & (2 * counts > sizes) & (len(rows) - sizes >= _MIN_ROWS)
    is_grouped = changes < _LEAKAGE_THRESHOLD * _compute_expected_changes(sizes)
    return list(is_grouped | (is_exclusive & (counts >= _MIN_ROWS)).any(axis=0))


def _compute_expected_changes(sizes: Ints) -> float:
    return float(sizes.sum() - (sizes**2).sum() / max(1, int(sizes.sum())))


def generate_class_notes(classes: list[str], sizes: Ints, y: Ints, row_count: int) -> Iterator[str]:
    """Yield notes on the classes. `sizes` counts all rows; `y` is an evenly spaced sample of the labels."""
    changes = np.count_nonzero(np.diff(y[y >= 0]))
    if changes < 2 * np.count_nonzero(sizes) and changes < _compute_expected_changes(sizes) / 3:
        yield (
            "The rows are sorted by class, so a learner sees one class at a time and windowed scores mean "
            "little. Shuffle them, unless this is their order in time."
        )
    if absent := [name for name, size in zip(classes, sizes, strict=True) if not size]:
        yield f"Class {format_names(absent)} is declared but has no rows."
    if singletons := [name for name, size in zip(classes, sizes, strict=True) if size == 1]:
        yield f"Class {format_names(singletons)} has a single row. Check that it is not a typo."
    words = [name for name, value in zip(classes, to_numbers(classes), strict=True) if np.isnan(value)]
    if len(classes) > MAX_CODES and not words:
        yield f"The target has {len(classes):,} different numbers. If it is a quantity, it is not a class."
    tokens = [word for word in words if len(words) == 1 or word.lower() in NUMERIC_NAS - {"none"}]
    if tokens and (len(classes) > 2 or tokens[0].upper() in ("NA", "N/A", "NAN", "NULL")):
        remedy = format_option("missing", tokens[:1])
        yield f"{to_repr(tokens[0])} is a class. If it means no label, pass {remedy}."
    if unlabelled := row_count - sizes.sum():
        yield f"{unlabelled:,} of the {row_count:,} rows have no label, and are not scored."
