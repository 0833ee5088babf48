"""Replacement of a learner on drift by a background learner that is trained from the warning on."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Detector, Schema
from skewstream.detectors.adwin import Adwin
from skewstream.fast.learner import CompiledLearner, build_models
from skewstream.fast.model import Model, Row
from skewstream.fast.votes import copy
from skewstream.fast.watcher import DRIFT, STABLE, WARNING, Watcher, watcher_of
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter


class RetrainingModel(Model):
    """The state of `DriftRetrain`."""

    model: Model
    background: Model
    has_warning: bool
    drift_detector: Watcher

    def __init__(self, settings: DriftRetrain, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.model, self.background = build_models(settings.base, 2, schema, rng)
        self.drift_detector = watcher_of(settings.detector, schema, rng)

    def _predict(self, x: Row) -> None:
        copy(self.votes, self.model.votes_for(x))

    def wants_label(self, x: Row) -> bool:
        return self.model.wants_label(x)

    def _observe(self, x: Row) -> None:
        self.model.observe(x)
        if self.has_warning:
            self.background.observe(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        signal = self.drift_detector.observe_prediction(self.model, x, y)
        if signal != STABLE and not self.has_warning:
            self.background.reset()
            self.signal = signal
        self.has_warning = signal == WARNING
        if signal == DRIFT:
            self.model, self.background = self.background, self.model
            self.signal = DRIFT
            self.drift_detector.reset()
        self.model.learn(x, y, weight)
        if self.has_warning:
            self.background.learn(x, y, weight)


class DriftRetrain(CompiledLearner):
    """Trains a background learner during a detector's warning, and replaces the learner by it on drift.

    If drift is signalled without a warning, the learner is reset.
    """

    family = "drift handling: replace on alarm"
    paper = "Gama, Medas, Castillo & Rodrigues (2004)"

    base: BaseLearnerParameter = HoeffdingTree()
    detector: Annotated[
        Detector, Field(description="The drift detector that monitors the learner's predictions.")
    ] = Adwin()

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return RetrainingModel(self, schema, rng)
