"""Adapters for river's drift detectors."""

from typing import Any

import numpy as np

from platform_core import Detector, Schema, Signal
from skewstream.bridges.river.models import RiverModelMixin, RiverProviderMixin, clone_with_seeds


class RiverDetector(RiverProviderMixin, Detector):
    """Base class of a drift detector that river implements.

    Set `provider` to the dotted name of river's class, and declare parameters with river's names.
    """

    def build(self) -> Any:
        """Return the river detector. Override this if the parameter names differ from river's."""
        return self.create_river_model(**self.arguments)

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        from river.drift.binary import FHDDM

        self.detector = clone_with_seeds(self.build(), rng)
        # FHDDM signals when the mean of its input falls, although river documents that input as errors.
        self._expects_correctness = isinstance(self.detector, FHDDM)

    def update_error(self, error: float) -> Signal:
        self.detector.update(1 - error if self._expects_correctness else error)
        if self.detector.drift_detected:
            return Signal.DRIFT
        return Signal.WARNING if getattr(self.detector, "warning_detected", False) else Signal.STABLE


class GivenDetector(RiverModelMixin, RiverDetector):
    """A user-supplied river drift detector that monitors the learner's errors."""

    name = "river"

    def build(self) -> Any:
        return self.model
