"""A spatial index of cells with bounding boxes, which lets a search skip most points."""

import numpy as np

from platform_core import Floats, Ints
from skewstream.fast.neighbours.query import NeighbourQuery
from skewstream.fast.queues import RowQueue
from skewstream.fast.simd.scan_blocks import (
    BLOCK_SIZE,
    ScanBlock,
    Singles,
    Words,
    count_missing_bits,
    fill_block,
    load_block,
    mask_within_bound,
    pop_lowest_bit,
    store_block,
)
from skewstream.fast.structs import Struct, copy_enlarged, inlined, interpreted

CELL_CAPACITY = 8 * BLOCK_SIZE
"""The maximum number of points per cell. Scanning is cheaper than selecting cells, so cells are large."""
_MIN_PARTITION_SIZE = CELL_CAPACITY // 16
"""The minimum number of points on each side of a cut."""


class BoundingBoxes(Struct):
    """Bounding boxes, stored by block and then by axis or word. `words` is the union of category bits."""

    query: NeighbourQuery
    are_points: bool
    """Whether the boxes are points, for which `lows` also serves as `highs`."""
    lows: Singles
    highs: Singles
    words: Words

    def __init__(self, query: NeighbourQuery, are_points: bool) -> None:
        self.query = query
        self.are_points = are_points
        self.words = np.zeros(0, np.uint32)
        self.lows = np.zeros(0, np.float32)
        self.highs = np.zeros(0, np.float32)

    def reserve_boxes(self, n_boxes: int) -> None:
        n_boxes += -n_boxes % BLOCK_SIZE
        self.words = copy_enlarged(self.words, n_boxes * len(self.query.words))
        self.lows = copy_enlarged(self.lows, n_boxes * len(self.query.axes))
        self.highs = copy_enlarged(self.highs, 0 if self.are_points else len(self.lows))

    def extend_box(self, box: int, values: Floats, is_new: bool) -> None:
        """Extend `box` to contain `values`, which `query` has packed. Missing values are ignored."""
        axes = self.query.axes
        words = self.query.words
        lane = box % BLOCK_SIZE
        for w in range(len(words)):
            offset = (box - lane) * len(words) + w * BLOCK_SIZE + lane
            self.words[offset] = words[w] if is_new else words[w] | self.words[offset]
        for a in range(len(axes)):
            offset = (box - lane) * len(axes) + a * BLOCK_SIZE + lane
            value = axes[a].compute_coordinate(values[axes[a].feature])
            if is_new or value < self.lows[offset] or np.isnan(self.lows[offset]):
                self.lows[offset] = value
            if not self.are_points and (is_new or value > self.highs[offset] or np.isnan(self.highs[offset])):
                self.highs[offset] = value

    @inlined
    def count_mismatches(self, first: int) -> ScanBlock:
        """Return the packed features' exact part of the squared distances to a block of boxes."""
        words = self.query.words
        counts = fill_block(float(self.query.n_missing))
        for w in range(len(words)):
            counts = counts + count_missing_bits(self.words, first * len(words) + w * BLOCK_SIZE, words[w])
        return counts

    @inlined
    def add_axis_distances(self, first: int, squared_distances: ScanBlock, bound: float) -> ScanBlock:
        """Add the axes' approximate part of the distances, stopping early once all exceed `bound`."""
        axes = self.query.axes
        highs = self.lows if self.are_points else self.highs
        for a in range(len(axes)):
            if a % 16 == 0 and not mask_within_bound(squared_distances, bound, BLOCK_SIZE):
                break
            offset = first * len(axes) + a * BLOCK_SIZE
            gaps = axes[a].estimate_distances(load_block(self.lows, offset), load_block(highs, offset))
            squared_distances = squared_distances + gaps * gaps
        return squared_distances


class CellIndex(Struct):
    """Point `cell * CELL_CAPACITY + position` represents a queue item, and may outlive its eviction."""

    queue: RowQueue
    query: NeighbourQuery
    n_cells: int
    sizes: Ints
    boxes: BoundingBoxes
    box_distances: Singles
    """By cell, the approximate squared distance from the query to its box."""
    points: BoundingBoxes
    items: Ints
    split_buffer: Ints
    """Holds the items of a cell while it is split."""

    def __init__(self, queue: RowQueue, query: NeighbourQuery) -> None:
        self.queue = queue
        self.query = query
        self.split_buffer = np.zeros(CELL_CAPACITY, np.int64)
        self.boxes = BoundingBoxes(query, are_points=False)
        self.points = BoundingBoxes(query, are_points=True)
        self.sizes = np.zeros(0, np.int64)
        self.items = np.zeros(0, np.int64)
        self.box_distances = np.zeros(0, np.float32)

    def compute_box_distances(self) -> int:
        """Fill `box_distances` for the current query, and return the nearest cell, or the newest on ties."""
        nearest_cell = 0
        min_distance = np.inf
        for first in range(0, self.n_cells, BLOCK_SIZE):
            distances = self.boxes.add_axis_distances(first, self.boxes.count_mismatches(first), np.inf)
            store_block(self.box_distances, first, distances)
            mask = mask_within_bound(distances, min_distance, self.n_cells - first)
            while mask:
                position, mask = pop_lowest_bit(mask)
                if self.box_distances[first + position] <= min_distance:
                    nearest_cell = first + position
                    min_distance = self.box_distances[first + position]
        return nearest_cell

    def insert_item(self, item: int) -> None:
        self.query.set_values(self.queue.get_values(item))
        cell = self.compute_box_distances() if self.n_cells else self._allocate_cell()
        self._append_item(cell, item)
        if self.sizes[cell] == CELL_CAPACITY:
            self._split_cell(cell)

    def _append_item(self, cell: int, item: int) -> None:
        point = cell * CELL_CAPACITY + self.sizes[cell]
        values = self.queue.get_values(item)
        self.points.extend_box(point, values, True)
        self.boxes.extend_box(cell, values, self.sizes[cell] == 0)
        self.items[point] = item
        self.sizes[cell] += 1

    def _split_cell(self, cell: int) -> None:
        """Move the points above the best cut to a new cell, or the newer half if there is no valid cut."""
        n_items = 0
        for item in self.items[cell * CELL_CAPACITY : (cell + 1) * CELL_CAPACITY]:
            self.split_buffer[n_items] = item
            n_items += item >= self.queue.first  # evicted items are dropped here
        items = self.split_buffer[:n_items]
        self.sizes[cell] = 0
        feature, mean = self._find_best_cut(items)
        upper_cell = self._allocate_cell() if n_items > CELL_CAPACITY // 2 else cell
        for position in range(n_items):
            values = self.queue.get_values(items[position])
            is_upper = 2 * position >= n_items if np.isnan(mean) else values[feature] > mean
            self.query.pack_categories(values)
            self._append_item(upper_cell if is_upper else cell, items[position])

    def _find_best_cut(self, items: Ints) -> tuple[int, float]:
        """Return the feature with the highest scaled mean absolute deviation, and its mean."""
        query = self.query
        max_deviation = 0.0
        best = (0, np.nan)
        for j in query.packed_features:
            mean, deviation = self._compute_spread(items, j)
            if min(deviation, 0.5) > max_deviation:  # two categories are never more than 1 apart
                max_deviation = min(deviation, 0.5)
                best = (j, mean)
        for a in range(len(query.axes)):
            mean, deviation = self._compute_spread(items, query.axes[a].feature)
            if deviation * query.axes[a].scale > max_deviation:
                max_deviation = deviation * query.axes[a].scale
                best = (query.axes[a].feature, mean)
        return best

    def _compute_spread(self, items: Ints, feature: int) -> tuple[float, float]:
        """Return the mean and the mean absolute deviation; the latter is 0 if the cut is too unbalanced."""
        total = 0.0
        n_known = 0
        for item in items:
            value = self.queue.get_values(item)[feature]
            if not np.isnan(value):
                total = total + value
                n_known = n_known + 1
        mean = total / max(1, n_known)
        excess = 0.0
        n_above = 0
        for item in items:
            difference = self.queue.get_values(item)[feature] - mean
            excess = excess + (difference if difference > 0 else 0.0)
            n_above = n_above + int(difference > 0)
        is_balanced = _MIN_PARTITION_SIZE <= n_above <= len(items) - _MIN_PARTITION_SIZE
        return mean, 2 * excess / n_known if is_balanced else 0.0

    def _allocate_cell(self) -> int:
        if self.n_cells == len(self.sizes):
            self._reserve_cells(max(1, 2 * self.n_cells))
        self.sizes[self.n_cells] = 0
        self.n_cells += 1
        return self.n_cells - 1

    @interpreted
    def _reserve_cells(self, n_cells: int) -> None:
        self.sizes = copy_enlarged(self.sizes, n_cells)
        self.items = copy_enlarged(self.items, n_cells * CELL_CAPACITY)
        self.box_distances = copy_enlarged(self.box_distances, max(n_cells, BLOCK_SIZE))
        self.boxes.reserve_boxes(n_cells)
        self.points.reserve_boxes(n_cells * CELL_CAPACITY)
