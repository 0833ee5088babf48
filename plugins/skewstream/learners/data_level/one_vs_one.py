"""One-vs-one decomposition of a multi-class stream into binary classification problems."""

from itertools import combinations

import numpy as np

from platform_core import Schema, Unsupported
from skewstream.fast.learner import CompiledLearner, build_models
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import IntMatrix
from skewstream.fast.votes import fill, sum_of
from skewstream.learners.data_level.blind import StreamRos
from skewstream.learners.declarations import MemberParameter
from skewstream.learners.wrapping import to_binary_schema

MAX_CLASSES = 100


class PairwiseModel(Model):
    """The state of `OneVsOne`."""

    members: list[Model]
    pairs: IntMatrix

    def __init__(self, settings: OneVsOne, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.pairs = np.array(list(combinations(range(schema.n_classes), 2)))
        self.members = build_models(settings.base, len(self.pairs), to_binary_schema(schema), rng)

    def _predict(self, x: Row) -> None:
        fill(self.votes, 0.0)
        for m in range(len(self.members)):
            votes = self.members[m].votes_for(x)
            vote_sum = sum_of(votes)
            if vote_sum > 0:
                for binary_label in range(2):
                    self.votes[self.pairs[m, binary_label]] += votes[binary_label] / vote_sum

    def _learn(self, x: Row, y: int, weight: float) -> None:
        for m in range(len(self.members)):
            for binary_label in range(2):
                if self.pairs[m, binary_label] == y:
                    self.members[m].learn(x, binary_label, weight)


class OneVsOne(CompiledLearner):
    """Trains a binary learner, by default with oversampling, per pair of classes, and sums their votes."""

    family = "data level: binarisation"
    paper = "Mohammed et al. (2020)"

    base: MemberParameter = StreamRos()

    def check(self, schema: Schema) -> None:
        if schema.n_classes > MAX_CLASSES:
            raise Unsupported(
                f"{self.name} takes at most {MAX_CLASSES} classes; this stream has {schema.n_classes}."
            )
        super().check(to_binary_schema(schema))

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return PairwiseModel(self, schema, rng)
