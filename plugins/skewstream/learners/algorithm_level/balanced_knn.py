"""k-nearest neighbours with a sliding window for each class."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Capabilities, Floats, Ints, Schema
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.linear import Encoder
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix
from skewstream.fast.votes import fill
from skewstream.learners.wrapping import ClassWindow

_MEAN_SQUARED_DISTANCE = 2.0
"""The mean squared distance between two standardised values, or two different one-hot codes."""


class BalancedKnnModel(Model):
    """The state of `BalancedKnn`. It scans linearly: the windows are small and must share one scale."""

    encoder: Encoder
    columns: Matrix
    """One row per feature, which holds a ring buffer of `window` values for each class."""
    class_counts: Ints
    window: int
    distances: Floats
    nearest: Floats
    """The `k` smallest squared distances, in ascending order."""

    def __init__(self, settings: BalancedKnn, schema: Schema) -> None:
        super().__init__(schema)
        self.encoder = Encoder(schema, True, detects_binary=True)
        self.window = settings.window
        self.distances = np.zeros(schema.n_classes * settings.window)
        self.nearest = np.zeros(settings.k)
        self.columns = np.zeros((schema.n_features, len(self.distances)))
        self.class_counts = np.zeros(schema.n_classes, np.int64)

    def _predict(self, x: Row) -> None:
        fill(self.nearest, np.inf)
        self._compute_distances(x.values)
        for c in range(len(self.votes)):
            self._update_nearest(self._get_class_distances(c))
        for c in range(len(self.votes)):
            distances = self._get_class_distances(c)
            neighbour_count = 0
            for index in range(len(distances)):
                neighbour_count += distances[index] <= self.nearest[-1]
            self.votes[c] = neighbour_count / max(1, len(distances))

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.encoder.learn(x.values)
        for j in range(len(x.values)):
            self.columns[j, y * self.window + self.class_counts[y] % self.window] = x.values[j]
        self.class_counts[y] += 1

    def _compute_distances(self, values: Floats) -> None:
        """Fill `distances` with the squared distance from `values` to each stored instance."""
        distances = self.distances
        encoder = self.encoder
        fill(distances, 0.0)
        for j in range(len(values)):
            column = self.columns[j]
            value = values[j]
            scale = encoder.compute_scale(j) ** -2.0 if encoder.squared_deviations[j] > 0 else 0.0
            limit = np.inf
            if encoder.cardinalities[j]:
                scale = _MEAN_SQUARED_DISTANCE
                limit = _MEAN_SQUARED_DISTANCE
            for index in range(len(distances)):
                squared_difference = (column[index] - value) * (column[index] - value) * scale
                distances[index] += (
                    min(squared_difference, limit)
                    if squared_difference == squared_difference
                    else _MEAN_SQUARED_DISTANCE
                )

    def _get_class_distances(self, c: int) -> Floats:
        return self.distances[c * self.window : c * self.window + min(self.window, self.class_counts[c])]

    def _update_nearest(self, distances: Floats) -> None:
        """Merge `distances` into `nearest` by insertion."""
        nearest = self.nearest
        last = len(self.nearest) - 1
        for distance in distances:
            if distance < nearest[last]:
                index = last
                while index and nearest[index - 1] > distance:
                    nearest[index] = nearest[index - 1]
                    index -= 1
                nearest[index] = distance


class BalancedKnn(CompiledLearner):
    """A reconstruction of kNN with per-class windows, so that the majority evicts no minority instance.

    A neighbour's vote weight is 1 divided by the number of stored instances of its class. Features are
    standardised.
    """

    family = "algorithm level: nearest neighbours"
    paper = "Vaquet & Hammer (2020)"
    capabilities = Capabilities(weights=False)

    k: Annotated[
        int,
        Field(
            ge=1,
            le=1000,
            description="The number of neighbours that vote. Instances tied with the k-th also vote.",
        ),
    ] = 5
    window: ClassWindow = 200

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return BalancedKnnModel(self, schema)
