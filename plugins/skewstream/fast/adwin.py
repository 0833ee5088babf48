"""ADWIN (Bifet & Gavaldà 2007): the longest recent window whose subwindows have the same mean."""

import math
from typing import Annotated

from platform_core import Floats, Ints
from skewstream.fast.lanes import LANES, count_true, get_lane_indices, load, store
from skewstream.fast.structs import Fixed, Record, inlined

_CHECK_PERIOD = 32
"""The number of inputs between checks for a cut point."""
_BUCKETS_PER_ROW = 5
_MAX_ROWS = 40
_MIN_SUBWINDOW_LENGTH = 7
_QUEUE_LENGTH = LANES + _CHECK_PERIOD + LANES


class AdaptiveWindow(Record):
    """An ADWIN window of values in [0, 1], stored as an exponential histogram.

    A bucket in row r covers 2**r inputs. It is stored as the running sum at its end, so merging two buckets
    drops the older sum. As a `Record`, the window needs no constructor and starts empty.
    """

    width: int
    """The number of values in the window."""
    running_sum: float
    dropped_sum: float
    n_pending: int
    queues: Annotated[Floats, Fixed(2 * _QUEUE_LENGTH)]
    """Two buffers that alternate as the input and the output of a row during compression."""
    mean_before_cut: float
    n_rows: int
    row_sizes: Annotated[Ints, Fixed(_MAX_ROWS)]
    buckets: Annotated[Floats, Fixed(_MAX_ROWS * LANES + 1)]

    def clear_window(self) -> None:
        """Empty the window."""
        self.width = 0
        self.n_pending = 0
        self.n_rows = 0
        self.running_sum = 0.0
        self.dropped_sum = 0.0

    @inlined
    def get_mean(self) -> float:
        """Return the mean of the window, or 0 if it is empty."""
        return (self.running_sum - self.dropped_sum) / max(1, self.width)

    @inlined
    def add(self, value: float, delta: float) -> bool:
        """Append a value, and drop the oldest buckets while the subwindows' means differ.

        Args:
            value: A number in [0, 1].
            delta: The significance level of the test.

        Returns:
            Whether any values were dropped.
        """
        self.running_sum += value
        self.queues[LANES + self.n_pending] = self.running_sum
        self.n_pending += 1
        self.width += 1
        return self.n_pending == _CHECK_PERIOD and self._cut_window(value, delta)

    @inlined
    def detect_increase(self, value: float, delta: float) -> bool:
        """Call `add` with `value` and `delta`, and return whether a cut increased the mean."""
        return self.add(value, delta) and self.get_mean() > self.mean_before_cut

    def _cut_window(self, latest_value: float, delta: float) -> bool:
        self._compress_buckets()
        self.mean_before_cut = (self.running_sum - self.dropped_sum - latest_value) / (self.width - 1)
        full_width = self.width
        while self._has_cut(delta):
            self._drop_oldest_bucket()
        return self.width < full_width

    def _compress_buckets(self) -> None:
        """Insert the pending values. A full row merges its oldest buckets in pairs into the next row."""
        queues = self.queues
        row = 0
        n_incoming = self.n_pending
        self.n_pending = 0
        while n_incoming:
            if row == self.n_rows:
                self.row_sizes[row] = 0
                self.n_rows = row + 1
            input_start = LANES + row % 2 * _QUEUE_LENGTH
            output_start = LANES + (row + 1) % 2 * _QUEUE_LENGTH
            n_stored = self.row_sizes[row]
            oldest = input_start - n_stored
            for i in range(n_stored):
                queues[oldest + i] = self.buckets[row * LANES + i]
            n_merged = max(0, n_stored + n_incoming - _BUCKETS_PER_ROW + 1) // 2
            for i in range(n_merged):
                queues[output_start + i] = queues[oldest + 2 * i + 1]
            store(self.buckets, row * LANES, load(queues, oldest + 2 * n_merged))
            self.row_sizes[row] = n_stored + n_incoming - 2 * n_merged
            row = row + 1
            n_incoming = n_merged

    def _has_cut(self, delta: float) -> bool:
        width = float(self.width)
        total = self.running_sum - self.dropped_sum
        mean = self.get_mean()
        if width < 2 * _MIN_SUBWINDOW_LENGTH or total == 0:
            return False
        confidence = math.log(2 * math.log(width) / delta)
        variance = mean * (1 - mean)
        n_cuts = 0
        n_before = 0
        for row in range(self.n_rows - 1, -1, -1):
            n_older = n_before + (get_lane_indices() + 1.0) * (1 << row)
            n_newer = width - n_older
            older_sum = load(self.buckets, row * LANES) - self.dropped_sum
            scale = confidence * (width - 8.0) / ((n_older - 4.0) * (n_newer - 4.0))
            excess = abs(older_sum * width - total * n_older) / (n_older * n_newer) - scale * (2 / 3)
            is_valid_cut = (
                (get_lane_indices() < self.row_sizes[row])
                & (n_older >= _MIN_SUBWINDOW_LENGTH)
                & (n_newer >= _MIN_SUBWINDOW_LENGTH)
            )
            n_cuts += count_true(is_valid_cut & (excess > 0.0) & (excess * excess > 2 * variance * scale))
            n_before += self.row_sizes[row] << row
        return n_cuts > 0

    def _drop_oldest_bucket(self) -> None:
        row = self.n_rows - 1
        self.dropped_sum = self.buckets[row * LANES]
        self.width -= 1 << row
        store(self.buckets, row * LANES, load(self.buckets, row * LANES + 1))
        self.row_sizes[row] -= 1
        self.n_rows -= self.row_sizes[row] == 0
