"""The order in which a learner predicts rows and receives them, when each row has a release time.

A row is released after its own prediction, and before the prediction of the first later row whose time is at
or after the release time. Rows are released in order of release time, then in stream order.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from platform_core import NO_LABEL, Block, Floats, Ints, Stream
from platform_core.schema import BLOCK_CELLS
from skewstream.fast.jit import kernel
from skewstream.protocols.blocks import LabelMask
from skewstream.protocols.release_queue import ReleaseQueue

_BLOCKS_PER_BATCH = 16
"""Rows are sorted in batches of up to this many blocks, which amortises the merge over the queue's runs."""


class ScheduleStep(NamedTuple):
    """Consecutive rows to predict, and the rows that are released in between."""

    first_row: int
    """The stream index of the first row of `tested`."""
    tested: Block
    released: Block
    release_indices: Ints
    """For each released row, the number of rows of `tested` that are predicted before it. Ascending."""


def iter_schedule_steps(
    stream: Stream, block_rows: int, delay: float, mask_labels: LabelMask
) -> Iterator[ScheduleStep]:
    """Yield the steps that test every row of `stream`. A step has at most `block_rows` tested rows.

    A row's release time is the later of its label time and its time plus `delay` seconds. A row whose label
    is missing, masked or never arrives is released unlabelled at its time plus `delay`.
    """
    n_features = stream.schema.n_features
    batch_rows = block_rows * max(1, min(_BLOCKS_PER_BATCH, BLOCK_CELLS // (block_rows * max(1, n_features))))
    first_row = 0
    with closing(ReleaseQueue(n_features)) as queue:
        for batch, metadata in stream.iter_blocks_with_metadata(batch_rows):
            if not (row_count := len(batch.y)):
                continue
            assert metadata.time is not None
            labels = mask_labels(batch.y, np.arange(first_row, first_row + row_count))
            label_times = metadata.time if metadata.label_time is None else metadata.label_time
            release_times = _compute_release_times(metadata.time, label_times, delay, labels)
            queue.push_block(Block(batch.X, labels), release_times)
            due = queue.find_due_rows(metadata.time[-1])
            indices = _find_release_indices(metadata.time, *due)
            for rows, releases in _iter_slices(row_count, indices, batch_rows, 2 * batch_rows):
                released = queue.pop_rows(due.run_indices[releases])
                tested = Block(batch.X[rows], batch.y[rows])
                step = ScheduleStep(first_row + rows.start, tested, released, indices[releases] - rows.start)
                yield from _split_step(step, block_rows)
            first_row += row_count


@kernel
def _compute_release_times(times: Floats, label_times: Floats, delay: float, labels: Ints) -> Floats:
    """Return the release times, and set the `labels` that never arrive to `NO_LABEL`."""
    release_times = np.empty(len(labels))
    for i in range(len(labels)):
        labels[i] = labels[i] if label_times[i] < np.inf else NO_LABEL
        release_times[i] = max(times[i] + delay, times[i] if labels[i] == NO_LABEL else label_times[i])
    return release_times


@kernel
def _find_release_indices(
    times: Floats, release_times: Floats, run_indices: Ints, latest_run_index: int, latest_rows: Ints
) -> Ints:
    """Return `ScheduleStep.release_indices` for the batch with `times`, given the fields of `DueRows`."""
    indices = np.empty(len(release_times), np.int64)
    index = 0
    latest_count = 0
    for k in range(len(release_times)):
        while index < len(times) and times[index] < release_times[k]:
            index += 1
        if run_indices[k] == latest_run_index:  # a row with no delay still waits for its own prediction
            index = max(index, latest_rows[latest_count] + 1)
            latest_count += 1
        indices[k] = index
    return indices


def _split_step(step: ScheduleStep, max_rows: int) -> Iterator[ScheduleStep]:
    indices = step.release_indices
    for rows, releases in _iter_slices(len(step.tested.y), indices, max_rows, len(indices)):
        yield ScheduleStep(
            step.first_row + rows.start,
            Block(step.tested.X[rows], step.tested.y[rows]),
            Block(step.released.X[releases], step.released.y[releases]),
            indices[releases] - rows.start,
        )


def _iter_slices(
    row_count: int, release_indices: Ints, max_rows: int, max_releases: int
) -> Iterator[tuple[slice, slice]]:
    """Partition `row_count` tested rows and the releases among them into pairs of slices of limited size."""
    row_start = 0
    release_start = 0
    while row_start < row_count or release_start < len(release_indices):
        row_stop = min(row_start + max_rows, row_count)
        release_stop = int(release_indices.searchsorted(row_stop, "right"))
        if release_stop > release_start + max_releases:
            release_stop = release_start + max_releases
            row_stop = int(release_indices[release_stop])
        yield slice(row_start, row_stop), slice(release_start, release_stop)
        row_start = row_stop
        release_start = release_stop
