"""Assignment of rows to phases, with sudden or gradual transitions."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from platform_core import Floats, Ints
from skewstream.fast.jit import inline, kernel
from skewstream.streams.generators.base import MAX_ROWS
from skewstream.streams.generators.draws import RngState, get_uniform_at

MAX_PHASES = 1000
_MAX_NOTES = 3


def _create_range_validator(minimum: int) -> AfterValidator:
    """Return a range validator for an integer or a list. Pydantic's would report a list as not a number."""

    def check_range(value: int | list[int] | None) -> int | list[int] | None:
        counts = value if isinstance(value, list) else [value]
        if not all(count is None or minimum <= count <= MAX_ROWS for count in counts):
            raise ValueError(f"must be from {minimum} to {MAX_ROWS:,}")
        return value

    return AfterValidator(check_range)


PhaseLengths = Annotated[int | list[int] | None, _create_range_validator(1)]
TransitionWidth = Annotated[
    int | list[int],
    _create_range_validator(0),
    Field(description="Transition width in rows; 0 is sudden. One number, or one per transition."),
]


def expand_to_list(name: str, value: int | list[int], count: int) -> list[int]:
    """Return `value`, the argument of parameter `name`, as a list of `count` integers."""
    if isinstance(value, list) and len(value) != count:
        raise ValueError(f"{name} must be one number or a list of {count}, got a list of {len(value)}.")
    return value if isinstance(value, list) else [value] * count


def divide_rows(n_rows: int, weights: Sequence[int]) -> list[int]:
    """Return lengths that are proportional to `weights` and sum to `n_rows`."""
    if n_rows < len(weights):
        raise ValueError(f"{n_rows:,} rows cannot be divided into {len(weights)} phases.")
    total = sum(weights)
    return [
        int(length) for length in np.diff([0, *(n_rows * int(end) // total for end in np.cumsum(weights))])
    ]


def describe_truncated_transitions(lengths: Sequence[int], width: int | list[int]) -> list[str]:
    """Return notes on the first transitions that `Timeline` truncates because one side has too few rows."""
    widths = expand_to_list("width", width, len(lengths) - 1)
    return [
        f"Transition {index + 1} has width={widths[index]:,} but only {row_count:,} rows on one side, "
        "so it is truncated there."
        for index in range(len(widths))
        if (row_count := min(lengths[index], sum(lengths[index + 1 :]))) < widths[index]
    ][:_MAX_NOTES]


class Timeline:
    """A sequence of phases with sigmoid transitions.

    At t rows after a transition of width w, the new phase has probability 1 / (1 + exp(−4t/w)). Rows at equal
    distances on both sides of a transition are swapped, so each phase has exactly its length. Transitions
    nest as in MOA: a later one counts only the rows that the earlier ones pass to it.
    """

    def __init__(self, lengths: Sequence[int], width: int | list[int], rng: RngState) -> None:
        self._lengths = np.array(lengths[:-1], np.int64)
        widths = np.array(expand_to_list("width", width, len(lengths) - 1), np.int64)
        later_rows = sum(lengths) - np.cumsum(self._lengths)
        self._max_distances = np.minimum(np.minimum(self._lengths, later_rows), 4 * widths)
        self._slopes = 4 / np.maximum(widths, 1)
        self._row_counts = np.zeros_like(self._lengths)
        self._rng = rng

    def assign_phases(self, n_rows: int) -> Ints:
        """Return the phases of the next `n_rows` rows. The last phase is unbounded."""
        return _assign_phases(
            self._rng, self._lengths, self._slopes, self._max_distances, self._row_counts, n_rows
        )


@kernel
def _assign_phases(
    rng: RngState, lengths: Ints, slopes: Floats, max_distances: Ints, row_counts: Ints, n_rows: int
) -> Ints:
    phases = np.empty(n_rows, np.int64)
    first_active = 0
    for row in range(n_rows):
        while (
            first_active < len(row_counts)
            and row_counts[first_active] >= lengths[first_active] + max_distances[first_active]
        ):
            first_active += 1
        phase = first_active
        while phase < len(row_counts):
            offset = row_counts[phase] - lengths[phase]
            row_counts[phase] += 1
            is_later_phase = offset >= 0
            distance = max(offset, -1 - offset)
            if distance < max_distances[phase]:
                draw = get_uniform_at(rng, distance * len(row_counts) + phase)
                is_later_phase ^= _should_swap(draw, (distance + 0.5) * slopes[phase])
            if not is_later_phase:
                break
            phase += 1
        phases[row] = phase
    return phases


@inline
def _should_swap(draw: float, z: float) -> bool:
    """Return whether draw < 1 / (1 + exp(z)). A Taylor bound avoids `exp` for most draws."""
    return draw * (2 + z * (1 + z * (1 / 2 + z / 6))) < 1 and draw * (1 + math.exp(z)) < 1
