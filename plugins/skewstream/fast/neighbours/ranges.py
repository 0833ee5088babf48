"""The sliding-window minimum and maximum of each feature over the rows in a queue."""

import math

import numpy as np

from platform_core import Ints
from skewstream.fast.queues import RowQueue
from skewstream.fast.structs import IntMatrix, Struct, inlined, interpreted


class SlidingRanges(Struct):
    """One monotonic deque per end of each range, holding the items more extreme than all later ones.

    End `2 * feature` is the minimum, and end `2 * feature + 1` is the maximum.
    """

    queue: RowQueue
    features: Ints
    candidates: IntMatrix
    firsts: Ints
    stops: Ints

    def __init__(self, queue: RowQueue, features: Ints) -> None:
        n_ends = 2 * queue.rows.shape[1]
        self.queue = queue
        self.features = features
        self.candidates = np.zeros((n_ends, 32), np.int64)
        self.firsts = np.zeros(n_ends, np.int64)
        self.stops = np.zeros(n_ends, np.int64)

    def add(self, item: int) -> None:
        for j in self.features:
            value = self.queue.get_values(item)[j]
            if not math.isnan(value):
                self._push_candidate(2 * j, item, value, -1.0)
                self._push_candidate(2 * j + 1, item, value, 1.0)

    @inlined
    def get_extremum(self, end: int) -> float:
        """Return the value at `end`, or NaN if the queue has no value of the feature."""
        while (
            self.firsts[end] < self.stops[end]
            and self._get_candidate(end, self.firsts[end]) < self.queue.first
        ):
            self.firsts[end] += 1
        return self._get_value(end, self.firsts[end]) if self.firsts[end] < self.stops[end] else np.nan

    @inlined
    def _push_candidate(self, end: int, item: int, value: float, sign: float) -> None:
        self.get_extremum(end)  # drops evicted candidates
        stop = self.stops[end]
        while stop > self.firsts[end] and (value - self._get_value(end, stop - 1)) * sign >= 0:
            stop -= 1
        if stop - self.firsts[end] == self.candidates.shape[1]:
            self._grow_buffers()
        self.candidates[end, stop & (self.candidates.shape[1] - 1)] = item
        self.stops[end] = stop + 1

    @inlined
    def _get_candidate(self, end: int, position: int) -> int:
        return int(self.candidates[end, position & (self.candidates.shape[1] - 1)])

    @inlined
    def _get_value(self, end: int, position: int) -> float:
        return float(self.queue.get_values(self._get_candidate(end, position))[end >> 1])

    @interpreted
    def _grow_buffers(self) -> None:
        """Double the capacity. Tiling keeps every candidate at its position modulo the new capacity."""
        self.candidates = np.tile(self.candidates, 2)
