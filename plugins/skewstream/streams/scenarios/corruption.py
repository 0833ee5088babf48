"""Scenarios that inject label noise and missing values."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Block, Schema
from platform_core.errors import format_suggestion
from skewstream.streams.generators.base import RowSeed
from skewstream.streams.scenarios.base import (
    ClassList,
    RowRangeWrapper,
    filter_drift_points,
    get_class_indices,
)


class LabelNoise(RowRangeWrapper):
    """A stream in which some labels are changed to another class at random.

    Learners are scored against the noisy labels. The `imbalance_ratio` tag describes the original ones.
    """

    preserves_rows = True

    rate: Annotated[float, Field(ge=0, le=1, description="Probability that a label is changed.")] = 0.05
    classes: Annotated[
        ClassList | None, Field(description="The classes whose labels may change. By default, all.")
    ] = None
    seed: RowSeed = 1

    def build_schema(self) -> Schema:
        schema = super().build_schema()
        get_class_indices(self.classes or [], schema)
        return schema

    @property
    def drift_points(self) -> tuple[int, ...]:
        return filter_drift_points(
            [*self.stream.drift_points, *(self.row_range if self.rate else ())], self.source_row_count
        )

    def tags(self) -> dict[str, Any]:
        return self.stream.tags() | {"label_noise": self.rate}

    def blocks(self, size: int) -> Iterator[Block]:
        rng = np.random.default_rng(self.create_rng(self.seed))
        n_classes = self.schema.n_classes
        noisy_classes = get_class_indices(
            range(n_classes) if self.classes is None else self.classes, self.schema
        )
        for rows, (X, y) in self.iter_source_blocks(size):
            noise_draws, class_draws = rng.random((len(y), 2)).T
            noisy_labels = (y + 1 + (class_draws * (n_classes - 1)).astype(np.int64)) % n_classes
            yield Block(
                X,
                np.where(
                    (noise_draws < self.rate) & self.is_in_range(rows) & np.isin(y, noisy_classes),
                    noisy_labels,
                    y,
                ),
            )


class MissingValues(RowRangeWrapper):
    """A stream in which some feature values are missing, completely at random."""

    preserves_rows = True

    rate: Annotated[float, Field(ge=0, le=1, description="Probability that a value is missing.")] = 0.05
    features: Annotated[
        list[str] | None, Field(description="Names of the features that get missing values. By default, all.")
    ] = None
    seed: RowSeed = 1

    def build_schema(self) -> Schema:
        schema = super().build_schema()
        feature_names = {feature.name for feature in schema.features}
        for name in self.features or ():
            if name not in feature_names:
                raise ValueError(
                    f"there is no feature named {name!r}. {format_suggestion(name, feature_names)}"
                )
        return replace(schema, has_missing=schema.has_missing or self.rate > 0)

    def tags(self) -> dict[str, Any]:
        return self.stream.tags() | {"missing_values": self.rate}

    def blocks(self, size: int) -> Iterator[Block]:
        rng = np.random.default_rng(self.create_rng(self.seed))
        rates = self.rate * np.array(
            [self.features is None or f.name in self.features for f in self.schema.features]
        )
        for rows, (X, y) in self.iter_source_blocks(size):
            yield Block(
                np.where((rng.random(X.shape) < rates) & self.is_in_range(rows)[:, None], np.nan, X), y
            )
