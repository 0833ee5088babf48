"""The per-class feature statistics of leaves, and the naive Bayes likelihoods computed from them."""

import numpy as np

from platform_core import Floats, Ints, Schema
from skewstream.fast.compiler.hints import disable_if_conversion, prefetch
from skewstream.fast.lanes import (
    LANES,
    NO_INDEX,
    Lanes,
    count_true,
    exp,
    gather,
    load,
    make_mask,
    maximum,
    minimum,
    padded,
    splat,
    store,
    sum_lanes,
    sum_lanes_interleaved,
    where,
)
from skewstream.fast.model import Row
from skewstream.fast.structs import Bools, IntMatrix, copy_enlarged, inlined, interpreted
from skewstream.fast.tree.categories import CategoryCounts
from skewstream.fast.tree.feature_cache import FeatureCache
from skewstream.fast.tree.gaussians import Gaussians, VariancePrior
from skewstream.fast.tree.smoothing import GaussianTable
from skewstream.fast.votes import fill, largest

NO_SLOT = -1
# Special values of `stale_class`. The last means no class now, and all classes once the row is learnt.
_NO_CLASS = -1
_ALL_CLASSES = -2
_ALL_AFTER_LEARNING = -3
_MAX_PREFETCHED_GROUPS = 5
"""The number of a slot's `Gaussians` records that are prefetched."""
_MAX_EXPONENT = 600.0
"""`exp` overflows above 709, and a likelihood is later multiplied by a class weight."""
_MIN_EXPONENT = -1e300
"""Replaces -∞ and NaN, which a value far enough from every mean gives."""


class FeatureObservers(GaussianTable):
    """A pool of slots, each of which holds the statistics of one active leaf."""

    has_slot_subspaces: bool
    """Whether each slot has its own row of `numeric` and `nominal`. Otherwise all share row 0."""
    observes_all_features: bool
    """Whether every slot observes every feature, so that `Row.feature_cache` can be used."""
    layout_hash: int
    """Equal for observers whose feature caches have the same layout."""
    numeric: IntMatrix
    nominal: IntMatrix
    """The indices of the observed features, padded with `NO_INDEX`."""
    has_nominal: bool
    has_sparse_features: bool
    categories: CategoryCounts

    # The cache for the latest row and slot.
    cached_row_serial: int
    cached_slot: int
    feature_cache: FeatureCache
    """Used unless `observes_all_features` is set."""
    exponents: Floats
    likelihoods: Floats
    """By class, the likelihood of all features. `exponents` holds the numeric features' log density."""
    stale_class: int
    """The class whose likelihood must be recomputed, or a special value for none or all."""

    cardinalities: Ints
    n_slots: int
    first_free: int
    next_free: Ints

    def __init__(self, schema: Schema, is_smoothed: bool) -> None:
        super().__init__(schema.n_classes, is_smoothed)
        self.cardinalities = schema.cardinalities
        self._limit_features(schema.n_features)
        self.categories = CategoryCounts(schema)
        self.feature_cache = FeatureCache(schema.n_features)
        self.has_sparse_features = self.categories.has_sparse_features
        self.layout_hash = hash((schema.n_classes, *schema.cardinalities.tolist()))
        self.exponents = np.zeros(padded(schema.n_classes))
        self.likelihoods = np.zeros(padded(schema.n_classes))
        self.first_free = NO_SLOT
        self.next_free = np.zeros(0, np.int64)

    @interpreted
    def use_slot_subspaces(self, subspace_size: int) -> None:
        """Make each slot observe its own `subspace_size` features. No slot may have been reserved."""
        self.has_slot_subspaces = True
        self._limit_features(subspace_size)

    @interpreted
    def _limit_features(self, max_features: int) -> None:
        n_nominal = int(np.count_nonzero(self.cardinalities))
        width = padded(min(max_features, len(self.cardinalities) - n_nominal))
        self.max_groups = width // LANES
        self.n_groups = width // LANES
        self.has_nominal = n_nominal > 0
        self.numeric = np.zeros((0, width), np.int64)
        self.nominal = np.zeros((0, min(max_features, n_nominal)), np.int64)

    @interpreted
    def compute_slot_bytes(self) -> int:
        n_subspace_features = self.numeric.shape[1] + self.nominal.shape[1] if self.has_slot_subspaces else 0
        n_words = self.categories.block_size + n_subspace_features + 1  # one is in `next_free`
        if self.is_smoothed:
            n_words += self.totals.shape[1] + self.max_groups * VariancePrior._dtype.itemsize // 8
        return int(self.n_classes * self.max_groups * Gaussians._dtype.itemsize + 8 * n_words)

    @interpreted
    def reserve_slots(self, n_slots: int) -> None:
        n_subspaces = n_slots if self.has_slot_subspaces else 1
        self.next_free = copy_enlarged(self.next_free, n_slots)
        self.numeric = copy_enlarged(self.numeric, n_subspaces)
        self.nominal = copy_enlarged(self.nominal, n_subspaces)
        self.gaussians = self.gaussians.copy_enlarged(n_slots * self.n_classes * self.max_groups + 1)
        self.categories.reserve_slots(n_slots)
        if self.is_smoothed:
            self.variance_priors = self.variance_priors.copy_enlarged(n_slots * self.max_groups + 1)
            self.totals = copy_enlarged(self.totals, n_slots)

    def is_full(self) -> bool:
        return self.first_free == NO_SLOT and self.n_slots == len(self.next_free)

    def clear_slots(self) -> None:
        self.n_slots = 0
        self.first_free = NO_SLOT
        self.n_groups = 0
        self.categories.sparse_counts.clear_entries()

    def open_slot(self, features: Bools) -> int:
        """Return an empty slot that observes the mask `features`. The pool must not be full."""
        slot = self.first_free
        if slot == NO_SLOT:
            slot = self.n_slots
            self.n_slots = self.n_slots + 1
        else:
            self.first_free = self.next_free[slot]
        numeric = self.get_numeric_features(slot)
        nominal = self.get_nominal_features(slot)
        n_numeric = 0
        n_nominal = 0
        fill(numeric, NO_INDEX)
        fill(nominal, NO_INDEX)
        for j in range(len(features)):
            if features[j] and self.cardinalities[j]:
                nominal[n_nominal] = j
                n_nominal = n_nominal + 1
            elif features[j]:
                numeric[n_numeric] = j
                n_numeric = n_numeric + 1
        self.observes_all_features = not self.has_slot_subspaces and n_numeric + n_nominal == len(features)
        self.n_groups = max(self.n_groups, padded(n_numeric) // LANES)
        self.clear_gaussians(slot)
        self.categories.open_slot(slot)
        self.invalidate_cache()
        return slot

    def close_slot(self, slot: int) -> None:
        self.categories.close_slot(slot, self.get_nominal_features(slot))
        self.next_free[slot] = self.first_free
        self.first_free = slot

    @inlined
    def get_numeric_features(self, slot: int) -> Ints:
        features: Ints = self.numeric[self._get_subspace_index(slot)]
        return features

    @inlined
    def get_nominal_features(self, slot: int) -> Ints:
        features: Ints = self.nominal[self._get_subspace_index(slot)]
        return features

    @inlined
    def _get_subspace_index(self, slot: int) -> int:
        if self.has_slot_subspaces:
            disable_if_conversion()
            return slot
        return 0

    @inlined
    def prefetch(self, slot: int) -> None:
        if self.has_slot_subspaces:
            prefetch(self.numeric[slot])
            prefetch(self.nominal[slot])
        for index in range(min(self.n_classes * self.max_groups, _MAX_PREFETCHED_GROUPS)):
            prefetch(self.get_gaussians(slot, 0, index))
        if self.is_smoothed:
            prefetch(self.totals[slot])
            prefetch(self.get_prior(slot, 0))

    @inlined
    def invalidate_cache(self) -> None:
        self.cached_row_serial = 0

    @inlined
    def read_features(self, slot: int, x: Row) -> FeatureCache:
        """Return the values of `x` that `slot` observes, for `compute_likelihoods` and `learn`."""
        feature_cache = x.feature_cache if self.observes_all_features else self.feature_cache
        is_new = self.cached_row_serial != x.serial or self.cached_slot != slot
        key = x.serial ^ self.layout_hash
        # Another tree may have filled a shared cache.
        if (feature_cache.key != key) if self.observes_all_features else is_new:
            row = x.values
            numeric = self.get_numeric_features(slot)
            feature_cache.key = key
            for group in range(self.n_groups):
                store(feature_cache.numeric, group * LANES, gather(row, numeric, group * LANES))
            if self.has_nominal:
                self.categories.read_values(self.get_nominal_features(slot), row, feature_cache)
        if is_new:
            self.cached_row_serial = x.serial
            self.cached_slot = slot
            self.stale_class = _ALL_CLASSES
            if self.has_sparse_features:
                self.categories.load_sparse_weights(slot, feature_cache)
        return feature_cache

    @inlined
    def learn(self, slot: int, feature_cache: FeatureCache, y: int, weight: float) -> None:
        """Update the statistics of `slot`, for which `read_features` must have been called last."""
        if self.has_nominal:
            self.categories.learn(slot, feature_cache, y, weight)
        has_refitted = self.learn_numbers(slot, feature_cache, y, weight)
        is_only_change = self.stale_class == _NO_CLASS or self.stale_class == y
        self.stale_class = y if is_only_change and not has_refitted else _ALL_CLASSES

    @inlined
    def learn_without_fitting(self, slot: int, feature_cache: FeatureCache, y: int, weight: float) -> None:
        """Like `learn`, but faster. Call `refit_densities` before `slot` predicts or is searched."""
        if self.has_nominal:
            self.categories.learn(slot, feature_cache, y, weight)
        self.add_moments(slot, feature_cache, y, weight)
        self.invalidate_cache()

    @inlined
    def compute_likelihoods(self, slot: int, feature_cache: FeatureCache, class_weights: Floats) -> Floats:
        """Return the likelihoods by class, up to a shared factor and padded to a multiple of `LANES`."""
        if not self.is_smoothed:
            self._update_raw_likelihoods(slot, feature_cache)
        elif self.stale_class != _NO_CLASS:
            if self.n_classes == 2:
                self._update_binary_likelihoods(slot, feature_cache, class_weights)
            else:
                self._update_multiclass_likelihoods(slot, feature_cache, class_weights)
            self.stale_class = _NO_CLASS
        return self.likelihoods

    @inlined
    def _update_binary_likelihoods(
        self, slot: int, feature_cache: FeatureCache, class_weights: Floats
    ) -> None:
        """Scale the greater exponential to 1, so that the likelihoods cannot both underflow."""
        exponents = maximum(splat(_MIN_EXPONENT), self._compute_log_density_pair(slot, feature_cache, 0, 1))
        log_ratio = exponents[1] - exponents[0]
        ratio = 1.0
        if self.has_nominal:
            ratio, nominal_log_ratio = self.categories.compute_likelihood_ratio(slot, feature_cache)
            log_ratio += nominal_log_ratio
        if min(class_weights[0], class_weights[1]) == 0:
            ratio = 1.0
            log_ratio = 0.0
        exponents = where(make_mask(1), -log_ratio, log_ratio)
        store(self.likelihoods, 0, exp(minimum(splat(0.0), exponents)) * where(make_mask(1), 1.0, ratio))

    def _update_multiclass_likelihoods(
        self, slot: int, feature_cache: FeatureCache, class_weights: Floats
    ) -> None:
        """Scale the greatest likelihood of a class with a positive weight to 1."""
        for first in range(0, self.n_classes, LANES):
            exponents = load(self.exponents, first)
            for c in range(first, min(first + LANES, self.n_classes), 2):
                if self.stale_class < 0 or self.stale_class // 2 == c // 2:
                    pair = self._compute_log_density_pair(
                        slot, feature_cache, c, min(c + 1, self.n_classes - 1)
                    )
                    exponents = where(make_mask(0b11 << (c - first)), pair, exponents)
            store(self.exponents, first, exponents)
            if self.has_nominal:
                exponents += self.categories.compute_log_likelihoods(slot, feature_cache, first)
            store(self.likelihoods, first, maximum(splat(_MIN_EXPONENT), exponents))
        shift = _MIN_EXPONENT
        for c in range(self.n_classes):
            shift = max(shift, self.likelihoods[c] if class_weights[c] > 0 else _MIN_EXPONENT)
        for first in range(0, self.n_classes, LANES):
            store(self.likelihoods, first, exp(minimum(splat(0.0), load(self.likelihoods, first) - shift)))

    @inlined
    def _update_raw_likelihoods(self, slot: int, feature_cache: FeatureCache) -> None:
        """Update the likelihoods as the survey's code does. They are unscaled, and can all underflow."""
        if self.stale_class >= 0:
            self._update_raw_class_likelihood(slot, feature_cache, self.stale_class)
        if self.stale_class == _ALL_CLASSES:
            self.stale_class = _NO_CLASS
            n_overflows = (
                self._update_raw_binary_likelihoods(slot, feature_cache)
                if self.n_classes == 2
                else self._update_raw_multiclass_likelihoods(slot, feature_cache)
            )
            if n_overflows:
                self._rescale_likelihoods(slot, feature_cache)

    @inlined
    def _update_raw_class_likelihood(self, slot: int, feature_cache: FeatureCache, c: int) -> None:
        """Update only class `c`. Ensembles predict a row again after learning, which changes one class."""
        densities = splat(0.0)
        for group in range(self.n_groups):
            densities = self.get_gaussians(slot, c, group).add_log_density(
                densities, load(feature_cache.numeric, group * LANES)
            )
        exponent = sum_lanes(densities)
        factor = self.categories.compute_raw_likelihood(slot, feature_cache, c) if self.has_nominal else 1.0
        self.likelihoods[c] = factor * exp(splat(exponent))[0]
        self.stale_class = _ALL_CLASSES if exponent > _MAX_EXPONENT else _NO_CLASS

    @inlined
    def _update_raw_binary_likelihoods(self, slot: int, feature_cache: FeatureCache) -> int:
        return self._write_likelihoods(
            slot, feature_cache, 0, self._compute_log_density_pair(slot, feature_cache, 0, 1)
        )

    def _update_raw_multiclass_likelihoods(self, slot: int, feature_cache: FeatureCache) -> int:
        n_overflows = 0
        for first in range(0, self.n_classes, LANES):
            exponents = splat(0.0)
            for c in range(first, min(first + LANES, self.n_classes), 2):
                pair = self._compute_log_density_pair(slot, feature_cache, c, min(c + 1, self.n_classes - 1))
                exponents = where(make_mask(0b11 << (c - first)), pair, exponents)
            n_overflows += self._write_likelihoods(slot, feature_cache, first, exponents)
        return n_overflows

    @inlined
    def _compute_log_density_pair(
        self, slot: int, feature_cache: FeatureCache, c: int, other_class: int
    ) -> Lanes:
        """Return two classes' log densities in alternating lanes, at little more than the cost of one."""
        first_sums = splat(0.0)
        second_sums = splat(0.0)
        for group in range(self.n_groups):
            values = load(feature_cache.numeric, group * LANES)
            first_sums = self.get_gaussians(slot, c, group).add_log_density(first_sums, values)
            second_sums = self.get_gaussians(slot, other_class, group).add_log_density(second_sums, values)
        return sum_lanes_interleaved(first_sums, second_sums)

    @inlined
    def _write_likelihoods(self, slot: int, feature_cache: FeatureCache, first: int, exponents: Lanes) -> int:
        """Store the likelihoods of eight classes from `first`, and return the number that overflow."""
        likelihoods = exp(exponents)
        if self.has_nominal:
            likelihoods *= self.categories.compute_raw_likelihoods(slot, feature_cache, first)
        store(self.exponents, first, exponents)
        store(self.likelihoods, first, likelihoods)
        return count_true(exponents > _MAX_EXPONENT)

    def _rescale_likelihoods(self, slot: int, feature_cache: FeatureCache) -> None:
        shift = largest(self.exponents[: self.n_classes])
        for first in range(0, self.n_classes, LANES):
            self._write_likelihoods(slot, feature_cache, first, load(self.exponents, first) - shift)
        self.stale_class = _ALL_AFTER_LEARNING  # a single class cannot be recomputed on this scale
