"""Hierarchical decomposition for imbalanced data (Beyan & Fisher 2015)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from platform_core import Capabilities, Floats, Ints
from skewstream.bridges.sklearn_common import fit_kmeans
from skewstream.tables import Encoding, Table, nearest
from skewstream.tables.learner import TableLearner, compute_recalls


@dataclass
class DecompositionLevel:
    """One level of the hierarchy: k-means clusters in a subset of the encoded columns.

    A row is classified as minority if its cluster is mostly minority, or if it is an outlier of its cluster.
    """

    columns: NDArray[np.bool_]
    centres: Floats
    radii: Floats
    minority_shares: Floats
    is_final: NDArray[np.bool_]

    def score_points(self, points: Floats) -> tuple[Floats, Ints]:
        """Return each point's score, which exceeds 0.5 for a minority prediction, and its cluster index."""
        search_result = nearest(self.centres, 1, queries=points[:, self.columns])
        distances = search_result[0][:, 0]
        clusters = search_result[1][:, 0]
        outlier_scores = distances / (distances + self.radii[clusters] + 1e-9)
        minority_shares = self.minority_shares[clusters]
        return np.where(minority_shares > 0.5, minority_shares, outlier_scores), clusters


class HierarchicalDecomposition(TableLearner):
    """A reconstruction of hierarchical decomposition by clustering and outlier detection.

    Each level selects features, clusters the rows and detects outliers. Clusters without a misclassified row
    are final, and the rows of the other clusters go to the next level. A test row descends until its nearest
    cluster is final.
    """

    family = "feature selection and extraction: wrapper"
    paper = "Beyan & Fisher (2015)"
    capabilities = Capabilities(multiclass=False)
    takes_weights = False

    max_levels: Annotated[int, Field(ge=1, description="Maximum number of levels.")] = 5
    n_clusters: Annotated[int, Field(ge=1, description="Number of clusters at each level.")] = 8
    quantile: Annotated[
        float,
        Field(
            gt=0,
            le=1,
            description="Quantile of a cluster's majority distances beyond which a row is an outlier.",
        ),
    ] = 0.95

    def _fit(self, table: Table) -> None:
        self._encoding = Encoding(self.schema, table.X)
        self._minority_label = table.classes[0]
        points = self._encoding.encode(table.X)
        is_minority = (table.y == self._minority_label).astype(np.int64)
        self.levels: list[DecompositionLevel] = []
        while len(self.levels) < self.max_levels and len(np.unique(is_minority)) == 2:
            self.levels.append(level := self._search_level(points, is_minority))
            is_unresolved = ~level.is_final[level.score_points(points)[1]]
            points = points[is_unresolved]
            is_minority = is_minority[is_unresolved]

    def _search_level(self, points: Floats, is_minority: Ints) -> DecompositionLevel:
        """Select features by forward search until the G-mean stops rising, and return the best level."""
        sources = self._encoding.source_features
        selected_columns = np.zeros(points.shape[1], np.bool_)
        accepted_levels: list[tuple[float, DecompositionLevel]] = []
        while not selected_columns.all():
            candidates = (
                self._fit_level(points, is_minority, selected_columns | (sources == f))
                for f in np.unique(sources[~selected_columns])
            )
            score, level = max(candidates, key=lambda candidate: candidate[0])
            if accepted_levels and score <= accepted_levels[-1][0]:
                break
            accepted_levels.append((score, level))
            selected_columns = level.columns
        return accepted_levels[-1][1]

    def _fit_level(
        self, points: Floats, is_minority: Ints, columns: NDArray[np.bool_]
    ) -> tuple[float, DecompositionLevel]:
        """Return the squared training G-mean of a level fitted on `columns`, and that level."""
        centres, clusters = fit_kmeans(points[:, columns], self.n_clusters, self.rng)
        distances = np.linalg.norm(points[:, columns] - centres[clusters], axis=1)
        majority_distances = (
            distances[(clusters == cluster) & (is_minority == 0)] for cluster in range(len(centres))
        )
        radii = np.array(
            [np.quantile(d, self.quantile, method="higher") if len(d) else 0.0 for d in majority_distances]
        )
        minority_shares = np.bincount(clusters, is_minority) / np.bincount(clusters)
        level = DecompositionLevel(
            columns, centres, radii, minority_shares, is_final=np.ones(len(centres), np.bool_)
        )
        scores, clusters = level.score_points(points)
        predicted = (scores > 0.5).astype(np.int64)
        level.is_final[clusters[predicted != is_minority]] = False
        return float(compute_recalls(is_minority, predicted).prod()), level

    def _proba(self, X: Floats) -> Floats:
        points = self._encoding.encode(X)
        scores = np.empty(len(X))
        unresolved_rows = np.arange(len(X))
        for level in self.levels:
            scores[unresolved_rows], clusters = level.score_points(points[unresolved_rows])
            unresolved_rows = unresolved_rows[~level.is_final[clusters]]
        return np.where(np.arange(2) == self._minority_label, scores[:, None], 1 - scores[:, None])
