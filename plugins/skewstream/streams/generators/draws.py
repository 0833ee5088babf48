"""Compiled random draws whose sequence does not depend on the block size."""

import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from platform_core import Floats, Ints
from skewstream.fast.jit import kernel

RngState = NDArray[np.uint64]
"""The state of a SplitMix64 generator, in an array of one element."""

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


def create_rng_state(seed: int, purpose: str) -> RngState:
    """Return a state for `seed` and `purpose`, so that equal seeds in one scenario are uncorrelated."""
    state = np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]).generate_state(1, np.uint64)
    return state.astype(np.uint64)


@kernel
def draw_uniform(rng: RngState) -> float:
    """Draw a float in [0, 1) and advance `rng`."""
    rng[0] = np.add(
        rng[0], _INCREMENT
    )  # unlike the operators, these functions wrap silently when not compiled
    return _mix_bits(rng[0])


@kernel
def get_uniform_at(rng: RngState, index: int) -> float:
    """Return the uniform draw that is `index` steps ahead, without advancing `rng`."""
    return _mix_bits(np.add(rng[0], np.multiply(np.uint64(index), _INCREMENT)))


@kernel
def draw_uniforms(rng: RngState, n_rows: int, width: int) -> Floats:
    """Draw an `n_rows` × `width` array of uniforms, several times faster than one draw at a time."""
    draws = np.empty(n_rows * width)
    state = rng[0]
    for i in range(len(draws)):
        state = np.add(state, _INCREMENT)
        draws[i] = _mix_bits(state)
    rng[0] = state
    return draws.reshape(n_rows, width)


@kernel
def _mix_bits(bits: np.uint64) -> float:
    """Map the state `bits` to a float in [0, 1) with the SplitMix64 mixing function."""
    bits = np.multiply(bits ^ (bits >> np.uint64(30)), _MIX_1)
    bits = np.multiply(bits ^ (bits >> np.uint64(27)), _MIX_2)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@kernel
def draw_in_range(rng: RngState, low: float, high: float) -> float:
    return low + (high - low) * draw_uniform(rng)


@kernel
def draw_integer(rng: RngState, count: int) -> int:
    """Draw an integer in [0, `count`)."""
    return int(draw_uniform(rng) * count)


@kernel
def draw_normal(rng: RngState) -> float:
    """Draw a standard normal value with Marsaglia's polar method."""
    while True:
        u = draw_in_range(rng, -1.0, 1.0)
        v = draw_in_range(rng, -1.0, 1.0)
        squared_norm = u * u + v * v
        if 0.0 < squared_norm < 1.0:
            return u * math.sqrt(-2.0 * math.log(squared_norm) / squared_norm)


class GuideTable(NamedTuple):
    """A guide table, from which `draw_item` samples the weighted items of a group in expected O(1) time.

    The items of group g partition the interval [g, g + 1). `ends` holds the upper bound of each item, and
    `guide` holds the index at which the search starts for each of the `slots_per_group` slots.
    """

    items: Ints
    ends: Floats
    guide: Ints
    slots_per_group: int

    @staticmethod
    def from_weights(weights: Sequence[float] | Floats, groups: Ints | None = None) -> GuideTable:
        """Build the table for `weights`. `groups` holds the group of each item, by default 0."""
        weight = np.asarray(weights, np.float64)
        group = np.zeros(len(weight), np.int64) if groups is None else groups
        items = np.flatnonzero(weight > 0)
        items = items[np.argsort(group[items], kind="stable")]
        ends = []
        for members in np.split(items, np.flatnonzero(np.diff(group[items])) + 1):
            cumulative = np.cumsum(weight[members] / weight[members].max())
            ends.append(group[members[0]] + cumulative / cumulative[-1])
        n_groups = int(group.max()) + 1
        slots = 2 ** math.ceil(math.log2(max(1024, 4 * len(items) / n_groups)))  # so that most hold one item
        edges = np.concatenate(ends)
        guide = np.searchsorted(edges, np.arange(n_groups * slots) / slots, side="right")
        return GuideTable(items, edges, guide.astype(np.int64), slots)


@kernel
def draw_item(rng: RngState, table: GuideTable, group: int) -> int:
    """Draw one item of `group`, whose total weight must be positive."""
    point = group + draw_uniform(rng) * (
        1.0 - 2.0**-32
    )  # so that the sum is never rounded up to the next group
    index = table.guide[int(point * table.slots_per_group)]
    while table.ends[index] <= point:
        index += 1
    item: int = table.items[index]
    return item


@kernel
def draw_items(rng: RngState, table: GuideTable, groups: Ints) -> None:
    """Replace each entry of `groups`, in place, with an item drawn from that group."""
    for row in range(len(groups)):
        groups[row] = draw_item(rng, table, groups[row])
