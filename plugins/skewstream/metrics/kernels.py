"""Compiled loops of the metrics. They are imported on first use, so listing metrics does not load numba.

The comparison kernels fill `totals`, which has one row per window. The column of each class other than
`target` receives the number of its pairs with class `target` in which the `target` record scores higher; a
tie counts 0.5. Column `target` receives the sum of the positive score differences (margins). Callers allocate
every array, which shortens compilation.
"""

import numpy as np
from numpy.typing import NDArray

from platform_core import Floats, Ints
from skewstream.fast.jit import kernel


@kernel
def count_majority_hits(y: Ints, history_size: int, counts: Ints, hits: Ints) -> None:
    """Count the correct predictions of the majority-class baseline.

    `hits[i]` becomes the number of the first `i` labels that equal the majority class of the `history_size`
    labels before them. `counts` is a zeroed buffer with one entry per class.
    """
    majority_class = 0
    margin_bound = 0
    total = 0
    for i in range(len(y)):
        # Each step reduces the margin by at most 2, so the majority class cannot have changed earlier.
        if margin_bound <= 0:
            majority_class = 0
            largest_count = -1
            second_count = 0
            for label in range(len(counts)):
                if counts[label] > largest_count:
                    second_count = largest_count
                    largest_count = counts[label]
                    majority_class = label
                elif counts[label] > second_count:
                    second_count = counts[label]
            margin_bound = largest_count - second_count
        total += y[i] == majority_class
        hits[i + 1] = total
        counts[y[i]] += 1
        if i >= history_size:
            counts[y[i - history_size]] -= 1
        margin_bound -= 2


@kernel
def compare_all_pairs(
    scores: Floats,
    y: Ints,
    target: int,
    starts: Ints,
    stops: Ints,
    score_buffers: Floats,
    count_buffers: Ints,
    totals: Floats,
) -> None:
    """Compare each record of class `target` with every record of another class in its window.

    `score_buffers` and `count_buffers` are scratch arrays of two rows each. Points are doubled so that they
    stay integers: a correctly ranked pair gets 2 and a tie gets 1.
    """
    target_scores = score_buffers[0]
    other_scores = score_buffers[1]
    other_labels = count_buffers[0]
    other_points = count_buffers[1]
    for window in range(len(stops)):
        n_targets = 0
        n_others = 0
        # To avoid a branch, each score is written to both buffers and only one count advances.
        for i in range(starts[window], stops[window]):
            target_scores[n_targets] = scores[i]
            other_scores[n_others] = scores[i]
            other_labels[n_others] = y[i]
            other_points[n_others] = 0
            n_targets += y[i] == target
            n_others += y[i] != target
        margin = 0.0  # the sum of target score minus other score, over correctly ranked pairs
        for i in range(n_targets):
            score = target_scores[i]
            target_points = 0
            for j in range(n_others):
                points = (score > other_scores[j]) + (score >= other_scores[j])
                other_points[j] += points
                target_points += points
            margin += score * target_points
        for j in range(n_others):
            margin -= other_scores[j] * other_points[j]
            totals[window, other_labels[j]] += other_points[j] / 2
        totals[window, target] = margin / 2


@kernel
def count_below(values: Floats, limits: Floats, counts: NDArray[np.uint32]) -> None:
    """Set each of the zeroed `counts` to the number of sorted `values` below the matching entry of `limits`.

    The last of `values` must be infinite. The binary searches advance in lockstep, so that their memory loads
    overlap.
    """
    length = len(values)
    while length > 1:
        half = length >> 1
        midpoints = values[half - 1 :]
        for i in range(len(limits)):
            # LLVM turns a comparison into a branch, which is eight times slower than this sign bit.
            counts[i] += half * (np.float64(midpoints[counts[i]] - limits[i]).view(np.uint64) >> 63)
        length -= half


@kernel
def sum_ranked_pairs(
    scores: Floats,
    y: Ints,
    target: int,
    ranks: NDArray[np.uint32],
    target_scores: Floats,
    tie_counts: Ints,
    suffix_sums: Floats,
    totals: Floats,
) -> None:
    """Fill one window's row of `totals` from `ranks`, the result of `count_below` on `target_scores`.

    For each rank, `tie_counts` holds the number of equal scores at or after it, and `suffix_sums` the sum of
    all scores at or after it.
    """
    margin = 0.0
    for i in range(len(y)):
        if y[i] != target:
            rank = ranks[i]
            n_not_below = len(target_scores) - 1 - rank
            totals[y[i]] += n_not_below - 0.5 * tie_counts[rank] * (target_scores[rank] == scores[i])
            margin += suffix_sums[rank] - scores[i] * n_not_below
    totals[target] = margin


@kernel
def compare_cumulative_pairs(
    scores: Floats,
    y: Ints,
    target: int,
    levels: Ints,
    stops: Ints,
    counts: Floats,
    sums: Floats,
    totals: Floats,
) -> None:
    """Fill `totals` for the records before each of `stops`, comparing each record with all earlier ones.

    `counts` (one column per class) and `sums` (of the scores of other classes, then of `target`) are Fenwick
    trees indexed by `levels`.
    """
    n_classes = counts.shape[1]
    start = 0
    n_targets = 0.0
    target_score_sum = 0.0
    for window in range(len(stops)):
        if window > 0:
            for label in range(n_classes):
                totals[window, label] = totals[window - 1, label]
        for i in range(start, stops[window]):
            score = scores[i]
            level = levels[i]
            label = y[i]
            if label == target:
                n_targets = n_targets + 1
                target_score_sum = target_score_sum + score
                for other in range(n_classes):
                    if other != target:
                        n_lower = _query_prefix_sum(counts, level, other)
                        totals[window, other] += (n_lower + _query_prefix_sum(counts, level + 1, other)) / 2
                        totals[window, target] += score * n_lower
                totals[window, target] -= _query_prefix_sum(sums, level, 0)
            else:
                n_higher = n_targets - _query_prefix_sum(counts, level + 1, target)
                totals[window, label] += (n_higher + n_targets - _query_prefix_sum(counts, level, target)) / 2
                totals[window, target] += (
                    target_score_sum - _query_prefix_sum(sums, level + 1, 1) - score * n_higher
                )
            node = level + 1
            while node < len(counts):
                counts[node, label] += 1
                sums[node, 1 if label == target else 0] += score
                node += node & -node
        start = stops[window]


@kernel
def fill_average_precisions(
    threshold_indices: Ints,
    is_positive: NDArray[np.bool_],
    stops: Ints,
    count_buffers: NDArray[np.int32],
    averages: Floats,
) -> None:
    """Fill `averages` with the average precision of the records before each of `stops`.

    `threshold_indices` holds the highest threshold that each record reaches, indexed from the highest.
    `count_buffers` is two zeroed rows with one column per threshold.
    """
    predicted_counts = count_buffers[0]
    hits = count_buffers[1]
    start = 0
    for window in range(len(stops)):
        for i in range(start, stops[window]):
            predicted_counts[threshold_indices[i]] += 1
            hits[threshold_indices[i]] += is_positive[i]
        n_predicted = 0
        n_hits = 0
        total = 0.0
        for threshold in range(len(predicted_counts)):
            n_predicted += predicted_counts[threshold]
            n_hits += hits[threshold]
            total += hits[threshold] * (n_hits / max(n_predicted, 1))
        averages[window] = total / n_hits
        start = stops[window]


@kernel
def _query_prefix_sum(tree: Floats, level: int, column: int) -> float:
    """Return the sum of `column` of a Fenwick tree over the levels below `level`."""
    total = 0.0
    while level > 0:
        total += tree[level, column]
        level &= level - 1
    return total
