"""Encoders that reproduce an earlier stream's encoding, for the parameter `like`."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from platform_core import NO_LABEL, DataError, Feature, Floats, Ints, Schema
from platform_core.schema import TextFormat
from skewstream.streams.encoding.diagnosis import format_names
from skewstream.streams.encoding.encoders import CategoryEncoder, CellLocation
from skewstream.streams.encoding.inference import FeatureEncoder
from skewstream.streams.encoding.labels import TargetEncoder
from skewstream.streams.readers.parameters import TableParameters
from skewstream.streams.readers.table import Cells, Column, RawTable, to_repr
from skewstream.streams.readers.tokens import NA_TOKENS, NUMERIC_NAS
from skewstream.streams.readers.value_parsing import ALTERNATIVE_PARSERS, to_numbers
from skewstream.streams.sources.concatenation import TablePart, concatenate_tables


@dataclass(frozen=True)
class EncodingTemplate:
    """The `schema` of an earlier stream, and the `parsers` of its metadata columns by attribute."""

    schema: Schema
    parsers: dict[str, str]

    def add_absent_features(self, table: RawTable) -> RawTable:
        """Return `table` with every feature of `schema`, if its format gives absent columns a value."""
        names = [feature.name for feature in self.schema.features]
        if table.default_value is None or {*names} <= {column.name for column in table.columns}:
            return table
        result = concatenate_tables(lambda: [TablePart("", table)], extra_names=names)
        result.format_location = table.format_location  # type: ignore[method-assign]
        return result

    def create_encoders(self, table: RawTable, options: TableParameters) -> dict[int, FeatureEncoder]:
        """Return the encoder of each feature of `schema`, in its order, by the column index in `table`."""
        indices = {column.name: index for index, column in enumerate(table.columns)}
        if absent := [feature.name for feature in self.schema.features if feature.name not in indices]:
            raise DataError(
                f"the table has no column {format_names(absent)}, a feature of the stream in like=."
            )
        return {
            indices[feature.name]: _KnownFeatureEncoder(
                table, table.columns[indices[feature.name]], feature, options
            )
            for feature in self.schema.features
        }

    def create_target_encoder(self, table: RawTable, target: int, missing: Collection[str]) -> TargetEncoder:
        return _KnownClassEncoder(table, table.columns[target], self.schema.classes, missing)


class _KnownFeatureEncoder(FeatureEncoder):
    """Encodes `column` as `feature`. A category that `feature` lacks becomes a missing value."""

    def __init__(self, table: RawTable, column: Column, feature: Feature, options: TableParameters) -> None:
        self._feature = feature
        parsers = []
        if feature.categories is None:
            parser = feature.text_format.reading
            is_overridden = parser not in options.select_parsers("untyped")
            parsers = [ALTERNATIVE_PARSERS[parser] if is_overridden else parser]
            column = replace(column, kind="numeric")  # so that an invalid cell is an error
        super().__init__(
            replace(column, categories=None), table.format_location, options.missing_tokens, parsers
        )
        self.na_tokens = NA_TOKENS - {*self.indices}
        self.is_kept = True
        self.has_declared_order = True
        self._suffix = feature.text_format.unit

    def start_pass(self) -> None:
        super().start_pass()
        self.indices = {name: index for index, name in enumerate(self._feature.categories or ())}
        self._unknown_count = 0

    def to_feature(self) -> Feature:
        return self._feature

    def resolve_parser(self, evidence: set[str], default_decimal: str | None) -> None:
        """Do nothing, since `feature` determines the parser."""

    def _create_text_format(self, parser: str) -> TextFormat:
        return replace(self._feature.text_format, reading=parser)

    def _convert_cells(self, cells: Cells, lines: Ints) -> Floats:
        values = super()._convert_cells(cells, lines)
        if self._feature.categories is None:
            return values
        known_count = len(self._feature.categories)
        if (is_unknown := values >= known_count).any():
            self._unknown_count += int(is_unknown.sum())
            example = list(self.indices)[int(values[is_unknown][0])]
            self.notes = [
                f"Column {to_repr(self.column.name)} has categories that the stream in like= lacks, such as "
                f"{to_repr(example)}. These values ({self._unknown_count:,}) are read as missing."
            ]
        while len(self.indices) > known_count:
            self.indices.popitem()
        return np.where(is_unknown, np.nan, values)


class _KnownClassEncoder(TargetEncoder):
    """Encodes labels as indices into `classes`, any of which may have no rows."""

    def __init__(
        self, table: RawTable, column: Column, classes: tuple[str, ...], missing: Collection[str]
    ) -> None:
        super().__init__(replace(column, categories=classes), table.format_location, ())
        self._text_encoder = CategoryEncoder(column, table.format_location, missing)
        self._class_numbers = to_numbers(classes)

    def encode_cells(self, cells: Cells, lines: Ints) -> Floats:
        self._text_encoder.start_pass()
        text_codes = self._text_encoder.encode_cells(cells, lines)
        labels = list(self._text_encoder.indices)
        codes = np.full(len(lines), np.nan)
        for text_code in dict.fromkeys(text_codes[~np.isnan(text_codes)].tolist()):
            rows = text_codes == text_code
            codes[rows] = self._find_class(CellLocation(lines[rows.argmax()], labels[int(text_code)]))
        self._counts += np.bincount(codes[codes >= 0].astype(np.int64), minlength=len(self._counts))
        self.row_count += len(codes)
        return codes

    def _find_class(self, cell: CellLocation) -> int:
        """Return the class index of `cell`. Among numeric classes, 1.0 is 1 and NA is no label."""
        if cell.value in self.indices:
            return self.indices[cell.value]
        if not np.isnan(self._class_numbers).any():
            if cell.value.lower() in NUMERIC_NAS:
                return NO_LABEL
            if len(matches := np.flatnonzero(self._class_numbers == to_numbers([cell.value]))) == 1:
                return int(matches[0])
        raise self.create_error(
            cell, f"is not a class of the stream in like=: {format_names([*self.indices])}."
        )

    def resolve_classes(self, verbatim: bool) -> tuple[list[str], list[int], list[int]]:
        if not self.row_count:
            raise DataError("the table has no rows.")
        class_count = len(self.indices)
        return list(self.indices), self._counts[:class_count].tolist(), list(range(class_count))
