"""Random number generators whose state is a few numbers, stored and pickled with the model."""

import math
from typing import Annotated

import numpy as np

from platform_core import Floats
from skewstream.fast.lanes import LANES, count_true, load
from skewstream.fast.structs import Bools, Fixed, Record, Struct, inlined

_MULTIPLIER = 25214903917
_MODULUS = 2**48
_MIN_NORMAL_RATE = 100
"""The rate from which a Poisson draw uses the normal approximation."""
_MAX_TERMS = 192
"""At lower rates, the probability of a count this high is below floating-point precision."""


def draw_seed(rng: np.random.Generator) -> int:
    """Return a seed for `Random.seed`, drawn from `rng`."""
    return int(rng.integers(_MODULUS))


class Random(Record):
    """The 48-bit linear congruential generator of `java.util.Random`.

    Some published results depend on its sequence from a fixed seed. As a `Record`, it needs no constructor:
    annotate a field with it, and call `seed` before the first draw.
    """

    state: int
    spare_normal: float

    def seed(self, seed: int) -> None:
        """Initialise the state from the integer `seed`."""
        self.state = (seed ^ _MULTIPLIER) & (_MODULUS - 1)
        self.spare_normal = 0.0

    @inlined
    def draw_bits(self, n_bits: int) -> int:
        """Return an integer of `n_bits` random bits, at most 48."""
        self.state = (self.state * _MULTIPLIER + 11) & (_MODULUS - 1)
        return self.state >> (48 - n_bits)

    @inlined
    def draw_uniform(self) -> float:
        """Return a uniform variate in [0, 1)."""
        return ((self.draw_bits(26) << 27) + self.draw_bits(27)) * 2.0**-53

    def draw_integer(self, n: int) -> int:
        """Return a random integer from 0 to `n - 1`."""
        if n & (n - 1) == 0:
            return (n * self.draw_bits(31)) >> 31
        return self.draw_bits(31) % n

    def draw_normal(self) -> float:
        """Return a standard normal variate, by Marsaglia's polar method, which generates two at a time."""
        spare = self.spare_normal
        self.spare_normal = 0.0
        square = 0.0
        if spare:
            return spare
        while not 0 < square < 1:
            a = 2 * self.draw_uniform() - 1
            b = 2 * self.draw_uniform() - 1
            square = a * a + b * b
        scale = math.sqrt(-2 * math.log(square) / square)
        self.spare_normal = b * scale
        return a * scale

    def draw_beta(self, a: float, b: float) -> float:
        """Return a beta variate with the shape parameters `a` and `b`.

        A gamma variate with a shape below 1 could underflow, so its small factor is kept as a logarithm.
        """
        log_factor = (math.log(1 - self.draw_uniform()) / b if b < 1 else 0.0) - (
            math.log(1 - self.draw_uniform()) / a if a < 1 else 0.0
        )
        odds = self._draw_gamma(b + (b < 1)) / self._draw_gamma(a + (a < 1))
        return float(1 / (1 + (odds * np.exp(log_factor) if log_factor else odds)))

    @inlined
    def _draw_gamma(self, shape: float) -> float:
        """Return a gamma variate for a `shape` of at least 1 (Marsaglia & Tsang 2000)."""
        d = shape - 1 / 3
        while True:
            z = self.draw_normal()
            u = 1 - self.draw_uniform()
            cube = (1 + z / math.sqrt(9 * d)) ** 3
            if u < 1 - 0.0331 * z**4 or (
                cube > 0 and math.log(u) < z * z / 2 + d - d * cube + d * math.log(cube)
            ):
                return d * cube

    def choose_subset(self, mask: Bools, size: int) -> int:
        """Set `size` random items of `mask` to True and the rest to False. Return the last index drawn."""
        item = 0
        for index in range(len(mask)):
            mask[index] = False
        while size > 0:
            item = self.draw_integer(len(mask))
            size -= not mask[item]
            mask[item] = True
        return item


class Poisson(Struct):
    """A Poisson sampler that caches the CDF of the latest rate, so repeated rates are fast.

    Args:
        rng: The source of the seed, or None if only `draw_with` is used.
    """

    random: Random
    rate: float
    n_terms: int
    """The number of items of `cumulative` that are filled."""
    next_term: float
    """The probability of the count `n_terms`."""
    cumulative_probability: float
    """The probability of a count below `n_terms`."""
    cumulative: Annotated[Floats, Fixed(_MAX_TERMS)]

    def __init__(self, rng: np.random.Generator | None) -> None:
        self.random.seed(draw_seed(rng) if rng else 0)
        self.rate = np.nan

    @inlined
    def draw(self, rate: float) -> int:
        """Return a Poisson variate with mean `rate`, or 0 unless `rate` is positive."""
        return self.draw_with(self.random, rate)

    @inlined
    def draw_with(self, random: Random, rate: float) -> int:
        """Return a Poisson variate from an external generator.

        Args:
            random: The generator to draw from.
            rate: The mean. From 100 on, the normal approximation is used.
        """
        if not 0 < rate < _MIN_NORMAL_RATE:
            return self._draw_at_extreme_rate(random, rate)
        quantile = random.draw_uniform()
        if quantile < 1 - rate and rate != self.rate:  # 1 - rate < exp(-rate), the probability of 0
            return 0
        if rate != self.rate:
            return self._draw_at_new_rate(rate, quantile)
        while self.cumulative_probability <= quantile and self.n_terms < _MAX_TERMS:
            self._extend_table()
        result = 0
        for first in range(0, self.n_terms, LANES):
            result += count_true(load(self.cumulative, first) <= quantile)
        return result

    @inlined
    def _draw_at_new_rate(self, rate: float, quantile: float) -> int:
        """Invert the CDF at `quantile` without filling the table, since in boosting no rate repeats."""
        term = math.exp(-rate)
        cumulative_probability = term
        self.rate = rate
        self.n_terms = 0
        self.cumulative_probability = 0.0
        self.next_term = term
        result = 0
        while cumulative_probability <= quantile and result < _MAX_TERMS:
            result += 1
            term *= rate / result
            cumulative_probability += term
        return result

    def _extend_table(self) -> None:
        term = self.next_term
        cumulative_probability = self.cumulative_probability
        first = self.n_terms
        for k in range(first, first + LANES):
            cumulative_probability += term
            self.cumulative[k] = cumulative_probability
            term *= self.rate / (k + 1)
        self.next_term = term
        self.cumulative_probability = cumulative_probability
        self.n_terms = first + LANES

    def _draw_at_extreme_rate(self, random: Random, rate: float) -> int:
        if not rate > 0:
            return 0
        rate = min(rate, 2.0**31)
        return max(0, int(rate + math.sqrt(rate) * random.draw_normal()))
