"""The random radial basis function (RBF) generator."""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema
from skewstream.fast.jit import kernel
from skewstream.streams.generators.base import (
    MAX_MODEL_CELLS,
    Generator,
    ModelSeed,
    NClasses,
    NFeatures,
    create_schema,
)
from skewstream.streams.generators.draws import GuideTable, RngState, draw_item, draw_uniforms
from skewstream.streams.generators.java_random import JavaRandom
from skewstream.streams.generators.rejection import ConditionalSampler


class Centroids(NamedTuple):
    centres: Floats
    labels: Ints
    spreads: Floats
    weights: Floats


class RandomRbf(Generator):
    """Clusters of points around random centroids, each of which belongs to one class."""

    paper = "Bifet, Holmes, Pfahringer, Kirkby & Gavaldà (2009)"
    model_seed: ModelSeed = 1
    n_features: NFeatures = 10
    n_classes: NClasses = 2
    n_centroids: Annotated[int, Field(ge=1, le=100_000, description="Number of centroids.")] = 50

    def validate(self) -> None:
        if self.n_centroids * self.n_features > MAX_MODEL_CELLS:
            raise ValueError(f"n_centroids * n_features must be at most {MAX_MODEL_CELLS:,}.")
        super().validate()

    @property
    def schema(self) -> Schema:
        return create_schema(self.n_features, self.n_classes)

    @property
    def centroids(self) -> Centroids:
        return _draw_centroids(self.model_seed, self.n_features, self.n_classes, self.n_centroids)

    def get_class_weights(self) -> Floats:
        return np.bincount(self.centroids.labels, self.centroids.weights, self.n_classes).astype(np.float64)

    def create_sampler(self) -> ConditionalSampler:
        centres, labels, spreads, weights = self.centroids
        class_table = GuideTable.from_weights(weights, labels)
        centroid_rng = self.create_rng("centroids")
        direction_rng = self.create_rng()
        distance_rng = np.random.default_rng(self.create_rng("distances"))

        def sample_rows(y: Ints) -> Floats:
            X = draw_uniforms(direction_rng, len(y), self.n_features)
            _sample_around_centroids(
                centroid_rng, class_table, centres, spreads, distance_rng.standard_normal(len(y)), X, y
            )
            return X

        return sample_rows


@lru_cache(maxsize=64)
def _draw_centroids(model_seed: int, n_features: int, n_classes: int, n_centroids: int) -> Centroids:
    rng = JavaRandom(model_seed)
    centroids = [
        (
            [rng.draw_uniform() for _ in range(n_features)],
            rng.draw_integer(n_classes),
            rng.draw_uniform(),
            rng.draw_uniform(),
        )
        for _ in range(n_centroids)
    ]
    return Centroids(*map(np.array, zip(*centroids, strict=True)))


@kernel
def _sample_around_centroids(
    rng: RngState,
    class_table: GuideTable,
    centres: Floats,
    spreads: Floats,
    distances: Floats,
    X: Floats,
    y: Ints,
) -> None:
    """Replace each uniform row of `X` with a point in that direction from a centroid of class `y[i]`."""
    for i in range(len(y)):
        centroid = draw_item(rng, class_table, y[i])
        squared_norm = 0.0
        for j in range(X.shape[1]):
            squared_norm += (X[i, j] - 0.5) ** 2
        scale = spreads[centroid] * distances[i] / math.sqrt(squared_norm)
        for j in range(X.shape[1]):
            X[i, j] = centres[centroid, j] + scale * (X[i, j] - 0.5)
