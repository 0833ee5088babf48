"""Online hyperparameter selection among candidate learners."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Learner, Schema
from skewstream.fast.counters import Scorecard
from skewstream.fast.learner import CompiledLearner, model_of
from skewstream.fast.model import Model, Row
from skewstream.fast.random import Random, draw_seed
from skewstream.fast.votes import argmax, copy
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.wrapping import ScoreWindow, compute_balanced_accuracy


class OnlineTuningModel(Model):
    """The state of `OnlineTuning`."""

    candidates: list[Model]
    scorecards: list[Scorecard]
    scores: Floats
    exploration: float
    random: Random

    def __init__(self, settings: OnlineTuning, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.candidates = [model_of(candidate, schema, rng) for candidate in settings.candidates]
        self.scorecards = [Scorecard(schema.n_classes, settings.window) for _ in settings.candidates]
        self.scores = np.zeros(len(settings.candidates))
        self.exploration = settings.exploration
        self.random.seed(draw_seed(rng))

    def _predict(self, x: Row) -> None:
        copy(self.votes, self.candidates[argmax(self.scores)].votes_for(x))

    def _observe(self, x: Row) -> None:
        for candidate in self.candidates:
            candidate.observe(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        best_index = argmax(self.scores)
        for m in range(len(self.candidates)):
            if m == best_index or self.random.draw_uniform() < self.exploration:
                self.scorecards[m].add(self.candidates[m].predict(x), y)
                self.scores[m] = compute_balanced_accuracy(self.scorecards[m])
                self.candidates[m].learn(x, y, weight)


class OnlineTuning(CompiledLearner):
    """Trains several candidate learners, and predicts with the best by recent balanced accuracy.

    With `exploration` below 1 it is a greedy bandit, which is faster but favours the candidate that leads
    early.
    """

    family = "drift handling: implicit, tuning"

    candidates: Annotated[
        list[Learner],
        Field(
            min_length=1,
            description="The candidate learners, such as one learner with different hyperparameters.",
        ),
    ] = [
        HoeffdingTree(),
        HoeffdingTree(grace_period=50, split_confidence=0.01),
        HoeffdingTree(leaf_prediction="naive_bayes"),
    ]
    window: ScoreWindow = 1000
    exploration: Annotated[
        float,
        Field(
            gt=0, le=1, description="The probability that a candidate other than the best learns an instance."
        ),
    ] = 1.0

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return OnlineTuningModel(self, schema, rng)
