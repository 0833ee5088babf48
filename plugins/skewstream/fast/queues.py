"""Queues of past instances."""

import numpy as np

from platform_core import Floats, Ints
from skewstream.fast.model import Row
from skewstream.fast.structs import Matrix, Pool, Record, Struct, inlined, interpreted
from skewstream.fast.votes import copy, fill


class QueuedRow(Record):
    """The metadata of a queued row."""

    label: int
    weight: float
    arrival: int
    user_value: float
    """Reserved for the queue's owner, like `user_tag`. Both start as 0."""
    user_tag: int
    """Reserved for the queue's owner."""


class RowQueue(Struct):
    """A FIFO queue of rows in a growing ring buffer.

    Each item has a permanent index in `range(first, stop)`. Increment `first` to drop the oldest item.

    Args:
        n_features: The number of features.

    Example:
        >>> queue = RowQueue(n_features=2)
        >>> record = queue.push_row(np.array([1.0, 2.0]), 1, 1.0, 0)
        >>> queue.get_values(queue.first).tolist()
        [1.0, 2.0]
    """

    rows: Matrix
    records: Pool[QueuedRow]
    first: int
    stop: int
    current: Row

    def __init__(self, n_features: int) -> None:
        self.rows = np.zeros((64, n_features))
        self.records = Pool(QueuedRow, 64)
        self.current = Row(n_features)

    @inlined
    def get_size(self) -> int:
        """Return the number of items."""
        return self.stop - self.first

    @inlined
    def get_values(self, item: int) -> Floats:
        """Return a view of the feature values at index `item`."""
        values: Floats = self.rows[item & (len(self.records) - 1)]
        return values

    @inlined
    def get_record(self, item: int) -> QueuedRow:
        """Return the metadata at index `item`."""
        return self.records[item & (len(self.records) - 1)]

    @inlined
    def get_row(self, item: int) -> Row:
        """Return the values at index `item` as a `Row`, which is valid until the next call."""
        self.current.take(self.get_values(item))
        return self.current

    def push_row(self, values: Floats, label: int, weight: float, arrival: int) -> QueuedRow:
        """Append a row, and return its metadata.

        Args:
            values: The feature values, which are copied.
            label: The class index.
            weight: The instance weight.
            arrival: The row's position in the stream.
        """
        if self.get_size() == len(self.records):
            self._grow_buffers()
        copy(self.get_values(self.stop), values)
        record = self.get_record(self.stop)
        record.label = label
        record.weight = weight
        record.arrival = arrival
        record.user_value = 0.0
        record.user_tag = 0
        self.stop += 1
        return record

    @inlined
    def trim_to_latest(self, count: int) -> None:
        """Drop all but the latest `count` items."""
        self.first = max(self.first, self.stop - count)

    @interpreted
    def _grow_buffers(self) -> None:
        """Double the capacity. Tiling keeps every item at its index modulo the new capacity."""
        records = Pool(QueuedRow, 2 * len(self.records))
        records.memory[:] = np.tile(self.records.memory, 2)
        self.rows = np.tile(self.rows, (2, 1))
        self.records = records


class ClassBuffers(Struct):
    """The latest rows of each class, which can be replayed in order of arrival.

    Args:
        n_classes: The number of classes.
        n_features: The number of features.
        length: The maximum number of rows per class.
    """

    queues: list[RowQueue]
    length: int
    cursors: Ints

    def __init__(self, n_classes: int, n_features: int, length: int) -> None:
        self.queues = [RowQueue(n_features) for _ in range(n_classes)]
        self.length = length
        self.cursors = np.zeros(n_classes, np.int64)

    def push_row(self, x: Row, y: int, weight: float, arrival: int) -> QueuedRow:
        """Append a row to its class's queue, evict the oldest if it is full, and return the new metadata.

        Args:
            x: The row.
            y: The class index.
            weight: The instance weight.
            arrival: The row's position in the stream, which orders the replay.
        """
        record = self.queues[y].push_row(x.values, y, weight, arrival)
        self.queues[y].trim_to_latest(self.length)
        return record

    def start_replay(self) -> int:
        """Start a replay, and return the number of times to call `replay_next`."""
        fill(self.cursors, 0)
        count = 0
        for queue in self.queues:
            count += queue.get_size()
        return count

    def replay_next(self) -> tuple[Row, QueuedRow]:
        """Return the next row in order of arrival, and its metadata."""
        earliest_arrival = 2**62
        earliest_class = 0
        for c in range(len(self.queues)):
            queue = self.queues[c]
            if (
                self.cursors[c] < queue.get_size()
                and queue.get_record(queue.first + self.cursors[c]).arrival < earliest_arrival
            ):
                earliest_arrival = queue.get_record(queue.first + self.cursors[c]).arrival
                earliest_class = c
        item = self.queues[earliest_class].first + self.cursors[earliest_class]
        self.cursors[earliest_class] += 1
        return self.queues[earliest_class].get_row(item), self.queues[earliest_class].get_record(item)
