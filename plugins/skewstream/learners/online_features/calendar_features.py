"""The time of day and the day of the week of each row."""

import math
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import interpreted
from skewstream.fast.votes import fill
from skewstream.learners.online_features.base import FeatureLearner, FeatureModel

_HOUR_SECONDS = 3600.0
_DAY_SECONDS = 86_400.0
_EPOCH_WEEKDAY = 3
"""1 January 1970 was a Thursday."""
_OFFSET_INTERVAL_SECONDS = 900.0
"""Time zones change their UTC offset at multiples of a quarter of an hour."""
_OFFSET_CACHE_LENGTH = 8192
"""85 days, so that rows with late labels do not evict the current interval."""
_MAX_TIME_SECONDS = 6e10
"""`datetime` represents all times within this distance of the epoch."""


class CalendarModel(FeatureModel):
    """The state of `CalendarFeatures`."""

    time_index: int
    is_cyclic: bool
    cached_intervals: Floats
    """The keys of a direct-mapped cache of UTC offsets."""
    cached_offsets: Floats

    def __init__(self, settings: CalendarFeatures, schema: Schema, rng: np.random.Generator) -> None:
        self.time_index = settings.require_time_index(schema)
        super().__init__(settings, schema, rng)
        self.is_cyclic = settings.cyclic
        self.time_zone = settings.time_zone
        self.cached_intervals = np.full(_OFFSET_CACHE_LENGTH, np.nan)
        self.cached_offsets = np.zeros(_OFFSET_CACHE_LENGTH)

    @interpreted
    def _look_up_offset(self, time: float) -> float:
        offset = datetime.fromtimestamp(time, ZoneInfo(self.time_zone)).utcoffset()
        return offset.total_seconds() if offset else 0.0

    def _to_local_time(self, time: float) -> float:
        interval = time // _OFFSET_INTERVAL_SECONDS
        slot = int(interval) % _OFFSET_CACHE_LENGTH
        if self.cached_intervals[slot] != interval:
            self.cached_offsets[slot] = self._look_up_offset(interval * _OFFSET_INTERVAL_SECONDS)
            self.cached_intervals[slot] = interval
        return time + float(self.cached_offsets[slot])

    def _compute_features(self, x: Row, features: Floats) -> None:
        time = x.values[self.time_index]
        if not abs(time) < _MAX_TIME_SECONDS:
            fill(features, np.nan)
            return
        local_time = self._to_local_time(time)
        hour = local_time % _DAY_SECONDS / _HOUR_SECONDS
        weekday = (local_time // _DAY_SECONDS + _EPOCH_WEEKDAY) % 7
        if self.is_cyclic:
            day_angle = 2 * math.pi * hour / 24
            week_angle = 2 * math.pi * (weekday + hour / 24) / 7
            features[0] = math.sin(day_angle)
            features[1] = math.cos(day_angle)
            features[2] = math.sin(week_angle)
            features[3] = math.cos(week_angle)
        else:
            features[0] = hour
            features[1] = weekday


class CalendarFeatures(FeatureLearner):
    """Adds the hour of the day, from 0 to 24, and the day of the week, from 0 for Monday.

    The stream must have a `time_column`.

    Example:
        >>> from platform_core import Feature, Schema
        >>> schema = Schema((Feature("amount"),), ("ok", "fraud"), time_column="created_at")
        >>> CalendarFeatures(time_zone="Europe/Paris").list_new_features(schema)
        ['hour_of_day', 'day_of_week']
    """

    time_zone: Annotated[str, Field(description="The IANA time zone, such as 'Europe/Paris'.")] = "UTC"
    cyclic: Annotated[
        bool, Field(description="Give the sine and cosine of each phase instead, for a linear model.")
    ] = False

    @property
    def uses_time(self) -> bool:
        return True

    def validate(self) -> None:
        try:
            ZoneInfo(self.time_zone)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(f"time_zone should be an IANA time zone, got {self.time_zone!r}.") from None

    def list_new_features(self, schema: Schema) -> list[str]:
        if self.cyclic:
            return ["day_sin", "day_cos", "week_sin", "week_cos"]
        return ["hour_of_day", "day_of_week"]

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return CalendarModel(self, schema, rng)
