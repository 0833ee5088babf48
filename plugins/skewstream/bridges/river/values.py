"""The meaning of the Python values in a row: missing values, numbers, dates and categories."""

import datetime
import math
import re
import sys
import types
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from platform_core.schema import TextFormat
from skewstream.bridges.river.temporal import (
    DURATION_PATTERN,
    DURATION_TYPES,
    ISO_DATE_PATTERN,
    TEMPORAL_TYPES,
    convert_epoch_time,
    convert_to_seconds,
    parse_duration,
)
from skewstream.streams.readers.tokens import BLANKS, MAX_CODES, NUMERIC_NAS, normalize_text

NUMBER_TYPES = (Real, Decimal, np.bool_)
_BOOLEAN_TEXTS = {"false": "0", "true": "1"}
DEFAULT_TEXT_FORMAT = TextFormat()


def is_missing(value: object) -> bool:
    """Whether `value` is None, NaN, NaT, `pandas.NA` or infinite."""
    if isinstance(value, str | int):
        return False
    if isinstance(value, float | np.floating):
        return not math.isfinite(value)
    if isinstance(value, Decimal):
        return not value.is_finite()
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    pandas = sys.modules.get("pandas")  # if it is not loaded, `value` cannot be from it
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def is_blank(value: object) -> bool:
    """Whether `value` is missing, or is text that is missing in every column of a data file."""
    return value.strip() in BLANKS if isinstance(value, str) else is_missing(value)


def is_missing_number(value: object) -> bool:
    """Whether `value` is missing in a numeric feature, where text such as "N/A" is missing too."""
    return value.strip().lower() in NUMERIC_NAS if isinstance(value, str) else is_missing(value)


def is_numeric_column(values: Collection[Any]) -> bool:
    """Whether `values` are those of a numeric feature. Text alone needs many distinct measurements."""
    if {float, int, bool, types.NoneType}.issuperset(map(type, values)):
        return True
    others = [value for value in values if not isinstance(value, NUMBER_TYPES + TEMPORAL_TYPES)]
    if not all(isinstance(value, str) or is_missing(value) for value in others):
        return False
    texts = {value for value in others if isinstance(value, str)}
    readable = {text for text in texts if _is_number(text) or _find_temporal_quantity(text)}
    if not all(map(is_missing_number, texts - readable - _find_booleans(texts))):
        return False
    has_number = any(not isinstance(value, str) and not is_missing(value) for value in values)
    return not texts or has_number or sum(not text.isdecimal() for text in readable) > MAX_CODES


def _find_booleans(texts: Iterable[str]) -> set[str]:
    return {text for text in texts if text.lower() in _BOOLEAN_TEXTS}


def infer_text_format(values: Iterable[Any]) -> TextFormat:
    """Return the format of a numeric feature, which the first date or duration among `values` decides."""
    quantity = next(filter(None, map(_find_temporal_quantity, values)), None)
    return TextFormat({None: ".", "date": "year first", "duration": "duration"}[quantity])


def _find_temporal_quantity(value: object) -> str | None:
    """Return "date" or "duration" if `value` is one, as an object or as text in a standard format."""
    if isinstance(value, str):
        if ISO_DATE_PATTERN.fullmatch(value):
            return "date"
        return "duration" if DURATION_PATTERN.fullmatch(value) else None
    if not isinstance(value, TEMPORAL_TYPES) or is_missing(value):
        return None
    return "duration" if isinstance(value, DURATION_TYPES) else "date"


def to_number(value: Any, text_format: TextFormat = DEFAULT_TEXT_FORMAT) -> float:
    """Return `value` as a float: NaN if it is missing, and in seconds if it is a date or a duration.

    Raises `ValueError` or `TypeError` unless it has one meaning as a value of `text_format.quantity`.
    """
    if is_missing_number(value):
        return math.nan
    quantity = text_format.quantity
    if isinstance(value, TEMPORAL_TYPES):
        if (actual_quantity := _find_temporal_quantity(value)) != quantity:
            raise TypeError(f"it is a {actual_quantity}")
        return convert_to_seconds(value)
    if text_format.missing and str(value).strip().lower() in map(str.lower, text_format.missing):
        return math.nan
    if quantity == "number":
        number = _parse_number(value.strip(), text_format) if isinstance(value, str) else float(value)
        return math.nan if number in parse_missing_numbers(text_format) else number
    text = str(value).strip()
    if _is_number(text) and float(text) in parse_missing_numbers(text_format):
        return math.nan
    if quantity == "date":
        return _parse_date(text, text_format)
    if _is_number(text):
        raise ValueError("the unit of this number is ambiguous")
    return parse_duration(text)


@cache
def parse_missing_numbers(text_format: TextFormat) -> frozenset[float]:
    """Return the numbers among the missing values of `text_format`."""
    return frozenset(float(text) for text in text_format.missing if _is_number(text))


def to_plain_value(value: Any) -> Any:
    """Return a built-in value or a NumPy scalar that is encoded as `value` is."""
    if value is None or type(value) in (float, int, bool, str):
        return value
    if quantity := _find_temporal_quantity(value):
        if isinstance(value, str):
            return str(value)
        scalar_type = np.datetime64 if quantity == "date" else np.timedelta64
        return scalar_type(round(convert_to_seconds(value) * 10**6), "us")
    if isinstance(value, np.integer | np.bool_) and not is_missing(value):
        return value.item()
    return to_number(value) if isinstance(value, NUMBER_TYPES) or is_missing(value) else str(value)


def _parse_number(text: str, text_format: TextFormat) -> float:
    """Read `text` in `text_format`, or else with a decimal point."""
    text = _BOOLEAN_TEXTS.get(text.lower(), text)
    if text_format.reading != "," and _is_number(text):  # far quicker than the file reader's parsers
        return float(text)
    for each in (text_format, DEFAULT_TEXT_FORMAT):
        if not math.isnan(number := _parse_cell(text, each)):
            return number
    raise ValueError("it is not a number")


def _parse_date(text: str, text_format: TextFormat) -> float:
    """Read `text` in `text_format`, or else in any format that gives it one meaning."""
    has_pattern = "%" in text_format.date_format  # which may be numeric, as "%Y%m%d" is
    if has_pattern and not math.isnan(seconds := _parse_cell(text, text_format)):
        return seconds
    if _is_number(text):
        return convert_epoch_time(float(text))
    if text[4:5] == "-":  # far quicker than the file reader's parsers
        with suppress(ValueError):
            return convert_to_seconds(datetime.datetime.fromisoformat(text))
    if not math.isnan(seconds := _parse_cell(text, text_format)):
        return seconds
    candidates = {_parse_cell(text, TextFormat(each)) for each in ("year first", "day first", "month first")}
    match [seconds for seconds in candidates if not math.isnan(seconds)]:
        case [seconds]:
            return seconds
        case []:
            raise ValueError("it is not a date")
    raise ValueError("its day and month could be in either order")


def _parse_cell(text: str, text_format: TextFormat) -> float:
    import pyarrow as pa

    from skewstream.streams.readers.value_parsing import parse_cells

    return float(parse_cells(pa.array([text]), text_format)[0])


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


class CategoryIndex:
    """Finds a value among `names`, which are text: the number 10.0 is "10", and True is "true" or "1"."""

    def __init__(self, names: Iterable[str]) -> None:
        self.indices = {name: index for index, name in enumerate(names)}
        numbers = {index: _normalize_number(name) for name, index in self.indices.items()}
        counts = Counter(numbers.values())
        self._indices_by_number = {
            number: index for index, number in numbers.items() if number and counts[number] == 1
        }

    def find_index(self, value: object) -> int | None:
        """Return the index of the name that `value` stands for, or None."""
        if (index := self.indices.get(value if type(value) is str else str(value))) is not None:
            return None if type(value) is not str and is_missing(value) else index
        if not isinstance(value, str):
            return self._indices_by_number.get(_normalize_number(str(value)))
        text = re.sub(r"(?<=\d)\.0+$", "", normalize_text(value))
        if (index := self.indices.get(text)) is not None:
            return index
        # "01" is not "1", so text is compared as a number only if it or the name is a boolean.
        index = self._indices_by_number.get(_normalize_number(text))
        if index is None or not _find_booleans([text, next(islice(self.indices, index, None))]):
            return None
        return index


def _normalize_number(text: str) -> str:
    """Return the canonical form of the number or boolean in `text`, or "" if it holds neither."""
    with suppress(ArithmeticError):
        number = Decimal(_BOOLEAN_TEXTS.get(text.lower(), text))
        if number.is_finite():
            return str(number.normalize() + 0)  # adding 0 turns -0 into 0
    return ""
