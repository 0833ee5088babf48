"""Partitions a run's labels into the segments over which its score is averaged.

A window with few minority instances gives a biased or undefined score, so consecutive windows are merged. A
segment never spans a change of majority class, where predicting the current majority would score highly.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from platform_core.schema import Ints

MIN_CLASS_COUNT = 100
"""Instances of each class in a segment. G-mean's bias is at most 0.27 / sqrt(count) at any recall."""
MAX_SEGMENT_CELLS = 2**23
"""Instances times classes at which a segment ends regardless, which bounds the memory that scoring needs."""
_MAJORITY_BLOCK_SIZE = 500
_MAJORITY_MARGIN = 100
"""The lead within one block that makes a class the majority: 4.5 standard deviations of a balanced stream."""
_COUNT_CHUNK_SIZE = 2**18

type LabelArray = NDArray[np.integer[Any]]


def find_segment_edges(y: LabelArray, n_classes: int, windows: int | Ints) -> Ints:
    """Return the ascending indices into `y` that bound the segments, from 0 to `len(y)`.

    Between two changes of majority class, a segment is the fewest consecutive windows that hold
    `MIN_CLASS_COUNT` instances of every class that occurs there. The remainder joins the last segment.
    `windows` is the size of all windows, or the indices at which they stop.
    """
    changes = np.array([0, *_find_majority_changes(y, n_classes), len(y)])
    edges = np.union1d(windows if isinstance(windows, np.ndarray) else np.arange(0, len(y), windows), changes)
    counts = _count_classes_before(y, n_classes, edges)
    stops = [0]
    for first, last in pairwise(np.unique(edges.searchsorted(changes)).tolist()):
        span = slice(first, last + 1)
        stops += [first + stop for stop in _merge_windows(edges[span], counts[span])]
    return edges[_merge_single_class_segments(stops, counts)]


def _find_majority_changes(y: LabelArray, n_classes: int) -> list[int]:
    """Return the index of the first instance after each change of majority class."""
    edges = np.append(np.arange(0, len(y), _MAJORITY_BLOCK_SIZE), len(y))
    counts = np.diff(_count_classes_before(y, n_classes, edges), axis=0)
    leaders = counts.argmax(axis=1).tolist()
    changes: list[int] = []
    majority = leaders[0]
    start = 0
    for block, leader in enumerate(leaders):
        if leader == majority:
            start = int(edges[block])
        elif counts[block, leader] - counts[block, majority] >= _MAJORITY_MARGIN:
            labels = y[start : edges[block + 1]]
            # The maximum-likelihood change point is where the earlier majority's lead peaks.
            steps = (labels == majority).astype(np.int8) - (labels == leader)
            start += int(np.cumulative_sum(steps, include_initial=True).argmax())
            changes.append(start)
            majority = leader
    return changes


def _merge_windows(edges: Ints, counts: Ints) -> list[int]:
    """Return the indices into `edges` at which segments stop. `counts` has the class counts before each."""
    last = len(edges) - 1
    columns = counts.T[counts[-1] > counts[0]]
    filled = np.max([column.searchsorted(column + MIN_CLASS_COUNT) for column in columns], axis=0)
    if len(columns) == 1:  # a single class never fills a segment
        filled[:] = len(edges)
    capped = edges.searchsorted(edges + MAX_SEGMENT_CELLS // counts.shape[1])
    next_stop = np.minimum(filled, capped).tolist()
    stops = []
    stop = next_stop[0]
    while stop < last and next_stop[stop] <= last:
        stops.append(stop)
        stop = next_stop[stop]
    return [*stops, last]


def _merge_single_class_segments(stops: list[int], counts: Ints) -> list[int]:
    """Join each segment of one class to the next, or at the end to the previous: most metrics need two."""
    is_mixed = np.count_nonzero(np.diff(counts[stops], axis=0), axis=1) > 1
    merged_stops = [0]
    for stop, is_segment_mixed in zip(stops[1:], is_mixed.tolist(), strict=True):
        if is_segment_mixed or np.count_nonzero(counts[stop] - counts[merged_stops[-1]]) > 1:
            merged_stops.append(stop)
    return [*(merged_stops[:-1] or [0]), stops[-1]]


def _count_classes_before(y: LabelArray, n_classes: int, edges: Ints) -> Ints:
    """Return the class counts of `y[:edge]`, a row for each of the ascending `edges`."""
    counts = np.zeros((len(edges), n_classes), np.int64)
    totals = np.zeros(n_classes, np.int64)
    for start in range(0, len(y), _COUNT_CHUNK_SIZE):
        chunk = y[start : start + _COUNT_CHUNK_SIZE]
        inside = slice(*edges.searchsorted([start, start + len(chunk)], side="right"))
        for label in range(1, n_classes):
            indices = np.flatnonzero(chunk == label)
            counts[inside, label] = totals[label] + indices.searchsorted(edges[inside] - start)
            totals[label] += len(indices)
    counts[:, 0] = edges - counts.sum(axis=1)
    return counts
