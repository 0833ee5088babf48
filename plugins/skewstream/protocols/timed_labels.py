"""Prequential evaluation in which each label is released at a point in time."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from typing import cast

import numpy as np

from platform_core import NO_LABEL, Event, Floats, Ints, Learner, Predictions, Schema, Signal, Trial
from skewstream.fast.arrivals import RegisteringModel
from skewstream.fast.compiler.events import log_compilation
from skewstream.fast.compiler.ownership import link_struct, thread_state
from skewstream.fast.driver import Driver
from skewstream.fast.learner import MAX_EVENTS, CompiledLearner, is_compiled
from skewstream.fast.structs import Bools, Matrix, entry, get_compiled_method
from skewstream.protocols.blocks import GIVEN_LABEL_SHARE, LabelMask, copy_labels
from skewstream.protocols.release_schedule import ScheduleStep, iter_schedule_steps
from skewstream.tables.periodic import PeriodicLearner


def evaluate_with_timed_labels(
    trial: Trial, delay: float = 0.0, mask_labels: LabelMask = copy_labels
) -> Iterator[Predictions]:
    """Test each row on arrival, and train on it at its label time, but at least `delay` seconds later."""
    learner = cast(Learner, trial.learner)
    executor = (
        _CompiledStepExecutor(cast(CompiledLearner, learner), trial.stream.schema)
        if learner.tracks_arrivals or (isinstance(learner, CompiledLearner) and is_compiled(learner))
        else _PythonStepExecutor(learner)
    )
    row_count = 0
    label_count = 0
    for step in iter_schedule_steps(trial.stream, trial.block_rows, delay, mask_labels):
        label_count += int(np.count_nonzero(step.released.y != NO_LABEL))
        with trial.measure_cpu_time():
            proba = executor.execute_step(step)
        if len(step.tested.y):
            row_count = step.first_row + len(step.tested.y)
            yield Predictions(step.tested.y, proba, np.arange(step.first_row, row_count))
    trial.events = tuple(executor.events)
    if isinstance(executor, _CompiledStepExecutor):
        trial.facts["empty_votes"] = float(executor.driver.abstention_count)
    trial.facts[GIVEN_LABEL_SHARE] = label_count / max(1, row_count)


class ScheduleDriver(Driver):
    """The compiled loop that interleaves predictions with the learning of other rows."""

    @entry
    def process_step(
        self,
        X: Matrix,
        proba: Matrix,
        released_X: Matrix,
        released_y: Ints,
        release_indices: Ints,
        signals: Ints,
        has_retired: Bools,
    ) -> None:
        """Execute a `ScheduleStep`, and write the signal of each released row to `signals`."""
        i = 0
        for k in range(len(released_y) + 1):
            stop = release_indices[k] if k < len(released_y) else len(X)
            while i < stop:
                if not self._write_probabilities(self._read_row(X[i]), proba[i]):
                    self.abstention_count += 1
                i += 1
            if k < len(released_y):
                signals[k] = self._train_model(self._read_row_if_changed(released_X[k]), released_y[k], 1.0)
            if has_retired[0]:
                self._free_retired_values()


class _CompiledStepExecutor:
    def __init__(self, learner: CompiledLearner, schema: Schema) -> None:
        self.events: deque[Event] = deque(maxlen=MAX_EVENTS)
        self._learner = learner
        self._n_classes = schema.n_classes
        with log_compilation("the protocol"):
            model = RegisteringModel(learner, schema) if learner.tracks_arrivals else learner.model
            self.driver = ScheduleDriver(schema, model)
            link_struct(self.driver)
            self._process_step = get_compiled_method(ScheduleDriver, "process_step")

    def execute_step(self, step: ScheduleStep) -> Floats:
        # Compiled code has no bounds checks, so the learner validates the shapes and labels.
        X = self._learner._convert_rows(step.tested.X)
        released_X = self._learner._convert_rows(step.released.X)
        released_y = self._learner._convert_labels(step.released.y, released_X)
        proba = np.empty((len(X), self._n_classes))
        signals = np.empty(len(released_y), np.int64)
        self._process_step(
            self.driver,
            X,
            proba,
            released_X,
            released_y,
            step.release_indices,
            signals,
            thread_state.has_retired,
        )
        for k in np.flatnonzero(signals).tolist():
            instance = step.first_row + int(step.release_indices[k])
            self.events.append(Event(instance, Signal(signals[k]).name.lower()))
        return proba


class _PythonStepExecutor:
    def __init__(self, learner: Learner) -> None:
        self.events: list[Event] = []
        self._learner = learner
        self._released_count = 0

    def execute_step(self, step: ScheduleStep) -> Floats:
        """Alternate between block calls, each as long as the predictions of the learner stay constant."""
        learner = self._learner
        X = step.tested.X
        released_X, released_y = step.released
        indices = [*step.release_indices.tolist(), len(X)]
        proba = []
        row_start = 0
        release_start = 0
        while row_start < len(X) or release_start < len(released_y):
            count = (
                learner.count_constant_rows(released_X[release_start:], released_y[release_start:])
                if isinstance(learner, PeriodicLearner)
                else 1
            )
            row_stop = indices[min(release_start + count - 1, len(released_y))]
            release_stop = bisect_right(indices, row_stop, release_start, len(released_y))
            if row_stop > row_start:
                proba.append(np.array(learner.predict_proba(X[row_start:row_stop])))
            if release_stop > release_start:
                learner.learn(released_X[release_start:release_stop], released_y[release_start:release_stop])
            row_start = row_stop
            release_start = release_stop
        self._record_events(step)
        return np.concatenate(proba) if proba else np.empty(0)

    def _record_events(self, step: ScheduleStep) -> None:
        """Convert the learner's new events from its count of received rows to stream indices."""
        indices = step.release_indices.tolist() or [len(step.tested.y)]
        for instance, kind in list(self._learner.events())[len(self.events) :]:
            release = min(max(instance - self._released_count - 1, 0), len(indices) - 1)
            self.events.append(Event(step.first_row + indices[release], kind))
        self._released_count += len(step.released.y)
