"""Online sequential extreme learning machines (OS-ELM): class-weighted, and as an ensemble."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Capabilities, Floats, Schema, record_fallback
from skewstream.fast.elm import Moments, OnlineElm
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.linear import Encoder
from skewstream.fast.model import Model, Row
from skewstream.fast.queues import RowQueue
from skewstream.fast.structs import interpreted
from skewstream.fast.votes import clip_negative, copy, fill, sum_of
from skewstream.learners.declarations import MemberCount

_MAX_INPUT_NORM = 3.0
"""Standardised rows with a larger root mean square norm are scaled down, or the sigmoids would saturate."""


class ElmModel(Model):
    """The state of `WeightedOsElm` and `OsElmEnsemble`."""

    encoder: Encoder
    members: list[OnlineElm]
    balances_classes: bool
    class_counts: Floats
    batch: RowQueue
    batch_size: int
    moments: Moments

    def __init__(
        self,
        settings: ElmLearner,
        n_members: int,
        balances_classes: bool,
        schema: Schema,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(schema)
        n_classes = schema.n_classes
        self.encoder = Encoder(schema, settings.standardise, detects_binary=True)
        self.members = [OnlineElm(self.encoder, n_classes, settings.n_units, rng) for _ in range(n_members)]
        self.balances_classes = balances_classes
        self.class_counts = np.zeros(n_classes)
        self.batch = RowQueue(schema.n_features)
        self.batch_size = settings.initial_batch
        self.moments = Moments(n_classes, settings.n_units)

    def _predict(self, x: Row) -> None:
        if self.batch.get_size() < self.batch_size:
            copy(self.votes, self.class_counts)
            return
        fill(self.votes, 0.0)
        self.encoder.encode_row(x.values)
        for member in self.members:
            outputs = member.compute_outputs(self.encoder)
            for c in range(len(outputs)):
                self.votes[c] += outputs[c]
        clip_negative(self.votes)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.class_counts[y] += 1
        if self.batch.get_size() < self.batch_size:
            self.encoder.learn(x.values)  # the scale then stays fixed, since the readout depends on it
            self.batch.push_row(x.values, y, 1.0, 0)
            self._record_warm_up_row()
            if self.batch.get_size() == self.batch_size:
                self._scale_input_weights()
                self._fit_batch()
            return
        self.predict(x)
        # Match the scale of the initial batch, where an instance's weight is 1 over its class's size.
        expected_class_size = self.batch_size * self.class_counts[y] / sum_of(self.class_counts)
        for member in self.members:
            member.learn(y, 1 / expected_class_size if self.balances_classes else 1.0)

    @interpreted
    def _record_warm_up_row(self) -> None:
        record_fallback("warm_up_rows")

    @interpreted
    def _scale_input_weights(self) -> None:
        if self.encoder.standardises:
            factor = min(1.0, _MAX_INPUT_NORM / math.sqrt(self.encoder.compute_total_variance()))
            for member in self.members:
                member.layer.weights[:-1] *= factor

    def _fit_batch(self) -> None:
        for member in self.members:
            self.moments.clear_moments()
            for index in range(self.batch_size):
                self.encoder.encode_row(self.batch.get_values(index))
                self.moments.add(
                    member.layer.compute_activations(self.encoder), self.batch.get_record(index).label
                )
            member.fit(self.moments, self.balances_classes)


class ElmLearner(CompiledLearner):
    """Base class of the OS-ELM learners, which predict class frequencies until the initial batch is full.

    They have no forgetting mechanism.
    """

    capabilities = Capabilities(weights=False)

    n_units: Annotated[int, Field(ge=1, le=2000, description="The number of hidden units per network.")] = 100
    initial_batch: Annotated[
        int, Field(ge=2, description="The number of instances before the first fit.")
    ] = 1000
    standardise: Annotated[
        bool, Field(description="Standardise the inputs with the statistics of the initial batch.")
    ] = True


class WeightedOsElm(ElmLearner):
    """A reconstruction of weighted OS-ELM: recursive least squares with equal total weight per class."""

    family = "algorithm level: cost-sensitive"
    paper = "Zong, Huang & Chen (2013); Mirza, Lin & Toh (2013)"

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return ElmModel(self, 1, True, schema, rng)


class OsElmEnsemble(ElmLearner):
    """Averages online sequential extreme learning machines that differ only in their random hidden layers."""

    family = "online ensembles: neural ensemble"
    paper = "Lan, Soh & Huang (2009)"

    n_members: MemberCount = 10

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return ElmModel(self, self.n_members, False, schema, rng)
