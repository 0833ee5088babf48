"""Online calibration of any learner's probabilities."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import NO_LABEL, Schema
from skewstream.fast.calibration import Calibrator
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.pending import PostProcessor
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter

MinorityMemory = Annotated[
    int,
    Field(ge=1, le=10**9, description="The effective number of recent minority-class instances to fit on."),
]


class CalibratedModel(PostProcessor):
    """The state of `Calibrated`."""

    calibrator: Calibrator

    def __init__(self, settings: Calibrated, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.base, schema, rng)
        self.calibrator = Calibrator(schema.n_classes, settings.memory)

    def _transform(self, x: Row) -> None:
        self.calibrator.calibrate_probabilities(self.votes, self.base_proba)

    def _update(self, x: Row, y: int, weight: float) -> None:
        if y != NO_LABEL:
            self.calibrator.add_outcome(self.base_proba, y, weight, self.pending.has_ordered_labels())


class Calibrated(CompiledLearner):
    """Calibrates a learner's probabilities by online isotonic regression on its past predictions.

    The predicted class is the most probable one after calibration, which is rarely the minority class. To
    choose another operating point, use `thresholded`.
    """

    family = "algorithm level: calibration"
    paper = "Zadrozny & Elkan (2002)"

    base: BaseLearnerParameter = HoeffdingTree()
    memory: MinorityMemory = 200

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return CalibratedModel(self, schema, rng)
