"""Active learning by prediction entropy, through river's `EntropySampler`."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.bridges.river import RiverLearner, as_river
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter


class EntropySampler(RiverLearner):
    """Queries a label with a probability that grows with the prediction's entropy. river provides it.

    A model that has seen one class has zero entropy, and would never query again. It therefore queries every
    label until it has `min_labels` labels each of two classes.
    """

    family = "label access: active"
    provider = "river.active.EntropySampler"

    base: BaseLearnerParameter = HoeffdingTree()
    discount_factor: Annotated[
        float,
        Field(ge=0, description="The query probability is the normalised entropy raised to this power."),
    ] = 3.0
    min_labels: Annotated[
        int, Field(ge=0, description="The number of labels of each of two classes that are queried first.")
    ] = 10

    def build(self, schema: Schema) -> Any:
        return self.create_river_model(
            classifier=as_river(self.base, schema), discount_factor=self.discount_factor
        )

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        self._seen_count = 0
        self._label_counts = [0] * schema.n_classes
        self._query_decision: bool | None = None
        super().start(schema, rng)

    def wants_label(self, x: Floats) -> bool:
        if self._query_decision is None:
            self._seen_count += 1
            is_warming_up = sum(count >= self.min_labels for count in self._label_counts) < 2
            self._query_decision = is_warming_up or bool(
                self.estimator.query_proba_one(self.to_river_row(x))[1]
            )
        return self._query_decision

    def learn_one(self, x: Floats, y: int, weight: float = 1.0) -> None:
        if self.wants_label(x):
            self._label_counts[y] += 1
            super().learn_one(x, y, weight)
        self._query_decision = None

    def observe_one(self, x: Floats) -> None:
        self.wants_label(x)
        self._query_decision = None

    def facts(self) -> dict[str, float]:
        return {"label_share": sum(self._label_counts) / max(1, self._seen_count)}
