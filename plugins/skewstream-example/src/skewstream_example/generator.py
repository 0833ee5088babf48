"""An example stream generator."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Block, Feature, Schema, Stream


class Orbit(Stream):
    """A minority class that orbits the majority class, which causes continuous concept drift."""

    length: Annotated[int, Field(ge=1, description="Number of rows.")] = 20_000
    rare_share: Annotated[float, Field(gt=0, lt=1, description="Share of the minority class.")] = 0.05
    period: Annotated[int, Field(ge=1, description="Rows per full circle.")] = 10_000
    seed: Annotated[int, Field(ge=0, description="Random seed.")] = 1

    @property
    def schema(self) -> Schema:
        return Schema((Feature("x"), Feature("y")), classes=("common", "rare"))

    @property
    def n_rows(self) -> int:
        return self.length

    def blocks(self, size: int) -> Iterator[Block]:
        # A generator for each random quantity, so that the rows do not depend on `size`.
        label_rng, noise_rng = np.random.default_rng(self.seed).spawn(2)
        for start in range(0, self.length, size):
            angle = np.arange(start, min(start + size, self.length)) * 2 * np.pi / self.period
            y = (label_rng.random(len(angle)) < self.rare_share).astype(np.int64)
            centres = 3 * y[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
            yield Block(centres + noise_rng.normal(size=centres.shape), y)
