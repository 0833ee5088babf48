"""Online logistic regression with the focal loss (Lin, Goyal, Girshick, He & Dollár 2017)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Schema
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.linear import Encoder, compute_sigmoid, nudge, response
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix
from skewstream.learners.wrapping import StepSize


class FocalModel(Model):
    """The state of `FocalLoss`."""

    encoder: Encoder
    weights: Matrix
    """The linear weights, with one row per class."""
    first_class: int
    """The first class with a linear model: 1 for binary classification, which needs only one, else 0."""
    gamma: float
    beta: float
    step_size: float

    def __init__(self, settings: FocalLoss, schema: Schema) -> None:
        super().__init__(schema)
        self.encoder = Encoder(schema, True)
        self.first_class = int(schema.n_classes == 2)
        self.weights = np.zeros((schema.n_classes, self.encoder.n_inputs + 1))
        self.gamma = settings.gamma
        self.beta = settings.beta
        self.step_size = settings.step_size

    def _predict(self, x: Row) -> None:
        self.encoder.encode_row(x.values)
        for c in range(self.first_class, len(self.votes)):
            self.votes[c] = compute_sigmoid(response(self.weights[c], self.encoder))
        if self.first_class:
            self.votes[0] = 1 - self.votes[1]

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.encoder.learn(x.values)
        self.encoder.encode_row(x.values)
        for c in range(self.first_class, len(self.votes)):
            sign = 1.0 if c == y else -1.0
            p_true = compute_sigmoid(self.gamma * sign * response(self.weights[c], self.encoder) + self.beta)
            nudge(self.weights[c], self.encoder, self.step_size * weight * sign * (1 - p_true))


class FocalLoss(CompiledLearner):
    """Online logistic regression with the focal loss, which down-weights well-classified instances.

    Features are standardised. With more than two classes, it trains one model per class (one-vs-rest).
    """

    family = "algorithm level: long tail"
    paper = "Lin, Goyal, Girshick, He & Dollár (2017)"

    gamma: Annotated[
        float, Field(gt=0, description="The steepness γ of the loss as a function of the margin.")
    ] = 2.0
    beta: Annotated[
        float, Field(description="The shift β of the loss; gamma=1 and beta=0 give the log loss.")
    ] = 1.0
    step_size: StepSize = 0.01

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return FocalModel(self, schema)
