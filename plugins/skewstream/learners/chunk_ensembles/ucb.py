"""Uncorrelated bagging (Gao, Fan, Han & Yu 2007)."""

import numpy as np

from skewstream.learners.chunk_ensembles.ensemble import ModelsPerChunk
from skewstream.learners.chunk_ensembles.minorities import (
    Accumulating,
    MinorityMemorySize,
    TargetMinorityRatio,
    get_minority_labels,
)
from skewstream.tables import Table
from skewstream.tables.table import concatenate_tables


class Ucb(Accumulating):
    """Uncorrelated bagging: fits each model on all stored minority rows and a disjoint majority subset.

    The models of each chunk replace those of the previous chunk. The default `memory` is no larger than one
    model's majority subset. With a much larger value, the models predict the minority class for almost every
    row.
    """

    family = "chunk ensembles: accumulated minority"
    paper = "Gao, Fan, Han & Yu (2007)"

    n_models: ModelsPerChunk = 5
    ratio: TargetMinorityRatio = 0.4
    memory: MinorityMemorySize = 100

    def balance(self, chunk: Table) -> list[Table]:
        stored_tables = (self.past[label] for label in get_minority_labels(chunk))
        minority = concatenate_tables(chunk[chunk.y != chunk.classes[-1]], *stored_tables)
        majority = self.rng.permutation(chunk.majority)
        subset_size = max(1, min(round(len(minority) / self.ratio), len(majority) // self.n_models))
        subsets = np.split(majority[: subset_size * self.n_models], min(self.n_models, len(majority)))
        return [concatenate_tables(minority, chunk[subset]) for subset in subsets]
