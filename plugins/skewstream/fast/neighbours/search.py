"""Exact nearest-neighbour search over a FIFO pool of rows."""

import numpy as np

from platform_core import Floats, Ints, Schema
from skewstream.fast.neighbours.boxes import CELL_CAPACITY, CellIndex
from skewstream.fast.neighbours.query import NeighbourQuery
from skewstream.fast.neighbours.ranges import SlidingRanges
from skewstream.fast.queues import RowQueue
from skewstream.fast.simd.scan_blocks import BLOCK_SIZE, load_block, mask_within_bound, pop_lowest_bit
from skewstream.fast.structs import Struct, copy_enlarged, inlined, interpreted


class Neighbours(Struct):
    """Exact k-nearest-neighbour search over a sliding pool.

    Add rows with `queue.push_row`, and remove them with `drop_oldest`. Each search first indexes the new
    rows. Nominal differences are 0 or 1, and a missing value has the maximum possible distance.
    Single-precision bounds prune most rows, and the rest are measured exactly.

    Args:
        schema: The stream's features and classes.
        scaled: Whether to divide numeric differences by the feature's range in the pool.
        finds_all_duplicates: If False, a search stops once it has k rows at distance 0.
    """

    queue: RowQueue
    finds_all_duplicates: bool
    """If False, a search stops once it has k rows at distance 0."""
    n_found: int
    found: Ints
    """The queue indices that the latest search found, nearest first. The first `n_found` are valid."""
    distances: Floats
    """The squared distances of `found`."""

    ranges: SlidingRanges
    query: NeighbourQuery
    cells: CellIndex
    first_indexed: int
    n_indexed: int
    """The items in `range(first_indexed, n_indexed)` have been inserted into `cells`."""
    radius: float
    """The exact squared distance within which a further neighbour must lie."""
    bound: float
    """`radius` with a tolerance for single-precision estimates."""

    def __init__(self, schema: Schema, scaled: bool = True, finds_all_duplicates: bool = True) -> None:
        self.queue = RowQueue(schema.n_features)
        self.query = NeighbourQuery(schema, scaled)
        self.finds_all_duplicates = finds_all_duplicates
        self.ranges = SlidingRanges(self.queue, np.flatnonzero(schema.cardinalities == 0))
        self.cells = CellIndex(self.queue, self.query)
        self.found = np.zeros(0, np.int64)
        self.distances = np.zeros(0)

    def drop_oldest(self) -> None:
        """Remove the oldest row from the pool."""
        self.queue.first += 1

    def find_nearest(self, values: Floats, k: int, excluded: int) -> int:
        """Find the nearest rows, and write them to `found` and `distances`.

        Args:
            values: The feature values of the query.
            k: The number of neighbours. Rows tied with the k-th are included.
            excluded: A queue index to skip, or -1.

        Returns:
            The number of rows found.
        """
        self._index_new_items()
        self.query.set_values(values)
        cells = self.cells
        self.n_found = 0
        self.radius = np.inf
        self.bound = np.inf
        if cells.n_cells:
            self._search_cell(cells.compute_box_distances(), k, excluded)
        for bound_fraction in (0.25, 1.0):  # the near cells shrink the radius for the rest
            for first in range(0, cells.n_cells, BLOCK_SIZE):
                mask = mask_within_bound(
                    load_block(cells.box_distances, first), bound_fraction * self.bound, cells.n_cells - first
                )
                while mask:
                    position, mask = pop_lowest_bit(mask)
                    if cells.box_distances[first + position] <= bound_fraction * self.bound:
                        self._search_cell(first + position, k, excluded)
        return self.n_found

    def _search_cell(self, cell: int, k: int, excluded: int) -> None:
        cells = self.cells
        stop = cell * CELL_CAPACITY + self.cells.sizes[cell]
        cells.box_distances[cell] = np.nan  # NaN fails every comparison, so the cell is searched once
        for first in range(cell * CELL_CAPACITY, stop, BLOCK_SIZE):
            mismatches = cells.points.count_mismatches(first)
            estimates = cells.points.add_axis_distances(first, mismatches, self.bound)
            mask = mask_within_bound(estimates, self.bound, stop - first)
            while mask:
                position, mask = pop_lowest_bit(mask)
                item = cells.items[first + position]
                if estimates[position] <= self.bound and item != excluded and item >= self.queue.first:
                    distance = float(mismatches[position]) + self.query.compute_axis_distance(
                        self.queue.get_values(item)
                    )
                    if distance <= self.radius:
                        self._insert_neighbour(item, distance, k)

    @inlined
    def _insert_neighbour(self, item: int, distance: float, k: int) -> None:
        found = self.found
        distances = self.distances
        position = self.n_found
        while position and distances[position - 1] > distance:
            found[position] = found[position - 1]
            distances[position] = distances[position - 1]
            position -= 1
        found[position] = item
        distances[position] = distance
        self.n_found += 1
        if self.n_found >= k and distances[k - 1] < self.radius:
            self.radius = distances[k - 1]
            # Nothing is within a negative bound, which ends the search.
            self.bound = (
                self.query.compute_approximate_bound(self.radius)
                if self.radius or self.finds_all_duplicates
                else -1.0
            )
            while distances[self.n_found - 1] > self.radius:
                self.n_found -= 1

    def _index_new_items(self) -> None:
        queue = self.queue
        cells = self.cells
        if len(self.found) < len(queue.records):
            self._reserve_results(len(queue.records))
        first_new = max(self.n_indexed, queue.first)
        for item in range(first_new, queue.stop):
            self.ranges.add(item)
        if queue.first - self.first_indexed > queue.get_size():  # rebuild, since most points are evicted
            cells.n_cells = 0
            self.first_indexed = queue.first
            first_new = queue.first
        self.query.rescale_axes(self.ranges, cells.n_cells == 0)
        for item in range(first_new, queue.stop):
            cells.insert_item(item)
        self.n_indexed = queue.stop

    @interpreted
    def _reserve_results(self, length: int) -> None:
        self.found = copy_enlarged(self.found, length)
        self.distances = copy_enlarged(self.distances, length)
