"""Parsing of numbers and dates from text."""

import re
from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from platform_core import DataError, Floats
from platform_core.schema import TextFormat
from skewstream.streams.readers.table import Cells
from skewstream.streams.readers.tokens import MAX_CODES, NUMERIC_NAS, SPACE_PATTERN

_UNIT = r"(?:[$€£¥₹%]|R\$|USD|EUR|GBP|CHF)"
_DAY_AND_MONTH = r"\d\d?[/-]\d\d?[/-]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
_NAMED_MONTH = r"[\w ,.-]*(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[\w ,./-]*?\d\d"
_DATE_AND_TIME = (
    rf"^(?P<date>(?P<numeric>{_DAY_AND_MONTH})|{_NAMED_MONTH}|\d\d?/\d{{4}}|\d{{4}}-?Q\d|)"
    r"(?:(?:^|[ T,:]+)(?P<time>\d\d?:\d\d[\d:.]* ?(?:[APap][Mm]|Z|UTC|GMT|[+-][\d:]+)?))?$"
)
TWO_DIGIT_YEAR = r"^((?:[A-Za-z]+,? )*\d\d?(?:[/.-]\d\d?[/.-]|[ -]?[A-Za-z]{3,9}[ -]?|, ))(\d\d)($|[ T,])"


def _build_number_pattern(mark: str) -> str:
    group = f"(?:{SPACE_PATTERN}|['’{'.' if mark == ',' else ','}])"
    integer_part = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    return rf"^[+-]?(?:(?:{integer_part}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))$"


_REWRITES = (
    ("[−–]", "-"),
    ("∞", "inf"),
    (rf"^([(+-]?){_UNIT}{SPACE_PATTERN}?", r"\1"),
    (rf"{SPACE_PATTERN}?{_UNIT}(\)?)$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
)


def parse_floats(cells: Cells, mark: str = ".") -> Floats | None:
    if mark == ",":
        return None if has_character(cells, ".") else parse_floats(pc.replace_substring(cells, ",", "."))
    try:
        cells[:16].cast(pa.float64())  # failing is slow, so fail early
        values: Floats = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values


def has_decimal_point(cells: Cells) -> bool:
    """Return whether one of the first numbers has a point that cannot be a thousands separator."""
    texts = (text for text in cells[:16].to_pylist() if text and "." in text)
    return any(not re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}([eE].*)?", text) for text in texts)


def parse_numbers(cells: Cells, mark: str) -> Floats:
    """Parse numbers with the decimal `mark`, optionally grouped or with a unit. Other cells are NaN."""
    if (values := parse_floats(cells, mark)) is not None:
        return values
    percent = pc.ends_with(cells, "%").fill_null(False).to_numpy(zero_copy_only=False)
    for pattern, replacement in _REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    cells = pc.if_else(pc.match_substring_regex(cells, _build_number_pattern(mark)), cells, None)
    cells = pc.replace_substring_regex(cells, rf"[^0-9A-Za-z{mark}+-]", "")
    cells = pc.replace_substring(cells, ",", ".")
    values = np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))
    return np.asarray(np.where(percent, values / 100, values))


def parse_dates(cells: Cells, date_format: str, day_first: bool = False) -> Floats:
    """Return seconds since 1970, in UTC unless a cell names a zone; NaN where pandas cannot parse it."""
    import pandas as pd

    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.to_pandas()
    try:
        times = pd.to_datetime(texts, format=date_format, dayfirst=day_first, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise DataError(f"the date format {date_format!r} is invalid: {error}") from None
    times = times.where(times.dt.year > 1000)  # pandas gives year 1 to text without a year
    seconds = (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
    return np.asarray(np.append(seconds, np.nan)[encoded.indices.fill_null(-1).to_numpy()])


def _parse_iso_dates(cells: Cells) -> Floats:
    cells = pc.if_else(pc.match_substring_regex(cells, r"^\d{4}([-/.]\d\d?[-/.]\d|-\d\d$)"), cells, None)
    return parse_dates(cells, "ISO8601") if cells.null_count < len(cells) else np.full(len(cells), np.nan)


def _parse_local_dates(cells: Cells, day_first: bool) -> Floats:
    """Parse other dates and times of day. Parsing the two separately leaves few distinct strings."""
    parts = pc.extract_regex(cells, _DATE_AND_TIME)
    if parts.null_count == len(parts):
        return np.full(len(cells), np.nan)
    date, numeric, time = parts.flatten()
    for century, decades in (("19", "[5-9]"), ("20", "[0-4]")):  # pandas' pivot would move with today's date
        pattern = TWO_DIGIT_YEAR.replace(r"(\d\d)", rf"({decades}\d)")
        date = pc.replace_substring_regex(date, pattern, rf"\1{century}\2")
    days = parse_dates(pc.replace_substring_regex(date, "^$", "1970-01-01"), "mixed", day_first)
    # pandas swaps day and month where `day_first` does not fit. A date with dots is never month first.
    other_order = r"^\d+\D(1[3-9]|[23]\d)\D" if day_first else r"^(1[3-9]|[23]\d)|\."
    is_swapped = pc.match_substring_regex(numeric, other_order).fill_null(False)
    days[is_swapped.to_numpy(zero_copy_only=False)] = np.nan
    return days + parse_dates(pc.binary_join_element_wise("1970-01-01", time, " "), "mixed")


PARSERS: dict[str, Callable[[Cells], Floats]] = {
    ".": partial(parse_numbers, mark="."),
    ",": partial(parse_numbers, mark=","),
    "year first": _parse_iso_dates,
    "day first": partial(_parse_local_dates, day_first=True),
    "month first": partial(_parse_local_dates, day_first=False),
}
"""The parsers that convert a text column to numbers, the most likely first."""
ALTERNATIVE_PARSERS = {".": ",", ",": ".", "day first": "month first", "month first": "day first"}
"""For each parser, the one that gives some of the same texts another value."""


def parse_cells(cells: Cells, text_format: TextFormat) -> Floats:
    """Return the values of the text `cells`, with NaN for any that does not match `text_format`."""
    if text_format.unit:
        cells = pc.extract_regex(cells, f"^(?P<number>.*){re.escape(text_format.unit)}$").flatten()[0]
    if text_format.date_format:
        return parse_dates(cells, text_format.date_format)
    return PARSERS[text_format.reading](cells)


def has_character(cells: Cells, character: str) -> bool:
    """Return False only if no cell contains the ASCII `character`. Much faster than a search per cell."""
    data = cells.buffers()[2]
    return data is not None and character.encode() in data.to_pybytes()


def mask_missing(cells: Cells, tokens: Collection[str] = NUMERIC_NAS) -> Cells:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(tokens, pa.string())), None, cells)


def to_numbers(texts: Collection[str], parsers: Collection[str] = ".,") -> Floats:
    """Parse each text with the first of `parsers` that accepts it, else NaN."""
    cells = pa.array(list(texts), pa.string())
    values = np.full(len(cells), np.nan)
    for parser in parsers:
        if np.isnan(values).any():
            values = np.where(np.isnan(values), PARSERS[parser](cells), values)
    return values


def is_continuous(values: Floats) -> bool:
    values = values[np.isfinite(values)]
    return bool((values % 1).any()) or len(np.unique(values)) > MAX_CODES
