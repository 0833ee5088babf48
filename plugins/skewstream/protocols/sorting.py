"""A stable sort of times that takes linear time unless they are tightly clustered."""

import numpy as np

from platform_core import Floats, Ints
from skewstream.fast.jit import kernel

_MAX_MOVES_PER_VALUE = 16
_SAMPLE_SIZE = 32


def sort_times(times: Floats) -> tuple[Floats, Ints]:
    """Return the finite `times` in ascending order, and the result of `times.argsort(kind="stable")`."""
    if (times[1:] >= times[:-1]).all():
        return times, np.arange(len(times))
    # A logarithmic scale above the median keeps a long tail of delays from emptying most buckets.
    offsets = times - times.min()
    sample = np.sort(offsets[:: len(times) // _SAMPLE_SIZE + 1])
    offsets += sample[len(sample) // 2] or 1.0
    sorted_times = np.empty(len(times))
    order = np.empty(len(times), np.int64)
    # The bits of a positive float increase with it, and approximate its logarithm.
    _distribute_to_buckets(times, offsets.view(np.int64), sorted_times, order)
    if not _sort_by_insertion(sorted_times, order):
        order = times.argsort(kind="stable")
        sorted_times = times.take(order)
    return sorted_times, order


@kernel
def _distribute_to_buckets(times: Floats, keys: Ints, sorted_times: Floats, order: Ints) -> None:
    """Apply a stable counting sort by the leading bits of `keys`, with about one bucket per value."""
    min_key = keys.min()
    key_range = keys.max() - min_key
    shift = 0
    while key_range >> shift >= 2 * len(keys):
        shift += 1
    starts = np.zeros((key_range >> shift) + 2, np.uint32)
    for key in keys:
        starts[np.uint64(((key - min_key) >> shift) + 1)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for i in range(len(keys)):
        key_bucket = np.uint64((keys[i] - min_key) >> shift)
        index = starts[key_bucket]
        starts[key_bucket] += 1
        sorted_times[index] = times[i]
        order[index] = i


@kernel
def _sort_by_insertion(times: Floats, order: Ints) -> bool:
    """Sort nearly sorted `times`, with `order`. Return False if that exceeds the limit on moves."""
    remaining_moves = _MAX_MOVES_PER_VALUE * len(times)
    for i in range(1, len(times)):
        time = times[i]
        if times[i - 1] > time:
            source_index = order[i]
            j = i
            while j > 0 and times[j - 1] > time:
                times[j] = times[j - 1]
                order[j] = order[j - 1]
                j -= 1
            times[j] = time
            order[j] = source_index
            remaining_moves -= i - j
            if remaining_moves < 0:
                return False
    return True
