"""SIMD vectors of eight floats, for loops that are too short for numba to vectorise.

`Lanes` is a numpy array of eight floats in Python, and a vector register in compiled code. It supports
`+ - * /`, `abs`, indexing and comparisons. A comparison returns a `Mask`, which supports `& | ~`.

The body of a function decorated from `lane_lowering` is its reference implementation, which runs only in
Python.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from platform_core import Floats, Ints
from skewstream.fast.compiler.vector_type import LANES, lanes_type
from skewstream.fast.jit import inline
from skewstream.fast.simd import lane_lowering

__all__ = [
    "LANES",
    "NO_INDEX",
    "Lanes",
    "Mask",
    "compute_normal_cdf",
    "count_true",
    "evaluate_polynomial",
    "exp",
    "gather",
    "get_lane_indices",
    "load",
    "log",
    "make_mask",
    "maximum",
    "minimum",
    "padded",
    "repeat_lanes",
    "splat",
    "sqrt",
    "store",
    "sum_lanes",
    "sum_lanes_interleaved",
    "swap_lanes",
    "where",
]

Lanes = Annotated[Any, lanes_type]
Mask = Any
NO_INDEX = -(2**32)
"""Marks an unused index. It is negative, but its low 32 bits are 0, so `gather` needs no branch."""


@lane_lowering.emit_splat
def splat(value: float) -> Lanes:
    """Return a vector with `value` in every lane."""
    return np.full(LANES, value, dtype=np.float64)


@lane_lowering.emit_load
def load(array: Floats, start: int) -> Lanes:
    """Return eight consecutive items as a vector.

    Args:
        array: An array with at least `start + LANES` items. `padded` returns a suitable length.
        start: The index of the first item.
    """
    return array[start : start + LANES].copy()


@lane_lowering.emit_store
def store(array: Floats, start: int, values: Lanes) -> None:
    """Write a vector to eight consecutive items.

    Args:
        array: An array with at least `start + LANES` items.
        start: The index of the first item.
        values: The vector to write.
    """
    array[start : start + LANES] = values


@lane_lowering.emit_gather
def gather(array: Floats, indices: Ints, start: int) -> Lanes:
    """Return the items of `array` at eight indices.

    Args:
        array: The source array.
        indices: Indices into `array`. `NO_INDEX` gives NaN.
        start: The position in `indices` of the first of the eight.
    """
    lane_indices = indices[start : start + LANES]
    return np.where(lane_indices == NO_INDEX, np.nan, array[np.maximum(lane_indices, 0)])


@lane_lowering.emit_select
def where(mask: Mask, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Return `if_true` in the lanes where `mask` is true, and `if_false` in the others."""
    return np.asarray(np.where(mask, if_true, if_false), np.float64)


@lane_lowering.emit_sum
def sum_lanes(values: Lanes) -> float:
    """Return the sum of the lanes of `values`."""
    return float(values.sum())


@lane_lowering.emit_interleaved_sums
def sum_lanes_interleaved(a: Lanes, b: Lanes) -> Lanes:
    """Return the sum of `a` in the even lanes, and the sum of `b` in the odd lanes."""
    return np.tile([a.sum(), b.sum()], LANES // 2)


@lane_lowering.emit_repeat
def repeat_lanes(values: Lanes, width: int) -> Lanes:
    """Return the first `width` lanes of `values`, repeated to fill a vector. `width` is a power of two."""
    return np.resize(values[:width], LANES)


@lane_lowering.emit_swap
def swap_lanes(values: Lanes, width: int) -> Lanes:
    """Return `values` with adjacent groups of `width` lanes swapped. `width` is 1, 2 or 4."""
    return values[np.arange(LANES) ^ width]


@lane_lowering.emit_mask
def make_mask(bits: int) -> Mask:
    """Return a mask whose lane i is true if bit i of `bits` is set."""
    return bits >> np.arange(LANES) & 1 == 1


@lane_lowering.emit_true_count
def count_true(mask: Mask) -> int:
    """Return the number of true lanes in `mask`."""
    return int(mask.sum())


@lane_lowering.emit_sqrt
def sqrt(values: Lanes) -> Lanes:
    """Return the square root of each lane of `values`."""
    return np.sqrt(values)


@lane_lowering.emit_polynomial
def evaluate_polynomial(values: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """Evaluate a polynomial at `values`. `coefficients` start with the constant term."""
    return np.polynomial.polynomial.polyval(values, coefficients)


@lane_lowering.emit_round
def _round_lanes(values: Lanes) -> Lanes:
    return np.rint(values)


@lane_lowering.emit_power_of_two
def _compute_power_of_two(exponents: Lanes) -> Lanes:
    return np.exp2(exponents)


@lane_lowering.emit_exponent
def _extract_exponent(values: Lanes) -> Lanes:
    """Return e such that the non-negative `values` equal m·2**e, with the mantissa m from √½ to √2."""
    return ((values.view(np.int64) - lane_lowering.ROOT_HALF_BITS) >> 52).astype(np.float64)


@lane_lowering.emit_mantissa
def _extract_mantissa(values: Lanes) -> Lanes:
    bits = values.view(np.int64)
    return (bits - ((bits - lane_lowering.ROOT_HALF_BITS) & -(2**52))).view(np.float64)


_LANE_INDICES = np.arange(LANES, dtype=np.float64)
_LN_2 = math.log(2)
_SQRT_2 = math.sqrt(2)


def _fit_polynomial(
    function: Callable[[float], float], low: float, high: float, degree: int
) -> tuple[float, ...]:
    interpolant = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return tuple(map(float, interpolant.convert(kind=np.polynomial.Polynomial).coef))


def _compute_scaled_tail(t: float) -> float:
    """Return Φ(-z)·exp(z²/2), which is smooth in `t` = 1/(1 + z/4)."""
    z = 4 / t - 4
    return math.erfc(z / _SQRT_2) / 2 * math.exp(z * z / 2)


_EXP_SERIES = (1.0, *_fit_polynomial(lambda x: math.expm1(x) / x if x else 1.0, -_LN_2 / 2, _LN_2 / 2, 6))
_LOG_SERIES = _fit_polynomial(
    lambda square: 2 * math.atanh(square**0.5) / square**0.5, 0, (3 - 2 * _SQRT_2) ** 2, 4
)
_NORMAL_TAIL = _fit_polynomial(_compute_scaled_tail, 0.1, 1, 11)


@inline
def padded(length: int) -> int:
    """Return `length` rounded up to a multiple of `LANES`."""
    return (length + LANES - 1) // LANES * LANES


@inline
def get_lane_indices() -> Lanes:
    """Return the vector 0, 1, ..., 7."""
    return load(_LANE_INDICES, 0)


@inline
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """Return the lane-wise minimum of `a` and `b`, or `a` where either is NaN."""
    return where(b < a, b, a)


@inline
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """Return the lane-wise maximum of `a` and `b`, or `a` where either is NaN."""
    return where(b > a, b, a)


@inline
def exp(values: Lanes) -> Lanes:
    """Return the exponential of `values` up to 709, to nearly 10 digits. NaN and values below -708 give 0."""
    exponents = _round_lanes(values * (1 / _LN_2))
    result = evaluate_polynomial(values - exponents * _LN_2, _EXP_SERIES) * _compute_power_of_two(exponents)
    return where(values >= -708.0, result, 0.0)


@inline
def log(values: Lanes) -> Lanes:
    """Return the natural logarithm of `values` from 0 to 1e307, to 11 digits.

    log(0) is finite, so that 0·log(0) is 0.
    """
    mantissa = _extract_mantissa(values)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return _extract_exponent(values) * _LN_2 + ratio * evaluate_polynomial(ratio * ratio, _LOG_SERIES)


@inline
def compute_normal_cdf(z: Lanes) -> Lanes:
    """Return the standard normal CDF at `z`, to 9 decimal places and 7 significant digits."""
    tail = exp(-0.5 * z * z) * evaluate_polynomial(1.0 / (1.0 + 0.25 * abs(z)), _NORMAL_TAIL)
    return where(z < 0.0, tail, 1.0 - tail)
