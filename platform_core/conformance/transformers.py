"""Conformance checks of resamplers and feature maps."""

from typing import Any

import numpy as np

from platform_core.conformance.checklist import (
    Checklist,
    copy_by_pickling,
    expect_same,
    expect_true,
    expect_unmodified,
)
from platform_core.conformance.samples import Sample
from platform_core.conformance.streams import expect_valid_block
from platform_core.contracts import FeatureMap, Resampler
from platform_core.schema import Block, Floats, Ints, Schema

NUMERIC_SAMPLE = Sample(150)
MIXED_SAMPLE = NUMERIC_SAMPLE.with_changes(multiclass=True, nominal=True)


class TransformerChecks(Checklist):
    def apply_transformer(self, schema: Schema, X: Floats, y: Ints) -> tuple[Schema, Block]:
        """Return the output schema and the transformed rows."""
        raise NotImplementedError

    def compute_output(self, sample: Sample) -> Block:
        schema, block = self.apply_transformer(sample.schema, *sample.generate_block())
        expect_true(len(block.y), "the output has no rows.")
        expect_valid_block(schema, block)
        return block

    def check_output(self) -> None:
        """Return rows that match the schema: a column per feature, indices for nominal values and classes."""
        self.call_cached(self.compute_output, NUMERIC_SAMPLE)

    def check_mixed_table(self) -> None:
        """Support three classes and nominal features, or raise `Unsupported`."""
        self.require_check(self.check_output)
        self.compute_output(MIXED_SAMPLE)

    def check_missing_values(self) -> None:
        """Support NaN in a row, or raise `Unsupported`."""
        self.require_check(self.check_output)
        self.compute_output(NUMERIC_SAMPLE.with_changes(missing_values=True))

    def check_rare_class(self) -> None:
        """Support a table in which the minority class has one row or none."""
        self.require_check(self.check_output)
        for minority_count in (0, 1):
            X, y = NUMERIC_SAMPLE.generate_block()
            row_mask = (y == 0) | (y.cumsum() <= minority_count)
            expect_valid_block(*self.apply_transformer(NUMERIC_SAMPLE.schema, X[row_mask], y[row_mask]))

    def check_same_seed(self) -> None:
        """Draw all randomness from the `rng` argument, and seed libraries from it."""
        self.require_check(self.check_output)
        first = self.call_cached(self.compute_output, NUMERIC_SAMPLE)
        second = self.compute_output(NUMERIC_SAMPLE)
        expect_same(np.column_stack(first), np.column_stack(second), "two calls differ")

    def check_inputs_unmodified(self) -> None:
        """The caller keeps these arrays. Work on a copy: `X = X.copy()`."""
        self.require_check(self.check_output)
        expect_unmodified(
            lambda X, y: self.apply_transformer(NUMERIC_SAMPLE.schema, X, y), *NUMERIC_SAMPLE.generate_block()
        )


class ResamplerChecks(TransformerChecks):
    contract = Resampler

    def apply_transformer(self, schema: Schema, X: Floats, y: Ints) -> tuple[Schema, Block]:
        return schema, Block(*self.component.clone().resample(schema, X, y, np.random.default_rng(1)))


class FeatureMapChecks(TransformerChecks):
    contract = FeatureMap

    def fit_feature_map(self, schema: Schema, X: Floats, y: Ints) -> tuple[Any, Schema]:
        feature_map = self.component.clone()
        return feature_map, feature_map.fit(schema, X, y, np.random.default_rng(1))

    def apply_transformer(self, schema: Schema, X: Floats, y: Ints) -> tuple[Schema, Block]:
        feature_map, output_schema = self.fit_feature_map(schema, X, y)
        expect_true(
            output_schema.classes == schema.classes, f"fit changed the classes to {output_schema.classes}."
        )
        return output_schema, Block(feature_map.transform(X), y)

    def check_rows_map_alone(self) -> None:
        """Learn everything in `fit`. `transform` also sees test rows, so it must take nothing from them."""
        self.require_check(self.check_output)
        feature_map, _ = self.fit_feature_map(NUMERIC_SAMPLE.schema, *NUMERIC_SAMPLE.generate_block())
        X = NUMERIC_SAMPLE.with_changes(seed=1).generate_block().X
        expect_same(
            feature_map.transform(X.copy())[:3],
            feature_map.transform(X[:3]),
            "the output for a subset of the rows differs",
        )

    def check_pickling(self) -> None:
        """Keep all state in attributes that can be pickled: no open files, locks or generator objects."""
        self.require_check(self.check_rows_map_alone)
        feature_map, _ = self.fit_feature_map(NUMERIC_SAMPLE.schema, *NUMERIC_SAMPLE.generate_block())
        copied = copy_by_pickling(feature_map).transform(NUMERIC_SAMPLE.generate_block().X)
        expect_same(feature_map.transform(NUMERIC_SAMPLE.generate_block().X), copied, "the copy differs")
