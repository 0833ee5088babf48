"""An in-memory stream with row metadata."""

import numpy as np

from platform_core import Block, Feature, RowMetadata, Schema, Stream

DAY = 86_400.0
START_TIME = 1_704_067_200.0  # 2024-01-01 00:00 UTC


class TimedStream(Stream):
    """The features are the row's index and a noisy signal. The id is the index, the cost twice that."""

    y: np.ndarray
    time: np.ndarray
    label_time: np.ndarray | None = None

    @property
    def schema(self):
        return Schema(
            (Feature("row"), Feature("signal")),
            ("ok", "fraud"),
            time_column="created_at",
            label_time_column=None if self.label_time is None else "confirmed_at",
            id_column="id",
            cost_column="amount",
        )

    def blocks(self, size):
        rows = np.arange(len(self.y))
        is_flipped = rows >= len(rows) // 2
        signal = np.random.default_rng(0).normal(size=len(rows)) + np.where(is_flipped, -3, 3) * self.y
        X = np.column_stack([rows, signal])
        for start in range(0, len(rows), size):
            yield Block(X[start : start + size], self.y[start : start + size])

    def read_metadata(self, start, stop):
        rows = np.arange(len(self.y))
        return RowMetadata(self.time, self.label_time, 2.0 * rows, rows)[start:stop]


def make_timed_stream(row_count=2000, days=10, seed=0, positive_share=0.2):
    """Return a stream without label times, whose rows fall at random times within `days`."""
    rng = np.random.default_rng(seed)
    times = START_TIME + np.sort(rng.integers(days * DAY, size=row_count))
    return TimedStream(y=(rng.random(row_count) < positive_share).astype(np.int64), time=times)
