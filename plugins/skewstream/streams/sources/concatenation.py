"""Concatenation of tables whose columns are matched by name."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from platform_core import DataError
from skewstream.streams.encoding.encoders import cast_to_text
from skewstream.streams.readers.read_errors import wrap_read_errors
from skewstream.streams.readers.table import (
    BATCH_CELLS,
    Batch,
    Cells,
    Column,
    EmptyTableError,
    FloatColumns,
    RawTable,
    check_width,
)

_PART_STRIDE = 2**40
"""A row's entry in `Batch.lines` is its part's index times this, plus its line number in the part."""


class TablePart(NamedTuple):
    name: str
    """The part's name in messages, such as a file name."""
    table: RawTable


@dataclass(kw_only=True)
class ConcatenatedTable(RawTable):
    location_prefixes: list[str]
    """The text before a line number of each part, such as "day1.csv, line"."""

    def format_location(self, line: int) -> str:
        part_index, line_in_part = divmod(line, _PART_STRIDE)
        return f"{self.location_prefixes[part_index]} {line_in_part}"


def concatenate_tables(
    open_parts: Callable[[], Iterable[TablePart]],
    *,
    are_files: bool = False,
    extra_names: Collection[str] = (),
) -> RawTable:
    """Return one table with the union of the parts' columns. One part is read at a time.

    Args:
        open_parts: Returns the same parts on every call.
        are_files: Whether each part numbers its own lines, so that messages must name the part.
        extra_names: Columns to add if no part has them.
    """
    variants: dict[str, dict[Column, None]] = {}
    part_by_names: dict[frozenset[str], str] = {}
    parts = []
    for name, table in open_parts():
        for column in table.columns:
            variants.setdefault(column.name, {})[column] = None
        check_width(len(variants))
        if table.default_value is None:
            part_by_names.setdefault(frozenset(column.name for column in table.columns), name)
        parts.append(_summarize_part(name, table, are_files))
    if not parts:
        raise EmptyTableError("the table has no rows.")
    columns = [_merge_columns(list(each)) for each in variants.values()]
    columns += [Column(name, "numeric", is_empty=True) for name in extra_names if name not in variants]
    indices = {column.name: index for index, column in enumerate(columns)}
    first = parts[0]
    result = ConcatenatedTable(
        columns,
        location_prefixes=[part.location_prefix for part in parts],
        target=None if first.target is None else indices[first.target],
        positive=first.positive if all(part.positive == first.positive for part in parts) else None,
        unused=tuple(indices[name] for name in first.unused),
        codes=tuple(indices[name] for name in first.codes),
        default_decimal="." if all(part.default_decimal for part in parts) else None,
        default_value=None if part_by_names else first.default_value,
        absent={
            index: part_name
            for names, part_name in reversed(part_by_names.items())
            for name, index in indices.items()
            if name not in names
        },
    )

    def read_batches(floats: FloatColumns) -> Iterator[Batch]:
        first_part_by_note: dict[str, str] = {}
        for part_index, (name, table) in enumerate(open_parts()):
            if part_index == len(parts):
                raise DataError("the files changed while in use. Run again.")
            with wrap_read_errors(name) if are_files else nullcontext():
                for cells, lines in _read_aligned(table, columns, floats):
                    yield Batch(cells, lines + part_index * _PART_STRIDE)
            for note in table.collect_notes():
                first_part_by_note.setdefault(note, name)
        result.notes += [
            text
            for note, name in first_part_by_note.items()
            if (text := f"{name}: {note}" if are_files else note) not in result.notes
        ]

    result.read_batches = read_batches
    return result


class _PartSummary(NamedTuple):
    """The attributes of a part's `RawTable`, with columns by name, without the reader that may hold data."""

    location_prefix: str
    target: str | None
    positive: str | None
    unused: list[str]
    codes: list[str]
    default_decimal: str | None
    default_value: float | None


def _summarize_part(name: str, table: RawTable, is_file: bool) -> _PartSummary:
    names = [column.name for column in table.columns]
    return _PartSummary(
        f"{name}, {table.unit}" if is_file else table.unit,
        None if table.target is None else names[table.target],
        table.positive,
        [names[index] for index in table.unused],
        [names[index] for index in table.codes],
        table.default_decimal,
        table.default_value,
    )


def _merge_columns(variants: list[Column]) -> Column:
    """Return the declaration that fits all `variants`. Conflicting types are inferred again from text."""
    first, *others = [column for column in variants if not column.is_empty] or variants[:1]
    if any((column.kind, column.date_format) != (first.kind, first.date_format) for column in others):
        return Column(first.name, is_index=first.is_index)
    if any(column.categories is None for column in (first, *others)):
        return replace(first, categories=None)
    names = (name for column in (first, *others) for name in column.categories or ())
    return replace(first, categories=tuple(dict.fromkeys(names)))


def _read_aligned(table: RawTable, columns: list[Column], floats: FloatColumns) -> Iterator[Batch]:
    """Yield the batches of `table` with the cells of `columns`, in that order."""
    own_indices = {column.name: index for index, column in enumerate(table.columns)}
    sources = [own_indices.get(column.name) for column in columns]
    default = pa.scalar(table.default_value, pa.float64(), from_pandas=True)
    max_rows = max(256, 2 * BATCH_CELLS // len(columns))  # a narrow part may be padded to many columns

    def get_float_columns() -> set[int]:
        return {source for index in floats() if (source := sources[index]) is not None}

    def select_cells(cells: list[Cells], column: Column, source: int | None) -> Cells:
        if source is None:
            return pa.repeat(default, len(cells[0]))
        if column.kind == "untyped" != table.columns[source].kind:
            with suppress(pa.ArrowException):  # the encoder reports it, unless the column is dropped
                return cast_to_text(cells[source])
        return cells[source]

    for all_cells, lines in table.read_batches(get_float_columns):
        for start in range(0, len(lines), max_rows):
            rows = slice(start, start + max_rows)
            cells = [each[rows] for each in all_cells]
            yield Batch(
                list(map(partial(select_cells, cells), columns, sources, strict=True)),
                np.asarray(lines[rows]),
            )
