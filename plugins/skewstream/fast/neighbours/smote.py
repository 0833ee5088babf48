"""SMOTE points (Chawla, Bowyer, Hall & Kegelmeyer 2002) from a pool of instances of one class."""

import math

import numpy as np

from platform_core import Floats, Ints, Schema
from skewstream.fast.jit import inline
from skewstream.fast.model import Row
from skewstream.fast.neighbours.search import Neighbours
from skewstream.fast.queues import RowQueue
from skewstream.fast.random import Random, draw_seed
from skewstream.fast.structs import Struct, inlined
from skewstream.fast.votes import argmax, copy, fill

_SCANNED_COUNTS_PER_ROW = 4
"""The approximate number of counts that can be scanned in the time of one lookup."""


@inline
def compute_retained_length(length: int, limit: int) -> int:
    """Return `length`, or a quarter of `limit` once `length` exceeds it.

    Search time grows with the pool. If the pool stayed full, every later row of a long stream would cost
    twice the average of those before the limit.
    """
    return length if length <= limit else max(1, limit // 4)


class Smote(Struct):
    """Generates SMOTE points from a pool of rows of one class.

    Add rows with `queue.push_row`. Then call `choose_seed`, and `generate_point` any number of times.

    Args:
        schema: The stream's features and classes.
        k: The number of nearest neighbours.
        rng: The source of random seeds.
    """

    neighbours: Neighbours
    queue: RowQueue
    k: int
    random: Random
    cardinalities: Ints
    nominal: Ints
    offsets: Ints
    category_counts: Floats
    """The category counts of each nominal feature, from its offset. All are 0 between seeds."""
    seed_item: int
    point: Row

    def __init__(self, schema: Schema, k: int, rng: np.random.Generator) -> None:
        # A seed may have thousands of duplicates, and each of them would give the same point.
        self.neighbours = Neighbours(schema, finds_all_duplicates=False)
        self.k = k
        self.point = Row(schema.n_features)
        self.queue = self.neighbours.queue
        self.cardinalities = schema.cardinalities
        self.nominal = np.flatnonzero(self.cardinalities)
        self.category_counts = np.zeros(self.cardinalities.sum())
        self.offsets = np.cumsum(self.cardinalities) - self.cardinalities
        self.random.seed(draw_seed(rng))

    def draw_item(self) -> int:
        """Return the queue index of a random row."""
        return self.queue.first + self.random.draw_integer(self.queue.get_size())

    def choose_seed(self, item: int) -> None:
        """Make the row at queue index `item` the seed, and find its neighbours.

        Each nominal value of the generated points is the mode among the seed and its neighbours.
        """
        self.seed_item = item
        n_found = self.neighbours.find_nearest(self.queue.get_values(item), self.k, item)
        copy(self.point.values, self.queue.get_values(item))
        if len(self.nominal) and n_found and self.neighbours.distances[n_found - 1] > 0:
            self._set_nominal_modes()

    def generate_point(self) -> Row:
        """Return a point towards a random neighbour, or else the seed. Valid until the next call."""
        n_found = self.neighbours.n_found
        return self.interpolate_towards(
            self.neighbours.found[self.random.draw_integer(n_found)] if n_found else self.seed_item
        )

    def interpolate_towards(self, item: int) -> Row:
        """Return a point between the seed and row `item`, with one random fraction per numeric feature."""
        seed = self.queue.get_values(self.seed_item)
        neighbour = self.queue.get_values(item)
        for j in range(len(seed)):
            if not self.cardinalities[j]:
                self.point.values[j] = seed[j] + self.random.draw_uniform() * (neighbour[j] - seed[j])
        self.point.changed()
        return self.point

    def _set_nominal_modes(self) -> None:
        category_counts = self.category_counts
        nominal = self.nominal
        offsets = self.offsets
        n_rows = self.neighbours.n_found + 1
        for rank in range(n_rows):
            values = self._get_neighbourhood_values(rank)
            for j in nominal:
                if not math.isnan(values[j]):
                    category_counts[offsets[j] + int(values[j])] += 1
        for j in nominal:
            counts = category_counts[offsets[j] : offsets[j] + self.cardinalities[j]]
            if len(counts) > _SCANNED_COUNTS_PER_ROW * n_rows:
                self.point.values[j] = self._find_sparse_mode(j, counts)
            else:
                mode = argmax(counts)
                self.point.values[j] = mode if counts[mode] else np.nan
                fill(counts, 0.0)

    def _find_sparse_mode(self, feature: int, counts: Floats) -> float:
        """Return the mode of `feature`, the lowest on ties. Only non-zero `counts` are read and cleared."""
        mode = np.nan
        max_count = 0.0
        for rank in range(self.neighbours.n_found + 1):
            value = self._get_neighbourhood_values(rank)[feature]
            if not math.isnan(value):
                category = int(value)
                if counts[category] > max_count or (counts[category] == max_count and category < mode):
                    mode = float(category)
                    max_count = counts[category]
                counts[category] = 0.0
        return mode

    @inlined
    def _get_neighbourhood_values(self, rank: int) -> Floats:
        """Return the values of the seed if `rank` is 0, else those of the neighbour of that rank."""
        return self.queue.get_values(self.neighbours.found[rank - 1] if rank else self.seed_item)
