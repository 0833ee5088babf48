"""Online standardisation of numeric features."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import inlined
from skewstream.learners.online_features.base import ColumnEncoder, ColumnNames
from skewstream.learners.online_features.stateful import StatefulFeatureLearner, StatefulFeatureModel


class StandardisedModel(StatefulFeatureModel):
    """The state of `Standardised`: Welford's running moments of each column."""

    column_indices: Ints
    counts: Floats
    means: Floats
    squared_deviation_sums: Floats

    def __init__(self, settings: Standardised, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings, schema, rng)
        self.column_indices = np.array(settings.select_columns(schema), np.int64)
        self.counts = np.zeros(self.new_feature_count)
        self.means = np.zeros(self.new_feature_count)
        self.squared_deviation_sums = np.zeros(self.new_feature_count)

    @inlined
    def _compute_moments(self, j: int, value: float) -> tuple[float, float]:
        """Return the mean and the sum of squared deviations that column `j` would have with `value`."""
        deviation = value - self.means[j]
        mean = self.means[j] + deviation / (self.counts[j] + 1)
        return mean, self.squared_deviation_sums[j] + deviation * (value - mean)

    def _compute_features(self, x: Row, features: Floats) -> None:
        for j in range(len(features)):
            value = x.values[self.column_indices[j]]
            mean, squared_deviation_sum = self._compute_moments(j, value)
            variance = squared_deviation_sum / (self.counts[j] + 1)
            features[j] = 0.0 if variance == 0 else (value - mean) / math.sqrt(variance)

    def _add_row(self, x: Row) -> None:
        for j in range(len(self.column_indices)):
            value = x.values[self.column_indices[j]]
            mean, squared_deviation_sum = self._compute_moments(j, value)
            if math.isfinite(squared_deviation_sum):  # neither a missing value nor an overflow
                self.counts[j] += 1
                self.means[j] = mean
                self.squared_deviation_sums[j] = squared_deviation_sum


class Standardised(ColumnEncoder, StatefulFeatureLearner):
    """Replaces numeric columns with their z-scores among the rows so far, labelled or not.

    The mean and the standard deviation include the current row. A constant column gives 0, and a missing
    value stays missing.

    Example:
        >>> from platform_core import Feature, Schema
        >>> schema = Schema((Feature("amount"), Feature("card", ("debit", "credit"))), ("ok", "fraud"))
        >>> Standardised().list_new_features(schema)
        ['amount_standardised']
    """

    column_kind = "numeric"

    columns: Annotated[ColumnNames, Field(description="The numeric columns. By default all.")] = []

    def list_new_features(self, schema: Schema) -> list[str]:
        return [f"{name}_standardised" for name in self.list_replaced_columns(schema)]

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return StandardisedModel(self, schema, rng)
