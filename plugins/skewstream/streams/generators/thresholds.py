"""Binary generators whose decision boundary is a line or a sine curve in two features."""

import math
from typing import Annotated

from pydantic import Field

from platform_core import Feature, Floats, Ints, Schema
from skewstream.fast.jit import kernel
from skewstream.streams.generators.base import Noise, RuleGenerator, create_index_names, create_schema
from skewstream.streams.generators.draws import RngState, draw_integer, draw_uniform
from skewstream.streams.generators.rejection import RowFiller

_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(8)))


class SeaGenerator(RuleGenerator):
    """Three numeric features, labelled by whether the sum of the first two exceeds a threshold."""

    name = "sea"
    paper = "Street & Kim (2001)"
    function: Annotated[int, Field(ge=1, le=4, description="The threshold: 8, 9, 7 or 9.5.")] = 1
    noise: Noise = 0.1

    @property
    def schema(self) -> Schema:
        return create_schema(3)

    def draw_rows(self, rng: RngState, X: Floats, y: Ints) -> None:
        _draw_sea(rng, (8.0, 9.0, 7.0, 9.5)[self.function - 1], X, y)

    def create_filler(self) -> RowFiller:
        fill_noise_free = super().create_filler()
        rng = self.create_rng("noise")

        def fill_rows(X: Floats, y: Ints) -> None:
            fill_noise_free(X, y)
            _flip_labels(rng, self.noise, y)

        return fill_rows


class Sine(RuleGenerator):
    """Points in the unit square, labelled by their side of a sine curve."""

    paper = "Gama, Medas, Castillo & Rodrigues (2004)"
    function: Annotated[
        int, Field(ge=1, le=4, description="1: sin(x1). 3: a higher frequency. 2 and 4 invert their labels.")
    ] = 1
    irrelevant: Annotated[bool, Field(description="Add two features that carry no information.")] = True

    @property
    def schema(self) -> Schema:
        return create_schema(4 if self.irrelevant else 2)

    def draw_rows(self, rng: RngState, X: Floats, y: Ints) -> None:
        _draw_sine(rng, self.function, X, y)


class Mixed(RuleGenerator):
    """Two Boolean and two numeric features, labelled by the majority vote of three conditions."""

    paper = "Gama, Medas, Castillo & Rodrigues (2004)"
    function: Annotated[int, Field(ge=1, le=2, description="Function 2 inverts the labels of 1.")] = 1

    @property
    def schema(self) -> Schema:
        binary = create_index_names(2)
        return Schema((Feature("v", binary), Feature("w", binary), Feature("x"), Feature("y")), binary)

    def draw_rows(self, rng: RngState, X: Floats, y: Ints) -> None:
        _draw_mixed(rng, self.function == 2, X, y)


@kernel
def _draw_sea(rng: RngState, threshold: float, X: Floats, y: Ints) -> None:
    for i in range(len(y)):
        for j in range(3):
            X[i, j] = 10 * draw_uniform(rng)
        y[i] = X[i, 0] + X[i, 1] > threshold


@kernel
def _flip_labels(rng: RngState, probability: float, y: Ints) -> None:
    for i in range(len(y)):
        y[i] ^= draw_uniform(rng) < probability


@kernel
def _draw_sine(rng: RngState, function: int, X: Floats, y: Ints) -> None:
    for i in range(len(y)):
        for j in range(X.shape[1]):
            X[i, j] = draw_uniform(rng)
        boundary = _compute_sine(X[i, 0]) if function <= 2 else _compute_wave(X[i, 0])
        y[i] = (X[i, 1] < boundary) == (function % 2 == 0)


@kernel
def _draw_mixed(rng: RngState, is_inverted: bool, X: Floats, y: Ints) -> None:
    for i in range(len(y)):
        v = draw_integer(rng, 2)
        w = draw_integer(rng, 2)
        X[i, 0] = v
        X[i, 1] = w
        X[i, 2] = draw_uniform(rng)
        X[i, 3] = draw_uniform(rng)
        y[i] = (v + w + int(X[i, 3] < _compute_wave(X[i, 2])) >= 2) == is_inverted


@kernel
def _compute_wave(x: float) -> float:
    """Return 0.5 + 0.3 sin(3πx)."""
    half_periods = int(3 * x + 0.5)
    return 0.5 + 0.3 * (1 - 2 * (half_periods & 1)) * _compute_sine(math.pi * (3 * x - half_periods))


@kernel
def _compute_sine(x: float) -> float:
    """Return sin(x) within 1e-11 for |x| <= π/2. `math.sin` would cost more than the rest of a row."""
    total = 0.0
    for coefficient in _SINE_SERIES:
        total = total * (x * x) + coefficient
    return total * x
