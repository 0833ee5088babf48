"""Vectorised encoding of a DataFrame's raw columns.

Numbers, timestamps and text in the training format are converted by column. Every other value is converted
once per distinct value, by the functions that encode a single row, so that both routes agree.
"""

import math
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from platform_core import DataError, Feature, Floats
from platform_core.errors import format_suggestion
from platform_core.schema import TextFormat
from skewstream.bridges.river.values import CategoryIndex, is_missing_number, parse_missing_numbers, to_number
from skewstream.serving.new_categories import encode_new_category
from skewstream.serving.time_encoding import TimedRowEncoder, convert_unix_times, parse_time
from skewstream.streams.readers.tokens import NUMERIC_NAS
from skewstream.streams.readers.value_parsing import PARSERS, mask_missing, parse_cells
from skewstream.tables.vocabulary import TextsByCode

_TRANSPOSE_ROWS = 2048
"""Columns are transposed in blocks that fit in the CPU cache."""
WarningCallback = Callable[[Hashable, str], None]
"""Receives the topic and the message of a warning."""


def encode_frame(
    frame: pd.DataFrame,
    features: tuple[Feature, ...],
    time_encoder: TimedRowEncoder | None,
    accepts_missing: bool,
    warn: WarningCallback,
    open_names: Collection[str],
    new_texts: TextsByCode,
) -> Floats:
    """Return the columns of `frame` that `features` names, followed by the time if `time_encoder` is given.

    The new categories of the columns `open_names` are added to `new_texts`. Any other is missing.

    Raises:
        DataError: If a column is absent or a value is invalid. The message names the row by its index label.
    """
    columns = []
    for feature in features:
        series = select_column(frame, feature.name)
        if feature.categories is None:
            values = _encode_numbers(series, feature.text_format)
        else:
            values = _encode_categories(
                series, feature, warn, new_texts if feature.name in open_names else None
            )
        if not accepts_missing and (is_missing := np.isnan(values)).any():
            reason = "it is missing or a new category, which the learner does not support"
            raise create_cell_error(series, int(is_missing.argmax()), reason)
        columns.append(values)
    if time_encoder is not None:
        time_series = select_column(frame, time_encoder.time_column)
        columns.append(_encode_times(time_series, time_encoder.time_format))
    X = np.empty((len(frame), len(columns)))
    for start in range(0, len(X), _TRANSPOSE_ROWS):
        rows = slice(start, start + _TRANSPOSE_ROWS)
        X[rows] = np.array([values[rows] for values in columns]).T
    return X


def select_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the column `name` of `frame`. Names are compared as text, as a stream's schema has them."""
    if name in frame.columns and frame.columns.is_unique:
        return frame[name]
    names = [str(column).strip() for column in frame.columns]
    if name not in names:
        raise DataError(f"The input has no column {name!r}. {format_suggestion(name, names)}")
    if names.count(name) > 1:
        raise DataError(f"The input has {names.count(name)} columns named {name!r}.")
    return frame.iloc[:, names.index(name)]


def create_cell_error(series: pd.Series, position: int, reason: str) -> DataError:
    """Return the error for the value of `series` at `position`. The name of its index is the row's unit."""
    (value,) = series.iloc[position : position + 1].tolist()
    location = f"{series.index.name or 'row'} {series.index[position]}, column {series.name!r}"
    return DataError(f"{location}: {value!r:.80} is invalid: {reason.removesuffix('.')}.")


def convert_distinct_values(series: pd.Series, convert: Callable[[Any], float]) -> Floats:
    """Return `convert(value)` for each value of `series`, calling it once per distinct value.

    Raises:
        DataError: For the first row on which `convert` raises an exception.
    """
    try:
        codes, distinct_values = series.factorize()
    except TypeError, NotImplementedError:
        raise DataError(f"Column {series.name!r} holds lists or other values that are not scalars.") from None
    converted = np.empty(len(distinct_values) + 1)
    missing_code = [(-1, None)] if codes.min(initial=0) < 0 else []
    for code, value in [*enumerate(distinct_values.tolist()), *missing_code]:
        try:
            converted[code] = convert(value)
        except (TypeError, ValueError, OverflowError) as error:
            raise create_cell_error(series, int(np.argmax(codes == code)), str(error)) from None
    return np.asarray(converted[codes])


def _encode_categories(
    series: pd.Series, feature: Feature, warn: WarningCallback, new_texts: TextsByCode | None
) -> Floats:
    categories, names = _build_category_lookups(feature.categories)

    def convert_category(value: Any) -> float:
        if (index := categories.find_index(value)) is not None:
            return index
        if new_texts is not None:
            return encode_new_category(value, new_texts)
        if not is_missing_number(value):
            message = f"{feature.name!r} has the new category {value!r:.80}: it counts as missing."
            warn(("category", feature.name), message)
        return math.nan

    if not isinstance(series.dtype, pd.StringDtype):
        return convert_distinct_values(series, convert_category)
    indices = pc.index_in(pa.array(series), names).cast(pa.float64())
    return _fill_pending_values(np.array(indices), series, convert_category)


@lru_cache(maxsize=1024)
def _build_category_lookups(categories: tuple[str, ...]) -> tuple[CategoryIndex, pa.Array]:
    return CategoryIndex(categories), pa.array(categories, pa.large_string())


def _fill_pending_values(values: Floats, series: pd.Series, convert: Callable[[Any], float]) -> Floats:
    """Replace each NaN in `values` with the result of `convert` for that row of `series`."""
    if (is_pending := np.isnan(values)).any():
        values[is_pending] = convert_distinct_values(series[is_pending], convert)
    return values


def _encode_numbers(series: pd.Series, text_format: TextFormat) -> Floats:
    convert = partial(to_number, text_format=text_format)
    if series.dtype.kind in "biuf" and text_format.reading in (".", ","):
        values: Floats = series.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _convert_objects(series, text_format, convert)
    is_missing = np.isinf(values)
    if missing_numbers := parse_missing_numbers(text_format):
        is_missing |= np.isin(values, list(missing_numbers))
    return np.where(is_missing, np.nan, values) if is_missing.any() else values


def _encode_times(series: pd.Series, time_format: TextFormat) -> Floats:
    if series.dtype.kind in "iuf":
        with suppress(ValueError):  # the conversion by value reports the row
            return convert_unix_times(series.to_numpy(np.float64, na_value=np.nan))
    return _convert_objects(series, time_format, partial(parse_time, time_format=time_format))


def _convert_objects(series: pd.Series, text_format: TextFormat, convert: Callable[[Any], float]) -> Floats:
    """Convert timestamps, and text in `text_format`, by column. `convert` handles the remaining values."""
    values = np.full(len(series), np.nan)
    if series.dtype.kind in "mM" and not isinstance(series.dtype, pd.ArrowDtype):
        first_position = int(series.notna().to_numpy().argmax()) if len(series) else 0
        convert_distinct_values(series.iloc[first_position : first_position + 1], convert)  # checks the type
        is_date = series.dtype.kind == "M"
        ticks = series.array.to_numpy(f"{'datetime64' if is_date else 'timedelta64'}[{series.dt.unit}]")
        values = (ticks - np.datetime64(0, "s") if is_date else ticks) / np.timedelta64(1, "s")
    elif isinstance(series.dtype, pd.StringDtype):
        values = _parse_texts(series, text_format)
    return _fill_pending_values(values, series, convert)


def _parse_texts(series: pd.Series, text_format: TextFormat) -> Floats:
    """Return the values of the texts in `series`, with NaN for any that does not match `text_format`."""
    if text_format.reading not in PARSERS:
        return np.full(len(series), np.nan)
    cells = pa.chunked_array(pa.array(series)).cast(pa.string()).combine_chunks()
    missing_tokens = NUMERIC_NAS | set(map(str.lower, text_format.missing))
    return np.array(parse_cells(mask_missing(cells, missing_tokens), text_format))
