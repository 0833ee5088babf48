"""Divides a run's records into windows of a row count or of a duration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from platform_core.durations import parse_duration
from platform_core.errors import Unsupported
from platform_core.row_metadata import RowMetadata
from platform_core.schema import Floats, Ints

DEFAULT_WINDOW_SIZE = 500
_DAY_SECONDS = 86_400


class WindowBounds(NamedTuple):
    """Windows as ranges of record indices. `end_times` is None unless they are durations."""

    starts: Ints
    stops: Ints
    end_times: Floats | None = None


class RowCountWindowing:
    """The latest `size` records after every `size` records and after the last. None gives one window."""

    def __init__(self, size: int | None) -> None:
        self._size = size
        self._record_count = 0
        self._last_stop = 0

    @property
    def size(self) -> int:
        """The value of `Windows.size`."""
        return self._size or self._record_count

    def add_rows(self, rows: Ints) -> None:
        self._record_count += len(rows)

    def pop_windows(self, is_final: bool) -> WindowBounds:
        """Return the windows completed since the last call. `is_final` completes the remaining records."""
        step = self._size or self._record_count + 1
        stops = np.arange(self._last_stop + step, self._record_count + 1, step)
        if is_final and self._record_count > stops.max(initial=self._last_stop):
            stops = np.append(stops, self._record_count)
        self._last_stop = int(stops.max(initial=self._last_stop))
        return WindowBounds(np.maximum(stops - self.size, 0), stops)


class DurationWindowing:
    """Consecutive intervals of `duration` from midnight UTC before the first record, without empty ones."""

    size = DEFAULT_WINDOW_SIZE

    def __init__(self, duration: str, take_metadata: Callable[[Ints], RowMetadata]) -> None:
        self._duration = duration
        self._seconds = parse_duration(duration)
        self._take_metadata = take_metadata
        self._new_rows: list[Ints] = []
        self._origin: float | None = None
        self._record_count = 0
        self._open_start = 0
        self._open_interval = 0.0

    def add_rows(self, rows: Ints) -> None:
        if len(rows):
            self._new_rows.append(rows)

    def pop_windows(self, is_final: bool) -> WindowBounds:
        """Return the windows completed since the last call. `is_final` completes the remaining records."""
        new_intervals = self._pop_intervals()
        intervals = np.append(self._open_interval, new_intervals)
        changes = np.flatnonzero(intervals[1:] != intervals[:-1])
        if (intervals[changes + 1] < intervals[changes]).any():
            raise Unsupported(f"window={self._duration!r} needs a protocol that tests rows in time order.")
        stops = self._record_count + changes
        closed_intervals = intervals[changes]
        self._record_count += len(new_intervals)
        self._open_interval = intervals[-1]
        if is_final and self._record_count > self._open_start:
            stops = np.append(stops, self._record_count)
            closed_intervals = np.append(closed_intervals, self._open_interval)
        edges = np.append(self._open_start, stops)
        self._open_start = int(edges[-1])
        return WindowBounds(edges[:-1], stops, (self._origin or 0.0) + (closed_intervals + 1) * self._seconds)

    def _pop_intervals(self) -> Floats:
        """Return the index of the interval of each record that was added since the last call."""
        if not self._new_rows:
            return np.empty(0)
        times = self._take_metadata(np.concatenate(self._new_rows)).time
        assert times is not None
        self._new_rows = []
        if self._origin is None:
            self._origin = times[0] // _DAY_SECONDS * _DAY_SECONDS
            self._open_interval = np.floor((times[0] - self._origin) / self._seconds)
        return np.floor((times - self._origin) / self._seconds)
