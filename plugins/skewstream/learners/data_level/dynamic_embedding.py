"""A learner on a Fisher discriminant projection that is refitted on each chunk."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import FeatureMap, Floats, Ints, Method, Schema, record_fallback
from skewstream.learners.algorithm_level.naive_bayes import NaiveBayes
from skewstream.learners.batch.pipeline import Pipeline
from skewstream.learners.wrapping import ClassWindow, UpdateChunkSize, reject_time_use
from skewstream.tables import Encoding
from skewstream.tables.encoding import build_numeric_schema
from skewstream.tables.learner import fit_clone
from skewstream.tables.periodic import PeriodicLearner
from skewstream.tables.table import create_empty_table, select_latest_per_class

Shrinkage = Annotated[
    float,
    Field(
        ge=1e-6,
        le=1,
        description="The shrinkage of the within-class covariance towards a scaled identity matrix.",
    ),
]


class Fisher(FeatureMap):
    """Fisher's linear discriminant with equal class weights; it projects K classes on K − 1 directions."""

    shrinkage: Shrinkage = 0.1

    def fit(self, schema: Schema, X: Floats, y: Ints, rng: np.random.Generator) -> Schema:
        from scipy.linalg import eigh

        self._encoding = Encoding(schema, X)
        points = self._encoding.encode(X)
        width = points.shape[1]
        basis = None
        if width > len(points):  # solve in the span of the points, which has fewer dimensions
            basis = np.linalg.qr(points.T).Q
            points = points @ basis
        _, class_indices, class_sizes = np.unique(y, return_inverse=True, return_counts=True)
        means = np.array([points[class_indices == g].mean(axis=0) for g in range(len(class_sizes))])
        within = _compute_scatter_matrix(
            (points - means[class_indices]) / np.sqrt(class_sizes[class_indices, None] * len(class_sizes))
        )
        scaled_identity = np.eye(len(within)) * (np.trace(within) / width or 1.0)
        within += self.shrinkage * (scaled_identity - within)
        rank = np.clip(len(class_sizes) - 1, 1, len(within))
        eigenvalue_range = len(within) - rank, len(within) - 1
        eigenvectors = eigh(
            _compute_scatter_matrix(means - means.mean(axis=0)), within, subset_by_index=eigenvalue_range
        )[1]
        self.directions: Floats = eigenvectors if basis is None else basis @ eigenvectors
        return build_numeric_schema(schema, "direction", rank)

    def transform(self, X: Floats) -> Floats:
        # Not a matrix product, whose rounding would depend on the number of rows.
        projected: Floats = np.einsum("ij,jk->ik", self._encoding.encode(X), self.directions)
        return projected


def _compute_scatter_matrix(offsets: Floats) -> Floats:
    return offsets.T @ offsets


class DynamicEmbedding(PeriodicLearner):
    """A reconstruction of dynamic embedding: refits a learner on a Fisher projection of recent instances."""

    family = "data level: embeddings"
    paper = "Korycki & Krawczyk (2021)"

    base: Annotated[
        Method, Field(description="The batch or stream learner that is fitted on the projection.")
    ] = NaiveBayes()
    window: ClassWindow = 200
    chunk_size: UpdateChunkSize = 500
    shrinkage: Shrinkage = 0.1

    @property
    def period(self) -> int:
        return self.chunk_size

    def check(self, schema: Schema) -> None:
        super().check(schema)
        reject_time_use(self, self.base)

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self._recent = create_empty_table(schema)
        self._pipeline = Pipeline(steps=[Fisher(shrinkage=self.shrinkage)], base=self.base)
        for method in (self._pipeline, self.base):  # so that imports and compilation are not timed
            method.clone().start(schema, rng.spawn(1)[0])

    def _update_model(self, X: Floats, y: Ints, weights: Floats) -> None:
        self._recent = select_latest_per_class(self._recent.with_appended_rows(X, y, weights), self.window)
        if len(self._recent.classes) > 1:
            self.model = fit_clone(self._pipeline, self._recent, self.rng)
        else:
            record_fallback("skipped_chunks")
