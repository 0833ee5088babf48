"""A sliding time window per key, summarised in amortised constant time."""

import numpy as np

from platform_core import Floats
from skewstream.fast.jit import inline
from skewstream.fast.structs import Struct, inlined
from skewstream.learners.online_features.keyed_queue import NO_ITEM, KeyedQueue

# The indices in a summary.
COUNT = 0
SUM = 1
SQUARED_DEVIATION_SUM = 2
MINIMUM = 3
MAXIMUM = 4
SUMMARY_LENGTH = 5
# An item's payload is a summary, followed by these.
_TIME = 5
_VALUE = 6
_IS_SUFFIX = 7
_PAYLOAD_LENGTH = 8


@inline
def _clear_summary(summary: Floats) -> None:
    summary[COUNT] = 0.0
    summary[SUM] = 0.0
    summary[SQUARED_DEVIATION_SUM] = 0.0
    summary[MINIMUM] = np.inf
    summary[MAXIMUM] = -np.inf


@inline
def _add_moments(summary: Floats, count: float, total: float) -> None:
    """Add `count` values that all equal `total / count` to the moments in `summary` (Chan's update)."""
    if summary[COUNT] > 0:
        deviation = total / count - summary[SUM] / summary[COUNT]
        summary[SQUARED_DEVIATION_SUM] += deviation**2 * summary[COUNT] * count / (summary[COUNT] + count)
    summary[COUNT] += count
    summary[SUM] += total


@inline
def add_value(summary: Floats, value: float) -> None:
    """Add `value` to `summary`, unless it is NaN."""
    if not np.isnan(value):
        _add_moments(summary, 1.0, value)
        summary[MINIMUM] = min(summary[MINIMUM], value)
        summary[MAXIMUM] = max(summary[MAXIMUM], value)


@inline
def _merge_summary(summary: Floats, other: Floats) -> None:
    if other[COUNT] > 0:
        _add_moments(summary, other[COUNT], other[SUM])
        summary[SQUARED_DEVIATION_SUM] += other[SQUARED_DEVIATION_SUM]
        summary[MINIMUM] = min(summary[MINIMUM], other[MINIMUM])
        summary[MAXIMUM] = max(summary[MAXIMUM], other[MAXIMUM])


class KeyedWindows(Struct):
    """The values of each key within the latest `duration` seconds.

    Each key's items form a two-stack queue. An older item holds a suffix summary, from itself to the end of
    the older items. A newer item holds a prefix summary, from the start of the newer items to itself. No
    value is ever subtracted, so an expired outlier leaves no rounding error.

    Args:
        duration: The length of the window in seconds.
        max_megabytes: The memory limit for the items.
    """

    items: KeyedQueue
    duration: float

    def __init__(self, duration: float, max_megabytes: float) -> None:
        self.items = KeyedQueue(_PAYLOAD_LENGTH, max_megabytes)
        self.duration = duration

    @inlined
    def _get_time(self, item: int) -> float:
        return float(self.items.get_payload(item)[_TIME])

    @inlined
    def _is_suffix(self, item: int) -> bool:
        return bool(self.items.get_payload(item)[_IS_SUFFIX] > 0)

    def summarise_window(self, key: int, time: float, summary: Floats) -> None:
        """Write the summary of the values of `key` in (`time` - `duration`, `time`] to `summary`."""
        items = self.items
        _clear_summary(summary)
        newest_item = items.find_newest(key)
        if newest_item == NO_ITEM or self._get_time(newest_item) <= time - self.duration:
            return
        oldest_item = items.get_link(newest_item).oldest_item
        item = oldest_item
        while self._get_time(item) <= time - self.duration:
            item = items.get_link(item).next_item
        if self._get_time(newest_item) <= time and (item == oldest_item or self._is_suffix(item)):
            if self._is_suffix(item):
                _merge_summary(summary, items.get_payload(item))
            if not self._is_suffix(newest_item):
                _merge_summary(summary, items.get_payload(newest_item))
            return
        # A linear scan: the row is out of order, or the next `expire_items` will convert these items anyway.
        while item != NO_ITEM and self._get_time(item) <= time:
            add_value(summary, items.get_payload(item)[_VALUE])
            item = items.get_link(item).next_item

    def push_value(self, key: int, time: float, value: float) -> None:
        """Append `value` to the window of `key`, at `time` or the key's latest time, whichever is later."""
        items = self.items
        item = items.push_item(key)
        previous_item = items.get_link(item).previous_item
        payload = items.get_payload(item)
        payload[_TIME] = time if previous_item == NO_ITEM else max(time, self._get_time(previous_item))
        payload[_VALUE] = value
        payload[_IS_SUFFIX] = 0.0
        _clear_summary(payload)
        if previous_item != NO_ITEM and not self._is_suffix(previous_item):
            _merge_summary(payload, items.get_payload(previous_item))
        add_value(payload, value)

    def expire_items(self, time: float) -> None:
        """Remove the items of all keys that are outside the window that ends at `time`."""
        items = self.items
        while not items.is_empty() and self._get_time(items.first) <= time - self.duration:
            key = items.get_link(items.first).key
            if not self._is_suffix(items.first):
                self._convert_to_suffixes(key)
            items.remove_oldest(key)

    def _convert_to_suffixes(self, key: int) -> None:
        """Replace the prefix summaries of all items of `key` with suffix summaries."""
        items = self.items
        item = items.find_newest(key)
        oldest_item = items.get_link(item).oldest_item
        while item >= oldest_item:
            link = items.get_link(item)
            payload = items.get_payload(item)
            payload[_IS_SUFFIX] = 1.0
            _clear_summary(payload)
            if link.next_item != NO_ITEM:
                _merge_summary(payload, items.get_payload(link.next_item))
            add_value(payload, payload[_VALUE])
            item = link.previous_item
