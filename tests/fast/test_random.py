"""Random draws against Java's sequence and scipy's distributions."""

import numpy as np
import pytest
from scipy import stats

from platform_core import Floats
from skewstream.fast import Poisson, Pool, Random, Struct
from skewstream.fast.structs import entry, get_compiled_method


class Sampler(Struct):
    poisson: Poisson

    def __init__(self):
        self.poisson = Poisson(np.random.default_rng(0))

    @entry
    def draw_counts(self, rates: Floats) -> None:
        for i in range(len(rates)):
            rates[i] = self.poisson.draw(rates[i])

    @entry
    def draw_betas(self, out: Floats, a: float, b: float) -> None:
        for i in range(len(out)):
            out[i] = self.poisson.random.draw_beta(a, b)


@pytest.fixture
def seeded_random():
    random = Pool(Random, 1)[0]
    random.seed(1)
    with np.errstate(over="ignore"):
        yield random


def test_uniform_matches_java(seeded_random: Random):
    assert seeded_random.draw_uniform() == 0.7308781907032909


def test_integers_match_java(seeded_random: Random):
    assert [seeded_random.draw_integer(10) for _ in range(8)] == [5, 8, 7, 3, 4, 4, 4, 6]


def test_poisson_draws_invert_the_distribution_function(seeded_random: Random):
    poisson = Poisson(None)
    assert [poisson.draw_with(seeded_random, 1.0) for _ in range(8)] == [1, 1, 0, 0, 3, 0, 3, 3]


@pytest.mark.parametrize("rates", [(0.05,), (6,), (0.4, 33), (99,)])
def test_poisson_draws_match_the_distribution_when_rates_alternate(rates):
    draws = np.tile(np.array(rates, float), 50_000)
    get_compiled_method(Sampler, "draw_counts")(Sampler(), draws)
    for offset, rate in enumerate(rates):
        observed = np.bincount(draws[offset :: len(rates)].astype(int)).cumsum() / 50_000
        assert abs(observed - stats.poisson.cdf(np.arange(len(observed)), rate)).max() < 0.008


def test_poisson_draws_at_extreme_rates():
    draws = np.array([0, -1, np.nan, np.inf, *[400] * 5000], float)
    get_compiled_method(Sampler, "draw_counts")(Sampler(), draws)
    assert draws[:3].tolist() == [0, 0, 0]
    assert 2**30 < draws[3] < 2**32
    assert (draws[4:].mean(), draws[4:].std()) == pytest.approx((400, 20), abs=1.5)


@pytest.mark.parametrize(("a", "b"), [(0.3, 0.6), (2, 5), (80, 1)])
def test_beta_draws_match_the_distribution(a, b):
    draws = np.empty(20_000)
    get_compiled_method(Sampler, "draw_betas")(Sampler(), draws, a, b)
    assert stats.kstest(draws, stats.beta(a, b).cdf).statistic < 0.012
