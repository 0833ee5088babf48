"""Conversion of dates and durations to seconds."""

import datetime
import re
from typing import Any

import numpy as np

DURATION_TYPES = (datetime.timedelta, np.timedelta64)
TEMPORAL_TYPES = (datetime.date, datetime.time, np.datetime64, *DURATION_TYPES)
ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.+Z-]+)?")
DURATION_PATTERN = re.compile(
    r"(-?P|P-)(?=T?\d)(\d+[WD])*(T(\d+[HM])*(\d+(\.\d+)?S)?)?"
    r"|(-?\d+ days?,? \+?|-)?\d+:\d\d:\d\d(\.\d+)?"
    r"|-?\d+(\.\d+)? ?(days?|hours?|minutes?|min|((milli|micro|nano)?seconds?)|h|[mun]?s)"
)
"""The forms that `pandas.Timedelta` reads correctly. It reads "P1M" as a minute, and "1,5 s" as 15 s."""
_TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_MIN_EPOCH_SECONDS = datetime.datetime(1980, 1, 1, tzinfo=datetime.UTC).timestamp()
_MAX_EPOCH_SECONDS = datetime.datetime(2100, 1, 1, tzinfo=datetime.UTC).timestamp()


def convert_to_seconds(value: Any) -> float:
    """Return a duration in seconds, or a date in seconds since 1970. The default time zone is UTC."""
    match value:
        case datetime.datetime():
            return value.replace(tzinfo=value.tzinfo or datetime.UTC).timestamp()
        case datetime.date():
            return datetime.datetime.combine(value, datetime.time(), datetime.UTC).timestamp()
        case datetime.time():
            return datetime.datetime.combine(datetime.date(1970, 1, 1), value, datetime.UTC).timestamp()
        case datetime.timedelta():
            return value.total_seconds()
        case np.datetime64():
            value = value - np.datetime64(0, "s")
    return float(value / np.timedelta64(1, "s"))


def convert_epoch_time(ticks: float) -> float:
    """Return `ticks` (s, ms, µs or ns since 1970) in seconds, if one unit gives a date from 1980 to 2099.

    Raises `ValueError` otherwise: near 1970, the ranges of the units overlap.
    """
    for ticks_per_second in _TICKS_PER_SECOND:
        if _MIN_EPOCH_SECONDS <= ticks / ticks_per_second < _MAX_EPOCH_SECONDS:
            return ticks / ticks_per_second
    raise ValueError("the unit of this number is ambiguous")


def parse_duration(text: str) -> float:
    """Return the duration `text` in seconds. Raises `ValueError` unless it matches `DURATION_PATTERN`."""
    import pandas as pd

    if not DURATION_PATTERN.fullmatch(text):
        raise ValueError("it is not a duration in a known format")
    return float(pd.Timedelta(text) / pd.Timedelta(seconds=1))
