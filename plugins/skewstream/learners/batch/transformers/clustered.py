"""Resamplers that distribute their samples over the clusters within each class."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import BatchLearner, Floats, Ints
from skewstream.bridges.sklearn_common import fit_kmeans
from skewstream.learners.batch.kernels.svm import Svm
from skewstream.tables import Table, find_smallest_indices, nearest, standardise_rows
from skewstream.tables.encoding import standardise_table
from skewstream.tables.learner import fit_clone
from skewstream.tables.transformer import TableResampler
from skewstream.transformers.undersampling import INFORMED_UNDERSAMPLING


class Cbo(TableResampler):
    """Cluster-based oversampling: duplicates rows to remove between-class and within-class imbalance."""

    family = "batch resampling: cluster-based"
    paper = "Jo & Japkowicz (2004)"

    n_clusters: Annotated[int, Field(ge=1, description="Number of k-means clusters per class.")] = 3

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        points = standardise_rows(table.schema, table.X)
        sampled_rows = [np.arange(len(table))]
        target_size = 0
        for rows in reversed(table.rows.values()):  # the majority class, first, sets the target size
            _, clusters = fit_kmeans(points[rows], self.n_clusters, rng)
            sizes = np.bincount(clusters)
            target_size = target_size or int(sizes.max()) * len(sizes)
            for cluster, size in enumerate(sizes.tolist()):
                sampled_rows.append(
                    rng.choice(rows[clusters == cluster], max(round(target_size / len(sizes)) - size, 0))
                )
        return table[np.concatenate(sampled_rows)]


class Dsus(TableResampler):
    """A reconstruction of diversified sensitivity-based undersampling (DSUS).

    The sample starts with the rows nearest to cluster centres. Each round fits `base`, clusters the remaining
    rows of each class to obtain diverse candidates, and adds those with the highest stochastic sensitivity.
    It stops when all minority rows are selected.
    """

    family = INFORMED_UNDERSAMPLING
    paper = "Ng, Hu, Yeung, Yin & Roli (2015)"

    base: Annotated[BatchLearner, Field(description="The learner whose sensitivity is measured.")] = Svm()
    nudge: Annotated[
        float, Field(gt=0, description="Maximum perturbation of a feature, in standard deviations.")
    ] = 0.1
    n_nudges: Annotated[
        int, Field(ge=1, le=1000, description="Number of random perturbations per candidate.")
    ] = 20

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        scaled = standardise_table(table)
        rows_per_round = math.isqrt(len(table.minority))
        is_selected = np.zeros(len(table), np.bool_)
        for rows in table.rows.values():
            is_selected[_find_representatives(scaled.X, rows, rows_per_round, rng)] = True
        while remaining_count := int((~is_selected[table.minority]).sum()):
            model = fit_clone(self.base, scaled[is_selected], rng)
            for rows in table.rows.values():
                candidates = _find_representatives(scaled.X, rows[~is_selected[rows]], remaining_count, rng)
                sensitivity = self.compute_sensitivity(model, scaled.X[candidates], rng)
                is_selected[candidates[find_smallest_indices(-sensitivity, rows_per_round, rng)]] = True
        return table[is_selected]

    def compute_sensitivity(self, model: BatchLearner, points: Floats, rng: np.random.Generator) -> Floats:
        """Return the mean squared change in the probabilities of `model` when `points` are perturbed."""
        proba = model.predict_proba(points)
        squared_changes = np.zeros(len(points))
        if len(points) == 0:
            return squared_changes
        for _ in range(self.n_nudges):
            perturbed = points + rng.uniform(-self.nudge, self.nudge, points.shape)
            squared_changes += np.square(model.predict_proba(perturbed) - proba).mean(axis=1)
        return squared_changes / self.n_nudges


def _find_representatives(points: Floats, rows: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Return those of `rows` that are nearest to the centres of `count` k-means clusters."""
    if len(rows) <= count:
        return rows
    # `count` may be in the thousands.
    centres, _ = fit_kmeans(points[rows], count, rng, init="random", max_iter=10)
    return rows[np.unique(nearest(points[rows], 1, rng, centres)[1])]
