"""Arithmetic on vectors with one value per class, written as loops because numpy would allocate."""

import numpy as np

from platform_core import Floats, Ints
from skewstream.fast.jit import inline
from skewstream.fast.structs import Bools


@inline
def argmax(values: Floats) -> int:
    """Return the index of the maximum of `values`, or the lowest such index on ties."""
    best_index = 0
    highest = values[0]
    for index in range(1, len(values)):
        is_higher = values[index] > highest
        best_index = index if is_higher else best_index
        highest = max(highest, values[index])
    return best_index


@inline
def largest(values: Floats) -> float:
    """Return the maximum of `values`, which must not be empty."""
    return float(values[argmax(values)])


@inline
def smallest(values: Floats) -> float:
    """Return the minimum of `values`, or infinity if it is empty."""
    lowest = np.inf
    for index in range(len(values)):
        lowest = min(lowest, values[index])
    return lowest


@inline
def sum_of(values: Floats) -> float:
    """Return the sum of `values`."""
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


@inline
def fill(values: Floats | Ints | Bools, value: float) -> None:
    """Set every item of `values` to `value`."""
    for index in range(len(values)):
        values[index] = value


@inline
def copy(target: Floats, source: Floats) -> None:
    """Copy `source` into `target`.

    Args:
        target: The array to overwrite.
        source: An array at least as long as `target`.
    """
    for index in range(len(target)):
        target[index] = source[index]


@inline
def multiply_elementwise(target: Floats, a: Floats, b: Floats) -> None:
    """Write the element-wise product of `a` and `b` to `target`."""
    for index in range(len(target)):
        target[index] = a[index] * b[index]


@inline
def add_vote(total: Floats, votes: Floats, weight: float) -> None:
    """Add a member's normalised votes to a running total.

    Args:
        total: The ensemble's votes, updated in place.
        votes: The member's votes. All zeros abstain.
        weight: The sum to which `votes` are scaled.

    Example:
        >>> total = np.zeros(2)
        >>> add_vote(total, np.array([1.0, 3.0]), 2.0)
        >>> total.tolist()
        [0.5, 1.5]
    """
    vote_sum = sum_of(votes)
    if vote_sum > 0:
        for c in range(len(total)):
            total[c] += votes[c] / vote_sum * weight


@inline
def normalise_votes(shares: Floats, votes: Floats) -> bool:
    """Convert votes to probabilities.

    Args:
        shares: The output array. It receives a uniform distribution unless the sum of `votes` is positive.
        votes: One vote per class.

    Returns:
        Whether the sum of `votes` is positive.
    """
    vote_sum = sum_of(votes)
    for c in range(len(shares)):
        shares[c] = votes[c] / vote_sum if vote_sum > 0 else 1 / len(shares)
    return vote_sum > 0


@inline
def clip_negative(votes: Floats) -> None:
    """Clip signed `votes` at 0 in place. If none is positive, make them near-uniform with the same argmax."""
    best_class = argmax(votes)
    none_positive = votes[best_class] <= 0
    for c in range(len(votes)):
        votes[c] = 1.0 + 1e-9 * (c == best_class) if none_positive else max(votes[c], 0.0)
