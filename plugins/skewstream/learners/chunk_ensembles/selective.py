"""SERA, MuSeRA and REA, which add to each chunk the past minority rows that are most similar to it."""

import math

import numpy as np

from platform_core import Floats, record_fallback
from skewstream.fast.structs import Bools
from skewstream.learners.chunk_ensembles.ensemble import (
    DEFAULT_MEMBER_LIMIT,
    ChunkMember,
    MaxMembers,
    ModelsPerChunk,
    WeightedEnsemble,
)
from skewstream.learners.chunk_ensembles.minorities import (
    Accumulating,
    TargetMinorityRatio,
    get_minority_labels,
    get_newest_indices,
)
from skewstream.learners.chunk_ensembles.skill import compute_squared_error
from skewstream.tables import Encoding, Table, find_smallest_indices, nearest
from skewstream.tables.parameters import NearestNeighbourCount
from skewstream.tables.table import concatenate_tables

FAMILY = "chunk ensembles: selected minority"


class SelectiveEnsemble(Accumulating):
    """Adds (`ratio` − the chunk's class ratio) × the chunk size past minority rows, most similar first."""

    ratio: TargetMinorityRatio = 0.5

    def compute_dissimilarities(self, past: Floats, points: Floats, is_same_class: Bools) -> Floats:
        """Return the dissimilarity of each `past` row to the chunk's `points`.

        `is_same_class` marks the points that have the class of `past`.
        """
        return compute_squared_mahalanobis(past, points[is_same_class])

    def balance(self, chunk: Table) -> list[Table]:
        parts = [chunk]
        n_majority = len(chunk.majority)
        encoding = Encoding(self.schema, chunk.X)
        points = encoding.encode(chunk.X)
        for label in get_minority_labels(chunk):
            past = self.past[label]
            n_minority = int(chunk.sizes[label])
            count = max(0, round((self.ratio - n_minority / n_majority) * (n_minority + n_majority)))
            if n_minority and 0 < count < len(past):
                dissimilarities = self.compute_dissimilarities(
                    encoding.encode(past.X), points, chunk.y == label
                )
                parts.append(past[find_smallest_indices(dissimilarities, count, self.rng)])
            else:
                record_fallback("selections_by_age", 0 < count < len(past))
                parts.append(past[get_newest_indices(past, count)])
        return [concatenate_tables(*parts)]


def compute_squared_mahalanobis(queries: Floats, reference: Floats) -> Floats:
    """Return the squared Mahalanobis distance of each of `queries` from the distribution of `reference`.

    Too few reference points give a singular covariance. Each missing degree of freedom is then supplied by
    the pooled covariance of `queries` and `reference`, which are rows of one class.
    """
    pooled = np.vstack([queries, reference])
    is_varying = np.ptp(pooled, axis=0) > 0
    pooled = pooled[:, is_varying] / pooled[:, is_varying].std(axis=0)
    offsets, residuals = np.split(pooled - pooled[len(queries) :].mean(axis=0), [len(queries)])
    scatter = residuals.T @ residuals
    width = len(scatter)
    if not width:
        return np.zeros(len(queries))
    missing_rank = width - int(np.linalg.matrix_rank(scatter, rtol=1e-9, hermitian=True))
    if missing_rank:
        record_fallback("regularised_covariances")
        centred = pooled - pooled.mean(axis=0)
        # The identity keeps the prior invertible when columns are collinear, as one-hot columns are.
        scatter += missing_rank * (centred.T @ centred + width * np.eye(width)) / (len(pooled) + width)
    covariance = scatter / (len(reference) - 1 + missing_rank)
    squared_distances: Floats = np.einsum("ij,ji->i", offsets, np.linalg.solve(covariance, offsets.T))
    return squared_distances


class Sera(SelectiveEnsemble):
    """Selectively recursive approach: reuses the past minority rows with the smallest Mahalanobis distance.

    The models of each chunk replace those of the previous chunk. They are trained by biased bagging, which
    draws a minority row with twice the probability of a majority row.
    """

    family = FAMILY
    paper = "Chen & He (2009)"

    n_models: ModelsPerChunk = 10

    def balance(self, chunk: Table) -> list[Table]:
        [table] = super().balance(chunk)
        candidate_rows = np.r_[np.arange(len(table)), np.flatnonzero(table.y != chunk.classes[-1])]
        return [table[self.rng.choice(candidate_rows, len(table))] for _ in range(self.n_models)]


class Musera(SelectiveEnsemble, WeightedEnsemble):
    """Multiple SERA: SERA's selection of past rows, with one member per chunk weighted by ln(1 / MSE)."""

    family = FAMILY
    paper = "Chen, He, Li & Desai (2010)"

    n_members: MaxMembers = DEFAULT_MEMBER_LIMIT

    def weigh(self, chunk: Table, newcomer: ChunkMember | None) -> None:
        # The newest member is scored on its own training rows. With an error of 0 it would outvote the rest.
        min_error = 0.5 / len(chunk)
        for member in self.members:
            member.weight = -math.log(
                max(compute_squared_error(chunk, member.predict_proba(chunk.X)), min_error)
            )


class Rea(Musera):
    """Recursive ensemble approach: reuses the past minority rows with the most minority neighbours.

    The `k` nearest neighbours are searched in the current chunk. Members are weighted as in `musera`.
    """

    paper = "Chen & He (2011)"

    k: NearestNeighbourCount = 10

    def compute_dissimilarities(self, past: Floats, points: Floats, is_same_class: Bools) -> Floats:
        _, neighbours = nearest(points, self.k, self.rng, past)
        other_class_counts: Floats = (~is_same_class)[neighbours].sum(axis=1, dtype=float)
        return other_class_counts
