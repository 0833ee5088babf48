"""EAMIDS and its two baselines, which differ in the past rows that they reuse and in their member scores."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from platform_core import Ints, record_fallback
from skewstream.learners.chunk_ensembles.ensemble import ChunkMember, WeightedEnsemble
from skewstream.learners.chunk_ensembles.minorities import (
    Accumulating,
    MinorityStoreEnsemble,
    TargetMinorityRatio,
    get_minority_labels,
    get_newest_indices,
    select_class_rows,
)
from skewstream.learners.chunk_ensembles.skill import accuracy, f1
from skewstream.tables import Encoding, Table, find_smallest_indices, nearest, smote_rows
from skewstream.tables.parameters import NearestNeighbourCount
from skewstream.tables.table import concatenate_tables, create_empty_table

OversamplingMethod = Annotated[
    Literal["smote", "copies"],
    Field(description="How the remaining deficit of minority rows is filled: by SMOTE or by duplication."),
]
_FOLD_COUNT = 3


class OversamplingEnsemble(WeightedEnsemble):
    """Fills each minority class's deficit with past rows, then by oversampling.

    A member's weight is its score on the newest chunk.
    """

    ratio: TargetMinorityRatio = 1.0
    oversampling: OversamplingMethod = "smote"

    def select_past_rows(self, label: int, class_table: Table, deficit: int, encoding: Encoding) -> Table:
        """Return at most `deficit` past rows of class `label` to add to the chunk's `class_table`."""
        return create_empty_table(self.schema)

    def score_predictions(self, chunk: Table, predicted: Ints) -> float:
        """Return the weight of a member that has `predicted` these labels for `chunk`."""
        return f1(chunk, predicted)

    def balance(self, chunk: Table) -> list[Table]:
        parts = [chunk]
        encoding = Encoding(self.schema, chunk.X)
        target_size = math.ceil(round(self.ratio * len(chunk.majority), 9))
        for label in get_minority_labels(chunk):
            class_table = select_class_rows(chunk, label)
            if len(class_table) < target_size:
                reused_rows = self.select_past_rows(
                    label, class_table, target_size - len(class_table), encoding
                )
                parts.append(reused_rows)
                real_rows = concatenate_tables(class_table, reused_rows)
                if 0 < len(real_rows) < target_size:
                    parts.append(self._oversample_class(real_rows, target_size - len(real_rows), encoding))
        return [concatenate_tables(*parts)]

    def _oversample_class(self, real_rows: Table, count: int, encoding: Encoding) -> Table:
        if self.oversampling == "copies":
            return real_rows[self.rng.integers(len(real_rows), size=count)]
        X = smote_rows(self.schema, real_rows.X, count, self.rng, encoding=encoding)
        return real_rows.with_rows(X, real_rows.y[0], real_rows.weights.mean())

    def weigh(self, chunk: Table, newcomer: ChunkMember | None) -> None:
        older_members = [member for member in self.members if member is not newcomer]
        if len(chunk) - len(chunk.majority) >= _FOLD_COUNT:
            for member in older_members:
                member.weight = self.score_predictions(chunk, member.predict(chunk.X))
            if newcomer:
                newcomer.weight = self.score_predictions(
                    chunk, self.predict_held_out_proba(chunk, _FOLD_COUNT).argmax(axis=1)
                )
        elif newcomer and older_members:  # too few minority rows to score the members
            record_fallback("unscored_members")
            newcomer.weight = sum(member.weight for member in older_members) / len(older_members)


class NeighbourReuseEnsemble(MinorityStoreEnsemble, OversamplingEnsemble):
    """Reuses the past rows that are among the `k` nearest neighbours of a current row, nearest first."""

    k: NearestNeighbourCount = 5

    def select_past_rows(self, label: int, class_table: Table, deficit: int, encoding: Encoding) -> Table:
        past = self.past[label]
        if not len(class_table) or not len(past):
            record_fallback("selections_by_age", len(past) > deficit)
            return past[get_newest_indices(past, deficit)]
        distances, neighbours = nearest(
            encoding.encode(past.X), self.k, self.rng, encoding.encode(class_table.X)
        )
        ranked_rows = neighbours.ravel()[find_smallest_indices(distances.ravel(), neighbours.size, self.rng)]
        _, first_indices = np.unique(ranked_rows, return_index=True)
        return past[ranked_rows[np.sort(first_indices)[:deficit]]]


class Eamids(Accumulating, NeighbourReuseEnsemble):
    """A reconstruction of EAMIDS: balances each chunk with the nearest accumulated minority rows and SMOTE.

    Members are weighted and pruned by F1 on the newest chunk. It follows the paper's abstract, which gives no
    hyperparameters or rules, so its scores are not the authors'.
    """

    family = "chunk ensembles: accumulated minority"
    paper = "Guo & Wang (2015)"


class Idsl(NeighbourReuseEnsemble):
    """A reconstruction of IDSL, a baseline of EAMIDS: reuses the previous chunk's minority rows.

    The remaining deficit is filled by duplication. Members are weighted and pruned by accuracy. No
    description of IDSL was found, so these rules are Skewstream's, and its authorship is inferred from the
    references of EAMIDS.
    """

    family = "chunk ensembles: accumulated minority"
    paper = "probably Godase & Attar (2012)"

    oversampling: OversamplingMethod = "copies"

    def score_predictions(self, chunk: Table, predicted: Ints) -> float:
        return accuracy(chunk, predicted)

    def store_minority_rows(self, chunk: Table) -> None:
        self.past = [select_class_rows(chunk, label) for label in range(self.schema.n_classes)]


class ChunkSmote(OversamplingEnsemble):
    """A reconstruction of EAMIDS's SMOTE baseline: balances each chunk by SMOTE, and stores no past rows.

    Members are weighted and pruned by F1, as in `eamids`.
    """

    family = "chunk ensembles: no stored instances"
    paper = "Chawla, Bowyer, Hall & Kegelmeyer (2002); Guo & Wang (2015)"
