"""Chunk resampling restricted to safe rows: those whose nearest neighbours are of the same class."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, record_fallback
from skewstream.fast.structs import Bools
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.batch.pipeline import PipelineSteps, StreamPipeline
from skewstream.learners.declarations import BaseLearnerParameter
from skewstream.tables import Table, nearest, sample_without_replacement, standardise_rows
from skewstream.tables.parameters import NearestNeighbourCount
from skewstream.tables.transformer import TableResampler
from skewstream.transformers.oversampling import Ros


def _compute_same_class_fraction(
    points: Floats, y: Ints, rows: Ints, k: int, rng: np.random.Generator
) -> Floats:
    """Return, for each of `rows`, the fraction of its `k` nearest neighbours that are of its class."""
    neighbour_indices = nearest(points, k + 1, rng, queries=points[rows])[1]
    # Exclude one match: the row itself or, if all its neighbours are duplicates, one of those.
    same_class_counts = np.maximum(0, (y[neighbour_indices] == y[rows, None]).sum(axis=1) - 1)
    fractions: Floats = same_class_counts / (neighbour_indices.shape[1] - 1)
    return fractions


class SafeRos(TableResampler):
    """A reconstruction of IOSDS's resampler: oversamples minority rows with mostly minority neighbours.

    A class without such a row is oversampled from all its rows, which is counted in `unsafe_oversamplings`.
    """

    family = "data level: informed oversampling"
    paper = "Anupama & Jena (2019)"

    k: NearestNeighbourCount = 5

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        points = standardise_rows(table.schema, table.X)
        selected = [np.arange(len(table))]
        for label in table.classes[:-1]:
            rows = table.rows[label]
            safe = rows[_compute_same_class_fraction(points, table.y, rows, self.k, rng) > 0.5]
            record_fallback("unsafe_oversamplings", len(safe) == 0)
            selected.append(rng.choice(safe if len(safe) else rows, len(table.majority) - len(rows)))
        return table[np.concatenate(selected)]


class SafeRus(TableResampler):
    """A reconstruction of SRE's resampler: undersamples majority rows with only majority neighbours.

    It stops when the classes are balanced or no such row is left.
    """

    family = "data level: informed undersampling"
    paper = "Ren et al. (2019)"

    k: NearestNeighbourCount = 5
    step: Annotated[
        float, Field(gt=0, le=1, description="The fraction of the safe rows that is removed per iteration.")
    ] = 0.1

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        points = standardise_rows(table.schema, table.X)
        y = table.y
        is_retained = np.ones(len(table), np.bool_)
        for label in table.classes[1:]:
            # A row is safe while k rows of its class are nearer than any row of another class.
            class_rows = table.rows[label]
            enemy_points = points[is_retained & (y != label)]
            enemy_distances = nearest(enemy_points, 1, queries=points[class_rows])[0][:, 0]
            is_retained[class_rows] = self._undersample_safe_points(
                points[class_rows], enemy_distances, len(table.minority), rng
            )
        return table[is_retained]

    def _undersample_safe_points(
        self, points: Floats, enemy_distances: Floats, min_count: int, rng: np.random.Generator
    ) -> Bools:
        """Return a mask of the `points` that remain, at least `min_count` of them, after removing safe ones.

        `enemy_distances` holds each point's distance to the nearest row of another class. Only a safe point
        that has lost a neighbour is searched again.
        """
        is_retained = np.ones(len(points), np.bool_)
        safe = np.ones(len(points), np.bool_)
        neighbours = np.zeros((len(points), self.k + 1), np.int64)
        stale = np.arange(len(points))
        while len(remaining := np.flatnonzero(is_retained)) > max(min_count, self.k):
            distances, neighbour_indices = nearest(points[remaining], self.k + 1, queries=points[stale])
            neighbours[stale] = remaining[neighbour_indices]
            safe[stale] = distances[:, -1] < enemy_distances[stale]
            if not safe.any():
                break
            count = min(len(remaining) - min_count, int(np.ceil(self.step * safe.sum())))
            is_retained[sample_without_replacement(np.flatnonzero(safe), count, rng)] = False
            safe &= is_retained
            stale = np.flatnonzero(safe & ~is_retained[neighbours].all(axis=1))
        return is_retained


class Iosds(StreamPipeline):
    """A reconstruction of IOSDS: balances each chunk by oversampling its safe minority instances."""

    family = SafeRos.family
    paper = SafeRos.paper

    steps: PipelineSteps = [SafeRos()]
    base: BaseLearnerParameter = HoeffdingTree()


class Sre(StreamPipeline):
    """A reconstruction of selection-based resampling: iteratively removes a chunk's safe majority rows.

    The classes remain imbalanced where they overlap, so random oversampling completes the balancing.
    """

    family = SafeRus.family
    paper = SafeRus.paper

    steps: PipelineSteps = [SafeRus(), Ros()]
    base: BaseLearnerParameter = HoeffdingTree()
