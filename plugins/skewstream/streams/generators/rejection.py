"""Rejection sampling by class, for generators that cannot draw conditionally on the class."""

from collections.abc import Callable

import numpy as np

from platform_core import DataError, Floats, Ints, Stream
from skewstream.fast.jit import kernel

RowFiller = Callable[[Floats, Ints], None]
"""Writes the next rows of a generator and their labels into the arrays `X` and `y`."""
ConditionalSampler = Callable[[Ints], Floats]
"""Returns the next rows, one for each label in its argument."""

MAX_DRAWS_PER_ROW = 5_000
MAX_EXTRA_DRAWS = 20_000_000
"""Draws allowed beyond `MAX_DRAWS_PER_ROW` per row; scaled down for more than 10 features."""
_BATCH_CELLS = 16_000


class RejectionSampler:
    """Discard draws until one has the requested class. Rejected draws advance a drift and are not reused."""

    def __init__(self, stream: Stream, fill_rows: RowFiller) -> None:
        self._stream = stream
        self._fill_rows = fill_rows
        n_features = stream.schema.n_features
        batch_size = max(1, _BATCH_CELLS // n_features)
        self._X = np.empty((batch_size, n_features))
        self._y = np.empty(batch_size, np.int64)
        self._next_row = batch_size
        self._max_budget = MAX_EXTRA_DRAWS * 10 // max(10, n_features)
        self._draw_budget = self._max_budget

    def __call__(self, labels: Ints) -> Floats:
        X = np.empty((len(labels), self._X.shape[1]))
        row_count = 0
        while row_count < len(labels):
            if self._next_row == len(self._y):
                self._fill_batch(labels[row_count])
            self._next_row, match_count = _copy_matching_rows(
                self._X, self._y, self._next_row, labels[row_count:], X[row_count:]
            )
            row_count += match_count
            self._draw_budget += match_count * MAX_DRAWS_PER_ROW
        return X

    def _fill_batch(self, label: int) -> None:
        self._draw_budget = min(self._draw_budget, self._max_budget) - len(self._y)
        if self._draw_budget < 0:
            raise DataError(
                f"{self._stream.label} produces class {label} too rarely or never: each row would take "
                f"over {MAX_DRAWS_PER_ROW:,} draws. Give that class a ratio of 0, or change the model."
            )
        self._fill_rows(self._X, self._y)
        self._next_row = 0


@kernel
def _copy_matching_rows(X: Floats, y: Ints, row: int, labels: Ints, output: Floats) -> tuple[int, int]:
    """Copy the rows from `row` on that match `labels`, in order, to `output`.

    Return the index of the next unread row and the number of rows copied.
    """
    source_rows = np.empty(len(y) + 1, np.int64)
    match_count = 0
    while row < len(y) and match_count < len(labels):
        source_rows[match_count] = row  # branchless, because a match is unpredictable
        match_count += int(y[row] == labels[match_count])
        row += 1
    for i in range(match_count):
        source = X[source_rows[i]]
        target = output[i]
        for j in range(X.shape[1]):
            target[j] = source[j]
    return row, match_count
