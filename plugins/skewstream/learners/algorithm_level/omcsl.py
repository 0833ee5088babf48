"""Online multiple cost-sensitive learning (Yan, Yang, Yang & Chen 2017)."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.counters import Scorecard
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.linear import Encoder, nudge, response
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix, inlined
from skewstream.learners.declarations import TWO_CLASSES
from skewstream.learners.wrapping import ScoreWindow, StepSize


class MultipleCostModel(Model):
    """The state of `Omcsl`."""

    encoder: Encoder
    weights: Matrix
    costs: Floats
    """Each linear learner's cost of a false negative, in descending order."""
    scorecards: list[Scorecard]
    f_measures: Floats
    """Each linear learner's F1 on the minority class of the window."""
    step_size: float

    def __init__(self, settings: Omcsl, schema: Schema) -> None:
        super().__init__(schema)
        learner_count = settings.n_costs
        self.encoder = Encoder(schema, True)
        self.weights = np.zeros((learner_count, self.encoder.n_inputs + 1))
        self.step_size = settings.step_size
        self.costs = np.arange(learner_count, 0, -1) / (learner_count + 1)
        self.f_measures = np.zeros(learner_count)
        self.scorecards = [Scorecard(2, settings.window) for _ in range(learner_count)]

    def _predict(self, x: Row) -> None:
        self.encoder.encode_row(x.values)
        margin = math.tanh(response(self.weights[self._select_best_learner()], self.encoder) / 2)
        self.votes[0] = 1 - margin
        self.votes[1] = 1 + margin

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.encoder.learn(x.values)  # before encoding, which bounds an outlier's gradient step
        self.encoder.encode_row(x.values)
        sign = 2 * y - 1
        for m in range(len(self.costs)):
            score = response(self.weights[m], self.encoder)
            scorecard = self.scorecards[m]
            scorecard.add(int(score > 0), y)
            minority = self._find_minority_class()
            support = scorecard.actual_counts[minority] + scorecard.predicted_counts[minority]
            self.f_measures[m] = 2 * scorecard.true_positives[minority] / max(1.0, support)
            if sign * score < 1:
                cost = self.costs[m] if y else 1 - self.costs[m]
                nudge(self.weights[m], self.encoder, sign * self.step_size * cost * weight)

    @inlined
    def _find_minority_class(self) -> int:
        class_counts = self.scorecards[0].actual_counts
        return int(class_counts[1] <= class_counts[0])

    @inlined
    def _select_best_learner(self) -> int:
        """Return the index of the highest F1. A tie goes to the highest cost for the minority class."""
        prefers_last = self._find_minority_class() == 0
        best = 0
        for m in range(1, len(self.f_measures)):
            advantage = self.f_measures[m] - self.f_measures[best]
            if advantage > 0 or (advantage == 0 and prefers_last):
                best = m
        return best


class Omcsl(CompiledLearner):
    """A reconstruction of online multiple cost-sensitive learning: predicts with the costs of best F1.

    Each pair of misclassification costs has a linear learner with a hinge loss on standardised features. F1
    is measured on the minority class of the last `window` instances.
    """

    family = "algorithm level: cost-sensitive"
    paper = "Yan, Yang, Yang & Chen (2017)"
    capabilities = TWO_CLASSES

    n_costs: Annotated[
        int,
        Field(
            ge=1, le=1000, description="The number of false negative costs, evenly spaced between 0 and 1."
        ),
    ] = 9
    window: ScoreWindow = 500
    step_size: StepSize = 0.1

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return MultipleCostModel(self, schema)
