"""An ensemble whose members learn on Gaussian random projections of the features."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import InvarianceExemptions, Schema
from skewstream.fast.learner import CompiledLearner, build_models
from skewstream.fast.linear import Encoder, response
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix
from skewstream.fast.votes import add_vote, fill
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import MemberCount, MemberParameter
from skewstream.learners.wrapping import reject_time_use
from skewstream.tables.encoding import build_numeric_schema


class ProjectionModel(Model):
    """The state of `RandomProjection`."""

    members: list[Model]
    encoder: Encoder
    directions: Matrix
    """The members' projection matrices, stacked: `n_components` rows per member."""
    projected: Row

    def __init__(self, settings: RandomProjection, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.encoder = Encoder(schema, True, detects_binary=True)
        n_components = settings.n_components
        n_members = settings.n_members
        self.members = build_models(
            settings.base, n_members, build_numeric_schema(schema, "direction", n_components), rng
        )
        self.directions = rng.normal(
            0, 1 / math.sqrt(n_components), (n_members * n_components, self.encoder.n_inputs + 1)
        )
        self.directions[:, -1] = 0.0
        self.projected = Row(n_components)

    def _predict(self, x: Row) -> None:
        self.encoder.encode_row(x.values)
        fill(self.votes, 0.0)
        for m in range(len(self.members)):
            add_vote(self.votes, self.members[m].votes_for(self._project_row(m)), 1.0)

    def _observe(self, x: Row) -> None:
        self.encoder.encode_row(x.values)
        for m in range(len(self.members)):
            self.members[m].observe(self._project_row(m))

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.encoder.learn(x.values)
        self.encoder.encode_row(x.values)
        for m in range(len(self.members)):
            self.members[m].learn(self._project_row(m), y, weight)

    def _project_row(self, m: int) -> Row:
        """Return the projection of the encoded row for member `m`."""
        values = self.projected.values
        for j in range(len(values)):
            values[j] = response(self.directions[m * len(values) + j], self.encoder)
        self.projected.changed()
        return self.projected


class RandomProjection(CompiledLearner):
    """Trains each member on a different Gaussian random projection of the standardised features."""

    family = "online ensembles: feature space"
    invariance_exemptions = InvarianceExemptions(
        many_features="The directions ignore the labels, so each member keeps a share of the class "
        "separation that falls with the number of independent features. Raise n_components for wide data."
    )

    base: MemberParameter = HoeffdingTree()
    n_members: MemberCount = 10
    n_components: Annotated[
        int, Field(ge=1, le=1000, description="The number of projected features per member.")
    ] = 10

    def check(self, schema: Schema) -> None:
        super().check(schema)
        reject_time_use(self, self.base)

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return ProjectionModel(self, schema, rng)
