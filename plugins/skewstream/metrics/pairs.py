"""Pairwise comparisons of scores between classes, from which all AUC metrics are computed."""

from typing import NamedTuple

import numpy as np

from platform_core import Floats, Ints, Windows

MAX_DIRECT_WINDOW_SIZE = 2000
"""Up to this window size, a vectorised comparison of all pairs is faster than sorting."""


class PairTotals(NamedTuple):
    """Totals over the pairs of a target-class record and a record of another class.

    Each array is indexed by window, then target class. In binary classification only the column of the
    positive class is filled.
    """

    wins: Floats
    """The number of pairs in which the target-class record scores higher. A tie counts 0.5."""
    balanced_wins: Floats
    """Like `wins`, with each pair divided by the size of the other record's class."""
    margins: Floats
    """The sum of the positive score differences."""


def compare_pairs(windows: Windows) -> PairTotals:
    """Return the pair totals of `windows`, with the fastest algorithm for their size and overlap."""
    pairs = PairTotals(*np.zeros((3, *windows.true_counts.shape)))
    if windows.lengths.max() <= MAX_DIRECT_WINDOW_SIZE:
        compare = _compare_directly
    else:
        compare = (
            _compare_cumulative if (windows.starts[1:] == windows.starts[:-1]).any() else _compare_sorted
        )
    for target in [1] if windows.n_classes == 2 else range(windows.n_classes):
        totals = compare(windows, np.ascontiguousarray(windows.proba[:, target]), target)
        pairs.margins[:, target] = np.maximum(totals[:, target], 0)  # rounding can make it negative
        totals[:, target] = 0
        pairs.wins[:, target] = totals.sum(axis=1)
        pairs.balanced_wins[:, target] = (totals / np.maximum(windows.true_counts, 1)).sum(axis=1)
    return pairs


def _compare_directly(windows: Windows, scores: Floats, target: int) -> Floats:
    from skewstream.metrics.kernels import compare_all_pairs

    totals = np.zeros(windows.true_counts.shape)
    buffer_shape = (2, MAX_DIRECT_WINDOW_SIZE)
    score_buffers = np.empty(buffer_shape)
    count_buffers = np.empty(buffer_shape, np.int64)
    compare_all_pairs(
        scores, windows.y, target, windows.starts, windows.stops, score_buffers, count_buffers, totals
    )
    return totals


def _compare_sorted(windows: Windows, scores: Floats, target: int) -> Floats:
    """Sort the scores of class `target` in each window, and rank every record among them."""
    from skewstream.metrics.kernels import count_below, sum_ranked_pairs

    totals = np.zeros(windows.true_counts.shape)
    for row, span in zip(totals, map(slice, windows.starts, windows.stops, strict=True), strict=True):
        y = windows.y[span]
        target_scores = np.sort(scores[span][y == target]) + 0.0  # count_below would rank -0.0 below 0.0
        padded_scores = np.append(target_scores, np.inf)
        ranks = np.zeros(len(y), np.uint32)
        count_below(padded_scores, scores[span], ranks)
        tie_counts = target_scores.searchsorted(padded_scores, side="right") - np.arange(len(padded_scores))
        suffix_sums = np.cumulative_sum(target_scores[::-1], include_initial=True)[::-1].copy()
        sum_ranked_pairs(scores[span], y, target, ranks, padded_scores, tie_counts, suffix_sums, row)
    return totals


def _compare_cumulative(windows: Windows, scores: Floats, target: int) -> Floats:
    from skewstream.metrics.kernels import compare_cumulative_pairs

    parts = []
    for span, stops in group_windows_by_start(windows):
        y = windows.y[span]
        levels, n_levels = compute_levels(scores[span], scores[span][y == target])
        counts = np.zeros((n_levels + 1, windows.n_classes))
        sums = np.zeros((n_levels + 1, 2))
        parts.append(np.zeros((len(stops), windows.n_classes)))
        compare_cumulative_pairs(scores[span], y, target, levels, stops, counts, sums, parts[-1])
    return np.concatenate(parts)


def group_windows_by_start(windows: Windows) -> list[tuple[slice, Ints]]:
    """Return, for each distinct window start, the slice of its records and the relative window stops."""
    starts, first_indices = np.unique(windows.starts, return_index=True)
    groups = zip(starts, np.split(windows.stops, first_indices[1:]), strict=True)
    return [(slice(start, stops[-1]), stops - start) for start, stops in groups]


def compute_levels(scores: Floats, thresholds: Floats) -> tuple[Ints, int]:
    """Return the level of each of `scores` among `thresholds`, and the number of levels.

    A score at an odd level equals a threshold. A score at an even level lies between two thresholds.
    """
    sorted_thresholds = np.append(np.unique(thresholds), np.inf)
    order = scores.argsort()  # sorted queries have fewer cache misses
    n_below = np.empty_like(order)
    n_below[order] = sorted_thresholds.searchsorted(scores[order])
    return 2 * n_below + (sorted_thresholds[n_below] == scores), 2 * len(sorted_thresholds) - 1
