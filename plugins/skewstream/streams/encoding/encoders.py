"""Encoding of a column's cells as category indices."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from platform_core import DataError, Floats, Ints
from skewstream.streams.readers.table import Cells, Column, format_option, to_repr
from skewstream.streams.readers.tokens import BLANKS, normalize_text

LocationFormatter = Callable[[int], str]
"""`RawTable.format_location` of the table that is encoded."""


class CellLocation(NamedTuple):
    line: int
    value: str


class CategoryEncoder:
    """Encodes categories in their declared order, or else in order of first appearance."""

    na_tokens: frozenset[str] = frozenset()
    """Values of an untyped column that are missing, besides `BLANKS`."""

    def __init__(self, column: Column, format_location: LocationFormatter, missing: Collection[str]) -> None:
        self.column = column
        self.format_location = format_location
        self.missing = frozenset(missing)
        self.seen_na_tokens: set[str] = set()
        self.has_declared_order = column.categories is not None
        self.start_pass()

    def start_pass(self) -> None:
        self.row_count = 0
        declared = (name for name in self.column.categories or () if name not in self.missing)
        self.indices = {name: index for index, name in enumerate(declared)}

    def encode_cells(self, cells: Cells, lines: Ints) -> Floats:
        self.has_declared_order |= pa.types.is_dictionary(cells.type)
        coded = cells if pa.types.is_dictionary(cells.type) else self.to_text(cells).dictionary_encode()
        positions = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        lookup = np.full(len(coded.dictionary) + 1, np.nan)
        for position, name in enumerate(self.to_text(coded.dictionary).to_pylist()):
            if name is not None and self.column.kind == "untyped":
                name = normalize_text(name)
                if name in BLANKS or name in self.na_tokens:
                    self.seen_na_tokens.add(name)
                    continue
            if name is None or name in self.missing:
                continue
            if name not in self.indices and self.column.categories is not None:
                cell = CellLocation(lines[np.argmax(positions == position)], name)
                raise self.create_error(cell, "is not among the values declared for it.")
            lookup[position] = self.indices.setdefault(name, len(self.indices))
        return np.asarray(lookup[positions])

    def reorder_categories(self, order: Ints) -> None:
        """Give the category whose index is `order[i]` the index `i`."""
        names = list(self.indices)
        self.indices = {names[old_index]: index for index, old_index in enumerate(order.tolist())}

    def create_error(self, cell: CellLocation, reason: str) -> DataError:
        location = f"{self.format_location(cell.line)}, column {to_repr(self.column.name)}"
        return DataError(f"{location}: {to_repr(cell.value)} {reason}")

    def to_text(self, cells: Cells) -> Cells:
        try:
            return cast_to_text(cells)
        except pa.ArrowException:
            remedy = f"Pass {format_option('drop', [self.column.name])}."
            raise DataError(f"column {to_repr(self.column.name)} holds {cells.type}. {remedy}") from None


def cast_to_text(cells: Cells) -> Cells:
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    return cells if cells.type == pa.string() else cells.cast(pa.string())
