"""DDM-OCI, the drift detection method for online class imbalance (Wang et al. 2013)."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.counters import ClassSizes
from skewstream.fast.model import Model, Row
from skewstream.fast.votes import fill
from skewstream.fast.watcher import DRIFT, STABLE, WARNING, CompiledDetector, Watcher


class RecallWatcher(Watcher):
    """The compiled state of `DdmOci`: the time-decayed recall of each class, and the minority's peak."""

    decay: float
    warning_level: float
    drift_level: float
    warm_up: int
    sizes: ClassSizes
    instance_counts: Floats
    decayed_counts: Floats
    decayed_correct_counts: Floats
    minority: int
    peak_recall: float
    peak_deviation: float
    state: int

    def __init__(self, config: DdmOci, schema: Schema) -> None:
        self.decay = config.decay
        self.warm_up = config.warm_up
        self.warning_level = config.warning_level
        self.drift_level = config.drift_level
        self.sizes = ClassSizes(schema.n_classes, config.decay)
        self.instance_counts = np.zeros(schema.n_classes)
        self.decayed_counts = np.zeros(schema.n_classes)
        self.decayed_correct_counts = np.zeros(schema.n_classes)

    def _update(self, error: float, model: Model, x: Row, y: int) -> int:
        self.sizes.add(y)
        self.instance_counts[y] += 1
        self.decayed_counts[y] = self.decay * self.decayed_counts[y] + 1
        self.decayed_correct_counts[y] = self.decay * self.decayed_correct_counts[y] + (1 - error)
        for label in range(len(self.decayed_counts)):
            if self.instance_counts[label] and (
                not self.instance_counts[self.minority] or self._is_rarer(label)
            ):
                self.minority = label
                self._reset_peak()
        if y == self.minority and self.instance_counts[y] > self.warm_up:
            self.state = self._test_recall(y)
        if self.state == DRIFT:
            self._reset()
            return DRIFT
        return self.state

    def _is_rarer(self, label: int) -> bool:
        return bool(self.sizes.shares[label] < self.sizes.shares[self.minority])

    def _test_recall(self, label: int) -> int:
        """Update the peak, and return the signal for the drop of the recall of class `label` below it."""
        recall = (self.decayed_correct_counts[label] + 1) / (self.decayed_counts[label] + 2)
        deviation = math.sqrt(recall * (1 - recall) / self.decayed_counts[label])
        if recall + deviation > self.peak_recall + self.peak_deviation:
            self.peak_recall = recall
            self.peak_deviation = deviation
        recall_drop = self.peak_recall - (recall - deviation)
        if recall_drop > self.drift_level * self.peak_deviation:
            return DRIFT
        return WARNING if recall_drop > self.warning_level * self.peak_deviation else STABLE

    def _reset_peak(self) -> None:
        self.peak_recall = 0.0
        self.peak_deviation = 0.0
        self.state = STABLE

    def _reset(self) -> None:
        fill(self.instance_counts, 0.0)
        fill(self.decayed_counts, 0.0)
        fill(self.decayed_correct_counts, 0.0)
        self._reset_peak()


class DdmOci(CompiledDetector):
    """DDM-OCI: signals drift when the minority-class recall drops significantly below its peak.

    With the defaults, a stationary recall of 0.8 gives about one false positive per 1,000 minority instances.
    """

    family = "drift handling: explicit, skew-aware"
    paper = "Wang, Minku, Ghezzi, Caltabiano, Tiňo & Yao (2013)"

    decay: Annotated[
        float, Field(gt=0, lt=1, description="Time-decay factor of the recalls and the class sizes.")
    ] = 0.99
    warning_level: Annotated[
        float, Field(gt=0, description="Drop in recall that signals a warning, in standard deviations.")
    ] = 2.0
    drift_level: Annotated[
        float, Field(gt=0, description="Drop in recall that signals drift, in standard deviations.")
    ] = 3.0
    warm_up: Annotated[
        int, Field(ge=0, description="Number of minority instances before the first signal.")
    ] = 30

    def build(self, schema: Schema, rng: np.random.Generator) -> Watcher:
        return RecallWatcher(self, schema)
