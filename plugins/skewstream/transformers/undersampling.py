"""Undersamplers, which remove rows from every class except the minority class."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from skewstream.bridges.sklearn_transformers import ImblearnResampler
from skewstream.tables import (
    Table,
    find_smallest_indices,
    nearest,
    sample_without_replacement,
    standardise_rows,
)
from skewstream.tables.neighbours import limit_neighbour_count
from skewstream.tables.parameters import NearestNeighbourCount
from skewstream.tables.transformer import TableResampler

INFORMED_UNDERSAMPLING = "batch resampling: informed undersampling"


class Undersampler(TableResampler):
    """Base class of resamplers that reduce each class to the minority class's size divided by `ratio`."""

    ratio: Annotated[
        float, Field(gt=0, le=1, description="Target size ratio of the minority class to each other class.")
    ] = 1.0

    def compute_target_sizes(self, table: Table) -> dict[int, int]:
        """Return the target size of each class of `table` that exceeds it."""
        size = round(len(table.minority) / self.ratio)
        return {label: size for label, rows in table.rows.items() if len(rows) > size}


class Rus(Undersampler):
    """Random undersampling: removes majority rows."""

    family = "batch resampling: random"
    paper = "He & Garcia (2009)"

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        sizes = self.compute_target_sizes(table)
        retained_rows = [
            sample_without_replacement(rows, sizes.get(label, len(rows)), rng)
            for label, rows in table.rows.items()
        ]
        return table[np.sort(np.concatenate(retained_rows))]


class MostDistant(Undersampler):
    """Keeps the majority rows that are farthest, on average, from their nearest minority rows."""

    family = INFORMED_UNDERSAMPLING
    paper = "Zhang & Mani (2003)"

    k: NearestNeighbourCount = 3

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        points = standardise_rows(table.schema, table.X)
        retained_rows = dict(table.rows)
        for label, size in self.compute_target_sizes(table).items():
            distances, _ = nearest(points[table.minority], self.k, queries=points[retained_rows[label]])
            retained_rows[label] = retained_rows[label][
                find_smallest_indices(-distances.mean(axis=1), size, rng)
            ]
        return table[np.sort(np.concatenate(list(retained_rows.values())))]


class NearMiss1(ImblearnResampler, Undersampler):
    """NearMiss-1: keeps the majority rows that are closest to their nearest minority rows."""

    name = "near_miss_1"
    family = INFORMED_UNDERSAMPLING
    paper = "Zhang & Mani (2003)"
    version: ClassVar[int] = 1

    k: NearestNeighbourCount = 3

    def build(self, table: Table) -> Any:
        from imblearn.under_sampling import NearMiss

        sizes = self.compute_target_sizes(table)
        return NearMiss(
            sampling_strategy=sizes,
            version=self.version,
            n_neighbors=limit_neighbour_count(self.k, len(table.minority)),
            n_neighbors_ver3=min([self.k, *sizes.values()]),
        )


class NearMiss2(NearMiss1):
    """NearMiss-2: keeps the majority rows that are closest to their farthest minority rows."""

    name = "near_miss_2"
    version = 2


class NearMiss3(NearMiss1):
    """NearMiss-3: keeps majority rows from among the nearest to each minority row."""

    name = "near_miss_3"
    version = 3


class ClusterCentroids(ImblearnResampler, Undersampler):
    """Replaces the majority class by k-means centroids, one for each row of its target size."""

    family = "batch resampling: cluster-based"
    paper = "Lin, Tsai, Hu & Jhang (2017)"
    voting: ClassVar[str] = "soft"

    def build(self, table: Table) -> Any:
        from imblearn import under_sampling

        return under_sampling.ClusterCentroids(
            sampling_strategy=self.compute_target_sizes(table), voting=self.voting
        )


class ClusterNearest(ClusterCentroids):
    """Keeps the majority row nearest to each centroid of a k-means clustering of the majority."""

    voting = "hard"
