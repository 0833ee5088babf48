"""Schema inference and array encoding for river's dict rows."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from platform_core import DataError, Feature, Floats, Schema
from platform_core.schema import TextFormat
from skewstream.bridges.river.values import (
    DEFAULT_TEXT_FORMAT,
    NUMBER_TYPES,
    CategoryIndex,
    infer_text_format,
    is_blank,
    is_missing,
    is_numeric_column,
    parse_missing_numbers,
    to_number,
)

RiverRow = Mapping[Hashable, Any]
_ERROR_TEMPLATES = {
    "number": "Feature {key} is numeric, but has the value {value}: {reason}. "
    "Pass a number in the unit of the training data.",
    "date": "Feature {key} holds dates, but has the value {value}: {reason}. "
    'Pass a datetime or an ISO 8601 date, as from to_json(date_format="iso").',
    "duration": "Feature {key} holds durations, but has the value {value}: {reason}. "
    'Pass a timedelta, text such as "90 s", or an ISO 8601 duration, as from to_json(date_format="iso").',
}


class RowEncoder:
    """Maps each of `keys` to a column, and each value of a nominal feature to an index.

    `categories` has the category names of each nominal column, and `text_formats` says how a data file wrote
    each column, where that is not the default.
    """

    def __init__(
        self,
        keys: Iterable[Hashable],
        categories: Mapping[int, Iterable[str]],
        text_formats: Mapping[int, TextFormat] | None = None,
    ) -> None:
        self.keys = tuple(keys)
        self._category_indices = {column: CategoryIndex(names) for column, names in categories.items()}
        self._text_formats = dict(text_formats or {})
        self._missing_numbers = frozenset().union(*map(parse_missing_numbers, self._text_formats.values()))
        self._has_temporal_features = any(each.quantity != "number" for each in self._text_formats.values())

    @classmethod
    def from_rows(cls, rows: Iterable[RiverRow]) -> Self:
        """Infer the features of `rows`. One is nominal unless it holds numbers or dates."""
        return cls((), {}).extend_features(rows)

    @classmethod
    def from_schema(cls, schema: Schema) -> Self:
        categories = {
            column: feature.categories
            for column, feature in enumerate(schema.features)
            if feature.categories is not None
        }
        text_formats = {
            column: feature.text_format
            for column, feature in enumerate(schema.features)
            if feature.text_format != DEFAULT_TEXT_FORMAT
        }
        return cls((feature.name for feature in schema.features), categories, text_formats)

    @property
    def features(self) -> tuple[Feature, ...]:
        categories = {column: tuple(index.indices) for column, index in self._category_indices.items()}
        return tuple(
            Feature(str(key), categories.get(column), self._text_formats.get(column, DEFAULT_TEXT_FORMAT))
            for column, key in enumerate(self.keys)
        )

    def extend_features(self, rows: Iterable[RiverRow]) -> Self:
        """Return an encoder that also has the new features and categories of `rows`, after its own."""
        values_by_key: dict[Hashable, list[Any]] = {key: [] for key in self.keys}
        for row in rows:
            for key, value in row.items():
                values_by_key.setdefault(key, []).append(value)
        categories = {}
        text_formats = dict(self._text_formats)
        for column, values in enumerate(values_by_key.values()):
            if column in self._category_indices or (
                column >= len(self.keys) and not is_numeric_column(values)
            ):
                known = self._category_indices.get(column, CategoryIndex(()))
                new_values = (value for value in values if known.find_index(value) is None)
                names = (_format_category(value) for value in new_values if not is_missing(value))
                categories[column] = dict.fromkeys([*known.indices, *names])
            elif column >= len(self.keys) and (inferred := infer_text_format(values)) != DEFAULT_TEXT_FORMAT:
                text_formats[column] = inferred
        return type(self)(values_by_key, categories, text_formats)

    def encode_regular_row(self, row: RiverRow) -> Floats | None:
        """The fast path of `encode_row`. Return None unless each feature is a finite number or known text."""
        if self._has_temporal_features:  # the unit of a number must be validated
            return None
        values: list[Any] = [*map(row.get, self.keys)]
        for column, categories in self._category_indices.items():
            values[column] = categories.indices.get(values[column]) if type(values[column]) is str else None
        # One sum tests every value: None, text, Decimal and dates cannot be added to a float.
        try:
            total = sum(values, 0.0)
        except TypeError, ValueError, OverflowError:
            return None
        if not (isinstance(total, float) and math.isfinite(total)):
            return None
        if self._missing_numbers and not self._missing_numbers.isdisjoint(values):
            return None
        return np.array(values, np.float64)

    def encode_row(self, row: RiverRow, unknown_index: float = math.nan) -> Floats:
        """Return `row` as an array. A missing value is NaN, and a new category is `unknown_index`."""
        if (encoded := self.encode_regular_row(row)) is not None:
            return encoded
        values: list[Any] = list(map(row.get, self.keys))
        for column, categories in self._category_indices.items():
            index = categories.find_index(values[column])
            if index is None:
                values[column] = math.nan if is_missing(values[column]) else unknown_index
            else:
                values[column] = float(index)
        encoded = np.array([self._convert_number(*item) for item in enumerate(values)], np.float64)
        encoded[np.isinf(encoded)] = np.nan
        return encoded

    def _convert_number(self, column: int, value: Any) -> float:
        if type(value) in (float, str, int) and column not in self._text_formats:
            try:
                return float(value)
            except ValueError, OverflowError:
                pass
        text_format = self._text_formats.get(column, DEFAULT_TEXT_FORMAT)
        try:
            return to_number(value, text_format)
        except (TypeError, ValueError, OverflowError) as error:
            template = _ERROR_TEMPLATES[text_format.quantity]
            message = template.format(key=repr(self.keys[column]), value=f"{value!r:.80}", reason=error)
            raise DataError(message) from None

    def list_unknown_categories(self, row: RiverRow) -> Iterator[tuple[Hashable, str]]:
        """Yield the key and the name of each category in `row` that has no index."""
        for column, categories in self._category_indices.items():
            value = row.get(self.keys[column])
            if not is_blank(value) and categories.find_index(value) is None:
                yield self.keys[column], _format_category(value)


def _format_category(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, NUMBER_TYPES) else str(value)
