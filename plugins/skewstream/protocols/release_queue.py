"""A priority queue of rows by release time, implemented as an external merge sort."""

import os
import tempfile
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from platform_core import Block, Floats, Ints
from platform_core.storage.cache import get_cache_directory
from skewstream.fast.jit import kernel
from skewstream.protocols.sorting import sort_times

MAX_MEMORY_BYTES = 192 * 2**20
"""Queued feature values beyond this size go to a temporary file."""


class DueRows(NamedTuple):
    """The rows that `ReleaseQueue.find_due_rows` selects, in release order."""

    release_times: Floats
    run_indices: Ints
    """The index of the sorted run that holds each row."""
    latest_run_index: int
    latest_rows: Ints
    """The indices within the latest pushed block of its rows, in release order."""


@dataclass
class _SortedRun:
    """The remaining rows of one pushed block, by release time. `X` is None if it is in the file."""

    release_times: Floats
    y: Ints
    X: Floats | None
    memory_bytes: int
    """The size of the buffer of which `X` is a view."""
    file_offset: int = 0


class ReleaseQueue:
    """Holds rows until their release times. Rows with equal times leave in stream order."""

    def __init__(self, n_features: int) -> None:
        self._n_features = n_features
        self._runs: list[_SortedRun] = []
        self._latest_order = np.empty(0, np.int64)
        self._file: IO[bytes] | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def push_block(self, block: Block, release_times: Floats) -> None:
        """Add the rows of `block`, which follow all earlier ones in the stream."""
        self._runs = [_compact_run(run) for run in self._runs if len(run.y)]
        sorted_times, order = sort_times(release_times)
        X = np.asarray(block.X, np.float64).take(order, axis=0)
        run = _SortedRun(sorted_times, block.y.take(order), X, X.nbytes)
        self._latest_order = order
        if sum(other.memory_bytes for other in self._runs) > MAX_MEMORY_BYTES:
            self._file = self._file or tempfile.TemporaryFile(dir=get_cache_directory("labels"))  # noqa: SIM115
            run.X = None
            run.memory_bytes = 0
            run.file_offset = self._file.seek(0, os.SEEK_END)
            self._file.write(X.data)
        self._runs.append(run)

    def find_due_rows(self, time: float) -> DueRows:
        """Return the rows with release times up to `time`. Call it after `push_block`, before `pop_rows`."""
        counts = [int(run.release_times.searchsorted(time, "right")) for run in self._runs]
        prefixes = [run.release_times[:count] for run, count in zip(self._runs, counts, strict=True)]
        sorted_times, order = sort_times(np.concatenate(prefixes))
        run_indices = np.repeat(np.arange(len(counts)), counts).take(order)
        return DueRows(sorted_times, run_indices, len(counts) - 1, self._latest_order)

    def pop_rows(self, run_indices: Ints) -> Block:
        """Remove and return the next rows in release order. `run_indices` is their part of `DueRows`."""
        counts = np.bincount(run_indices, minlength=len(self._runs))
        stops = counts.cumsum()
        order = _group_by_run(run_indices, stops - counts)
        block = Block(np.empty((len(order), self._n_features)), np.empty(len(order), np.int64))
        for run, count, stop in zip(self._runs, counts.tolist(), stops.tolist(), strict=True):
            if count:
                _scatter_rows(self._pop_features(run, count), run.y, order[stop - count : stop], *block)
                run.release_times = run.release_times[count:]
                run.y = run.y[count:]
        return block

    def _pop_features(self, run: _SortedRun, count: int) -> Floats:
        if run.X is not None:
            X = run.X[:count]
            run.X = run.X[count:]
            return X
        assert self._file
        self._file.seek(run.file_offset)
        X = np.fromfile(self._file, np.float64, count * self._n_features).reshape(count, self._n_features)
        run.file_offset += X.nbytes
        return X


def _compact_run(run: _SortedRun) -> _SortedRun:
    """Copy a run that is mostly popped, since its views would keep the whole block in memory."""
    if run.y.base is None or 3 * len(run.y) > len(run.y.base):
        return run
    X = None if run.X is None else run.X.copy()
    return _SortedRun(
        run.release_times.copy(), run.y.copy(), X, 0 if X is None else X.nbytes, run.file_offset
    )


@kernel
def _group_by_run(run_indices: Ints, starts: Ints) -> Ints:
    """Return the stable argsort of `run_indices`, given the `starts` of each run's group. It updates them."""
    order = np.empty(len(run_indices), np.int64)
    for i in range(len(run_indices)):
        order[starts[run_indices[i]]] = i
        starts[run_indices[i]] += 1
    return order


@kernel
def _scatter_rows(X: Floats, y: Ints, indices: Ints, output_X: Floats, output_y: Ints) -> None:
    for i in range(len(indices)):
        index = np.uint64(indices[i])
        output_y[index] = y[i]
        for j in range(X.shape[1]):
            output_X[index, j] = X[i, j]
