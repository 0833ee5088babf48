"""Base classes and shared parameters of the synthetic generators."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Block, Feature, Floats, Ints, Schema, Stream
from skewstream.streams.generators.draws import GuideTable, RngState, create_rng_state, draw_items
from skewstream.streams.generators.rejection import ConditionalSampler, RejectionSampler, RowFiller

MAX_ROWS = 10**12
MAX_MODEL_CELLS = 5_000_000

RowSeed = Annotated[int, Field(ge=0, description="Random seed of the rows.")]
ModelSeed = Annotated[int, Field(ge=0, description="Random seed of the concept.")]
NFeatures = Annotated[int, Field(ge=1, le=100_000, description="Number of features.")]
NClasses = Annotated[int, Field(ge=2, le=1000, description="Number of classes.")]
Noise = Annotated[float, Field(ge=0, le=1, description="Probability that a label is changed.")]


class Generator(Stream):
    """Base class of synthetic streams, which can draw any number of rows of each class they produce.

    Subclasses implement `schema` and `create_filler`. If rows can be drawn conditionally on their class, they
    implement `create_sampler` and `get_class_weights` instead of `create_filler`.
    """

    family = "synthetic"
    is_pure = True
    length: Annotated[int, Field(ge=1, le=MAX_ROWS, description="Number of rows.")] = 200_000
    seed: RowSeed = 1
    ratios: Annotated[
        list[float] | None,
        Field(description="Relative frequency of each class. By default, the concept's own."),
    ] = None

    def create_filler(self) -> RowFiller:
        """Return a function that writes the next rows and labels, in the natural class distribution."""
        raise NotImplementedError

    def create_sampler(self) -> ConditionalSampler:
        """Return a function that draws one row for each label in its argument."""
        return RejectionSampler(self, self.create_filler())

    def get_class_weights(self) -> Floats | None:
        """Return the unnormalised class priors, or None if the model does not provide them."""
        return None

    def can_generate(self, label: int) -> bool:
        """Return False if the model is known to generate no row of class `label`."""
        weights = self.get_class_weights()
        return weights is None or bool(weights[label])

    def validate(self) -> None:
        if self.ratios is not None:
            self.check_ratios(self.ratios)

    def check_ratios(self, ratios: Sequence[float]) -> None:
        """Raise `ValueError` if rows cannot be drawn with the class frequencies `ratios`."""
        check_class_ratios(ratios, self.schema)
        for label, ratio in enumerate(ratios):
            if ratio and not self.can_generate(label):
                raise ValueError(
                    f"this model never produces class {label}. "
                    "Give that class a ratio of 0, or choose another model_seed or a larger model."
                )

    @property
    def n_rows(self) -> int:
        return self.length

    def tags(self) -> dict[str, Any]:
        return {"generator": self.name} | compute_imbalance_tag([self.ratios] if self.ratios else [])

    def create_rng(self, purpose: str = "rows") -> RngState:
        """Return a generator state derived from `seed`, with an independent sequence per `purpose`."""
        return create_rng_state(self.seed, f"{self.name} {purpose}")

    def blocks(self, size: int) -> Iterator[Block]:
        weights = self.ratios or self.get_class_weights()
        return (
            self._iter_natural_blocks(size) if weights is None else self._iter_weighted_blocks(size, weights)
        )

    def _iter_natural_blocks(self, size: int) -> Iterator[Block]:
        fill_rows = self.create_filler()
        n_features = self.schema.n_features
        for row_count in iter_block_sizes(self.length, size):
            block = Block(np.empty((row_count, n_features)), np.empty(row_count, np.int64))
            fill_rows(*block)
            yield block

    def _iter_weighted_blocks(self, size: int, weights: Sequence[float] | Floats) -> Iterator[Block]:
        sample_rows = self.create_sampler()
        rng = self.create_rng("classes")
        class_table = GuideTable.from_weights(weights)
        for row_count in iter_block_sizes(self.length, size):
            y = np.zeros(row_count, np.int64)
            draw_items(rng, class_table, y)
            yield Block(sample_rows(y), y)


class RuleGenerator(Generator):
    """Base class of binary generators with a fixed rule. Subclasses implement `schema` and `draw_rows`."""

    balance: Annotated[bool, Field(description="Reject rows so that noise-free labels alternate.")] = False

    def draw_rows(self, rng: RngState, X: Floats, y: Ints) -> None:
        """Fill `X` with rows and `y` with their noise-free labels."""
        raise NotImplementedError

    def create_filler(self) -> RowFiller:
        rng = self.create_rng()
        rows_drawn = 0

        def fill_rows(X: Floats, y: Ints) -> None:
            self.draw_rows(rng, X, y)

        if not self.balance:
            return fill_rows
        sample_rows = RejectionSampler(self, fill_rows)

        def fill_alternating(X: Floats, y: Ints) -> None:
            nonlocal rows_drawn
            y[:] = np.arange(rows_drawn + 1, rows_drawn + 1 + len(y)) % 2
            X[:] = sample_rows(y)
            rows_drawn += len(y)

        return fill_alternating


def iter_block_sizes(length: int, size: int) -> Iterator[int]:
    """Yield the row counts of the blocks of at most `size` rows that make up `length` rows."""
    return (min(size, length - start) for start in range(0, length, size))


def create_index_names(count: int) -> tuple[str, ...]:
    """Return the names "0", "1", ... of `count` categories or classes."""
    return tuple(map(str, range(count)))


def create_schema(n_numeric: int, n_classes: int = 2, n_nominal: int = 0, n_values: int = 0) -> Schema:
    """Return a schema with features x1, x2, ...; nominal ones come first, with `n_values` categories."""
    feature_categories = [create_index_names(n_values)] * n_nominal + [None] * n_numeric
    return Schema(
        tuple(Feature(f"x{j}", categories) for j, categories in enumerate(feature_categories, 1)),
        create_index_names(n_classes),
    )


def check_class_ratios(ratios: Sequence[float], schema: Schema) -> None:
    """Raise `ValueError` unless `ratios` has one valid weight per class of `schema`."""
    if len(ratios) != schema.n_classes:
        raise ValueError(f"ratios needs a value for each of {schema.n_classes} classes, got {len(ratios)}.")
    if not all(0 <= ratio <= MAX_ROWS for ratio in ratios):
        raise ValueError(f"ratios must be from 0 to {MAX_ROWS:,}, got {list(ratios)}.")
    if not any(ratios):
        raise ValueError(f"ratios needs a value above 0, got {list(ratios)}.")


def compute_imbalance_tag(schedule: Sequence[Sequence[float]]) -> dict[str, float]:
    """Return the `imbalance_ratio` tag, or no tag if the class ratios in `schedule` are not constant.

    The tag is the largest class frequency divided by the smallest nonzero one.
    """
    if len(set(map(len, schedule))) != 1 or not all(sum(ratios) > 0 for ratios in schedule):
        return {}
    shares = [np.divide(ratios, sum(ratios)) for ratios in schedule]
    if not np.allclose(shares, shares[0], rtol=1e-9, atol=0):
        return {}
    return {"imbalance_ratio": round(float(shares[0].max() / shares[0][shares[0] > 0].min()), 6)}
