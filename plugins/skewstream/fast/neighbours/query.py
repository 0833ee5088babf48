"""Distances from a query row: exact ones to other rows, and approximate ones to blocks of boxes."""

import math
from typing import Annotated

import numpy as np

from platform_core import Floats, Ints, Schema
from skewstream.fast.neighbours.ranges import SlidingRanges
from skewstream.fast.simd.scan_blocks import WORD_BITS, ScanBlock, fill_block, select_maximum, select_minimum
from skewstream.fast.structs import Pool, Record, Struct, inlined
from skewstream.fast.votes import fill

Single = Annotated[float, np.float32]
_MAX_COORDINATE = 1e15
"""Sums of its square are finite in single precision."""
_ROUNDING_ERROR = 2.0**-22
"""Four times the relative rounding error of one single-precision operation."""


class QueryAxis(Record):
    """One unpacked feature of a query.

    The distance to `value` is `min(abs(value - centre) * scale + missing_offset, max_distance)`, or
    `max_distance` if `value` is missing.
    """

    feature: int
    origin: float
    """Coordinates are relative to it, to limit the rounding error of single precision."""
    low: float
    high: float
    scale: float
    centre: float
    missing_offset: float
    max_distance: float
    approximate_centre: Single
    approximate_scale: Single
    approximate_missing_offset: Single
    approximate_max_distance: Single

    @inlined
    def set_range(self, low: float, high: float, scaled: bool) -> None:
        if scaled and 1e-300 < high - low < np.inf:
            self.low = low
            self.high = high
            self.scale = 1 / (high - low)
        else:
            self.low = low
            self.high = max(high, low + 1)
            self.scale = 1.0

    @inlined
    def set_value(self, value: float) -> None:
        width = self.high - self.low
        if not width < np.inf:  # nominal, or missing in every row
            self.centre = value
            self.missing_offset = 0.0
            self.max_distance = 1.0
        elif math.isnan(value):  # the farther end is half the range beyond the middle
            self.centre = self.low + width / 2
            self.max_distance = width * self.scale
            self.missing_offset = self.max_distance / 2
        else:
            self.centre = value
            self.missing_offset = 0.0
            self.max_distance = max(value - self.low, self.high - value) * self.scale
        self.approximate_centre = self.compute_coordinate(self.centre)
        self.approximate_scale = min(self.scale, _MAX_COORDINATE)
        self.approximate_missing_offset = min(self.missing_offset, _MAX_COORDINATE)
        self.approximate_max_distance = min(self.max_distance, _MAX_COORDINATE)

    @inlined
    def compute_coordinate(self, value: float) -> float:
        """Return `value - origin`, clipped. Clipping only shortens distances, so no neighbour is pruned."""
        offset = value - self.origin
        return math.copysign(_MAX_COORDINATE, offset) if abs(offset) > _MAX_COORDINATE else offset

    @inlined
    def compute_distance(self, value: float) -> float:
        distance = abs(value - self.centre) * self.scale + self.missing_offset
        return distance if distance < self.max_distance else self.max_distance

    @inlined
    def estimate_distances(self, lows: ScanBlock, highs: ScanBlock) -> ScanBlock:
        centre = fill_block(self.approximate_centre)
        outside = select_maximum(select_maximum(lows - centre, centre - highs), fill_block(0.0))
        return select_minimum(
            fill_block(self.approximate_max_distance),
            outside * fill_block(self.approximate_scale) + fill_block(self.approximate_missing_offset),
        )


class NeighbourQuery(Struct):
    """A query row. Low-cardinality nominal features are packed as one bit per category; others are axes."""

    scaled: bool
    axes: Pool[QueryAxis]
    packed_features: Ints
    """The indices of the packed features."""
    first_bits: Ints
    """By packed feature, the bit of its first category."""
    words: Ints
    """The bits of the latest row packed, `WORD_BITS` per word."""
    n_missing: int
    """The number of packed features that are missing. Each mismatches every value."""
    rounding_tolerance: float
    """The maximum that rounding the coordinates can add to a distance."""

    def __init__(self, schema: Schema, scaled: bool) -> None:
        is_packed = (schema.cardinalities > 0) & (schema.cardinalities <= WORD_BITS)
        n_bits = schema.cardinalities[is_packed]
        self.scaled = scaled
        self.packed_features = np.flatnonzero(is_packed)
        self.first_bits = np.cumsum(n_bits) - n_bits
        self.words = np.zeros(math.ceil(n_bits.sum() / WORD_BITS), np.int64)
        self.axes = Pool(QueryAxis, schema.n_features - len(n_bits))
        self.axes.memory["feature"] = np.flatnonzero(~is_packed)

    def rescale_axes(self, ranges: SlidingRanges, can_move_origin: bool) -> None:
        """Set each axis's range (NaN if nominal). Origins can move only if no coordinates are stored."""
        for a in range(len(self.axes)):
            axis = self.axes[a]
            low = ranges.get_extremum(2 * axis.feature)
            high = ranges.get_extremum(2 * axis.feature + 1)
            axis.set_range(low, high, self.scaled)
            if can_move_origin and math.isfinite(axis.low):
                axis.origin = axis.low

    def set_values(self, values: Floats) -> None:
        self.pack_categories(values)
        self.rounding_tolerance = 1 / _MAX_COORDINATE
        for a in range(len(self.axes)):
            axis = self.axes[a]
            axis.set_value(values[axis.feature])
            if not math.isnan(axis.centre):
                self.rounding_tolerance += _ROUNDING_ERROR * abs(axis.centre - axis.origin) * axis.scale

    def pack_categories(self, values: Floats) -> None:
        words = self.words
        first_bits = self.first_bits
        packed = self.packed_features
        n_missing = 0
        fill(words, 0)
        for p in range(len(packed)):
            if math.isnan(values[packed[p]]):
                n_missing += 1
            else:
                bit = first_bits[p] + int(values[packed[p]])
                words[bit // WORD_BITS] |= 1 << int(bit % WORD_BITS)
        self.n_missing = n_missing

    @inlined
    def compute_axis_distance(self, values: Floats) -> float:
        """Return the axes' part of the exact squared distance to `values`."""
        squared_distance = 0.0
        for a in range(len(self.axes)):
            distance = self.axes[a].compute_distance(values[self.axes[a].feature])
            squared_distance += distance * distance
        return squared_distance

    @inlined
    def compute_approximate_bound(self, squared_distance: float) -> float:
        """Return an upper bound on the single-precision estimate of the exact `squared_distance`."""
        radius = math.sqrt(squared_distance) + self.rounding_tolerance
        return radius * radius * (1 + _ROUNDING_ERROR * (len(self.axes) + 8))
