"""Online bagging, and its oversampling (OOB) and undersampling (UOB) versions for class imbalance.

For each labelled instance of class y, OOB and UOB:

1. Update the time-decayed class sizes w.
2. Set λ = max(w) / w[y] to oversample, or λ = min(w) / w[y] to undersample.
3. Train each member with a weight k ~ Poisson(λ).

Plain online bagging is step 3 with λ = 1.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Learner, Schema
from skewstream.fast.counters import ClassSizes
from skewstream.fast.ensemble import Ensemble
from skewstream.fast.learner import DEFAULT_MEGABYTES
from skewstream.fast.model import Model, Row
from skewstream.fast.votes import largest, smallest
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import (
    IN_BOTH_SURVEYS,
    LearnerWithVariant,
    MemberCount,
    MemberParameter,
    SizeDecay,
)


class BaggingModel(Ensemble):
    """The state of `OnlineBagging`."""

    def _draw_member_weights(self, x: Row, y: int) -> None:
        self.draw_poisson_weights(1.0)


class BalancedBaggingModel(Ensemble):
    """The state of `OOB` if `oversamples` is true, and otherwise of `UOB`."""

    class_sizes: ClassSizes
    oversamples: bool

    def __init__(
        self,
        base: Learner,
        n_members: int,
        decay: float,
        oversamples: bool,
        schema: Schema,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(base, n_members, schema, rng)
        self.class_sizes = ClassSizes(schema.n_classes, decay)
        self.oversamples = oversamples

    def _draw_member_weights(self, x: Row, y: int) -> None:
        self.class_sizes.add(y)
        class_sizes = self.class_sizes.shares
        target_size = largest(class_sizes) if self.oversamples else smallest(class_sizes)
        self.draw_poisson_weights(target_size / class_sizes[y])


class EnsembleLearner(LearnerWithVariant):
    """Base class of the ensembles of `n_members` copies of `base`, by default ten Hoeffding trees."""

    base: MemberParameter = HoeffdingTree()
    n_members: MemberCount = 10
    max_megabytes: Annotated[
        float, Field(gt=0, description="The memory budget, which all trees of the ensemble share equally.")
    ] = DEFAULT_MEGABYTES

    def get_memory_budget(self) -> float:
        return self.max_megabytes

    @property
    def member_learner(self) -> Learner:
        """`base`, with the ensemble's `variant` unless it sets one explicitly."""
        return self.propagate_variant(self.base)


class OnlineBagging(EnsembleLearner):
    """Online bagging: approximates the bootstrap by giving each member a Poisson(1) instance weight."""

    family = "online ensembles: homogeneous, fixed pool"
    paper = "Oza & Russell (2001)"

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return BaggingModel(self.member_learner, self.n_members, schema, rng)


class OOB(EnsembleLearner):
    """Oversampling-based online bagging: the Poisson rate raises each class to the majority class's size.

    The time-decayed class sizes include the current instance, so the rate never exceeds
    `decay / (1 - decay)`.
    """

    family = "online ensembles: bagging, blind resampling"
    paper = "Wang, Minku & Yao (2015, 2016)"
    presets = IN_BOTH_SURVEYS

    decay: SizeDecay = 0.9

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return BalancedBaggingModel(self.member_learner, self.n_members, self.decay, True, schema, rng)


class UOB(EnsembleLearner):
    """Undersampling-based online bagging: the Poisson rate lowers each class to the minority class's size.

    While any class is absent, the rate decays towards 0 and learning almost stops.
    """

    family = "online ensembles: bagging, blind resampling"
    paper = "Wang, Minku & Yao (2015, 2016)"
    presets = IN_BOTH_SURVEYS

    decay: SizeDecay = 0.9

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return BalancedBaggingModel(self.member_learner, self.n_members, self.decay, False, schema, rng)
