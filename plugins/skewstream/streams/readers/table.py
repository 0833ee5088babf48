"""The interface of all readers: declared columns, and their cells in batches."""

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from platform_core import DataError, Floats, Ints

MAX_FEATURES = 20_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 100_000
BATCH_CELLS = 1_000_000
TARGET_NAMES = ("class", "label", "target")


class EmptyTableError(DataError):
    """The source has no data rows. `only_row` holds its single line, which may be a header."""

    def __init__(self, message: str, only_row: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.only_row = only_row


Cells = Any
"""A pyarrow array: one column of one batch."""
FloatColumns = Callable[[], Collection[int]]
"""Returns the columns that a text reader may parse as floats in its next batch."""


@dataclass(frozen=True)
class Column:
    """A column as the source declares it. The type of an untyped column is inferred from its text."""

    name: str
    kind: Literal["untyped", "numeric", "nominal", "date"] = "untyped"
    categories: tuple[str, ...] | None = None
    date_format: str = "ISO8601"
    is_index: bool = False
    """Whether it is an unnamed leading column, as pandas and R write their row labels."""
    is_empty: bool = False
    """Whether its first cells are all missing, so that `kind` is arbitrary."""


class Batch(NamedTuple):
    columns: list[Cells]
    lines: Ints
    """The line number of each row in the source."""


class TimeColumn(NamedTuple):
    """The non-missing `values` of a column or index. `name` is its `time_column`, if it can be one."""

    description: str
    name: str | None
    values: Floats


@dataclass
class RawTable:
    columns: list[Column]
    read_batches: Callable[[FloatColumns], Iterator[Batch]] = field(init=False)
    unit: str = "line"
    """The word for `Batch.lines` in messages."""
    target: int | None = None
    positive: str | None = None
    unused: tuple[int, ...] = ()
    """Columns that the source declares not to be features."""
    codes: tuple[int, ...] = ()
    """Untyped columns of numbers that the source marks as text."""
    default_decimal: str | None = "."
    """The decimal mark to assume for 1.234 if no other value determines it."""
    default_value: float | None = None
    """The value of a column that the source omits, or None if the format declares all columns."""
    absent: dict[int, str] = field(default_factory=dict)
    """For each column that a part of the source lacks, the name of that part."""
    header_row_count: int | None = None
    """The number of header rows in a grid of text; None for other formats."""
    is_lazy: bool = False
    """Whether it holds no rows, so that it can stay open between passes."""
    read_time_indices: Callable[[], Iterable[TimeColumn]] = tuple
    """Returns the levels of a pandas index that hold dates and are not among `columns`."""
    notes: list[str] = field(default_factory=list)
    footer: list[tuple[int, list[str]]] = field(default_factory=list)
    """Buffered rows, which are a footer unless a data row follows."""

    def __post_init__(self) -> None:
        names = make_unique(column.name for column in self.columns)
        self.columns = [replace(column, name=name) for column, name in zip(self.columns, names, strict=True)]

    def format_location(self, line: int) -> str:
        """Describe an element of `Batch.lines` for a message."""
        return f"{self.unit} {line}"

    def collect_notes(self) -> list[str]:
        """Return `notes`, and a note on any footer. The footer is known only after a complete read."""
        return self.notes + [
            f"The footer from {self.format_location(line)} was skipped: {to_repr(' '.join(cells).strip())}."
            for line, cells in self.footer[:1]
        ]

    def to_batches(self, rows: Iterator[tuple[int, Sequence[str | None]]]) -> Iterator[Batch]:
        """Group numbered `rows` into batches, which are small because each cell is a Python object."""
        while batch_rows := list(islice(rows, min(10_000, BATCH_CELLS // len(self.columns)))):
            lines, cells = zip(*batch_rows, strict=True)
            yield Batch([pa.array(texts, pa.string()) for texts in zip(*cells, strict=True)], np.array(lines))


def check_width(n_columns: int) -> None:
    if n_columns > MAX_FEATURES + 1:
        raise DataError(f"the table has more than {MAX_FEATURES:,} features, which is the limit.")


def make_unique(names: Iterable[str]) -> list[str]:
    """Return unique names: a blank becomes x1, x2, ... by position, and a duplicate gets a suffix."""
    raw_names = list(names)
    reserved_names = set(raw_names)
    unique_names: dict[str, None] = {}
    for position, raw_name in enumerate(raw_names, 1):
        name = raw_name or f"x{position}"
        while name in unique_names or (not raw_name and name in reserved_names):
            name = f"{name}_{position}"
        unique_names[name] = None
    return list(unique_names)


def to_repr(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_option(name: str, value: object) -> str:
    """Format an argument as it is written in Python or a spec, and on the command line."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"{name}={value} (--{flag})" if value else f"{name}={value} (--no-{flag})"
    texts = map(str, value if isinstance(value, list) else [value])
    flags = (f"--{flag} {shlex.quote(text[:200]) if text.isprintable() else to_repr(text)}" for text in texts)
    return f"{name}={value!r:.200} ({' '.join(flags)})"
