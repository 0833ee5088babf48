"""Encoding of a feature column, whose type is inferred while reading unless the source declares it."""

import re
from collections.abc import Collection, Iterable
from itertools import compress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from platform_core import DataError, Feature, Floats, Ints
from platform_core.schema import TextFormat
from skewstream.streams.encoding.encoders import CategoryEncoder, CellLocation, LocationFormatter
from skewstream.streams.readers import value_parsing as parsing
from skewstream.streams.readers.table import MAX_CATEGORIES, Cells, Column, format_option, to_repr
from skewstream.streams.readers.tokens import MAX_CODES, NA_TOKENS, NUMERIC_NAS
from skewstream.streams.readers.value_parsing import PARSERS

_INVALID_SHARE = 0.05
_INVALID_COUNT = 3
_NUMBER_WITH_UNIT = re.compile(r"[-+−]?[\d.,]*\d( ?°\w?| [^\W\d_][^\d\s]*[23]?|[^\W\d_]{2,3}|[gms])")
_TEXT_KEY = re.compile(r"(?!.*\d[.,:]\d)(\S+|[^\W\d]\S* \S+)")  # not 0.5x or 3 kg


class FeatureEncoder(CategoryEncoder):
    """Encodes numbers while one of `parsers`, keys of `PARSERS`, accepts every cell; else categories."""

    na_tokens = NA_TOKENS

    def __init__(
        self, column: Column, format_location: LocationFormatter, missing: Collection[str], parsers: list[str]
    ) -> None:
        super().__init__(column, format_location, missing)
        self.parsers = parsers
        self.accepts_floats = False
        """Whether a reader may parse the next cells as floats, which is faster than passing text."""
        self.is_kept = False
        """Whether the user requested this feature even if it is an ID."""
        self.notes: list[str] = []
        self._missing_numbers = parsing.to_numbers(self.missing, ".") if missing else None
        self._ambiguous: CellLocation | None = None
        """The first cell on which the remaining parsers disagree."""
        self._invalid: CellLocation | None = None
        """The cell that eliminated the last parser."""
        self._suffix = ""
        """The unit of the first value, as in 3.4 kg. Every value must have the same unit."""
        self._temporal_reading = ""
        """The `TextFormat.reading` of a column whose cells have a temporal type."""

    def start_pass(self) -> None:
        super().start_pass()
        self.is_stale = False
        """Whether values that were already returned came from a parser that has since been eliminated."""
        self.missing_count = 0
        self.infinite_count = 0

    @property
    def is_date(self) -> bool:
        return bool(self.parsers) and self.parsers[0] not in ".,"

    def to_feature(self) -> Feature:
        """Return the feature. A nominal column without values has no categories, so it is numeric."""
        text_format = TextFormat()
        if self.parsers:
            text_format = self._create_text_format(self._temporal_reading or self.parsers[0])
        return Feature(self.column.name, tuple(self.indices) or None, text_format)

    def _create_text_format(self, parser: str) -> TextFormat:
        date_format = self.column.date_format if self.column.kind == "date" else ""
        return TextFormat(parser, date_format, self._suffix, tuple(sorted(self.missing)))

    def has_unique_text(self, distinct_share: float = 1.0) -> bool:
        """Return whether nearly every row has a unique key. Text of more than two words is not a key.

        `distinct_share` is the share of the rows that do not repeat an earlier row.
        """
        if self.is_kept or len(self.indices) <= 0.95 * max(distinct_share * self.row_count, MAX_CODES):
            return False
        key_count = sum(bool(_TEXT_KEY.fullmatch(name)) for name in self.indices)
        return self.column.is_index or 2 * key_count > len(self.indices)

    def encode_cells(self, cells: Cells, lines: Ints) -> Floats:
        if len(self.indices) > MAX_CATEGORIES and self.row_count:  # a key, which will be excluded
            return np.zeros(len(cells))
        values = self._convert_cells(cells, lines)
        self.row_count += len(values)
        if not (is_finite := np.isfinite(values)).all():
            self.infinite_count += int(np.isinf(values).sum())
            self.missing_count += int((~is_finite).sum())
            values = np.where(is_finite, values, np.nan)
        if len(self.indices) > MAX_CATEGORIES:
            self._check_mixed_types()
            if not self.has_unique_text():
                name = self.column.name
                reason = f"has more than the limit of {MAX_CATEGORIES:,} categories"
                raise DataError(f"column {to_repr(name)} {reason}. Pass {format_option('drop', [name])}.")
        return values

    def _convert_cells(self, cells: Cells, lines: Ints) -> Floats:
        if self.parsers and pa.types.is_temporal(cells.type):
            self._temporal_reading = "duration" if pa.types.is_duration(cells.type) else "year first"
            return _convert_to_seconds(cells)
        is_parsed = self.parsers or self.column.kind == "untyped"
        if is_parsed and self.missing and cells.type != pa.float64():  # as text, a float32 compares exactly
            cells = parsing.mask_missing(self.to_text(cells), {word.lower() for word in self.missing})
        if self.parsers and (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            values = np.asarray(cells.to_numpy(zero_copy_only=False), np.float64)
        elif self.parsers and (parsed := self._parse_text(self.to_text(cells), lines)) is not None:
            values = parsed
        else:
            return super().encode_cells(cells, lines)
        if self._missing_numbers is None or self.is_date:
            return values
        return np.where(np.isin(values, self._missing_numbers), np.nan, values)  # -999 is also -999.00

    def _parse_text(self, cells: Cells, lines: Ints) -> Floats | None:
        self.accepts_floats = False
        values = self._parse_plain_numbers(cells)
        if values is None:
            values = self._parse_plain_numbers(cells := parsing.mask_missing(cells))
        if values is not None:
            return values
        if cells.null_count == len(cells):
            return np.full(len(cells), np.nan)
        first_value = cells.drop_null()[0].as_py()
        match = _NUMBER_WITH_UNIT.fullmatch(first_value)
        if match and self.missing_count == self.row_count and self.column.kind == "untyped":
            self._suffix = match[1]
        results = {parser: self._try_parser(parser, cells, lines) for parser in self.parsers}
        accepted = {parser: values for parser, (values, invalid) in results.items() if not invalid}
        if not accepted:
            self._invalid = max(invalid for _, invalid in results.values() if invalid)
            if self.column.kind != "untyped":
                remedy = format_option("missing", [self._invalid.value])
                expected = "a date in the declared format" if self.is_date else "a number"
                raise self.create_error(self._invalid, f"is not {expected}. Correct it, or pass {remedy}.")
            self.parsers = []
            self.is_stale = self.row_count > 0
            return None
        self.is_stale |= self._ambiguous is not None and self.parsers[0] not in accepted
        self.parsers = list(accepted)
        if self.is_date and self.column.kind == "untyped" and re.match(parsing.TWO_DIGIT_YEAR, first_value):
            self.notes = [f"Column {to_repr(self.column.name)} has two-digit years, read as 1950 to 2049."]
        values, *others = accepted.values()
        for other in others:
            differs = (values != other) & ~np.isnan(values)
            self._ambiguous = self._ambiguous or _find_first(differs, cells, lines)
        return values

    def _parse_plain_numbers(self, cells: Cells) -> Floats | None:
        """Parse machine-formatted numbers, the fast path. Return None if the decimal mark is ambiguous."""
        if self._suffix or self.is_date:
            return None
        if self.parsers[0] == ",":
            return parsing.parse_floats(cells, ",") if len(self.parsers) == 1 else None
        if (values := parsing.parse_floats(cells)) is None:
            return None
        if self.parsers == ["."] or parsing.has_decimal_point(cells):
            self.parsers = ["."]
            self.accepts_floats = True
        elif parsing.has_character(cells, ".") or np.isnan(values).all():
            return None
        else:  # integers fit both decimal marks
            self.parsers = [parser for parser in self.parsers if parser in ".,"]
        return values

    def _try_parser(self, parser: str, cells: Cells, lines: Ints) -> tuple[Floats, CellLocation | None]:
        """Return the values and the first invalid cell. The first 32 cells eliminate most parsers."""
        for sample in (cells[:32], cells):
            values = parsing.parse_cells(sample, self._create_text_format(parser))
            if invalid := _find_first(np.isnan(values) & np.asarray(sample.is_valid()), sample, lines):
                break
        return values, invalid

    def resolve_parser(self, evidence: set[str], default_decimal: str | None) -> None:
        """Choose a parser after a pass. `evidence` holds the parsers that other columns determined."""
        if self.is_stale:
            return
        if len(self.parsers) > 1 and self._ambiguous:
            proven = [parser for parser in self.parsers if parser in evidence]
            if len(proven) != 1 and default_decimal in self.parsers and "," not in self._ambiguous.value:
                proven = [default_decimal]
            if len(proven) != 1:
                name, values = ("day_first", (True, False)) if self.is_date else ("decimal", ".,")
                choices = " or ".join(format_option(name, value) for value in values)
                raise self.create_error(self._ambiguous, f"is ambiguous. Pass {choices}.")
            self.is_stale = proven[0] != self.parsers[0]
            self.parsers = proven
        self._check_mixed_types()
        are_codes = all(name.isupper() and 2 <= len(name) <= 5 for name in self.indices)
        if "NA" in self.seen_na_tokens & self.na_tokens and are_codes and 2 in map(len, self.indices):
            self.na_tokens = NA_TOKENS - {"NA"}  # North America or Namibia
            self.is_stale = True

    def _check_mixed_types(self) -> None:
        """Reject measurements that contain a few words. Codes such as 1, 2, 3, 4a are categories."""
        if not (invalid := self._invalid):
            return
        names = list(self.indices)
        values = parsing.to_numbers([name.removesuffix(self._suffix) for name in names], PARSERS)
        words = [name for name in compress(names, np.isnan(values)) if name.lower() not in NUMERIC_NAS]
        limit = max(min(_INVALID_COUNT, len(names) / 3), _INVALID_SHARE * len(names))
        if len(words) <= limit and parsing.is_continuous(values):
            remedy = f"Correct it, or pass {format_option('missing', [invalid.value])}"
            remedy += f" or {format_option('nominal', [self.column.name])}"
            raise self.create_error(invalid, f"does not match the column's format. {remedy}.")
        digit_count = sum(bool(re.search(r"\d", word)) for word in words)
        if 2 * len(words) < len(names) or digit_count > max(len(names) / 2, MAX_CODES):
            cell = f"{to_repr(invalid.value)} in {self.format_location(invalid.line)}"
            self.notes = [f"Column {to_repr(self.column.name)} is nominal: {cell} is not a number or date."]


def collect_proven_parsers(encoders: Iterable[FeatureEncoder]) -> set[str]:
    """Return each parser that is the only one to accept an untyped column of `encoders`."""
    inferred = (encoder.parsers for encoder in encoders if encoder.column.kind == "untyped")
    return {parsers[0] for parsers in inferred if len(parsers) == 1}


def _find_first(mask: NDArray[np.bool_], cells: Cells, lines: Ints) -> CellLocation | None:
    index = int(np.argmax(mask))
    return CellLocation(int(lines[index]), cells[index].as_py()) if mask[index] else None


def _convert_to_seconds(cells: Cells) -> Floats:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.view(pa.int32() if cells.type.bit_width == 32 else pa.int64())
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
    return np.asarray(ticks.to_numpy(zero_copy_only=False) / per_second)
