"""An online multilayer perceptron with a cost-sensitive loss."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.elm import HiddenLayer
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.linear import Encoder, add_scaled, compute_dot_product
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix
from skewstream.fast.votes import fill, largest, normalise_votes
from skewstream.learners.declarations import SizeDecay
from skewstream.learners.wrapping import ClassCosts, StepSize


class NetworkModel(Model):
    """The state of `WeightedMlp`."""

    encoder: Encoder
    layer: HiddenLayer
    readout: Matrix
    biases: Floats
    hidden_deltas: Floats
    """The backpropagated update of each hidden unit."""
    costs: ClassCosts
    step_size: float
    max_cost: float

    def __init__(self, settings: WeightedMlp, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.encoder = Encoder(schema, True)
        self.layer = HiddenLayer(self.encoder, settings.n_units, rng)
        self.layer.weights *= min(1.0, 3 / math.sqrt(schema.n_features))  # many inputs would saturate a unit
        self.hidden_deltas = np.zeros_like(self.layer.outputs)
        self.readout = np.zeros((schema.n_classes, len(self.hidden_deltas)))
        self.biases = np.zeros(schema.n_classes)
        self.costs = ClassCosts(schema.n_classes, settings.decay)
        self.step_size = settings.step_size
        self.max_cost = settings.max_cost

    def _predict(self, x: Row) -> None:
        self.encoder.encode_row(x.values)
        hidden = self.layer.compute_activations(self.encoder)
        votes = self.votes
        for c in range(len(votes)):
            votes[c] = compute_dot_product(self.readout[c], hidden) + self.biases[c]
        max_logit = largest(votes)
        for c in range(len(votes)):
            votes[c] = math.exp(votes[c] - max_logit)
        normalise_votes(votes, votes)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        proba = self.votes_for(x)
        hidden = self.layer.outputs
        hidden_deltas = self.hidden_deltas
        encoder = self.encoder
        self.costs.add(y)
        step = self.step_size * weight * min(self.max_cost, self.costs.compute_cost(y))
        fill(hidden_deltas, 0.0)
        for c in range(len(proba)):
            output_delta = step * ((c == y) - proba[c])
            add_scaled(hidden_deltas, self.readout[c], output_delta)
            add_scaled(self.readout[c], hidden, output_delta)
            self.biases[c] += output_delta
        for unit in range(len(hidden_deltas)):
            hidden_deltas[unit] *= hidden[unit] * (1 - hidden[unit])
        add_scaled(self.layer.weights[encoder.n_inputs], hidden_deltas, 1.0)
        for j in range(len(encoder.values)):
            add_scaled(self.layer.weights[encoder.input_indices[j]], hidden_deltas, encoder.values[j])
        encoder.learn(x.values)


class WeightedMlp(CompiledLearner):
    """A reconstruction of a cost-sensitive online network: rarer classes have a higher loss weight.

    It has one hidden layer of sigmoid units, standardises its inputs, and takes one gradient step on the
    cross-entropy of each instance. With `max_cost=1` it is a plain online network.
    """

    family = "algorithm level: modified loss"
    paper = "Ghazikhani et al. (2013, 2014)"

    n_units: Annotated[int, Field(ge=1, le=2000, description="The number of hidden units.")] = 16
    step_size: StepSize = 0.05
    max_cost: Annotated[float, Field(ge=1, description="The maximum factor on an instance's loss.")] = 100.0
    decay: SizeDecay = 0.99

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return NetworkModel(self, schema, rng)
