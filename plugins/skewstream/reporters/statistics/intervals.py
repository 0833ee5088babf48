"""Confidence intervals."""

from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from platform_core import Floats, Ints
from skewstream.reporters.text_format import format_count_range


class Interval(NamedTuple):
    """Estimates and their confidence limits, as arrays of one shape. Unknown limits are NaN."""

    estimate: Floats
    low: Floats
    high: Floats

    def negate(self) -> Interval:
        return Interval(-self.estimate, -self.high, -self.low)


def compute_median_interval(samples: Floats, level: float) -> Interval:
    """Return the median of each column of `samples`, ignoring NaN, with its confidence interval at `level`.

    The limits are order statistics, which hold for any distribution. If a column has too few values for
    that, they are median ± t·√(π/2)·s/√n: Student's interval, widened by the ratio of the median's standard
    error to the mean's under normality. A column with one value has no limits.
    """
    from scipy.stats import binom, t

    interval = Interval(*np.full((3, samples.shape[1]), np.nan))
    sizes = (~np.isnan(samples)).sum(axis=0)
    for size in np.unique(sizes[sizes > 0]):
        columns = sizes == size
        values = np.sort(samples[:, columns], axis=0)[:size]
        median = np.median(values, axis=0)
        interval.estimate[columns] = median
        if size >= find_distribution_free_size(level):
            index = (binom.cdf(np.arange(size), size, 0.5) <= (1 - level) / 2).sum() - 1
            interval.low[columns] = values[index]
            interval.high[columns] = values[size - 1 - index]
        elif size > 1:
            radius = t.isf((1 - level) / 2, size - 1) * values.std(axis=0, ddof=1) * np.sqrt(np.pi / 2 / size)
            interval.low[columns] = median - radius
            interval.high[columns] = median + radius
    return interval


@cache
def find_distribution_free_size(level: float) -> int:
    """Return the smallest sample size whose range contains the true median with probability `level`."""
    return next(size for size in count(2) if 0.5**size < (1 - level) / 2)


def sum_intervals(interval: Interval) -> Interval:
    """Return the interval of the sum of independent estimates along the first axis.

    This is the method of variance estimates recovery: the distances to each limit add in quadrature.
    """
    total = interval.estimate.sum(axis=0)
    return Interval(
        total,
        total - np.linalg.norm(interval.estimate - interval.low, axis=0),
        total + np.linalg.norm(interval.high - interval.estimate, axis=0),
    )


def average_intervals(interval: Interval) -> Interval:
    """Return the interval of the mean of independent estimates along the first axis."""
    return Interval(*np.array(sum_intervals(interval)) / len(interval.estimate))


def describe_intervals(level: float, seed_counts: Iterable[int]) -> str:
    """Return a note that states how the intervals of medians over `seed_counts` seeds are computed."""
    counts = set(seed_counts) - {0}
    if counts <= {1}:
        return "There are no confidence intervals: they need 2 seeds or more, and each score has 1."
    min_size = find_distribution_free_size(level)
    methods = []
    if max(counts) >= min_size:
        methods.append("from order statistics")
    if any(1 < seed_count < min_size for seed_count in counts):
        methods.append(f"from Student's t, assuming normal scores, as order statistics need {min_size} seeds")
    seeds = format_count_range(counts, "seed")
    return (
        f"Intervals are {100 * level:g}% confidence intervals of the median over {seeds}, "
        f"{' or, with fewer seeds, '.join(methods)}.{' A score of 1 seed has none.' * (1 in counts)}"
    )


def compute_count_bounds(counts: Ints) -> tuple[Floats, Floats]:
    """Return bounds three standard deviations below and above each of the Poisson `counts`.

    The square root of a Poisson count has a standard deviation of about 0.5, whatever its mean.
    """
    roots = np.sqrt(counts)
    return np.maximum(0, roots - 1.5) ** 2, (roots + 1.5) ** 2
