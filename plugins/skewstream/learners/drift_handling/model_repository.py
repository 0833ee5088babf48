"""A repository of past models for recurring concepts."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Detector, Ints, Schema
from skewstream.detectors.adwin import Adwin
from skewstream.fast.counters import Scorecard
from skewstream.fast.learner import CompiledLearner, build_models
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import interpreted
from skewstream.fast.watcher import DRIFT, Watcher, watcher_of
from skewstream.fast.wrapper import Wrapper
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter
from skewstream.learners.wrapping import compute_balanced_accuracy


class RepositoryModel(Wrapper):
    """The state of `ModelRepository`."""

    stored_models: list[Model]
    stored_at: Ints
    """The value of `drift_count` at which each model was stored; 0 marks an unused slot."""
    stored_scorecards: list[Scorecard]
    base_scorecard: Scorecard
    drift_detector: Watcher
    evaluation_window: int
    remaining_evaluations: int
    drift_count: int
    restored_count: int

    def __init__(self, settings: ModelRepository, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.base, schema, rng)
        self.stored_models = build_models(settings.base, settings.capacity, schema, rng)
        self.stored_at = np.zeros(settings.capacity, np.int64)
        self.evaluation_window = settings.trial_length
        self.base_scorecard = Scorecard(schema.n_classes)
        self.stored_scorecards = [Scorecard(schema.n_classes) for _ in range(settings.capacity)]
        self.drift_detector = watcher_of(settings.detector, schema, rng)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        if self.remaining_evaluations:
            self._evaluate_models(x, y)
        elif self.drift_detector.observe_prediction(self.base, x, y) == DRIFT:
            self._store_model()
        self.base.learn(x, y, weight)

    def _store_model(self) -> None:
        """Store the current model in place of the oldest, reset `base`, and start an evaluation window."""
        oldest = 0
        for m in range(len(self.stored_models)):
            oldest = m if self.stored_at[m] < self.stored_at[oldest] else oldest
            self.stored_scorecards[m].clear_counts()
        self.drift_count += 1
        self.base, self.stored_models[oldest] = self.stored_models[oldest], self.base
        self.stored_at[oldest] = self.drift_count
        self.remaining_evaluations = self.evaluation_window
        self.signal = DRIFT
        self.base.reset()
        self.base_scorecard.clear_counts()
        self.drift_detector.reset()

    def _evaluate_models(self, x: Row, y: int) -> None:
        """Evaluate every model on the instance, and restore the best at the end of the evaluation window."""
        self.base_scorecard.add(self.base.predict(x), y)
        best = -1
        best_score = compute_balanced_accuracy(self.base_scorecard)
        for m in range(len(self.stored_models)):
            if self.stored_at[m]:
                self.stored_scorecards[m].add(self.stored_models[m].predict(x), y)
                score = compute_balanced_accuracy(self.stored_scorecards[m])
                if score > best_score:
                    best = m
                    best_score = score
        self.remaining_evaluations -= 1
        if self.remaining_evaluations == 0 and best >= 0:
            self.base, self.stored_models[best] = self.stored_models[best], self.base
            self.stored_at[best] = 0
            self.restored_count += 1

    @interpreted
    def facts(self) -> dict[str, float]:
        return {"models_recalled": float(self.restored_count)}


class ModelRepository(CompiledLearner):
    """A reconstruction of a model pool for recurring concepts: stores models on drift, restores the best.

    After a drift, a new model predicts for `trial_length` instances. A stored model replaces it if its
    balanced accuracy on those instances is higher.
    """

    family = "drift handling: recurring concepts"

    base: BaseLearnerParameter = HoeffdingTree()
    detector: Annotated[
        Detector, Field(description="The drift detector that monitors the current model.")
    ] = Adwin()
    capacity: Annotated[
        int, Field(ge=1, le=1000, description="The maximum number of stored models; the oldest is evicted.")
    ] = 10
    trial_length: Annotated[
        int, Field(ge=1, description="The number of instances on which models are compared after a drift.")
    ] = 200

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return RepositoryModel(self, schema, rng)
