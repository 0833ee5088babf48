"""Further operations on `ScanBlock`, the SIMD vector of 32 single-precision floats, and a matrix product."""

from typing import Annotated

import numpy as np

from skewstream.fast.jit import inline
from skewstream.fast.simd import scan_block_lowering
from skewstream.fast.simd.scan_blocks import (
    BLOCK_SIZE,
    ScanBlock,
    Singles,
    fill_block,
    load_block,
    select_maximum,
    store_block,
)

SingleMatrix = Annotated[Singles, 2]
TILE_ROWS = 4
"""The number of rows that `multiply_matrices` accumulates in registers."""


@scan_block_lowering.emit_absolute
def compute_absolute(values: ScanBlock) -> ScanBlock:
    return np.abs(values)


@scan_block_lowering.emit_sqrt
def compute_sqrt(values: ScanBlock) -> ScanBlock:
    return np.sqrt(values)


@scan_block_lowering.emit_sum
def sum_block(values: ScanBlock) -> float:
    return float(values.sum())


@scan_block_lowering.emit_keep_if_greater
def keep_if_greater(values: ScanBlock, a: ScanBlock, b: ScanBlock) -> ScanBlock:
    """Return `values` in the lanes where `a > b`, and 0 in the others."""
    return np.where(a > b, values, np.float32(0))


@scan_block_lowering.emit_keep_if_equal
def keep_if_equal(values: ScanBlock, a: ScanBlock, b: ScanBlock) -> ScanBlock:
    """Return `values` in the lanes where `a == b`, and 0 in the others."""
    return np.where(a == b, values, np.float32(0))


@inline
def round_up(length: int, multiple: int) -> int:
    """Return the lowest multiple of `multiple` that is at least `length`."""
    return (length + multiple - 1) // multiple * multiple


@inline
def approximate_exp(values: ScanBlock) -> ScanBlock:
    """Return (1 + x/512)^512 for x = max(`values`, -16). It is within 1% of exp(x) from -3 to 0."""
    result = select_maximum(values, fill_block(-16.0)) * fill_block(1 / 512) + fill_block(1.0)
    result = result * result
    for _ in range(2):
        result = result * result
        result = result * result
        result = result * result
        result = result * result
    return result


@inline
def multiply_matrices(product: Singles, left: Singles, right: Singles, row_count: int) -> None:
    """Write the first `row_count` rows of `left @ right` to `product`.

    Args:
        product: The output, whose width is a multiple of `BLOCK_SIZE`.
        left: A matrix with any strides, such as a transposed view, and at least `len(right)` columns.
        right: A matrix as wide as `product`.
        row_count: It is rounded up to a multiple of `TILE_ROWS`, for which both matrices must have room.
    """
    for column in range(0, right.shape[1], BLOCK_SIZE):
        for tile in range(round_up(row_count, TILE_ROWS) // TILE_ROWS):
            row = np.uint32(tile * TILE_ROWS)  # an unsigned index needs no wraparound
            first = fill_block(0.0)
            second = first
            third = first
            fourth = first
            for inner in range(len(right)):
                block = load_block(right[inner], column)
                first = first + fill_block(left[row, inner]) * block
                second = second + fill_block(left[row + 1, inner]) * block
                third = third + fill_block(left[row + 2, inner]) * block
                fourth = fourth + fill_block(left[row + 3, inner]) * block
            store_block(product[row], column, first)
            store_block(product[row + 1], column, second)
            store_block(product[row + 2], column, third)
            store_block(product[row + 3], column, fourth)
