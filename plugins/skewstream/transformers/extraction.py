"""Feature extraction: maps that project all features onto a few components."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from skewstream.bridges.sklearn_transformers import SklearnFeatureMap
from skewstream.tables import Table


class _FeatureExtractor(SklearnFeatureMap):
    family = "feature selection and extraction: extraction"

    n_components: Annotated[
        int | None,
        Field(
            ge=1, description="Number of components; by default at most half of the non-constant features."
        ),
    ] = None

    def get_component_count(self, table: Table) -> int:
        """Return the number of components, limited by the dimensions of the encoded `table`."""
        return min(self.n_components or _compute_default_rank(table), *table.X.shape)


def _compute_default_rank(table: Table) -> int:
    """Return half the number of non-constant features, but at most one more than Kaiser's rule retains.

    `table` is encoded. Further components are noise, which a learner that standardises its input would
    amplify.
    """
    points = table.X[:, table.varying_features]
    constant_count = table.X.shape[1] - points.shape[1]  # a constant feature has one encoded column
    singular_values = np.linalg.svdvals((points - points.mean(axis=0)) / points.std(axis=0))
    kaiser_count = int(np.count_nonzero(np.square(singular_values) > len(points)))
    return max(1, min((table.schema.n_features - constant_count) // 2, kaiser_count + 1))


class Pca(_FeatureExtractor):
    """Principal component analysis: the directions of largest variance of the standardised features."""

    paper = "Pearson (1901)"

    def build(self, table: Table) -> Any:
        from sklearn.decomposition import PCA

        return PCA(self.get_component_count(table))


class Svd(_FeatureExtractor):
    """Truncated singular value decomposition: low-rank factors of the uncentred features.

    Each feature is first divided by its largest magnitude, and constant ones are left out.
    """

    paper = "Eckart & Young (1936)"
    standardise = False

    def build(self, table: Table) -> Any:
        from sklearn.compose import make_column_transformer
        from sklearn.decomposition import TruncatedSVD
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import MaxAbsScaler

        columns = table.varying_features.tolist() or [0]
        scaler = make_column_transformer((MaxAbsScaler(), columns))
        if len(columns) == 1:
            return scaler
        return make_pipeline(scaler, TruncatedSVD(min(self.get_component_count(table), len(columns))))


class Nmf(_FeatureExtractor):
    """Non-negative matrix factorisation of the features, each first scaled to [0, 1]."""

    paper = "Lee & Seung (1999)"

    def build(self, table: Table) -> Any:
        from sklearn.decomposition import NMF
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import MinMaxScaler

        # The lower bound is positive because NMF rejects an all-zero matrix.
        return make_pipeline(MinMaxScaler((1e-9, 1), clip=True), NMF(self.get_component_count(table)))
