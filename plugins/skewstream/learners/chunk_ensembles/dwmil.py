"""Dynamic weighted majority for imbalance learning (Lu, Cheung & Tang 2017)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from skewstream.learners.chunk_ensembles.ensemble import (
    DEFAULT_MEMBER_LIMIT,
    ChunkMember,
    MaxMembers,
    ModelsPerChunk,
    WeightedEnsemble,
)
from skewstream.learners.chunk_ensembles.skill import g_mean
from skewstream.tables import Table


class Dwmil(WeightedEnsemble):
    """DWMIL: UnderBagging members whose weights are multiplied by their G-mean on each new chunk.

    A member is removed when its weight falls below `min_weight`. A chunk with a single class is skipped.
    """

    family = "chunk ensembles: no stored instances"
    paper = "Lu, Cheung & Tang (2017)"
    min_classes = 2

    n_members: MaxMembers = DEFAULT_MEMBER_LIMIT
    n_models: ModelsPerChunk = 11
    min_weight: Annotated[
        float, Field(ge=0, lt=1, description="Weight threshold θ below which a member is removed.")
    ] = 0.001

    def balance(self, chunk: Table) -> list[Table]:
        shape = self.n_models, len(chunk.minority)
        return [
            chunk[bag] for bag in np.hstack([self.rng.choice(rows, shape) for rows in chunk.rows.values()])
        ]

    def weigh(self, chunk: Table, newcomer: ChunkMember | None) -> None:
        if len(self.members) > 1:
            for member in self.members:
                member.weight *= g_mean(chunk, member.predict(chunk.X))

    def prune(self) -> None:
        self.members = [member for member in self.members if member.weight >= self.min_weight]
        super().prune()
