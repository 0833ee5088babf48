"""Runs the independent members of an ensemble over a block of rows, a few members at a time per thread."""

import math
from functools import partial
from typing import Any

import numpy as np

from platform_core import Floats, Ints
from platform_core.threads import count_available_threads, run_in_threads
from skewstream.fast.compiler.ownership import free_retired_values, thread_state
from skewstream.fast.driver import Driver
from skewstream.fast.memberwise import MemberwiseModel
from skewstream.fast.model import Row
from skewstream.fast.structs import Matrix, entry, get_compiled_method
from skewstream.fast.votes import multiply_elementwise

MIN_SEGMENT_ROWS = 64
"""Fewer rows do not repay the calls from Python, and are processed row by row."""
_MAX_BUFFERED_VOTES = 2**20
_MIN_STEPS_PER_THREAD = 10_000
"""Rows × members. They take a few milliseconds, which repays starting a thread."""


class MemberDriver(Driver):
    """Reads rows for one thread of a `MemberScheduler`. Threads cannot share a `Row`, which holds caches."""

    def __init__(self, driver: Driver) -> None:
        self.model = driver.model
        self.row = Row(len(driver.row))
        self.lower_bounds = driver.lower_bounds
        self.upper_bounds = driver.upper_bounds

    @entry
    def combine_votes(self, member_votes: Matrix, proba: Matrix) -> int:
        """Replace the class factors in `proba` with probabilities, and return the number of abstentions.

        Votes are summed in member order, so they round as they do row by row.
        """
        total = member_votes[0]
        for index in range(1, len(member_votes)):
            votes = member_votes[index]
            for j in range(proba.size):
                total[j] += votes[j]
        class_count = proba.shape[1]
        abstention_count = 0
        for i in range(len(proba)):
            multiply_elementwise(self.model.votes, total[i * class_count : (i + 1) * class_count], proba[i])
            abstention_count += not self._write_probabilities_from(self.model.votes, proba[i])
        return abstention_count


class MemberScheduler:
    """Processes blocks for `driver`, whose model has independent members, with the results of `driver`.

    A member's state then stays in the CPU cache for many rows. The scheduler holds no state of the model.
    """

    def __init__(self, driver: Driver, ensemble: MemberwiseModel) -> None:
        self._driver = driver
        self._ensemble = ensemble
        self._member_drivers = [MemberDriver(driver)]
        self._process_rows = get_compiled_method(Driver, "process_block")
        self._run_shared_step = get_compiled_method(type(ensemble), "_run_shared_step")
        self._run_member_steps = get_compiled_method(type(ensemble), "_run_member_steps")
        self._combine_votes = get_compiled_method(MemberDriver, "combine_votes")

    def process_block(self, X: Floats, y: Ints, weights: Floats, proba: Floats, signals: Ints) -> None:
        """Process a block without unlabelled rows, as `Driver.process_block` does."""
        member_count = len(self._ensemble.members)
        if member_count <= self._ensemble._members_per_pass and self._count_threads(len(X)) == 1:
            self._process_rows(self._driver, X, y, weights, proba, signals, thread_state.has_retired)
            return
        max_rows = max(MIN_SEGMENT_ROWS, _MAX_BUFFERED_VOTES // (member_count * len(self._ensemble.votes)))
        arrays: tuple[Any, ...] = (X, y, weights if len(weights) else np.ones(len(y)), proba, signals)
        signals[:] = 0
        start = 0
        while start < len(X):
            stop = min(len(X), start + max_rows)
            start += self._process_segment(*(array[start:stop] for array in arrays))
            if start < stop:  # this row couples the members
                row = (array[start : start + 1] for array in arrays)
                self._process_rows(self._driver, *row, thread_state.has_retired)
                start += 1

    def _count_threads(self, row_count: int) -> int:
        member_count = len(self._ensemble.members)
        return count_available_threads(min(member_count, member_count * row_count // _MIN_STEPS_PER_THREAD))

    def _process_segment(self, X: Floats, y: Ints, weights: Floats, proba: Floats, signals: Ints) -> int:
        """Process the rows before the first that couples the members, and return their number."""
        ensemble = self._ensemble
        drivers = self._member_drivers
        member_count = len(ensemble.members)
        member_weights = np.empty((member_count, len(y)))
        row_count: int = self._run_shared_step(
            ensemble, drivers[0], X, y, weights, member_weights, proba, signals
        )
        member_votes = np.zeros((member_count, proba[:row_count].size))
        thread_count = self._count_threads(row_count)
        drivers += [MemberDriver(self._driver) for _ in range(len(drivers), thread_count)]
        pass_size = min(ensemble._members_per_pass, math.ceil(member_count / thread_count))
        # The threads share this iterator, so one with cheap members or a faster core takes more passes.
        pending_passes = iter(range(0, member_count, pass_size))

        def run_members(thread: int) -> Ints:
            thread_signals = np.zeros_like(signals)
            arrays = (X[:row_count], y, weights, member_weights, member_votes, thread_signals)
            for first in pending_passes:
                stop = min(first + pass_size, member_count)
                self._run_member_steps(ensemble, drivers[thread], first, stop, *arrays)
                free_retired_values()
            return thread_signals

        tasks = [partial(run_members, thread) for thread in range(thread_count)]
        signals[:] = np.max([signals, *run_in_threads(tasks)], axis=0)
        abstention_count = self._combine_votes(drivers[0], member_votes, proba[:row_count])
        ensemble.cached_row_serial = 0
        if len(y):
            self._driver.abstention_count += abstention_count
            self._driver.row_count += row_count
        return row_count
