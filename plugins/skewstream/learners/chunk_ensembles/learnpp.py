"""Learn++.CDS and Learn++.NIE, which weight each member by a time-weighted average of its errors."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import Field

from platform_core import Ints
from skewstream.learners.chunk_ensembles import skill
from skewstream.learners.chunk_ensembles.ensemble import (
    DEFAULT_MEMBER_LIMIT,
    ChunkMember,
    MaxMembers,
    ModelsPerChunk,
    WeightedEnsemble,
)
from skewstream.tables import Table, sample_without_replacement
from skewstream.tables.parameters import NearestNeighbourCount
from skewstream.tables.transformer import apply_resampler
from skewstream.transformers.oversampling import SmoteOversampler

MIN_ERROR = 0.01
"""The authors' lower bound on the error. The newest member is scored on its training rows, and with a bound
near 0 it would outvote the others."""


@dataclass(eq=False)
class LearnppMember(ChunkMember):
    """A member with its error history: the numerator and denominator of the time-weighted mean of β.

    β = ε / (1 − ε) is the normalised error on one chunk.
    """

    age: int = 0
    weighted_beta_sum: float = 0.0
    sigmoid_weight_sum: float = 0.0


class Learnpp(WeightedEnsemble):
    """The member weighting of Learn++.NSE. A subclass implements `compute_error`."""

    family = "chunk ensembles: no stored instances"
    paper = "Ditzler & Polikar (2013)"

    n_members: MaxMembers = DEFAULT_MEMBER_LIMIT
    slope: Annotated[
        float, Field(ge=0, le=5, description="Slope a of the sigmoid that weights a member's errors by age.")
    ] = 0.5
    midpoint: Annotated[float, Field(ge=0, le=100, description="Midpoint b of that sigmoid, in chunks.")] = (
        10.0
    )

    def compute_error(self, chunk: Table, predicted: Ints) -> float:
        """Return the error ε of a member that has `predicted` these labels for `chunk`."""
        raise NotImplementedError

    def fit_member(self, tables: list[Table]) -> ChunkMember:
        return LearnppMember(super().fit_member(tables).models)

    def weigh(self, chunk: Table, newcomer: ChunkMember | None) -> None:
        for member in cast(list[LearnppMember], self.members):
            error = self.compute_error(chunk, member.predict(chunk.X))
            if member is newcomer and error > 0.5:
                member.models = self.fit_member(self.balance(chunk)).models
                error = self.compute_error(chunk, member.predict(chunk.X))
            error = min(max(error, MIN_ERROR), 0.5)
            sigmoid_weight = 1 / (1 + math.exp(-self.slope * (member.age - self.midpoint)))
            member.age += 1
            member.weighted_beta_sum += sigmoid_weight * error / (1 - error)
            member.sigmoid_weight_sum += sigmoid_weight
            member.weight = math.log(member.sigmoid_weight_sum / member.weighted_beta_sum)


class LearnppCds(Learnpp):
    """Learn++.CDS: applies SMOTE to each chunk, and weights members by their penalty-weighted errors.

    The rows that the current ensemble misclassifies have larger penalty weights.
    """

    k: NearestNeighbourCount = 5

    def update(self, chunk: Table) -> None:
        self._penalty_weights = np.ones(len(chunk))
        if self.members:
            is_misclassified = self.combine_votes(chunk.X).argmax(axis=1) != chunk.y
            self._penalty_weights[~is_misclassified] = is_misclassified.mean() or 1.0
        super().update(chunk)

    def balance(self, chunk: Table) -> list[Table]:
        return [apply_resampler(SmoteOversampler(k=self.k), chunk, self.rng)]

    def compute_error(self, chunk: Table, predicted: Ints) -> float:
        return float(self._penalty_weights @ (predicted != chunk.y) / self._penalty_weights.sum())


class LearnppNie(Learnpp):
    """Learn++.NIE: one UnderBagging sub-ensemble per chunk, weighted by an error measure for class imbalance.

    A chunk with a single class is skipped, since these measures are undefined on it.
    """

    min_classes = 2

    n_models: ModelsPerChunk = 5
    measure: Annotated[
        Literal["f1", "g_mean", "balanced_accuracy"],
        Field(description="The score from which a member's error is computed, as 1 − score."),
    ] = "f1"

    def balance(self, chunk: Table) -> list[Table]:
        minority_rows = np.flatnonzero(chunk.y != chunk.classes[-1])
        sample_size = max(1, len(chunk) // self.n_models)
        return [
            chunk[np.append(minority_rows, sample_without_replacement(chunk.majority, sample_size, self.rng))]
            for _ in range(self.n_models)
        ]

    def compute_error(self, chunk: Table, predicted: Ints) -> float:
        return float(1 - getattr(skill, self.measure)(chunk, predicted))
