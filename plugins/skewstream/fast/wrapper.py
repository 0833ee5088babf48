"""The base class of models that wrap one other model."""

import numpy as np

from platform_core import Learner, Schema
from skewstream.fast.learner import model_of
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import inlined, interpreted
from skewstream.fast.votes import copy


class Wrapper(Model):
    """A model that delegates predictions, label queries and unlabelled rows to a base model.

    Subclasses implement `_learn`, and train the base model with `teach`.

    Args:
        base: The learner from which the base model is built.
        schema: The stream's features and classes.
        rng: The source of random seeds.
    """

    base: Model

    def __init__(self, base: Learner, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.base = model_of(base, schema, rng)

    def _predict(self, x: Row) -> None:
        copy(self.votes, self.base.votes_for(x))

    def wants_label(self, x: Row) -> bool:
        return self.base.wants_label(x)

    def _observe(self, x: Row) -> None:
        self.base.observe(x)

    @interpreted
    def facts(self) -> dict[str, float]:
        return self.base.facts()

    @inlined
    def teach(self, x: Row, y: int, weight: float) -> None:
        """Train the base model, and propagate its drift or warning signal to `signal`.

        Args:
            x: The row.
            y: The class index.
            weight: The instance weight.
        """
        self.base.signal = 0
        self.base.learn(x, y, weight)
        self.signal = max(self.signal, self.base.signal)
