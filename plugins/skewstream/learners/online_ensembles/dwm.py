"""Dynamic weighted majority (Kolter & Maloof 2007)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.learner import CompiledLearner, build_models
from skewstream.fast.model import Model, Row
from skewstream.fast.votes import fill, largest, smallest
from skewstream.learners.algorithm_level.naive_bayes import NaiveBayes
from skewstream.learners.declarations import MemberParameter


class DwmModel(Model):
    """The state of `Dwm`."""

    experts: list[Model]
    weights: Floats
    """The weight of each expert; 0 marks an unused slot."""
    seen_count: int
    period: int
    beta: float
    theta: float

    def __init__(self, settings: Dwm, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.experts = build_models(settings.base, settings.max_members, schema, rng)
        self.weights = np.zeros(settings.max_members)
        self.weights[0] = 1.0
        self.period = settings.period
        self.beta = settings.beta
        self.theta = settings.theta

    def _predict(self, x: Row) -> None:
        fill(self.votes, 0.0)
        for m in range(len(self.experts)):
            if self.weights[m]:
                self.votes[self.experts[m].predict(x)] += self.weights[m]

    def _observe(self, x: Row) -> None:
        for m in range(len(self.experts)):
            if self.weights[m]:
                self.experts[m].observe(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.seen_count += 1
        if self.seen_count % self.period == 0:
            self._update_experts(x, y)
        for m in range(len(self.experts)):
            if self.weights[m]:
                self.experts[m].learn(x, y, weight)

    def _update_experts(self, x: Row, y: int) -> None:
        """Discount wrong experts, remove those below `theta`, and add one if the ensemble is wrong."""
        weights = self.weights
        was_wrong = self.predict(x) != y
        for m in range(len(weights)):
            if weights[m] and self.experts[m].predict(x) != y:
                weights[m] *= self.beta
        max_weight = largest(weights)
        for m in range(len(weights)):
            weights[m] = weights[m] / max_weight if weights[m] / max_weight >= self.theta else 0.0
        if was_wrong:
            slot = 0
            min_weight = smallest(weights)
            while weights[slot] != min_weight:
                slot += 1
            self.experts[slot].reset()
            weights[slot] = 1.0


class Dwm(CompiledLearner):
    """Dynamic weighted majority: discounts wrong experts, removes weak ones, and adds one on an error."""

    family = "online ensembles: dynamic line-up"
    paper = "Kolter & Maloof (2007)"

    base: MemberParameter = NaiveBayes()
    period: Annotated[
        int, Field(ge=1, description="The number of instances between updates of the experts' weights.")
    ] = 50
    beta: Annotated[
        float, Field(gt=0, lt=1, description="The factor β on the weight of an expert that predicts wrongly.")
    ] = 0.5
    theta: Annotated[
        float, Field(gt=0, lt=1, description="The weight θ below which an expert is removed.")
    ] = 0.01
    max_members: Annotated[
        int,
        Field(
            ge=2,
            le=10_000,
            description="The maximum number of experts. At this limit, a new expert replaces the weakest.",
        ),
    ] = 50

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return DwmModel(self, schema, rng)
