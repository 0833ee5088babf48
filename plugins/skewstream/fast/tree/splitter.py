"""Finds a leaf's best split, and its margin over the best split on any other feature."""

import math

import numpy as np

from platform_core import Floats, Schema
from skewstream.fast.lanes import (
    LANES,
    NO_INDEX,
    Lanes,
    count_true,
    get_lane_indices,
    load,
    maximum,
    padded,
    repeat_lanes,
    splat,
    store,
    swap_lanes,
    where,
)
from skewstream.fast.structs import Struct, inlined
from skewstream.fast.tree.categories import MAX_DENSE_CARDINALITY
from skewstream.fast.tree.criteria import SplitCandidates, SplitCriterion
from skewstream.fast.tree.gaussians import Gaussians
from skewstream.fast.tree.observers import FeatureObservers

# The test types: none (a leaf), x <= threshold, x == value, and one branch per value.
NO_TEST = 0
THRESHOLD = 1
EQUALITY = 2
MULTIWAY = 3
_MAX_PRECHECK_RATIO = 1.5
"""If the maximum merit exceeds this many Hoeffding bounds, `can_skip_search` would seldom succeed."""


class Splitter(Struct):
    """Evaluates the candidate splits of one leaf at a time, and holds the best."""

    observers: FeatureObservers
    criterion: SplitCriterion
    candidates: SplitCandidates
    n_thresholds: int
    binary_only: bool
    repeated_gaussians: Gaussians
    """One class's distributions, repeated across the lanes when several thresholds share a vector."""

    # The best candidate of the latest search. `column` is its index in `candidates`.
    test: int
    feature: int
    group: int
    column: int
    lane: int
    merit: float
    second_merit: float
    n_candidates: int
    imputed_values: Floats
    """By lane, the replacement for a missing value in `candidates`: the mean, or the mode in lane 0."""

    def __init__(
        self,
        schema: Schema,
        observers: FeatureObservers,
        criterion: SplitCriterion,
        n_thresholds: int,
        binary_only: bool,
    ) -> None:
        self.observers = observers
        self.criterion = criterion
        self.candidates = SplitCandidates(schema, n_thresholds)
        self.n_thresholds = n_thresholds
        self.binary_only = binary_only
        self.imputed_values = np.zeros(LANES)

    def find_best_split(self, slot: int, class_weights: Floats) -> float:
        """Rank the null split and each feature's best split. Return the top margin; ∞ with no split."""
        self.test = NO_TEST
        self.feature = -1
        self.n_candidates = 0
        self.merit = self.criterion.null_merit
        self.second_merit = -np.inf
        for group in range(self.observers.n_groups):
            if self.observers.get_numeric_features(slot)[group * LANES] != NO_INDEX:
                self._evaluate_numeric_group(slot, group, class_weights)
        for feature in self.observers.get_nominal_features(slot):
            if feature != NO_INDEX:
                self._evaluate_nominal_feature(slot, feature, class_weights)
        return self.merit - self.second_merit if self.n_candidates else np.inf

    def can_skip_search(self, slot: int, class_weights: Floats, bound: float) -> bool:
        """Return whether a cheap check proves that no margin can exceed `bound`, as in a nearly pure leaf.

        That holds if the middle thresholds of two features are within `bound` of the maximum possible merit.
        """
        max_merit = self.criterion.compute_max_merit(class_weights)
        candidates = self.candidates
        if max_merit > _MAX_PRECHECK_RATIO * bound or not self.observers.n_groups:
            return False
        self._fill_numeric_candidates(slot, 0, (self.n_thresholds + 1) // 2, 1)
        self.criterion.score_candidates(candidates, class_weights)
        thresholds = load(candidates.thresholds, 0)
        return (
            count_true((thresholds == thresholds) & (load(candidates.merits, 0) > max_merit - bound + 1e-9))
            >= 2
        )

    def fill_best_candidates(self, slot: int) -> SplitCandidates:
        """Refill and return `candidates` for the best feature of the latest search."""
        if self.test == THRESHOLD:
            self._fill_numeric_candidates(slot, self.group, 1, self.n_thresholds)
        else:
            self._fill_nominal_candidates(slot, self.feature)
        return self.candidates

    def get_imputed_value(self) -> float:
        """Return the imputed value of the best feature. Call `fill_best_candidates` first."""
        return float(self.imputed_values[self.lane])

    def _rank_candidate(
        self, merit: float, feature: int, test: int, group: int, column: int, lane: int
    ) -> None:
        """Update the two highest merits. NaN ranks highest, and ties go to the higher feature index."""
        rank = np.inf if math.isnan(merit) else merit
        best_rank = np.inf if math.isnan(self.merit) else self.merit
        self.n_candidates += 1
        if rank > best_rank or (rank == best_rank and feature > self.feature):
            self.second_merit = self.merit
            self.merit = merit
            self.feature = feature
            self.test = test
            self.group = group
            self.column = column
            self.lane = lane
        elif rank > self.second_merit:
            self.second_merit = merit

    def _evaluate_numeric_group(self, slot: int, group: int, class_weights: Floats) -> None:
        candidates = self.candidates
        width = self._fill_numeric_candidates(slot, group, 1, self.n_thresholds)
        self.criterion.score_candidates(candidates, class_weights)
        merits = splat(0.0)
        columns = splat(-1.0)  # each lane's best so far; -1 until it has one
        for start in range(0, candidates.size, LANES):
            thresholds = load(candidates.thresholds, start)
            other_merits = load(candidates.merits, start)
            is_better = (thresholds == thresholds) & ((columns < 0.0) | (other_merits > merits))
            merits = where(is_better, other_merits, merits)
            columns = where(is_better, get_lane_indices() + start, columns)
        n_lanes = LANES
        while n_lanes > width:  # a feature that has several lanes keeps its best in the first
            n_lanes //= 2
            other_merits = swap_lanes(merits, n_lanes)
            other_columns = swap_lanes(columns, n_lanes)
            ranks_higher = (other_merits > merits) | ((other_merits == merits) & (other_columns < columns))
            is_better = (other_columns >= 0.0) & ((columns < 0.0) | ranks_higher)
            merits = where(is_better, other_merits, merits)
            columns = where(is_better, other_columns, columns)
        merits = self.criterion.compute_feature_merits(self.observers, slot, group, merits)
        for lane in range(width):
            if columns[lane] >= 0:
                feature = self.observers.get_numeric_features(slot)[group * LANES + lane]
                self._rank_candidate(merits[lane], feature, THRESHOLD, group, int(columns[lane]), lane)

    def _evaluate_nominal_feature(self, slot: int, feature: int, class_weights: Floats) -> None:
        candidates = self.candidates
        self._fill_nominal_candidates(slot, feature)
        if candidates.size:
            self.criterion.score_candidates(candidates, class_weights)
            binary_only = self.binary_only or self.observers.cardinalities[feature] > MAX_DENSE_CARDINALITY
            test = EQUALITY if binary_only else MULTIWAY
            best_column = 0
            merit = candidates.merits[0] if binary_only else candidates.multiway_merit
            for column in range(candidates.size):
                if candidates.merits[column] > merit:
                    test = EQUALITY
                    best_column = column
                    merit = candidates.merits[column]
            self._rank_candidate(merit, feature, test, 0, best_column, 0)

    def _fill_numeric_candidates(self, slot: int, group: int, first_step: int, n_steps: int) -> int:
        """Fill `candidates` with evenly spaced thresholds strictly inside each feature's range, or NaN.

        Return the number of columns per step. With few features, several steps share a vector.
        """
        candidates = self.candidates
        observers = self.observers
        features = observers.get_numeric_features(slot)[group * LANES :]
        width = LANES
        while width > 1 and features[width // 2] == NO_INDEX:
            width //= 2
        candidates.size = padded(n_steps * width)
        candidates.is_nominal = False
        pooled = observers.merge_classes(slot, group)
        store(self.imputed_values, 0, repeat_lanes(pooled.mean, width))
        lowest = repeat_lanes(pooled.minimum, width)
        highest = repeat_lanes(pooled.maximum, width)
        step_size = (highest - lowest) / (self.n_thresholds + 1)
        # The step of each lane. For width 4: 0 0 0 0 1 1 1 1.
        steps = (get_lane_indices() - repeat_lanes(get_lane_indices(), width)) / width
        for start in range(0, candidates.size, LANES):
            thresholds = lowest + step_size * (steps + first_step)
            is_inside = (lowest < thresholds) & (thresholds < highest) & (steps < n_steps)
            store(candidates.thresholds, start, where(is_inside, thresholds, np.nan))
            store(candidates.left_span, start, splat(0.0))
            store(candidates.right_span, start, splat(0.0))
            steps += LANES / width
        for c in range(observers.n_classes):
            self.repeated_gaussians.copy_repeated(observers.get_gaussians(slot, c, group), width)
            self._fill_class_weights(self.repeated_gaussians, c)
            if observers.is_smoothed:
                self._add_missing_numbers(c, observers.totals[slot, c] - self.repeated_gaussians.weight)
        return width

    @inlined
    def _add_missing_numbers(self, c: int, missing_weights: Lanes) -> None:
        """Add the weight of class `c` with a missing value to the branch that the imputed value takes."""
        candidates = self.candidates
        for start in range(0, candidates.size, LANES):
            goes_left = load(self.imputed_values, 0) <= load(candidates.thresholds, start)
            store(
                candidates.left[c],
                start,
                load(candidates.left[c], start) + where(goes_left, missing_weights, 0.0),
            )
            store(
                candidates.right[c],
                start,
                load(candidates.right[c], start) + where(goes_left, 0.0, missing_weights),
            )

    def _add_missing_categories(self, slot: int, feature: int) -> None:
        """Add the weight with `feature` missing to the branch of its most frequent value."""
        candidates = self.candidates
        mode = candidates.find_heaviest_column(-1)
        self.imputed_values[0] = candidates.thresholds[mode]
        for c in range(len(candidates.left)):
            missing_weight = (
                self.observers.totals[slot, c] - self.observers.categories.get_totals(slot, feature)[c]
            )
            if missing_weight > 0:
                for column in range(candidates.size):
                    branch = candidates.left if column == mode else candidates.right
                    branch[c, column] += missing_weight

    @inlined
    def _fill_class_weights(self, gaussians: Gaussians, c: int) -> None:
        candidates = self.candidates
        left_weights = candidates.left[c]
        right_weights = candidates.right[c]
        left_span = candidates.left_span
        right_span = candidates.right_span
        if not count_true(gaussians.weight > 0.0):
            for start in range(0, candidates.size, LANES):
                store(left_weights, start, splat(0.0))
                store(right_weights, start, splat(0.0))
            return
        inverse_deviation = gaussians.compute_inverse_deviation()
        exact_share = gaussians.compute_two_point_share() if self.observers.is_smoothed else splat(np.nan)
        for start in range(0, candidates.size, LANES):
            thresholds = load(candidates.thresholds, start)
            left = gaussians.estimate_weight_below(thresholds, inverse_deviation, exact_share)
            store(left_weights, start, left)
            store(right_weights, start, maximum(splat(0.0), gaussians.weight - left))
            class_left_span = where(thresholds >= gaussians.minimum, c + 1, 0.0)
            store(left_span, start, maximum(load(left_span, start), class_left_span))
            class_right_span = where(thresholds < gaussians.maximum, c + 1, 0.0)
            store(right_span, start, maximum(load(right_span, start), class_right_span))

    def _fill_nominal_candidates(self, slot: int, feature: int) -> None:
        candidates = self.candidates
        categories = self.observers.categories
        candidates.size = categories.list_values(slot, feature, candidates.thresholds)
        candidates.is_nominal = True
        totals = categories.get_totals(slot, feature)
        n_values = categories.get_value_spans(slot, feature)
        for column in range(candidates.size):
            value = int(candidates.thresholds[column])
            left_span = 0
            right_span = 0
            weights = categories.get_value_weights(slot, feature, value)
            for c in range(len(weights)):
                candidates.left[c, column] = weights[c]
                candidates.right[c, column] = max(0.0, totals[c] - weights[c])
                left_span = c + 1 if value < n_values[c] else left_span
                right_span = c + 1 if n_values[c] > (value == 0) else right_span
            candidates.left_span[column] = left_span
            candidates.right_span[column] = right_span
        for column in range(candidates.size, padded(candidates.size)):  # criteria score whole lanes
            candidates.left_span[column] = 0
            candidates.right_span[column] = 0
            for c in range(len(totals)):
                candidates.left[c, column] = 0.0
                candidates.right[c, column] = totals[c]
        if self.observers.is_smoothed and candidates.size:
            self._add_missing_categories(slot, feature)
        self.observers.invalidate_cache()  # `get_value_weights` may have overwritten the cached weights
