"""Oversamplers, which add rows to every class except the majority class."""

import math
import sys
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, record_fallback
from skewstream.bridges.sklearn_common import fit_kmeans
from skewstream.bridges.sklearn_transformers import ImblearnResampler
from skewstream.tables import Encoding, Table, smote_rows
from skewstream.tables.encoding import compute_total_variance
from skewstream.tables.learner import compute_softmax
from skewstream.tables.neighbours import limit_neighbour_count
from skewstream.tables.parameters import NearestNeighbourCount
from skewstream.tables.table import concatenate_tables
from skewstream.tables.transformer import TableResampler


class Oversampler(TableResampler):
    """Base class of resamplers that grow each class to `ratio` times the size of the majority class."""

    ratio: Annotated[
        float,
        Field(gt=0, le=1, description="Target size of each class, as a fraction of the majority class."),
    ] = 1.0

    def compute_target_sizes(self, table: Table) -> dict[int, int]:
        """Return the target size of each class of `table` that is below it."""
        size = round(self.ratio * len(table.majority))
        return {label: size for label, rows in table.rows.items() if len(rows) < size}


class Ros(Oversampler):
    """Random oversampling: duplicates minority rows."""

    family = "batch resampling: random"
    paper = "He & Garcia (2009)"

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        copies = [
            rng.choice(table.rows[label], size - table.sizes[label])
            for label, size in self.compute_target_sizes(table).items()
        ]
        return table[np.concatenate([np.arange(len(table)), *copies])]


class SmoteOversampler(Oversampler):
    """SMOTE: generates synthetic minority rows by interpolating between minority nearest neighbours."""

    name = "smote"
    family = "batch resampling: synthetic"
    paper = "Chawla, Bowyer, Hall & Kegelmeyer (2002)"

    k: NearestNeighbourCount = 5

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        encoding = Encoding(table.schema, table.X)
        parts = [table]
        for label, size in self.compute_target_sizes(table).items():
            class_X = table.X[table.rows[label]]
            synthetic = smote_rows(table.schema, class_X, size - len(class_X), rng, self.k, encoding)
            parts.append(table.with_rows(synthetic, label))
        return concatenate_tables(*parts)


_ADASYN_NO_SEED_MESSAGES = ("Not any neigbours belong to the majority class", "No samples will be generated")
"""imbalanced-learn has no exception class for these cases. The misspelling is in its message."""


class _SmoteVariant(SmoteOversampler):
    """Base class of SMOTE variants. A subclass implements `_apply_variant`.

    Plain SMOTE generates any rows that the variant does not, and they are counted in `plain_smote_rows`.
    """

    def _apply_variant(self, table: Table, rng: np.random.Generator) -> Table:
        """Return `table` with the variant's synthetic rows appended."""
        raise NotImplementedError

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        if self.compute_target_sizes(table):
            table = self._apply_variant(table, rng)
        completed = SmoteOversampler._resample_table(self, table, rng)
        record_fallback("plain_smote_rows", len(completed) - len(table))
        return completed


class _ImblearnSmoteVariant(_SmoteVariant, ImblearnResampler):
    def _apply_variant(self, table: Table, rng: np.random.Generator) -> Table:
        if len(table.minority) < 2:
            return table
        try:
            return ImblearnResampler._resample_table(self, table, rng)
        except (RuntimeError, ValueError) as error:
            if str(error).startswith(_ADASYN_NO_SEED_MESSAGES):
                return table
            raise

    def get_sampler_options(self, table: Table) -> tuple[dict[int, int], int]:
        """Return the target class sizes, and `k` limited by the size of the minority class."""
        return self.compute_target_sizes(table), limit_neighbour_count(self.k, len(table.minority) - 1)


class BorderlineSmote(_ImblearnSmoteVariant):
    """Borderline-SMOTE: seeds SMOTE only from the minority rows in the paper's DANGER set.

    A row is in that set if at least half, but not all, of its `m` nearest neighbours have another class.
    """

    family = "batch resampling: adaptive synthetic"
    paper = "Han, Wang & Mao (2005)"

    m: Annotated[
        int, Field(ge=1, description="Number of neighbours that determine whether a row is borderline.")
    ] = 10

    def build(self, table: Table) -> Any:
        from imblearn.over_sampling import BorderlineSMOTE

        sizes, k = self.get_sampler_options(table)
        return BorderlineSMOTE(
            sampling_strategy=sizes, k_neighbors=k, m_neighbors=limit_neighbour_count(self.m, len(table) - 1)
        )


class Adasyn(_ImblearnSmoteVariant):
    """ADASYN: generates more synthetic rows from minority rows with more neighbours of other classes."""

    family = "batch resampling: adaptive synthetic"
    paper = "He, Bai, Garcia & Li (2008)"

    def build(self, table: Table) -> Any:
        from imblearn.over_sampling import ADASYN

        sizes, k = self.get_sampler_options(table)
        return ADASYN(sampling_strategy=sizes, n_neighbors=k)


class KmeansSmote(_SmoteVariant):
    """k-means SMOTE: clusters the rows, filters the clusters by minority share, and applies SMOTE in each.

    Sparser clusters have higher sampling weights.
    """

    paper = "Douzas, Bacao & Last (2018)"

    k: NearestNeighbourCount = 2
    n_clusters: Annotated[int, Field(ge=1, description="Number of k-means clusters over all rows.")] = 8
    min_share: Annotated[
        float | None,
        Field(
            gt=0,
            le=1,
            description="Minimum minority share of a selected cluster; by default that of the table.",
        ),
    ] = None

    def _apply_variant(self, table: Table, rng: np.random.Generator) -> Table:
        encoding = Encoding(table.schema, table.X)
        points = encoding.encode(table.X)
        _, clusters = fit_kmeans(points, self.n_clusters, rng)
        dimension = compute_total_variance(points)
        parts = [table]
        for label, size in self.compute_target_sizes(table).items():
            groups = self._select_clusters(table.rows[label], clusters)
            if not groups:
                continue
            log_sparsities = np.array([_compute_log_sparsity(points[rows], dimension) for rows in groups])
            counts = rng.multinomial(size - table.sizes[label], compute_softmax(log_sparsities[None])[0])
            for rows, count in zip(groups, counts.tolist(), strict=True):
                synthetic = smote_rows(table.schema, table.X[rows], count, rng, self.k, encoding)
                parts.append(table.with_rows(synthetic, label))
        return concatenate_tables(*parts)

    def _select_clusters(self, class_rows: Ints, clusters: Ints) -> list[Ints]:
        """Filter step: return the `class_rows` of each cluster with at least two of them and `min_share`."""
        cluster_sizes = np.bincount(clusters)
        counts = np.bincount(clusters[class_rows], minlength=len(cluster_sizes))
        min_share = self.min_share or len(class_rows) / len(clusters)
        selected = np.flatnonzero((counts >= 2) & (counts / cluster_sizes >= min_share))
        return [class_rows[clusters[class_rows] == cluster] for cluster in selected]


def _compute_log_sparsity(points: Floats, dimension: float) -> float:
    """Return the logarithm of the paper's sparsity: distance ** `dimension` / `len(points)`.

    The distance is the root mean square over all pairs of `points`, which takes linear time.
    """
    mean_square = max(2 * float(points.var(axis=0, ddof=1).sum()), sys.float_info.min)
    return dimension / 2 * math.log(mean_square) - math.log(len(points))
