"""Numeric encoding of rows, for methods that support neither nominal features nor missing values."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from platform_core import Feature, Floats, Ints, Schema, record_fallback
from skewstream.tables.table import Table

MAX_CATEGORIES = 100
"""The maximum number of one-hot columns per feature, so that an identifier cannot exhaust memory."""
_RELATIVE_TOLERANCE = 1e-12
"""A standard deviation below this fraction of the mean is treated as rounding error."""


class Encoding:
    """Mean imputation, standardisation and one-hot encoding, fitted on the rows of `X`.

    The numeric features come first, followed by one indicator column for each of the `MAX_CATEGORIES` most
    frequent categories of each nominal feature. A missing or infinite number is replaced by the mean. A
    missing or unseen category sets no indicator.

    Args:
        schema: The schema of `X`.
        X: The rows from which all statistics are computed.
        standardise: Whether to make every column independent of its unit. The values of a binary feature are
            then 2 apart, however rare one is. A constant feature is encoded as 0, and any other value of it
            as ±2.

    Example:
        >>> schema = Schema((Feature("size"), Feature("colour", ("red", "blue"))), ("no", "yes"))
        >>> X = np.array([[1.0, 0.0], [3.0, 1.0]])
        >>> Encoding(schema, X).encode(X).tolist()
        [[-1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """

    def __init__(self, schema: Schema, X: Floats, standardise: bool = True) -> None:
        self._feature_count = schema.n_features
        self._numeric = np.flatnonzero(schema.cardinalities == 0)
        self._categories = {
            int(f): _find_frequent_categories(X[:, f]) for f in np.flatnonzero(schema.cardinalities)
        }
        blocks = (np.full(len(categories), feature) for feature, categories in self._categories.items())
        self.source_features: Ints = np.concatenate([self._numeric, *blocks])
        """The index of the source feature of each encoded column."""
        self._indicator_categories = np.concatenate([np.empty(0), *self._categories.values()])
        numeric_values = X[:, self._numeric]
        is_finite = np.isfinite(numeric_values)
        counts = np.maximum(is_finite.sum(axis=0), 1)
        self._mean = np.where(is_finite, numeric_values, 0.0).sum(axis=0) / counts
        self._centre = self._mean if standardise else 0.0
        self._scale = _compute_scales(numeric_values, is_finite, self._mean) if standardise else 1.0

    def encode(self, X: Floats, keep_missing: bool = False) -> Floats:
        """Return the encoded rows.

        Args:
            X: Rows with the features of the schema.
            keep_missing: Whether missing and infinite numbers become NaN instead of the mean.
        """
        points = X.take(self.source_features, axis=1).astype(np.float64, copy=False)
        n_numeric = len(self._numeric)
        numeric_values = points[:, :n_numeric]
        indicators = points[:, n_numeric:]
        np.copyto(numeric_values, np.nan if keep_missing else self._mean, where=~np.isfinite(numeric_values))
        numeric_values -= self._centre
        if np.all(self._scale):
            numeric_values /= self._scale
        else:
            is_constant = np.equal(self._scale, 0)
            offsets = numeric_values[:, is_constant]
            differs = np.abs(offsets) > _RELATIVE_TOLERANCE * np.abs(self._mean[is_constant])
            numeric_values[:, is_constant] = 2 * np.sign(offsets) * differs
            numeric_values /= np.where(is_constant, 1.0, self._scale)
        indicators[:] = indicators == self._indicator_categories
        return points

    def decode(self, points: Floats) -> Floats:
        """Return the rows that correspond to points in the encoded space.

        Args:
            points: Encoded rows, possibly synthetic. Each nominal feature takes the category with the largest
                indicator value.
        """
        X = np.empty((len(points), self._feature_count))
        sources = self.source_features
        X[:, self._numeric] = points[:, : len(self._numeric)] * self._scale + self._centre
        for feature, categories in self._categories.items():
            X[:, feature] = categories[points[:, sources == feature].argmax(axis=1)]
        return X


def standardise_rows(schema: Schema, X: Floats) -> Floats:
    """Return `X` encoded and standardised, so that Euclidean distances between rows are meaningful.

    Args:
        schema: The schema of `X`.
        X: The rows to encode, which also provide the statistics.
    """
    return Encoding(schema, X).encode(X)


def standardise_table(table: Table) -> Table:
    """Return `table` with encoded, standardised rows and a matching numeric schema."""
    points = standardise_rows(table.schema, table.X)
    return Table(build_numeric_schema(table.schema, "x", points.shape[1]), points, table.y, table.weights)


def build_numeric_schema(schema: Schema, prefix: str, width: int) -> Schema:
    """Return `schema` with `width` numeric features named `<prefix>_<number>`, and no missing values."""
    features = tuple(Feature(f"{prefix}_{column + 1}") for column in range(width))
    return replace(schema, features=features, has_missing=False)


def compute_total_variance(points: Floats) -> float:
    """Return the summed column variances of standardised `points`, and at least 1.

    This is their effective dimension: constant and rarely set columns contribute about 0.
    """
    return max(float(points.var(axis=0).sum()), 1.0)


def _compute_scales(numeric_values: Floats, is_finite: NDArray[np.bool_], mean: Floats) -> Floats:
    """Return each column's standard deviation, or half its range if binary, or 0 if constant."""
    offsets = np.where(is_finite, numeric_values - mean, 0.0)
    deviation = np.sqrt(np.square(offsets).sum(axis=0) / np.maximum(is_finite.sum(axis=0), 1))
    # Divided by its standard deviation, a rarely set binary feature would dominate every distance.
    low = offsets.min(axis=0, initial=0.0)
    high = offsets.max(axis=0, initial=0.0)
    is_two_valued = ((offsets == low) | (offsets == high) | ~is_finite).all(axis=0)
    scales = np.where(is_two_valued, (high - low) / 2, deviation)
    return np.where(deviation > _RELATIVE_TOLERANCE * np.abs(mean), scales, 0.0)


def _find_frequent_categories(values: Floats) -> Floats:
    """Return the sorted codes of the most frequent categories in `values`, at most `MAX_CATEGORIES`."""
    counts = np.bincount(values[~np.isnan(values)].astype(np.int64), minlength=1)
    record_fallback("dropped_categories", max(int(np.count_nonzero(counts)) - MAX_CATEGORIES, 0))
    ranked = np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), 1, MAX_CATEGORIES)]
    return np.sort(ranked).astype(np.float64)
