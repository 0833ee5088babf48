"""Per-class normal distributions for each slot, with priors that shrink them towards the pooled one."""

import numpy as np

from skewstream.fast.jit import inline
from skewstream.fast.lanes import LANES, Lanes, count_true, load, minimum, splat, where
from skewstream.fast.structs import Matrix, Pool, Struct, inlined
from skewstream.fast.tree.feature_cache import FeatureCache
from skewstream.fast.tree.gaussians import MIN_VARIANCE, Gaussians, VariancePrior
from skewstream.fast.votes import fill, sum_of

_REFIT_PERIOD = 32
"""A slot's priors are refitted after 2, 4, 8 and 16 rows, and then at each multiple of this."""
_POOLED_VARIANCE_WEIGHT = 0.1
"""The weight of the pooled variance in each class's sum of squares, which is therefore never 0."""
_WIDE_FEATURE_COUNT = 32
_PSEUDO_ROWS_PER_FEATURE = 0.25
"""Each varying feature beyond `_WIDE_FEATURE_COUNT` adds this many rows of the within-class variance."""
# The scalars at the end of a row of `GaussianTable.totals`.
_ROW_COUNT = 0
_PSEUDO_WEIGHT = 1
_BIAS_SCALE = 2


@inline
def _compute_variance_floor(pooled: Gaussians) -> Lanes:
    """Return a variance floor: range²/12 for a 0/1 feature, and nearly 0 for a continuous one.

    With it, the density of a 0/1 feature approximates a Bernoulli mass. `discreteness` is the within-class
    variance divided by the maximum that the mean and range allow. It is 0 for a feature that separates the
    classes, which thus keeps its full evidence.
    """
    bound = pooled.weight * (pooled.maximum - pooled.mean) * (pooled.mean - pooled.minimum)
    discreteness = minimum(splat(1.0), pooled.squared_deviations / bound)
    squared = discreteness * discreteness
    value_range = pooled.maximum - pooled.minimum
    return squared * squared * value_range * value_range / 12


class GaussianTable(Struct):
    """The numeric part of `FeatureObservers`: `Gaussians` by slot, class and group of eight features."""

    n_classes: int
    n_groups: int
    """The number of groups of eight numeric features that each slot uses."""
    max_groups: int
    gaussians: Pool[Gaussians]
    pooled: Gaussians
    is_smoothed: bool
    """If False, use the survey's unsmoothed estimates; `variance_priors` and `totals` then stay empty."""
    variance_priors: Pool[VariancePrior]
    totals: Matrix
    """By slot: each class's weight, each class's row count, and three scalars. One row saves cache misses."""

    def __init__(self, class_count: int, is_smoothed: bool) -> None:
        self.n_classes = class_count
        self.gaussians = Pool(Gaussians, 0)
        self.is_smoothed = is_smoothed
        self.variance_priors = Pool(VariancePrior, 0)
        self.totals = np.zeros((0, 2 * class_count + 3))

    @inlined
    def get_gaussians(self, slot: int, c: int, group: int) -> Gaussians:
        return self.gaussians[(slot * self.n_classes + c) * self.max_groups + group]

    @inlined
    def get_prior(self, slot: int, group: int) -> VariancePrior:
        return self.variance_priors[slot * self.max_groups + group]

    def clear_gaussians(self, slot: int) -> None:
        for c in range(self.n_classes):
            for group in range(self.max_groups):
                self.get_gaussians(slot, c, group).clear_moments()
        if self.is_smoothed:
            fill(self.totals[slot], 0.0)
            self._fit_priors(slot, self.max_groups)

    @inlined
    def learn_numbers(self, slot: int, feature_cache: FeatureCache, y: int, weight: float) -> bool:
        """Return True if the densities of all classes changed, and not only that of class `y`."""
        if not self.is_smoothed:
            for group in range(self.n_groups):
                gaussians = self.get_gaussians(slot, y, group)
                gaussians.add(load(feature_cache.numeric, group * LANES), weight)
                gaussians.fit_sample_density()
            return False
        totals = self.totals[slot]
        scalars = totals[2 * self.n_classes :]
        totals[y] += weight
        totals[self.n_classes + y] += 1
        scalars[_ROW_COUNT] += 1
        bias_scale = scalars[_BIAS_SCALE] / totals[self.n_classes + y]
        for group in range(self.n_groups):
            gaussians = self.get_gaussians(slot, y, group)
            gaussians.add(load(feature_cache.numeric, group * LANES), weight)
            gaussians.fit_smoothed_density(self.get_prior(slot, group), scalars[_PSEUDO_WEIGHT], bias_scale)
        row_count = int(scalars[_ROW_COUNT])
        is_power_of_two = row_count > 1 and row_count & (row_count - 1) == 0
        should_refit = is_power_of_two or row_count % _REFIT_PERIOD == 0
        if should_refit:
            self._fit_priors(slot, self.n_groups)
        return should_refit

    @inlined
    def add_moments(self, slot: int, feature_cache: FeatureCache, y: int, weight: float) -> None:
        """Like `learn_numbers`, but leave the densities stale until `refit_densities`."""
        for group in range(self.n_groups):
            self.get_gaussians(slot, y, group).add(load(feature_cache.numeric, group * LANES), weight)
        if self.is_smoothed:
            self.totals[slot, y] += weight
            self.totals[slot, self.n_classes + y] += 1
            self.totals[slot, 2 * self.n_classes + _ROW_COUNT] += 1

    def refit_densities(self, slot: int) -> None:
        if self.is_smoothed:
            self._fit_priors(slot, self.n_groups)
        else:
            for c in range(self.n_classes):
                for group in range(self.n_groups):
                    self.get_gaussians(slot, c, group).fit_sample_density()

    @inlined
    def merge_classes(self, slot: int, group: int) -> Gaussians:
        """Return all classes merged, with within-class `squared_deviations`. Valid until the next call."""
        pooled = self.pooled
        pooled.clear_moments()
        for c in range(self.n_classes):
            pooled.merge_moments(self.get_gaussians(slot, c, group))
        return pooled

    def _fit_priors(self, slot: int, group_count: int) -> None:
        """Refit the priors of the first `group_count` groups, and then every class's density."""
        self._fit_shrinkage(slot, group_count)
        totals = self.totals[slot]
        scalars = totals[2 * self.n_classes :]
        for group in range(group_count):
            pooled = self.merge_classes(slot, group)
            between_squares = splat(0.0)
            for c in range(self.n_classes):
                gaussians = self.get_gaussians(slot, c, group)
                offset = gaussians.mean - pooled.mean
                between_squares += where(gaussians.weight > 0.0, gaussians.weight * offset * offset, 0.0)
            variance = (pooled.squared_deviations + between_squares) / pooled.weight
            is_usable = (
                (pooled.maximum > pooled.minimum) & (variance > MIN_VARIANCE) & (variance < 1 / MIN_VARIANCE)
            )
            within_variance = pooled.squared_deviations / pooled.weight
            pseudo_squares = variance * _POOLED_VARIANCE_WEIGHT + within_variance * scalars[_PSEUDO_WEIGHT]
            prior = self.get_prior(slot, group)
            prior.pseudo_squares = where(is_usable, pseudo_squares, np.inf)
            prior.floor = where(is_usable, _compute_variance_floor(pooled), 0.0)
            for c in range(self.n_classes):
                gaussians = self.get_gaussians(slot, c, group)
                gaussians.mean = where((gaussians.weight == 0.0) & is_usable, pooled.mean, gaussians.mean)
                bias_scale = scalars[_BIAS_SCALE] / totals[self.n_classes + c]
                gaussians.fit_smoothed_density(prior, scalars[_PSEUDO_WEIGHT], bias_scale)

    @inlined
    def _fit_shrinkage(self, slot: int, group_count: int) -> None:
        """Fit the variance shrinkage and the bias correction for wide data.

        Estimation errors accumulate over many features, and would always favour the majority class. So
        variances shrink towards the within-class variance, and each log density is corrected for the expected
        squared error of its mean.
        """
        varying_count = 0
        if group_count * LANES > _WIDE_FEATURE_COUNT:
            for group in range(group_count):
                pooled = self.merge_classes(slot, group)
                varying_count += count_true(pooled.maximum > pooled.minimum)
        excess = max(0, varying_count - _WIDE_FEATURE_COUNT)
        totals = self.totals[slot]
        scalars = totals[2 * self.n_classes :]
        slot_weight = sum_of(totals[: self.n_classes])
        pseudo_weight = _PSEUDO_ROWS_PER_FEATURE * excess * slot_weight / max(1.0, scalars[_ROW_COUNT])
        scalars[_PSEUDO_WEIGHT] = pseudo_weight
        scalars[_BIAS_SCALE] = excess / max(1, varying_count) / (pseudo_weight + _POOLED_VARIANCE_WEIGHT)
