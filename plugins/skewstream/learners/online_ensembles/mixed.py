"""Heterogeneous ensembles: soft voting and stacking."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Learner, Schema, remove_time_feature
from skewstream.fast.ensemble import Ensemble
from skewstream.fast.learner import CompiledLearner, model_of
from skewstream.fast.model import Model, Row
from skewstream.fast.votes import copy, normalise_votes
from skewstream.learners.algorithm_level.balanced_knn import BalancedKnn
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.algorithm_level.naive_bayes import NaiveBayes
from skewstream.learners.algorithm_level.weighted_mlp import WeightedMlp
from skewstream.learners.wrapping import reject_time_use
from skewstream.tables.encoding import build_numeric_schema

MemberListParameter = Annotated[
    list[Learner], Field(min_length=1, description="The ensemble members, which may be different learners.")
]


class VotingModel(Ensemble):
    """The state of `Voting`, and the first level of `StackingModel`."""

    def __init__(self, members: list[Learner], schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(members[0], 0, schema, rng)
        self.members = [model_of(member, schema, rng) for member in members]

    def _learn(self, x: Row, y: int, weight: float) -> None:
        for member in self.members:
            member.learn(x, y, weight)


class StackingModel(Model):
    """The state of `StreamStacking`."""

    ensemble: VotingModel
    combiner: Model
    meta_row: Row
    """The combiner's input: each member's probabilities, then the features if `with_features` is set."""

    def __init__(self, settings: StreamStacking, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.ensemble = VotingModel(settings.members, schema, rng)
        probability_count = len(settings.members) * schema.n_classes
        meta_schema = build_numeric_schema(remove_time_feature(schema), "probability", probability_count)
        if settings.with_features:
            meta_schema = replace(schema, features=meta_schema.features + schema.features)
        self.combiner = model_of(settings.combiner, meta_schema, rng)
        self.meta_row = Row(meta_schema.n_features)

    def _predict(self, x: Row) -> None:
        meta_features = self.meta_row.values
        offset = 0
        for member in self.ensemble.members:
            normalise_votes(meta_features[offset : offset + len(self.votes)], member.votes_for(x))
            offset += len(self.votes)
        copy(meta_features[offset:], x.values)
        self.meta_row.changed()
        copy(self.votes, self.combiner.votes_for(self.meta_row))

    def _observe(self, x: Row) -> None:
        self.ensemble.observe(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.predict(x)  # computes the members' probabilities before they learn the label
        self.combiner.learn(self.meta_row, y, weight)
        self.ensemble.learn(x, y, weight)


class Voting(CompiledLearner):
    """Soft voting: averages the probabilities of different learners, which all learn every instance."""

    family = "online ensembles: heterogeneous pool"
    paper = "Bian & Wang (2007)"

    members: MemberListParameter = [HoeffdingTree(), NaiveBayes(), BalancedKnn()]

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return VotingModel(self.members, schema, rng)


class StreamStacking(CompiledLearner):
    """Online stacking: a combiner learns from the members' predicted probabilities for each instance."""

    family = "online ensembles: mixed pool"
    paper = "Wolpert (1992)"

    members: MemberListParameter = [HoeffdingTree(), NaiveBayes(), BalancedKnn()]
    combiner: Annotated[
        Learner, Field(description="The meta-learner, trained on the members' probabilities.")
    ] = WeightedMlp()
    with_features: Annotated[bool, Field(description="Also pass the original features to the combiner.")] = (
        False
    )

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if not self.with_features:
            reject_time_use(self, self.combiner)

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return StackingModel(self, schema, rng)
