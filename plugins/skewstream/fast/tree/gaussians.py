"""Running normal distributions of numeric features (Pfahringer, Holmes & Kirkby 2008)."""

import math
from typing import Self

import numpy as np

from skewstream.fast.lanes import (
    Lanes,
    compute_normal_cdf,
    log,
    maximum,
    minimum,
    repeat_lanes,
    splat,
    sqrt,
    where,
)
from skewstream.fast.structs import Record, inlined

_POINT_MASS_PRECISION = 1e300
"""The precision of a constant feature, whose likelihood is 1 at the mean and 0 elsewhere."""
MIN_VARIANCE = 1e-280
"""The reciprocal of a smaller variance could overflow."""


class VariancePrior(Record):
    """The prior that a leaf's classes share for eight features. Both terms scale with the feature's unit."""

    pseudo_squares: Lanes
    """Added to each class's sum of squares. ∞ for a feature that is constant, which is then ignored."""
    floor: Lanes
    """Added to each class's variance."""


class Gaussians(Record):
    """The distributions of eight features within one class. A NaN input leaves its lane unchanged."""

    mean: Lanes
    precision: Lanes
    """1 / (2σ²)"""
    log_peak_density: Lanes
    """The log density at the mean; -∞ before the first value."""
    weight: Lanes
    squared_deviations: Lanes
    minimum: Lanes
    maximum: Lanes

    def clear_moments(self) -> None:
        self.mean = splat(0.0)
        self.precision = splat(0.0)
        self.weight = splat(0.0)
        self.squared_deviations = splat(0.0)
        self.log_peak_density = splat(-np.inf)
        self.maximum = splat(-np.inf)
        self.minimum = splat(np.inf)

    @inlined
    def copy_repeated(self, other: Self, width: int) -> None:
        """Fill the fields that split search needs by repeating the first `width` lanes of `other`."""
        self.mean = repeat_lanes(other.mean, width)
        self.squared_deviations = repeat_lanes(other.squared_deviations, width)
        self.precision = repeat_lanes(other.compute_sample_precision(), width)
        self.minimum = repeat_lanes(other.minimum, width)
        self.maximum = repeat_lanes(other.maximum, width)
        self.weight = repeat_lanes(other.weight, width)

    @inlined
    def add(self, values: Lanes, weight: float) -> None:
        """Update the moments and the range. Call one of the `fit_` methods afterwards."""
        is_present = values == values
        total_weight = self.weight + where(is_present, weight, 0.0)
        offset = values - self.mean
        share = weight / total_weight
        mean = where(is_present, self.mean + offset * share, self.mean)
        squares = where(
            is_present,
            self.squared_deviations + offset * offset * (self.weight * share),
            self.squared_deviations,
        )
        self.weight = total_weight
        self.mean = mean
        self.squared_deviations = squares
        self.minimum = minimum(self.minimum, values)
        self.maximum = maximum(self.maximum, values)

    @inlined
    def merge_moments(self, other: Self) -> None:
        """Merge in the moments and range of `other`. `squared_deviations` stays a within-group sum."""
        self.weight += other.weight
        self.mean += where(other.weight > 0.0, (other.mean - self.mean) * (other.weight / self.weight), 0.0)
        self.squared_deviations += other.squared_deviations
        self.minimum = minimum(self.minimum, other.minimum)
        self.maximum = maximum(self.maximum, other.maximum)

    @inlined
    def compute_sample_precision(self) -> Lanes:
        has_spread = (self.weight > 1.0) & (self.squared_deviations > MIN_VARIANCE)
        return where(has_spread, 0.5 * (self.weight - 1.0) / self.squared_deviations, _POINT_MASS_PRECISION)

    @inlined
    def fit_sample_density(self) -> None:
        """Use the sample variance, as the survey's code does. A zero variance then rules the class out."""
        precision = self.compute_sample_precision()
        log_peak_density = 0.5 * log(precision) - 0.5 * math.log(math.pi)
        self.precision = precision
        self.log_peak_density = where(
            precision < _POINT_MASS_PRECISION, log_peak_density, where(self.weight > 0.0, 0.0, -np.inf)
        )

    @inlined
    def fit_smoothed_density(self, prior: VariancePrior, pseudo_weight: float, bias_scale: float) -> None:
        """Use the variance under `prior`, whose `pseudo_squares` count as `pseudo_weight` rows.

        `bias_scale` times `pseudo_squares` is the expected squared error of the mean, which is compensated.
        `log_peak_density` omits a constant that all classes share.
        """
        weight = maximum(splat(1.0), self.weight) + pseudo_weight
        precision = 0.5 * weight / (self.squared_deviations + prior.pseudo_squares + prior.floor * weight)
        self.precision = precision
        bias = where(self.weight > 0.0, precision * prior.pseudo_squares * bias_scale, 0.0)
        self.log_peak_density = where(precision > 0.0, 0.5 * log(precision) + bias, 0.0)

    @inlined
    def add_log_density(self, sums: Lanes, values: Lanes) -> Lanes:
        offset = values - self.mean
        return where(values == values, sums + self.log_peak_density - offset * offset * self.precision, sums)

    @inlined
    def compute_deviation(self) -> Lanes:
        """Return the sample standard deviation."""
        precision = self.compute_sample_precision()
        return where(precision < _POINT_MASS_PRECISION, sqrt(0.5 / precision), 0.0)

    @inlined
    def compute_two_point_share(self) -> Lanes:
        """Return the fraction of the weight at `minimum` if every value is `minimum` or `maximum`, else NaN.

        Only then does the variance reach the bound of Bhatia & Davis (2000).
        """
        upper_gap = self.maximum - self.mean
        is_two_point = self.squared_deviations > (1 - 1e-4) * self.weight * upper_gap * (
            self.mean - self.minimum
        )
        return where(is_two_point, upper_gap / (self.maximum - self.minimum), np.nan)

    @inlined
    def compute_inverse_deviation(self) -> Lanes:
        """Return 1 / σ."""
        return sqrt(2.0 * self.precision)

    @inlined
    def estimate_weight_below(self, thresholds: Lanes, inverse_deviation: Lanes, exact_share: Lanes) -> Lanes:
        """Return the weight at or below `thresholds`. `exact_share`, unless NaN, replaces the normal CDF."""
        share = compute_normal_cdf((thresholds - self.mean) * inverse_deviation)
        share = where(self.precision < _POINT_MASS_PRECISION, share, where(thresholds <= self.mean, 1.0, 0.0))
        share = where(exact_share == exact_share, exact_share, share)
        share = where(thresholds >= self.maximum, 1.0, share)
        return where(thresholds < self.minimum, 0.0, self.weight * share)
