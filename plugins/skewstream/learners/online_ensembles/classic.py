"""Online boosting and the random subspace method, built on the code of `OADA` and `SRP`."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from platform_core import Schema
from skewstream.fast.model import Model, Row
from skewstream.learners.declarations import MemberDetector
from skewstream.learners.online_ensembles.boosting import BoostingLearner, OnlineBoostingModel
from skewstream.learners.online_ensembles.forests import SRP


class OzaBoostModel(OnlineBoostingModel):
    """The state of `OnlineBoosting`."""

    def _learn(self, x: Row, y: int, weight: float) -> None:
        """Train the members in turn. Unlike in `OADA`, a member updates λ even if it draws k = 0."""
        rate = 1.0
        for m in range(len(self.members)):
            self.train_member(self.members[m], x, y, weight, rate)
            rate = self.weight_sums[m].update_rate(self.members[m].predict(x) == y, rate)
        self.replace_worst_member(x, y)


class OnlineBoosting(BoostingLearner):
    """Online boosting: a member's error on an instance raises the next member's Poisson rate for it."""

    family = "online ensembles: homogeneous, fixed pool"
    paper = "Oza & Russell (2001)"

    detector: MemberDetector = None
    weighted_vote: Annotated[bool, Field(description="Weight each member's vote by its accuracy.")] = True
    watch_errors: Annotated[
        bool, Field(description="The detectors monitor errors, not correct predictions.")
    ] = True

    def count_members(self, schema: Schema) -> int:
        return super().count_members(schema) if self.as_in_survey else self.n_members

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return OzaBoostModel(self, schema, rng)


class RandomSubspace(SRP):
    """Random subspace method: each member learns every instance on a random subset of the features."""

    family = "online ensembles: feature space"
    paper = "Ho (1998)"
    presets = ()

    detector: MemberDetector = None
    mode: Annotated[
        Literal["subspaces"], Field(description="Members differ only in their feature subspaces.")
    ] = "subspaces"
