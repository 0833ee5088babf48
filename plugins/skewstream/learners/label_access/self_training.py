"""Semi-supervised self-training on a stream."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import interpreted
from skewstream.fast.votes import sum_of
from skewstream.fast.wrapper import Wrapper
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter
from skewstream.learners.label_access.confidence import compute_confidence


class SelfTrainingModel(Wrapper):
    """The state of `StreamSelfTraining`."""

    threshold: float
    min_labels: int
    true_label_counts: Floats
    pseudo_label_counts: Floats
    """The number of pseudo-labelled instances learnt, per class."""

    def __init__(self, settings: StreamSelfTraining, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.base, schema, rng)
        self.threshold = settings.threshold
        self.min_labels = settings.min_labels
        self.true_label_counts = np.zeros(schema.n_classes)
        self.pseudo_label_counts = np.zeros(schema.n_classes)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.true_label_counts[y] += 1
        self.teach(x, y, weight)

    def _observe(self, x: Row) -> None:
        if self._can_pseudo_label(x):
            pseudo_label = self.base.predict(x)
            self.pseudo_label_counts[pseudo_label] += 1
            self.teach(x, pseudo_label, 1.0)
        else:
            self.base.observe(x)

    def _can_pseudo_label(self, x: Row) -> bool:
        if sum_of(self.true_label_counts) < self.min_labels:
            return False
        predicted = self.base.predict(x)
        return bool(
            compute_confidence(self.base, x) >= self.threshold
            and self.pseudo_label_counts[predicted] < self.true_label_counts[predicted]
            and self.base.wants_label(x)  # an active learner discards a label that it did not query
        )

    @interpreted
    def facts(self) -> dict[str, float]:
        return {"pseudo_labels": float(self.pseudo_label_counts.sum())}


class StreamSelfTraining(CompiledLearner):
    """A reconstruction of online self-training: learns confident predictions as pseudo-labels.

    No class gets more pseudo-labels than true labels. It is implemented from a short description, so its
    scores are not the authors'.
    """

    family = "label access: semi-supervised"
    paper = "Vafaie, Viktor & Michalowski (2020)"

    base: BaseLearnerParameter = HoeffdingTree()
    threshold: Annotated[
        float, Field(gt=0, le=1, description="The minimum predicted probability of a pseudo-label.")
    ] = 0.9
    min_labels: Annotated[
        int,
        Field(
            ge=0, le=10**9, description="The number of true labels required before the first pseudo-label."
        ),
    ] = 100

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return SelfTrainingModel(self, schema, rng)
