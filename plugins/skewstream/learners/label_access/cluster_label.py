"""Pseudo-labelling by tracking each class's clusters from chunk to chunk."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import NO_LABEL, Floats, Ints, Schema, record_fallback
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.tables import Encoding, Table, nearest, sample_without_replacement
from skewstream.tables.learner import fit_clone
from skewstream.tables.parameters import BaseBatchLearner
from skewstream.tables.periodic import PeriodicLearner

_MAX_ITERATIONS = 50


class ClusterLabel(PeriodicLearner):
    """A reconstruction of labelling by tracked clusters: k-means follows each class from chunk to chunk.

    Unlabelled rows get the class of their cluster, and a batch learner is fitted on each chunk. Labelled rows
    reinitialise their class's centroids. Without labels it can follow only incremental drift.
    """

    family = "label access: no or late labels"
    paper = "Souza, Silva, Gama & Batista (2015)"

    base: BaseBatchLearner = DecisionTree()
    chunk_size: Annotated[
        int, Field(ge=1, description="The number of instances per chunk, labelled or not.")
    ] = 500
    n_clusters: Annotated[int, Field(ge=1, description="The number of centroids per class.")] = 2

    @property
    def period(self) -> int:
        return self.chunk_size

    @property
    def buffers_unlabelled(self) -> bool:
        return True

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self.centroids: dict[int, Floats] = {}
        nearest(np.zeros((1, 1)), 1)  # so that its compilation is not timed

    def _update_model(self, X: Floats, y: Ints, weights: Floats) -> None:
        unlabelled = y == NO_LABEL
        if not self.centroids:
            if unlabelled.all():
                record_fallback("skipped_chunks")
                return
            self._encoding = Encoding(self.schema, X)  # fitted once: the centroids depend on it
        points = self._encoding.encode(X)
        for label in np.unique(y[~unlabelled]).tolist():
            rows = np.flatnonzero(y == label)
            if len(rows) >= self.n_clusters or label not in self.centroids:
                self.centroids[label], _ = run_k_means(
                    points[sample_without_replacement(rows, self.n_clusters, self.rng)], points[rows]
                )
        if unlabelled.any():
            labels = np.concatenate(
                [np.full(len(centroids), label) for label, centroids in self.centroids.items()]
            )
            updated_centroids, clusters = run_k_means(np.vstack(list(self.centroids.values())), points)
            self.centroids = {label: updated_centroids[labels == label] for label in self.centroids}
            y = np.where(unlabelled, labels[clusters], y)
        self.model = fit_clone(self.base, Table(self.schema, X, y, weights), self.rng)


def run_k_means(centroids: Floats, points: Floats) -> tuple[Floats, Ints]:
    """Run k-means from `centroids`, and return the final centroids and each point's cluster index.

    The centroid of an empty cluster does not move. scikit-learn would relocate it, and thus its class label.
    """
    clusters = np.full(len(points), -1)
    for _ in range(_MAX_ITERATIONS):
        previous_clusters = clusters
        clusters = nearest(centroids, 1, queries=points)[1][:, 0]
        if np.array_equal(previous_clusters, clusters):
            break
        is_member = clusters == np.arange(len(centroids))[:, None]
        cluster_sizes = is_member.sum(axis=1, keepdims=True)
        centroids = np.where(cluster_sizes > 0, is_member @ points / np.maximum(cluster_sizes, 1), centroids)
    else:
        record_fallback("unconverged_fits")
    return centroids, clusters
