"""The schema of a stream, and the block format in which its rows are passed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from platform_core.errors import Unsupported

Floats = NDArray[np.float64]
"""A float64 array of any shape."""
Ints = NDArray[np.int64]
"""An int64 array of any shape."""

NO_LABEL = -1
"""The class index of a row whose label is missing or withheld."""
BLOCK_ROWS = 4000
BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class TextFormat:
    """The text format of a numeric feature in a data file, with which a served model parses new values."""

    reading: str = "."
    """The decimal mark, the order of a date's parts, such as "day first", or "duration"."""
    date_format: str = ""
    """A declared `strptime` format, which overrides `reading`."""
    unit: str = ""
    """The text that follows each number."""
    missing: tuple[str, ...] = ()
    """The strings that denote a missing value."""

    @property
    def quantity(self) -> Literal["number", "date", "duration"]:
        """What the feature measures. Dates and durations are encoded in seconds."""
        if self.reading in (".", ","):
            return "number"
        return "duration" if self.reading == "duration" else "date"


@dataclass(frozen=True)
class Feature:
    """One input column of a stream.

    Attributes:
        name: The column name.
        categories: The categories of a nominal feature, whose values are then indices into this tuple. None
            for a numeric feature.
        text_format: The format of the values in the source file. Equality ignores it.
    """

    name: str
    categories: tuple[str, ...] | None = None
    text_format: TextFormat = field(default=TextFormat(), compare=False, repr=False)


@dataclass(frozen=True)
class Schema:
    """The features and classes of a stream, which are known before its first row.

    Attributes:
        features: The features, in the order of the columns of `X`.
        classes: The class names. A label is an index into this tuple. In binary classification the second
            class is the positive one.
        target: The name of the class column.
        has_missing: Whether any feature value may be missing (NaN).
        time_column: The name of the column of row times, or None. `Stream.read_metadata` gives the values of
            this and the next three columns.
        label_time_column: The name of the column of the times at which labels arrive, or None.
        id_column: The name of the column of row identifiers, or None.
        cost_column: The name of the column of the costs of missing each row, or None.
        has_time_feature: Whether the last feature is the row's time, as `append_time_feature` arranges.

    Example:
        >>> schema = Schema((Feature("amount"), Feature("card", ("debit", "credit"))), ("ok", "fraud"))
        >>> schema.n_features, schema.positive
        (2, 'fraud')
        >>> schema.cardinalities.tolist()
        [0, 2]
    """

    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    target: str = "class"
    has_missing: bool = False
    time_column: str | None = None
    label_time_column: str | None = None
    id_column: str | None = None
    cost_column: str | None = None
    has_time_feature: bool = False

    @property
    def time_index(self) -> int | None:
        """The index of the feature that holds the row's time in seconds since the epoch, or None."""
        return self.n_features - 1 if self.has_time_feature else None

    @property
    def metadata_columns(self) -> dict[str, str]:
        """The column name of each `RowMetadata` attribute that the stream has."""
        names = {
            "time": self.time_column,
            "label_time": self.label_time_column,
            "cost": self.cost_column,
            "id": self.id_column,
        }
        return {attribute: name for attribute, name in names.items() if name is not None}

    @property
    def n_features(self) -> int:
        """The number of features."""
        return len(self.features)

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.classes)

    @property
    def positive(self) -> str | None:
        """The name of the positive class in binary classification; otherwise None."""
        return self.classes[1] if self.n_classes == 2 else None

    @cached_property
    def cardinalities(self) -> Ints:
        """The number of categories of each feature; 0 for a numeric one."""
        counts = [
            0 if feature.categories is None else max(1, len(feature.categories)) for feature in self.features
        ]
        return np.array(counts, dtype=np.int64)

    @property
    def block_rows(self) -> int:
        """The default number of rows per block. It is lower for wide streams, to bound a block's memory."""
        return max(1, min(BLOCK_ROWS, BLOCK_CELLS // (self.n_features + self.n_classes)))


def append_time_feature(schema: Schema) -> Schema:
    """Return the schema that a learner with `uses_time` gets: `schema` with the time as its last feature.

    Args:
        schema: The schema of the stream. It is returned unchanged if it already has the time feature.

    Raises:
        Unsupported: If `schema` has no `time_column`.

    Example:
        >>> schema = Schema((Feature("amount"),), ("ok", "fraud"), time_column="created_at")
        >>> schema.time_index, append_time_feature(schema).time_index
        (None, 1)
    """
    if schema.time_column is None:
        raise Unsupported("The learner uses each row's time, but the stream has no time_column.")
    if schema.has_time_feature:
        return schema
    return replace(schema, features=(*schema.features, Feature(schema.time_column)), has_time_feature=True)


def remove_time_feature(schema: Schema) -> Schema:
    """Return `schema` without the feature that `append_time_feature` adds, for a base that does not use time.

    Args:
        schema: Any schema. It is returned unchanged if it has no time feature.

    Example:
        >>> schema = Schema((Feature("amount"),), ("ok", "fraud"), time_column="created_at")
        >>> remove_time_feature(append_time_feature(schema)) == schema
        True
    """
    return replace(schema, features=schema.features[: schema.time_index], has_time_feature=False)


class Block(NamedTuple):
    """Consecutive rows of a stream.

    Attributes:
        X: A C-contiguous array of shape (n_rows, n_features). Nominal values are category indices, and
            missing values are NaN.
        y: The class index of each row, or `NO_LABEL`.
    """

    X: Floats
    y: Ints
