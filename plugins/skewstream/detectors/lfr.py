"""Linear Four Rates, a drift detector on the rates of the confusion matrix (Wang & Abraham 2015)."""

import math
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix
from skewstream.fast.votes import fill
from skewstream.fast.watcher import DRIFT, STABLE, WARNING, CompiledDetector, Watcher

_GRID_SIZE = 2048
_LOW_DRIFT, _LOW_WARNING, _HIGH_WARNING, _HIGH_DRIFT = range(4)

_TAIL_RATES = np.geomspace(1e-6, 0.04, 48)
RATES = np.r_[_TAIL_RATES, np.linspace(0.05, 0.95, 91), 1 - _TAIL_RATES[::-1]]
"""The rates at which bounds are tabulated. They are spaced logarithmically near 0 and 1, where a majority
class's rates lie and the bounds depend on the logarithm of the distance to 0 or 1."""


@lru_cache(maxsize=8)
def compute_bound_table(decay: float, warning_level: float, drift_level: float) -> Floats:
    """Return the paper's bound table: four quantiles of the test statistic per time step and rate.

    The statistic starts at 0.5 and is an exponential moving average, with factor `decay`, of Bernoulli
    outcomes. The paper estimates its distribution by Monte Carlo simulation; here the distribution function
    is propagated on a grid, until the weight of the initial value is below the grid's resolution.
    """
    rates = RATES[: len(RATES) // 2 + 1, None]  # the upper half is the mirror image
    grid = np.linspace(0, 1, _GRID_SIZE + 1)
    levels = np.array([drift_level, warning_level, 1 - warning_level, 1 - drift_level])
    cdf = np.tile((grid >= 0.5).astype(float), (len(rates), 1))
    table = []

    def interpolate_cdf(points: Floats) -> Any:
        position = np.clip(points * _GRID_SIZE, -1, _GRID_SIZE)
        left = np.floor(position).astype(int)
        padded = np.pad(cdf, ((0, 0), (1, 1)), constant_values=(0, 1))
        return padded[:, left + 1] * (left + 1 - position) + padded[:, left + 2] * (position - left)

    for _ in range(math.ceil(math.log(0.2 / _GRID_SIZE, decay))):
        cdf = (1 - rates) * interpolate_cdf(grid / decay) + rates * interpolate_cdf(
            (grid - (1 - decay)) / decay
        )
        table.append([row.searchsorted(levels) / _GRID_SIZE for row in cdf])
    margin = np.array([-1, -1, 1, 1]) / _GRID_SIZE  # rounding to the grid must not cause a signal
    lower_half = np.array(table) + margin
    return np.concatenate([lower_half, 1 - lower_half[:, -2::-1, ::-1]], axis=1).reshape(-1, 4)


class FourRatesWatcher(Watcher):
    """The compiled state of `Lfr`. Rates 0 and 1 are TNR and TPR, and rates 2 and 3 are NPV and PPV."""

    decay: float
    burn_in: int
    bounds: Matrix
    rate_edges: Floats
    """The midpoints between the rates that `bounds` tabulates."""
    instances_since_reset: int
    trials: Floats
    successes: Floats
    statistics: Floats

    def __init__(self, config: Lfr) -> None:
        self.decay = config.decay
        self.burn_in = config.burn_in
        self.bounds = compute_bound_table(config.decay, config.warning_level, config.drift_level)
        self.rate_edges = (RATES[:-1] + RATES[1:]) / 2
        self.trials = np.zeros(4)
        self.successes = np.zeros(4)
        self.statistics = np.zeros(4)
        self._reset()

    def _update(self, error: float, model: Model, x: Row, y: int) -> int:
        actual = int(y == 1)
        predicted = int(model.predict(x) == 1)
        for rate in (actual, 2 + predicted):
            self.trials[rate] += 1
            self.successes[rate] += actual == predicted
            self.statistics[rate] = self.decay * self.statistics[rate] + (1 - self.decay) * (
                actual == predicted
            )
        self.instances_since_reset += 1
        signal = STABLE
        if self.instances_since_reset > self.burn_in:
            for rate in range(4):
                signal = max(signal, self._test_rate(rate))
        if signal == DRIFT:
            self._reset()
        return signal

    def _test_rate(self, rate: int) -> int:
        """Return the signal from comparing the statistic of `rate` with its warning and drift bounds."""
        if not self.trials[rate]:
            return STABLE
        estimate = (self.successes[rate] + 1) / (self.trials[rate] + 2)
        rate_count = len(self.rate_edges) + 1
        step = min(len(self.bounds) // rate_count, int(self.trials[rate])) - 1
        limits = self.bounds[step * rate_count + np.searchsorted(self.rate_edges, estimate)]
        statistic = self.statistics[rate]
        if not limits[_LOW_DRIFT] <= statistic <= limits[_HIGH_DRIFT]:
            return DRIFT
        return STABLE if limits[_LOW_WARNING] <= statistic <= limits[_HIGH_WARNING] else WARNING

    def _reset(self) -> None:
        self.instances_since_reset = 0
        fill(self.trials, 0.0)
        fill(self.successes, 0.0)
        fill(self.statistics, 0.5)


class Lfr(CompiledDetector):
    """Linear Four Rates: tests the recent recall and predictive value of both classes against their means.

    With more than two classes, it tests class 1 against the rest.
    """

    family = "drift handling: explicit, skew-aware"
    paper = "Wang & Abraham (2015)"

    decay: Annotated[
        float, Field(ge=0.5, le=0.95, description="Time-decay factor η of the test statistics.")
    ] = 0.9
    warning_level: Annotated[
        float, Field(gt=0, lt=0.5, description="Significance level for a warning, per tail.")
    ] = 0.01
    drift_level: Annotated[
        float, Field(gt=0, lt=0.5, description="Significance level for drift, per tail.")
    ] = 0.0001
    burn_in: Annotated[int, Field(ge=0, description="Number of instances before the first signal.")] = 50

    def build(self, schema: Schema, rng: np.random.Generator) -> Watcher:
        return FourRatesWatcher(self)
