"""Storage of minority rows for later chunks. In each chunk, every class but the largest is a minority."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Ints, Schema
from skewstream.learners.chunk_ensembles.ensemble import ChunkEnsemble
from skewstream.tables import Table
from skewstream.tables.table import concatenate_tables, create_empty_table

__all__ = [
    "Accumulating",
    "MinorityStoreEnsemble",
    "get_minority_labels",
    "get_newest_indices",
    "select_class_rows",
]

MinorityMemorySize = Annotated[
    int, Field(ge=1, description="Maximum number of past rows stored per minority class.")
]
TargetMinorityRatio = Annotated[
    float, Field(gt=0, le=1, description="Target number of minority rows per majority row.")
]


def get_minority_labels(chunk: Table) -> list[int]:
    """Return every class except the majority class of `chunk`, including classes without rows in it."""
    return [label for label in range(chunk.schema.n_classes) if label != chunk.classes[-1]]


def select_class_rows(chunk: Table, label: int) -> Table:
    """Return the rows of `chunk` that have the class `label`."""
    return chunk[np.flatnonzero(chunk.y == label)]


def get_newest_indices(table: Table, count: int) -> Ints:
    """Return the indices of the last `count` rows of `table`."""
    return np.arange(max(len(table) - count, 0), len(table))


class MinorityStoreEnsemble(ChunkEnsemble):
    """A chunk ensemble that stores minority rows of earlier chunks in `past`, by class and oldest first."""

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self.past = [create_empty_table(schema)] * schema.n_classes

    def store_minority_rows(self, chunk: Table) -> None:
        """Update `past` with the rows of `chunk`, after the ensemble has trained on it."""
        raise NotImplementedError

    def update(self, chunk: Table) -> None:
        super().update(chunk)
        self.store_minority_rows(chunk)


class Accumulating(MinorityStoreEnsemble):
    """A chunk ensemble that accumulates the newest `memory` rows of each minority class.

    `past[label]` is a table of the stored rows of that class, oldest first, from any number of earlier
    chunks.
    """

    memory: MinorityMemorySize = 10_000

    def store_minority_rows(self, chunk: Table) -> None:
        for label in chunk.classes[:-1]:
            rows = concatenate_tables(self.past[label], select_class_rows(chunk, label))
            self.past[label] = (
                rows[get_newest_indices(rows, self.memory)] if len(rows) > self.memory else rows
            )
