"""Correction of a learner's probabilities for the class priors (Ksieniewicz 2021)."""

import numpy as np

from platform_core import Schema
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.wrapper import Wrapper
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter, SizeDecay
from skewstream.learners.wrapping import ClassCosts


class PriorShiftModel(Wrapper):
    """The state of `PriorShift`."""

    costs: ClassCosts

    def __init__(self, settings: PriorShift, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.base, schema, rng)
        self.costs = ClassCosts(schema.n_classes, settings.decay)

    def _predict(self, x: Row) -> None:
        votes = self.base.votes_for(x)
        for c in range(len(votes)):
            self.votes[c] = votes[c] / self.costs.get_size(c)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.costs.add(y)
        self.teach(x, y, weight)


class PriorShift(CompiledLearner):
    """A reconstruction of prior correction: divides each probability by its class's recent frequency."""

    family = "algorithm level: prior correction"
    paper = "Ksieniewicz (2021)"

    base: BaseLearnerParameter = HoeffdingTree()
    decay: SizeDecay = 0.99

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return PriorShiftModel(self, schema, rng)
