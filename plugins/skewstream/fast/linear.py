"""Input encoding and vector arithmetic for linear models and neural networks."""

import math

import numpy as np

from platform_core import Floats, Ints, Schema
from skewstream.fast.jit import inline
from skewstream.fast.lanes import LANES, load, splat, store, sum_lanes
from skewstream.fast.structs import Bools, Struct, inlined

__all__ = ["Encoder", "add_scaled", "compute_dot_product", "compute_sigmoid", "nudge", "response"]


class Encoder(Struct):
    """Encodes a row as sparse network inputs: one index and one value per feature.

    Nominal features are one-hot encoded. `encode_row` writes the result to `input_indices` and `values`.

    Args:
        schema: The stream's features and classes.
        standardises: Whether to standardise numeric features with their running mean and deviation.
        max_width: The maximum number of inputs per feature, or None. Further categories share the inputs,
            modulo `max_width`.
        detects_binary: Whether to divide a numeric feature with only two distinct values by their difference,
            so that it has the scale of a one-hot input. Use it for distances and random projections, in which
            a rare 0/1 feature divided by its standard deviation would dominate.
    """

    cardinalities: Ints
    widths: Ints
    first_inputs: Ints
    n_inputs: int
    """The length of the dense encoding."""
    standardises: bool
    counts: Floats
    means: Floats
    squared_deviations: Floats
    is_binary: Bools
    """Whether each feature has had at most two distinct values, which are in `lows` and `highs`."""
    lows: Floats
    highs: Floats
    input_indices: Ints
    values: Floats

    def __init__(
        self, schema: Schema, standardises: bool, max_width: int | None = None, detects_binary: bool = False
    ) -> None:
        self.cardinalities = schema.cardinalities
        self.standardises = standardises
        self.widths = np.clip(schema.cardinalities, 1, max_width)
        self.first_inputs = np.cumsum(self.widths) - self.widths
        self.n_inputs = int(self.widths.sum())
        self.counts = np.zeros(schema.n_features)
        self.means = np.zeros(schema.n_features)
        self.squared_deviations = np.zeros(schema.n_features)
        self.is_binary = (schema.cardinalities == 0) & detects_binary
        self.lows = np.zeros(schema.n_features)
        self.highs = np.zeros(schema.n_features)
        self.input_indices = np.zeros(schema.n_features, np.int64)
        self.values = np.zeros(schema.n_features)

    def learn(self, row: Floats) -> None:
        """Update the running statistics with the feature values in `row`, skipping missing ones."""
        for j in range(len(row)):
            if not math.isnan(row[j]):
                if self.is_binary[j]:
                    self._track_distinct_values(j, row[j])
                offset = row[j] - self.means[j]
                self.counts[j] += 1
                self.means[j] += offset / self.counts[j]
                self.squared_deviations[j] += offset * (row[j] - self.means[j])

    @inlined
    def _track_distinct_values(self, feature: int, value: float) -> None:
        if self.counts[feature] == 0:
            self.lows[feature] = value
            self.highs[feature] = value
        elif self.lows[feature] == self.highs[feature]:
            self.lows[feature] = min(self.lows[feature], value)
            self.highs[feature] = max(self.highs[feature], value)
        elif value != self.lows[feature] and value != self.highs[feature]:
            self.is_binary[feature] = False

    @inlined
    def compute_scale(self, feature: int) -> float:
        """Return the divisor that standardises the numeric `feature`, or 0 while it is constant."""
        if self.is_binary[feature]:
            return float(self.highs[feature] - self.lows[feature])
        return math.sqrt(self.squared_deviations[feature] / max(1.0, self.counts[feature]))

    def compute_total_variance(self) -> float:
        """Return the total variance of the standardised features, at least 1. A constant feature adds 0."""
        total_variance = 0.0
        for j in range(len(self.squared_deviations)):
            if self.squared_deviations[j] > 0 and self.is_binary[j]:
                total_variance += self.squared_deviations[j] / self.counts[j] / self.compute_scale(j) ** 2
            elif self.squared_deviations[j] > 0:
                total_variance += 1.0
        return max(1.0, total_variance)

    def encode_row(self, row: Floats) -> None:
        """Encode `row`. A missing number becomes the running mean, and a missing category sets no input."""
        for j in range(len(row)):
            is_missing = math.isnan(row[j])
            self.input_indices[j] = self.first_inputs[j]
            if self.cardinalities[j]:
                self.values[j] = 0.0 if is_missing else 1.0
                category = 0 if is_missing else int(row[j])
                self.input_indices[j] += category if category < self.widths[j] else category % self.widths[j]
            else:
                self.values[j] = self.means[j] if is_missing else row[j]
                if self.standardises:
                    scale = self.compute_scale(j)
                    self.values[j] = (self.values[j] - self.means[j]) / scale if scale else 0.0


@inline
def response(weights: Floats, encoder: Encoder) -> float:
    """Return a linear function of the encoded row.

    Args:
        weights: One weight per input, followed by the bias.
        encoder: The encoder that holds the row.
    """
    weighted_sum = float(weights[encoder.n_inputs])
    for j in range(len(encoder.values)):
        weighted_sum += weights[encoder.input_indices[j]] * encoder.values[j]
    return weighted_sum


@inline
def nudge(weights: Floats, encoder: Encoder, step: float) -> None:
    """Add a multiple of the encoded row to the weights of a linear model.

    Args:
        weights: One weight per input, followed by the bias. Updated in place.
        encoder: The encoder that holds the row.
        step: The multiplier, which is also added to the bias.
    """
    weights[encoder.n_inputs] += step
    for j in range(len(encoder.values)):
        weights[encoder.input_indices[j]] += step * encoder.values[j]


@inline
def compute_sigmoid(value: float) -> float:
    """Return the logistic function of `value`, without overflow."""
    return 1 / (1 + math.exp(min(700.0, -value)))


@inline
def compute_dot_product(a: Floats, b: Floats) -> float:
    """Return the dot product of `a` and `b`, whose length must be a multiple of `LANES`."""
    products = splat(0.0)
    for start in range(0, len(a), LANES):
        products += load(a, start) * load(b, start)
    return sum_lanes(products)


@inline
def add_scaled(target: Floats, source: Floats, factor: float) -> None:
    """Add `factor` times `source` to `target`, whose length must be a multiple of `LANES`."""
    for start in range(0, len(target), LANES):
        store(target, start, load(target, start) + load(source, start) * factor)
