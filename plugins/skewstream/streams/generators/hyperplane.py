"""The rotating hyperplane generators."""

import math
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema
from skewstream.fast.jit import kernel
from skewstream.streams.generators.base import Generator, ModelSeed, NClasses, NFeatures, Noise, create_schema
from skewstream.streams.generators.draws import RngState, draw_uniform
from skewstream.streams.generators.java_random import JavaRandom
from skewstream.streams.generators.rejection import RowFiller


class Hyperplane(Generator):
    """Uniform points labelled by their side of a hyperplane, which can rotate with every draw.

    Draws that are rejected to meet `ratios` also rotate the hyperplane.
    """

    paper = "Hulten, Spencer & Domingos (2001)"
    model_seed: ModelSeed = 1
    n_features: NFeatures = 10
    n_drifting: Annotated[int, Field(ge=0, description="Number of weights that drift.")] = 2
    drift_step: Annotated[float, Field(ge=0, le=1e6, description="Change of a weight per draw.")] = 0.0
    reversal: Annotated[
        float, Field(ge=0, le=1, description="Probability per draw that a weight's drift reverses.")
    ] = 0.1
    noise: Noise = 0.05

    def validate(self) -> None:
        if self.drift_step and self.n_drifting > self.n_features:
            raise ValueError(f"n_drifting is {self.n_drifting}, but n_features is {self.n_features}.")
        super().validate()

    @property
    def schema(self) -> Schema:
        return create_schema(self.n_features)

    def create_filler(self) -> RowFiller:
        return self._create_band_filler(n_bands=0)

    def _create_band_filler(self, n_bands: int) -> RowFiller:
        model_rng = JavaRandom(self.model_seed)
        weights = np.array([model_rng.draw_uniform() for _ in range(self.n_features)])
        steps = np.full(self.n_drifting if self.drift_step else 0, self.drift_step)
        return partial(_draw_rows, self.create_rng(), weights, steps, self.reversal, self.noise, n_bands)


class HyperplaneMulticlass(Hyperplane):
    """Uniform points labelled by the band between parallel hyperplanes in which they lie.

    The outer bands are nearly empty. Noise changes class 0 to 1 and every other class to 0.
    """

    paper = "Aguiar, Krawczyk & Cano (2024)"
    n_classes: NClasses = 2

    @property
    def schema(self) -> Schema:
        return create_schema(self.n_features, self.n_classes)

    def create_filler(self) -> RowFiller:
        return self._create_band_filler(n_bands=self.n_classes)


@kernel
def _draw_rows(
    rng: RngState,
    weights: Floats,
    steps: Floats,
    reversal: float,
    noise: float,
    n_bands: int,
    X: Floats,
    y: Ints,
) -> None:
    """Fill `X` and `y`. If `n_bands` is 0, the label is the side of the hyperplane."""
    for i in range(len(y)):
        weighted_sum = 0.0
        total_weight = 0.0
        for j in range(len(weights)):
            X[i, j] = x = draw_uniform(rng)
            weighted_sum += weights[j] * x
            total_weight += weights[j]
        if n_bands:
            weighted_mean = weighted_sum / total_weight
            label = math.ceil(n_bands * weighted_mean) - 1 if 0 < weighted_mean <= 1 else 0
        else:
            label = int(weighted_sum >= total_weight / 2)
        y[i] = int(label == 0) if draw_uniform(rng) < noise else label
        for j in range(len(steps)):
            weights[j] += steps[j]
            steps[j] *= 1 - 2 * int(draw_uniform(rng) < reversal)
