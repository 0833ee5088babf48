"""A table of labelled, weighted rows, and functions that sample from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from platform_core import NO_LABEL, Block, Floats, Ints, Schema


@dataclass(frozen=True)
class Table:
    """An immutable training set. Some classes of the schema may have no rows.

    Indexing with an array of row indices or a Boolean mask returns a table of those rows.

    Args:
        schema: The features and classes.
        X: The feature values, one row per instance.
        y: The class index of each row.
        weights: The weight of each row.

    Example:
        >>> from platform_core import Feature
        >>> schema = Schema((Feature("x"),), ("no", "yes"))
        >>> table = Table(schema, np.zeros((4, 1)), np.array([0, 0, 1, 0]), np.ones(4))
        >>> table.minority.tolist()
        [2]
        >>> table[table.balanced_rows(np.random.default_rng(0))].sizes.tolist()
        [1, 1]
    """

    schema: Schema
    X: Floats
    y: Ints
    weights: Floats

    @classmethod
    def from_arrays(cls, schema: Schema, X: Floats, y: Ints, weights: Floats | None = None) -> Table:
        """Return a table of the rows that have a label and a positive weight.

        Args:
            schema: The features and classes.
            X: The feature values.
            y: The class index of each row, or `NO_LABEL`.
            weights: The weight of each row. By default, 1.
        """
        weights = np.ones(len(y)) if weights is None else np.asarray(weights, np.float64)
        table = cls(schema, np.ascontiguousarray(X, np.float64), np.asarray(y, np.int64), weights)
        is_usable = (table.y != NO_LABEL) & (weights > 0)
        return table if is_usable.all() else table[is_usable]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: NDArray[Any]) -> Table:
        return Table(self.schema, self.X[rows], self.y[rows], self.weights[rows])

    @property
    def block(self) -> Block:
        """`X` and `y`, without the weights."""
        return Block(self.X, self.y)

    @cached_property
    def sizes(self) -> Ints:
        """The number of rows of each of the schema's classes."""
        return np.bincount(self.y, minlength=self.schema.n_classes)

    @cached_property
    def classes(self) -> list[int]:
        """The classes that have rows, by ascending size. Among equal sizes, the higher index comes first."""
        return sorted(np.flatnonzero(self.sizes).tolist(), key=lambda label: (self.sizes[label], -label))

    @cached_property
    def rows(self) -> dict[int, Ints]:
        """The row indices of each class, in the order of `classes`."""
        return {label: np.flatnonzero(self.y == label) for label in self.classes}

    @property
    def minority(self) -> Ints:
        """The row indices of the minority (smallest) class."""
        return self.rows[self.classes[0]]

    @property
    def majority(self) -> Ints:
        """The row indices of the majority (largest) class."""
        return self.rows[self.classes[-1]]

    @property
    def is_weighted(self) -> bool:
        """Whether the rows differ in weight."""
        return bool((self.weights != self.weights[:1]).any())

    @property
    def varying_features(self) -> Ints:
        """The indices of the features that are not constant. NaN counts as a value."""
        first_row = self.X[:1]
        is_equal = (first_row == self.X) | (np.isnan(self.X) & np.isnan(first_row))
        return np.flatnonzero(~is_equal.all(axis=0))

    def compute_balancing_costs(self) -> Floats:
        """Return, per class, the largest total class weight divided by its own, or 1 if it has no rows."""
        sizes = np.bincount(self.y, self.weights, self.schema.n_classes)
        costs: Floats = sizes.max() / np.where(sizes > 0, sizes, sizes.max())
        return costs

    def balanced_rows(self, rng: np.random.Generator) -> Ints:
        """Return the indices of all minority rows and of equally many rows of each other class.

        Args:
            rng: The generator that samples the larger classes, without replacement.
        """
        return np.concatenate(
            [sample_without_replacement(rows, len(self.minority), rng) for rows in self.rows.values()]
        )

    def with_weights(self, weights: Floats) -> Table:
        """Return the same rows with the given `weights`."""
        return Table(self.schema, self.X, self.y, weights)

    def with_rows(self, X: Floats, label: int | Ints, weight: float | Floats = 1.0) -> Table:
        """Return a table of the rows `X` with this table's schema.

        Args:
            X: The feature values.
            label: One class index for all rows, or one per row.
            weight: One weight for all rows, or one per row.
        """
        return Table(self.schema, X, np.full(len(X), label), np.full(len(X), weight))

    def with_appended_rows(self, X: Floats, label: int | Ints, weight: float | Floats = 1.0) -> Table:
        """Return this table with the rows `X` appended. The arguments are those of `with_rows`."""
        return concatenate_tables(self, self.with_rows(X, label, weight))

    def to_unweighted(self, rng: np.random.Generator) -> Table:
        """Return equally many rows of weight 1, each repeated in proportion to its weight.

        Args:
            rng: The generator for the systematic sampling.
        """
        if not self.is_weighted:
            return self.with_weights(np.ones(len(self)))
        # Systematic sampling: unlike a bootstrap, it loses no row whose weight is at least the mean.
        order = rng.permutation(len(self))
        cumulative_weights = np.cumsum(self.weights[order])
        sample_points = (np.arange(len(self)) + rng.random()) * (cumulative_weights[-1] / len(self))
        sampled_rows = np.sort(order[cumulative_weights[:-1].searchsorted(sample_points)])
        return self[sampled_rows].with_weights(np.ones(len(self)))

    def folds(self, n_folds: int, rng: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
        """Yield the training and test indices of each fold of a stratified cross-validation.

        Args:
            n_folds: The number of folds. It is reduced to the number of rows.
            rng: The generator that shuffles each class.
        """
        shuffled_rows = np.concatenate([rng.permutation(rows) for rows in self.rows.values()])
        fold_indices = np.arange(len(self)) % n_folds
        for fold in range(min(n_folds, len(self))):
            yield np.sort(shuffled_rows[fold_indices != fold]), np.sort(shuffled_rows[fold_indices == fold])


def create_empty_table(schema: Schema) -> Table:
    """Return a table of `schema` without rows."""
    return Table.from_arrays(schema, np.empty((0, schema.n_features)), np.empty(0, np.int64))


def concatenate_tables(*tables: Table) -> Table:
    """Return the concatenation of `tables`. One call copies each row once, unlike repeated appends."""
    columns = zip(*((table.X, table.y, table.weights) for table in tables), strict=True)
    return Table(tables[0].schema, *map(np.concatenate, columns))


def select_latest_per_class(table: Table, count: int) -> Table:
    """Return the last `count` rows of each class of `table`, in their original order."""
    return table[np.sort(np.concatenate([rows[-count:] for rows in table.rows.values()]))]


def sample_without_replacement(rows: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Sample row indices without replacement.

    Args:
        rows: The indices to sample from.
        count: The sample size. If it is at least `len(rows)`, `rows` is returned unchanged.
        rng: The random generator.
    """
    return rows if count >= len(rows) else rng.choice(rows, count, replace=False)


def draw_stratified_quantiles(y: Ints, rng: np.random.Generator) -> Floats:
    """Return a random quantile in (0, 1) for each row, evenly spaced within each class of `y`.

    The rows in any interval of quantiles are therefore a stratified sample.
    """
    quantiles = np.empty(len(y))
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        quantiles[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    return quantiles


def find_smallest_indices(values: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Return the indices of the smallest values, in ascending order of value.

    Args:
        values: The values to rank.
        count: The number of indices to return.
        rng: The generator that breaks ties, so that they do not depend on the order of `values`.
    """
    shuffled = rng.permutation(len(values))
    return shuffled[np.argsort(values[shuffled], kind="stable")[:count]]
