"""Incremental naive Bayes."""

import numpy as np

from platform_core import Floats, Schema
from skewstream.fast.model import Model, Row, SubspaceModel
from skewstream.fast.tree.observers import FeatureObservers
from skewstream.fast.votes import fill, multiply_elementwise
from skewstream.learners.declarations import ESTIMATION_QUIRKS, LearnerWithVariant


class NaiveBayesModel(SubspaceModel):
    """The state of `NaiveBayes`: the feature statistics of a single tree leaf."""

    class_weights: Floats
    observers: FeatureObservers
    slot: int

    def __init__(self, schema: Schema, is_smoothed: bool) -> None:
        super().__init__(schema)
        self.class_weights = np.zeros(schema.n_classes)
        self.observers = FeatureObservers(schema, is_smoothed)
        self.observers.reserve_slots(1)
        self._reset()

    def _predict(self, x: Row) -> None:
        features = self.observers.read_features(self.slot, x)
        likelihoods = self.observers.compute_likelihoods(self.slot, features, self.class_weights)
        multiply_elementwise(self.votes, self.class_weights, likelihoods)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.class_weights[y] += weight
        self.observers.learn(self.slot, self.observers.read_features(self.slot, x), y, weight)

    def _reset(self) -> None:
        fill(self.class_weights, 0.0)
        self.observers.clear_slots()
        self.slot = self.observers.open_slot(self.visible)


class NaiveBayes(LearnerWithVariant):
    """Naive Bayes: assumes conditionally independent features, and normally distributed numeric ones."""

    family = "algorithm level: base learner"
    paper = "John & Langley (1995)"
    survey_quirks = ESTIMATION_QUIRKS

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return NaiveBayesModel(schema, not self.as_in_survey)
