"""The random decision tree generator."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema
from skewstream.fast.jit import kernel
from skewstream.streams.generators.base import MAX_MODEL_CELLS, Generator, ModelSeed, NClasses, create_schema
from skewstream.streams.generators.draws import GuideTable, RngState, draw_item, draw_uniforms
from skewstream.streams.generators.java_random import JavaRandom
from skewstream.streams.generators.rejection import ConditionalSampler


class Leaves(NamedTuple):
    """The class, bounding box and volume fraction of each leaf. Nominal value v spans [v, v + 1)."""

    labels: Ints
    lows: Floats
    highs: Floats
    shares: Floats


class TreeShape(NamedTuple):
    n_nominal: int
    n_numeric: int
    n_values: int
    n_classes: int
    max_depth: int
    first_leaf_depth: int
    leaf_fraction: float


class RandomTree(Generator):
    """Uniform nominal and numeric features, labelled by a random decision tree."""

    paper = "Domingos & Hulten (2000)"
    model_seed: ModelSeed = 1
    n_nominal: Annotated[int, Field(ge=0, le=10_000, description="Number of nominal features.")] = 5
    n_numeric: Annotated[int, Field(ge=0, le=10_000, description="Number of numeric features.")] = 5
    n_values: Annotated[int, Field(ge=2, le=1000, description="Values of each nominal feature.")] = 5
    n_classes: NClasses = 2
    max_depth: Annotated[int, Field(ge=1, le=100, description="Depth of the deepest leaves.")] = 5
    first_leaf_depth: Annotated[int, Field(ge=0, description="Depth of the shallowest leaves.")] = 3
    leaf_fraction: Annotated[
        float, Field(ge=0, le=1, description="Probability that a node between those depths is a leaf.")
    ] = 0.15

    def validate(self) -> None:
        if not self.n_nominal + self.n_numeric:
            raise ValueError("n_nominal and n_numeric are both 0; at least one feature is required.")
        self.get_class_weights()  # raises ValueError if the tree is too large
        super().validate()

    @property
    def schema(self) -> Schema:
        return create_schema(self.n_numeric, self.n_classes, self.n_nominal, self.n_values)

    @property
    def leaves(self) -> Leaves:
        return _build_leaves(self.model_seed, TreeShape(*(getattr(self, name) for name in TreeShape._fields)))

    def get_class_weights(self) -> Floats:
        return np.bincount(self.leaves.labels, self.leaves.shares, self.n_classes).astype(np.float64)

    def create_sampler(self) -> ConditionalSampler:
        labels, lows, highs, shares = self.leaves
        class_table = GuideTable.from_weights(shares, labels)
        return partial(
            _draw_rows, self.create_rng(), self.create_rng("leaves"), class_table, lows, highs, self.n_nominal
        )


@lru_cache(maxsize=64)
def _build_leaves(model_seed: int, shape: TreeShape) -> Leaves:
    feature_ranges = [float(shape.n_values)] * shape.n_nominal + [1.0] * shape.n_numeric
    max_leaves = MAX_MODEL_CELLS // max(len(feature_ranges), 20)
    leaves = list(
        islice(
            _grow_subtree(
                JavaRandom(model_seed), shape, [0.0] * len(feature_ranges), feature_ranges, depth=0
            ),
            max_leaves + 1,
        )
    )
    if len(leaves) > max_leaves:
        raise ValueError(f"the tree would have over {max_leaves:,} leaves. Lower max_depth or n_values.")
    labels, lows, highs = map(np.array, zip(*leaves, strict=True))
    lows = lows.astype(np.float64)
    highs = highs.astype(np.float64)  # integers would need another kernel
    return Leaves(labels, lows, highs, ((highs - lows) / feature_ranges).prod(axis=1))


def _grow_subtree(
    rng: JavaRandom, shape: TreeShape, low: list[float], high: list[float], depth: int
) -> Iterator[tuple[int, list[float], list[float]]]:
    """Yield the label and bounds of each leaf below the node with bounds `low` and `high`, depth first."""
    is_leaf = depth >= shape.max_depth or (
        depth >= shape.first_leaf_depth and rng.draw_uniform() >= 1 - shape.leaf_fraction
    )
    splittable = (
        [] if is_leaf else [j for j in range(len(low)) if j >= shape.n_nominal or high[j] - low[j] > 1]
    )
    if not splittable:
        yield rng.draw_integer(shape.n_classes), low, high
        return
    j = splittable[rng.draw_integer(len(splittable))]
    boundaries = (
        range(shape.n_values + 1)
        if j < shape.n_nominal
        else (low[j], rng.draw_uniform(low[j], high[j]), high[j])
    )
    for child in range(len(boundaries) - 1):
        child_low = low.copy()
        child_high = high.copy()
        child_low[j] = boundaries[child]
        child_high[j] = boundaries[child + 1]
        yield from _grow_subtree(rng, shape, child_low, child_high, depth + 1)


@kernel
def _draw_rows(
    rng: RngState,
    leaf_rng: RngState,
    class_table: GuideTable,
    lows: Floats,
    highs: Floats,
    n_nominal: int,
    y: Ints,
) -> Floats:
    """Draw a uniform point for each label in `y`, from a leaf of that class sampled by volume."""
    X = draw_uniforms(rng, len(y), lows.shape[1])
    for i in range(len(y)):
        leaf = draw_item(leaf_rng, class_table, y[i])
        for j in range(X.shape[1]):
            offset = X[i, j] * (highs[leaf, j] - lows[leaf, j])
            X[i, j] = lows[leaf, j] + (np.floor(offset) if j < n_nominal else offset)
    return X
