"""The checkerboard generator of overlapping Gaussians."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema
from skewstream.streams.generators.base import MAX_ROWS, Generator, create_schema
from skewstream.streams.generators.rejection import RowFiller

_CENTRES = np.indices((4, 4)).reshape(2, -1).T
_LABELS = _CENTRES.sum(axis=1) % 2
_SET_COMPONENTS = np.repeat(np.arange(16), np.where(_LABELS == 1, 125, 1250))
"""The mixture component of each row in a set of 1,000 minority and 10,000 majority rows."""


class Checkerboard(Generator):
    """Sixteen overlapping Gaussians on a 4 × 4 grid, with the minority class on alternating cells.

    The centres have integer coordinates from 0 to 3. Without `ratios`, every 11,000 rows are an independent,
    shuffled set with exactly 1,000 minority rows.
    """

    paper = "Liu, Cao, Gao, Bian, Chen, Chang & Liu (2020)"

    length: Annotated[int, Field(ge=1, le=MAX_ROWS, description="Number of rows.")] = len(_SET_COMPONENTS)
    variance: Annotated[
        float, Field(ge=0, description="Variance of each Gaussian; sets the class overlap.")
    ] = 0.1

    @property
    def schema(self) -> Schema:
        return create_schema(2)

    def tags(self) -> dict[str, Any]:
        return {"imbalance_ratio": 10.0, "variance": self.variance} | super().tags()

    def create_filler(self) -> RowFiller:
        order_rng, noise_rng = np.random.default_rng([self.seed, *b"checkerboard"]).spawn(2)
        pending = _SET_COMPONENTS[:0]

        def fill_rows(X: Floats, y: Ints) -> None:
            nonlocal pending
            n_sets = -((len(pending) - len(y)) // len(_SET_COMPONENTS))
            pending = np.concatenate(
                [pending, *(order_rng.permutation(_SET_COMPONENTS) for _ in range(n_sets))]
            )
            components = pending[: len(y)]
            pending = pending[len(y) :]
            X[:] = _CENTRES[components] + noise_rng.normal(0, np.sqrt(self.variance), X.shape)
            y[:] = _LABELS[components]

        return fill_rows
