"""SIMD vectors of 32 single-precision floats, for distance scans and dense arithmetic.

Like `Lanes`, a `ScanBlock` is a numpy array in Python and vector registers in compiled code. It supports
`+ - * /` with another block, and indexing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skewstream.fast.jit import inline
from skewstream.fast.simd import scan_block_lowering
from skewstream.fast.simd.scan_block_lowering import BLOCK_SIZE, WORD_BITS

__all__ = ["BLOCK_SIZE", "WORD_BITS"]

ScanBlock = Any
Singles = NDArray[np.float32]
Words = NDArray[np.uint32]


@scan_block_lowering.emit_block_broadcast
def fill_block(value: float) -> ScanBlock:
    return np.full(BLOCK_SIZE, value, np.float32)


@scan_block_lowering.emit_load
def load_block(array: Singles, start: int) -> ScanBlock:
    return array[start : start + BLOCK_SIZE].copy()


@scan_block_lowering.emit_store
def store_block(array: Singles, start: int, values: ScanBlock) -> None:
    array[start : start + BLOCK_SIZE] = values


@scan_block_lowering.emit_minimum
def select_minimum(a: ScanBlock, b: ScanBlock) -> ScanBlock:
    """Return the lane-wise minimum, or `a` where either is NaN."""
    return np.where(b < a, b, a)


@scan_block_lowering.emit_maximum
def select_maximum(a: ScanBlock, b: ScanBlock) -> ScanBlock:
    """Return the lane-wise maximum, or `a` where either is NaN."""
    return np.where(b > a, b, a)


@scan_block_lowering.emit_popcount
def _count_bits(word: int) -> int:
    return int(word).bit_count()


@scan_block_lowering.emit_missing_bit_counts
def count_missing_bits(words: Words, start: int, query_bits: int) -> ScanBlock:
    """Return, for each word of the block at `start`, the number of `query_bits` that are not set in it."""
    missing_bits = ~words[start : start + BLOCK_SIZE] & np.uint32(query_bits)
    return np.array([_count_bits(word) for word in missing_bits], np.float32)


@scan_block_lowering.emit_less_equal
def _compare_less_equal(values: ScanBlock, bounds: ScanBlock) -> int:
    return sum(1 << int(position) for position in np.flatnonzero(values <= bounds))


@inline
def mask_within_bound(values: ScanBlock, bound: float, n_values: int) -> int:
    """Return a bit mask of the first `n_values` lanes that are at most `bound`."""
    return _compare_less_equal(values, fill_block(bound)) & ((1 << int(min(n_values, BLOCK_SIZE))) - 1)


@inline
def pop_lowest_bit(mask: int) -> tuple[int, int]:
    """Return the position of the lowest set bit of `mask`, and `mask` without it."""
    return _count_bits(~mask & (mask - 1)), mask & (mask - 1)
