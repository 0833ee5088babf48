"""Base classes of the resamplers and feature selectors."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Block, FeatureMap, Floats, Ints, Resampler, Schema, record_fallback
from skewstream.tables.table import Table


class TableResampler(Resampler):
    """Base class of resamplers. A subclass implements `_resample_table`.

    A table with fewer than two classes is returned unchanged.
    """

    def resample(self, schema: Schema, X: Floats, y: Ints, rng: np.random.Generator) -> Block:
        table = Table.from_arrays(schema, X, y)
        if len(table.classes) < 2:
            record_fallback("single_class_tables")
            return table.block
        return self._resample_table(table, rng).block

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        """Return the resampled `table`, which has at least two classes."""
        raise NotImplementedError


def apply_resampler(resampler: Resampler, table: Table, rng: np.random.Generator) -> Table:
    """Return `table` resampled by `resampler`.

    Resamplers do not support weights, so rows are first repeated in proportion to their weights.
    """
    return Table.from_arrays(
        table.schema, *resampler.resample(table.schema, *table.to_unweighted(rng).block, rng)
    )


class FeatureSelector(FeatureMap):
    """Base class of feature selectors. A subclass implements `_select_features`.

    Selected features are passed on unchanged, and a nominal feature is selected as a whole. A table with a
    single class cannot rank features, so all are then selected.
    """

    n_features: Annotated[
        int | None,
        Field(
            ge=1, description="Number of features to select; by default half of the non-constant features."
        ),
    ] = None

    def fit(self, schema: Schema, X: Floats, y: Ints, rng: np.random.Generator) -> Schema:
        table = Table.from_arrays(schema, X, y)
        varying_features = table.varying_features
        count = self.n_features or max(1, len(varying_features) // 2)
        if len(table.classes) < 2:
            record_fallback("single_class_tables")
            self.selected_features = np.arange(schema.n_features)
        else:
            self.selected_features = (
                varying_features if count <= len(varying_features) else np.arange(schema.n_features)
            )
            if count < len(self.selected_features):
                self.selected_features = self.selected_features[
                    np.sort(self._select_features(with_features(table, self.selected_features), count, rng))
                ]
        return with_features(table, self.selected_features).schema

    def transform(self, X: Floats) -> Floats:
        return X.take(self.selected_features, axis=1)

    def _select_features(self, table: Table, count: int, rng: np.random.Generator) -> Ints:
        """Return the indices of the `count` best features of `table`."""
        raise NotImplementedError


def with_features(table: Table, features: Ints) -> Table:
    """Return `table` restricted to the feature indices `features`."""
    schema = replace(table.schema, features=tuple(table.schema.features[feature] for feature in features))
    return Table(schema, table.X.take(features, axis=1), table.y, table.weights)
