"""Per-class weights of the values of nominal features."""

import math

import numpy as np

from platform_core import Floats, Ints, Schema
from skewstream.fast.lanes import LANES, NO_INDEX, Lanes, load, log, splat, where
from skewstream.fast.structs import Struct, copy_enlarged, inlined, interpreted
from skewstream.fast.tree.feature_cache import FeatureCache
from skewstream.fast.tree.sparse_categories import NO_ENTRY, SparseCategoryCounts
from skewstream.fast.votes import fill, sum_of

MAX_DENSE_CARDINALITY = 300
"""A feature with more categories is stored sparsely and has no multiway split, as most would be unused."""
# A feature's rows, with one cell per class: the total weight, 1 + the highest value, and each value's weight.
# For a sparse feature, the third row caches one value's weights, and the fourth holds the search tree's root.
_TOTAL = 0
_N_VALUES = 1
_FIRST_VALUE = 2
_ROOT = 3
_MAX_PRIOR_WEIGHT = 32
"""Limits m in the m-estimate, or thousands of declared categories would outweigh a minority's counts."""
_FACTORS_PER_LOG = 8
"""The product of this many smoothed likelihoods, or of their counts, stays within the range of a float."""


class CategoryCounts(Struct):
    """The nominal statistics of all leaves, with one block of rows in `cells` per slot."""

    n_classes: int
    cardinalities: Ints
    offsets: Ints
    """By feature, the offset of its first row within a block."""
    block_size: int
    cells: Floats
    has_sparse_features: bool
    sparse_counts: SparseCategoryCounts

    def __init__(self, schema: Schema) -> None:
        cardinalities = schema.cardinalities
        is_sparse = cardinalities > MAX_DENSE_CARDINALITY
        n_rows = np.where(is_sparse, _ROOT + 1, _FIRST_VALUE + cardinalities) * (cardinalities > 0)
        sizes = n_rows * schema.n_classes
        self.n_classes = schema.n_classes
        self.cardinalities = cardinalities
        self.offsets = np.cumsum(sizes) - sizes
        self.block_size = int(sizes.sum())
        self.cells = np.zeros(0)
        self.has_sparse_features = bool(is_sparse.any())
        self.sparse_counts = SparseCategoryCounts()

    @interpreted
    def reserve_slots(self, n_slots: int) -> None:
        # The padding lets a vector load read past the last row.
        self.cells = copy_enlarged(self.cells, n_slots * self.block_size + LANES)

    def open_slot(self, slot: int) -> None:
        fill(self.cells[slot * self.block_size : (slot + 1) * self.block_size], 0.0)

    def close_slot(self, slot: int, features: Ints) -> None:
        for j in features:
            if j != NO_INDEX and self.cardinalities[j] > MAX_DENSE_CARDINALITY:
                self.sparse_counts.release_tree(int(self._get_row(slot, j, _ROOT)[0]))

    @inlined
    def read_values(self, features: Ints, x: Floats, feature_cache: FeatureCache) -> None:
        feature_offsets = feature_cache.feature_offsets
        value_offsets = feature_cache.value_offsets
        k = 0
        for j in features:
            if j != NO_INDEX and not math.isnan(x[j]):
                value_row = int(x[j]) if self.cardinalities[j] <= MAX_DENSE_CARDINALITY else 0
                feature_cache.features[k] = j
                feature_cache.values[k] = int(x[j])
                feature_offsets[k] = self.offsets[j]
                value_offsets[k] = self.offsets[j] + (_FIRST_VALUE + value_row) * self.n_classes
                k += 1
        feature_cache.n_nominal = k

    def load_sparse_weights(self, slot: int, feature_cache: FeatureCache) -> None:
        """Cache the weights of the row's sparse values. Call it before learning or computing likelihoods."""
        for k in range(feature_cache.n_nominal):
            self.get_value_weights(slot, int(feature_cache.features[k]), int(feature_cache.values[k]))

    @inlined
    def learn(self, slot: int, feature_cache: FeatureCache, y: int, weight: float) -> None:
        cells = self.cells[slot * self.block_size + y :]
        feature_offsets = feature_cache.feature_offsets
        value_offsets = feature_cache.value_offsets
        for k in range(feature_cache.n_nominal):
            if cells[value_offsets[k]] == 0:  # only a value that is new to the class can be its highest
                n_values = feature_offsets[k] + _N_VALUES * self.n_classes
                cells[n_values] = max(cells[n_values], feature_cache.values[k] + 1.0)
            cells[value_offsets[k]] += weight
            cells[feature_offsets[k]] += weight
        if self.has_sparse_features:
            self._update_sparse_counts(slot, feature_cache, y, weight)

    def _update_sparse_counts(self, slot: int, feature_cache: FeatureCache, y: int, weight: float) -> None:
        for k in range(feature_cache.n_nominal):
            if self.cardinalities[feature_cache.features[k]] > MAX_DENSE_CARDINALITY:
                root = self._get_row(slot, feature_cache.features[k], _ROOT)
                root[0] = self.sparse_counts.add(int(root[0]), int(feature_cache.values[k]), y, weight)
        if self.sparse_counts.is_frozen:  # the cached rows must not keep a weight that was not stored
            self.load_sparse_weights(slot, feature_cache)

    @inlined
    def compute_raw_likelihoods(self, slot: int, feature_cache: FeatureCache, first_class: int) -> Lanes:
        """Return the Laplace-smoothed likelihoods of eight classes; 0 for a class with an unseen feature."""
        product = splat(1.0)
        start = slot * self.block_size + first_class
        for first in range(0, feature_cache.n_nominal, _FACTORS_PER_LOG):
            numerator = product
            denominator = splat(1.0)
            for k in range(first, min(first + _FACTORS_PER_LOG, feature_cache.n_nominal)):
                offset = start + feature_cache.feature_offsets[k]
                numerator *= load(self.cells, start + feature_cache.value_offsets[k]) + 1.0
                denominator *= load(self.cells, offset) + load(
                    self.cells, offset + _N_VALUES * self.n_classes
                )
            product = numerator / denominator
        return where(product < np.inf, product, 0.0)

    @inlined
    def compute_raw_likelihood(self, slot: int, feature_cache: FeatureCache, c: int) -> float:
        """Return the likelihood of class `c` after an update. A vector load of the new cells would stall."""
        product = 1.0
        cells = self.cells[slot * self.block_size + c :]
        totals = cells
        n_values = cells[_N_VALUES * self.n_classes :]
        for k in range(feature_cache.n_nominal):
            feature_offset = feature_cache.feature_offsets[k]
            product *= (cells[feature_cache.value_offsets[k]] + 1.0) / (
                totals[feature_offset] + n_values[feature_offset]
            )
        return product

    @inlined
    def compute_log_likelihoods(self, slot: int, feature_cache: FeatureCache, first_class: int) -> Lanes:
        """Return the log likelihoods of eight classes from `first_class`, up to a shared constant.

        They are m-estimates whose prior is pooled over classes, and m is the capped cardinality. A
        constant feature, or a value that is new to the slot, favours no class.
        """
        cells = self.cells[slot * self.block_size :]
        logs = splat(0.0)
        for first in range(0, feature_cache.n_nominal, _FACTORS_PER_LOG):
            product = splat(1.0)
            for k in range(first, min(first + _FACTORS_PER_LOG, feature_cache.n_nominal)):
                row = feature_cache.value_offsets[k]
                feature_offset = feature_cache.feature_offsets[k]
                value_weight = 0.0
                feature_weight = 0.0
                for c in range(self.n_classes):
                    value_weight += cells[row + c]
                    feature_weight += cells[feature_offset + c]
                if value_weight > 0:
                    m = float(min(self.cardinalities[feature_cache.features[k]], _MAX_PRIOR_WEIGHT))
                    smoothed = load(cells, row + first_class) * (feature_weight / value_weight) + m
                    product *= smoothed / (load(cells, feature_offset + first_class) + m)
            logs += log(product)
        return logs

    @inlined
    def compute_likelihood_ratio(self, slot: int, feature_cache: FeatureCache) -> tuple[float, float]:
        """Return r and l such that r·exp(l) is the likelihood of class 1 divided by that of class 0.

        It is `compute_log_likelihoods` for two classes, with fewer divisions and usually no logarithm.
        """
        cells = self.cells[slot * self.block_size :]
        positive_cells = cells[1:]
        log_ratio = 0.0
        ratio = 1.0
        for k in range(feature_cache.n_nominal):
            row = feature_cache.value_offsets[k]
            feature_offset = feature_cache.feature_offsets[k]
            m = float(min(self.cardinalities[feature_cache.features[k]], _MAX_PRIOR_WEIGHT))
            pseudo_weight = m * (cells[row] + positive_cells[row])
            feature_weight = cells[feature_offset] + positive_cells[feature_offset]
            positive = (positive_cells[row] * feature_weight + pseudo_weight) * (cells[feature_offset] + m)
            negative = (cells[row] * feature_weight + pseudo_weight) * (positive_cells[feature_offset] + m)
            ratio *= positive / negative if pseudo_weight > 0 else 1.0
            if k % (2 * _FACTORS_PER_LOG) == 2 * _FACTORS_PER_LOG - 1:
                log_ratio += log(splat(ratio))[0]
                ratio = 1.0
        return ratio, log_ratio

    @inlined
    def get_totals(self, slot: int, feature: int) -> Floats:
        return self._get_row(slot, feature, _TOTAL)

    @inlined
    def get_value_spans(self, slot: int, feature: int) -> Floats:
        """Return, by class, 1 + the highest value of `feature` seen."""
        return self._get_row(slot, feature, _N_VALUES)

    @inlined
    def get_value_weights(self, slot: int, feature: int, value: int) -> Floats:
        """Return the weights of `value` by class.

        For a sparse feature this overwrites the cached weights, so the row must be read again afterwards.
        """
        if self.cardinalities[feature] <= MAX_DENSE_CARDINALITY:
            return self._get_row(slot, feature, _FIRST_VALUE + value)
        cached_weights = self._get_row(slot, feature, _FIRST_VALUE)
        self.sparse_counts.write_weights(int(self._get_row(slot, feature, _ROOT)[0]), value, cached_weights)
        return cached_weights

    def list_values(self, slot: int, feature: int, output: Floats) -> int:
        """Write the candidate values of `feature` to `output`, and return their number.

        They are all values up to the highest seen or, for a sparse feature, the frequent values.
        """
        n_listed = 0
        if self.cardinalities[feature] <= MAX_DENSE_CARDINALITY:
            for n_values in self.get_value_spans(slot, feature):
                while n_listed < n_values:
                    output[n_listed] = n_listed
                    n_listed = n_listed + 1
            return n_listed
        entry = int(self._get_row(slot, feature, _ROOT)[0])
        # At most `MAX_DENSE_CARDINALITY` values can have this weight.
        min_weight = sum_of(self.get_totals(slot, feature)) / MAX_DENSE_CARDINALITY
        while entry != NO_ENTRY and n_listed < MAX_DENSE_CARDINALITY:
            if self.sparse_counts.sum_value_weights(entry) >= min_weight:
                output[n_listed] = self.sparse_counts.entries[entry].value
                n_listed = n_listed + 1
            entry = self.sparse_counts.entries[entry].next_value
        return n_listed

    @inlined
    def _get_row(self, slot: int, feature: int, row: int) -> Floats:
        start = slot * self.block_size + self.offsets[feature] + row * self.n_classes
        return self.cells[start : start + self.n_classes]


def get_max_listed_values(schema: Schema) -> int:
    """Return the maximum number of values that `list_values` writes, and of branches of a split."""
    return min(MAX_DENSE_CARDINALITY, int(schema.cardinalities.max(initial=0)))
