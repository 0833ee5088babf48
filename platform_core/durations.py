"""Durations such as "7D", and the annotations of parameters that accept them."""

from datetime import timedelta
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from platform_core.errors import SpecError

_FORMAT_HINT = 'a positive duration with a unit, such as "7D", "12h", "30min" or "10s"'


@lru_cache(maxsize=256)
def parse_duration(duration: str | timedelta) -> float:
    """Return the length of a duration in seconds.

    Args:
        duration: A `timedelta`, or text that `pandas.Timedelta` parses, with a unit.

    Raises:
        SpecError: If `duration` is not a positive duration.

    Example:
        >>> parse_duration("1D"), parse_duration("1h30min")
        (86400.0, 5400.0)
    """
    import pandas as pd

    # pandas would read a number without a unit as nanoseconds.
    has_unit = isinstance(duration, timedelta) or any(char.isalpha() or char == ":" for char in duration)
    seconds = pd.to_timedelta(duration, errors="coerce").total_seconds() if has_unit else 0.0
    if not seconds > 0:
        raise SpecError(f"Expected {_FORMAT_HINT}, got {duration!r}.")
    return float(seconds)


def _format_timedelta(value: object) -> object:
    """Return a `timedelta` as text, which a spec can hold, and any other value unchanged."""
    if not isinstance(value, timedelta):
        return value
    return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"


def _validate_duration(value: str) -> str:
    try:
        parse_duration(value)
    except SpecError:
        raise ValueError(f"should be {_FORMAT_HINT}") from None
    return value


def _build_extent_validator(min_row_count: int) -> AfterValidator:
    def validate_extent(value: int | str) -> int | str:
        if isinstance(value, str):
            if not value.strip().removeprefix("-").isdecimal():
                return _validate_duration(value)
            value = int(value)
        if value < min_row_count:
            raise ValueError(f"should be a row count of at least {min_row_count}, or a duration")
        return value

    return AfterValidator(validate_extent)


Duration = Annotated[str, BeforeValidator(_format_timedelta), AfterValidator(_validate_duration)]
"""The annotation of a parameter that is a duration, such as "7D". `parse_duration` gives its seconds."""
RowCountOrDuration = Annotated[int | str, BeforeValidator(_format_timedelta), _build_extent_validator(1)]
"""The annotation of a parameter that is a positive row count (an `int`) or a duration (a `str`)."""
NonNegativeRowCountOrDuration = Annotated[
    int | str, BeforeValidator(_format_timedelta), _build_extent_validator(0)
]
"""As `RowCountOrDuration`, but the row count may be 0."""
