"""Base classes of chunk ensembles, which consist of a balancing, a weighting and a pruning rule."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from platform_core import BatchLearner, Floats, Ints, Schema, record_fallback
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.tables import Table, find_smallest_indices
from skewstream.tables.learner import fit_clone, predict_labels
from skewstream.tables.parameters import BaseBatchLearner
from skewstream.tables.periodic import PeriodicLearner

__all__ = ["ChunkEnsemble", "ChunkMember", "WeightedEnsemble"]

LabelledChunkSize = Annotated[
    int, Field(ge=2, le=10_000_000, description="Number of labelled instances per chunk.")
]
MaxMembers = Annotated[int | None, Field(ge=1, description="Maximum number of members; None for no limit.")]
ModelsPerChunk = Annotated[
    int, Field(ge=1, le=1000, description="Number of models that are fitted on each chunk.")
]

DEFAULT_MEMBER_LIMIT = 50
"""The default `n_members` of methods whose papers never prune, which bounds memory on an endless stream."""


@dataclass(eq=False)
class ChunkMember:
    """The models that were fitted on one chunk, which vote as one member.

    Args:
        models: The fitted batch learners.
        weight: The member's weight in the ensemble.
    """

    models: list[BatchLearner]
    weight: float = 1.0

    def predict_proba(self, X: Floats) -> Floats:
        """Return the mean of the models' probabilities for the rows `X`."""
        first, *others = (model.predict_proba(X) for model in self.models)
        return sum(others, first) / len(self.models) if others else first

    def predict(self, X: Floats) -> Ints:
        """Return the most probable class of each row of `X`."""
        return predict_labels(self.predict_proba(X))


class ChunkEnsemble(PeriodicLearner):
    """An ensemble that adds one member per chunk. A subclass may override `balance`, `weigh` and `prune`.

    The model changes only at the end of a chunk, so the rows in between are predicted as a block.
    """

    min_classes: ClassVar[int] = 1
    """The minimum number of classes in a chunk. A chunk with fewer is skipped."""

    base: BaseBatchLearner = DecisionTree()
    chunk_size: LabelledChunkSize = 500

    def balance(self, chunk: Table) -> list[Table]:
        """Return one training set for each model of the new member. By default, `[chunk]`.

        Args:
            chunk: The labelled rows of the newest chunk.
        """
        return [chunk]

    def weigh(self, chunk: Table, newcomer: ChunkMember | None) -> None:
        """Set the `weight` of each of `members`. By default, all weights stay 1.

        Args:
            chunk: The labelled rows of the newest chunk, not resampled.
            newcomer: The new member, which is the last of `members`, or None if the chunk produced none.
        """

    def prune(self) -> None:
        """Remove members. By default, only the newest member is retained."""
        del self.members[:-1]

    @property
    def period(self) -> int:
        return self.chunk_size

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self.members: list[ChunkMember] = []
        self._rows_used = 0.0

    def update(self, chunk: Table) -> None:
        """Train a member on `chunk`, then reweight and prune the ensemble."""
        if len(chunk.classes) < self.min_classes:
            record_fallback("skipped_chunks")
            return
        newcomer = self.train_new_member(chunk)
        if newcomer:
            self.members.append(newcomer)
        if self.members:
            self.weigh(chunk, newcomer)
            self.prune()

    def train_new_member(self, chunk: Table) -> ChunkMember | None:
        """Return a member trained on `chunk`, or None if no training set has more than one class."""
        tables = self.balance(chunk)
        if any(np.count_nonzero(table.sizes) > 1 for table in tables):
            return self.fit_member(tables)
        record_fallback("skipped_chunks")
        return None

    def fit_member(self, tables: list[Table]) -> ChunkMember:
        """Return a member with one clone of `base` fitted on each of `tables`."""
        models = [fit_clone(self.base, table, self.rng) for table in tables]
        for model, table in zip(models, tables, strict=True):
            self._rows_used += model.facts().get("rows_used", len(table))
        return ChunkMember(models)

    def predict_held_out_proba(self, chunk: Table, n_folds: int) -> Floats:
        """Return the out-of-fold probabilities of `chunk`. Only the training folds are balanced."""
        proba = np.empty((len(chunk), self.schema.n_classes))
        for train, test in chunk.folds(n_folds, self.rng):
            proba[test] = self.fit_member(self.balance(chunk[train])).predict_proba(chunk.X[test])
        return proba

    def combine_votes(self, X: Floats) -> Floats:
        """Return the weighted mean of the members' probabilities for `X`. A negative weight counts as 0."""
        weights = np.maximum([member.weight for member in self.members], 0.0)
        if not weights.any():
            record_fallback("unweighted_votes", len(X))
            weights = np.ones(len(weights))
        shares = weights / weights.sum()
        proba = np.zeros((len(X), self.schema.n_classes))
        for member, share in zip(self.members, shares.tolist(), strict=True):
            if share:
                proba += share * member.predict_proba(X)
        return proba

    def predict_proba(self, X: Floats) -> Floats:
        return self.combine_votes(X) if self.members else super().predict_proba(X)

    def facts(self) -> dict[str, float]:
        return {"rows_used": self._rows_used, "members": len(self.members)}

    def _update_model(self, X: Floats, y: Ints, weights: Floats) -> None:
        self.update(Table.from_arrays(self.schema, X, y, weights))
        self.model = self.members[-1].models[0] if self.members else None  # any model ends the warm-up


class WeightedEnsemble(ChunkEnsemble):
    """A chunk ensemble that removes the member with the lowest weight when it exceeds `n_members`.

    A subclass overrides any of `balance`, `weigh` and `prune`.
    """

    n_members: MaxMembers = 10

    def prune(self) -> None:
        if self.n_members and len(self.members) > self.n_members:
            [weakest_index] = find_smallest_indices(
                np.array([member.weight for member in self.members]), 1, self.rng
            )
            del self.members[weakest_index]
