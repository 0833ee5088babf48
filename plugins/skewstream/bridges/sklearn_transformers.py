"""imbalanced-learn samplers as resamplers, and scikit-learn transformers as feature maps."""

from typing import Any, ClassVar

import numpy as np

from platform_core import FeatureMap, Floats, Ints, Schema
from skewstream.bridges.sklearn_common import EstimatorBacked, count_warnings
from skewstream.tables import Encoding, Table, find_smallest_indices
from skewstream.tables.encoding import build_numeric_schema
from skewstream.tables.transformer import FeatureSelector, TableResampler


class ImblearnResampler(EstimatorBacked, TableResampler):
    """Base class of resamplers that delegate to an imbalanced-learn sampler.

    A subclass implements `build`. The sampler receives encoded rows. The rows that it retains are returned
    with their original values, including missing ones.
    """

    standardise: ClassVar[bool] = True

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        sampler = self.build_seeded(table, rng)
        encoding = Encoding(table.schema, table.X, self.standardise)
        points = encoding.encode(table.X)
        with count_warnings():
            sampled, y = sampler.fit_resample(points, table.y)
        if len(getattr(sampler, "sample_indices_", ())) == len(y):
            return table[np.asarray(sampler.sample_indices_, np.int64)]
        X = encoding.decode(sampled)
        source_rows = _find_source_rows(sampled, points)
        X[source_rows >= 0] = table.X[source_rows[source_rows >= 0]]
        return Table.from_arrays(table.schema, X, y)


def _find_source_rows(sampled: Floats, points: Floats) -> Ints:
    """Return the index in `points` of each row of `sampled`, or -1 for a synthetic row."""
    source_rows = np.full(len(sampled), -1)
    if np.array_equal(sampled[: len(points)], points):  # oversamplers return the input rows first
        source_rows[: len(points)] = np.arange(len(points))
    else:
        row_by_bytes = {point.tobytes(): row for row, point in enumerate(points)}
        source_rows[:] = [row_by_bytes.get(point.tobytes(), -1) for point in sampled]
    return source_rows


class SklearnFeatureMap(EstimatorBacked, FeatureMap):
    """Base class of feature maps that apply a scikit-learn transformer to encoded rows.

    A subclass implements `build`, which receives the encoded table. All output features are numeric.
    """

    standardise: ClassVar[bool] = True

    def fit(self, schema: Schema, X: Floats, y: Ints, rng: np.random.Generator) -> Schema:
        self._encoding = Encoding(schema, X, self.standardise)
        points = self._encoding.encode(X)
        with count_warnings():
            self.model = self.build_seeded(Table.from_arrays(schema, points, y), rng).fit(points, y)
        return build_numeric_schema(schema, self.name, self.transform(X[:1]).shape[1])

    def transform(self, X: Floats) -> Floats:
        with count_warnings():
            mapped = self.model.transform(self._encoding.encode(X))
        return np.ascontiguousarray(mapped.toarray() if hasattr(mapped, "toarray") else mapped, np.float64)


class SklearnSelector(EstimatorBacked, FeatureSelector):
    """Base class of selectors that rank each feature by the best score of its encoded columns.

    A subclass implements `build` and `get_column_scores`.
    """

    def get_column_scores(self, model: Any) -> Floats:
        """Return the score of each encoded column from the fitted estimator `model`."""
        raise NotImplementedError

    def _select_features(self, table: Table, count: int, rng: np.random.Generator) -> Ints:
        encoding = Encoding(table.schema, table.X)
        with count_warnings():
            model = self.build_seeded(table, rng).fit(encoding.encode(table.X), table.y)
        feature_scores = np.full(table.schema.n_features, -np.inf)
        # `fmax` ignores NaN, which is the score of a constant column.
        np.fmax.at(feature_scores, encoding.source_features, self.get_column_scores(model))
        return find_smallest_indices(-feature_scores, count, rng)
